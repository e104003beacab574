"""Which lines of a file hold code."""

import re
from functools import lru_cache

from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.tree import COMMENTS

_NOT_LAYOUT = re.compile(rb"[^\s(){}\[\];,\\]")
_ANY_TOKEN = re.compile(rb"[^\s;\\]")
_PLAIN_LINE = re.compile(rb"\w[^\n]*")


@lru_cache(maxsize=128)
def code_lines(dialect: Dialect, source: bytes, among: frozenset[int] | None) -> frozenset[int]:
    """What is not code is blanked, rather than code marked, since masked text is in no node."""
    parsed = dialect.parse(source)
    code = bytearray(source)
    found: set[int] = set()
    hidden = [(0, parsed.top), *dialect.test_spans(parsed)]
    touches, pending = parsed.touching(among), [parsed.root]
    while pending:
        parent = pending.pop()
        for node in filter(touches, parent.named_children):
            kind = node.type
            if (
                kind in COMMENTS
                or dialect.is_import(parsed, node)
                or dialect.is_docstring(node, parent)
            ):
                hidden.append(node.byte_range)
            elif kind in dialect.strings and dialect.counts_layout:
                found.update(parsed.lines(node))
            elif kind in ("block", "ERROR") or not _PLAIN_LINE.fullmatch(source, *node.byte_range):
                # Any other node is on one line and begins with a word, so that line is code.
                pending.append(node)
    for start, end in hidden:
        code[start:end] = b" " * len(source[start:end])
    substance = _ANY_TOKEN if dialect.counts_layout else _NOT_LAYOUT
    bounds = (*parsed.line_starts, len(source))
    every = range(1, len(bounds))
    return frozenset(
        line
        for line in (every if among is None else among)
        if line in every
        and (line in found or substance.search(code, bounds[line - 1], bounds[line]))
    )
