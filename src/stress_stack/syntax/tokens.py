"""A file as tokens: which lines hold code, and whether two versions say the same."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.tree import COMMENTS, Parsed, walk

_WORDS = re.compile(rb"\"(?:\\.|[^\"\\\n])*\"|\w+|[^\s\\]")
_SUBSTANCE = re.compile(rb"[^\s(){}\[\];,\\]")
_CLOSERS = (")", "]", "}", ">")


@lru_cache(maxsize=64)
def code_lines(dialect: Dialect, source: bytes) -> frozenset[int]:
    """A line of nothing but brackets is layout. Code that is only for tests does not count."""
    parsed = dialect.parse(source)
    spans = [(0, parsed.top), *dialect.test_spans(parsed)]
    for node in walk(parsed.root, COMMENTS):
        if node.type in COMMENTS or dialect.is_import(parsed, node):
            spans.append((node.start_byte, node.end_byte))
    code = bytearray(source)
    for start, end in spans:
        code[start:end] = re.sub(rb"[^\n]", b" ", source[start:end])
    lines = enumerate(code.split(b"\n"), 1)
    return frozenset(number for number, line in lines if _SUBSTANCE.search(line))


def is_equivalent(dialect: Dialect, before: bytes, after: bytes) -> bool:
    if before == after:
        return True
    old, new = (list(_tokens(dialect, dialect.parse(source))) for source in (before, after))
    return old == new


def _tokens(dialect: Dialect, parsed: Parsed) -> Iterator[bytes]:
    """Text that a mask hid from the parser is in no node, so the gaps are read as well."""
    at = parsed.top
    pending: list[Node | None] = list(reversed(parsed.root.children))
    while pending:
        node = pending.pop()
        if node is None:
            yield b"\0)"
            continue
        yield from _WORDS.findall(parsed.source, at, max(at, node.start_byte))
        at = max(at, node.start_byte)
        if _is_silent(dialect, parsed, node):
            at = node.end_byte
        elif node.child_count and not _is_whole(dialect, node):
            if node.type.endswith(("statement", "block", "declaration")):
                # A line end can close a statement, so the tokens alone do not say all.
                yield b"\0("
                pending.append(None)
            pending += reversed(node.children)
        else:
            yield from _spelling(parsed, node)
            at = node.end_byte
    yield from _WORDS.findall(parsed.source, at)


def _is_whole(dialect: Dialect, node: Node) -> bool:
    return node.type in dialect.strings or node.type in COMMENTS or node.type == "char_literal"


def _is_silent(dialect: Dialect, parsed: Parsed, node: Node) -> bool:
    kind = node.type
    if kind in COMMENTS:
        return not dialect.is_directive(parsed, node)
    if kind == ",":
        after, before = node.next_sibling, node.prev_sibling
        while after is not None and after.type in COMMENTS:
            after = after.next_sibling
        is_last = after is not None and after.type in _CLOSERS
        # Rust's `(a,)` is a tuple.
        is_single = node.parent is not None and node.parent.type.startswith("tuple")
        return is_last and not is_single and before is not None and before.is_named
    if kind == ";":
        return dialect.optional_semicolons and node.next_sibling is None
    return dialect.is_hint(parsed, node)


def _spelling(parsed: Parsed, leaf: Node) -> list[bytes]:
    raw = parsed.raw(leaf).replace(b"\r\n", b"\n")
    if leaf.type == "preproc_arg" or leaf.type in COMMENTS:
        return [raw.strip()]
    if leaf.type == "string":
        return [b'"' + raw[1:-1]]  # either kind of quote
    return [raw] if raw.strip() or leaf.is_named else []
