"""A task, as a row of a table and as a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.report.diffs import FileDiff, file_diffs
from stress_stack.report.evidence import Log, logs_of
from stress_stack.report.excerpts import ends_of, excerpt
from stress_stack.report.results import Results
from stress_stack.tasks.task import (
    INSTRUCTION,
    RECORD,
    SOLUTION_DIFF,
    TASKS,
    IndexEntry,
    TaskRecord,
    read_document,
)

_TITLE_BYTES = 2000


@dataclass(frozen=True)
class Row:
    entry: IndexEntry
    title: str | None = None
    """None for a task that is only listed, and has no page."""
    strength: float | None = None


@dataclass(frozen=True)
class Sheet:
    entry: IndexEntry
    title: str
    record: TaskRecord | None
    problem: str
    """Why there is no record."""
    statement: str
    diff: list[FileDiff]
    is_diff_cut: bool
    before: Log
    after: Log


@dataclass(frozen=True)
class _Strength:
    strength: float | None


@dataclass(frozen=True)
class _Title:
    """A reader that equals another for the same folder, so that `Results` keeps what it read."""

    output: Path

    def __call__(self, path: Path) -> str:
        return _titled(ends_of(self.output, path, _TITLE_BYTES)[0], "")[0]


def row_of(results: Results, entry: IndexEntry) -> Row:
    try:
        strength = results.read(results.places.output / TASKS / entry.id / RECORD, _strength)
    except InputError:
        strength = None
    return Row(entry, title_of(results, entry), strength)


def title_of(results: Results, entry: IndexEntry) -> str:
    output = results.places.output
    return results.read(output.joinpath(TASKS, entry.id, INSTRUCTION), _Title(output)) or entry.id


def sheet_of(output: Path, entry: IndexEntry, most: int) -> Sheet:
    """No more than `most` bytes of any file are shown."""
    folder = output / TASKS / entry.id
    try:
        record, problem = read_document(folder / RECORD, TaskRecord), ""
    except InputError as error:
        record, problem = None, str(error)
    title, statement = _titled(excerpt(output, folder / INSTRUCTION, most), entry.id)
    diff, _, left_out = ends_of(output, folder / SOLUTION_DIFF, most)
    before, after = logs_of(output, folder, record, most // 2)
    diffs = sorted(file_diffs(diff), key=lambda file: file.path != entry.module)
    return Sheet(entry, title, record, problem, statement, diffs, bool(left_out), before, after)


def neighbours(entries: Sequence[IndexEntry], position: int) -> tuple[str | None, str | None]:
    before = entries[position - 1].id if position else None
    return before, entries[position + 1].id if position + 1 < len(entries) else None


def _titled(statement: str, fallback: str) -> tuple[str, str]:
    first, _, rest = statement.partition("\n")
    return (first[2:].strip(), rest) if first.startswith("# ") else (fallback, statement)


def _strength(path: Path) -> float | None:
    return read_document(path, _Strength).strength
