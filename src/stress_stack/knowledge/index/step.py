"""The index stage: write the graph and the coverage map into a database."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from stress_stack.backends.language import language, plugins_of
from stress_stack.domain.files import Digest, Files, Layout
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.domain.symbols import EdgeKind, Graph, Symbol, SymbolKind
from stress_stack.domain.text import decode
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.knowledge.coverage import Coverage
from stress_stack.knowledge.graph import StoredGraph, symbols_by_line
from stress_stack.knowledge.index.database import SCHEMA, last_name, storable
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode

type _Row = Sequence[str | int | None]
_WORD = re.compile(r"""(\.|::|->|["'`])?([\w$]+)(\s*[(<])?""")
"""A word, with the punctuation around it that tells a use of a method from a variable."""
# The graph has the private member `#size` of a JavaScript class as `_size`.
_PRIVATE = re.compile(r"(?<=\.)#")


@dataclass(frozen=True)
class StoredIndex:
    database: Digest
    symbols: int
    tests: int


@dataclass(frozen=True)
class BuildIndex(Step[StoredIndex]):
    kind = "index"

    commit: str = field(metadata=named("target.ref"))
    language: str
    layout: Layout
    tree: Digest
    graph: StoredGraph
    coverage: Coverage
    others: tuple[str, ...]
    """The tree's other languages."""

    @property
    def plugins(self) -> tuple[str, ...]:
        return plugins_of(self.language, *self.others)

    def run(self, context: Context) -> StoredIndex:
        objects = context.objects
        graph, report = self.graph.load(objects), self.coverage.run.load(objects)
        layout = encode(self.layout).decode()
        meta = {"commit": self.commit, "language": self.language, "layout": layout}
        content = build_database(meta, graph, report, Tree(objects, self.tree))
        return StoredIndex(objects.put(content), len(graph.symbols), len(report.by_id))


def build_database(meta: dict[str, str], graph: Graph, report: RunReport, files: Files) -> bytes:
    """Rows go in sorted, so that equal knowledge gives equal bytes."""
    by_file: dict[str, list[Symbol]] = defaultdict(list)
    for symbol in graph.symbols:
        by_file[symbol.path].append(symbol)
    numbers = {test: number for number, test in enumerate(sorted(report.by_id), 1)}
    holders = {
        path: symbols_by_line(by_file[path]) for path in {test.path for test in report.results}
    }
    statements, runs = _coverage(report, by_file, numbers)
    tables: dict[str, Iterable[_Row]] = {
        "meta": meta.items(),
        "files": ((f.path, f.language, f.role, f.lines) for f in graph.files),
        "symbols": (
            (s.id, s.path, s.name, s.kind, s.start, s.end, s.public, s.signature, s.doc)
            for s in graph.symbols
        ),
        "edges": ((e.kind, e.source, e.target, e.line) for e in graph.edges),
        "mentions": _mentions(graph, files),
        "unresolved": graph.unresolved,
        "tests": (
            (numbers[t.id], t.id, t.path, holders[t.path].get(t.line), t.outcome)
            for t in report.by_id.values()
        ),
        "statements": statements,
        "runs": runs,
    }
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        for table, rows in tables.items():
            if ordered := sorted(tuple(map(_cell, row)) for row in rows):
                places = ", ".join("?" * len(ordered[0]))
                database.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", ordered)
        database.commit()
        return database.serialize()


def _cell(value: str | int | None) -> str | int | None:
    return storable(value) if isinstance(value, str) else value


def _coverage(
    report: RunReport, by_file: dict[str, list[Symbol]], numbers: dict[str, int]
) -> tuple[list[_Row], list[_Row]]:
    statements: list[_Row] = []
    runs: list[_Row] = []
    for file in report.coverage:
        # A signature runs when its container does, and says nothing of the body.
        in_symbols = symbols_by_line(by_file[file.path], bodies_only=True)
        owner = {line: in_symbols.get(line, file.path) for line in file.statements}
        on_import = set(file.lines.get("", ()))
        tests: Counter[int] = Counter()
        for test, lines in file.lines.items():
            if test in numbers:
                tests.update(lines)
                reached = {owner[line] for line in lines if line in owner}
                runs += [(symbol, numbers[test]) for symbol in reached]
        statements += [(file.path, n, owner[n], tests[n], n in on_import) for n in file.statements]
    return statements, runs


def _mentions(graph: Graph, files: Files) -> Iterator[tuple[str, str, int]]:
    """Where code has a symbol's name and the graph has no edge: the calls that it may have missed.

    Each is the name, the symbol or file that has it, and the line. Strings count too.
    """
    names = {last_name(symbol.id) for symbol in graph.symbols}
    unqualified = {last_name(s.id) for s in graph.symbols if s.kind is not SymbolKind.METHOD}
    ids = {symbol.id for symbol in graph.symbols}
    symbols: dict[str, list[Symbol]] = defaultdict(list)
    for symbol in graph.symbols:
        symbols[symbol.path].append(symbol)
    drawn: dict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
    for edge in graph.edges:
        if edge.kind in (EdgeKind.CALLS, EdgeKind.INHERITS):
            drawn[edge.source.partition("::")[0]][edge.line, last_name(edge.target)] += 1
    for file in graph.files:
        source, owner = files[file.path], symbols_by_line(symbols[file.path])
        found = Counter(
            (number, word)
            for number, line in enumerate(decode(source).split("\n"), 1)
            for before, word, after in _WORD.findall(_PRIVATE.sub("_", line))
            if word in names
            and (before or after or word in unqualified or f"{owner.get(number)}.{word}" in ids)
        )
        found -= drawn[file.path] + _definitions(symbols[file.path], found)
        if found:
            lines = frozenset(number for number, _ in found)
            code = language(file.language).syntax.code_lines(source, lines)
            yield from ((name, owner.get(n, file.path), n) for n, name in found if n in code)


def _definitions(
    symbols: list[Symbol], found: Counter[tuple[int, str]]
) -> Counter[tuple[int, str]]:
    own: Counter[tuple[int, str]] = Counter()
    for symbol in symbols:
        name = last_name(symbol.id)
        heading = range(symbol.start, max(symbol.start, symbol.body_start) + 1)
        own.update([(line, name) for line in heading if (line, name) in found][:1])
    return own
