"""The one implementation of `Syntax`: the shared operations, run for a dialect."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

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
    Vocabulary,
)
from stress_stack.syntax import test_editing
from stress_stack.syntax.bodies import cut, remove, trivial_bodies
from stress_stack.syntax.checks import test_code
from stress_stack.syntax.choices import choices
from stress_stack.syntax.code_lines import code_lines
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.equivalence import is_equivalent
from stress_stack.syntax.examples import example
from stress_stack.syntax.graph import graph
from stress_stack.syntax.mutants import mutants
from stress_stack.syntax.paraphrase import paraphrase
from stress_stack.syntax.protocol import Scaffold, TestCopy, TestRemoval
from stress_stack.syntax.test_outline import test_at, values_in
from stress_stack.syntax.vocabulary import vocabulary


@dataclass(frozen=True)
class SyntaxEngine:
    """It holds no state, so threads may share one. A grammar is loaded when it is first used."""

    dialect: Dialect

    def outline(self, path: str, source: bytes) -> tuple[Symbol, ...]:
        return _outline(self.dialect, path, source)

    def graph(self, files: Files, layout: Layout) -> Graph:
        return graph(self.dialect, files, layout)

    def code_lines(self, source: bytes, among: frozenset[int] | None = None) -> frozenset[int]:
        return code_lines(self.dialect, source, among)

    def is_equivalent(self, before: bytes, after: bytes) -> bool:
        return is_equivalent(self.dialect, before, after)

    def vocabulary(self, source: bytes, lines: Collection[int] | None = None) -> Vocabulary:
        return vocabulary(self.dialect, source, None if lines is None else frozenset(lines))

    def checks(self, source: bytes, line: int) -> tuple[Check, ...]:
        if (test := test_code(self.dialect, self.dialect.parse(source), line)) is None:
            return ()
        found = ((test.lines(node), test.shape(node)) for node in test.checks())
        return tuple(Check(lines[0], lines[-1], shape) for lines, shape in found)

    def example(self, source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
        write = self.dialect.example or partial(example, self.dialect)
        return write(self.dialect.parse(source), lines, cases)

    def test_at(self, source: bytes, line: int) -> TestDefinition | None:
        return test_at(self.dialect, self.dialect.parse(source), line)

    def values(self, source: bytes) -> tuple[LiteralValue, ...]:
        parsed = self.dialect.parse(source)
        return values_in(self.dialect, parsed, (0, len(source)))

    def without_tests(self, path: str, source: bytes, removal: TestRemoval) -> bytes:
        return test_editing.without_tests(self.dialect, path, self.dialect.parse(source), removal)

    def can_copy(self, source: bytes, test: TestDefinition) -> bool:
        return test_editing.can_copy(self.dialect, self.dialect.parse(source), test)

    def with_copies(self, source: bytes, copies: Sequence[TestCopy]) -> tuple[bytes, list[range]]:
        return test_editing.with_copies(self.dialect, self.dialect.parse(source), copies)

    def choices(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Choice, ...]:
        return choices(self.dialect, path, source, lines)

    def remove(self, source: bytes, symbols: Sequence[Symbol]) -> bytes:
        return remove(self.dialect, source, symbols)

    def cut(self, source: bytes, symbol: Symbol) -> bytes:
        return cut(self.dialect, source, symbol)

    def trivial_bodies(self, source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
        return trivial_bodies(self.dialect, source, symbols)

    def mutants(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Mutant, ...]:
        return mutants(self.dialect, path, source, lines)

    def scaffold(
        self, before: Files, after: Files, layout: Layout, tests: Sequence[str]
    ) -> Scaffold:
        if self.dialect.scaffold is None:
            return Scaffold({}, ())
        return self.dialect.scaffold(self.dialect, before, after, layout, tests)

    def paraphrase(self, before: Files, after: Files, paths: Sequence[str]) -> dict[str, bytes]:
        return paraphrase(self.dialect, before, after, paths)


@lru_cache(maxsize=128)
def _outline(dialect: Dialect, path: str, source: bytes) -> tuple[Symbol, ...]:
    parsed = dialect.parse(source)
    return tuple(each.symbol(path, parsed) for each in dialect.definitions(parsed))
