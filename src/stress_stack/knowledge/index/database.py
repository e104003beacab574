"""The index's SQLite format, and an index opened so that nothing can be written."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Layout
from stress_stack.store.values import typed

REBUILD = "Run `stress-stack index`."
INDEX_FILE = "index.sqlite"
INDEX_VERSION = 1
SCHEMA = f"""
PRAGMA page_size = 4096;
PRAGMA user_version = {INDEX_VERSION};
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


class Index:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"There is no index at {path} yet.", REBUILD)
        self._path = path
        try:
            self.connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True, isolation_level=None
            )
        except sqlite3.Error as error:
            raise InputError(f"Can't open {path}: {error}.") from None
        try:
            self.commit, self.language, self.layout = self._meta()
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        self.connection.close()

    def rows(self, statement: str, **values: str) -> list[Any]:
        try:
            bound = {name: storable(value) for name, value in values.items()}
            return self.connection.execute(statement, bound).fetchall()
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self._path} is damaged: {error}.", REBUILD) from None

    def column(self, statement: str, **values: str) -> list[str]:
        return [row[0] for row in self.rows(statement, **values)]

    def _meta(self) -> tuple[str, str, Layout]:
        if (version := self.rows("PRAGMA user_version")[0][0]) != INDEX_VERSION:
            raise InputError(
                f"{self._path} has format {version}, and this stress-stack reads {INDEX_VERSION}.",
                REBUILD,
            )
        meta = dict(self.rows("SELECT key, value FROM meta"))
        try:
            return meta["commit"], meta["language"], typed(Layout, json.loads(meta["layout"]))
        except (KeyError, ValueError):
            raise InputError(f"{self._path} is damaged: its meta was changed.", REBUILD) from None


def within(column: str) -> str:
    """SQL for: the column is the file or symbol `:id`, or a symbol inside it.

    It compares ranges, as LIKE would give a meaning to characters in the name.
    """
    first = ":id || CASE WHEN instr(:id, '::') THEN '.' ELSE '::' END"
    return f"({column} = :id OR {column} BETWEEN {first} AND {first} || char(1114111))"


def storable(text: str) -> str:
    """A file's name need not be UTF-8, and SQLite's text must be."""
    return text.encode(errors="backslashreplace").decode()


def last_name(symbol: str) -> str:
    """What code calls it by: `size` for `a.py::Box.size#setter`."""
    return symbol.partition("::")[2].rpartition(".")[2].partition("#")[0]
