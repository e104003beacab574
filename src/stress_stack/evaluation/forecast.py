"""Before anything is spent: what a run may cost, and how small a difference it can detect."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.prices import FRONTIER_PRICE
from stress_stack.domain.prose import counted
from stress_stack.evaluation import statistics
from stress_stack.evaluation.attempt_records import AttemptRecord
from stress_stack.evaluation.contenders import Contender

_TYPICAL = Usage(prompt_tokens=600_000, cached_tokens=500_000, completion_tokens=12_000)
"""A guess at an attempt: thirty calls, each of which repeats a prompt of 20,000 tokens."""


@dataclass(frozen=True)
class ContenderForecast:
    contender: str
    attempts: int
    """Those still to be made."""
    cost: float | None
    """The dollars for all of them. None if nothing tells."""
    basis: str


@dataclass(frozen=True)
class Forecast:
    contenders: tuple[ContenderForecast, ...]
    cost: float
    """The sum of the contenders' that are known."""
    budget_left: float
    tasks: int
    repositories: int
    compared: int
    """How many contenders are."""
    detectable_gap: float | None
    """The least gap in solve rate that would show four times in five. None if none would."""
    detectable_gap_here: float | None
    """The same for a gap that need not carry over to other repositories."""

    @property
    def lines(self) -> list[str]:
        attempts = sum(each.attempts for each in self.contenders)
        lines = [
            f"{counted(attempts, 'attempt')} to make, for about ${self.cost:,.2f}. "
            f"No call starts once ${self.budget_left:,.2f} more is spent, which is what "
            "eval.max_cost leaves for these contenders and tasks."
        ]
        for each in self.contenders:
            cost = "cost unknown" if each.cost is None else f"about ${each.cost:,.2f}"
            lines.append(f"  {each.contender}: {each.attempts:,}, {cost}: {each.basis}")
        if self.cost > self.budget_left:
            lines.append("The budget will probably run out first.")
        return [*lines, *self._power] if self.compared > 1 else lines

    @property
    def _power(self) -> list[str]:
        tasks = counted(self.tasks, "task")
        if self.detectable_gap_here is None:
            return [f"On {tasks}, no difference between the contenders is likely to be detected."]
        lines = [
            f"On {tasks}, a difference of {self.detectable_gap_here * 100:.0f} points in solve "
            "rate would be detected four times in five, and a smaller one less often."
        ]
        if self.repositories > 1:
            gap = self.detectable_gap
            needed = "more repositories" if gap is None else f"{gap * 100:.0f} points"
            lines.append(
                f"To show that it carries over from these {self.repositories} takes {needed}."
            )
        return lines


def forecast(
    waiting: Sequence[tuple[Contender, int]],
    past: Sequence[AttemptRecord],
    is_billed: Mapping[str, bool],
    sizes: Sequence[int],
    compared: int,
    budget_left: float,
) -> Forecast:
    """`waiting` has the attempts left to each contender, and `sizes` each repository's tasks."""
    judged = [line for line in past if line.is_verdict]
    rows = []
    for contender, attempts in waiting:
        each, basis = _cost_of_one(contender, judged, is_billed.get(contender.name, False))
        cost = None if each is None else round(each * attempts, 4)
        rows.append(ContenderForecast(contender.name, attempts, cost, basis))
    pairs = math.comb(compared, 2)
    return Forecast(
        tuple(rows),
        round(sum(row.cost or 0 for row in rows), 4),
        round(max(budget_left, 0), 4),
        sum(sizes),
        len(sizes),
        compared,
        statistics.detectable_gap(sizes, pairs),
        statistics.detectable_gap([sum(sizes)], pairs),
    )


def _cost_of_one(
    contender: Contender, past: Sequence[AttemptRecord], is_billed: bool
) -> tuple[float | None, str]:
    price = contender.route.price
    own = (
        a.priced(price) for a in past if (a.contender, a.setup) == (contender.name, contender.setup)
    )
    if costs := [line.cost for line in own if line.cost is not None]:
        return fmean(costs), f"as its {counted(len(costs), 'earlier attempt')} cost"
    if not contender.is_proxied:
        return None, "it does not call the proxy"
    if not (price or is_billed):
        return 0, "its service takes no key"
    usages = [line.usage for line in past if line.usage.tokens]
    guessed = "the tokens of earlier attempts" if usages else f"{_TYPICAL.tokens:,} tokens each"
    most = contender.terms.max_total_tokens or math.inf
    cost = fmean(
        (price or FRONTIER_PRICE).cost(usage) * min(1, most / usage.tokens)
        for usage in usages or [_TYPICAL]
    )
    return cost, f"a guess, from {guessed} at {'its' if price else "a frontier model's"} price"
