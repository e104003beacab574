"""Parsing with any grammar, edits by offset, and walks over the tree."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from tree_sitter import Language, Node, Parser, Tree

from stress_stack.syntax.text import SourceText

COMMENTS = frozenset({"comment", "line_comment", "block_comment", "hash_bang_line", "shebang"})
_INDENT = re.compile(rb"[ \t]*")


@dataclass(frozen=True, eq=False)
class Parsed(SourceText):
    grammar: str

    @property
    def top(self) -> int:
        """Where the text begins, after any byte order mark."""
        return len(BOM_UTF8) if self.source.startswith(BOM_UTF8) else 0

    def encode(self, text: str) -> bytes:
        """As this file would hold it, line ends included."""
        plain = text.replace("\r\n", "\n").encode(self.encoding, "replace")
        return plain.replace(b"\n", self.newline)

    def line_start(self, offset: int) -> int:
        return max(self.line_starts[self.line(offset) - 1], self.top)

    def indent(self, offset: int) -> str:
        found = _INDENT.match(self.source, self.line_start(offset))
        return found[0].decode() if found else ""

    def begins_line(self, offset: int) -> bool:
        return not self.source[self.line_start(offset) : offset].strip()


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    text: bytes


def parse(
    source: bytes, grammars: Sequence[str], mask: Callable[[bytes], bytes] | None = None
) -> Parsed:
    """With the first grammar that fits, or else the best. A mask keeps every offset."""
    try:
        source.decode()
        encoding, seen = "utf-8", source
    except UnicodeDecodeError:
        encoding, seen = "latin-1", re.sub(rb"[\x80-\xff]", b"x", source)
    if source.startswith(BOM_UTF8):
        seen = b"   " + seen[3:]
    # Some grammars want a line end after the last declaration.
    seen = (mask(seen) if mask else seen) + b"\n"
    trees: dict[str, Tree] = {}
    for grammar in grammars:
        trees[grammar] = Parser(_language(grammar)).parse(seen)
        if not trees[grammar].root_node.has_error:
            break
    best = min(trees, key=lambda grammar: _damage(trees[grammar].root_node))
    return Parsed(source, encoding, trees[best], best)


def spliced(source: bytes, edits: Iterable[Edit]) -> bytes:
    """Insertions at one place keep their order. An edit inside an earlier one is dropped."""
    pieces, at = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= at:
            pieces += [source[at : edit.start], edit.text]
            at = edit.end
    return b"".join([*pieces, source[at:]])


def removal(parsed: Parsed, start: int, end: int) -> Edit:
    """With its lines, if they hold nothing else but a closing comment."""
    after = parsed.next_line(end - 1)
    rest = parsed.source[end:after].strip()
    if parsed.begins_line(start) and re.fullmatch(rb"|//.*|/\*(?:(?!\*/).)*\*/", rest):
        return Edit(parsed.line_start(start), after, b"")
    return Edit(start, end, b"")


def walk(node: Node, skip: Collection[str] = ()) -> Iterator[Node]:
    """Named nodes in source order. Those of the types `skip` are given, but not entered."""
    pending = [node]
    while pending:
        each = pending.pop()
        yield each
        if each.type not in skip or each is node:
            pending += reversed(each.named_children)


def parts(node: Node | None) -> list[Node]:
    """Its named children, without comments."""
    return [] if node is None else [n for n in node.named_children if n.type not in COMMENTS]


def child(node: Node | None, *types: str) -> Node | None:
    return next((n for n in node.children if n.type in types), None) if node else None


def ancestors(node: Node) -> Iterator[Node]:
    while (outer := node.parent) is not None:
        yield outer
        node = outer


def enclosing(node: Node, types: Collection[str]) -> Node | None:
    return next((outer for outer in ancestors(node) if outer.type in types), None)


def holds(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


@cache
def _language(grammar: str) -> Language:
    from tree_sitter_language_pack import get_language

    return get_language(cast(Any, grammar))


def _damage(root: Node) -> int:
    total, pending = 0, [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            total += 1 + node.end_byte - node.start_byte
        elif node.has_error:
            total += 1
            pending += node.children
    return total
