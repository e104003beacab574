"""The expression language: predicates on one row, and rules on a set of rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from stress_stack.domain.errors import SpecError
from stress_stack.domain.prose import quote
from stress_stack.spec.errors import ValueProblem
from stress_stack.spec.expression_fields import CANDIDATE_FIELDS, TASK_FIELDS, Fields
from stress_stack.spec.expression_tree import CheckedExpression, Condition, Operand

MAX_LENGTH = 2000
MAX_DEPTH = 32

_Rows = Iterable[Mapping[str, object]]


class ExpressionError(SpecError):
    """An expression is wrong at `offset`, a position in its text."""

    reason = ""
    offset = 0


@dataclass(frozen=True)
class Predicate:
    text: str
    fields: frozenset[str]
    _condition: Condition

    def test(self, row: Mapping[str, object]) -> bool:
        """A comparison with a field that is None, or missing from the row, is false."""
        return self._condition.holds([row])


@dataclass(frozen=True)
class QuotaRule:
    text: str
    fields: frozenset[str]
    _condition: Condition
    _aggregates: tuple[tuple[str, Operand], ...]

    def holds(self, rows: _Rows) -> bool:
        return self._condition.holds(list(rows))

    def shortfall(self, rows: _Rows) -> float:
        """Zero exactly when the rule holds, and smaller as the rows come closer to that."""
        return self._condition.distance(list(rows), True)

    def describe(self, rows: _Rows) -> str:
        listed = list(rows)
        values = ((text, aggregate.value(listed)) for text, aggregate in self._aggregates)
        return ", ".join(
            f"{text} is {'undefined' if value is None else format(round(value, 4), '.15g')}"
            for text, value in values
        )


def parse_predicate(text: str, fields: Fields = CANDIDATE_FIELDS) -> Predicate:
    checked = _compile(text, fields, is_rule=False)
    return Predicate(text, checked.fields, checked.condition)


def parse_rule(text: str) -> QuotaRule:
    checked = _compile(text, TASK_FIELDS, is_rule=True)
    return QuotaRule(text, checked.fields, checked.condition, checked.aggregates)


def _compile(text: str, fields: Fields, *, is_rule: bool) -> CheckedExpression:
    # Lark is slow to import, and most commands meet no expression.
    from stress_stack.spec.expression_parser import compile_expression

    try:
        if len(text) > MAX_LENGTH:
            raise ValueProblem(f"an expression has at most {MAX_LENGTH} characters.")
        return compile_expression(text, fields, MAX_DEPTH, is_rule=is_rule)
    except ValueProblem as problem:
        offset = problem.offset or 0
        error = ExpressionError(f"in {quote(text)}, column {offset + 1}: {problem}")
        error.reason, error.offset = str(problem), offset
        raise error from None
