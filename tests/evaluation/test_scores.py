"""The figures, and the routing that follows from them."""

import random
import runpy
import subprocess
from dataclasses import MISSING, fields, replace
from pathlib import Path

import pytest

from stress_stack.agents.role_routes import route_of
from stress_stack.evaluation import statistics
from stress_stack.evaluation.attempt_records import AttemptRecord, AttemptStatus
from stress_stack.evaluation.routing_proposal import propose
from stress_stack.evaluation.scores import comparisons_of, scores_of
from stress_stack.evaluation.task_scores import (
    SuspectCheck,
    estimate_agreement,
    suspect_checks,
    task_scores,
)
from stress_stack.spec.loader import load_spec
from stress_stack.store.objects import Objects

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/intervals.py"))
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


def attempts(contender, marks, cost=1.0, **more):
    """A word for each task, and in it a mark for each attempt."""
    blank = {field.name: "" for field in fields(AttemptRecord) if field.default is MISSING}
    own = {"contender": contender, "cost": cost, "seconds": 1.0, "failed": {}, **more}
    return [
        AttemptRecord(**blank | own | {"task": str(at), "source": f"s{at % 2}"} | MARKS[mark])
        for at, word in enumerate(marks.split())
        for mark in word
    ]


def proposal(folder, made):
    loaded = load_spec(folder=folder)
    return propose(loaded, Objects(folder / "objects"), scores_of(made), comparisons_of(made))


def test_known_values():
    wilson = statistics.rate([[1] * 8 + [0] * 2])
    assert (wilson.low, wilson.high) == (0.4902, 0.9433)
    assert statistics.pass_at(2, 4, 1) == 0.5
    assert statistics.p_value([[1] * 8 + [-1, 0]]) == 20 / 512
    bounds = [statistics.t_bound(0.05, freedom) for freedom in (1, 2, 3, 4, 9, 30)]
    assert bounds == pytest.approx([12.706, 4.303, 3.182, 2.776, 2.262, 2.042], abs=0.001)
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
        rate, gap = statistics.rate([one]), statistics.difference([gaps])
        covered += rate.low <= 0.3 <= rate.high
        gap_covered += gap.low <= 0 <= gap.high
        apart += statistics.p_value([gaps]) < statistics.LEVEL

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


@pytest.mark.parametrize("sizes", SIMULATION["SIZES"][:2])
@pytest.mark.parametrize("spreads", SIMULATION["SPREADS"])
def test_over_three_repositories_the_intervals_hold_and_equals_are_seldom_apart(sizes, spreads):
    found = SIMULATION["shares"](sizes, *spreads, runs=300)

    assert min(found[f"{name} held"] for name in ("weak", "strong", "gap")) >= 0.93
    assert found["equals apart"] <= 0.05 < found["unequals apart"]


def test_a_lead_in_one_repository_is_not_taken_to_carry_over():
    def made(name, *marks):
        return [a for at, own in enumerate(marks) for a in attempts(name, own, repository=f"r{at}")]

    some, none = "+ " * 12, "- " * 12
    (uneven,) = comparisons_of(made("a", some, none, none) + made("b", none, none, none))
    (even,) = comparisons_of(made("a", some, some, some) + made("b", none, none, none))

    assert (uneven.apart, uneven.apart_here, even.apart) == (False, True, True)
    assert uneven.difference.low < 0 < even.difference.low


@pytest.mark.parametrize("sizes", [[20], [80], [40, 40, 40]])
def test_the_gap_that_is_forecast_is_detected_about_four_times_in_five(sizes):
    rng, runs, gap = random.Random(4), 300, statistics.detectable_gap(sizes, 1)
    luck = 0.1 * (1 - gap)
    weights = (gap + luck, luck, 1 - gap - 2 * luck)
    drawn = ([rng.choices((1, -1, 0), weights, k=size) for size in sizes] for _ in range(runs))

    assert 0.7 <= sum(statistics.p_value(gaps) < statistics.LEVEL for gaps in drawn) / runs <= 0.9
    assert statistics.detectable_gap([4], 1) is None


def test_failed_attempts_are_paid_for_and_scores_are_split_at_the_cutoff():
    made = attempts("a", "+ +", date="2026-03-01", since="2026-03-01", score=1)
    later = attempts("a", "? ? - -", date="2026-03-02", since="2026-03-02", score=0.5)
    cut = attempts("a", "? ? ? ? -", date="2026-03-02", score=0)

    (score,) = scores_of(made + later + cut, {"a": "2026-03-01"})

    assert (score.overall.cost_per_solved, score.overall.score.value) == (2.5, 0.6)
    sides = {
        side: (f.solve_rate.value, f.solve_rate.tasks) for side, f in score.by["cutoff"].items()
    }
    assert sides == {"before": (1, 2), "after": (0, 2), "undated": (0, 1)}


def test_a_check_is_suspect_only_where_the_rest_is_done():
    def failing(task, *tests, score=0.9):
        (line,) = attempts("a", "-", score=score, failures=len(tests), targets=10)
        return replace(line, task=task, failed=dict.fromkeys(tests, "failed"))

    made = [failing("unfair", "x"), failing("unfair", "x", "y"), failing("unfair", *"abcd")]
    made += [failing("hard", *"xyz", score=0.7)] * 3 + [failing("once", "x")]
    made += [failing("passed", "x")] * 3 + [failing("passed", score=1)] * 2

    assert list(suspect_checks(made)) == [SuspectCheck("unfair", "x", 2, 2)]


def test_the_estimate_is_held_against_the_solve_rates():
    levels = {"0": "easy", "1": "medium", "2": "hard", "3": "hard"}
    made = attempts("a", "+ - + -") + attempts("b", "+ + + ?")
    scores = task_scores([replace(line, difficulty=levels[line.task]) for line in made])

    assert [(s.solve_rate, s.spread) for s in scores] == [(1, 0), (0.5, 1), (1, 0), (0, None)]
    found = estimate_agreement(scores)
    assert (found.pairs, found.agreement, found.solve_rates["hard"]) == (4, 0.75, 0.5)
