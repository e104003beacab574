"""The base tree's functions, with the tests that run each. Three sources share this."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from stress_stack.domain.files import Role
from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.store.values import get_value
from stress_stack.tasks.candidate import Candidate, CandidateOrigin, FixSize, TaskChange
from stress_stack.tasks.code_change import footprint, long_text_lines
from stress_stack.tasks.sources.source import Codebase, Dropped, short_digest, slug


@dataclass(frozen=True)
class CoveredFunction:
    name: str
    """Readable, and unique in the tree."""
    symbol: Symbol
    body: frozenset[int]
    """Its lines of code."""
    tested: frozenset[int]
    """The statements among them that a test runs."""
    statements: int
    tests: tuple[str, ...]
    """Those that run it, of the tests that may decide a task."""
    runs_on_import: bool
    is_mostly_text: bool

    @property
    def documentation_score(self) -> float:
        return 0.25 * math.log1p(min(len(self.symbol.doc.split()), 40))

    @property
    def test_score(self) -> float:
        """Several tests are better than one. Of a hundred, most run it only on their way."""
        count = len(self.tests)
        return 0.2 * math.log(min(count, 5)) - 0.3 * math.log(max(count / 15, 1))

    def check_tested(self) -> None:
        if not self.tests:
            raise Dropped("no steadily passing test runs it")
        if self.runs_on_import:
            raise Dropped("it runs while code is imported, so tests would fail to load")


def base_candidate(
    codebase: Codebase, change: TaskChange, functions: Sequence[CoveredFunction], lines: int
) -> Candidate:
    """One that is made from the base tree. The first function is its main one."""
    symbols = [function.symbol for function in functions]
    main, ids = symbols[0], [symbol.id for symbol in symbols]
    size = FixSize(lines, len({symbol.path for symbol in symbols}), len(symbols))
    codebase.check_size(size.lines, size.files)
    return Candidate(
        change,
        CandidateOrigin(codebase.base.commit, codebase.base.date, symbol=main.id),
        codebase.language.name,
        main.path,
        main.name,
        footprint(ids),
        size,
        codebase.count_neighbours(ids),
    )


def covered_functions(codebase: Codebase) -> Iterator[CoveredFunction]:
    coverage, usable = codebase.coverage.load(codebase.tree.objects), _usable_tests(codebase)
    symbols = [
        symbol
        for symbol in codebase.graph.symbols
        if symbol.kind is not SymbolKind.CLASS
        and codebase.layout.role(symbol.path) is Role.SOURCE
        and symbol.path.endswith(codebase.language.suffixes)
    ]
    namesakes = Counter(_name(symbol) for symbol in symbols)
    code: dict[str, frozenset[int]] = {}
    for symbol in symbols:
        path = symbol.path
        if path not in code:
            code[path] = codebase.language.syntax.code_lines(codebase.tree[path])
        body = frozenset(range(symbol.body_start, symbol.end + 1)) & code[path]
        statements = body & coverage.statements(path)
        callers = coverage.tests(path, body)
        name = _name(symbol)
        yield CoveredFunction(
            name if namesakes[name] == 1 else f"{name}-{short_digest(symbol.id)}",
            symbol,
            body,
            frozenset(n for n in statements if not usable.isdisjoint(coverage.tests(path, [n]))),
            len(statements),
            tuple(sorted(callers & usable)),
            "" in callers,
            2 * len(long_text_lines(codebase.language.syntax, codebase.tree[path], body))
            > len(body),
        )


def _usable_tests(codebase: Codebase) -> frozenset[str]:
    """Those that may decide a task: they pass steadily, and the verifier restores them."""
    tree = codebase.tree
    results = codebase.coverage.run.load(tree.objects).by_id
    return frozenset(
        test
        for test in get_value(tree.objects, codebase.passing, tuple[str, ...])
        if test in results and codebase.split.is_test(tree, results[test].path, results[test].line)
    )


def _name(symbol: Symbol) -> str:
    path = PurePosixPath(symbol.path)
    stands_for_folder = path.stem.startswith("__") or path.stem in ("mod", "index")
    module = path.parent.name if stands_for_folder else path.stem
    return slug(f"{module} {symbol.name}", 60) or short_digest(symbol.id)
