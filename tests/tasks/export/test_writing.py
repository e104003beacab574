"""What `export` writes, and where. No sandbox takes part in it."""

import json
import os
import shutil
import tomllib

import pytest

from stress_stack.store.objects import Objects
from stress_stack.store.patches import apply_patch
from stress_stack.store.trees import Tree, read_file, walk
from support.awkward import ANSWER_MARKER, TEST_MARKER, awkward_output
from support.product import cli
from support.repos import write
from support.sandboxes import require
from support.shipped import edit_record, in_process

FORMATS = ("harbor", "swebench")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    require("bwrap")
    return awkward_output(tmp_path_factory.mktemp("awkward"))


@pytest.fixture
def output(made, tmp_path):
    return shutil.copytree(made, tmp_path / "moved", symlinks=True)


@pytest.fixture
def task(output):
    return next((output / "tasks").iterdir())


def export(output, harness, to, *flags, run=in_process, **options):
    arguments = ("export", output, "--format", harness, "--to", to, *flags)
    return run(*arguments, cwd=output.parent, **options)


def contents(folder):
    return {p: read_file(folder / p) for p in walk(folder) if not p.startswith(".stress-stack/")}


@pytest.mark.parametrize("harness", FORMATS)
def test_a_moved_folder_gives_the_same_bytes_with_no_store(made, output, tmp_path, harness):
    export(made, harness, tmp_path / "first")
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    variables = {"PATH": str(programs), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    export(output, harness, "second", run=cli, store=tmp_path / "store", env=variables)
    assert contents(tmp_path / "first") == contents(tmp_path / "second") != {}
    assert not (tmp_path / "store").exists() and not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    "path", ["input/gauge/__init__.py", "verifier/run.sh", "instruction.md", "manifest.json"]
)
def test_an_altered_task_is_refused(output, task, tmp_path, path):
    with (task / path).open("a") as file:
        file.write("\n")
    for harness in FORMATS:
        assert f"{path} was changed" in export(output, harness, "new", status=2).err
    assert not (tmp_path / "new").exists()


def test_a_folder_with_no_tasks_is_refused(output):
    write(output, {"tasks.json": '{"format_version": 1, "tasks": []}'})
    assert "has no tasks to export" in export(output, "harbor", "new", status=2).err


@pytest.mark.parametrize(
    ("harness", "to", "theirs"),
    [
        ("harbor", "theirs", "theirs/notes"),
        ("swebench", "theirs", "theirs/notes"),
        ("swebench", "rows.jsonl", "rows.jsonl"),
        ("swebench", "rows.jsonl", "rows.jsonl.images/notes"),
    ],
)
def test_what_we_did_not_write_is_not_replaced(output, tmp_path, harness, to, theirs):
    write(tmp_path, {theirs: "mine"})
    before = contents(tmp_path)
    assert "--to" in export(output, harness, to, status=2).err
    assert contents(tmp_path) == before


def test_an_export_can_not_go_among_the_tasks(output):
    assert "would alter" in export(output, "harbor", output / "tasks/new", status=2).err


def test_a_second_export_replaces_the_first_and_nothing_else(output, task, tmp_path):
    export(output, "harbor", "new")
    write(tmp_path, {"new/notes": "mine"})
    export(output, "harbor", "new", "--base-image", "other:1")
    dockerfile = tmp_path / "new" / task.name / "environment/Dockerfile"
    assert dockerfile.read_text().startswith("FROM other:1 ")
    assert (tmp_path / "new/notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("harness", "to", "edited"),
    [
        ("harbor", "new", "new/{task}/instruction.md"),
        ("harbor", "new", "new/{task}/tests/mine.py"),
        ("swebench", "new", "new/instances.jsonl"),
        ("swebench", "rows.json", "rows.json.images/build.sh"),
    ],
)
def test_the_users_edits_are_moved_aside(output, task, tmp_path, harness, to, edited):
    export(output, harness, to)
    edited = edited.format(task=task.name)
    write(tmp_path, {edited: "mine"})
    folder, _, inside = edited.partition("/")
    assert inside in export(output, harness, to).err
    (kept,) = (tmp_path / folder).glob(f".stress-stack/kept/*/{inside}")
    assert kept.read_text() == "mine"


def test_rows_are_replaced_until_somebody_edits_them(output, tmp_path):
    rows = tmp_path / "rows.json"
    export(output, "swebench", rows)
    (first,) = json.loads(rows.read_text())
    export(output, "swebench", rows, "--base-image", "other:1")
    (second,) = json.loads(rows.read_text())
    assert first["image"] != second["image"]
    assert second["image"] in (tmp_path / "rows.json.images/build.sh").read_text()
    rows.write_text("[]")
    export(output, "swebench", rows, status=2)
    assert rows.read_text() == "[]"


def test_the_oracle_is_readable_whatever_the_umask(output, task, tmp_path):
    before = os.umask(0o077)
    try:
        export(output, "harbor", "new")
    finally:
        os.umask(before)
    solution = tmp_path / "new" / task.name / "solution"
    modes = [(solution / name).stat().st_mode & 0o777 for name in ("", "solve.sh", "solution.diff")]
    assert modes == [0o755, 0o755, 0o644]


def test_a_bad_image_name_is_refused(output):
    ran = export(output, "harbor", "new", "--base-image", "a\nRUN true", status=2)
    assert "is not an image's name" in ran.err


def test_the_two_patches_of_a_row_lead_to_the_solution(output, task, tmp_path):
    document = export(output, "swebench", "rows.jsonl", "--json").json
    text = (tmp_path / document["path"]).read_bytes()
    row = json.loads(text)
    assert text.isascii() and row["instance_id"] == task.name == document["tasks"][0]
    assert ANSWER_MARKER in row["patch"] and TEST_MARKER not in row["patch"]
    assert TEST_MARKER in row["test_patch"] and ANSWER_MARKER not in row["test_patch"]
    objects = Objects(tmp_path / "objects")
    for order in (("patch", "test_patch"), ("test_patch", "patch")):
        tree = Tree.read_from(objects, task / "input")
        for name in order:
            tree = apply_patch(tree, row[name].encode())
        assert tree.digest == Tree.read_from(objects, task / "solution").digest


def test_grade_takes_predictions_for_the_rows(output, tmp_path):
    export(output, "swebench", "rows.jsonl")
    row = json.loads((tmp_path / "rows.jsonl").read_text())
    prediction = {"instance_id": row["instance_id"], "model_patch": row["patch"]}
    write(tmp_path, {"predictions.jsonl": json.dumps(prediction)})
    graded = in_process("grade", output, "--predictions", "predictions.jsonl", cwd=tmp_path)
    assert graded.out.splitlines()[0].endswith("(score 1)")


def test_text_from_a_repository_stays_text(output, task, tmp_path):
    name = 'a"b\\\n[agent]\nuser = "root" \x7f \U0001f600 {user} $(id)'
    edit_record(output, task.name, lambda record: record["provenance"].update(repository=name))
    export(output, "harbor", "new")
    config = tomllib.loads((tmp_path / "new" / task.name / "task.toml").read_text("utf-8"))
    assert (config["metadata"]["repository"], config["agent"]["user"]) == (name, "sandbox")
