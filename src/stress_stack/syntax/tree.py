"""Parsing with any tree-sitter grammar, walks over the tree, and edits by byte offset."""

import re
from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import Any, cast

from tree_sitter import Language, Node, Parser, Tree

COMMENTS = frozenset({"comment", "line_comment", "block_comment", "hash_bang_line", "shebang"})
LAYOUT = COMMENTS | {"line_continuation"}
"""The named nodes that may stand anywhere and mean nothing."""
_BLANK_LINES = re.compile(rb"(?:[ \t]*\r?\n)+")
_INDENT = re.compile(rb"(?:[ \t]*\f)*([ \t]*)")


@dataclass(frozen=True, eq=False)
class Parsed:
    """A file's bytes with their syntax tree. Offsets count bytes, and lines count from 1.

    Read text and lines from here and never from a node, because the parser may have been given a
    masked copy of the file.
    """

    source: bytes
    encoding: str
    tree: Tree

    @property
    def root(self) -> Node:
        return self.tree.root_node

    @property
    def broken(self) -> bool:
        return self.root.has_error

    @property
    def top(self) -> int:
        """Where the text begins, after any byte order mark."""
        return len(BOM_UTF8) if self.source.startswith(BOM_UTF8) else 0

    @property
    def newline(self) -> bytes:
        return b"\r\n" if self.source[: self.next_line(0)].endswith(b"\r\n") else b"\n"

    @cached_property
    def line_starts(self) -> tuple[int, ...]:
        return (0, *(found.end() for found in re.finditer(b"\n", self.source)))

    def raw(self, node: Node) -> bytes:
        return self.source[node.start_byte : node.end_byte]

    def text(self, node: Node | None) -> str:
        return "" if node is None else self.between(node.start_byte, node.end_byte)

    def field(self, node: Node, name: str) -> str:
        return self.text(node.child_by_field_name(name))

    def between(self, start: int, end: int) -> str:
        return self.source[start:end].decode(self.encoding, "replace")

    def encode(self, text: str, errors: str = "replace") -> bytes:
        """The text in this file's encoding, with this file's line ends."""
        plain = text.replace("\r\n", "\n").encode(self.encoding, errors)
        return plain.replace(b"\n", self.newline)

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def lines(self, node: Node) -> range:
        last = max(node.start_byte, node.end_byte - 1)
        return range(self.line(node.start_byte), self.line(last) + 1)

    def line_start(self, offset: int) -> int:
        return max(self.line_starts[self.line(offset) - 1], self.top)

    def line_end(self, offset: int) -> int:
        """Where the line's terminator begins."""
        end = self.source.find(b"\n", offset)
        if end < 0:
            return len(self.source)
        return end - 1 if end > offset and self.source[end - 1] == ord("\r") else end

    def next_line(self, offset: int) -> int:
        return self.source.find(b"\n", offset) + 1 or len(self.source)

    def indent(self, offset: int) -> str:
        """The indentation of the line. A form feed resets the column."""
        found = _INDENT.match(self.source, self.line_start(offset))
        return found[1].decode() if found else ""

    def begins_line(self, offset: int) -> bool:
        return not self.source[self.line_start(offset) : offset].strip()

    def touching(self, lines: Collection[int] | None) -> Callable[[Node], bool]:
        """A test of whether a node is on one of these lines. None stands for every line."""
        if lines is None:
            return lambda node: True
        bounds = (*self.line_starts, len(self.source) + 2)
        wanted = sorted(line for line in lines if 0 < line < len(bounds))
        starts, ends = [bounds[n - 1] for n in wanted], [bounds[n] for n in wanted]

        def touches(node: Node) -> bool:
            start, end = node.byte_range
            at = bisect_right(ends, start)
            return at < len(ends) and (starts[at] < end or starts[at] <= start)

        return touches


@dataclass(frozen=True, order=True)
class Edit:
    """The bytes from `start` up to `end` give way to `text`."""

    start: int
    end: int
    text: bytes


class Spans[T]:
    """Values that each apply between two offsets. The spans may nest."""

    def __init__(self, spans: Iterable[tuple[int, int, T]]) -> None:
        self._spans = sorted(spans, key=lambda span: (span[0], -span[1]))
        self._starts = [span[0] for span in self._spans]
        self._outer: list[int] = []
        for index, (_, end, _) in enumerate(self._spans):
            self._outer.append(self._reaching(index - 1, end))

    def at(self, offset: int) -> T | None:
        """The value of the innermost span around this offset."""
        index = self._reaching(bisect_right(self._starts, offset) - 1, offset)
        return None if index < 0 else self._spans[index][2]

    def _reaching(self, index: int, offset: int) -> int:
        while index >= 0 and self._spans[index][1] <= offset:
            index = self._outer[index]
        return index


def parse(
    source: bytes, grammars: Sequence[str], mask: Callable[[bytes], bytes] | None = None
) -> Parsed:
    """Parse with the first grammar that finds no error, or else with the one that does best.

    `mask` may respell what the grammars misread. It must keep every byte offset.
    """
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
        trees[grammar] = syntax_tree(grammar, seen)
        if not trees[grammar].root_node.has_error:
            break
    best = min(trees, key=lambda grammar: _damage(trees[grammar].root_node))
    return Parsed(source, encoding, trees[best])


def parser(
    *grammars: str, mask: Callable[[bytes], bytes] | None = None
) -> Callable[[bytes], Parsed]:
    """`parse` for one language, with a cache, since the stages ask about a file many times."""
    return lru_cache(maxsize=64)(partial(parse, grammars=grammars, mask=mask))


def syntax_tree(grammar: str, text: bytes) -> Tree:
    # A parser holds state, so threads can't share one.
    return Parser(_language(grammar)).parse(text)


def spliced(source: bytes, edits: Iterable[Edit]) -> bytes:
    """Apply edits. Insertions at one offset keep their order; an edit inside another is dropped."""
    pieces, at = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= at:
            pieces += [source[at : edit.start], edit.text]
            at = edit.end
    return b"".join([*pieces, source[at:]])


def removal(parsed: Parsed, start: int, end: int) -> Edit:
    """Remove a span, with its whole lines if they hold nothing else but a closing comment."""
    after = parsed.next_line(end - 1)
    rest = parsed.source[end:after].strip()
    if parsed.begins_line(start) and re.fullmatch(rb"|//.*|/\*(?:(?!\*/).)*\*/", rest):
        return Edit(parsed.line_start(start), after, b"")
    return Edit(start, end, b"")


def block_removal(parsed: Parsed, start: int, end: int) -> Edit:
    """As `removal`, with the blank lines that set it apart, so that no gap shows where it was."""
    edit = removal(parsed, start, end)
    if not parsed.begins_line(start) or edit.start != parsed.line_start(start):
        return edit
    above = len(parsed.source[: edit.start].rstrip())
    is_first = not above or parsed.source[above - 1] in b"{:"
    if is_first:
        below = _BLANK_LINES.match(parsed.source, edit.end)
        return Edit(edit.start, below.end() if below else edit.end, b"")
    is_joined = parsed.source[edit.end : parsed.next_line(edit.end)].strip(b" \t\r\n});")
    return edit if is_joined else Edit(parsed.next_line(above), edit.end, b"")


def without(source: bytes, removals: Iterable[Edit]) -> bytes:
    """Apply edits as `spliced` does, but join the removals that overlap."""
    joined: list[Edit] = []
    for edit in sorted(removals):
        if joined and edit.start < joined[-1].end:
            last = joined.pop()
            edit = Edit(last.start, max(last.end, edit.end), last.text)
        joined.append(edit)
    return spliced(source, joined)


def walk(node: Node, skip: Collection[str] = ()) -> Iterator[Node]:
    """Named nodes in source order. Nodes of the types in `skip` are given but not entered.

    It does not recurse, because code may nest without limit.
    """
    pending = [node]
    while pending:
        each = pending.pop()
        yield each
        if each.type not in skip or each is node:
            pending += reversed(each.named_children)


def parts(node: Node | None) -> list[Node]:
    """The children that are neither punctuation nor comments."""
    return [] if node is None else [n for n in node.named_children if n.type not in LAYOUT]


def child(node: Node | None, *types: str) -> Node | None:
    return next((n for n in node.children if n.type in types), None) if node else None


def attributes_above(node: Node) -> list[Node]:
    """In Rust they stand beside an item, and not in it. The topmost is first."""
    found: list[Node] = []
    while (before := node.prev_named_sibling) and before.type == "attribute_item":
        found.insert(0, node := before)
    return found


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
    # Imported here so that commands which parse nothing do not load the pack.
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
