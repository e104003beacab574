"""Which functions to try mutants on, within a budget that is counted in test runs."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from stress_stack.backends.language import Language
from stress_stack.backends.test_writer import FunctionUnderTest, WriterContext
from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.knowledge.coverage import CoverageMap

_MUTANTS_PER_FUNCTION = 10
_FUNCTIONS_PER_SLOT = 4
_SUITE_RUNS = 20
_LEAST_TEST_RUNS = 200


@dataclass(frozen=True)
class _Function:
    symbol: Symbol
    statements: tuple[int, ...]
    uncovered: int
    tests: frozenset[str]

    @property
    def weakness(self) -> tuple[bool, float]:
        return self.uncovered > 0, len(self.statements) / (1 + len(self.tests))


def choose(
    bench: WriterContext, language: Language, coverage: CoverageMap, limit: int
) -> list[FunctionUnderTest]:
    """Those with code that no test runs come first, then those with few tests for their size."""
    budget = max(_LEAST_TEST_RUNS, _SUITE_RUNS * len(bench.test_files))
    order = {test: number for number, test in enumerate(bench.test_files)}
    functions = sorted(
        _functions(bench, language, coverage), key=lambda f: f.weakness, reverse=True
    )
    targets: list[FunctionUnderTest] = []
    for function in functions:
        if len(targets) == limit * _FUNCTIONS_PER_SLOT:
            break
        if len(function.tests) > budget:
            continue
        symbol = function.symbol
        lines = range(symbol.body_start, symbol.end + 1)
        every = language.syntax.mutants(symbol.path, bench.tree[symbol.path], lines)
        sample = random.Random(symbol.id).sample(every, min(len(every), _MUTANTS_PER_FUNCTION))
        mutants = {}
        for mutant in sorted(sample, key=lambda mutant: mutant.start):
            first = max((n for n in function.statements if n <= mutant.line), default=lines[0])
            tests = coverage.tests(symbol.path, range(first, mutant.line + 1)) & function.tests
            mutants[mutant] = tuple(sorted(tests, key=order.__getitem__))
        cost = sum(map(len, mutants.values()))
        if mutants and cost <= budget:
            budget -= cost
            targets.append(
                FunctionUnderTest(
                    symbol, tuple(sorted(function.tests, key=order.__getitem__)), mutants
                )
            )
    return targets


def _functions(
    bench: WriterContext, language: Language, coverage: CoverageMap
) -> Iterator[_Function]:
    for path in bench.request.sources:
        for symbol in language.syntax.outline(path, bench.tree[path]):
            if symbol.kind is SymbolKind.CLASS or not symbol.public:
                continue
            lines = range(symbol.body_start, symbol.end + 1)
            statements = tuple(sorted(coverage.statements(path).intersection(lines)))
            tests = coverage.tests(path, lines)
            # What ran on import has had its effect before a mutant can be swapped in.
            if statements and "" not in tests:
                uncovered = sum(not coverage.tests(path, [line]) for line in statements)
                yield _Function(
                    symbol, statements, uncovered, frozenset(tests & bench.test_files.keys())
                )
