"""Reading and editing tests in any language, as whole lines."""

import re
from collections.abc import Iterable, Iterator, Sequence

from stress_stack.backends.command.blocks import IN_STRING, Block, Text
from stress_stack.domain.symbols import LiteralValue, TestDefinition, TestPart
from stress_stack.syntax.protocol import TestCopy, TestRemoval
from stress_stack.syntax.tree import Edit, spliced, without

_TITLED = re.compile(
    rf"@?(?:it|test|test_that|testset|specify|subtest|scenario|should|testCase)\b"
    rf"[ (]+(?={IN_STRING}|\w+ *=>)"
)
_NAMED = re.compile(
    r"(?:\w+ +)*?(?:def|sub|function|fun|func|fn|proc|void|deftest) +(?:\w+[.:])?(\w+)"
    r"|(\w+) *\(\) *\{"
)
_GROUP = re.compile(r"(?:\w+\.)?(?:describe|context|feature|suite|group)\b")
_CHECK = re.compile(
    r"(?i)(?:[\w$]+(?:\.|->|::|:))*(?:assert|refute|expect|check|verify|should|must|wont)"
    r"|(?:ok|is|isnt|like|unlike|is_deeply|cmp_ok|isa_ok|can_ok)\b|@test\b|\[\[? "
    r"|.*\b(?:must|wont|should)(?:_\w+|[A-Z]\w+|\b)"
)
# These take the check's own name as their last argument.
_LABELLED = re.compile(r"(?:ok|is|isnt|like|unlike|is_deeply|cmp_ok)\b")
_SHAPE = re.compile(r"[^\W\d]\w*|[!=<>]=|!")


def test_at(text: Text, line: int) -> TestDefinition | None:
    """A check that stands in no test makes its whole file one test."""
    block = _test_block(text, line)
    if block is None:
        checks = [each for each in _outside_tests(text, text.root) if _is_check(text, each)]
        if not checks:
            return None
        parts = tuple(_part(text, check) for check in checks)
        return TestDefinition((0, len(text.source)), 1, text.root.last, parts, False, (), (), True)
    parts = tuple(_part(text, each) for each in block.children if _is_check(text, each))
    inside = {
        value
        for each in block.children
        if _is_check(text, each)
        for value in text.values_in(each.first, each.last)
    }
    body = text.values_in(block.header + 1, block.last)
    set_up = tuple(value for value in body if value not in inside)
    statements = tuple(each.first for each in block.children)
    span = text.span(block.first, block.last)
    return TestDefinition(span, block.first, block.last, parts, False, set_up, statements)


def without_tests(text: Text, removal: TestRemoval) -> bytes:
    spans = [part.span for part in removal.parts]
    for test in removal.tests:
        around = text.root.around(test.first_line)
        groups = (b for b in around if _GROUP.match(text.code(b.header)))
        emptied = (b for b in groups if removal.staying.isdisjoint(b.lines))
        outer = next(emptied, None)
        first, last = (outer.first, outer.last) if outer else (test.first_line, test.last_line)
        # The comment above a test may tell what it expects.
        while first > 1 and not text.code(first - 1):
            first -= 1
        spans += [] if test.is_whole_file else [text.span(first, last)]
    return without(text.source, (Edit(*span, b"") for span in spans))


def can_copy(text: Text, test: TestDefinition) -> bool:
    return not test.is_whole_file and _renaming(text, test, 1) is not None


def with_copies(text: Text, copies: Sequence[TestCopy]) -> tuple[bytes, list[range]]:
    written = [_copied(text, copy, number) for number, copy in enumerate(copies, 1)]
    lines, added = [range(0)] * len(copies), 0
    for at in sorted(range(len(copies)), key=lambda at: copies[at].test.span[1]):
        first, count = copies[at].test.last_line + added + 1, written[at].count(b"\n")
        lines[at], added = range(first, first + count), added + count
    source = text.source if text.source.endswith(b"\n") else text.source + b"\n"
    ends = (min(text.starts[copy.test.last_line], len(source)) for copy in copies)
    return spliced(source, map(Edit, *2 * [list(ends)], written)), lines


def _copied(text: Text, copy: TestCopy, number: int) -> bytes:
    start, end = copy.test.span
    edits = [Edit(*value.span, new.encode()) for value, new in copy.values.items()]
    edits += filter(None, [_renaming(text, copy.test, number)])
    if copy.part:
        edits += [Edit(*part.span, b"") for part in copy.test.parts if part != copy.part]
    moved = (Edit(edit.start - start, edit.end - start, edit.text) for edit in edits)
    return spliced(text.source[start:end], moved).removesuffix(b"\n") + b"\n"


def _renaming(text: Text, test: TestDefinition, number: int) -> Edit | None:
    block = _test_block(text, test.last_line)
    if block is None:
        return None
    header = text.code(block.header)
    if _TITLED.match(header):
        titles = (v for v in text.values_in(block.header, block.header) if not v.is_number)
        return next((Edit(v.span[1], v.span[1], b" derived %d" % number) for v in titles), None)
    if found := _NAMED.match(header):
        at = text.masked.index(header, text.starts[block.header - 1]) + found.end(
            found.lastindex or 0
        )
        return Edit(at, at, b"_derived_%d" % number)
    return None


def _test_block(text: Text, line: int) -> Block | None:
    return next((each for each in text.root.around(line) if _is_test(text, each)), None)


def _is_test(text: Text, block: Block) -> bool:
    header = text.code(block.header)
    if _TITLED.match(header):
        return not any(_TITLED.match(text.code(each.header)) for each in block.children)
    found = _NAMED.match(header)
    marks = text.code(block.first, block.header - 1) if block.first < block.header else ""
    return (
        found is not None
        and re.search(r"(?i)test|fact", marks + (found[1] or found[2])) is not None
    )


def _outside_tests(text: Text, block: Block) -> Iterator[Block]:
    """The statements that are run just once: those of the file, and of its bare blocks."""
    for child in block.children:
        if text.code(child.header) == "{":
            yield from _outside_tests(text, child)
        else:
            yield child


def _is_check(text: Text, block: Block) -> bool:
    return not _is_test(text, block) and _CHECK.match(text.code(block.header)) is not None


def _part(text: Text, block: Block) -> TestPart:
    code = text.code(block.first, block.last)
    values = tuple(_without_label(code, text.values_in(block.first, block.last)))
    shape = " ".join(_SHAPE.findall(code))
    return TestPart(text.span(block.first, block.last), block.first, block.last, shape, values)


def _without_label(code: str, values: Sequence[LiteralValue]) -> Iterable[LiteralValue]:
    is_labelled = _LABELLED.match(code) and re.search(rf",\s*{IN_STRING}+[\s);]*$", code)
    has_more = code.count(",") >= (1 if code.startswith("ok") else 2)
    return (
        values[:-1] if is_labelled and has_more and values and not values[-1].is_number else values
    )
