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


type Span = tuple[int, int]
"""The offsets of some bytes of a file: the first, and the one after the last."""


@dataclass(frozen=True)
class LiteralValue:
    """A number, or a piece of a string's own text, as it is written."""

    span: Span
    text: str
    is_number: bool


@dataclass(frozen=True)
class TestPart:
    """An assertion, or a row of a table, that can be taken out of its test."""

    __test__ = False

    span: Span
    first_line: int
    last_line: int
    shape: str
    """As a `Check`'s. The rows of one table share a shape."""
    values: tuple[LiteralValue, ...]

    @property
    def lines(self) -> range:
        return range(self.first_line, self.last_line + 1)


@dataclass(frozen=True)
class TestDefinition:
    """The code of one test, or of all the tests that one table or loop makes."""

    __test__ = False

    span: Span
    first_line: int
    last_line: int
    parts: tuple[TestPart, ...]
    has_rows: bool
    """Its parts are the rows of a table, which may be declared outside its span."""
    set_up: tuple[LiteralValue, ...]
    """Its values that are in none of its parts. Titles and failure messages are no values."""
    statements: tuple[int, ...]
    """The first line of each statement in its body."""
    is_whole_file: bool = False
    """It stands for a program that is one test. Only its parts can be taken out."""

    @property
    def lines(self) -> frozenset[int]:
        own = range(self.first_line, self.last_line + 1)
        return frozenset(own).union(*(part.lines for part in self.parts))


class ChoiceKind(StrEnum):
    MESSAGE = "message"  # a text in prose
    ERROR = "error"  # the type of an exception
    NUMBER = "number"
    TEXT = "text"  # a key, a separator, a format or a pattern
    ORDER = "order"
    PRECEDENCE = "precedence"  # which of two rules wins where both apply
    CONDITION = "condition"  # a branch within an expression, which coverage of lines can't see


@dataclass(frozen=True)
class Choice:
    """Something in code that its author might have chosen otherwise, and that can't be deduced."""

    kind: ChoiceKind
    value: str
    """As it would be told to a solver. An order has none."""
    words: tuple[str, ...]
    """The pieces of it that a test may spell out."""
    variation: Mutant
    """The same code with another choice."""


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
