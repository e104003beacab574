"""Turn an expression's text into an `expression_tree`: parse it with Lark, then check its types.

Errors are `ValueProblem`s, with the offset in the text.
"""

import datetime
import re
from functools import cache
from typing import cast

from lark import Lark, ParseTree, UnexpectedInput, UnexpectedToken

from stress_stack.domain.globs import matches
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.errors import ValueProblem
from stress_stack.spec.expression_fields import MEASURED_FIELDS, TASK_FIELDS, Fields, FieldType
from stress_stack.spec.expression_tree import (
    CheckedExpression,
    Condition,
    Constant,
    Count,
    FieldComparison,
    FieldSummary,
    FieldValue,
    Glob,
    Junction,
    Not,
    Operand,
)
from stress_stack.spec.files import shipped_grammar

_HINTS = (
    (r"=~", 'Match a glob with "~".'),
    (r"=>", 'Write ">=".'),
    (r"=<", 'Write "<=".'),
    (r"=(?!=)|is\b", 'Compare with "==".'),
    (r"&", 'Write "and".'),
    (r"\|", 'Write "or".'),
    (r"!(?!=)", 'Write "not".'),
    (r"-\d\d?-\d", 'Put a date in quotes: "2024-01-31".'),
    (r"-", "No number here can be negative."),
    (r"%", "Write a share as a number from 0 to 1."),
    (r"[\u2018\u2019\u201c\u201d]", "Use straight quotes."),
    (r"\"[^\"]*$|'[^']*$", "The quote is never closed."),
    (r"[<>]|[=!]=", 'Each comparison has two sides; join comparisons with "and".'),
    (r"[*/]", "Put a path or glob in quotes."),
)
_EXPECTED = (
    ("NAME", "a field or a value"),
    ("LSQB", 'a list such as ["a", "b"]'),
)


_AGGREGATES = ("count", "distinct", "share", "min", "max", "mean")
_MAX_DIGITS = 15
_Typed = tuple[Operand, FieldType]


def compile_expression(
    text: str, fields: Fields, max_depth: int, *, is_rule: bool
) -> CheckedExpression:
    """A rule is about all tasks, and may name fields only inside aggregates."""
    checker = _TypeChecker(text, fields, is_rule=is_rule)
    condition = checker.condition(_parse_tree(text, max_depth))
    return CheckedExpression(
        condition, frozenset(checker.mentioned), tuple(checker.aggregates.items())
    )


def _parse_tree(text: str, max_depth: int) -> ParseTree:
    try:
        root = _parser().parse(text)
    except UnexpectedInput as error:
        raise _explain(text, error) from None
    pending = [(root, 0)]
    while pending:
        tree, depth = pending.pop()
        depth += tree.data in ("group", "negation", "aggregate")
        if depth > max_depth:
            raise ValueProblem(
                f"an expression nests at most {max_depth} deep.", tree.meta.start_pos
            )
        pending.extend((child, depth) for child in tree.children if not isinstance(child, str))
    return root


def _explain(text: str, error: UnexpectedInput) -> ValueProblem:
    at = error.pos_in_stream or 0
    found, hint = text[at : at + 1], ""
    if isinstance(error, UnexpectedToken):
        found = str(error.token)
        hint = next((f"Expected {what}." for name, what in _EXPECTED if name in error.expected), "")
        if error.token.type == "$END":
            hint = hint or "A bracket or a comparison is left open."
            return ValueProblem(f"the expression ends too early. {hint}", len(text.rstrip()))
    hint = next((said for shape, said in _HINTS if re.match(shape, text[at:])), hint)
    return ValueProblem(f"unexpected {quote(found)}. {hint}".rstrip(), at)


@cache
def _parser() -> Lark:
    text = shipped_grammar("expression").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", propagate_positions=True)


class _TypeChecker:
    """Checks one expression, and records the fields and aggregates that it mentions."""

    def __init__(self, text: str, fields: Fields, *, is_rule: bool) -> None:
        self._text = text
        self._fields = fields
        self._on_rows = is_rule
        self.mentioned: set[str] = set()
        self.aggregates: dict[str, Operand] = {}

    def condition(self, tree: ParseTree) -> Condition:
        parts = _branches(tree)
        match tree.data:
            case "group":
                return self.condition(parts[0])
            case "negation":
                return Not(self.condition(parts[0]))
            case "conjunction" | "disjunction":
                return Junction(tree.data == "conjunction", tuple(map(self.condition, parts)))
            case "comparison":
                return self._compare(parts[0], str(tree.children[1]), parts[1])
            case "member" | "non_member":
                comparator = "==" if tree.data == "member" else "!="
                tests = (self._compare(parts[0], comparator, one) for one in _branches(parts[1]))
                return Junction(comparator == "!=", tuple(tests))
            case "glob":
                return self._glob(*parts)
        self._operand(tree)
        raise _at(tree, f"{self._source(tree)} is not a condition. Compare it with something.")

    def _compare(self, left: ParseTree, comparator: str, right: ParseTree) -> FieldComparison:
        (first, first_type), (second, second_type) = self._operand(left), self._operand(right)
        if isinstance(first, Constant) and isinstance(second, Constant):
            raise _at(left, "both sides are constants. Write a field's name without quotes.")
        subject, wanted, other, value, given = (
            (right, second_type, left, first, first_type)
            if isinstance(first, Constant)
            else (left, first_type, right, second, second_type)
        )
        name, shown = self._source(subject), self._source(other)
        if wanted.kind == "date" and isinstance(value, Constant):
            if not _is_day(value.constant):
                raise _at(other, f'{shown} is not a date. Write one as "2024-01-31".')
        elif wanted.kind != given.kind and not (wanted.numeric and given.numeric):
            raise _at(other, f"{name} is {_a(wanted)}, but {shown} is {_a(given)}.")
        if wanted.kind == "text" and comparator not in ("==", "!="):
            raise _at(subject, f"{name} is text, which has no order. Use ==, !=, in or ~.")
        if isinstance(value, Constant):
            _check_possible(other, name, wanted, value.constant)
        return FieldComparison(first, comparator, second)

    def _glob(self, left: ParseTree, right: ParseTree) -> Glob:
        subject, wanted = self._operand(left)
        name = self._source(left)
        if wanted.numeric or isinstance(subject, Constant):
            raise _at(left, f"~ needs a text field on its left, not {name}.")
        if right.data != "text":
            raise _at(right, f"~ needs a glob in quotes on its right, not {self._source(right)}.")
        pattern = str(right.children[0])[1:-1]
        if wanted.choices and not any(matches(pattern, choice) for choice in wanted.choices):
            advice = did_you_mean(pattern, wanted.choices)
            raise _at(right, f"{name} never matches {quote(pattern)}. {advice}")
        return Glob(subject, pattern)

    def _operand(self, tree: ParseTree) -> _Typed:
        match tree.data:
            case "group":
                return self._operand(_branches(tree)[0])
            case "text":
                return Constant(str(tree.children[0])[1:-1]), FieldType("text")
            case "number":
                digits = str(tree.children[0])
                if len(digits.partition(".")[0]) > _MAX_DIGITS:
                    raise _at(tree, f"a number has at most {_MAX_DIGITS} digits.")
                return Constant(float(digits)), FieldType("number")
            case "aggregate":
                typed = self._aggregate(tree)
                self.aggregates[self._source(tree)] = typed[0]
                return typed
            case "field":
                name, field_type = self._field(tree)
                if self._on_rows:
                    raise _at(
                        tree,
                        f"a rule is about all tasks, so {name} belongs inside an aggregate, "
                        f"such as count({name} == ...) or distinct({name}).",
                    )
                return FieldValue(name), field_type
        raise _at(tree, f"{self._source(tree)} is a condition, where a value is needed.")

    def _field(self, tree: ParseTree) -> tuple[str, FieldType]:
        name = str(tree.children[0])
        if name in self._fields:
            self.mentioned.add(name)
            return name, self._fields[name]
        if name in TASK_FIELDS:
            raise _at(tree, f"{name} is not known here. {did_you_mean('', self._fields)}")
        if name in MEASURED_FIELDS:
            raise _at(tree, f"{name} is measured by `eval`, so only it and `export` select by it.")
        if name in _AGGREGATES:
            raise _at(tree, f"{name} needs parentheses: {name}(...).")
        advice = did_you_mean(name, self._fields)
        compared = self._text[: tree.meta.start_pos].rstrip().endswith(("=", "[", ",", "~"))
        if compared and name.lower() not in self._fields:
            advice = f'If it is text, put it in quotes: "{name}". Otherwise: {advice}'
        raise _at(tree, f"unknown field {quote(name)}. {advice}")

    def _aggregate(self, tree: ParseTree) -> _Typed:
        function = str(tree.children[0])
        argument = next(iter(_branches(tree)), None)
        if function not in _AGGREGATES:
            raise _at(
                tree, f"unknown function {quote(function)}. {did_you_mean(function, _AGGREGATES)}"
            )
        if not self._on_rows:
            raise _at(tree, f"{function}() is about all tasks, but this condition is about one.")
        if function == "count":
            condition = None if argument is None else self._on_each_row(argument)
            return Count(condition), FieldType("whole number")
        if function == "share":
            if argument is None:
                raise _at(tree, 'share() needs a condition, such as share(source == "history").')
            return Count(self._on_each_row(argument), as_share=True), FieldType("number", most=1)
        if argument is None or argument.data != "field":
            raise _at(argument or tree, f"{function}() needs a field, such as {function}(lines).")
        name, field_type = self._field(argument)
        if function == "distinct":
            return FieldSummary(function, name), FieldType("whole number")
        if not field_type.numeric:
            raise _at(argument, f"{function}() needs a number, but {name} is {_a(field_type)}.")
        return FieldSummary(function, name), FieldType("number", most=field_type.most)

    def _on_each_row(self, tree: ParseTree) -> Condition:
        self._on_rows = False
        condition = self.condition(tree)
        self._on_rows = True
        return condition

    def _source(self, tree: ParseTree) -> str:
        return self._text[tree.meta.start_pos : tree.meta.end_pos].replace("\n", " ")


def _check_possible(tree: ParseTree, name: str, wanted: FieldType, value: str | float) -> None:
    if isinstance(value, str):
        if wanted.choices and value not in wanted.choices:
            raise _at(
                tree, f"{name} is never {quote(value)}. {did_you_mean(value, wanted.choices)}"
            )
    elif wanted.most is not None and value > wanted.most:
        raise _at(tree, f"{name} is from 0 to {wanted.most:g}, never {value:g}.")


def _is_day(value: object) -> bool:
    try:
        # Days are compared as text, so only the one spelling that sorts rightly will do.
        return datetime.date.fromisoformat(str(value)).isoformat() == value
    except ValueError:
        return False


def _a(field_type: FieldType) -> str:
    return "text" if field_type.kind == "text" else f"a {field_type.kind}"


def _branches(tree: ParseTree) -> list[ParseTree]:
    return cast(list[ParseTree], [child for child in tree.children if not isinstance(child, str)])


def _at(tree: ParseTree, message: str) -> ValueProblem:
    return ValueProblem(message, tree.meta.start_pos)
