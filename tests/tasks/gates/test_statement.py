from dataclasses import replace
from types import SimpleNamespace

import pytest

from stress_stack.tasks.candidate import FixSize
from stress_stack.tasks.gates.statement import (
    fair_rewording,
    fair_statement,
    no_leak_in_rewording,
    no_leak_in_statement,
)
from support.gate_inputs import COMMIT, prepared, rejection

LINE = "rounded_weight = max(weight, 1)"
JUDGING = "\n\n## How it is judged\nBy tests."
ORIGINAL = f"# Charge by weight\n\nEach parcel costs more the heavier it is: `fee(2)`.{JUDGING}"


@pytest.fixture
def leaks(objects):
    return prepared(objects).leaks


@pytest.mark.parametrize(
    ("lines", "words", "is_fair"), [(79, 0, True), (80, 12, True), (80, 11, False)]
)
def test_a_large_change_needs_a_description(lines, words, is_fair):
    change = SimpleNamespace(policy=replace(COMMIT, needs_scaffold=True))
    fix = SimpleNamespace(size=FixSize(lines, 1, 1))
    description = SimpleNamespace(change=change, fix=fix, words=words)
    if is_fair:
        fair_statement(description)
    else:
        assert rejection(fair_statement, description).startswith("fair: it is large, and neither")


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
