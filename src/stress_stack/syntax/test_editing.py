"""Editing a file of tests: taking checks out of it, and adding copies with other values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from stress_stack.domain.symbols import Span, TestDefinition, TestPart
from stress_stack.syntax.bodies import settled
from stress_stack.syntax.checks import statements, test_code
from stress_stack.syntax.definitions import comments_above
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.protocol import TestCopy, TestRemoval
from stress_stack.syntax.slicing import TestCode
from stress_stack.syntax.test_outline import largest_table
from stress_stack.syntax.tree import (
    Edit,
    Parsed,
    ancestors,
    attributes_above,
    block_removal,
    removal,
    spliced,
    without,
)

_WORD = re.compile(r"[\w$]+")


def without_tests(dialect: Dialect, path: str, parsed: Parsed, wanted: TestRemoval) -> bytes:
    edits = [_part_removal(parsed, part) for part in wanted.parts]
    for definition in wanted.tests:
        if test := _code_of(dialect, parsed, definition):
            edits += _test_removal(dialect, path, test, wanted)
    source, used = without(parsed.source, edits), _word_counts(parsed.text(parsed.root))
    while orphans := list(_orphans(dialect, dialect.parse(source), used, wanted)):
        source = without(source, orphans)
    return settled(dialect, path, parsed, source)


def can_copy(dialect: Dialect, parsed: Parsed, definition: TestDefinition) -> bool:
    test = _code_of(dialect, parsed, definition)
    if test is None or not test.renaming(1):
        return False
    return dialect.idioms.has_free_blocks or _outer_table(test) is None


def with_copies(
    dialect: Dialect, parsed: Parsed, copies: Sequence[TestCopy]
) -> tuple[bytes, list[range]]:
    edits = [_inserted(dialect, parsed, copy, number) for number, copy in enumerate(copies, 1)]
    lines, added = [range(0)] * len(edits), 0
    for at, edit in sorted(enumerate(edits), key=lambda entry: entry[1].start):
        first, count = parsed.line(edit.start) + added + 1, edit.text.count(b"\n")
        lines[at], added = range(first, first + count), added + count
    return spliced(parsed.source, edits), lines


def _code_of(dialect: Dialect, parsed: Parsed, definition: TestDefinition) -> TestCode | None:
    if definition.is_whole_file:
        return None
    return test_code(dialect, parsed, definition.last_line)


def _with_comments(parsed: Parsed, span: Span) -> Span:
    above = comments_above(parsed, span[0]) if parsed.begins_line(span[0]) else []
    return (above[0][0] if above else span[0]), span[1]


def _part_removal(parsed: Parsed, part: TestPart) -> Edit:
    start, end = _with_comments(parsed, part.span)
    rest = parsed.source[end : parsed.line_end(end)]
    gap = len(rest) if rest.strip().startswith(b"#") else len(rest) - len(rest.lstrip())
    return removal(parsed, start, end + gap)


def _test_removal(
    dialect: Dialect, path: str, test: TestCode, wanted: TestRemoval
) -> Iterator[Edit]:
    """Where other code needs the test or its group to exist, the test is only emptied."""
    parsed, (start, end) = test.parsed, test.span()
    needs_body = False
    for group in test.groups():
        if wanted.staying.isdisjoint(parsed.lines(group)):
            if not _is_named_outside(dialect, parsed, group, wanted):
                outer = group.parent if _is_decorated(group) and group.parent else group
                yield block_removal(parsed, *_with_comments(parsed, outer.byte_range))
                return
            needs_body = True
    for function in dialect.functions(parsed):
        is_this = start <= function.node.start_byte < end
        is_called = _is_named_outside(dialect, parsed, function.node, None) if is_this else False
        if is_this and (needs_body or is_called or function.name == "main"):
            for (body,) in dialect.stubs.trivial(path, parsed, [function]).values():
                yield from function.with_body(parsed, body or [], dialect.stubs.step)
                return
    yield block_removal(parsed, *_with_comments(parsed, (start, end)))


def _is_decorated(node: Node) -> bool:
    return node.parent is not None and node.parent.type == "decorated_definition"


def _is_named_outside(
    dialect: Dialect, parsed: Parsed, node: Node, others: TestRemoval | None
) -> bool:
    """Whether code calls it or inherits from it: in this file, or in the `others`."""
    rest = parsed.between(0, node.start_byte) + parsed.between(node.end_byte, len(parsed.source))
    return any(
        re.search(rf"(?<!def )(?<!// )(?<![\w#]){re.escape(name)}\s*[(),]", rest)
        or (others is not None and name in others.used_elsewhere)
        for name in dialect.idioms.declared(parsed, node)
    )


def _word_counts(text: str) -> Counter[str]:
    return Counter(_WORD.findall(text))


def _orphans(
    dialect: Dialect, parsed: Parsed, before: Counter[str], wanted: TestRemoval
) -> Iterator[Edit]:
    """The helpers and tables that have lost their last use. They may hold expected values."""
    idioms, now = dialect.idioms, _word_counts(parsed.text(parsed.root))
    declarations: dict[str, list[Node]] = defaultdict(list)
    for node in _declarations(dialect, parsed, parsed.root):
        names = list(idioms.declared(parsed, node))
        if len(names) == 1 and idioms.is_support(parsed, node):
            declarations[names[0]].append(node)
    for name, nodes in declarations.items():
        if before[name] > now[name] and name not in wanted.used_elsewhere:
            own = sum(_word_counts(parsed.text(node))[name] for node in nodes)
            if own == now[name] and not any(_may_be_found(parsed, node) for node in nodes):
                yield from (block_removal(parsed, *_extent(parsed, node)) for node in nodes)


def _may_be_found(parsed: Parsed, node: Node) -> bool:
    """Whether the test framework may use it though no code names it."""
    return bool(re.search(r"autouse|\b(?:def|func|fn|class) [tT]est|^@[A-Z]", parsed.text(node)))


def _extent(parsed: Parsed, node: Node) -> Span:
    first = (*attributes_above(node), node)[0]
    return _with_comments(parsed, (first.start_byte, node.end_byte))


def _declarations(dialect: Dialect, parsed: Parsed, block: Node) -> Iterator[Node]:
    """The statements of a file, and of its groups of tests."""
    for node in statements(block):
        is_group = node.type in dialect.idioms.groups or node.type == "expression_statement"
        if is_group and (body := dialect.idioms.inside(parsed, node)):
            yield from _declarations(dialect, parsed, body)
        else:
            yield node


def _outer_table(test: TestCode) -> Node | None:
    """The statement that declares the test's table, if that is outside the test."""
    table, (start, end) = largest_table(test), test.span()
    if table is None or start <= table.start_byte < end:
        return None
    return next(
        (n for n in ancestors(table) if n.type.endswith(("declaration", "assignment"))), table
    )


def _inserted(dialect: Dialect, parsed: Parsed, copy: TestCopy, number: int) -> Edit:
    test = _code_of(dialect, parsed, copy.test)
    assert test is not None
    edits = test.renaming(number)
    edits += [Edit(*value.span, parsed.encode(text)) for value, text in copy.values.items()]
    if copy.part:
        edits += [_part_removal(parsed, part) for part in copy.test.parts if part != copy.part]

    def edited(start: int, end: int) -> bytes:
        own = (e for e in edits if start <= e.start and e.end <= end)
        moved = (Edit(e.start - start, e.end - start, e.text) for e in own)
        return spliced(parsed.source[start:end], moved).rstrip()

    start, end = copy.test.span
    indent, new_line = parsed.indent(start).encode(), parsed.newline
    text = edited(start, parsed.next_line(end - 1))
    if table := _outer_table(test):
        text = (new_line + indent).join([b"{", edited(*table.byte_range), text, b"}"])
    at = parsed.line_end(end - 1)
    return Edit(at, at, new_line * 2 + indent + text)
