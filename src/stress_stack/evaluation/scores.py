"""From attempts to each contender's figures, and how any two compare."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import attrgetter
from statistics import fmean, median

from stress_stack.evaluation import statistics
from stress_stack.evaluation.attempt_records import AttemptRecord, AttemptStatus
from stress_stack.evaluation.statistics import Estimate

GROUPINGS = ("source", "difficulty", "module")
_LEAST_SHOWN_P = 0.001
_USUAL_K = (1, 2, 3, 5, 10, 20, 50, 100)

type _ByTask[T] = dict[tuple[str, str], T]
"""By repository and task."""


@dataclass(frozen=True)
class Tokens:
    """The means of an attempt."""

    prompt: int
    cached: int
    """Those of `prompt` that were read from the service's cache."""
    completion: int


@dataclass(frozen=True)
class Figures:
    solve_rate: Estimate | None
    """It counts the attempts that got a verdict, and is None if none did."""
    outcomes: dict[str, int]
    cost: float | None
    """The mean cost of an attempt, in dollars."""
    seconds: float | None
    """The median time of an attempt."""
    score: Estimate | None = None
    """The mean of the patches' graded scores."""
    cost_per_solved: float | None = None
    """`cost` over `solve_rate`, so the failed attempts are paid for too."""
    tokens: Tokens | None = None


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
    harness_version: str | None = None
    service: str | None = None
    dates: tuple[str, ...] = ()
    """The days of its first and its last attempt."""


@dataclass(frozen=True)
class PairComparison:
    better: str
    """The one ahead on the tasks that both have a verdict for, perhaps by nothing or by luck."""
    worse: str
    difference: Estimate
    p_value: float
    """Corrected for the number of comparisons."""
    apart: bool
    """The gap is beyond luck, that of which repositories were tried included."""
    apart_here: bool = False
    """It is beyond luck on these repositories, though it may not carry over to others."""

    @property
    def verdict(self) -> str:
        p = f"p = {self.p_value:.2g}" if self.p_value >= _LEAST_SHOWN_P else f"p < {_LEAST_SHOWN_P}"
        if self.apart_here and not self.apart:
            return f"beyond luck on these repositories, but not shown to carry over; {p}"
        return f"{'beyond luck' if self.apart else 'not shown to differ'}; {p}"


def scores_of(
    attempts: Sequence[AttemptRecord], cutoffs: Mapping[str, str] | None = None
) -> list[ContenderScore]:
    own = grouped(attempts, attrgetter("contender"))
    return [_score(made, (cutoffs or {}).get(name)) for name, made in own.items()]


def comparisons_of(attempts: Sequence[AttemptRecord]) -> list[PairComparison]:
    own = grouped(attempts, attrgetter("contender"))
    shares = {name: _shares(made) for name, made in own.items()}
    pairs = [
        (one, other) if sum(gaps.values()) >= 0 else (other, one)
        for one, other in combinations(own, 2)
        if (gaps := _gaps(shares[one], shares[other]))
    ]
    gaps_of = [_gaps(shares[better], shares[worse]) for better, worse in pairs]
    groups = [_by_repository(gaps) for gaps in gaps_of]
    across = statistics.holm([statistics.p_value(each) for each in groups])
    here = statistics.holm([statistics.p_of_tasks([*gaps.values()]) for gaps in gaps_of])
    level = statistics.LEVEL
    return [
        PairComparison(*pair, statistics.difference(each), p, p < level, p_here < level)
        for pair, each, p, p_here in zip(pairs, groups, across, here, strict=True)
    ]


def grouped[K](
    attempts: Iterable[AttemptRecord], key: Callable[[AttemptRecord], K]
) -> dict[K, list[AttemptRecord]]:
    groups = defaultdict(list)
    for attempt in attempts:
        groups[key(attempt)].append(attempt)
    return groups


def _score(attempts: Sequence[AttemptRecord], cutoff: str | None) -> ContenderScore:
    first, tallies = attempts[0], _tallies(attempts)
    most = max((made for made, _ in tallies.values()), default=0)
    pass_at = {}
    for k in sorted(k for k in {*_USUAL_K, most} if 0 < k <= most):
        chances = {
            t: statistics.pass_at(k, *tally) for t, tally in tallies.items() if tally[0] >= k
        }
        if estimate := statistics.rate(_by_repository(chances)):
            pass_at[str(k)] = estimate
    keys: dict[str, Callable[[AttemptRecord], str]] = {name: attrgetter(name) for name in GROUPINGS}
    if first.repository:
        keys = {"repository": attrgetter("repository"), **keys}
    if cutoff:
        keys["cutoff"] = lambda attempt: _side_of(cutoff, attempt)
    by = {
        name: {value: _figures(own) for value, own in sorted(grouped(attempts, key).items())}
        for name, key in keys.items()
    }
    days = sorted(attempt.started[:10] for attempt in attempts)
    versions = dict.fromkeys(filter(None, (attempt.harness_version for attempt in attempts)))
    return ContenderScore(
        *(first.contender, first.harness, first.model, first.network),
        _figures(attempts),
        pass_at,
        by,
        ", ".join(versions) or None,
        next(filter(None, (attempt.service_name for attempt in reversed(attempts))), None),
        (days[0], days[-1]),
    )


def _side_of(cutoff: str, attempt: AttemptRecord) -> str:
    """A task that was cut from a later tree may ask for code that is far older than that tree."""
    if attempt.date <= cutoff:
        return "before"
    return "after" if attempt.since > cutoff else "undated"


def _figures(attempts: Sequence[AttemptRecord]) -> Figures:
    judged = [attempt for attempt in attempts if attempt.is_verdict]
    costs = [attempt.cost for attempt in judged if attempt.cost is not None]
    counts = Counter(attempt.outcome for attempt in attempts)
    rate = statistics.rate(_by_repository(_shares(attempts)))
    scored = _by_task(attempt for attempt in judged if attempt.score is not None)
    scores = {task: fmean(attempt.score or 0 for attempt in own) for task, own in scored.items()}
    timed = [attempt.seconds for attempt in judged if attempt.seconds or not attempt.origin]
    return Figures(
        rate,
        {outcome.value: counts[outcome] for outcome in AttemptStatus},
        round(fmean(costs), 6) if costs else None,
        round(median(timed), 2) if timed else None,
        statistics.rate(_by_repository(scores)),
        round(fmean(costs) / rate.value, 6) if costs and rate and rate.value else None,
        _tokens([attempt for attempt in judged if attempt.prompt_tokens]),
    )


def _tokens(attempts: Sequence[AttemptRecord]) -> Tokens | None:
    counts = map(attrgetter("prompt_tokens", "cached_tokens", "completion_tokens"), attempts)
    return Tokens(*(round(fmean(each)) for each in zip(*counts, strict=True))) if attempts else None


def _by_task(attempts: Iterable[AttemptRecord]) -> _ByTask[list[AttemptRecord]]:
    return grouped(attempts, lambda attempt: (attempt.repository, attempt.task))


def _tallies(attempts: Iterable[AttemptRecord]) -> _ByTask[tuple[int, int]]:
    """How many attempts count, and how many of those resolved the task."""
    return {
        task: (len(own), sum(attempt.outcome is AttemptStatus.RESOLVED for attempt in own))
        for task, own in _by_task(attempt for attempt in attempts if attempt.is_verdict).items()
    }


def _shares(attempts: Iterable[AttemptRecord]) -> _ByTask[float]:
    return {task: solved / made for task, (made, solved) in _tallies(attempts).items()}


def _gaps(one: _ByTask[float], other: _ByTask[float]) -> _ByTask[float]:
    return {task: share - other[task] for task, share in one.items() if task in other}


def _by_repository(figures: _ByTask[float]) -> list[list[float]]:
    groups = defaultdict(list)
    for (repository, _), figure in figures.items():
        groups[repository].append(figure)
    return list(groups.values())
