"""The whole job on the example, as its user would do it."""

import json
import secrets
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

import stress_stack
from stress_stack.cli.command_table import STAGES
from support.example import build_example
from support.product import cli, shared_folder
from support.repos import Repo
from support.shipped import example_output

GATES = {
    *("fail_before", "pass_after", "no_regression", "deterministic"),
    *("verifier_integrity", "no_leak", "fair", "strong"),
}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return example_output(tmp_path_factory.mktemp("example"))


@pytest.fixture
def checkout(tmp_path, output):
    """Applied once, from the verdicts that `output` left in the shared store."""
    root = build_example(tmp_path / "tallybook")
    (root / "stress.yaml").write_text("version: 1\ntarget:\n  repo: .\nquotas:\n  total: 10\n")
    cli("apply", cwd=root)
    return root


def tasks_of(output):
    entries = json.loads((output / "tasks.json").read_text())["tasks"]
    return [json.loads((output / "tasks" / e["id"] / "task.json").read_text()) for e in entries]


def actions(root):
    return {
        s["id"]: (s["action"], s["reason"]) for s in cli("plan", "--json", cwd=root).json["steps"]
    }


def require_something_new(root):
    """A rule that always holds, so that no earlier run has left this selection in the store."""
    rule = f"count(lines < {10**6 + secrets.randbelow(10**12)}) > 0"
    cli("spec", "set", "quotas.require", f"['{rule}']", cwd=root)


def test_ten_tasks_meet_the_default_quotas_and_every_gate(output):
    tasks = tasks_of(output)
    sources = Counter(task["source"] for task in tasks)
    assert (len(tasks), sources["history"] >= 4) == (10, True)
    assert set(sources) >= {"history", "release", "feature"}
    assert len({task["module"] for task in tasks}) >= 4
    for task in tasks:
        assert set(task["gates"]) == GATES
        assert task["strength"] >= 0.7
        assert task["provenance"]["licence"]
        evidence = output / "tasks" / task["id"] / "evidence"
        failed = ElementTree.parse(evidence / "fail_before.xml").findall(".//testcase[failure]")
        assert {case.get("name") for case in failed} >= set(task["fail_to_pass"]) > set()
    graph = json.loads((output / "repo_graph.json").read_text())
    assert {"format_version", "files", "symbols", "edges"} <= set(graph)
    assert "unverified" in (output / "repo/Dockerfile").read_text()


def test_plain_pytest_agrees_with_the_verdicts(output):
    script = Path(__file__).parents[2] / "benchmarks/plain_pytest.py"
    printed = subprocess.check_output([sys.executable, script, output, "--limit", "2"])
    assert [result["holds"] for result in json.loads(printed)] == [True, True]


def test_apply_leaves_the_checkout_alone_and_then_has_nothing_to_do(checkout):
    assert Repo(checkout).git("status", "--porcelain") == "?? stress.yaml\n"
    assert cli("apply", "--json", cwd=checkout).json["steps"]["ran"] == 0
    cli("plan", "--detailed-exitcode", cwd=checkout)
    collected = subprocess.run(
        [sys.executable, "-m", "pytest", "--collect-only", "-q", "output"],
        cwd=checkout,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "no tests collected" in collected.stdout
    assert "error" not in collected.stdout

    shutil.rmtree(checkout / "output/tasks")
    assert actions(checkout)["emit"] == ("run", "output/tasks is missing")
    assert cli("apply", "--json", cwd=checkout).json["steps"]["ran"] == 1
    assert len(tasks_of(checkout / "output")) == 10


def test_each_stage_that_needs_no_model_works_as_a_command_alone(output, tmp_path):
    root = build_example(tmp_path / "tallybook")
    for stage in sorted(STAGES.keys() - {"enrich", "adjudicate", "rewrite"}):
        printed = cli(stage, "--json", cwd=root).json
        record = json.loads((root / ".stress_stack/pipeline_run.json").read_text())
        done = {step["id"] for step in record["steps"]}
        assert (stage in done, printed["steps"]["failed"]) == (True, 0)
        assert ("bundle" in done) == (stage == "bundle")
        shutil.rmtree(root / ".stress_stack")


def test_raising_the_total_repeats_no_validation(checkout):
    require_something_new(checkout)
    cli("apply", cwd=checkout)
    first = {task["id"] for task in tasks_of(checkout / "output")}
    cli("plan", "--out", "before.json", cwd=checkout)
    cli("spec", "set", "quotas.total", "11", cwd=checkout)
    action, reason = actions(checkout)["validate"]
    assert (action, reason.partition(";")[0]) == ("run", "quotas.total: 10 → 11")
    assert actions(checkout)["mine"][0] == "cached"
    assert "quotas.total: 10 → 11" in cli("apply", "before.json", cwd=checkout, status=2).err

    cli("plan", "--out", "after.json", cwd=checkout)
    assert cli("apply", "after.json", "--json", cwd=checkout).json["tasks"] == 11
    steps = json.loads((checkout / ".stress_stack/pipeline_run.json").read_text())["steps"]
    status = {step["id"].removeprefix("validate:"): step["status"] for step in steps}
    assert {status[name] for name in first} == {"cached"}
    assert "quotas.total" in cli("explain", "validate", cwd=checkout).out


def test_too_few_tasks_are_written_with_the_reasons(checkout):
    cli("spec", "set", "stages.mine.sources", "[history, excision]", cwd=checkout)
    cli("spec", "set", "stages.mine.history_limit", "1", cwd=checkout)
    cli("spec", "set", "stages.mine.excision_limit", "1", cwd=checkout)
    ran = cli("apply", cwd=checkout, status=1)
    assert "Quota not met: total: 10; 2 validated" in ran.out
    assert "ranked beyond stages.mine.history_limit" in ran.out
    assert len(list((checkout / "output/tasks").iterdir())) == 2
    root = Repo(checkout).git("rev-list", "--max-parents=0", "HEAD")[:8]
    assert "it has no parent" in cli("explain", root, cwd=checkout).out


def test_the_number_of_jobs_does_not_change_what_ships(checkout):
    cli("spec", "set", "quotas.total", "7", cwd=checkout)
    shipped = []
    for jobs in (1, 5):
        require_something_new(checkout)
        shipped.append(cli("select", "--jobs", jobs, "--json", cwd=checkout).json["task_ids"])
    assert shipped[0] == shipped[1]
    assert len(shipped[0]) == 7


def test_a_damaged_store_mends_itself(tmp_path):
    root = build_example(tmp_path / "tallybook")
    cli("graph", cwd=root, store=None)
    graph = root / ".stress_stack/knowledge/repo_graph.json"
    sound = graph.read_bytes()
    for stored in (root / ".stress_stack/store/objects.git/objects").glob("??/*"):
        stored.write_bytes(stored.read_bytes()[:-5])
    graph.unlink()
    cli("graph", cwd=root, store=None)
    assert graph.read_bytes() == sound


def test_the_public_api_plans_applies_and_grades(checkout, monkeypatch):
    monkeypatch.setenv("STRESS_STACK_STORE", str(shared_folder() / "store"))
    spec = stress_stack.load_spec(
        checkout / "stress.yaml", overrides={"sandbox.backend": "bubblewrap"}
    )
    plan = stress_stack.plan(spec)
    applied = stress_stack.apply(plan)
    assert (plan.pending, applied.ok, applied.steps.ran) == (False, True, 0)
    task = stress_stack.load_task(applied.output / "tasks" / applied.tasks[0])
    assert task.instruction.startswith("# ")
    reference = (task.folder / "solution.diff").read_bytes()
    assert stress_stack.grade(task, patch=reference, spec=spec).resolved
    assert not stress_stack.grade(task, tree=task.folder / "input", spec=spec).resolved
    with pytest.raises(stress_stack.StressStackError, match="not a task"):
        stress_stack.load_task(checkout)
