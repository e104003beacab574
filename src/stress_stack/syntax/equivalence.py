"""Whether two versions of a file differ only in layout, comments or type hints."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.tree import COMMENTS, Parsed

_WORDS = re.compile(rb"\"(?:\\.|[^\"\\\n])*\"|\w+|[^\s\\]")
_CLOSERS = (")", "]", "}", ">")


def is_equivalent(dialect: Dialect, before: bytes, after: bytes) -> bool:
    if before == after:
        return True
    old, new = dialect.parse(before), dialect.parse(after)
    form = dialect.normal_form or (lambda parsed, root: list(_tokens(dialect, parsed)))
    pending = [(old.root, new.root)]
    while pending:
        left, right = pending.pop()
        ours, theirs = form(old, left), form(new, right)
        if len(ours) != len(theirs):
            return False
        for one, other in zip(ours, theirs, strict=True):
            if isinstance(one, Node) and isinstance(other, Node):
                # The text of a block lacks its first indent, so it can be the same for two blocks
                # that nest differently.
                if one.type != other.type or one.type == "block" or old.raw(one) != new.raw(other):
                    pending.append((one, other))
            elif isinstance(one, Node) or isinstance(other, Node) or one != other:
                return False
    return True


def _tokens(dialect: Dialect, parsed: Parsed) -> Iterator[bytes]:
    """The gaps between nodes are read as well, since text that a mask hid is in no node."""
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
