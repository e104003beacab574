import pytest

from stress_stack.domain.runner_protocol import RunRequest
from stress_stack.tasks.gates.verifier_integrity import VerifierRun, verifier_integrity
from stress_stack.tasks.observe import Observations
from support.gate_inputs import AFTER, ScriptedRuns, prepared, rejection, report, required, result

ALL = report("a b kept")
SEEN = Observations(ALL)
TESTS = required("a b", "kept")
FAILS = "it does not pass under the verifier"


def answering(*reports, readable=None):
    answers = {"verifier_integrity": list(reports)}
    return ScriptedRuns(answers | {"verifier_integrity-readable": readable or reports[-1]})


def shared(found, tests=("a", "b", "kept")):
    return VerifierRun(RunRequest(required=tests), found)


def test_the_verifier_ships_with_the_alterations_that_the_reference_makes(objects):
    task, runs = prepared(objects), answering(report("a b kept", alterations=("hook",)))
    found = verifier_integrity(task, SEEN, TESTS, runs)
    (asked,) = runs.asked
    assert (found.result.status, asked.request.allowed_alterations) == ("passed", None)
    request = found.verifier.request(task, SEEN, found.tests)
    assert (request.allowed_alterations, request.targets) == (("hook",), ("a", "b"))
    assert request.restore.covers("tests/test_fees.py")


def test_a_reader_of_the_source_is_not_run_and_a_failing_test_is_run_but_not_required(objects):
    task, seen = prepared(objects), Observations(report("a kept", result("b", reads=("fees.py",))))
    found = verifier_integrity(task, seen, TESTS, answering(report("a", failed="kept")))
    assert found.tests.aside == {"b": "it reads the changed source as text", "kept": FAILS}
    assert found.result.detail.endswith("; 2 tests set aside")
    request = found.verifier.request(task, seen, found.tests)
    assert (request.tests, request.required) == (("a", "kept"), ("a",))


@pytest.mark.parametrize(
    ("reference", "run", "said"),
    [
        (ALL, report("a", tampering=("x",)), "itself interferes with the test runner | x"),
        (ALL, report(failed="a"), f"were set aside: {FAILS} | a"),
        (report("", result("a", reads=("fees.py",))), None, "the changed source as text | a"),
    ],
)
def test_its_rejections(objects, reference, run, said):
    given = (prepared(objects), Observations(reference), required(), answering(run))
    found = rejection(verifier_integrity, *given)
    assert (found.startswith("verifier_integrity: "), found.endswith(said)) == (True, True)


@pytest.mark.parametrize(
    ("elsewhere", "counts", "aside"),
    [
        (ALL, True, {}),
        (report("a b kept", alterations=("clock",)), False, {}),
        (report("a b kept", tampering=("x",)), False, {}),
        (report("a b"), False, {"kept": FAILS}),
    ],
)
def test_the_run_at_another_date_counts_only_if_it_shows_nothing(objects, elsewhere, counts, aside):
    run, runs = shared(elsewhere), answering(ALL)
    found = verifier_integrity(prepared(objects), SEEN, TESTS, runs, elsewhere_run=run)
    assert (runs.asked[0].request == run.request, found.tests.aside) == (counts, aside)


@pytest.mark.parametrize(
    ("targets", "common", "followed", "aside"),
    [
        (ALL, ALL, [()], {}),
        (report("a b", alterations=("hook",)), ALL, [(), ("a", "b")], {}),
        (ALL, report("a b"), [(), ("a", "b")], {"kept": FAILS}),
        (report("a"), ALL, [("a", "b")], {"b": FAILS}),
    ],
)
def test_the_base_trees_run_counts_only_if_it_shows_all(objects, targets, common, followed, aside):
    runs = answering(common, ALL)
    found = verifier_integrity(prepared(objects), SEEN, TESTS, runs, shared(targets, ("a", "b")))
    assert [asked.request.targets for asked in runs.asked] == followed
    assert found.tests.aside == aside


def test_a_verifier_that_cannot_select_runs_the_whole_suite_and_requires_its_own(objects):
    runs = answering(report("a b kept", failed="broken"))
    found = verifier_integrity(prepared(objects, selects_tests=False), SEEN, TESTS, runs)
    request = runs.asked[0].request
    assert (request.tests, request.paths, request.required) == (None, (), ("a", "b", "kept"))
    assert found.tests == TESTS


OWN, OTHER = "tests/test_fees.py", "tests/test_other.py"
TWO_FILES = report("a b", result("kept", path=OTHER))
BLIND = report("a b", failed="kept")


@pytest.mark.parametrize(
    ("hiding", "readable", "hidden", "aside"),
    [
        ([ALL], None, (OWN, OTHER), {}),
        ([BLIND], BLIND, (OWN, OTHER), {"kept": FAILS}),
        ([BLIND, ALL], ALL, (OWN,), {}),
        ([BLIND, BLIND, ALL], ALL, (), {}),
    ],
)
def test_a_file_is_readable_only_if_a_test_needs_it(objects, hiding, readable, hidden, aside):
    task = prepared(objects, after=AFTER | {OTHER: "", "tests/data/sample.py": ""})
    seen, runs = Observations(TWO_FILES), answering(*hiding, readable=readable)
    found = verifier_integrity(task, seen, TESTS, runs, elsewhere_run=shared(hiding[0]))
    assert found.verifier.request(task, seen, found.tests).hidden == hidden
    assert found.tests.aside == aside
    assert ("left readable" in found.result.detail) == (len(hidden) < 2)
