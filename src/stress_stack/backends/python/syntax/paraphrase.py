"""Another correct solution: the change with other names of its own, and another layout."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.definitions import definitions
from stress_stack.backends.python.syntax.local_names import bound_names, renameable_locals
from stress_stack.backends.python.syntax.modules import SUFFIXES
from stress_stack.backends.python.syntax.parsing import Edit, Parsed, parse, spliced
from stress_stack.backends.python.syntax.private_names import PrivateNames
from stress_stack.domain.files import Files
from stress_stack.domain.symbols import SymbolKind

_CONDITIONS = ("if_statement", "elif_clause", "while_statement")


def paraphrase(before: Files, after: Files, paths: Sequence[str]) -> dict[str, bytes]:
    changed = [
        path
        for path in dict.fromkeys(paths)
        if path.endswith(SUFFIXES) and path in after and after[path] != before.get(path)
        if not parse(after[path]).broken
    ]
    # Every edit only inserts, so a name and the brackets around it can't overlap.
    suffixes: dict[str, dict[int, bytes]] = defaultdict(dict)
    layout: dict[str, list[Edit]] = defaultdict(list)
    suffix = _fresh_suffix(after)
    for path in changed:
        old, new = parse(before.get(path, b"")), parse(after[path])
        ends, layout[path] = _vary(old, new)
        suffixes[path].update(dict.fromkeys(ends, suffix))
    for name, places in PrivateNames(before, after, changed).renameable().items():
        for path, found in places.items():
            own = suffix.upper() if name.isupper() else suffix
            suffixes[path].update({node.end_byte: own for node in found})
    edited = {
        path: _applied(after[path], suffixes[path], layout[path]) for path in sorted(suffixes)
    }
    return {path: source for path, source in edited.items() if source != after[path]}


def _fresh_suffix(files: Files) -> bytes:
    """An ending that no name has, so that a renamed thing can't meet another."""
    sources = [source for path, source in files.items() if path.endswith(SUFFIXES)]
    endings = (b"_alt%d" % number if number else b"_alt" for number in count())
    return next(
        ending
        for ending in endings
        if not any(
            re.search(form + rb"\b", source)
            for form in (ending, ending.upper())
            for source in sources
        )
    )


def _applied(source: bytes, suffixes: dict[int, bytes], layout: list[Edit]) -> bytes:
    inserted = defaultdict(bytes, suffixes)
    for edit in layout:
        inserted[edit.start] += edit.replacement
    return spliced(source, (Edit(at, at, text) for at, text in inserted.items()))


def _vary(old: Parsed, new: Parsed) -> tuple[set[int], list[Edit]]:
    """Where new local names end, and the changes of layout."""
    earlier = {each.name: each.node for each in definitions(old)}
    functions = [each for each in definitions(new) if each.kind is not SymbolKind.CLASS]
    ends: set[int] = set()
    edits = list(_reformatted(new, new.root, _lines(old.source), {"function_definition"}))
    for function in functions:
        previous = earlier.get(function.name)
        text = old.raw(previous) if previous else b""
        if text == new.raw(function.node):
            continue
        kept = bound_names(old, previous) if previous else set()
        for name, places in renameable_locals(new, function.node).items():
            if name not in kept:
                ends.update(node.end_byte for node in places)
        edits += _reformatted(new, function.node, _lines(text), set())
    return ends, edits


def _lines(source: bytes) -> set[bytes]:
    return {line.strip() for line in source.split(b"\n")}


def _reformatted(parsed: Parsed, root: Node, known: set[bytes], closed: set[str]) -> Iterator[Edit]:
    """Brackets or spaces that mean nothing, on each statement that starts on a new line."""
    for suite in nodes.walk(root, closed):
        if suite.type in nodes.SUITES:
            statements = nodes.parts(suite)
        else:
            statements = [suite] if suite.type == "elif_clause" else []
        for statement in statements:
            at = statement.start_byte
            if parsed.source[parsed.line_start(at) : parsed.line_end(at)].strip() not in known:
                yield from _padded(parsed, statement)


def _padded(parsed: Parsed, statement: Node) -> list[Edit]:
    kind = statement.type
    value = None
    if kind == "call":
        # Not brackets: in Python 2, `print(x)` is a statement.
        at = statement.children[-1].start_byte + 1
        return [Edit(at, at, b" ")]
    if kind in ("assignment", "augmented_assignment"):
        # Build tools read `__version__ = "1.0"` as text.
        is_metadata = nodes.is_dunder(parsed.field(statement, "left"))
        value = None if is_metadata else nodes.assigned_value(statement)
    elif kind in _CONDITIONS:
        value = statement.child_by_field_name("condition")
    elif kind in ("return_statement", "raise_statement", "assert_statement"):
        value = next(iter(nodes.parts(statement)), None)
    if value is None or (kind == "raise_statement" and value.type == "expression_list"):
        return []
    return [
        Edit(value.start_byte, value.start_byte, b"("),
        Edit(value.end_byte, value.end_byte, b")"),
    ]
