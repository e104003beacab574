"""The `Syntax` protocol for Python."""

from collections.abc import Collection, Sequence

from stress_stack.backends.python.syntax.bodies import cut, trivial_bodies
from stress_stack.backends.python.syntax.code_lines import code_lines
from stress_stack.backends.python.syntax.definitions import outline
from stress_stack.backends.python.syntax.equivalence import is_equivalent
from stress_stack.backends.python.syntax.example import checks, example
from stress_stack.backends.python.syntax.graph import graph
from stress_stack.backends.python.syntax.mutants import mutants
from stress_stack.backends.python.syntax.paraphrase import paraphrase
from stress_stack.backends.python.syntax.scaffold import scaffold
from stress_stack.backends.python.syntax.vocabulary import vocabulary
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import Cases, Check, Example, Graph, Mutant, Symbol, Vocabulary
from stress_stack.syntax.protocol import Scaffold


class PythonSyntax:
    """Holds no state, so threads may share one."""

    def outline(self, path: str, source: bytes) -> tuple[Symbol, ...]:
        return outline(path, source)

    def graph(self, files: Files, layout: Layout) -> Graph:
        return graph(files, layout)

    def code_lines(self, source: bytes, among: frozenset[int] | None = None) -> frozenset[int]:
        return code_lines(source, among)

    def is_equivalent(self, before: bytes, after: bytes) -> bool:
        return is_equivalent(before, after)

    def vocabulary(self, source: bytes, lines: Collection[int] | None = None) -> Vocabulary:
        return vocabulary(source, None if lines is None else frozenset(lines))

    def checks(self, source: bytes, line: int) -> tuple[Check, ...]:
        return checks(source, line)

    def example(self, source: bytes, lines: Sequence[int], cases: Cases) -> Example | None:
        return example(source, lines, cases)

    def cut(self, source: bytes, symbol: Symbol) -> bytes:
        return cut(source, symbol)

    def trivial_bodies(self, source: bytes, symbols: Sequence[Symbol]) -> dict[str, bytes]:
        return trivial_bodies(source, symbols)

    def mutants(self, path: str, source: bytes, lines: Collection[int]) -> tuple[Mutant, ...]:
        return mutants(path, source, lines)

    def scaffold(
        self, before: Files, after: Files, layout: Layout, tests: Sequence[str]
    ) -> Scaffold:
        return scaffold(before, after, layout, tests)

    def paraphrase(self, before: Files, after: Files, paths: Sequence[str]) -> dict[str, bytes]:
        return paraphrase(before, after, paths)
