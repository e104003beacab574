"""What the syntax engine reads out of source text, and the edits that it makes to it."""

from dataclasses import dataclass
from enum import StrEnum

from stress_stack.domain.files import Role


class SymbolKind(StrEnum):
    FUNCTION = "function"
    METHOD = "method"
    CLASS = "class"


@dataclass(frozen=True)
class Symbol:
    """A definition. Lines count from 1, and both ends are included."""

    path: str
    name: str
    """Qualified within its file, such as `Parser.feed`. Namesakes get a suffix: `size#setter`."""
    kind: SymbolKind
    start: int
    """The first line, decorators included."""
    body_start: int
    """The first line of code after the signature and the documentation."""
    end: int
    signature: str
    """As written, with decorators, dedented."""
    doc: str
    public: bool

    @property
    def id(self) -> str:
        return f"{self.path}::{self.name}"

    @property
    def shown_name(self) -> str:
        return ".".join(part.partition("#")[0] for part in self.name.split("."))


class EdgeKind(StrEnum):
    CONTAINS = "contains"
    IMPORTS = "imports"
    CALLS = "calls"
    INHERITS = "inherits"


@dataclass(frozen=True)
class Edge:
    """`source` and `target` are each a file's path or a symbol's id; `line` is in the source."""

    kind: EdgeKind
    source: str
    target: str
    line: int


@dataclass(frozen=True)
class SourceFile:
    path: str
    language: str
    role: Role
    lines: int


@dataclass(frozen=True)
class Graph:
    files: tuple[SourceFile, ...]
    symbols: tuple[Symbol, ...]
    edges: tuple[Edge, ...]
    unresolved: tuple[tuple[str, int], ...]
    """The references that gave no edge: each reason, with how often it applied."""


@dataclass(frozen=True)
class Mutant:
    """One deliberate fault: the bytes from `start` up to `end` give way to `replacement`."""

    path: str
    line: int
    description: str
    start: int
    end: int
    replacement: str

    def apply(self, source: bytes) -> bytes:
        return source[: self.start] + self.replacement.encode() + source[self.end :]


@dataclass(frozen=True)
class Check:
    """One statement of a test that can fail it."""

    start: int
    end: int
    shape: str
    """Its text without its literal values, so checks that differ only in those share a shape."""


@dataclass(frozen=True)
class Cases:
    """Which rows of a test's table of inputs to show."""

    failing: tuple[int, ...] = (0,)
    """The rows that fail, by their place in the table. They are shown first."""
    lines: frozenset[int] = frozenset()
    """The rows on these lines are shown next."""
    most: int = 1
    """How many rows to show."""


@dataclass(frozen=True)
class Example:
    """Some checks of a test, with the set-up that they need, and no comments or other checks."""

    imports: tuple[str, ...]
    definitions: tuple[str, ...]
    """The helpers and constants of its file that it needs."""
    code: str
    stands_alone: bool
    """Whether it can run as shown. If not, it needs fixtures or helpers that it leaves out."""


@dataclass(frozen=True)
class Vocabulary:
    """The names and the literal text in some code, comments and documentation left out."""

    names: frozenset[str]
    """Every identifier."""
    members: frozenset[str]
    """Those that reach into other code: attributes, keyword arguments and imported names."""
    texts: frozenset[str]
    """String values. A template counts as its literal pieces."""
