"""What the attempts say of the tasks: how hard each is, and which checks seem unfair."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from operator import attrgetter
from statistics import fmean

from stress_stack.evaluation.attempt_records import AttemptRecord
from stress_stack.evaluation.scores import grouped

_LEVELS = ("easy", "medium", "hard")
_MOST_MISSED = 0.2
"""An attempt is nearly complete if it fails one test, or up to this share of the targets."""
_NEARLY_ALL = 0.8
_LEAST_WITNESSES = 2


@dataclass(frozen=True)
class TaskScore:
    task: str
    difficulty: str
    """The estimate that the task shipped with."""
    solve_rate: float | None
    """The mean of `solved`. None if no attempt has a verdict."""
    spread: float | None
    """The highest of `solved` less the lowest. None with fewer than two."""
    solved: dict[str, float]
    """For each contender, the share of its attempts that resolved the task."""
    digest: str
    limits: tuple[int, ...] | None
    """With `digest`, the task as it was attempted."""


@dataclass(frozen=True)
class SuspectCheck:
    """A test that nearly every otherwise complete attempt fails, so it is probably unfair."""

    task: str
    test: str
    failed: int
    attempts: int
    """Those that are complete or nearly so, of which `failed` fail this test."""

    @property
    def exclusion(self) -> str:
        """The entry of `stages.select.exclude` that sets it aside."""
        return f"{self.task.rpartition('/')[2]}::{self.test}"


@dataclass(frozen=True)
class EstimateAgreement:
    """How well the estimate of difficulty foretold the solve rates."""

    solve_rates: dict[str, float]
    """The mean for the tasks of each estimate."""
    tasks: dict[str, int]
    pairs: int
    """The pairs of tasks that differ both in their estimate and in their solve rate."""
    agreement: float | None
    """The share of those in which the harder one was solved less. Chance gives a half."""


def exclusions(checks: Iterable[SuspectCheck]) -> str:
    """The part of a spec that sets these aside."""
    entries = (f"      - {json.dumps(check.exclusion, ensure_ascii=False)}" for check in checks)
    return "\n".join(("stages:", "  select:", "    exclude:", *entries))


def task_scores(attempts: Sequence[AttemptRecord]) -> list[TaskScore]:
    return [_score(own) for own in grouped(attempts, attrgetter("task")).values()]


def suspect_checks(attempts: Sequence[AttemptRecord]) -> Iterator[SuspectCheck]:
    for task, own in grouped(filter(_is_nearly_complete, attempts), attrgetter("task")).items():
        for test, failed in Counter(test for attempt in own for test in attempt.failed).items():
            if failed >= max(_LEAST_WITNESSES, _NEARLY_ALL * len(own)):
                yield SuspectCheck(task, test, failed, len(own))


def estimate_agreement(scores: Sequence[TaskScore]) -> EstimateAgreement | None:
    rates = {
        level: Counter(
            s.solve_rate for s in scores if s.difficulty == level and s.solve_rate is not None
        )
        for level in _LEVELS
    }
    rates = {level: found for level, found in rates.items() if found}
    right = wrong = 0
    for easier, harder in combinations(rates.values(), 2):
        for one, other in product(easier, harder):
            right += easier[one] * harder[other] * (one > other)
            wrong += easier[one] * harder[other] * (one < other)
    if not rates:
        return None
    return EstimateAgreement(
        {level: round(fmean(found.elements()), 4) for level, found in rates.items()},
        {level: found.total() for level, found in rates.items()},
        right + wrong,
        round(right / (right + wrong), 4) if right + wrong else None,
    )


def _score(attempts: Sequence[AttemptRecord]) -> TaskScore:
    judged = grouped((each for each in attempts if each.is_verdict), attrgetter("contender"))
    solved = {name: fmean(bool(each.resolved) for each in own) for name, own in judged.items()}
    shares, first = solved.values(), attempts[0]
    return TaskScore(
        first.task,
        first.difficulty,
        round(fmean(shares), 4) if shares else None,
        round(max(shares) - min(shares), 4) if len(shares) > 1 else None,
        {name: round(share, 4) for name, share in solved.items()},
        first.task_digest,
        next(filter(None, (attempt.limits for attempt in attempts)), None),
    )


def _is_nearly_complete(attempt: AttemptRecord) -> bool:
    """A score of 0 means that it passed no target, or that its run was not believed."""
    return bool(attempt.score) and attempt.failures <= max(1, _MOST_MISSED * attempt.targets)
