"""A task as the views show it: as a row of the table, and as a page with its diff and its logs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from stress_stack.domain.errors import InputError
from stress_stack.report.excerpts import ends_of, excerpt
from stress_stack.report.markup import FileDiff, file_diffs
from stress_stack.report.results import ResultReader
from stress_stack.store.records import require_record
from stress_stack.store.untrusted_paths import is_file_in
from stress_stack.tasks.task import (
    EVIDENCE,
    INSTRUCTION,
    RECORD,
    SOLUTION_DIFF,
    TASKS,
    IndexEntry,
    TaskRecord,
)

_TITLE_BYTES = 2000
_LOADING = "(loading)"
"""JUnit files have this in place of a test's id, for a file that could not be collected."""


@dataclass(frozen=True)
class TaskRow:
    entry: IndexEntry
    title: str | None = None
    """None for a task that is only listed, and has no page."""
    strength: float | None = None
    solve_rate: float | None = None


@dataclass(frozen=True)
class EvidenceLog:
    """A run of the whole suite, so it may hold failures that have no bearing on the task."""

    text: str
    ignored: dict[str, str]
    """Each test or file that fails in it and does not count, with the reason."""


@dataclass(frozen=True)
class TaskPage:
    entry: IndexEntry
    title: str
    record: TaskRecord | None
    problem: str
    """Why there is no record."""
    statement: str
    diff: list[FileDiff]
    is_diff_cut: bool
    before: EvidenceLog
    after: EvidenceLog
    solve_rate: float | None


@dataclass(frozen=True)
class _Strength:
    strength: float | None


@dataclass(frozen=True)
class _TitleReader:
    """A reader that equals another for the same folder, so that `Results` keeps what it read."""

    output: Path

    def __call__(self, path: Path) -> str:
        return _split_title(ends_of(self.output, path, _TITLE_BYTES)[0], "")[0]


def row_of(results: ResultReader, entry: IndexEntry) -> TaskRow:
    try:
        strength = results.read(results.paths.output / TASKS / entry.id / RECORD, _strength)
    except InputError:
        strength = None
    return TaskRow(entry, title_of(results, entry), strength, results.solve_rates.get(entry.id))


def listed_row(results: ResultReader, entry: IndexEntry) -> TaskRow:
    """For a task that has no page. None of its files is read."""
    return TaskRow(entry, solve_rate=results.solve_rates.get(entry.id))


def title_of(results: ResultReader, entry: IndexEntry) -> str:
    output = results.paths.output
    return (
        results.read(output.joinpath(TASKS, entry.id, INSTRUCTION), _TitleReader(output))
        or entry.id
    )


def page_of(results: ResultReader, entry: IndexEntry, most: int) -> TaskPage:
    """No more than `most` bytes of any file are shown."""
    output, solve_rate = results.paths.output, results.solve_rates.get(entry.id)
    folder = output / TASKS / entry.id
    try:
        record, problem = require_record(folder / RECORD, TaskRecord), ""
    except InputError as error:
        record, problem = None, str(error)
    title, statement = _split_title(excerpt(output, folder / INSTRUCTION, most), entry.id)
    diff, _, left_out = ends_of(output, folder / SOLUTION_DIFF, most)
    before, after = _logs_of(output, folder, record, most // 2)
    diffs = sorted(file_diffs(diff), key=lambda file: file.path != entry.module)
    return TaskPage(
        entry, title, record, problem, statement, diffs, bool(left_out), before, after, solve_rate
    )


def neighbours(entries: Sequence[IndexEntry], position: int) -> tuple[str | None, str | None]:
    before = entries[position - 1].id if position else None
    return before, entries[position + 1].id if position + 1 < len(entries) else None


def _split_title(statement: str, fallback: str) -> tuple[str, str]:
    first, _, rest = statement.partition("\n")
    return (first[2:].strip(), rest) if first.startswith("# ") else (fallback, statement)


def _strength(path: Path) -> float | None:
    return require_record(path, _Strength).strength


def _logs_of(
    output: Path, folder: Path, record: TaskRecord | None, most: int
) -> tuple[EvidenceLog, EvidenceLog]:
    """The logs of the run on the input, and of the run on the reference."""

    def log(name: str, expected: Collection[str]) -> EvidenceLog:
        path = folder / EVIDENCE / name
        ignored = _ignored(output, path.with_suffix(".xml"), record, expected) if record else {}
        return EvidenceLog(excerpt(output, path.with_suffix(".log"), most), ignored)

    return log("fail_before", record.fail_to_pass if record else ()), log("pass_after", ())


def _ignored(
    output: Path, results: Path, record: TaskRecord, expected: Collection[str]
) -> dict[str, str]:
    try:
        failures = list(_failures(results, len(expected))) if is_file_in(output, results) else None
    except (ParseError, ValueError, LookupError, OSError):
        failures = None
    if failures is None:
        return record.set_aside
    counting = {*record.fail_to_pass, *record.pass_to_pass}
    ignored = {}
    for path, test in failures:
        if test == _LOADING:
            ignored[path or "the test runner"] = "it can't be loaded, so none of its tests counts"
        elif test not in counting:
            ignored[test] = record.set_aside.get(test, "no solution is judged by it")
    return ignored


def _failures(results: Path, expected: int) -> Iterator[tuple[str, str]]:
    """The file and id of each failure. A suite can be large, so no more is read than need be."""
    left, case = 0, ("", "")
    with results.open("rb") as stream:
        for _, element in iterparse(stream, events=("start",)):
            if element.tag == "testsuite":
                left = int(element.get("failures", 0)) + int(element.get("errors", 0))
                if left <= expected:
                    return
            elif element.tag == "testcase":
                case = element.get("classname", ""), element.get("name", "")
            elif element.tag in ("failure", "error"):
                yield case
                if not (left := left - 1):
                    return
