from dataclasses import replace

import pytest

from stress_stack.domain.runner_protocol import Outcome
from stress_stack.environment.mutant_batches import UnreliableError, Variant
from stress_stack.tasks.gates.joint_mutants import joined
from stress_stack.tasks.gates.strong import drawn_mutants, screen_strength, strong, trivial_bodies
from stress_stack.tasks.observe import Observations
from stress_stack.tasks.validation_result import Gate, Strictness
from support.gate_inputs import (
    BASE_TREE,
    COMMIT,
    ScriptedRuns,
    ids,
    many,
    prepared,
    rejection,
    report,
    required,
    variant_run,
)

STRICTNESS = Strictness(repeats=3, min_strength=0.5, mutants=2)
SEEN = Observations(report("a kept"), covering=ids("a"))
TESTS = required("a", "kept")
LARGE = Observations(report(f"a far {many(500)}"), covering=ids("a"))
LARGE_TESTS = required("a", f"far {many(500)}")


def killing(special=None):
    """Test `a` kills every wrong solution but those in the table."""
    return ScriptedRuns(judge=lambda name, _: (special or {}).get(name) or variant_run("a"))


def judged(task, runs, tests=TESTS, seen=SEEN, screened=None):
    return strong(task, seen, tests, runs, STRICTNESS, screened or {})


def screened_by(task, runs):
    tried = {}
    screen_strength(task, SEEN, ids("a"), runs, STRICTNESS, ids(""), tried)
    return tried


def unreliable(name, request):
    raise UnreliableError("The tests fail on the unchanged code.")


@pytest.fixture
def task(objects):
    return prepared(objects)


@pytest.fixture
def mutants(task):
    return list(drawn_mutants(task, STRICTNESS.mutants))


def test_a_survivor_within_the_allowance_is_recorded(task, mutants):
    runs = killing({mutants[0]: variant_run()})
    found, bodies = judged(task, runs), len(trivial_bodies(task))
    assert (
        found.result.detail == f"the tests reject 1 of 2 mutants, and all {bodies} trivial bodies"
    )
    assert (found.sample.strength, found.sample.survivors) == (0.5, (mutants[0],))
    assert list(found.evidence) == [f"strong-{n + 1:02}" for n in range(bodies + 2)]
    ((_, requests),) = runs.batches
    assert [request.required for request in requests] == [("a",), ("a", "kept")]


def test_an_accepted_trivial_body_rejects(task):
    body = next(iter(trivial_bodies(task)))
    said = rejection(judged, task, killing({body: variant_run()}))
    assert said == f"strong: its tests accept a trivial body | {body}"


def test_too_many_survivors_reject_in_the_screen_too(task, mutants):
    runs = killing(dict.fromkeys(mutants, variant_run()))
    said = rejection(judged, task, runs)
    assert said.startswith("strong: its tests accept too many mutants of the fix | at least 2 of 2")
    assert rejection(screened_by, task, runs) == said


@pytest.mark.parametrize(
    "unbuilt", [variant_run("a", Outcome.UNBUILT), variant_run(unloaded="tests/test_fees.py")]
)
def test_a_mutant_that_cannot_be_built_gives_way_to_another(task, mutants, unbuilt):
    runs = killing({mutants[0]: unbuilt})
    found = judged(task, runs)
    assert (runs.batches[1][0], found.sample.mutants) == ([mutants[2]], 2)
    assert len(found.evidence) == len(trivial_bodies(task)) + 2


def test_it_does_not_apply_with_no_wrong_solution_to_try(objects):
    task = prepared(objects, {"fees.py": "RATE = LOW\n"}, {"fees.py": "RATE = HIGH\n"})
    assert judged(task, ScriptedRuns()).result.status == "not applicable"


def test_an_unreliable_suite_is_left_by_the_screen_and_rejected_by_the_gate(task):
    runs = ScriptedRuns(judge=unreliable)
    assert screened_by(task, runs) == {}
    said = rejection(judged, task, runs)
    assert said == "deterministic: the reference failed its tests when they were run again"


@pytest.mark.parametrize("first", [variant_run("kept"), variant_run(accepted=False)])
def test_only_what_a_test_since_set_aside_may_have_killed_is_run_again(task, mutants, first):
    given = killing({mutants[0]: first})
    screened = screened_by(task, given)
    assert judged(task, ScriptedRuns(), screened=screened).sample.strength == 1
    runs, fewer = killing({mutants[0]: variant_run()}), TESTS.set_aside(["kept"], Gate.FAIR, "")
    assert judged(task, runs, fewer, screened=screened).sample.strength == 0.5
    assert ([names for names, _ in runs.batches], screened[mutants[0]]) == ([[mutants[0]]], first)


def test_tests_that_pass_with_the_body_cut_are_skipped_unless_the_rest_need_them(objects):
    def judge(name, request):
        return variant_run("a") if "kept" in request.tests else unreliable(name, request)

    task = prepared(objects, policy=replace(BASE_TREE, cuts_bodies=True))
    runs = ScriptedRuns(judge=judge)
    judged(task, runs, seen=replace(SEEN, input=report("kept", failed="a")))
    assert [requests[-1].tests for _, requests in runs.batches] == [("a",), ("a", "kept")]


def test_shared_trivial_bodies_are_run_apart_and_with_no_regard_to_targets(objects):
    task, runs = prepared(objects, policy=replace(BASE_TREE, shares_trivial_bodies=True)), killing()
    judged(task, runs, seen=replace(SEEN, covering=ids("a kept")))
    (bodies, for_bodies), (_, for_mutants) = runs.batches
    assert bodies == list(trivial_bodies(task))
    assert (for_bodies[0].tests, for_mutants[0].tests) == (("a", "kept"), ("a",))


@pytest.mark.parametrize(("selects_tests", "last"), [(True, [1, 1]), (False, [None])])
def test_a_large_suite_is_narrowed_as_far_as_the_runner_allows(objects, selects_tests, last):
    def judge(name, request):
        return variant_run("far" if "far" in request.required else "")

    runs = ScriptedRuns({"strong-joint": report(f"a {many(500)}", failed="far")}, judge)
    task = prepared(objects, selects_tests=selects_tests)
    assert judged(task, runs, LARGE_TESTS, LARGE).sample.strength == 1
    assert [asked[-1].tests and len(asked[-1].tests) for _, asked in runs.batches] == last


def test_survivors_that_no_test_notices_together_share_one_run_of_the_suite(task):
    """Of these six mutants, at least two are on different lines."""
    bodies, lenient = trivial_bodies(task), Strictness(repeats=3, min_strength=0, mutants=6)
    runs = ScriptedRuns(
        {"strong-joint": LARGE.reference}, lambda name, _: variant_run("a" * (name in bodies))
    )
    sample = strong(task, LARGE, LARGE_TESTS, runs, lenient, {}).sample
    assert (len(sample.survivors), len(runs.batches)) == (6, 1)
    assert 0 < len(runs.asked) < 6


def test_a_joint_tree_has_the_faults_of_variants_that_share_no_line():
    sources = {"a": b"one = 1\ntwo = 2 + 2\nthree = 3\n"}
    edits = ((b"3", b"-30"), (b"= 2", b"= 5"), (b"one = 1", b""), (b"+ 2", b"- 2"))
    variants = [Variant.of(sources, {"a": sources["a"].replace(*edit)}) for edit in edits]
    assert joined(sources, variants) == [
        {"a": b"\ntwo = 5 + 2\nthree = -30\n"},
        {"a": b"one = 1\ntwo = 2 - 2\nthree = 3\n"},
    ]


THIRTY = "".join(f"def f{n}(x):\n    return x * {n + 2}\n\n\n" for n in range(30))


def test_one_untested_function_among_thirty_is_seen(objects):
    task = prepared(objects, {"fees.py": ""}, {"fees.py": THIRTY})
    runs = killing({"fees.py::f17: return None": variant_run()})
    assert (
        rejection(judged, task, runs) == "strong: no test checks a part of the fix | fees.py::f17"
    )


def test_where_a_part_may_go_untested_it_is_recorded_and_not_mutated(objects):
    policy = replace(COMMIT, allows_untested_parts=True)
    task = prepared(objects, {"fees.py": ""}, {"fees.py": THIRTY}, policy)
    sample = judged(task, killing({"fees.py::f17: return None": variant_run()})).sample
    assert (sample.untested, sample.trivial_bodies, sample.mutants) == (("fees.py::f17",), 29, 6)
    lines = [name.split(":")[1] for name in drawn_mutants(task, 10, sample.untested)]
    assert len(set(lines[:29])) == 29 and "70" not in lines
