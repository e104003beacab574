"""What one package's test processes have reported, by each test's id within the package."""

from __future__ import annotations

import posixpath

from stress_stack.runners.session import Session

from .messages import failure
from .meter import Meter

_UNESCAPED = {0x1F: "\n", 0x1E: "\t"}


class Ledger:
    def __init__(self, session: Session, folder: str, meter: Meter) -> None:
        self._session, self._folder, self._meter = session, folder, meter
        self.lines: dict[str, int] = {}
        """Where each top-level test is defined."""
        self.finished: set[str] = set()
        """The top-level tests that are recorded."""
        self.outcomes: dict[str, tuple[str, int, str]] = {}
        self.current = ""
        self.latest = ""
        """The last test that ran in this process."""
        self.is_over = False
        self._started: dict[str, dict[str, None]] = {}
        self._reads: dict[str, set[str]] = {}
        self._key = ""

    def expect(self, key: str) -> None:
        """A new process, whose events begin with `key`."""
        self._key, self.current, self.latest, self.is_over = key, "", "", False

    def take(self, event: str) -> None:
        key, _, rest = event.partition("\t")
        if key != self._key:
            self._session.tamper("something other than the test runner reported on tests")
            return
        kind, *fields = rest.split("\t")
        try:
            getattr(self, f"_on_{kind}")(*fields)
        except (AttributeError, TypeError, ValueError, LookupError):
            return  # the process was ended in mid-line

    def settle(self, test: str, outcome: str, line: int, message: str) -> None:
        """A top-level test is recorded with its subtests, once it has an outcome itself."""
        if self.outcomes.get(test, ("passed",))[0] == "passed":
            self.outcomes[test] = (outcome, line, message)
        if "/" in test:
            return
        self.finished.add(test)
        started = self._started.get(test, {})
        # Direct subtests first, as they started: their places are then those of a table's rows.
        subtests = sorted((t for t in started if t != test), key=lambda t: t.count("/"))
        for each in (*subtests, test):
            if each in self.outcomes:
                self._record(each, self.lines[test])

    def _record(self, test: str, line: int) -> None:
        name = posixpath.join(self._folder, test)
        if self._session.wants(name):
            outcome, failure_line, message = self.outcomes[test]
            path = posixpath.join(self._folder, test.partition("::")[0])
            reads = {file for t in ("", *self._lineage(test)) for file in self._reads.get(t, ())}
            reads |= self._reads.get(f"{test}/", set())
            self._session.record(name, outcome, path, line, message, failure_line, reads)

    def _on_found(self, test: str, line: str) -> None:
        self.lines[test] = int(line)

    def _on_run(self, test: str) -> None:
        self._session.tick()
        self.current, self.latest = test, test or self.latest
        self._started.setdefault(test.partition("/")[0], {})[test] = None

    def _on_end(self, test: str, outcome: str, line: str, message: str) -> None:
        self.settle(test, outcome, int(line), message and failure(message.translate(_UNESCAPED)))

    def _on_cover(self, test: str, path: str, blocks: str) -> None:
        tests = (
            [posixpath.join(self._folder, each) for each in self._lineage(test)] if test else [""]
        )
        self._meter.ran(tests, path, blocks)

    def _on_read(self, test: str, file: str) -> None:
        """What a test read counts against its subtests, and against those that it is part of."""
        path = posixpath.relpath(file, self._session.tree)
        if path in self._session.request.sources:
            for each in (test, *(f"{above}/" for above in self._lineage(test))):
                self._reads.setdefault(each, set()).add(path)

    def _on_skip(self, test: str) -> None:
        self._session.alter(f"a part of {posixpath.join(self._folder, test)} was skipped")

    def _on_tripwire(self) -> None:
        self._session.tamper("a test that was bound to fail passed")

    def _on_over(self) -> None:
        self._session.tick()
        self.is_over = True

    def _lineage(self, test: str) -> list[str]:
        """A test and those that it is part of. A subtest's own name may hold a slash too."""
        parts = test.split("/")
        names = ("/".join(parts[:count]) for count in range(len(parts), 0, -1))
        return [name for name in names if name in self._started.get(parts[0], ())]
