"""A test as its parts: its assertions or the rows of its table, and the values in each."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.domain.symbols import LiteralValue, Span, TestDefinition, TestPart
from stress_stack.syntax.checks import test_code
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.slicing import TestCode, table_rows
from stress_stack.syntax.tree import COMMENTS, Parsed

# What stands before a string that names a test or its parameters, or reports its failure.
_LABEL = re.compile(
    rb"(?:\bt\.(?:Error|Fatal|Log|Skip|Run)f?\(|\b(?:it|test|describe|TEST_CASE)\(\(?"
    rb"|@(?:DisplayName|Disabled|Tag|MethodSource|SuppressWarnings|ParameterizedTest)\((?:name =)?"
    rb"|\bfail\(|\bparametrize\(\s*(?:[(\[](?:\s*.\w+.,)*)?"
    rb"|\b(?:name|desc|description):|\b(?:id|reason|msg)=)\s*$"
)
_CELL = re.compile(rb"-?(\d+(?:\.\d+)?)(?=[ \t]*(?:,|\r?\n|$))|'([^']*)'|[^,\s](?:[^,\n]*[^,\s])?")
_LONGEST_LABEL = 200


def test_at(dialect: Dialect, parsed: Parsed, line: int) -> TestDefinition | None:
    if not line:
        return _whole_file(dialect, parsed)
    test = test_code(dialect, parsed, line)
    if test is None or not test.body:
        return None
    table = largest_table(test)
    parts = _rows(dialect, parsed, table) if table else _assertions(dialect, test)
    start, end = span = test.span()
    inside = {value for part in parts for value in part.values}
    set_up = tuple(value for value in values_in(dialect, parsed, span) if value not in inside)
    lines = tuple(parsed.line(node.start_byte) for node in test.body)
    first, last = parsed.line(start), parsed.line(end - 1)
    return TestDefinition(span, first, last, parts, table is not None, set_up, lines)


def largest_table(test: TestCode) -> Node | None:
    return max(test.tables(), key=lambda table: len(table_rows(table)), default=None)


def values_in(dialect: Dialect, parsed: Parsed, span: Span) -> tuple[LiteralValue, ...]:
    start, end = span
    return tuple(value for value in _values(dialect, parsed) if start <= value.span[0] < end)


def text_pieces(literal: Node) -> list[Node]:
    """A string's own text, without its quotes and the code that a template fills in."""
    return [node for node in literal.named_children if node.type.endswith(("content", "fragment"))]


def _whole_file(dialect: Dialect, parsed: Parsed) -> TestDefinition | None:
    lines = (each.body_lines(parsed)[0] for each in dialect.functions(parsed))
    tests = filter(None, (test_at(dialect, parsed, line) for line in lines))
    parts = tuple(part for test in tests if not test.has_rows for part in test.parts)
    last = parsed.line(len(parsed.source))
    whole = TestDefinition((0, len(parsed.source)), 1, last, parts, False, (), (), True)
    return whole if parts else None


def _rows(dialect: Dialect, parsed: Parsed, table: Node) -> tuple[TestPart, ...]:
    return tuple(_part(dialect, parsed, span, "") for span in table_rows(table))


def _assertions(dialect: Dialect, test: TestCode) -> tuple[TestPart, ...]:
    """Each takes with it the statements just above whose variables nothing later uses."""
    parsed, declared = test.parsed, dialect.idioms.declared
    end, found = test.body[-1].end_byte, []

    def is_used_after(statement: Node, offset: int) -> bool:
        later = set(re.findall(r"\w+", parsed.between(offset, end)))
        return not later.isdisjoint(declared(parsed, statement))

    for place, check in enumerate(test.body):
        if not test.has_check(check) or is_used_after(check, check.end_byte):
            continue
        first = check
        for earlier in reversed(test.body[:place]):
            is_own = any(declared(parsed, earlier)) and not is_used_after(earlier, check.end_byte)
            if test.has_check(earlier) or not is_own:
                break
            first = earlier
        last = parsed.line_end(parsed.line_starts[test.lines(check)[-1] - 1])
        span = first.start_byte, min(check.end_byte, last)
        found.append(_part(dialect, parsed, span, test.shape(check)))
    return tuple(found)


def _part(dialect: Dialect, parsed: Parsed, span: Span, shape: str) -> TestPart:
    first, last = parsed.line(span[0]), parsed.line(span[1] - 1)
    return TestPart(span, first, last, shape, values_in(dialect, parsed, span))


@lru_cache(maxsize=16)
def _values(dialect: Dialect, parsed: Parsed) -> tuple[LiteralValue, ...]:
    found = (v for node in _literals(dialect, parsed) for v in _values_of(dialect, parsed, node))
    return tuple(sorted(found, key=lambda value: value.span))


def _values_of(dialect: Dialect, parsed: Parsed, node: Node) -> Iterator[LiteralValue]:
    if not dialect.idioms.has_cells(parsed, node):
        is_number = node.type in dialect.mutations.numbers
        yield LiteralValue(node.byte_range, parsed.text(node), is_number)
        return
    for cell in _CELL.finditer(parsed.source, *node.byte_range):
        span = cell.span(cell.lastindex or 0)
        yield LiteralValue(span, parsed.between(*span), cell[1] is not None)


def _literals(dialect: Dialect, parsed: Parsed) -> Iterator[Node]:
    pending = [parsed.root]
    while pending:
        parent = pending.pop()
        for node in parent.named_children:
            if node.type in COMMENTS or dialect.is_docstring(node, parent):
                continue
            if node.type in dialect.mutations.numbers:
                yield node
            elif node.type in dialect.strings and text_pieces(node):
                start = node.start_byte
                if not _LABEL.search(parsed.source, max(0, start - _LONGEST_LABEL), start):
                    yield from text_pieces(node)
            elif not dialect.is_import(parsed, node):
                pending.append(node)
