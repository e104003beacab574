from dataclasses import replace

import pytest

from stress_stack.domain.runner_protocol import FileCoverage
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.tasks.gates.fair import (
    fair,
    screen_cohesion,
    screen_targets,
    without_private_names,
)
from stress_stack.tasks.gates.verifier_integrity import Verifier
from stress_stack.tasks.observe import Observations
from support.gate_inputs import (
    AFTER,
    COMMIT,
    TESTS,
    ScriptedRuns,
    ids,
    prepared,
    rejection,
    report,
    required,
    result,
)

ALL = report("a", result("b", line=3))
SEEN = Observations(ALL, coverage=CoverageMap(report()))
RAISING = """
    def _checked(weight):
        if weight < 0:
            raise ValueError("a parcel must weigh something")
        return weight

    def fee(weight, express=False):
        return _checked(weight) * 35
"""


def judged(task, targets="a b", seen=SEEN, **answers):
    runs = ScriptedRuns({"fair": answers.get("other", ALL)})
    return fair(task, seen, required(targets), runs, Verifier(ids(targets), ("hook",))), runs


def raising(objects, a, b="pass", **options):
    tests = f"import fees\ndef test_a(): {a}\ndef test_b(): {b}\n"
    return prepared(objects, after={"fees.py": RAISING, TESTS: tests}, **options)


def test_another_solution_has_only_the_code_and_meets_the_verifier_that_ships(objects):
    task = prepared(objects, after=AFTER | {"rates.csv": "35"})
    found, runs = judged(task, other=report("a", failed="b"))
    (asked,) = runs.asked
    assert asked.tree["fees.py"].startswith(b"\ndef fee")
    assert b"charge_in_cents = " not in asked.tree["fees.py"]
    assert "rates.csv" not in asked.tree
    assert asked.request.allowed_alterations == ("hook",)
    assert found.tests.aside == {"b": "it fails on another correct solution"}
    assert found.result.detail == "a reworded reference passes; 1 test set aside"


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (report("a b", tampering=("x",)), "another correct solution is taken for tampering | x"),
        (report(), "its target tests were set aside: it fails on another correct solution | a, b"),
    ],
)
def test_a_task_that_only_the_reference_passes_is_rejected(objects, other, said):
    assert rejection(judged, prepared(objects), other=other) == f"fair: {said}"


def test_it_does_not_apply_to_a_fix_with_nothing_to_vary(objects):
    task = prepared(objects, {"fees.py": "A = 1\nA = 2\n"}, {"fees.py": "A = 1\n", TESTS: ""})
    found, runs = judged(task)
    assert (found.result.status, runs.asked) == ("not applicable", [])


def test_new_names_that_the_targets_use_are_demands(objects):
    task = raising(objects, "fees.fee(1, express=True)", "assert 'weight' in str(fees.fee)")
    found, runs = judged(task)
    assert (found.names, runs.names) == ({"express"}, ["fair"])


def test_a_target_that_uses_a_new_private_name_is_set_aside(objects):
    task = raising(objects, "fees._checked(1)")
    assert without_private_names(task, SEEN, required("a b")).aside == {
        "a": "it uses a new private name"
    }
    said = rejection(without_private_names, task, SEEN, required("a"))
    assert said.endswith("it uses a new private name | a")


def test_a_target_that_fails_on_another_solution_is_never_shown(objects):
    runs = ScriptedRuns({"screen-fair": report("a", failed="b")})
    assert screen_targets(prepared(objects), SEEN, required("a b"), runs) == {"a"}


def test_another_solution_has_the_data_that_the_code_reads(objects):
    task = replace(prepared(objects, after=AFTER | {"rates.csv": "35"}), opened=ids("rates.csv"))
    assert judged(task)[1].asked[0].tree["rates.csv"] == b"35"


def test_with_no_coverage_the_record_says_that_cohesion_was_not_checked(objects):
    found, _ = judged(prepared(objects), seen=Observations(ALL))
    assert "unrelated work in it would not be seen" in found.result.detail


OLD = "def fee(n):\n    return n\n\n\ndef tax(n):\n    return n\n"
NEW = "def fee(n):\n    return n + 1\n\n\ndef tax(n):\n    n += 1\n    n *= 2\n    return n + 3\n"
FEE, TAX = (2,), (6, 7, 8)


def cohesion(objects, lines, policy=COMMIT):
    task = prepared(objects, {"fees.py": OLD}, {"fees.py": NEW}, policy)
    coverage = CoverageMap(report(coverage=(FileCoverage("fees.py", FEE + TAX, lines),)))
    screen_cohesion(task, Observations(ALL, coverage=coverage), ids("a b"))


@pytest.mark.parametrize(
    "lines",
    [{"a": FEE + TAX}, {"a": TAX}, {}],
    ids=["one test runs both", "the untested part is small", "tracing missed the tests"],
)
def test_one_piece_of_work_passes_the_screen(objects, lines):
    cohesion(objects, lines)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ({"a": FEE, "b": TAX}, "no target test runs more than one of: fee | tax"),
        ({"a": FEE, "no target": TAX}, "no target test runs its change to tax"),
    ],
)
def test_unrelated_work_is_rejected_unless_the_policy_welcomes_it(objects, lines, said):
    assert rejection(cohesion, objects, lines) == f"fair: it mixes unrelated work | {said}"
    cohesion(objects, lines, replace(COMMIT, must_be_cohesive=False))
