"""What a back end's name resolver is given, and the terms in which it answers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, cast

from tree_sitter import Node

from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import EdgeKind, Symbol
from stress_stack.syntax.definitions import Binding, Definition
from stress_stack.syntax.tree import Parsed, Spans, walk


class IndexedFile:
    """One file as a resolver sees it: its symbols, its nodes by type, and its local names."""

    def __init__(self, path: str, parsed: Parsed, definitions: Sequence[Definition]) -> None:
        self.path = path
        self.parsed = parsed
        self.symbols = {each.node.byte_range: each.symbol(path, parsed) for each in definitions}
        """By the offsets of their nodes."""
        self._holders = Spans(
            (*each.span, self.symbols[each.node.byte_range].id) for each in definitions
        )
        self._nodes: dict[str, list[Node]] = defaultdict(list)
        self._locals: dict[str, Spans[Node]] = {}

    def index(
        self, types: Collection[str], bindings: Callable[[Parsed, Node], Iterable[Binding]]
    ) -> None:
        """Gather, in one walk, the nodes of these types for `nodes` and the names for `local`."""
        found: dict[str, list[tuple[int, int, Node]]] = defaultdict(list)
        for node in walk(self.parsed.root):
            if node.type in types:
                self._nodes[node.type].append(node)
            for each in bindings(self.parsed, node) if node.child_count else ():
                found[self.parsed.text(each.node)].append((each.start, each.end, each.node))
        self._locals = {name: Spans(spans) for name, spans in found.items()}

    def nodes(self, *types: str) -> list[Node]:
        """The indexed nodes of these types, each after the nodes inside it and those above it."""
        found = (node for kind in types for node in self._nodes.get(kind, ()))
        return sorted(found, key=lambda node: (node.end_byte, -node.start_byte))

    def local(self, name: Node) -> Node | None:
        """The name in the declaration that this name refers to, if one is in scope."""
        spans = self._locals.get(self.parsed.text(name))
        return spans.at(name.start_byte) if spans else None

    def holder(self, node: Node) -> str:
        """The id of the innermost symbol around it, or else the file's path."""
        return self._holders.at(node.start_byte) or self.path


@dataclass(frozen=True)
class Declaration:
    """Something that the project declares."""

    unit: IndexedFile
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
    """Why a name leads to nothing that the project declares. The graph counts these by reason."""

    reason: str
    name: str = ""
    """The dotted name of a builtin or of an outside thing, if the resolver keeps track of it."""

    @property
    def is_foreign(self) -> bool:
        return self.reason in (BUILTIN.reason, OUTSIDE.reason)

    def named(self, name: str) -> "Unknown":
        return Unknown(self.reason, name)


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
    """One import, call or base type, and what it leads to."""

    kind: EdgeKind
    node: Node
    """The edge is on the line where this begins."""
    target: Declaration | Symbol | IndexedFile | Unknown
    heir: Declaration | None = None
    """The type that inherits. If another file declares it, the edge is on its first line."""


class Resolver(ABC):
    """Follows the names of one tree. Where it can't be sure, it gives a reason and no guess."""

    indexed: ClassVar[frozenset[str]] = frozenset()
    """The node types that it asks a file for. If there are none, files are not indexed at all."""

    @abstractmethod
    def __init__(self, units: Mapping[str, IndexedFile], files: Files, layout: Layout) -> None:
        """`units` are what `read` made of the language's own files, by path."""

    @abstractmethod
    def references(self, unit: IndexedFile) -> Iterator[Reference]: ...

    @classmethod
    def read(cls, path: str, parsed: Parsed, definitions: Sequence[Definition]) -> IndexedFile:
        unit = IndexedFile(path, parsed, definitions)
        if cls.indexed:
            unit.index(cls.indexed, cls.bindings)
        return unit

    @staticmethod
    def bindings(parsed: Parsed, node: Node) -> Iterable[Binding]:
        """Every name that this node declares for a part of its file."""
        return ()

    def completed(self, unit: IndexedFile, span: tuple[int, int]) -> Symbol:
        """A symbol, with what other files say of it, such as the docs above its prototype."""
        return unit.symbols[span]


class Memoizing:
    """A base for classes that have `inferred` methods. It holds their answers."""

    max_depth: ClassVar[int] = 80

    def __init__(self) -> None:
        self.answers: dict[Hashable, object] = {}
        self.depth = 0


def inferred[F: Callable[..., object]](method: F) -> F:
    """Remember each answer. One that depends on itself or on too long a chain is `COMPUTED`."""

    @wraps(method)
    def ask(self: Memoizing, *question: Any, **options: Any) -> object:
        key = (method, *question, *options.items())
        if key not in self.answers:
            if self.depth >= self.max_depth:
                return COMPUTED
            self.answers[key] = COMPUTED
            self.depth += 1
            try:
                self.answers[key] = method(self, *question, **options)
            finally:
                self.depth -= 1
        return self.answers[key]

    return cast(F, ask)


def memoized[S, *Q, R](method: Callable[[S, *Q], R]) -> Callable[[S, *Q], R]:
    """Cache a method's results on its object.

    `cache(self.method)` would make a reference cycle, and so keep every syntax tree in memory.
    """
    place = f"_answers_of_{method.__name__}"

    @wraps(method)
    def ask(self: S, /, *question: *Q) -> R:
        answers: dict[tuple[*Q], R] = vars(self).setdefault(place, {})
        if question not in answers:
            answers[question] = method(self, *question)
        return answers[question]

    return ask


def only[T](found: Iterable[T], otherwise: Unknown = MISSING) -> T | Unknown:
    """The one distinct item. Several are `AMBIGUOUS`, and none gives `otherwise`."""
    distinct = set(found)
    return AMBIGUOUS if len(distinct) > 1 else distinct.pop() if distinct else otherwise


def member_of_unknown(owner: object) -> Unknown:
    """A member of something foreign is foreign too. Any other owner is a dynamic receiver."""
    return owner if isinstance(owner, Unknown) and owner.is_foreign else RECEIVER
