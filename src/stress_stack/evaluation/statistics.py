"""Estimates from a sample of tasks.

Attempts at one task are far from independent, so each task is one observation: the share of its
attempts that resolved it. More attempts sharpen those shares, and never add to the sample's size.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, pstdev

LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
_GRID = 60
"""Gaps are rounded to sixtieths, which is exact for shares of up to six attempts."""
_MOST_FOR_EXACT = 100


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    """With `low`, a 95% confidence interval."""
    tasks: int


def rate(shares: Sequence[float]) -> Estimate | None:
    """Wilson's interval. No share varies more than a coin of the same mean, so it errs wide."""
    if not shares:
        return None
    n, mean = len(shares), fmean(shares)
    centre = (n * mean + _Z**2 / 2) / (n + _Z**2)
    margin = _Z * math.sqrt(n * mean * (1 - mean) + _Z**2 / 4) / (n + _Z**2)
    return _estimate(mean, max(0, centre - margin), min(1, centre + margin), n)


def pass_at(k: int, attempts: int, resolved: int) -> float:
    """The chance that k of these attempts, drawn at random, hold one that resolved the task."""
    return 1 - math.comb(attempts - resolved, k) / math.comb(attempts, k)


def difference(gaps: Sequence[float]) -> Estimate:
    """A score interval for the mean, with a win and a loss added so that ties are no certainty."""
    padded = [*gaps, 1, -1]
    room = len(padded) - _Z**2
    margin = _Z * pstdev(padded) / math.sqrt(room) if room > 0 else math.inf
    centre, mean = fmean(padded), fmean(gaps)
    low, high = min(mean, centre - margin), max(mean, centre + margin)
    return _estimate(mean, max(-1, low), min(1, high), len(gaps))


def p_value(gaps: Sequence[float]) -> float:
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


def _estimate(value: float, low: float, high: float, tasks: int) -> Estimate:
    return Estimate(round(value, 4), round(low, 4), round(high, 4), tasks)
