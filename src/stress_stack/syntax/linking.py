"""What a language must work out for the graph, and the terms in which it answers."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, cast

from tree_sitter import Node

from stress_stack.domain.files import Files
from stress_stack.domain.symbols import EdgeKind, Symbol
from stress_stack.syntax.dialect import Binding
from stress_stack.syntax.tree import Parsed
from stress_stack.syntax.units import Unit

_DEEPEST = 80


@dataclass(frozen=True)
class Item:
    """Something that the project declares."""

    unit: Unit
    node: Node

    @property
    def kind(self) -> str:
        return self.node.type

    @property
    def symbol(self) -> Symbol | None:
        return self.unit.symbols.get(self.node.byte_range)

    def part(self, field: str) -> Node | None:
        return self.node.child_by_field_name(field)


@dataclass(frozen=True)
class Unknown:
    reason: str


BUILTIN = Unknown("builtin")
OUTSIDE = Unknown("outside the project")
RECEIVER = Unknown("dynamic receiver")
COMPUTED = Unknown("computed value")
MISSING = Unknown("no definition found")
LOCAL = Unknown("local definition")
AMBIGUOUS = Unknown("ambiguous name")
MACRO = Unknown("macro")


@dataclass(frozen=True)
class Reference:
    kind: EdgeKind
    node: Node
    """The edge is on the line where this begins."""
    target: Item | Unit | Unknown
    heir: Item | None = None
    """The type that inherits. If another file declares it, the edge is on its first line."""


class Linker:
    """Follows the names of one tree. Where it can't be sure, it gives a reason and no guess."""

    kept: ClassVar[frozenset[str]] = frozenset()
    """The types of node that it asks a unit for."""

    def __init__(self, units: Mapping[str, Unit], files: Files) -> None:
        pass

    @staticmethod
    def bindings(parsed: Parsed, node: Node) -> Iterable[Binding]:
        """Every name that this node declares for a part of its file."""
        return ()

    def references(self, unit: Unit) -> Iterator[Reference]:
        return iter(())

    @staticmethod
    def reread(parsed: Parsed) -> Parsed:
        """The tree to follow names in. Its offsets are those of `parsed`."""
        return parsed

    def completed(self, unit: Unit, span: tuple[int, int]) -> Symbol:
        """A symbol, with what other files say of it."""
        return unit.symbols[span]


class Resolver:
    """Holds the answers of its `settled` methods."""

    def __init__(self) -> None:
        self.answers: dict[Hashable, object] = {}
        self.depth = 0


def settled[F: Callable[..., object]](method: F) -> F:
    """Asked once for each question. One that leads back to itself, or too deep, is `COMPUTED`."""

    @wraps(method)
    def ask(self: Resolver, *question: Any, **options: Any) -> object:
        key = (method, *question, *options.items())
        if key not in self.answers:
            if self.depth >= _DEEPEST:
                return COMPUTED
            self.answers[key] = COMPUTED
            self.depth += 1
            try:
                self.answers[key] = method(self, *question, **options)
            finally:
                self.depth -= 1
        return self.answers[key]

    return cast(F, ask)


def remembered[S, *Q, R](method: Callable[[S, *Q], R]) -> Callable[[S, *Q], R]:
    """`cache(self.method)` would make a cycle, and keep every syntax tree in memory."""
    place = f"_answers_of_{method.__name__}"

    @wraps(method)
    def ask(self: S, /, *question: *Q) -> R:
        answers: dict[tuple[*Q], R] = vars(self).setdefault(place, {})
        if question not in answers:
            answers[question] = method(self, *question)
        return answers[question]

    return ask


def only[T](found: Iterable[T], otherwise: Unknown = MISSING) -> T | Unknown:
    """The one meaning of a name."""
    distinct = set(found)
    return AMBIGUOUS if len(distinct) > 1 else distinct.pop() if distinct else otherwise


def member_of_unknown(owner: object) -> Unknown:
    return owner if isinstance(owner, Unknown) and owner in (OUTSIDE, BUILTIN) else RECEIVER


def text_of(files: Files, path: str) -> str:
    return files.get(path, b"").decode("utf-8-sig", "replace")
