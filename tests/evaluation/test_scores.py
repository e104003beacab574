"""The figures, and the routing that follows from them."""

import random
import subprocess
from dataclasses import fields

import pytest

from stress_stack.agents.role_routes import route_of
from stress_stack.evaluation import statistics
from stress_stack.evaluation.attempt_records import AttemptRecord, AttemptStatus
from stress_stack.evaluation.routing_proposal import propose
from stress_stack.evaluation.scores import comparisons_of, scores_of
from stress_stack.spec.loader import load_spec
from stress_stack.store.objects import Objects

MARKS = {
    "+": {"outcome": AttemptStatus.RESOLVED, "resolved": True},
    "-": {"outcome": AttemptStatus.UNRESOLVED, "resolved": False},
    "!": {"outcome": AttemptStatus.HARNESS_FAILED, "resolved": False},
    "?": {"outcome": AttemptStatus.ERROR, "resolved": None},
}
SPEC = """\
version: 1
roles:
  implement:
    harness: pi  # for now
    model: old
eval:
  contenders:
    old: {harness: pi, model: old}
    new: {harness: mini, model: new}
    dear: {harness: mini, model: dear}
"""


def attempts(contender, marks, cost=1.0):
    """A word for each task, and in it a mark for each attempt."""
    blank = dict.fromkeys((field.name for field in fields(AttemptRecord)), "")
    own = {"contender": contender, "cost": cost, "seconds": 1.0}
    return [
        AttemptRecord(**blank | own | {"task": str(at), "source": f"s{at % 2}"} | MARKS[mark])
        for at, word in enumerate(marks.split())
        for mark in word
    ]


def proposal(folder, made):
    loaded = load_spec(folder=folder)
    return propose(loaded, Objects(folder / "objects"), scores_of(made), comparisons_of(made))


def test_known_values():
    wilson = statistics.rate([1] * 8 + [0] * 2)
    assert (wilson.low, wilson.high) == (0.4902, 0.9433)
    assert statistics.pass_at(2, 4, 1) == 0.5
    assert statistics.p_value([1] * 8 + [-1, 0]) == 20 / 512
    assert statistics.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_repeating_attempts_does_not_narrow_the_interval():
    once, often = (scores_of(attempts("a", f"{'+' * n} {'-' * n}"))[0] for n in (1, 50))

    assert once.overall.solve_rate == often.overall.solve_rate


def test_a_score_counts_harness_failures_and_leaves_out_errors():
    (score,) = scores_of(attempts("a", "+!? -!! ??? +++"))

    assert (score.overall.solve_rate.value, score.overall.solve_rate.tasks) == (0.5, 3)
    assert score.overall.outcomes["harness_failed"] == 3
    assert [(e.value, e.tasks) for e in score.pass_at.values()] == [(0.5, 3), (0.6667, 3), (0.5, 2)]
    assert score.by["source"]["s1"].solve_rate.tasks == 2


@pytest.mark.parametrize("tasks", [5, 20, 120])
def test_the_intervals_cover_and_equals_are_seldom_told_apart(tasks):
    rng, runs = random.Random(tasks), 200
    covered = gap_covered = apart = 0
    for _ in range(runs):
        ease = [rng.betavariate(0.3, 0.7) for _ in range(tasks)]
        one, other = ([sum(rng.random() < p for _ in "abc") / 3 for p in ease] for _ in "ab")
        gaps = [a - b for a, b in zip(one, other, strict=True)]
        rate, gap = statistics.rate(one), statistics.difference(gaps)
        covered += rate.low <= 0.3 <= rate.high
        gap_covered += gap.low <= 0 <= gap.high
        apart += statistics.p_value(gaps) < statistics.LEVEL

    assert min(covered, gap_covered, runs - apart) >= 0.93 * runs


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_cheapest_leader_is_proposed_in_a_diff_that_applies(tmp_path, newline):
    (tmp_path / "stress.yaml").write_text(SPEC, newline=newline)
    made = attempts("old", "- " * 9) + attempts("dear", "+ " * 9, 5) + attempts("new", "+ " * 9)

    proposed = proposal(tmp_path, made)

    assert proposed.contender == "new"
    assert "can't tell it from dear" in proposed.reason
    subprocess.run(["git", "apply"], input=proposed.diff.encode(), cwd=tmp_path, check=True)
    spec = load_spec(folder=tmp_path).spec
    assert route_of(spec, spec.roles["implement"]).label == "mini new (tier new)"
    assert proposal(tmp_path, made).diff == ""


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("+++++ " * 5, "----- " * 5),
        ("+ + + + + + - - -", "- - - - - - + + +"),
        ("+!!! " * 9, "+--- " * 9),
    ],
    ids=["few tasks", "a small gap", "a lead that rests on crashes"],
)
def test_nothing_is_proposed_on_weak_evidence(tmp_path, new, old):
    (tmp_path / "stress.yaml").write_text(SPEC)

    proposed = proposal(tmp_path, attempts("new", new) + attempts("old", old))

    assert (proposed.contender, proposed.diff) == (None, "")
    assert "can't tell the contenders apart" in proposed.reason
