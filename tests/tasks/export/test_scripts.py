"""The collector and the referee, held to `grade`. The task is one that release 0.1.0 shipped.

Only the steps that need neither root nor a container run here; test_harnesses.py runs the rest.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from stress_stack.backends import language
from stress_stack.environment.run_tests import RunnerStartError, read_run
from stress_stack.runners.verdict import RunVerdict, TaskRules, UnresolvedError
from stress_stack.sandbox.process import Ending, Result
from stress_stack.spec.loader import load_spec
from stress_stack.store.objects import Objects
from stress_stack.store.patches import diff
from stress_stack.store.trees import Entry, Mode, Tree
from stress_stack.tasks.export.harbor import HarborOptions, export_harbor
from stress_stack.tasks.export.script_files import PYTHON, label
from stress_stack.tasks.export.scripts import collect, referee
from stress_stack.tasks.export.source import TaskChoice
from stress_stack.tasks.grade import Grader, SolutionReader
from stress_stack.tasks.task import StoredTask, load_task
from support.repos import Repo, write
from support.shipped import released_output

TASK = "excision-limits-clamp"
FIX = {"shop/limits.py": b"def clamp(x, low, high):\n    return max(low, min(x, high))\n"}
OUTSIDE = (Mode.LINK, b"/usr/bin/python3")
VENV = {"env/pyvenv.cfg": b"", "env/lib/x.py": b"", "env/bin/python": OUTSIDE}
# Each solution's edits to the input, what is discarded of it, and why it is refused if it is.
SOLUTIONS = {
    "a fix": (FIX, [], None),
    "a link inside the tree": (FIX | {"short": (Mode.LINK, b"shop")}, [], None),
    "its own tests and settings": (
        FIX | {"tests/test_mine.py": b"", "conftest.py": b"", "tox.ini": b"", "a/b/tox.ini": b""},
        ["a/b/tox.ini", "conftest.py", "tests/test_mine.py", "tox.ini"],  # 0.1.0 took every tox.ini
        None,
    ),
    "a test deleted": (FIX | {"tests/test_limits.py": None}, ["tests/test_limits.py"], None),
    "a virtual environment": (FIX | VENV, ["env"], None),
    "only a virtual environment": (VENV, ["env"], "is empty"),
    "a link to outside": (FIX | {"env/bin/python": OUTSIDE}, [], "leaves the tree"),
    "a link to outside, beside a planted mark": (
        FIX | {"shop/pyvenv.cfg": b"", "shop/python": OUTSIDE},
        [],
        "leaves the tree",
    ),
    "a deep path": (FIX | {"d/" * 100 + "x": b""}, [], "too long"),
}
ids = st.lists(st.sampled_from([*'a "\\n\n\r\t\x85\u2028\udcffé[', ">>>>>"])).map("".join)


@pytest.fixture(scope="module", autouse=True)
def no_back_ends():
    """A task must not depend on what the installed back end says, so here there is none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(language, "languages", dict)
        yield


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("scripts")


@pytest.fixture(scope="module")
def stored(work):
    return StoredTask(load_task(released_output(work) / "tasks" / TASK), Objects(work / "objects"))


@pytest.fixture(scope="module")
def exported(stored, work):
    output = stored.shipped.folder.parents[1]
    return export_harbor(output, work / "harbor", TaskChoice(), HarborOptions()).dataset / TASK


@pytest.fixture(scope="module")
def settings(exported):
    return json.loads((exported / "tests/referee/settings.json").read_text())


@pytest.fixture(scope="module")
def input_repository(stored, work):
    stored.input.write_to(work / "input")
    Repo(work / "input").commit("The task's input")
    return work / "input/.git"


def edited(stored, edits):
    def entry(edit):
        return Entry(edit[0], stored.objects.put(edit[1])) if isinstance(edit, tuple) else edit

    return stored.input.edit({path: entry(edit) for path, edit in edits.items()})


def by_grade(stored, patch):
    """The digest of the tree that would be tested or else the refusal, and what was discarded."""
    reader = SolutionReader(stored)
    try:
        return reader.read(patch).digest, list(reader.discarded)
    except UnresolvedError as refusal:
        return str(refusal), list(reader.discarded)


def by_referee(stored, settings, patch=None, attributes=None):
    discarded = []
    try:
        if patch:
            referee.apply_patch(patch, attributes, discarded)
        referee.check_tree(TaskRules(**settings["rules"]), discarded, may_be_empty=False)
    except UnresolvedError as refusal:
        return str(refusal), discarded
    return Tree.read_from(stored.objects, referee.TREE).digest, discarded


@pytest.mark.parametrize("name", SOLUTIONS)
def test_grade_and_both_exports_test_the_same_tree(
    stored, exported, settings, input_repository, tmp_path, monkeypatch, name
):
    edits, discarded, refusal = SOLUTIONS[name]
    solved = edited(stored, edits)
    graded = by_grade(stored, diff(stored.input, solved))
    assert graded[1] == discarded
    assert re.search(refusal or "^[0-9a-f]{40}$", graded[0])

    # SWE-bench applies the prediction itself.
    solved.write_to(tmp_path / "swebench")
    monkeypatch.setattr(referee, "TREE", tmp_path / "swebench")
    assert by_referee(stored, settings) == graded

    # Harbor collects a patch in one container, and grades it in another.
    solved.write_to(tmp_path / "solver")
    shutil.copytree(input_repository, tmp_path / "solver/.git")
    monkeypatch.setattr(collect, "TREE", tmp_path / "solver")
    collect.main(str(input_repository), tmp_path / "patch", settings["rules"]["made_folders"])
    stored.input.write_to(tmp_path / "harbor")
    monkeypatch.setattr(referee, "TREE", tmp_path / "harbor")
    attributes = exported / "tests/referee/attributes"
    assert by_referee(stored, settings, tmp_path / "patch", attributes) == graded
    assert by_grade(stored, (tmp_path / "patch").read_bytes()) == graded


@pytest.mark.parametrize("status", [0, 1, 2, 127, 143])
@pytest.mark.parametrize("report", ["passed", "failed", "tampered", "garbled", "missing"])
def test_grade_and_the_referee_read_a_run_alike(
    stored, settings, tmp_path, monkeypatch, report, status
):
    outcome = "failed" if report == "failed" else "passed"
    results = [{"id": test, "outcome": outcome, "path": ""} for test in settings["labels"]]
    document = {"results": results, "tampering": ["a hook"] * (report == "tampered")}
    (tmp_path / "out").mkdir()
    if report != "missing":
        (tmp_path / "out/report.json").write_text(
            json.dumps([] if report == "garbled" else document)
        )
    monkeypatch.setattr(referee, "REPORT", tmp_path / "out/report.json")
    monkeypatch.setenv("STRESS_STACK_STORE", str(tmp_path / "store"))
    grader = Grader(load_spec(folder=tmp_path))
    outputs = Tree.read_from(grader.objects, tmp_path / "out").digest
    result = Result(
        ending=Ending.EXITED, status=status, log=grader.objects.put(b""), outputs=outputs
    )

    try:
        grade = grader.judge(stored.shipped, read_run(grader.objects, result))
        expected = grade.resolved, grade.reason.removeprefix("the runner: "), grade.score
    except RunnerStartError:
        expected = None
    try:
        judged = referee.judge_run(status, settings["targets"], settings["others"])
    except referee.NoVerdictError:
        assert expected is None
    except UnresolvedError as refusal:
        assert not expected[0] and expected[1].endswith(str(refusal))
        assert expected[2] == 0
    else:
        assert (judged.resolved, judged.reason, judged.score) == expected
        assert judged.resolved == ((report, status) == ("passed", 0))


@pytest.mark.parametrize(
    ("status", "score", "setting", "reward"),
    [
        (0, 1.0, "", 1),
        (referee.UNRESOLVED, 1 / 3, "", 0),
        (referee.UNRESOLVED, 1e-05, "", 0),
        (0, 1.0, "off", 1),
        (referee.NO_VERDICT, 1.0, "", None),
    ],
)
def test_harbors_script_writes_the_score_beside_the_reward(
    exported, tmp_path, status, score, setting, reward
):
    """The script runs with folders of the test's own, in which the referee's answer is given."""
    labels = {"a": f"a[{referee.SCORE_PREFIX}7 %s]"}
    printed = referee.result_lines(RunVerdict(status == 0, "", {}, frozenset(), score), labels)
    answer = f"print({printed!r}, end=''); raise SystemExit({status})"
    write(tmp_path, {"tests/referee/__main__.py": answer})
    (logs := tmp_path / "logs/verifier").mkdir(parents=True)
    script = re.sub(r"/(?=logs\b|tests\b)", "./", (exported / "tests/test.sh").read_text())

    done = subprocess.run(
        ["sh", "-c", script],
        cwd=tmp_path,
        env={**os.environ, "STRESS_STACK_SCORE": setting},
        capture_output=True,
        text=True,
        check=False,
    )

    written = {path.name: json.loads(path.read_text()) for path in logs.iterdir()}
    if reward is None:
        assert (done.returncode, written) == (2, {})
    else:
        both = {} if setting else {"reward.json": {"reward": reward, "score": score}}
        assert (done.returncode, done.stdout) == (0, printed)
        assert written == {"reward.txt": reward, **both}


@pytest.mark.parametrize("folder", ["tests/referee", "environment/collector"])
def test_an_exported_script_brings_its_own_rules(exported, folder):
    """It is only imported, since running it would change this machine's /testbed."""
    load = (
        "import runpy, sys; sys.path.insert(0, sys.argv[1]); "
        "print(runpy.run_path(sys.argv[1] + '/__main__.py')['verdict'].__file__)"
    )
    command = [sys.executable, *PYTHON.split()[1:], "-c", load, exported / folder]
    assert subprocess.check_output(command, text=True).startswith(str(exported / folder))


def test_the_collector_names_a_folder_that_it_leaves_out_once():
    left = {"target/debug/a", "target/b", "src/x.log", "y.log"}
    assert collect._outermost(left, {"src/lib.rs"}) == ["src/x.log", "target", "y.log"]


@given(ids)
@example("")
def test_a_label_survives_the_log_parser(test):
    line = f"[PASSED] {label(test)}".encode().decode()
    assert line.splitlines() == [line] and ">>>>>" not in line
    assert re.match(r"^\[PASSED\]\s(.+)$", line.strip())[1] == label(test)


@given(ids)
def test_an_id_that_looks_like_a_label_gets_another(test):
    assert label(test) == test or label(label(test)) != label(test)
