"""A checked expression as a tree of values, and how each part is evaluated.

`distance(rows, goal)` says how far a condition is from having the truth value `goal`. Selection
uses it to prefer the tasks that bring a quota rule closer.
"""

import operator
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stress_stack.domain.globs import matches

Row = Mapping[str, Any]
# A predicate reads the one row that it is given; a rule's aggregates read them all.
Rows = Sequence[Row]

_COMPARE: Mapping[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_REDUCE: Mapping[str, Callable[[list[Any]], Any]] = {
    "min": min,
    "max": max,
    "mean": statistics.mean,
}


@dataclass(frozen=True)
class Constant:
    constant: str | float

    def value(self, rows: Rows) -> Any:
        return self.constant


@dataclass(frozen=True)
class FieldValue:
    name: str

    def value(self, rows: Rows) -> Any:
        return rows[0].get(self.name)


@dataclass(frozen=True)
class Count:
    of: "Condition | None"
    as_share: bool = False

    def value(self, rows: Rows) -> Any:
        count = sum(self.of is None or self.of.holds([row]) for row in rows)
        return count / len(rows) if self.as_share and rows else count


@dataclass(frozen=True)
class FieldSummary:
    function: str
    field: str

    def value(self, rows: Rows) -> Any:
        values = [row[self.field] for row in rows if row.get(self.field) is not None]
        if self.function == "distinct":
            return len(set(values))
        return _REDUCE[self.function](values) if values else None


Operand = Constant | FieldValue | Count | FieldSummary


@dataclass(frozen=True)
class FieldComparison:
    left: Operand
    comparator: str
    right: Operand

    def holds(self, rows: Rows) -> bool:
        left, right = self.left.value(rows), self.right.value(rows)
        return left is not None and right is not None and _COMPARE[self.comparator](left, right)

    def distance(self, rows: Rows, goal: bool) -> float:
        if self.holds(rows) == goal:
            return 0.0
        left, right = self.left.value(rows), self.right.value(rows)
        comparator = self.comparator if goal else _OPPOSITE[self.comparator]
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            # Further than any value from zero up to the bound, so that a first row helps.
            return 2.0 + sum(side for side in (left, right) if isinstance(side, int | float))
        # A strict bound is still unmet on arrival, so it lies one step further.
        return float(abs(left - right)) + (comparator in ("<", ">", "!="))


@dataclass(frozen=True)
class Glob:
    subject: Operand
    pattern: str

    def holds(self, rows: Rows) -> bool:
        text = self.subject.value(rows)
        return text is not None and matches(self.pattern, text)

    def distance(self, rows: Rows, goal: bool) -> float:
        return float(self.holds(rows) != goal)


@dataclass(frozen=True)
class Not:
    inner: "Condition"

    def holds(self, rows: Rows) -> bool:
        return not self.inner.holds(rows)

    def distance(self, rows: Rows, goal: bool) -> float:
        return self.inner.distance(rows, not goal)


@dataclass(frozen=True)
class Junction:
    needs_all: bool
    parts: tuple["Condition", ...]

    def holds(self, rows: Rows) -> bool:
        results = (part.holds(rows) for part in self.parts)
        return all(results) if self.needs_all else any(results)

    def distance(self, rows: Rows, goal: bool) -> float:
        distances = [part.distance(rows, goal) for part in self.parts]
        return sum(distances) if self.needs_all == goal else min(distances)


Condition = FieldComparison | Glob | Not | Junction


@dataclass(frozen=True)
class CheckedExpression:
    """A whole expression, with the fields and the aggregates that it mentions."""

    condition: Condition
    fields: frozenset[str]
    aggregates: tuple[tuple[str, Operand], ...]
    """Each with its text."""
