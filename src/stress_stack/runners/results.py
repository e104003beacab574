"""What a run has found so far, and the report and verdict that follow from it."""

from __future__ import annotations

import os
import sys

from .request import FORMAT_VERSION, Request
from .workspace import Workspace

_SHOWN = 20
_NAME_BYTES = 300


class TestRecord:
    """A test that has started, and its result once it has one. It becomes a `TestResult`."""

    def __init__(
        self, test: str, path: str, line: int = 0, parent: TestRecord | None = None
    ) -> None:
        self.id, self.path, self.line, self.parent = test, path, line, parent
        self.outcome = ""
        self.message = ""
        self.failure_line = 0
        self.reads: set[str] = set()

    def lineage(self) -> list[TestRecord]:
        """Itself, and then the tests that it is a subtest of, from the inside out."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def as_json(self) -> dict[str, object]:
        return {
            "id": self.id,
            "path": self.path,
            "line": self.line,
            "outcome": self.outcome,
            "message": self.message,
            "failure_line": self.failure_line,
            "reads": sorted(self.reads),
        }


class Results:
    def __init__(self, request: Request, workspace: Workspace) -> None:
        self.request = request
        self.workspace = workspace
        self.results: dict[str, TestRecord] = {}
        self.load_errors: dict[str, str] = {}
        self._slow_to_load: set[str] = set()
        self.tampering: set[str] = set()
        self.alterations: set[str] = set(workspace.redefinitions)
        self.excused: set[str] = set()
        """Alterations that are reported but not tampering, since no required test can feel them."""
        self.statements: dict[str, list[int]] = {}
        self.lines: dict[str, dict[str, set[int]]] = {path: {} for path in request.cover}
        self.calls: dict[str, list[str]] = {}
        self.notes: list[str] = []
        self.protection = "hardened"
        self.longest_wait = 0.0
        self.marker: int | None = None
        """The descriptor of `OUT/running`."""
        self.settled = False
        """The request has `fail_fast`, and a required test did not pass."""
        self._opened = None
        if request.watched and sys.platform == "linux":
            from .inotify import FolderWatch  # Few runs need it, and start-up time counts.

            self._opened = FolderWatch(workspace.tree, request.watched)
            if not self._opened.works:
                self.notes.append("The files that tests read can't be seen here: inotify failed.")

    def take_opened(self) -> None:
        """Note the watched files that were read since the last call."""
        if self._opened:
            self._opened.take(counts=True)

    def forget_opened(self) -> None:
        """Call it before tests start, so that what a build has read is not put down to them."""
        if self._opened:
            self._opened.take(counts=False)

    def announce(self, test: str) -> None:
        """Leave the name of the test that starts, in case it brings the whole sandbox down."""
        if self.marker is not None:
            os.pwrite(self.marker, test.encode(errors="replace")[:_NAME_BYTES] + b"\0", 0)

    def add(self, test: TestRecord) -> None:
        """A later pass never replaces a failure."""
        if self.outcome(test.id) in ("absent", "passed"):
            self.results[test.id] = test
            if test.outcome != "passed" and test.id in self.request.required:
                self.settled = self.request.fail_fast

    def load_error(self, path: str, message: str, timed_out: bool = False) -> None:
        if timed_out:
            self._slow_to_load.add(path)
        self.load_errors.setdefault(path, message)

    def outcome(self, test: str) -> str:
        return self.results[test].outcome if test in self.results else "absent"

    def close(self) -> None:
        """Call once nothing is running any more."""
        for path in self.workspace.rewritten():
            self.alterations.add(f"{path} was written during the run")
        if self.request.allowed_alterations is not None:
            self.tampering |= self.alterations - set(self.request.allowed_alterations)

    def unmet(self) -> list[str]:
        """The required tests that have not passed."""
        return sorted(test for test in self.request.required if self.outcome(test) != "passed")

    def report(self) -> dict[str, object]:
        return {
            "results": [test.as_json() for test in self.results.values()],
            "load_errors": [
                {"path": path, "message": message, "timed_out": path in self._slow_to_load}
                for path, message in self.load_errors.items()
            ],
            "alterations": sorted(self.alterations | self.excused),
            "tampering": sorted(self.tampering),
            "coverage": [
                {
                    "path": path,
                    "statements": self.statements.get(path, []),
                    "lines": {test: sorted(numbers) for test, numbers in lines.items()},
                }
                for path, lines in self.lines.items()
            ],
            "longest_wait": round(self.longest_wait, 3),
            "notes": self.notes,
            "format_version": FORMAT_VERSION,
            "opened": sorted(self._opened.paths) if self._opened else [],
            "protection": self.protection,
            "calls": self.calls,
        }

    def summary(self) -> str:
        lines = [
            f"not loaded: {path or 'the test runner'}: {message}"
            for path, message in self.load_errors.items()
        ]
        unmet = self.unmet()
        for test in sorted(unmet, key=lambda test: test not in self.results)[:_SHOWN]:
            message = self.results[test].message if test in self.results else ""
            lines.append(f"{self.outcome(test)}: {test}" + (f": {message}" if message else ""))
        lines += [f"tampering: {reason}" for reason in sorted(self.tampering)]
        required = len(self.request.required)
        passed = sum(test.outcome == "passed" for test in self.results.values())
        if not required and not self.tampering:
            return "\n".join([*lines, f"{passed} of {len(self.results)} tests passed"])
        lines.append(
            f"{'FAIL' if unmet or self.tampering else 'PASS'}: "
            f"{required - len(unmet)} of {required} required tests passed; "
            f"{passed} of {len(self.results)} in all"
            + ("; the results can't be believed" if self.tampering else "")
        )
        return "\n".join(lines)
