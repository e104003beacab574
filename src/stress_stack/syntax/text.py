"""Source bytes with their syntax tree."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node, Tree


@dataclass(frozen=True, eq=False)
class SourceText:
    """Text and lines come from here, never from a node: the tree may be of a masked copy."""

    source: bytes
    encoding: str
    tree: Tree

    @cached_property
    def line_starts(self) -> tuple[int, ...]:
        return (0, *(found.end() for found in re.finditer(b"\n", self.source)))

    @property
    def root(self) -> Node:
        return self.tree.root_node

    @property
    def broken(self) -> bool:
        return self.root.has_error

    @property
    def newline(self) -> bytes:
        return b"\r\n" if self.source[: self.next_line(0)].endswith(b"\r\n") else b"\n"

    def raw(self, node: Node) -> bytes:
        return self.source[node.start_byte : node.end_byte]

    def text(self, node: Node | None) -> str:
        return "" if node is None else self.between(node.start_byte, node.end_byte)

    def field(self, node: Node, name: str) -> str:
        return self.text(node.child_by_field_name(name))

    def between(self, start: int, end: int) -> str:
        return self.source[start:end].decode(self.encoding, "replace")

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def lines(self, node: Node) -> range:
        last = max(node.start_byte, node.end_byte - 1)
        return range(self.line(node.start_byte), self.line(last) + 1)

    def next_line(self, offset: int) -> int:
        return self.source.find(b"\n", offset) + 1 or len(self.source)
