from dataclasses import replace

import pytest

from stress_stack.domain.symbols import Example
from stress_stack.tasks.gates.statement import (
    fair_rewording,
    fair_statement,
    no_leak_in_rewording,
    no_leak_in_statement,
)
from stress_stack.tasks.statement.symptoms import Symptom, Symptoms
from support.gate_inputs import COMMIT, prepared, rejection

SHOWN = (Symptom(Example((), (), "assert fee(2) == 170", True), "0 == 170"),)
ONLY_SYMPTOM = replace(COMMIT, shows_only_symptom=True)
LINE = "rounded_weight = max(weight, 1)"
JUDGING = "\n\n## How it is judged\nBy tests."
ORIGINAL = f"# Charge by weight\n\nEach parcel costs more the heavier it is: `fee(2)`.{JUDGING}"


@pytest.fixture
def leaks(objects):
    return prepared(objects).leaks


def test_tests_may_go_unshown_only_if_prose_says_what_is_wanted():
    fair_statement(COMMIT, Symptoms(SHOWN, 0), False, ["a"])
    fair_statement(COMMIT, Symptoms(SHOWN, 2), True, ["a"])
    said = rejection(fair_statement, COMMIT, Symptoms(SHOWN, 2), False, ["a"])
    assert said.startswith("fair: its message says too little")
    assert said.endswith("| 2 tests would go unstated")


def test_a_task_that_is_told_by_its_symptom_needs_an_example():
    fair_statement(ONLY_SYMPTOM, Symptoms(SHOWN), True, ["a"])
    said = rejection(fair_statement, ONLY_SYMPTOM, Symptoms((Symptom(None, "x"),)), True, ["a"])
    assert said == "fair: its symptom can't be shown | a"


def test_a_line_of_the_fix_is_a_leak_unless_the_input_has_it(leaks):
    no_leak_in_statement(ORIGINAL, leaks, {})
    no_leak_in_statement(LINE, leaks, {"other.py": LINE.encode()})
    said = rejection(no_leak_in_statement, LINE.replace(" ", ""), leaks, {})
    assert said == f"no_leak: the statement would hold a line of the fix | {LINE}"


def test_a_faithful_rewording_passes(leaks):
    reworded = f"# Fees by weight\n\nA heavier parcel is to cost more, as in `fee(2)`.{JUDGING}"
    fair_rewording(ORIGINAL, reworded)
    no_leak_in_rewording(ORIGINAL, reworded, leaks)


@pytest.mark.parametrize(
    ("reworded", "said"),
    [
        (ORIGINAL.replace("fee(2)", "fee(3)"), "it leaves out what the tests need | fee(2)"),
        (f"# Fix `fee(2)`{JUDGING}", "it leaves out most of the description"),
    ],
)
def test_a_rewording_that_leaves_things_out_is_unfair(reworded, said):
    assert rejection(fair_rewording, ORIGINAL, reworded) == f"fair: {said}"


@pytest.mark.parametrize(
    ("added", "said"),
    [(LINE, "hold a line of the fix"), ("Use max(weight, 1) for it.", "quote the fix")],
)
def test_a_rewording_that_guesses_the_fix_leaks(leaks, added, said):
    found = rejection(no_leak_in_rewording, ORIGINAL, f"{added}\n{ORIGINAL}", leaks)
    assert found == f"no_leak: it would {said} | {added}"
