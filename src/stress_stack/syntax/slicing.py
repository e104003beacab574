"""Finding the checks in a test, and slicing it down to the statements that one of them needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.domain.symbols import Span
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed


class TestCode(ABC):
    """The statements of one test. A subclass says what they mean in its language."""

    __test__ = False

    def __init__(self, parsed: Parsed, body: list[Node]) -> None:
        self.parsed = parsed
        self.body = body

    def checks(self) -> Iterator[Node]:
        """The statements that can fail the test. A table counts, as a new row is a new check."""
        pending = self.body[::-1]
        while pending:
            node = pending.pop()
            if self.has_check(node):
                inner = self.inner(node)
                if inner is None or self.is_loop(node):
                    yield node
                pending += reversed(inner or [])
            elif self.is_table(node):
                yield node

    def path(self, line: int) -> list[Node]:
        """The statements around a line, from the outermost to the one that is shown whole."""
        path: list[Node] = []
        around = self.body
        while node := self.holding(around, line):
            path.append(node)
            around = self.inner(node) or []
        return path

    @abstractmethod
    def has_check(self, node: Node) -> bool: ...

    @abstractmethod
    def inner(self, node: Node) -> list[Node] | None:
        """The statements inside this one, if some can be shown under its header without others."""

    @abstractmethod
    def holding(self, statements: list[Node], line: int) -> Node | None:
        """The one of these statements that is on a line."""

    @abstractmethod
    def shape(self, check: Node) -> str:
        """Its text without its literal values."""

    @abstractmethod
    def span(self) -> Span:
        """Its offsets, with its decorators or attributes."""

    @abstractmethod
    def tables(self) -> list[Node]:
        """The lists whose rows it checks one by one. One may be declared outside it."""

    @abstractmethod
    def groups(self) -> list[Node]:
        """The statements around it that must not be left without a test, the outermost first."""

    @abstractmethod
    def renaming(self, number: int) -> list[Edit]:
        """The edits that give a copy a name of its own. With none, it can't be copied."""

    def lines(self, node: Node) -> range:
        return self.parsed.lines(node)

    def is_loop(self, node: Node) -> bool:
        """Whether it has rows in its header, and so is a check apart from those inside it."""
        return False

    def is_table(self, node: Node) -> bool:
        """Whether it declares rows that the test's checks go through."""
        return False


def table_rows(table: Node) -> list[Span]:
    """The span of each row, with its comma. In a Rust macro a row is any number of tokens."""
    rows: list[Span] = []
    is_open = False
    for node in table.children[1:-1]:
        if node.type not in COMMENTS:
            rows.append((rows.pop()[0] if is_open else node.start_byte, node.end_byte))
            is_open = node.type != ","
    return rows


@dataclass(frozen=True, kw_only=True)
class SliceStep:
    """One statement before a check, or the header of a block around the check."""

    reads: frozenset[str]
    binds: frozenset[str] = frozenset()
    is_certain: bool = True
    """Whether it binds its names every time, so that their earlier values don't matter."""
    is_header: bool = False
    """Whether all that follows is inside it, so that it is always shown."""


def backward_slice[S: SliceStep](
    steps: Sequence[S], wanted: Iterable[str], may_change: Callable[[S, set[str]], bool]
) -> tuple[list[S], set[str]]:
    """The steps that give the names `wanted` their values, and the names that are left unbound.

    `may_change` says whether a step could alter one of some names without binding it.
    """
    kept, missing = [], set(wanted)
    for step in reversed(steps):
        if step.is_header or step.binds & missing or may_change(step, missing):
            kept.append(step)
            if step.is_certain:
                missing -= step.binds
            missing |= step.reads
    return kept[::-1], missing
