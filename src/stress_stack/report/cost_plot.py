"""The geometry of the plot of solve rate against cost. Places are in percent of the plot."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from stress_stack.evaluation.scores import ContenderScore
from stress_stack.evaluation.statistics import Estimate

_LOG_FROM = 20
"""The axis is logarithmic once the dearest costs this many times as much as the cheapest."""
_LABEL_HEIGHT = 6
_LABEL_WIDTH = 25


@dataclass(frozen=True)
class CostPoint:
    contender: str
    cost: float
    rate: Estimate
    x: float
    label_y: float
    is_best_buy: bool
    """No other contender is both as good and as cheap."""


@dataclass(frozen=True)
class CostPlot:
    points: list[CostPoint]
    ticks: list[tuple[float, float]]
    """Each cost on the axis, with its place."""
    left_out: list[str]
    """The contenders of no known cost."""


def cost_plot(scores: Iterable[ContenderScore]) -> CostPlot:
    known, left_out = [], []
    for score in scores:
        cost, rate = score.overall.cost, score.overall.solve_rate
        if cost is None or rate is None:
            left_out.append(score.contender)
        else:
            known.append((score.contender, cost, rate))
    ticks, is_log = _ticks([cost for _, cost, _ in known])

    def place(cost: float) -> float:
        share = math.log(cost / ticks[0], ticks[-1] / ticks[0]) if is_log else cost / ticks[-1]
        return round(100 * share, 2)

    points: list[CostPoint] = []
    for name, cost, rate in sorted(known, key=lambda each: -each[2].value):
        near = (p.label_y for p in points if abs(p.x - place(cost)) < _LABEL_WIDTH)
        y = max([100 * (1 - rate.value), *(above + _LABEL_HEIGHT for above in near)])
        is_beaten = any(
            c <= cost and r.value >= rate.value and (c, r.value) != (cost, rate.value)
            for _, c, r in known
        )
        points.append(CostPoint(name, cost, rate, place(cost), round(y, 2), not is_beaten))
    return CostPlot(points, [(tick, place(tick)) for tick in ticks], left_out)


def _ticks(costs: list[float]) -> tuple[list[float], bool]:
    least, most = min(costs, default=0), max(costs, default=0) or 1
    if least and most / least >= _LOG_FROM:
        powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
        return [10.0**power for power in powers], True
    power = 10.0 ** math.floor(math.log10(most / 4))
    step = next(power * n for n in (1, 2, 5, 10) if power * n >= most / 4)
    return [step * n for n in range(math.ceil(most / step) + 1)], False
