"""One file as the graph sees it: its symbols, its nodes by type, and what each name refers to."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from tree_sitter import Node

from stress_stack.domain.symbols import Symbol
from stress_stack.syntax.dialect import Binding
from stress_stack.syntax.tree import Parsed, walk

type Binder = Callable[[Parsed, Node], Iterable[Binding]]


class Spans[T]:
    """Values that each hold between two offsets."""

    def __init__(self, spans: Iterable[tuple[int, int, T]]) -> None:
        self._spans = sorted(spans, key=lambda span: (span[0], -span[1]))
        self._starts = [span[0] for span in self._spans]
        self._outer: list[int] = []
        for index, (_, end, _) in enumerate(self._spans):
            self._outer.append(self._reaching(index - 1, end))

    def at(self, offset: int) -> T | None:
        """The innermost."""
        index = self._reaching(bisect_right(self._starts, offset) - 1, offset)
        return None if index < 0 else self._spans[index][2]

    def _reaching(self, index: int, offset: int) -> int:
        while index >= 0 and self._spans[index][1] <= offset:
            index = self._outer[index]
        return index


class Unit:
    def __init__(
        self,
        path: str,
        parsed: Parsed,
        symbols: dict[tuple[int, int], Symbol],
        binder: Binder,
        kept: Collection[str],
    ) -> None:
        """`symbols` are by the offsets of their nodes; `kept` are the types that `nodes` gives."""
        self.path = path
        self.parsed = parsed
        self.symbols = symbols
        self._nodes: dict[str, list[Node]] = defaultdict(list)
        found: dict[str, list[tuple[int, int, Node]]] = defaultdict(list)
        for node in walk(parsed.root):
            if node.type in kept:
                self._nodes[node.type].append(node)
            for each in binder(parsed, node) if node.child_count else ():
                found[parsed.text(each.node)].append((each.start, each.end, each.node))
        self._locals = {name: Spans(spans) for name, spans in found.items()}

    def nodes(self, *types: str) -> list[Node]:
        """Each after those inside it, and after those above it."""
        found = (node for kind in types for node in self._nodes.get(kind, ()))
        return sorted(found, key=lambda node: (node.end_byte, -node.start_byte))

    def local(self, name: Node) -> Node | None:
        """The name in the declaration that this one refers to, if that is in sight."""
        spans = self._locals.get(self.parsed.text(name))
        return spans.at(name.start_byte) if spans else None

    def holder(self, node: Node) -> str:
        """The id of the innermost symbol around it, or else the file's path."""
        return self._holders.at(node.start_byte) or self.path

    @cached_property
    def _holders(self) -> Spans[str]:
        return Spans((*span, symbol.id) for span, symbol in self.symbols.items())
