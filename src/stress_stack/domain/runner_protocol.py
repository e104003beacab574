"""What a test runner is asked, and what it answers.

Both travel as JSON between the stages and the test runner, and a shipped task carries a request in
its verifier. So a field may be added with a default, but its name in JSON never changes.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from stress_stack.domain.files import Restore


def stored_as(name: str) -> dict[str, str]:
    """The metadata of a field whose name in JSON is another, which released files still use."""
    return {"alias": name}


@dataclass(frozen=True)
class Conditions:
    """What no test should depend on. The defaults are those of grading."""

    hash_seed: int = 0
    time_zone: str = "UTC"
    """A POSIX `TZ` value."""
    days_ahead: int = 0


@dataclass(frozen=True)
class Service:
    """A server that tests need, started beside them. Both are shell commands."""

    name: str
    command: str
    ready: str
    """Exits with 0 once the server answers."""


@dataclass(frozen=True)
class RunRequest:
    """Every path in it, and in a report, is from the tree's root."""

    folder: str = ""
    """Where the test framework is started."""
    options: tuple[str, ...] = ()
    """More arguments for the test framework."""
    variables: tuple[tuple[str, str], ...] = ()
    services: tuple[Service, ...] = ()
    paths: tuple[str, ...] = ()
    """The files and folders to look for tests in. If empty, the framework decides."""
    named: tuple[str, ...] = ()
    """Files that hold tests, though the framework would not think so by their names."""
    tests: tuple[str, ...] | None = None
    """Run only these ids, in the framework's order. An id that isn't found is just absent."""
    required: tuple[str, ...] = ()
    """The ids that must pass for the test runner to exit with 0."""
    targets: tuple[str, ...] = ()
    """The required tests that a forger would aim at; the costlier checks follow these."""
    fail_fast: bool = False
    """Stop at the first required test that does not pass."""
    test_timeout: int | None = field(default=None, metadata=stored_as("patience"))
    """CPU seconds that one test or one import may take; five times that by the clock."""
    cover: tuple[str, ...] = ()
    """Source files whose lines are recorded for each test."""
    sources: tuple[str, ...] = ()
    """Source files. A test that reads one of them as text is reported."""
    conditions: Conditions = field(default_factory=Conditions)
    allowed_alterations: tuple[str, ...] | None = None
    """Any other alteration is tampering. With None, all are recorded and allowed."""
    restore: Restore | None = None
    format_version: int = 1
    watchful: bool = True
    """False lets the runner skip the costly search for alterations. Never so for a solution."""
    watched: tuple[str, ...] = ()
    """Folders. Each file in one that is read while tests run is reported."""
    recorded: tuple[tuple[str, str], ...] = ()
    """The path and `Symbol.shown_name` of each function whose calls are recorded for each test."""
    hidden: tuple[str, ...] = ()
    """Files of tests that are blank while tests run, so that no solution can read the answers."""
    avoided: tuple[tuple[str, str], ...] = ()
    """Tests that are ended as they start, since they would bring the run down; each with why."""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # it ran, and its behaviour was wrong
    UNBUILT = "unbuilt"  # an import, syntax or compile error
    ERRORED = "errored"  # in its set-up or tear-down
    SKIPPED = "skipped"  # expected failures too, whichever way they went
    CRASHED = "crashed"  # it took the process down
    TIMED_OUT = "timed_out"
    ABSENT = "absent"  # the runner did not report this id


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    id: str
    outcome: Outcome
    path: str
    """The file that it was collected from."""
    line: int = 0
    """A line of its definition in `path`; 0 if that is elsewhere or unknown."""
    message: str = ""
    """Why it didn't pass, in short, with no addresses or temporary paths."""
    failure_line: int = 0
    """The line of the test's own body, in `path`, at which it failed."""
    reads: tuple[str, ...] = ()
    """Which of the request's `sources` it read as text."""


def without_parameters(test: str) -> str:
    """The id that all rows of a parametrized test share."""
    return re.sub(r"(?s)(?<=[\w)])\[.*\]$", "", test)


@dataclass(frozen=True)
class LoadError:
    """A file whose tests could not be collected; "" when the runner itself could not start."""

    path: str
    message: str
    timed_out: bool = False
    """It was stopped because loading it outlasted the test timeout."""


@dataclass(frozen=True)
class FileCoverage:
    path: str
    statements: tuple[int, ...]
    """The lines that can run."""
    lines: dict[str, tuple[int, ...]]
    """The lines that ran, by test id; under "", those that ran outside any test."""


class Protection(StrEnum):
    """How far a test runner resists code that forges its own results."""

    HARDENED = "hardened"  # results come from hooks in the test framework, on a private channel
    BASIC = "basic"  # they are read from the test framework's ordinary output


@dataclass(frozen=True)
class RunReport:
    results: tuple[TestResult, ...] = ()
    load_errors: tuple[LoadError, ...] = ()
    alterations: tuple[str, ...] = ()
    """How the test framework differed from what it was before the project was imported."""
    tampering: tuple[str, ...] = ()
    """Why these results can't be believed; empty when they can."""
    coverage: tuple[FileCoverage, ...] = ()
    longest_wait: float = 0.0
    """The most that a test or an import took to end, in the units of `test_timeout`."""
    notes: tuple[str, ...] = ()
    """What the runner could do only in part, such as coverage by file and not by test."""
    format_version: int = 1
    opened: tuple[str, ...] = ()
    """The files in the request's `watched` folders that any process read while tests ran."""
    protection: Protection = Protection.HARDENED
    calls: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By test id, the sorted digests of its outermost calls into the request's `recorded`.

    A digest is of the function and its arguments, `self` included. A test that made no such call
    is left out, and of one that made thousands only the first are kept.
    """

    @cached_property
    def by_id(self) -> dict[str, TestResult]:
        return {result.id: result for result in self.results}

    def outcome(self, test: str) -> Outcome:
        result = self.by_id.get(test)
        return result.outcome if result else Outcome.ABSENT

    def having(self, outcome: Outcome) -> set[str]:
        return {result.id for result in self.results if result.outcome is outcome}

    def differing(self, other: "RunReport", tests: Iterable[str]) -> set[str]:
        return {test for test in tests if self.outcome(test) is not other.outcome(test)}

    def flaky(self, repeat: "RunReport", tests: Iterable[str]) -> set[str]:
        """Those that differ in the repeat, and the other rows of their tables.

        A race is in a test's code, so its other rows have agreed only by luck. A row that is
        missing from the repeat only has an id that varies, such as one with the time in it.
        """
        found = self.differing(repeat, tests)
        raced = {test for test in found if repeat.outcome(test) is not Outcome.ABSENT}
        places = {(r.path, r.line) for r in self.results if r.id in raced and r.line}
        return found | {r.id for r in self.results if (r.path, r.line) in places}

    @property
    def overdue(self) -> set[str]:
        """The ids of the tests, and the paths of the files, that outlasted the test timeout.

        "" stands for the test framework's own start.
        """
        files = {error.path for error in self.load_errors if error.timed_out}
        return self.having(Outcome.TIMED_OUT) | files
