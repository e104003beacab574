"""`layout: compact`: the same tasks, as diffs on trees that are kept once."""

import json
import secrets
import shutil
import subprocess

import pytest

from stress_stack.store.objects import Objects
from stress_stack.store.patches import apply_patch
from stress_stack.store.trees import Entry, Mode, Tree
from stress_stack.tasks.emit import SharedTrees
from support.parcels import LABELS, PRICES, SHIPPING, Parcels


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """One output folder, copied to full/ before it was made compact."""
    parcels = Parcels(tmp_path_factory.mktemp("shipped"))
    # Under a name of its own, so that the shared store can't hold its compact output already.
    target = {"repo": secrets.token_hex(8)}
    shutil.copytree(parcels.folder / "project", parcels.folder / target["repo"], symlinks=True)
    parcels.spec(target=target)
    parcels.run()
    shutil.copytree(parcels.output, parcels.folder / "full", symlinks=True)
    parcels.spec(target=target, layout="compact")
    planned = {step["id"]: step["reason"] for step in parcels.cli("plan").json["steps"]}
    assert (planned["validate"], planned["emit"]) == ("cached", "layout: full → compact")
    parcels.run()
    return parcels


@pytest.fixture
def moved(shipped, tmp_path):
    parcels = Parcels(tmp_path)
    shutil.copytree(shipped.output, parcels.output, symlinks=True)
    return parcels


def contents(folder):
    files = (
        path for path in folder.rglob("*") if path.is_file() and ".stress-stack" not in path.parts
    )
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_plain_git_makes_the_input_and_the_solution(shipped, tmp_path):
    (tree,) = (path for path in (shipped.output / "trees").iterdir() if path.is_dir())
    for name in (PRICES, LABELS):
        task, work = shipped.output / "tasks" / name, tmp_path / name
        assert json.loads((task / "task.json").read_text())["trees"]["base"] == tree.name
        shutil.copytree(tree, work)
        for part in ("input", "solution"):
            assert not (task / part).exists()
            subprocess.run(["git", "apply", task / f"{part}.diff"], cwd=work, check=True)
            assert contents(work) == contents(shipped.folder / "full/tasks" / name / part)


def test_a_task_records_how_it_is_graded(shipped):
    record = json.loads((shipped.output / "tasks" / PRICES / "task.json").read_text())
    assert record["grading"] == {
        "image": record["environment"]["image"],
        "toolchain": record["environment"]["toolchain_version"].rpartition(".")[0],
        "made_folders": ["*/pyvenv.cfg", "*/CACHEDIR.TAG"],
        "test_names": [],
    }


def test_tasks_share_their_verifiers_files_on_disk(shipped):
    one, other = (shipped.output / "tasks" / name / "verifier" for name in (PRICES, LABELS))
    assert (one / "run.sh").samefile(other / "run.sh")
    assert not (one / "request.json").samefile(other / "request.json")


def test_a_moved_folder_is_verified_and_graded(moved):
    assert moved.cli("verify", "output", "--repeats", 1).json["altered"] == []
    task = moved.output / "tasks" / PRICES
    assert moved.cli("grade", task, "--patch", task / "solution.diff").json["resolved"]


@pytest.mark.parametrize("form", ["harbor", "swebench"])
def test_an_export_is_that_of_the_full_layout(shipped, tmp_path, form):
    for folder in ("full", "output"):
        shipped.cli("export", folder, "--format", form, "--to", tmp_path / folder)
    assert contents(tmp_path / "output") == contents(tmp_path / "full") != {}


def test_an_attempt_counts_in_either_layout(shipped, moved):
    solver = {"command": ["sh", "-c", f"cat > parcels/prices.py <<'END'\n{SHIPPING}END\n"]}
    settings = {"contenders": {"s": {"harness": "s"}}, "controls": False, "attempts": 1}
    moved.spec(harnesses={"s": solver}, eval={**settings, "where": 'symbol == "shipping"'})
    moved.cli("eval", "--trust")
    assert json.loads((moved.output / "results.jsonl").read_text())["resolved"]
    full = shutil.copytree(shipped.folder / "full", moved.folder / "full", symlinks=True)
    shutil.copy(moved.output / "results.jsonl", full)
    assert moved.cli("eval", full, "--trust").json["attempts"]["made"] == 0


def test_an_altered_or_missing_tree_is_named(moved):
    (source,) = moved.output.glob("trees/*/parcels/labels.py")
    source.write_text("")
    task = moved.output / "tasks" / PRICES
    change = f"{source.relative_to(moved.output)} was changed"
    assert moved.cli("verify", "output", status=1).json["altered"] == [change]
    grading = ("grade", task, "--patch", task / "solution.diff")
    assert change in moved.cli(*grading, status=2).json["error"]
    shutil.rmtree(moved.output / "trees")
    assert "needs its output folder's trees/" in moved.cli(*grading, status=2).json["cure"]


def test_a_tree_is_added_only_for_an_input_far_from_all_others(tmp_path):
    objects = Objects(tmp_path)
    link = Entry(Mode.LINK, objects.put(b"0.txt"))
    new, old = (
        Tree.of(objects, {f"{n}.txt": f"{era} {n}\r\n".encode() * 200 for n in range(20)})
        for era in ("new", "old")
    )
    edits = [{"a": b"\0\xff"}, {"1.txt": None, "1.txt/b": b""}, {"2.txt": link}]
    cuts = [(new.edit(edit), new) for edit in edits]
    commits = [(old.edit(edit), old.edit({**edit, "fix": b"fix"})) for edit in edits]
    shared = SharedTrees(objects, (solution.digest for _, solution in commits + cuts))
    for start, solution in commits + cuts:
        base, patch = shared.place(start, solution)
        kept = Tree(objects, base)
        assert (apply_patch(kept, patch) if patch else kept).digest == start.digest
    assert len(Tree.of(objects, shared.files()).folder("trees").folders()) == 2
