"""Replacing the bodies of functions: by one that fails, or by one that does no work."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.definitions import Definition, definitions
from stress_stack.backends.python.syntax.parsing import Edit, Parsed, parse, spliced
from stress_stack.domain.symbols import Symbol, SymbolKind

_CONSTANTS = ("None", "True", "False", "0", '""', "[]", "{}")
_SPELLINGS = {"": "None", "''": '""', "list()": "[]", "dict()": "{}", "str()": '""'}
_NEXT_COMMENT = re.compile(rb"(?:[ \t\f]*\r?\n)+([ \t]*)#([ \t]*)[^\r\n]*")


def cut(source: bytes, symbol: Symbol) -> bytes:
    """To cut a class is to cut each of its methods."""
    parsed = parse(source)
    edits = []
    for function in _functions(parsed, [symbol]):
        body = ["raise NotImplementedError"]
        if nodes.is_generator(function.node):
            # Importing may call a generator, or have a decorator check that it is one.
            body.append("yield")
        edits += _with_body(parsed, function.node, body)
    return spliced(source, edits)


def trivial_bodies(source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
    parsed = parse(source)
    functions = _functions(parsed, symbols)
    present = [_returned(parsed, function.node) for function in functions]
    variants = {}
    for description, values in _ways(parsed, functions).items():
        if values != present:
            edits = [
                edit
                for function, value in zip(functions, values, strict=True)
                for edit in _with_body(parsed, function.node, [f"return {value}"])
            ]
            variants[description] = spliced(source, edits)
    return variants


def _functions(parsed: Parsed, symbols: Sequence[Symbol]) -> list[Definition]:
    names = {symbol.name for symbol in symbols}
    classes = tuple(f"{symbol.name}." for symbol in symbols if symbol.kind is SymbolKind.CLASS)
    return [
        each
        for each in definitions(parsed)
        if each.kind is not SymbolKind.CLASS
        and (each.name in names or each.name.startswith(classes))
    ]


def _ways(parsed: Parsed, functions: list[Definition]) -> dict[str, list[str]]:
    """What each function returns, by description. One that lacks the parameter returns None."""
    ways = {f"return {value}": [value] * len(functions) for value in _CONSTANTS}
    rows = [_parameters(parsed, function) for function in functions]
    for position in range(max(map(len, rows), default=0)):
        values = [row[position] if position < len(row) else "None" for row in rows]
        names = " or ".join(dict.fromkeys(value for value in values if value != "None"))
        if names:
            label = f"return {names}"
            ways[f"{label} (parameter {position})" if label in ways else label] = values
    return ways


def _parameters(parsed: Parsed, function: Definition) -> list[str]:
    """The receiver comes first, so that methods and functions line up after it."""
    names = nodes.parameter_names(parsed, function.node)
    marks = [nodes.last_name(parsed, mark) for mark in nodes.decorators(function.node)]
    is_bound = function.kind is SymbolKind.METHOD and "staticmethod" not in marks
    return names if is_bound else ["None", *names]


def _returned(parsed: Parsed, function: Node) -> str | None:
    """The value, if all that the body does is to return it."""
    for statement in nodes.body_of(function):
        if statement.type == "return_statement":
            value = "".join(parsed.text(nodes.unwrapped(each)) for each in nodes.parts(statement))
            return _SPELLINGS.get(value, value)
        if statement.type not in ("pass_statement", "ellipsis") and not nodes.is_prose(statement):
            return None
    return "None"


def _with_body(parsed: Parsed, function: Node, statements: list[str]) -> list[Edit]:
    first, doc = nodes.body_of(function)[0], nodes.docstring(function)
    colon, end = nodes.header_end(function), _end_of_comments(parsed, function)
    body = [statement.encode(parsed.encoding) for statement in statements]
    gap = parsed.source[colon : first.start_byte]
    if b"\n" not in re.sub(rb"^[ \t]*\\\r?\n", b"", gap):
        lead = b"; " if doc else b" "
        return [Edit(doc.end_byte if doc else colon, end, lead + b"; ".join(body))]
    new_line = parsed.newline + parsed.indent(first.start_byte)
    text = new_line + new_line.join(body)
    header = parsed.line_end(colon)
    if doc is None:
        return [Edit(header, end, text)]
    edits = [Edit(doc.end_byte, end, text)]
    if b"#" in parsed.source[header : doc.start_byte]:
        edits.append(Edit(header, doc.start_byte, new_line))
    return edits


def _end_of_comments(parsed: Parsed, function: Node) -> int:
    """Comments after the last statement are the body's while they are indented under it."""
    margin = len(parsed.indent(function.start_byte).expandtabs())
    end = at = parsed.line_end(nodes.code_end(function))
    while comment := _NEXT_COMMENT.match(parsed.source, at):
        is_adjacent = comment[0].count(b"\n") == 1
        is_disabled_code = is_adjacent and len((comment[1] + comment[2]).expandtabs()) > margin + 2
        if len(comment[1].expandtabs()) > margin or is_disabled_code:
            end = comment.end()
        elif not is_adjacent:
            break
        at = comment.end()
    return end
