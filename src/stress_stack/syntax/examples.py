"""Some checks of a test, fit to be shown: the test's own text, with the rest taken out."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tree_sitter import Node

from stress_stack.domain.symbols import Cases, Example
from stress_stack.syntax.checks import Reading, read_test, statements
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.slicing import needed
from stress_stack.syntax.tables import Row, left_out
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed, spliced, walk

_MOST_HELPER_LINES = 30
_GONE = "\0"
_KEPT = "\1"
_MORE_ROWS = b"/* more rows */"


def example(dialect: Dialect, source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
    """It never stands alone, since it needs its runner."""
    parsed, habits = dialect.parse(source), dialect.habits
    test = next(filter(None, (read_test(dialect, parsed, line) for line in lines)), None)
    if test is None or not test.body:
        return None
    remark = habits.remark(parsed, test.head)
    kept = set() if remark or re.search(habits.whole, test.code(test.head)) else needed(test, lines)
    kept = kept or set(test.body)
    own = [node for node in test.body if node in kept]
    edits = list(_pruned(test, kept))
    names = _words(_excerpt(test, node, edits) for node in own)
    if test.head not in own:
        names |= set(re.findall(r"\(\s*(\w+),", test.code(test.head, test.levels[-1].start_byte)))
    around = _around(test, names)
    tables = list(left_out(test, [*around, *kept], lines, cases))
    edits += [edit for table in tables for edit in _without_rows(table)]
    above: list[tuple[int, str]] = []
    before, room = [], _MOST_HELPER_LINES
    for node in around:
        text = _excerpt(test, node, edits)
        if any(node.start_byte <= table[0][0][0] < node.end_byte for table in tables if table):
            before.append((node.start_byte, text))
        elif text.count("\n") < room:
            room -= text.count("\n") + 1
            is_local = node.parent != parsed.root and node.type.endswith(
                ("declaration", "statement")
            )
            (before if is_local else above).append((node.start_byte, text))
    texts = [text for _, text in sorted(before)] + [_excerpt(test, node, edits) for node in own]
    helpers = tuple(text for _, text in sorted(above))
    names = _words([*texts, *helpers])
    imports = (
        line
        for level in test.levels[:-1]
        for node in statements(level)
        if dialect.is_import(parsed, node)
        for line in habits.imports(parsed, node, names)
    )
    return Example(tuple(imports), helpers, "\n".join(filter(None, [*texts, remark])), False)


def _words(texts: Iterable[str]) -> set[str]:
    code = re.sub(r'"(?:\\.|[^"\\\n])*"', "", "\n".join(texts))
    return set(re.findall(r"(?<![\w$.])[\w$]+|(?<=\.\.)[\w$]+", code))


def _around(test: Reading, names: set[str]) -> list[Node]:
    """The declarations and hooks outside the test that it needs, the most direct first."""
    habits, parsed = test.dialect.habits, test.parsed
    every = [node for level in test.levels[:-1] for node in statements(level)]
    found = [node for node in every if re.match(habits.hook, parsed.text(node))]
    found = [n for n in found if not parsed.text(n).startswith("INST") or names & test.names(n)]
    fresh, seen = names | _words(map(test.code, found)), set[str]()
    while fresh:
        seen |= fresh
        nodes = (node for name in sorted(fresh) for node in test.support.get(name, ()))
        more = [n for n in dict.fromkeys(nodes) if n not in found and habits.is_support(parsed, n)]
        found += more
        fresh = _words(map(test.code, more)) - seen
    return found


def _pruned(test: Reading, kept: set[Node]) -> Iterator[Edit]:
    for node in kept:
        inner = statements(test.opened(node))
        if not kept.isdisjoint(inner):
            yield from (
                Edit(*each.byte_range, _GONE.encode()) for each in inner if each not in kept
            )


def _without_rows(table: list[tuple[Row, bool]]) -> Iterator[Edit]:
    gone = [row for row, is_left_out in table if is_left_out]
    yield from (Edit(*row, _GONE.encode()) for row in gone[:-1])
    yield from (Edit(*row, _MORE_ROWS) for row in gone[-1:])


def _excerpt(test: Reading, node: Node, edits: list[Edit]) -> str:
    """Dedented, and without comments or empty lines. The lines of a string stay as they are."""
    parsed, start = test.parsed, node.start_byte
    own = [edit for edit in edits if start <= edit.start < node.end_byte]
    own += _quiet(parsed, node, test.dialect.strings)
    moved = [Edit(edit.start - start, edit.end - start, edit.text) for edit in own]
    text = spliced(parsed.raw(node), moved).decode(parsed.encoding, "replace").replace("\r", "")
    text += ";" * (node.type.endswith("specifier"))
    margin = parsed.indent(start)
    lines = (re.sub(f"{_GONE} *", "", line).rstrip() for line in text.split("\n"))
    return "\n".join(line.removeprefix(margin) for line in lines if line).replace(_KEPT, "\n")


def _quiet(parsed: Parsed, node: Node, strings: frozenset[str]) -> Iterator[Edit]:
    for each in walk(node, COMMENTS | strings):
        if each.type in COMMENTS:
            end = each.start_byte + len(parsed.raw(each).rstrip())
            yield Edit(each.start_byte, end, _GONE.encode())
        elif each.type in strings and b"\n" in parsed.raw(each):
            yield Edit(*each.byte_range, parsed.raw(each).replace(b"\n", _KEPT.encode()))
