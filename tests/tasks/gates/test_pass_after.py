from stress_stack.tasks.gates.pass_after import pass_after
from stress_stack.tasks.observe import Observations
from support.gate_inputs import BASE_TREE, ScriptedRuns, prepared, rejection, report, required

SEEN = Observations(report("a b kept"))
DEPENDENT = "it does not pass without the other tests"


def alone(*reports):
    return ScriptedRuns({"pass_after-alone": list(reports)})


def test_a_target_that_needs_the_other_tests_is_set_aside(objects):
    runs, given = alone(report("a", failed="b")), required("a b", "kept")
    found = pass_after(prepared(objects, covering="a"), SEEN, given, runs)
    assert (found.result.status, found.targets_run) == ("passed", None)
    assert (found.tests.ids, found.tests.aside) == ({"a", "kept"}, {"b": DEPENDENT})
    assert runs.asked[0].request.tests == ("a", "b")
    assert given == required("a b", "kept")


def test_with_no_target_left_it_rejects(objects):
    said = rejection(pass_after, prepared(objects), SEEN, required("a b"), alone(report()))
    assert said == f"pass_after: its target tests were set aside: {DEPENDENT} | a, b"


def test_on_the_base_tree_the_verifier_makes_the_run(objects):
    task, runs = prepared(objects, policy=BASE_TREE), alone(report("a"))
    found = pass_after(task, SEEN, required("a", "kept"), runs)
    (asked,) = runs.asked
    assert found.targets_run.is_clean
    assert (asked.request.targets, asked.files.digest) == (("a",), task.verifier_files.digest)


def test_a_failure_under_the_verifier_is_tried_again_without_it_and_remembered(objects):
    runs = alone(report(failed="a"), report("a"))
    found = pass_after(prepared(objects, policy=BASE_TREE), SEEN, required(), runs)
    assert (found.tests.targets, found.targets_run.failing) == ({"a"}, {"a"})
    assert runs.asked[1].files is None


def test_it_does_not_apply_to_a_runner_that_cannot_select(objects):
    found = pass_after(prepared(objects, selects_tests=False), SEEN, required(), ScriptedRuns())
    assert (found.result.status, found.tests) == ("not applicable", required())
