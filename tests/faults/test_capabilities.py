"""A test runner that can neither select tests nor record what each one runs."""

import json
from dataclasses import replace

import pytest

from stress_stack.backends.language import languages
from stress_stack.pipeline.apply import apply
from stress_stack.pipeline.invocation import Invocation
from support.product import shared_folder
from support.scenario import Scenario, Shipped

RIGHT = """
    def postage(grams):
        steps = (grams + 99) // 100
        charge = steps * 35
        return charge
"""
TEST = """
    from postage import postage
    def test_steps(): assert [postage(grams) for grams in (1, 100, 101)] == [35, 35, 70]
"""
OTHERS = "def test_kept(): pass\ndef test_broken(): assert False\n"


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("capabilities"))


@pytest.fixture(scope="module")
def applied(scenario):
    start = {"postage.py": "def postage(grams):\n    return grams\n", "test_others.py": OTHERS}
    scenario.commit("start", "Start", start)
    scenario.commit("fix", "Charge by steps", {"postage.py": RIGHT, "test_postage.py": TEST})
    settings = {
        "sandbox.backend": "bubblewrap",
        "stages.mine.sources": ["history", "excision", "mutation"],
        "stages.validate.mutants": 2,
        "quotas.total": "all",
    }
    python = languages()["python"]
    limited = replace(python.runner, selects_tests=False, covers_each_test=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRESS_STACK_STORE", str(shared_folder() / "store"))
        patch.setitem(languages(), "python", replace(python, runner=limited))
        return apply(Invocation(str(scenario.repo.root), settings=settings).load(), stages=["emit"])


@pytest.fixture(scope="module")
def task(applied):
    (name,) = applied.tasks
    return Shipped(applied.output / "tasks" / name)


def test_history_still_gives_a_task_and_the_other_sources_say_why_not(applied, task):
    assert (task.record["source"], task.targets, task.kept) == (
        "history",
        {"test_steps"},
        {"test_kept"},
    )
    notes = [note.partition(":")[0] for note in applied.notes if "which lines each test" in note]
    assert notes == ["There are no excision tasks", "There are no mutation tasks"]


def test_the_record_names_what_did_not_apply(task):
    gates = task.record["gates"]
    assert [name for name in gates if gates[name]["status"] != "passed"] == ["pass_after"]
    assert "no coverage for each test" in gates["fair"]["detail"]


def test_the_verifier_runs_the_whole_suite_and_accepts_the_reference(scenario, task):
    assert json.loads((task.folder / "verifier/request.json").read_bytes())["tests"] is None
    scenario.cli("grade", task.folder, "--patch", task.folder / "solution.diff", status=0)
