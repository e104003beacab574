"""What the engine must be told about a language."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from tree_sitter import Node

from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.habits import Habits
from stress_stack.syntax.items import Items
from stress_stack.syntax.tree import Edit, Parsed

if TYPE_CHECKING:
    from stress_stack.syntax.linking import Linker


@dataclass(frozen=True)
class Definition:
    name: str
    """Qualified within its file."""
    kind: SymbolKind
    node: Node
    """The function or the type itself."""
    start: int
    """The offset of its first attribute, `export` or `template`, if it has one."""
    body: Node | None
    doc: str
    public: bool
    mark: str = ""
    """What tells it from a namesake: a trait, `setter`, the types of its parameters."""
    is_test: bool = False


@dataclass(frozen=True)
class Binding:
    """A local name, and the offsets between which it can be seen."""

    node: Node
    start: int
    end: int
    is_parameter: bool = False


class Way(StrEnum):
    """How a body can do no work."""

    ZERO = "return nothing, zero or an empty value"
    ONE = "return true or one"
    ECHO = "return an argument"


@dataclass(frozen=True)
class Stubs:
    """Bodies, as lists of statements. Each function takes the file's path first."""

    failing: Callable[[str, Parsed, Definition], list[str]]
    trivial: Callable[[str, Parsed, Definition], dict[Way, list[str]]]
    settle: Callable[[str, Parsed, Parsed], Iterable[Edit]]
    """Given a file before and after it lost code: the edits that keep the latter compiling."""
    step: str = "    "
    """One level of indentation, where the file does not show it."""


@dataclass(frozen=True)
class Faults:
    """What mutants need beyond the node types that the grammars share."""

    is_fixed: Callable[[Parsed, Node], bool]
    """Whether a change inside this node would not compile, or could not be seen."""
    emptied: Callable[[str, Parsed, Node], Iterable[tuple[Node, str]]]
    """The values that this node returns, each with the zero of its type. The path comes first."""
    opposites: tuple[tuple[str, str], ...]
    """Pairs of library functions that have one signature."""
    narrows: Callable[[str, Parsed, Node], bool] = field(default=lambda path, parsed, node: False)
    """Whether a type checker relies on this condition or statement. Its parts may still change."""


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    suffixes: tuple[str, ...]
    parse: Callable[[bytes], Parsed]
    definitions: Callable[[Parsed], Iterable[Definition]]
    """In source order. Use `outline.definitions`, which tells namesakes apart."""
    bindings: Callable[[Parsed, Node], Iterable[Binding]]
    """The local names that this one node declares."""
    stubs: Stubs
    faults: Faults
    items: Items
    strings: frozenset[str]
    """Node types, as are the other sets."""
    declarers: frozenset[str]
    """Their `name` or `declarator` is declared, not used."""
    is_import: Callable[[Parsed, Node], bool]
    habits: Habits = field(default_factory=Habits)
    linker: "type[Linker] | None" = None
    optional_semicolons: bool = False
    variables: frozenset[str] = frozenset({"identifier"})
    """The names that may refer to a local."""
    is_member: Callable[[Parsed, Node], bool] = field(default=lambda parsed, node: False)
    """Whether one of `variables` is here a part of something else, as in `a::name`."""
    is_hint: Callable[[Parsed, Node], bool] = field(default=lambda parsed, node: False)
    """Whether it is erased before the code runs."""
    is_directive: Callable[[Parsed, Node], bool] = field(default=lambda parsed, node: False)
    """Whether a comment steers the compiler."""
    test_spans: Callable[[Parsed], Iterable[tuple[int, int]]] = field(default=lambda parsed: ())
    """The offsets of code that is compiled only for tests."""
