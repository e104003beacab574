from dataclasses import replace

import pytest

from stress_stack.environment.container import OTHER_CONDITIONS
from stress_stack.tasks.gates.deterministic import deterministic
from stress_stack.tasks.gates.results import Rejected
from stress_stack.tasks.observe import Observations
from support import gate_inputs
from support.gate_inputs import BASE_TREE, ScriptedRuns, ids, prepared, required


def report(passed="", **fields):
    """Each test has a line of its own, so that none is a row of another's table."""
    found = gate_inputs.report(passed, **fields)
    lines = ("a", "b", "kept", "coin")
    results = (replace(each, line=lines.index(each.id) + 1) for each in found.results)
    return replace(found, results=tuple(results))


REFERENCE, INPUT = report("a b kept"), report("kept", failed="a b")
SEEN = Observations(REFERENCE, INPUT, input_repeat=INPUT)
STEADY = {
    "deterministic-input-2": INPUT,
    "deterministic-input-3": INPUT,
    "deterministic-reference-2": REFERENCE,
    "deterministic-elsewhere": REFERENCE,
}
TESTS = required("a b", "kept")
VARIES = "its result varies from run to run"


def judged(task, answers=None, seen=SEEN, tests=TESTS, repeats=3, unsteady=""):
    runs = ScriptedRuns(STEADY | (answers or {}))
    return deterministic(task, seen, tests, runs, repeats, ids(unsteady)), runs


def test_steady_tests_pass_with_the_screens_run_as_one_repeat(objects):
    found, runs = judged(prepared(objects, covering="a"))
    assert (found.result.status, found.tests, found.unsteady) == ("passed", TESTS, set())
    assert runs.names == list(STEADY)[1:]
    assert [asked.attempt for asked in runs.asked] == [2, 1, 0]
    assert (found.elsewhere_run.is_clean, runs.asked[-1].request.conditions) == (
        True,
        OTHER_CONDITIONS,
    )


@pytest.mark.parametrize("screened", [None, report(failed="a")])
def test_a_screen_that_missed_a_target_is_no_repeat(objects, screened):
    _, runs = judged(prepared(objects), seen=replace(SEEN, input_repeat=screened))
    assert runs.names == list(STEADY)


def test_a_test_that_varies_on_the_input_is_lost_only_to_this_task(objects):
    found, _ = judged(prepared(objects), {"deterministic-input-3": report("b", failed="a")})
    assert (found.tests.aside, found.unsteady) == ({"b": VARIES}, set())
    assert found.result.detail.endswith("; 1 unsteady test set aside")


def test_a_test_that_varies_on_the_reference_is_reported_to_the_others(objects):
    answers = {"deterministic-reference-2": report("a", failed="b")}
    found, _ = judged(prepared(objects), answers, unsteady="kept")
    assert (found.tests.ids, found.unsteady) == ({"a"}, {"b", "kept"})


@pytest.mark.parametrize(
    ("run", "why", "unsteady"),
    [
        ("deterministic-input-3", VARIES, set()),
        ("deterministic-reference-2", VARIES, {"a", "b"}),
        ("deterministic-elsewhere", "with the date, the time zone or the run", {"a", "b"}),
    ],
)
def test_with_no_steady_target_it_rejects_and_still_reports(objects, run, why, unsteady):
    with pytest.raises(Rejected) as raised:
        judged(prepared(objects), {run: report("kept")})
    rejection = raised.value.rejection
    assert (rejection.gate, rejection.reason.endswith(why)) == ("deterministic", True)
    assert raised.value.unsteady == unsteady


def test_a_target_that_is_known_to_vary_costs_no_run(objects):
    with pytest.raises(Rejected):
        deterministic(prepared(objects), SEEN, TESTS, ScriptedRuns(), 3, ids("a b"))


def test_after_a_failure_under_the_verifier_the_plain_suite_decides(objects):
    answers = {"deterministic-elsewhere": [report("a b"), REFERENCE]}
    found, runs = judged(prepared(objects), answers)
    assert (found.tests, found.elsewhere_run.failing) == (TESTS, {"kept"})
    assert (runs.asked[-1].request.tests, runs.asked[-1].files) == (None, None)


def test_a_regression_that_only_varies_is_set_aside(objects):
    seen = Observations(report("a", failed="coin"), report("coin", failed="a"))
    answers = {"deterministic-elsewhere": report("a coin")}
    found, _ = judged(prepared(objects), answers, seen, required("a", "", "coin"), repeats=1)
    assert (found.tests.regressions, found.elsewhere_run) == (set(), None)
    assert found.result.status == "not applicable"


def test_the_base_trees_repeats_are_whole_so_that_candidates_share_them(objects):
    found, runs = judged(prepared(objects, policy=BASE_TREE))
    assert [asked.request.tests for asked in runs.asked] == [("a", "b"), None, None]
    assert found.elsewhere_run is None


def test_a_runner_that_cannot_select_repeats_the_whole_suite(objects):
    answers = {"deterministic-input-3": report(failed="a b kept")}
    found, runs = judged(prepared(objects, selects_tests=False), answers)
    assert {asked.request.tests for asked in runs.asked} == {None}
    assert found.tests.aside == {"kept": VARIES}
