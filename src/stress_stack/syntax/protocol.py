"""What the stages may ask about source text, in any language."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import (
    Cases,
    Check,
    Choice,
    Example,
    Graph,
    LiteralValue,
    Mutant,
    Symbol,
    TestDefinition,
    TestPart,
    Vocabulary,
)


@dataclass(frozen=True)
class Scaffold:
    """Empty definitions that let a change's tests load before the change is made."""

    edits: dict[str, bytes]
    symbols: tuple[Symbol, ...]
    """What was declared, as the change itself defines it."""


@dataclass(frozen=True)
class TestRemoval:
    """What to take out of one file of tests."""

    __test__ = False

    tests: tuple[TestDefinition, ...]
    parts: tuple[TestPart, ...]
    staying: frozenset[int]
    """A line of each test that stays."""
    used_elsewhere: frozenset[str]
    """The words in the other test files. A helper that they may use is kept."""


@dataclass(frozen=True)
class TestCopy:
    """A copy of a test with other values."""

    __test__ = False

    test: TestDefinition
    part: TestPart | None
    """The one part that it keeps. With None it keeps them all."""
    values: Mapping[LiteralValue, str]


class Syntax(Protocol):
    """Reading and editing source text. Nothing here runs it.

    An edit leaves every other byte as it was. Text that does not parse is no error: it has fewer
    symbols, and no mutants.
    """

    def outline(self, path: str, source: bytes) -> tuple[Symbol, ...]:
        """Classes, functions and methods in source order; not those local to a function."""

    def graph(self, files: Files, layout: Layout) -> Graph: ...

    def code_lines(self, source: bytes, among: frozenset[int] | None = None) -> frozenset[int]:
        """The lines that hold code: not blank, a comment, documentation or an import."""

    def is_equivalent(self, before: bytes, after: bytes) -> bool:
        """Whether two versions differ only in layout, comments, documentation or type hints."""

    def vocabulary(self, source: bytes, lines: Collection[int] | None = None) -> Vocabulary: ...

    def checks(self, source: bytes, line: int) -> tuple[Check, ...]:
        """The checks of the test that holds `line`, in order."""

    def example(self, source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
        """The statements at `lines` of one test, with what they need in order to be understood."""

    def test_at(self, source: bytes, line: int) -> TestDefinition | None:
        """The test that holds `line`. With 0, the whole file taken as one test."""

    def values(self, source: bytes) -> tuple[LiteralValue, ...]:
        """The numbers and strings in a file of tests, in order."""

    def without_tests(self, path: str, source: bytes, removal: TestRemoval) -> bytes:
        """The groups, helpers and tables that were there only for these tests go with them."""

    def can_copy(self, source: bytes, test: TestDefinition) -> bool:
        """Whether a copy under another name would be run as a test of its own."""

    def with_copies(self, source: bytes, copies: Sequence[TestCopy]) -> tuple[bytes, list[range]]:
        """The file with each copy after its original, and the lines that each copy takes."""

    def choices(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Choice, ...]:
        """The texts, numbers, exception types and orders that these lines of code settle on."""

    def remove(self, source: bytes, symbols: Sequence[Symbol]) -> bytes:
        """Delete these definitions of one file, with their documentation."""

    def cut(self, source: bytes, symbol: Symbol) -> bytes:
        """Replace a body by one that fails when called. Signature and documentation stay."""

    def trivial_bodies(self, source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
        """For each way of doing no work, by its description: the file with such bodies."""

    def mutants(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Mutant, ...]:
        """Small faults on these lines, each of which still compiles."""

    def scaffold(
        self, before: Files, after: Files, layout: Layout, tests: Sequence[str]
    ) -> Scaffold:
        """Declare in `before` the new names that the files `tests` of `after` need to load."""

    def paraphrase(self, before: Files, after: Files, paths: Sequence[str]) -> dict[str, bytes]:
        """Another correct solution, as edits to `after`; empty if there is nothing to vary.

        What changed in the source files `paths` is reformatted, and its locals and new private
        names are renamed. Every line keeps its number.
        """


@dataclass(frozen=True)
class InlinePart:
    """Whole lines of a source file that are tests, or that only tests use."""

    start: int
    end: int
    example: str = ""
    """Its code, if it is an example in documentation."""

    @property
    def lines(self) -> range:
        return range(self.start, self.end + 1)


class InlineTests(Protocol):
    """For a language whose tests may sit inside its source files.

    The stages keep these parts out of every fix. For each source file, a verifier lays what
    `carried` gives at `INLINE_TESTS/<path>.json`. The test runner then runs those tests in place
    of the file's own, and reports their lines as they were in the file that they came from.
    """

    def parts(self, source: bytes) -> tuple[InlinePart, ...]: ...

    def carried(self, source: bytes) -> bytes:
        """The file's tests, and none of its other code."""

    def graft(self, code: bytes, tests: bytes) -> bytes:
        """The file `code`, with the tests of the file `tests`. Its documentation stays."""
