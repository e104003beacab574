"""Run a user's own SQL on the index. It may only read, within limits of time and memory."""

import math
import sqlite3
import time
from dataclasses import dataclass

from stress_stack.domain.errors import InputError
from stress_stack.knowledge.index.database import Index, storable

MOST_SECONDS = 10
_MOST_VALUE_BYTES = 2**20
_MOST_ANSWER_BYTES = 64 * 2**20
_MOST_HEAP_BYTES = 512 * 2**20
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_DESCRIBING = ("table_info", "table_xinfo", "table_list", "index_list", "index_info")

type Cell = str | int | float | None


@dataclass(frozen=True)
class SqlResult:
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    truncated: bool


def select(
    index: Index, statement: str, most_rows: int, seconds: float = MOST_SECONDS
) -> SqlResult:
    """The limits stay on the connection, so the index is of no other use afterwards."""
    tables = index.column("SELECT name FROM sqlite_master WHERE type != 'index' ORDER BY 1")
    database = index.connection
    _confine(database, time.monotonic() + seconds)
    rows: list[tuple[Cell, ...]] = []
    size = 0
    try:
        cursor = database.execute(storable(statement))
        if cursor.description is None:
            raise InputError("The SQL selects nothing.", f"The tables: {', '.join(tables)}.")
        columns = tuple(column[0] for column in cursor.description)
        for row in cursor:
            size += sum(len(str(value)) for value in row)
            if len(rows) == most_rows or size > _MOST_ANSWER_BYTES:
                return SqlResult(columns, tuple(rows), truncated=True)
            rows.append(tuple(map(_json_cell, row)))
    except MemoryError:
        raise InputError(f"The SQL needs more than {_MOST_HEAP_BYTES >> 20} MiB.") from None
    except sqlite3.Error as error:
        raise _refusal(error, seconds, tables) from None
    return SqlResult(columns, tuple(rows), truncated=False)


def _confine(database: sqlite3.Connection, deadline: float) -> None:
    # Without this, a large sort would fill the disk.
    database.execute("PRAGMA temp_store = MEMORY")
    database.execute(f"PRAGMA hard_heap_limit = {_MOST_HEAP_BYTES}")
    database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_VALUE_BYTES)
    database.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1000)
    database.set_progress_handler(lambda: time.monotonic() > deadline, 100)
    database.set_authorizer(_authorise)


def _authorise(action: int, subject: str | None, *_: str | None) -> int:
    describes = action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in _DESCRIBING
    # SQLite asks this when it sets up a function such as json_each. It writes nothing.
    sets_up = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or describes or sets_up else sqlite3.SQLITE_DENY


def _refusal(error: sqlite3.Error, seconds: float, tables: list[str]) -> InputError:
    code = getattr(error, "sqlite_errorcode", None)
    if code == sqlite3.SQLITE_INTERRUPT:
        return InputError(f"The SQL was stopped after {seconds:g} s.", "Narrow it.")
    if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
        return InputError("The index is read-only.", "Give one SELECT, or PRAGMA table_info(NAME).")
    cause = str(error)[:300].rstrip(".")
    return InputError(f"SQLite refused it: {cause}.", f"The tables: {', '.join(tables)}.")


def _json_cell(value: Cell | bytes) -> Cell:
    """The value in a form that JSON can hold."""
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
