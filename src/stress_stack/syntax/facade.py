"""The `Syntax` protocol, for any dialect."""

from collections.abc import Collection, Sequence

from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import Cases, Check, Example, Graph, Mutant, Symbol, Vocabulary
from stress_stack.syntax.bodies import cut, trivial_bodies
from stress_stack.syntax.checks import checks
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.examples import example
from stress_stack.syntax.graph import graph
from stress_stack.syntax.mutants import mutants
from stress_stack.syntax.outline import outline
from stress_stack.syntax.paraphrase import paraphrase
from stress_stack.syntax.protocol import Scaffold
from stress_stack.syntax.scaffold import scaffold
from stress_stack.syntax.tokens import code_lines, is_equivalent
from stress_stack.syntax.vocabulary import vocabulary


class TreeSyntax:
    """Holds no state, so threads may share one. A grammar is loaded when it is first used."""

    dialect: Dialect

    def outline(self, path: str, source: bytes) -> tuple[Symbol, ...]:
        return outline(self.dialect, path, source)

    def graph(self, files: Files, layout: Layout) -> Graph:
        return graph(self.dialect, files, layout)

    def code_lines(self, source: bytes, among: frozenset[int] | None = None) -> frozenset[int]:
        lines = code_lines(self.dialect, source)
        return lines if among is None else lines & among

    def is_equivalent(self, before: bytes, after: bytes) -> bool:
        return is_equivalent(self.dialect, before, after)

    def vocabulary(self, source: bytes, lines: Collection[int] | None = None) -> Vocabulary:
        return vocabulary(self.dialect, source, None if lines is None else frozenset(lines))

    def checks(self, source: bytes, line: int) -> tuple[Check, ...]:
        return checks(self.dialect, source, line)

    def example(self, source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
        return example(self.dialect, source, lines, cases)

    def cut(self, source: bytes, symbol: Symbol) -> bytes:
        return cut(self.dialect, source, symbol)

    def trivial_bodies(self, source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
        return trivial_bodies(self.dialect, source, symbols)

    def mutants(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Mutant, ...]:
        return mutants(self.dialect, path, source, lines)

    def scaffold(
        self, before: Files, after: Files, layout: Layout, tests: Sequence[str]
    ) -> Scaffold:
        return scaffold(self.dialect, before, after, layout, tests)

    def paraphrase(self, before: Files, after: Files, paths: Sequence[str]) -> dict[str, bytes]:
        return paraphrase(self.dialect, before, after, paths)
