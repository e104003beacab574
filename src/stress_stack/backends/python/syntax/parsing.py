"""Parsing Python, in any encoding, and edits by offset."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from tree_sitter import Language, Node, Parser
from tree_sitter_language_pack import get_language

from stress_stack.backends.python.syntax.masks import masked, repaired
from stress_stack.syntax.text import SourceText

_CODING = re.compile(rb"(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_INDENT = re.compile(rb"[ \t\f]*")


@dataclass(frozen=True, eq=False)
class Parsed(SourceText):
    def line_start(self, offset: int) -> int:
        return self.line_starts[self.line(offset) - 1]

    def line_end(self, offset: int) -> int:
        """Where the line's terminator begins."""
        end = self.source.find(b"\n", offset)
        if end < 0:
            return len(self.source)
        return end - 1 if end > offset and self.source[end - 1] == ord("\r") else end

    def indent(self, offset: int) -> bytes:
        found = _INDENT.match(self.source, self.line_start(offset))
        return found[0].rpartition(b"\f")[2] if found else b""

    def starts_line(self, node: Node) -> bool:
        lead = self.source[self.line_start(node.start_byte) : node.start_byte]
        return not lead.removeprefix(codecs.BOM_UTF8).strip()


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    replacement: bytes


def spliced(source: bytes, edits: Iterable[Edit]) -> bytes:
    """The edits must not overlap."""
    pieces, at = [], 0
    for edit in sorted(edits):
        pieces += [source[at : edit.start], edit.replacement]
        at = edit.end
    return b"".join([*pieces, source[at:]])


@lru_cache(maxsize=32)
def parse(source: bytes) -> Parsed:
    encoding = _encoding(source)
    readable = masked(source, encoding)
    # A parser holds state, so threads can't share one.
    parser = Parser(_grammar())
    tree = parser.parse(readable)
    if tree.root_node.has_error and (second := repaired(readable)) != readable:
        retry = parser.parse(second)
        tree = tree if retry.root_node.has_error else retry
    return Parsed(source, encoding, tree)


@cache
def _grammar() -> Language:
    return get_language("python")


def _encoding(source: bytes) -> str:
    declared = _CODING.match(source)
    for name in (declared[1].decode() if declared else "utf-8", "utf-8"):
        try:
            source.decode(name)
            if "def ".encode(name) == b"def ":
                return codecs.lookup(name).name
        except (LookupError, ValueError):
            continue
    return "latin-1"
