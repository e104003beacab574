"""The quotas, and choosing among validated tasks to meet them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from stress_stack.spec.expressions import parse_rule

type Row = Mapping[str, object]


@dataclass(frozen=True)
class Quotas:
    total: int | Literal["all"]
    require: tuple[str, ...]
    prefer: tuple[str, ...]


@dataclass(frozen=True)
class Shortfall:
    required: bool
    rule: str
    found: str


class Selector:
    """Rows come in the order of the ranking, and earlier ones win whenever the rules allow."""

    def __init__(self, quotas: Quotas) -> None:
        self._total = quotas.total
        self._require = [parse_rule(text) for text in quotas.require]
        self._prefer = [parse_rule(text) for text in quotas.prefer]

    def choose(self, rows: Sequence[Row]) -> list[int]:
        """Start from the best, and swap one at a time for as long as that narrows the gap."""
        count = len(rows) if self._total == "all" else min(self._total, len(rows))
        chosen = list(range(count))
        while any(gap := self._gap([rows[at] for at in chosen])):
            swaps = (
                sorted({*chosen, entering} - {leaving})
                for entering in range(len(rows))
                if entering not in chosen
                for leaving in reversed(chosen)
            )
            better = next((s for s in swaps if self._gap([rows[at] for at in s]) < gap), None)
            if better is None:
                break
            chosen = better
        return chosen

    def wants(self, rows: Sequence[Row], more: Sequence[Row]) -> bool:
        """Whether any one of `more` would bring the choice nearer to the quotas."""
        if self._total == "all" or len(rows) < self._total:
            return True
        gap = self._best_gap(rows)
        return any(gap) and any(self._best_gap([*rows, row]) < gap for row in more)

    def shortfalls(self, rows: Sequence[Row]) -> tuple[Shortfall, ...]:
        missing = []
        if len(rows) < (1 if self._total == "all" else self._total):
            missing.append(Shortfall(True, f"total: {self._total}", f"{len(rows)} validated"))
        for required, rules in ((True, self._require), (False, self._prefer)):
            unmet = (rule for rule in rules if not rule.holds(rows))
            missing += [Shortfall(required, rule.text, rule.describe(rows)) for rule in unmet]
        return tuple(missing)

    def _best_gap(self, rows: Sequence[Row]) -> tuple[float, float]:
        return self._gap([rows[at] for at in self.choose(rows)])

    def _gap(self, rows: Sequence[Row]) -> tuple[float, float]:
        """How far the rows are from the required rules, and then from the preferred."""
        required = sum(rule.shortfall(rows) for rule in self._require)
        return required, sum(rule.shortfall(rows) for rule in self._prefer)
