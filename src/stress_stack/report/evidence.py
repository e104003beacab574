"""A task's two logs, with the failures in them that have no bearing on the task.

Both are of the whole suite, so they also hold the tests that were set aside.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from stress_stack.report.excerpts import excerpt, is_file_in
from stress_stack.tasks.task import EVIDENCE, TaskRecord

_LOADING = "(loading)"
"""In place of a test's id, for a file whose tests could not be collected."""


@dataclass(frozen=True)
class Log:
    text: str
    ignored: dict[str, str]
    """Each test or file that fails in it and does not count, with the reason."""


def logs_of(output: Path, folder: Path, record: TaskRecord | None, most: int) -> tuple[Log, Log]:
    """On the input, and on the reference."""

    def log(name: str, expected: Collection[str]) -> Log:
        path = folder / EVIDENCE / name
        ignored = _ignored(output, path.with_suffix(".xml"), record, expected) if record else {}
        return Log(excerpt(output, path.with_suffix(".log"), most), ignored)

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
    """The file and id of each. A suite can be large, so it is read only as far as need be."""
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
