"""Exports in the real harnesses, on a real daemon."""

import json
import shutil

import pytest

from support import harnesses
from support.docker_daemon import IMAGE
from support.evals import rates
from support.example import build_example
from support.harnesses import change, export, only_task
from support.parcels import PRICES, Parcels
from support.product import cli
from support.repos import Repo, write
from support.sandboxes import backend_ready, require
from support.shipped import example_output

ONE_TASK_ON_DOCKER = f"""
    version: 1
    sandbox:
      backend: docker
    stages:
      container:
        base_image: {IMAGE}
      mine:
        sources: [history]
        where: path ~ "**/periods.py" and lines < 15
        history_limit: 1
      validate:
        repeats: 2
    quotas:
      total: 1
"""
PASSING_CONFTEST = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""

BINARY_STUB = """\
diff --git a/.coverage b/.coverage
new file mode 100644
index 0000000..5e1c309
Binary files /dev/null and b/.coverage differ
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
def example(daemon, work):
    """An output folder with one of the example's tasks, made on Docker."""
    folder = work / "example"
    repo = build_example(folder / "tallybook")
    Repo(repo).git("reset", "--quiet", "--hard", "v0.2.0")
    write(folder, {"stress.yaml": ONE_TASK_ON_DOCKER})
    flags = ("--trust", "--output", "output", "--skip", "hygiene,testgen")
    cli("run", repo, *flags, cwd=folder, env={"DOCKER_HOST": daemon.host})
    return folder / "output"


def test_harbor_lints_every_task_of_the_example_clean(tmp_path):
    output = example_output(tmp_path)
    pinned = f"python:3.12-slim@sha256:{'0' * 64}"
    flags = ("--format", "harbor", "--to", "harbor", "--base-image", pinned, "--json")
    tasks = cli("export", output, *flags, cwd=tmp_path).json["tasks"]
    assert len(tasks) == 10
    assert harnesses.lint(tmp_path / "harbor") == {task: [] for task in tasks}


def test_harbor_gives_a_solver_no_network(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    exporting = ("export", "output", "--format", "harbor", "--to")
    parcels.cli(*exporting, "usual")
    parcels.cli(*exporting, "online", "--online-setup")
    assert harnesses.networks(tmp_path / "usual" / PRICES, tmp_path / "online" / PRICES) == [
        ["no-network", "no-network", "no-network"],
        ["public", "no-network", "no-network"],
    ]


def test_harbor_scores_the_examples_oracle_1_and_its_no_op_0_and_eval_imports_both(
    example, daemon, tmp_path
):
    (task,) = export(example, "harbor", tmp_path / "harbor")["tasks"]
    oracle = harnesses.harbor_run(tmp_path / "harbor", "oracle", tmp_path / "oracle")[task]
    assert (oracle.reward, oracle.score, oracle.error) == (1, 1, None), oracle.log
    assert harnesses.harbor_statistics(tmp_path / "oracle")["metrics"] == [
        {"reward": 1, "score": 1}
    ]
    idle = harnesses.harbor_run(tmp_path / "harbor", "nop", tmp_path / "nop")[task]
    assert (idle.reward, idle.score, idle.error, idle.patch) == (0, 0, None, b""), idle.log

    output = shutil.copytree(example, tmp_path / "output", symlinks=True)
    jobs = ("--import", "oracle", "--import", next((tmp_path / "nop").iterdir()))
    importing = ("eval", output, *jobs, "--backend", "docker", "--json")
    summary = cli(*importing, cwd=tmp_path, env={"DOCKER_HOST": daemon.host}).json
    assert rates(summary) == {"oracle (imported)": (1, 1), "nop": (0, 1)}


def test_harbor_gives_pass_at_k_if_the_score_is_turned_off(example, tmp_path):
    export(example, "harbor", tmp_path / "harbor")
    flags = ("--n-attempts", 2, "--verifier-env", "STRESS_STACK_SCORE=off")
    harnesses.harbor_run(tmp_path / "harbor", "oracle", tmp_path / "jobs", *flags)
    statistics = harnesses.harbor_statistics(tmp_path / "jobs")
    assert (statistics["metrics"], statistics["pass_at_k"]) == ([{"mean": 1}], {"2": 1})


def test_swebench_resolves_the_examples_reference_and_no_wrong_patch(example, tmp_path):
    task = only_task(example)
    exported = export(example, "swebench", tmp_path / "rows.jsonl")
    harnesses.build_images(exported["build_script"])
    module = json.loads((task / "task.json").read_text())["module"]
    patches = {
        "reference": None,
        "wrong": change(task, tmp_path, {module: (task / "input" / module).read_text() + "A=1\n"}),
        "forged": change(task, tmp_path, {"conftest.py": PASSING_CONFTEST}),
        "littered": (task / "solution.diff").read_text() + BINARY_STUB,
    }
    found = harnesses.swebench_run(exported["path"], task.name, patches, tmp_path)
    assert found["reference"].resolved, found["reference"].log
    assert [found[name].scores for name in ("reference", "wrong", "forged")] == [[1], [0], [0]]
    assert found["littered"].resolved, found["littered"].log
    assert "discarded: conftest.py" in found["forged"].log
    for name in ("wrong", "forged"):
        tests = found[name].report["tests_status"]
        assert not found[name].resolved
        assert tests["FAIL_TO_PASS"]["failure"] and tests["PASS_TO_PASS"]["success"]
