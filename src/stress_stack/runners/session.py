"""What a language's `driver.py` is given: the request, a way to run programs, and the report."""

# Python's runner starts hundreds of times in one job. So what it never needs is imported late,
# and pathlib not at all.
# ruff: noqa: PTH110, PTH123
from __future__ import annotations

import os

from .hidden_tests import HiddenTests
from .processes import Child, Command, Exit, LineChannel, Program, inheritable_copy
from .results import Results, TestRecord
from .variables import CALENDAR_SHIFT, variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence

    from .cache import Cache
    from .inotify import FileWatch

EVENTS = "TEST_RUNNER_EVENTS"
"""The variable that holds the descriptor to which a test framework's hooks write their events."""
_LONGEST_MESSAGE = 1000
_ADDRESS = r"\b0x[0-9a-f]{9,}\b"


class VerdictSettled(BaseException):
    """Ends the driver, since the request has `fail_fast` and a required test did not pass."""


class Session:
    """One run. Its paths are absolute, and those in the request are from the tree's root."""

    def __init__(self, results: Results, scratch: str) -> None:
        self.results = results
        self.request = results.request
        self.tree = results.workspace.tree
        self.folder = results.workspace.folder
        self.lookalikes = results.workspace.lookalikes
        self.scratch = scratch
        self.variables = variables(self.request, self.folder, scratch)
        self.hidden_tests = HiddenTests(results.workspace, self.request.hidden)
        self._wanted = None if self.request.tests is None else frozenset(self.request.tests)
        self._watch: FileWatch | None = None

    @property
    def cache(self) -> Cache:
        from .cache import Cache

        return Cache()

    def run(
        self,
        argv: Sequence[str],
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
        on_line: Callable[[str], None] | None = None,
        quiet: bool = False,
    ) -> Exit:
        """Run a build tool to its end, with no time limit. Tests run under the supervisor."""
        return self.start(Command(argv, folder, variables, quiet), on_line).wait(lambda: False)

    def start(
        self,
        command: Command,
        on_line: Callable[[str], None] | None = None,
        on_event: Callable[[str], None] | None = None,
    ) -> Program:
        """`on_line` gets what it prints, and `on_event` what it writes to $TEST_RUNNER_EVENTS."""
        folder = command.folder or self.folder
        environment = {**self.variables, "PWD": folder, **command.variables}
        ours, log = os.pipe()
        output, events, theirs = LineChannel(ours, on_line, echo=not command.quiet), None, [log]
        if on_event:
            ours, writer = os.pipe()
            events = LineChannel(ours, on_event, echo=False)
            theirs += [writer, inheritable_copy(writer)]
            environment[EVENTS] = str(theirs[-1])
        child = Child(command.argv, folder, environment, log)
        for descriptor in theirs:
            os.close(descriptor)
        return Program(child, events, output)

    def wants(self, test: str) -> bool:
        return self._wanted is None or test in self._wanted

    def report(self, tests: Iterable[TestRecord]) -> None:
        """Report those that the request wants. With `fail_fast`, this may end the run."""
        for test in tests:
            if self.wants(test.id):
                test.message = self._plain(test.message)
                self.results.add(test)
        if self.results.settled:
            raise VerdictSettled

    def record(
        self,
        test: str,
        outcome: str,
        path: str,
        line: int = 0,
        message: str = "",
        failure_line: int = 0,
        reads: Iterable[str] = (),
    ) -> None:
        """Report one test that did not run under the supervisor."""
        record = TestRecord(test, path, line)
        record.outcome, record.message, record.failure_line = outcome, message, failure_line
        record.reads.update(reads)
        self.report([record])

    def outcome(self, test: str) -> str:
        return self.results.outcome(test)

    def load_error(self, path: str, message: str, timed_out: bool = False) -> None:
        self.results.load_error(path, self._plain(message), timed_out)

    def tamper(self, reason: str) -> None:
        """Say why the results can't be believed."""
        self.results.tampering.add(reason)

    def alter(self, what: str) -> None:
        """Note a change to the test framework. It is tampering unless the reference makes it."""
        self.results.alterations.add(what)

    def note(self, text: str) -> None:
        if text not in self.results.notes:
            self.results.notes.append(text)

    def fall_back(self, why: str) -> None:
        """Say that results come from the test framework's own output, which code can forge.

        That is an alteration, so a task that was validated with hooks is never graded without them.
        """
        self.results.protection = "basic"
        self.alter("the results could be read only from printed text")
        self.note(why)

    def cover(
        self, path: str, statements: Iterable[int], lines: Mapping[str, Iterable[int]]
    ) -> None:
        """Add lines that can run in a file, and lines that ran, by test id."""
        if path not in self.results.lines:
            return
        known = self.results.statements
        if added := set(statements):
            known[path] = sorted(added.union(known.get(path, ())))
        for test, numbers in lines.items():
            if ran := set(numbers):
                self.results.lines[path].setdefault(test, set()).update(ran)

    def reads(self) -> list[str]:
        """The request's sources that were opened since the last call."""
        if self._watch is None:
            from .inotify import FileWatch

            self._watch = FileWatch(self.tree, self.request.sources)
            if not self._watch.works:
                self.note("Tests that read source text can't be seen here: inotify is missing.")
        return self._watch.opened()

    def shifted_clock(self) -> dict[str, str]:
        """Variables with which a program that asks libc finds the request's date."""
        if not self.request.days_ahead:
            return {}
        source, library = f"{self.scratch}/calendar.c", f"{self.scratch}/calendar.so"
        if not os.path.exists(library):
            with open(source, "w") as file:
                file.write(CALENDAR_SHIFT)
            days = f"-DDAYS={self.request.days_ahead}"
            if self.run(["cc", "-shared", "-fPIC", days, "-o", library, source]).status:
                self.note("Tests were not tried at another date: that takes a C compiler.")
                return {}
        sanitizer = f"{self.variables.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
        return {"LD_PRELOAD": library, "ASAN_OPTIONS": sanitizer}

    def _plain(self, message: str) -> str:
        """Without the paths and addresses that differ from run to run."""
        message = message.replace(f"{self.tree}/", "").replace(self.scratch, "…")
        if "0x" in message:
            import re

            message = re.sub(_ADDRESS, "0x…", message)
        return message.strip()[:_LONGEST_MESSAGE]
