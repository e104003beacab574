from dataclasses import replace

import pytest

from stress_stack.domain.runner_protocol import FileCoverage, LoadError, Outcome
from stress_stack.tasks.gates.fail_before import TreeNames, fail_before, screen
from stress_stack.tasks.gates.results import DoesNotRun
from stress_stack.tasks.observe import Observations, observe_reference
from support.gate_inputs import (
    AFTER,
    BASE_TREE,
    TESTS,
    WRONG,
    ScriptedRuns,
    many,
    prepared,
    rejection,
    report,
    result,
)

DOES_NOT_RUN = "pass_after: its tests do not pass on the reference, in this environment"
ALREADY_PASS = "fail_before: nothing fails before: its tests already pass on the input"
COVERED_BY_A = (FileCoverage("fees.py", (2, 3, 4), {"a": (2, 3, 4), "": (2,)}),)


def test_the_suite_is_sorted_by_its_outcomes_on_both_trees(objects):
    doctest = result("doctest", path="fees.py")
    reference = report(
        "target kept unbuilt new", doctest, failed="broken regressed", skipped="idle"
    )
    start = report("kept regressed", doctest, failed="target broken", unbuilt="unbuilt")
    tests = fail_before(prepared(objects), Observations(reference, start)).tests
    assert (tests.targets, tests.kept, tests.regressions) == ({"target"}, {"kept"}, {"regressed"})
    assert tests.aside == {
        "doctest": "it lives outside the test files, where a solver could edit it",
        "broken": "it fails on the reference too",
        "unbuilt": "on the input it is unbuilt, not failed or passed",
        "new": "on the input it is absent, not failed or passed",
    }


@pytest.mark.parametrize(
    ("reference", "start", "said"),
    [
        (report("a"), report("a"), ALREADY_PASS),
        (report(failed="a"), report(failed="a"), f"{DOES_NOT_RUN} | a: failed"),
        (report("a", failed="b"), report("a", failed="b"), f"{DOES_NOT_RUN} | b: failed"),
        (
            report("", result("a", path="fees.py")),
            report("", result("a", Outcome.FAILED, "fees.py")),
            f"{DOES_NOT_RUN} | a: passed",
        ),
        (
            report("a"),
            report(load_errors=(LoadError("", "no plugin"),)),
            "fail_before: the input breaks the test runner | the runner: no plugin",
        ),
        (
            report("a"),
            report(errored="a"),
            "fail_before: its tests can't run on the input, so none fails on behaviour"
            " | a: errored",
        ),
    ],
)
def test_with_no_target_it_says_why(objects, reference, start, said):
    assert rejection(fail_before, prepared(objects), Observations(reference, start)) == said


def test_a_load_error_is_blamed_by_the_policy_and_not_by_the_covering_tests(objects):
    seen = Observations(report("a", load_errors=(LoadError("tests/x.py", "no"),)), report("a"))
    assert rejection(fail_before, prepared(objects, policy=BASE_TREE), seen) == ALREADY_PASS
    with pytest.raises(DoesNotRun):
        fail_before(prepared(objects, covering="a"), seen)


def test_the_screen_traces_the_changed_test_files(objects):
    reference = report("a b", coverage=COVERED_BY_A)
    runs = ScriptedRuns({"screen-reference": reference, "screen-input": report("b", failed="a")})
    screening = screen(prepared(objects, covering="known"), runs)
    assert (screening.targets, screening.seen.covering) == ({"a"}, {"a", "known"})
    traced, tried = runs.asked
    assert (traced.request.paths, traced.request.cover) == ((TESTS,), ("fees.py",))
    assert (tried.request.paths, tried.request.cover, tried.wrong_code) == ((TESTS,), (), True)
    assert (tried.tree["fees.py"], TESTS in tried.tree) == (WRONG.encode(), True)


def test_if_only_a_helper_changed_the_screen_tries_the_whole_suite(objects):
    answers = {"screen-reference": [report(), report("a")], "screen-input": report(failed="a")}
    runs = ScriptedRuns(answers)
    screen(prepared(objects), runs)
    assert [asked.request.paths for asked in runs.asked] == [(TESTS,), (), ()]


def test_in_a_large_file_the_covering_tests_go_first_but_cannot_reject(objects):
    reference = report(f"a piped {many(100)}", coverage=COVERED_BY_A)
    inputs = [report("a"), report(f"a {many(100)}", failed="piped")]
    runs = ScriptedRuns({"screen-reference": reference, "screen-input": inputs})
    assert screen(prepared(objects), runs).targets == {"piped"}
    assert [asked.request.tests for asked in runs.asked[1:]] == [("a",), None]


@pytest.mark.parametrize(("covering", "tried"), [("a", ("a",)), ("", None)])
def test_on_the_base_tree_the_screen_uses_the_shared_run(objects, covering, tried):
    runs = ScriptedRuns({"pass_after": report("a b"), "screen-input": report(failed="a")})
    task = prepared(objects, policy=BASE_TREE, covering=covering)
    assert screen(task, runs).targets == {"a"}
    assert (runs.asked[0].request, runs.asked[1].request.tests) == (task.suite, tried)


def test_a_runner_that_can_neither_select_nor_cover_runs_the_whole_suite(objects):
    runs = ScriptedRuns({"screen-reference": report("a"), "screen-input": report(failed="a")})
    screening = screen(prepared(objects, selects_tests=False, covers_each_test=False), runs)
    assert (screening.targets, screening.seen.coverage) == ({"a"}, None)
    assert {(a.request.paths, a.request.tests, a.request.cover) for a in runs.asked} == {
        ((), None, ())
    }


def test_test_data_that_a_run_shows_goes_to_the_verifier_and_voids_the_screens_run(objects):
    after = AFTER | {"golden/fee.txt": "170"}
    task = prepared(objects, {"fees.py": WRONG, "golden/fee.txt": "0"}, after)
    runs = ScriptedRuns({"pass_after": report("a", opened=("golden/fee.txt",))})
    updated, seen = observe_reference(task, Observations(report(), input_repeat=report()), runs)
    assert (task.unsolved["golden/fee.txt"], updated.unsolved["golden/fee.txt"]) == (b"0", b"170")
    assert seen.input_repeat is None


def test_a_new_name_is_stubbed_only_if_the_policy_asks(objects):
    plain = prepared(objects, {"fees.py": ""})
    scaffolded = prepared(
        objects, {"fees.py": ""}, policy=replace(plain.policy, needs_scaffold=True)
    )
    assert (plain.stubs, [stub.name for stub in scaffolded.stubs]) == ((), ["fee"])


@pytest.mark.parametrize(
    ("after", "answers", "said"),
    [
        ({TESTS: ""}, {}, "fail_before: the base already holds the whole change"),
        (
            AFTER,
            {"screen-reference": report(failed="a")},
            "pass_after: its tests do not pass on the change, in this environment | a: failed",
        ),
        (
            AFTER,
            {
                "screen-reference": report("a"),
                "screen-input": report(load_errors=(LoadError(TESTS, "the input() call"),)),
            },
            f"fail_before: its tests can't load on the base | {TESTS}: the input() call",
        ),
    ],
)
def test_the_screen_rejects_in_the_callers_words(objects, after, answers, said):
    names = TreeNames("the base", "the change")
    assert rejection(screen, prepared(objects, after=after), ScriptedRuns(answers), names) == said
