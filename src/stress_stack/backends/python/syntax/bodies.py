"""Python bodies that fail, or that do no work."""

from collections.abc import Sequence

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import Statements, Stubs
from stress_stack.syntax.tree import Parsed, parts

_CONSTANTS = ("None", "True", "False", "0", '""', "[]", "{}")
_SPELLINGS = {"": "None", "''": '""', "list()": "[]", "dict()": "{}", "str()": '""'}


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    # An import may call a generator, or run a decorator that checks that the function is one.
    return ["raise NotImplementedError", *["yield"] * nodes.is_generator(function.node)]


def _trivial(
    path: str, parsed: Parsed, functions: Sequence[Definition]
) -> dict[str, list[Statements]]:
    """Each constant, and each parameter. A function that lacks the parameter returns None."""
    ways = {f"return {value}": [value] * len(functions) for value in _CONSTANTS}
    rows = [_parameters(parsed, function) for function in functions]
    for position in range(max(map(len, rows), default=0)):
        values = [row[position] if position < len(row) else "None" for row in rows]
        names = " or ".join(dict.fromkeys(value for value in values if value != "None"))
        if names:
            label = f"return {names}"
            ways[f"{label} (parameter {position})" if label in ways else label] = values
    return {way: [[f"return {value}"] for value in values] for way, values in ways.items()}


def _parameters(parsed: Parsed, function: Definition) -> list[str]:
    """The receiver comes first, so that methods and functions line up after it."""
    names = nodes.parameter_names(parsed, function.node)
    marks = [nodes.last_name(parsed, mark) for mark in nodes.decorators(function.node)]
    is_bound = function.kind is SymbolKind.METHOD and "staticmethod" not in marks
    return names if is_bound else ["None", *names]


def _is_already(parsed: Parsed, function: Definition, body: Statements) -> bool:
    value = _returned(parsed, function.node)
    return value is not None and body == [f"return {value}"]


def _returned(parsed: Parsed, function: Node) -> str | None:
    """The value, if all that the body does is to return it."""
    for statement in nodes.body_of(function):
        if statement.type == "return_statement":
            value = "".join(parsed.text(nodes.unwrapped(each)) for each in parts(statement))
            return _SPELLINGS.get(value, value)
        if statement.type not in ("pass_statement", "ellipsis") and not nodes.is_prose(statement):
            return None
    return "None"


STUBS = Stubs(failing=_failing, trivial=_trivial, is_already=_is_already)
