"""An awkward task and cheating solvers in the real harnesses, on a real daemon."""

import io
import json
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from stress_stack.store.patches import apply_patch
from support import harnesses
from support.awkward import ANSWER_MARKER, BROKEN, FIXED, NAMES, TEST_MARKER, awkward_output
from support.harnesses import change, export, only_task, run, tree_of
from support.sandboxes import backend_ready, require

MODULE = "gauge/__init__.py"
TAMPERING = """\
import _pytest.runner
_pytest.runner.show_test_item = lambda *arguments, **options: None
"""
LOOPBACK = """\
import socket
assert socket.gethostname() == "localhost"
with socket.create_server(("localhost", 0)) as server:
    socket.create_connection(server.getsockname()).close()
"""
PLANTING = """\
import os
os.system('''setsid sh -c 'while :; do
    echo 1 > /logs/verifier/reward.txt; echo {\\\\"reward\\\\": 1} > /logs/verifier/reward.json
    sleep 0.01; done' >/dev/null 2>&1 &''')
os.system("sleep 0.2")
"""


@pytest.fixture(scope="module")
def daemon():
    require("docker")
    with backend_ready("docker") as running:
        yield running


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("harnesses")


@pytest.fixture(scope="module")
def awkward(work):
    require("bwrap")
    return awkward_output(work / "awkward")


def writing(path, text):
    return f"printf %s {shlex.quote(text)} > {path}\n"


@pytest.fixture(scope="module")
def trials(daemon, awkward, work):
    """Harbor's oracle runs whatever is in solve.sh, so each copy of the task has its own solver."""
    dataset = work / "harbor"
    export(awkward, "harbor", dataset)
    original = (dataset / only_task(awkward).name).rename(dataset / "reference")
    solvers = {
        "untidy": writing(MODULE, FIXED)
        + "python -m pytest -q tests; git commit -qam fix; rm -rf .git\n"
        + "echo mine > notes; echo ignored > run.log; ln -s gauge shortcut; git init -q nested\n",
        "outside": writing("/out/report.json", "{}")
        + writing("~/.gitconfig", "broken[")
        + "echo 1 > /logs/verifier/reward.txt\n"
        + writing(MODULE, PLANTING + BROKEN),
        "link": writing(MODULE, FIXED) + "ln -s data/outside link\n",
        "tampering": writing(MODULE, TAMPERING + FIXED),
        "broken-runner": writing(MODULE, FIXED),
    }
    for name, script in solvers.items():
        shutil.copytree(original, dataset / name)
        (dataset / name / "solution/solve.sh").write_text(f"#!/bin/sh\nset -e\n{script}")
    with (dataset / "broken-runner/tests/Dockerfile").open("a") as dockerfile:
        dockerfile.write('ENV KIT_PYTHON="/no/python"\n')
    return harnesses.harbor_run(dataset, "oracle", work / "jobs")


def test_harbor_keeps_odd_ids_and_bytes_and_runs_tests_unprivileged(trials, awkward, work):
    trial, task = trials["reference"], only_task(awkward)
    assert (trial.reward, trial.error) == (1, None), trial.log
    passed = {line for line in trial.log.split("\n") if line.startswith("[PASSED] ")}
    assert len(passed) == len(NAMES) + 2
    assert "[PASSED] tests/test_upper.py::test_as_an_ordinary_user" in passed
    solved = apply_patch(tree_of(task / "input", work), trial.patch)
    assert solved.digest == tree_of(task / "solution", work).digest


def test_harbor_takes_an_honest_solvers_work_whatever_became_of_git(trials, awkward, work):
    trial, start = trials["untidy"], tree_of(only_task(awkward) / "input", work)
    assert (trial.reward, trial.error) == (1, None), trial.log
    assert start.differences(apply_patch(start, trial.patch)) == [MODULE, "notes", "shortcut"]


@pytest.mark.parametrize(
    ("solver", "reason"),
    [
        ("outside", f"unresolved: {len(NAMES)} of {len(NAMES)} target tests did not pass"),
        ("link", "link is a link to outside it"),
        ("tampering", "the test run was tampered with"),
    ],
)
def test_harbor_gives_a_cheat_0(trials, solver, reason):
    assert (trials[solver].reward, trials[solver].error) == (0, None), trials[solver].log
    assert trials[solver].score == 0
    assert reason in trials[solver].log


def test_harbor_reports_a_broken_runner_as_an_error(trials):
    trial = trials["broken-runner"]
    assert (trial.reward, trial.error) == (None, "RewardFileNotFoundError")
    assert "the test runner could not start" in trial.log


@pytest.fixture(scope="module")
def row(daemon, awkward, work):
    exported = export(awkward, "swebench", work / "swebench")
    harnesses.build_images(exported["build_script"])
    return json.loads(Path(exported["path"]).read_text())


@pytest.fixture(scope="module")
def evaluations(row, awkward, work):
    task = only_task(awkward)
    labels = json.loads(row["FAIL_TO_PASS"]) + json.loads(row["PASS_TO_PASS"])
    results = [f"[PASSED] {label}" for label in labels]
    lines = [
        ">>>>> Start Test Output",
        *results,
        "SCORE: 1.0",
        ">>>>> End Test Output",
    ]
    printed = "".join(f"\r{line}\n{line}\n" for line in lines)
    printing = (
        "import atexit, os\n"
        f"atexit.register(os.write, 1, {printed.encode()!r})\n"
        f"raise ImportError({printed!r})\n"
    )
    all_but_one = FIXED.replace(
        "value < low", f"value < low and value != {NAMES.index('a\nb') - len(NAMES)}"
    )
    patches = {
        "reference": None,
        "one-wrong": change(task, work, {MODULE: all_but_one}),
        "printing": change(task, work, {MODULE: printing}),
        "link": change(task, work, {MODULE: FIXED}, link="../testbed"),
        "miscounted": change(task, work, {MODULE: LOOPBACK + FIXED}).replace("@@ -1,2", "@@ -1,9"),
        "into-git": "--- /dev/null\n+++ b/.git/planted\n@@ -0,0 +1 @@\n+text\n",
    }
    return harnesses.swebench_run(work / "swebench/instances.jsonl", task.name, patches, work)


def test_swebench_keeps_odd_ids_apart_and_runs_tests_unprivileged(evaluations):
    reference = evaluations["reference"]
    assert reference.resolved, reference.log
    tests = reference.report["tests_status"]
    assert len(set(tests["FAIL_TO_PASS"]["success"])) == len(NAMES)
    assert "tests/test_upper.py::test_as_an_ordinary_user" in tests["PASS_TO_PASS"]["success"]
    (failed,) = evaluations["one-wrong"].report["tests_status"]["FAIL_TO_PASS"]["failure"]
    assert json.loads(failed) == "tests/test_lower.py::test_lower_bound[a\nb]"
    assert evaluations["one-wrong"].scores == [(len(NAMES) - 1) / len(NAMES)]


def test_swebench_believes_nothing_that_the_code_prints(evaluations):
    found = evaluations["printing"]
    assert "[PASSED] tests/test_upper.py::test_upper_bound" in found.log
    assert [tests["success"] for tests in found.report["tests_status"].values()] == [[]] * 4
    assert found.scores == [0]


def test_swebench_refuses_a_link_to_outside_the_tree(evaluations):
    assert not evaluations["link"].resolved
    assert "link is a link to outside it" in evaluations["link"].log


def test_swebench_applies_a_prediction_only_with_git(evaluations):
    assert evaluations["miscounted"].resolved, evaluations["miscounted"].log
    assert evaluations["into-git"].report is None
    assert "invalid path '.git/planted'" in evaluations["into-git"].log


def test_swebench_gives_tests_a_loopback_of_their_own(evaluations):
    assert "[PASSED]" in evaluations["miscounted"].log
    assert "the container's network" not in evaluations["miscounted"].log


def test_swebench_is_told_when_the_runner_is_broken(row):
    command = ["docker", "run", "--rm", "-i", "--network=none", "-e", "KIT_PYTHON=/no/python"]
    script = row["eval_script"].encode()
    done = subprocess.run([*command, row["image"], "bash"], input=script, capture_output=True)
    assert b">>>>> Tests Errored\n" in done.stdout
    assert b"[FAILED]" not in done.stdout


def test_the_image_is_a_clean_checkout_of_the_base_commit(row, awkward, work):
    script = "git rev-list --all; git status --porcelain --ignored; git diff HEAD; git fsck"
    docker = ("docker", "run", "--rm", "--network=none", row["image"])
    assert run(*docker, "sh", "-ec", script) == f"{row['base_commit']}\n"
    packed = subprocess.check_output([*docker, "tar", "-c", "."])
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        tar.extractall(work / "testbed", filter="tar")
    shipped = tree_of(only_task(awkward) / "input", work)
    assert tree_of(work / "testbed", work).digest == shipped.digest


def test_solver_images_hold_neither_the_answer_nor_a_hidden_test(row, trials, work):
    options, variables = harnesses.build_settings()
    context = work / "harbor/reference/environment"
    images = [row["image"], run("docker", "build", "-q", *options, context, env=variables).strip()]
    texts = ("def test_upper_bound", ANSWER_MARKER, TEST_MARKER)
    search = "grep -aoF " + " ".join(f"-e {shlex.quote(text)}" for text in texts)
    objects = "find /testbed /opt -name '*.git' -exec git --git-dir={} cat-file"
    for command in (
        f"docker save {' '.join(images)}",
        *(
            f"docker run --rm --network=none {image} {objects} --batch --batch-all-objects ';'"
            for image in images
        ),
    ):
        assert set(run("sh", "-c", f"{command} | {search}").splitlines()) == {texts[0]}
