"""From attempts to each contender's figures, and how any two compare."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import attrgetter
from statistics import fmean, median

from stress_stack.evaluation import statistics
from stress_stack.evaluation.attempt_records import AttemptRecord, AttemptStatus
from stress_stack.evaluation.statistics import Estimate

GROUPINGS = ("source", "difficulty", "module")
_USUAL_K = (1, 2, 3, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class Figures:
    solve_rate: Estimate | None
    """It counts the attempts that got a verdict, and is None if none did."""
    outcomes: dict[str, int]
    cost: float | None
    """The mean cost of an attempt, in dollars."""
    seconds: float | None
    """The median time of an attempt."""


@dataclass(frozen=True)
class ContenderScore:
    contender: str
    harness: str | None
    model: str | None
    network: str
    overall: Figures
    pass_at: dict[str, Estimate]
    """pass@k by k, over the tasks that have at least k verdicts."""
    by: dict[str, dict[str, Figures]]


@dataclass(frozen=True)
class PairComparison:
    better: str
    """The one ahead on the tasks that both have a verdict for, perhaps by nothing or by luck."""
    worse: str
    difference: Estimate
    p_value: float
    """Corrected for the number of comparisons."""
    apart: bool
    """The gap is beyond luck."""


def scores_of(attempts: Sequence[AttemptRecord]) -> list[ContenderScore]:
    return [_score(own) for own in _grouped(attempts, attrgetter("contender")).values()]


def comparisons_of(attempts: Sequence[AttemptRecord]) -> list[PairComparison]:
    own = _grouped(attempts, attrgetter("contender"))
    shares = {name: _shares(made) for name, made in own.items()}
    pairs = [
        (one, other) if sum(gaps) >= 0 else (other, one)
        for one, other in combinations(own, 2)
        if (gaps := _gaps(shares[one], shares[other]))
    ]
    plain = [_gaps(shares[better], shares[worse]) for better, worse in pairs]
    p_values = statistics.holm([statistics.p_value(gaps) for gaps in plain])
    return [
        PairComparison(*pair, statistics.difference(gaps), p, p < statistics.LEVEL)
        for pair, gaps, p in zip(pairs, plain, p_values, strict=True)
    ]


def _score(attempts: Sequence[AttemptRecord]) -> ContenderScore:
    first, tallies = attempts[0], _tallies(attempts).values()
    most = max((made for made, _ in tallies), default=0)
    pass_at = {}
    for k in sorted(k for k in {*_USUAL_K, most} if 0 < k <= most):
        chances = [statistics.pass_at(k, *tally) for tally in tallies if tally[0] >= k]
        if estimate := statistics.rate(chances):
            pass_at[str(k)] = estimate
    by = {
        field: {v: _figures(a) for v, a in sorted(_grouped(attempts, attrgetter(field)).items())}
        for field in GROUPINGS
    }
    who = (first.contender, first.harness, first.model, first.network)
    return ContenderScore(*who, _figures(attempts), pass_at, by)


def _figures(attempts: Sequence[AttemptRecord]) -> Figures:
    judged = [attempt for attempt in attempts if attempt.is_verdict]
    costs = [attempt.cost for attempt in judged if attempt.cost is not None]
    counts = Counter(attempt.outcome for attempt in attempts)
    return Figures(
        statistics.rate(list(_shares(attempts).values())),
        {outcome.value: counts[outcome] for outcome in AttemptStatus},
        round(fmean(costs), 6) if costs else None,
        round(median(attempt.seconds for attempt in judged), 2) if judged else None,
    )


def _tallies(attempts: Iterable[AttemptRecord]) -> dict[str, tuple[int, int]]:
    """For each task, how many attempts count and how many of those resolved it."""
    counted = (attempt for attempt in attempts if attempt.is_verdict)
    return {
        task: (len(own), sum(attempt.outcome is AttemptStatus.RESOLVED for attempt in own))
        for task, own in _grouped(counted, attrgetter("task")).items()
    }


def _shares(attempts: Iterable[AttemptRecord]) -> dict[str, float]:
    return {task: solved / made for task, (made, solved) in _tallies(attempts).items()}


def _gaps(one: dict[str, float], other: dict[str, float]) -> list[float]:
    return [share - other[task] for task, share in one.items() if task in other]


def _grouped(
    attempts: Iterable[AttemptRecord], key: Callable[[AttemptRecord], str]
) -> dict[str, list[AttemptRecord]]:
    groups = defaultdict(list)
    for attempt in attempts:
        groups[key(attempt)].append(attempt)
    return groups
