"""Estimates from a sample of tasks, which may come from several repositories.

Attempts at one task are far from independent, so each task is one observation: the share of its
attempts that resolved it. More attempts sharpen those shares, and never add to the sample's size.

Tasks of one repository are alike too. So with several, each repository is also taken as one
observation. An interval then spans what both views allow, and a difference must hold in both.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean, pstdev, pvariance, variance

LEVEL = 0.05
POWER = 0.8
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
_GRID = 60
"""Gaps are rounded to sixtieths, which is exact for shares of up to six attempts."""
_MOST_FOR_EXACT = 100
_SAMPLING_SHARE = 0.1
"""This much of the tasks' own variance is added, since a few repositories can agree by chance."""
_LUCK = 0.2
"""Before any attempt, the share of tasks on which two equal contenders are taken to differ."""

type ByRepository = Sequence[Sequence[float]]
"""A figure for each task, in a list for each repository. No list is empty."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    """With `low`, a 95% confidence interval."""
    tasks: int


def rate(groups: ByRepository) -> Estimate | None:
    """Wilson's interval. No share varies more than a coin of the same mean, so it errs wide.

    Across repositories it is Wilson's again, for Korn and Graubard's effective number of tasks.
    """
    if not (shares := _pooled(groups)):
        return None
    low, high = _wilson(fmean(shares), len(shares))
    if len(groups) > 1 and (across := _across(groups))[1]:
        mean, error = across
        tasks = mean * (1 - mean) * (_Z / (error * t_bound(LEVEL, len(groups) - 1))) ** 2
        least, most = _wilson(mean, tasks)
        low, high = min(low, least), max(high, most)
    return _estimate(fmean(shares), max(0, low), min(1, high), len(shares))


def pass_at(k: int, attempts: int, resolved: int) -> float:
    """The chance that k of these attempts, drawn at random, hold one that resolved the task."""
    return 1 - math.comb(attempts - resolved, k) / math.comb(attempts, k)


def difference(groups: ByRepository) -> Estimate:
    """A score interval for the mean, with a win and a loss added so that ties are no certainty."""
    gaps = _pooled(groups)
    padded = [*gaps, 1, -1]
    room = len(padded) - _Z**2
    margin = _Z * pstdev(padded) / math.sqrt(room) if room > 0 else math.inf
    ends = [fmean(gaps), fmean(padded) - margin, fmean(padded) + margin]
    if len(groups) > 1:
        mean, error = _across(groups)
        ends += [mean + sign * error * t_bound(LEVEL, len(groups) - 1) for sign in (-1, 1)]
    return _estimate(fmean(gaps), max(-1, min(ends)), min(1, max(ends)), len(gaps))


def p_value(groups: ByRepository) -> float:
    """The larger of the tasks' p and, by Student's test of their means, the repositories'."""
    gaps = _pooled(groups)
    if len(groups) == 1:
        return p_of_tasks(gaps)
    mean, error = _across(groups)
    if mean * sum(gaps) <= 0:
        return 1.0
    return max(p_of_tasks(gaps), _t_tails(abs(mean) / error, len(groups) - 1) if error else 0)


def p_of_tasks(gaps: Sequence[float]) -> float:
    """How often a sum so far from zero comes of giving each gap a random sign."""
    steps = [step for gap in gaps if (step := round(gap * _GRID))]
    seen = abs(sum(steps))
    if len(steps) > _MOST_FOR_EXACT:
        return 2 * NormalDist().cdf(-seen / math.hypot(*steps))
    sums = Counter({0: 1})
    for step in steps:
        sums = Counter({s + step: n for s, n in sums.items()}) + Counter(
            {s - step: n for s, n in sums.items()}
        )
    return sum(count for total, count in sums.items() if abs(total) >= seen) / sums.total()


def holm(p_values: Sequence[float]) -> list[float]:
    """Each corrected for how many were tested: among enough pairs, one differs by luck."""
    corrected, floor = list(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[at] = floor = min(1.0, max(floor, p_values[at] * (len(p_values) - rank)))
    return corrected


def detectable_gap(sizes: Sequence[int], pairs: int) -> float | None:
    """The least gap in solve rate that these many tasks would show with a chance of POWER.

    `sizes` has each repository's tasks, and the gap is taken to be the same in each. None if even
    the largest would not show.
    """
    level, tasks, normal = LEVEL / max(pairs, 1), sum(sizes), NormalDist()
    for gap in (points / 100 for points in range(1, 101)):
        differing = gap + _LUCK * (1 - gap)
        spread = math.sqrt(differing - gap**2)
        needed = (
            normal.inv_cdf(1 - level / 2) * math.sqrt(differing) + normal.inv_cdf(POWER) * spread
        )
        # The test is of whole tasks, which costs it about one of them.
        needs = [needed / math.sqrt(tasks) + 1 / tasks]
        if freedom := len(sizes) - 1:
            error = (
                spread * math.sqrt((1 + _SAMPLING_SHARE) * sum(1 / n for n in sizes)) / len(sizes)
            )
            needs.append(error * _t_shift(level, freedom))
        if gap >= max(needs):
            return gap
    return None


@cache
def t_bound(tails: float, freedom: int) -> float:
    """The value that Student's t passes, on either side, with this chance."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        is_inside = _t_tails(math.tan(angle), freedom) > tails
        low, high = (angle, high) if is_inside else (low, angle)
    return math.tan(low)


def _t_shift(level: float, freedom: int) -> float:
    """How many standard errors from zero a mean must be for Student's test to have POWER."""
    bound = t_bound(level, freedom)
    # With few degrees of freedom, the error's own estimate is the larger source of chance.
    return bound + NormalDist().inv_cdf(POWER) * math.sqrt(1 + bound**2 / (2 * freedom))


def _t_tails(t: float, freedom: int) -> float:
    """The chance that Student's t lies beyond ±t (Abramowitz and Stegun, 26.7.3 and 26.7.4)."""
    angle, is_odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * total
    return max(0.0, 1 - (2 * (angle + inside) / math.pi if is_odd else inside))


def _across(groups: ByRepository) -> tuple[float, float]:
    """The mean of the repositories' means, and its standard error."""
    means = [fmean(group) for group in groups]
    sampling = fmean(pvariance(group) / len(group) for group in groups)
    return fmean(means), math.sqrt((variance(means) + _SAMPLING_SHARE * sampling) / len(groups))


def _wilson(mean: float, tasks: float) -> tuple[float, float]:
    centre = (tasks * mean + _Z**2 / 2) / (tasks + _Z**2)
    margin = _Z * math.sqrt(tasks * mean * (1 - mean) + _Z**2 / 4) / (tasks + _Z**2)
    return centre - margin, centre + margin


def _pooled(groups: ByRepository) -> list[float]:
    return [figure for group in groups for figure in group]


def _estimate(value: float, low: float, high: float, tasks: int) -> Estimate:
    return Estimate(round(value, 4), round(low, 4), round(high, 4), tasks)
