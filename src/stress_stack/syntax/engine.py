"""The one implementation of `Syntax`: the shared operations, run for a dialect."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import Cases, Check, Example, Graph, Mutant, Symbol, Vocabulary
from stress_stack.syntax.bodies import cut, trivial_bodies
from stress_stack.syntax.checks import read_test
from stress_stack.syntax.code_lines import code_lines
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.equivalence import is_equivalent
from stress_stack.syntax.examples import example
from stress_stack.syntax.graph import graph
from stress_stack.syntax.mutants import mutants
from stress_stack.syntax.paraphrase import paraphrase
from stress_stack.syntax.protocol import Scaffold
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
        read = self.dialect.read_test or partial(read_test, self.dialect)
        if (test := read(self.dialect.parse(source), line)) is None:
            return ()
        found = ((test.lines(node), test.shape(node)) for node in test.checks())
        return tuple(Check(lines[0], lines[-1], shape) for lines, shape in found)

    def example(self, source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
        write = self.dialect.example or partial(example, self.dialect)
        return write(self.dialect.parse(source), lines, cases)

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
