"""The index stage: the graph and the coverage map as a database."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from stress_stack.backends.language import language
from stress_stack.domain.files import Digest, Files, Layout
from stress_stack.domain.symbols import Graph, Symbol
from stress_stack.domain.testing import RunReport
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.knowledge.coverage import Coverage
from stress_stack.knowledge.graph import StoredGraph
from stress_stack.knowledge.index.mentions import mentions
from stress_stack.knowledge.index.spans import owners
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode

INDEX_FILE = "index.sqlite"
FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA page_size = 4096;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE files (path TEXT PRIMARY KEY, language TEXT, role TEXT, lines INTEGER);
CREATE TABLE symbols (
    id TEXT PRIMARY KEY, path TEXT, name TEXT, kind TEXT, start_line INTEGER, end_line INTEGER,
    public INTEGER, signature TEXT, doc TEXT
);
CREATE TABLE edges (kind TEXT, source TEXT, target TEXT, line INTEGER);
CREATE INDEX edges_by_source ON edges (source, kind);
CREATE INDEX edges_by_target ON edges (target, kind);
CREATE TABLE mentions (
    name TEXT, source TEXT, line INTEGER, PRIMARY KEY (name, source, line)
) WITHOUT ROWID;
CREATE TABLE unresolved (reason TEXT PRIMARY KEY, count INTEGER);
CREATE TABLE tests (number INTEGER PRIMARY KEY, id TEXT, path TEXT, symbol TEXT, outcome TEXT);
CREATE TABLE statements (
    path TEXT, line INTEGER, symbol TEXT, tests INTEGER, on_import INTEGER, PRIMARY KEY (path, line)
) WITHOUT ROWID;
CREATE INDEX statements_by_symbol ON statements (symbol);
CREATE TABLE runs (symbol TEXT, test INTEGER, PRIMARY KEY (symbol, test)) WITHOUT ROWID;
CREATE VIEW coverage AS
    SELECT runs.symbol, tests.id AS test FROM runs JOIN tests ON tests.number = runs.test;
"""

type _Row = Sequence[str | int | None]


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
        return tuple(p for name in (self.language, *self.others) for p in language(name).plugins)

    def run(self, context: Context) -> StoredIndex:
        objects = context.objects
        graph, report = self.graph.load(objects), self.coverage.run.load(objects)
        layout = encode(self.layout).decode()
        meta = {"commit": self.commit, "language": self.language, "layout": layout}
        content = project(meta, graph, report, Tree(objects, self.tree))
        return StoredIndex(objects.put(content), len(graph.symbols), len(report.by_id))


def project(meta: dict[str, str], graph: Graph, report: RunReport, files: Files) -> bytes:
    """Rows go in sorted, so that equal knowledge gives equal bytes."""
    by_file: dict[str, list[Symbol]] = defaultdict(list)
    for symbol in graph.symbols:
        by_file[symbol.path].append(symbol)
    numbers = {test: number for number, test in enumerate(sorted(report.by_id), 1)}
    holders = {path: owners(by_file[path]) for path in {test.path for test in report.results}}
    statements, runs = _coverage(report, by_file, numbers)
    tables: dict[str, Iterable[_Row]] = {
        "meta": meta.items(),
        "files": ((f.path, f.language, f.role, f.lines) for f in graph.files),
        "symbols": (
            (s.id, s.path, s.name, s.kind, s.start, s.end, s.public, s.signature, s.doc)
            for s in graph.symbols
        ),
        "edges": ((e.kind, e.source, e.target, e.line) for e in graph.edges),
        "mentions": mentions(graph, files),
        "unresolved": graph.unresolved,
        "tests": (
            (numbers[t.id], t.id, t.path, holders[t.path].get(t.line), t.outcome)
            for t in report.by_id.values()
        ),
        "statements": statements,
        "runs": runs,
    }
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCHEMA)
        for table, rows in tables.items():
            if ordered := sorted(tuple(map(_cell, row)) for row in rows):
                places = ", ".join("?" * len(ordered[0]))
                database.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", ordered)
        database.commit()
        return database.serialize()


def storable(text: str) -> str:
    """A file's name need not be UTF-8, and SQLite's text must be."""
    return text.encode(errors="backslashreplace").decode()


def _cell(value: str | int | None) -> str | int | None:
    return storable(value) if isinstance(value, str) else value


def _coverage(
    report: RunReport, by_file: dict[str, list[Symbol]], numbers: dict[str, int]
) -> tuple[list[_Row], list[_Row]]:
    statements: list[_Row] = []
    runs: list[_Row] = []
    for file in report.coverage:
        # A signature runs when its container does, and says nothing of the body.
        in_symbols = owners(by_file[file.path], bodies_only=True)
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
