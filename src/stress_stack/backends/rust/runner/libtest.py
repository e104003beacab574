"""Runs the tests of one libtest program, and reads their outcomes and failures.

On stable Rust, libtest reports only as text on standard output, where the code under test can
print the same. So outcomes are read from the copy of libtest's own lines that `probe.c` sends.
What was printed gives only the messages and lines of failures.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.results import TestRecord
from stress_stack.runners.session import Session
from stress_stack.runners.supervisor import Framework, Supervisor, run_timed

from .line_coverage import LineCoverage

# Each name is an argument, and the command line has a limit.
_MOST_NAMES = 500
_A_TEST_FAILED = 101
_HEADING = r"test (\S+)( - should panic)? \.\.\. "
_REPORTED_HEADING = re.compile(f"{_HEADING}$")
_PRINTED_HEADING = re.compile(f"^{_HEADING}", re.MULTILINE)
_SUMMARY = re.compile(r"(?<=\n)\n(?:failures:\n|test result: )")
_NOTE = re.compile(r"^---- (\S+) stdout ----\nnote: (.*(?:\n .*)*)", re.MULTILINE)
_IGNORED = re.compile(r"ignored(?:, (.*))?")
_PANIC = re.compile(r"^thread '.*'(?: \(\d+\))? panicked at (.+):(\d+):\d+:$", re.MULTILINE)
_FRAME = re.compile(r"^ +at (.+?):(\d+)(?::\d+)?$", re.MULTILINE)
_AFTER_MESSAGE = re.compile(
    r"^(stack backtrace:|note: run with `RUST_BACKTRACE|FAILED$|thread '.*' .*panicked at )",
    re.MULTILINE,
)


class LibtestCase(NamedTuple):
    """A test of a program, and where it is written."""

    name: str
    """As libtest lists it."""
    id: str
    path: str
    line: int = 0
    own_line: Callable[[str, int], int] = lambda path, line: 0
    """Given a file and line that were compiled, the line of this test that they are, or 0."""


class LibtestProgram:
    def __init__(
        self, session: Session, root: str, command: Command, options: list[str], workspace: str
    ) -> None:
        """`root` is its crate's first file, and `options` are the request's for libtest."""
        self._session, self._root, self._command = session, root, command
        self._options, self._workspace = options, workspace

    def list_names(self) -> list[str] | None:
        """Its tests, in the order in which they run. None, with a load error, if it won't say."""
        ended = run_timed(self._session, self._with(["--list", *self._options], quiet=True))
        if ended.status or not re.search(r"(?m)^\d+ tests?, \d+ benchmarks?$", ended.output):
            message = "its program does not list its tests as libtest does"
            self._session.load_error(self._root, message, ended.timed_out)
            return None
        return re.findall(r"(?m)^(\S+): test$", ended.output)

    def check_tripwires(self, names: Sequence[str], cases: Sequence[LibtestCase]) -> None:
        """They share a process with no real test, so they show what was done before any began."""
        wires = [LibtestCase(name, f"{self._root}::{name}", self._root) for name in names]
        supervisor = _TripwireSupervisor(self._session, fail_fast=False)
        supervisor.tripwires.update(wire.id for wire in wires)
        self._supervise(supervisor, wires, quiet=True)
        wired = {_module(wire.id) for wire in wires}
        for case in cases:
            if case.id == f"{self._root}::{case.name}" and _module(case.id) not in wired:
                self._session.alter(f"{_module(case.id)} has tests that are not in its text")

    def run(self, cases: Sequence[LibtestCase]) -> None:
        """Runs them in as few processes as it can, and reports them."""
        self._sources_read()
        supervisor = Supervisor(self._session)
        outputs = self._supervise(supervisor, cases)
        results = supervisor.results
        if not supervisor.stopped:
            if self._sources_read():
                # Only a process for each test can tell which of them did the reading.
                for case in _having("passed", cases, results):
                    self._repeat([case])
                    results[case.id].reads.update(self._sources_read())
            self._locate_failures(cases, results, outputs)
        self._session.report(results.values())

    def run_with_coverage(
        self, cases: Sequence[LibtestCase], coverage: LineCoverage, programs: Collection[str]
    ) -> None:
        """Each test gets a process, and so a profile, of its own. It may start any `programs`."""
        results: dict[str, TestRecord] = {}
        outputs: dict[str, str] = {}
        self._sources_read()
        for case in cases:
            coverage.clear()
            supervisor = Supervisor(self._session, fail_fast=False)
            outputs.update(self._supervise(supervisor, [case]))
            for result in supervisor.results.values():
                result.reads.update(self._sources_read())
            results.update(supervisor.results)
            coverage.collect(case.id, programs)
        self._locate_failures(cases, results, outputs)
        self._session.report(results.values())

    def _supervise(
        self,
        supervisor: Supervisor,
        cases: Sequence[LibtestCase],
        variables: Mapping[str, str] | None = None,
        quiet: bool = False,
    ) -> dict[str, str]:
        """What each test printed, by its id. The outcomes are left with the supervisor."""
        if not cases:
            return {}
        arguments = ["--test-threads=1", "--nocapture", "--color=never", "--exact"]
        arguments += [option for option in self._options if option.endswith("ignored")]
        libtest = _Libtest(supervisor, self._root, self._with(arguments, variables, quiet), cases)
        for result in supervisor.run(libtest):
            if result.outcome == "failed":
                result.message = libtest.failure_message(result.id)
        return libtest.outputs

    def _repeat(
        self, cases: Sequence[LibtestCase], variables: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        return self._supervise(Supervisor(self._session, fail_fast=False), cases, variables, True)

    def _with(
        self, arguments: list[str], variables: Mapping[str, str] | None = None, quiet: bool = False
    ) -> Command:
        own = self._command
        variables = {**own.variables, **(variables or {})}
        return Command([*own.argv, *arguments], own.folder, variables, quiet)

    def _sources_read(self) -> list[str]:
        return self._session.reads() if self._session.request.sources else []

    def _locate_failures(
        self,
        cases: Sequence[LibtestCase],
        results: Mapping[str, TestRecord],
        outputs: Mapping[str, str],
    ) -> None:
        elsewhere = []
        for case in _having("failed", cases, results):
            output = outputs.get(case.id, "")
            results[case.id].failure_line = self._failure_line(case, output)
            if not results[case.id].failure_line and _panic_places(output):
                elsewhere.append(case)
        # Only a backtrace tells which line led to a panic elsewhere, and making one is slow.
        backtraces = self._repeat(elsewhere, {"RUST_BACKTRACE": "1"})
        for case in elsewhere:
            results[case.id].failure_line = self._failure_line(case, backtraces.get(case.id, ""))

    def _failure_line(self, case: LibtestCase, output: str) -> int:
        for path, line in _panic_places(output):
            # A panic's path starts at the workspace, and a backtrace's at the current folder.
            for folder in (self._workspace, self._command.folder or ""):
                file = os.path.relpath(Path(folder, path), self._session.tree)
                if own := case.own_line(file, line):
                    return own
        return 0


class _Libtest(Framework):
    """Reads the lines `test NAME ... RESULT`. The first half comes when the test starts."""

    restarts_cheaply = True

    def __init__(
        self, supervisor: Supervisor, root: str, command: Command, cases: Sequence[LibtestCase]
    ) -> None:
        super().__init__(supervisor)
        self.files = (root,)
        self.outputs: dict[str, str] = {}
        """What each test printed, by its id."""
        self._command = command
        self._cases = {case.name: case for case in cases}
        self._notes: dict[str, str] = {}
        self._should_panic: set[str] = set()
        self._line = ""
        self._has_events = False
        self._has_failure = False
        self._runs_alone = False
        """A test left a thread running. Each now gets a process, and only its result counts."""
        self._has_returned = False
        supervisor.planned(case.id for case in cases)

    def command(self) -> Command:
        self._line = ""
        self._has_events = self._has_failure = self._has_returned = False
        own, done = self._command, self.supervisor.done
        names = [name for name, case in self._cases.items() if case.id not in done][:_MOST_NAMES]
        variables = {**own.variables, "TEST_RUNNER_KEY": self.supervisor.key}
        if self._runs_alone:
            del names[1:]
            variables["TEST_RUNNER_ALONE"] = "1"
            self._start(names[0], None)
        return Command([*own.argv, *names], own.folder, variables, own.quiet)

    def read_event(self, line: str) -> None:
        self._has_events = True
        self._line += line[1:]
        if line == "!":
            self._runs_alone = True
            self.supervisor.interrupted()
        elif line == "=":
            self._has_returned = True
        elif line.startswith("."):
            self._finish(self._line)
            self._line = ""
        elif (self._runs_alone or not self.supervisor.running) and (
            heading := _REPORTED_HEADING.search(self._line)
        ):
            self._start(*heading.groups())
            self._line = ""

    def read_output(self, line: str) -> None:
        if not self._has_events and _PRINTED_HEADING.match(line):
            self.supervisor.progressed()

    def process_ended(self, ended: Exit) -> None:
        parts = _PRINTED_HEADING.split(ended.output)
        for name, should_panic, text in zip(parts[1::3], parts[2::3], parts[3::3]):
            if case := self._cases.get(name):
                self.outputs[case.id] = text
                if not self._has_events:
                    self._believe_output(name, should_panic, _SUMMARY.split(text)[0])
        for name, note in _NOTE.findall(parts[-1]):
            if case := self._cases.get(name):
                self._notes[case.id] = note
        test, has_failed = self.supervisor.running, ended.status == _A_TEST_FAILED
        if self._runs_alone and test and (self._has_returned or has_failed):
            self.supervisor.finished(test.id, "passed" if self._has_returned else "failed")
        elif has_failed and self._has_events and not (test or self._has_failure):
            self.session.alter("libtest counted a failure that no test's line shows")

    def explain(self, ended: Exit) -> tuple[str, str, int]:
        running = self.supervisor.running
        output = self.outputs.get(running.id, "") if running else ended.output
        # A panic that can't unwind, as in a destructor, aborts. It is wrong behaviour all the same.
        if " panicked at " in output:
            return "failed", panic_message(output), 0
        cause = "overflowed its stack" if "overflowed its stack" in output else "ended the process"
        return "crashed", f"it {cause}, with status {ended.status}", 0

    def failure_message(self, test: str) -> str:
        """It leaves out the place, which moves with the code and may give away the fault."""
        output = self.outputs.get(test, "")
        if test in self._notes:
            return _without_places(self._notes[test])
        if test not in self._should_panic:
            return panic_message(output)
        # libtest says what was wrong only in its summary, which a later crash prevents.
        if _PANIC.search(output):
            return f"it did not panic as expected: {panic_message(output)}"
        return "test did not panic as expected"

    def _start(self, name: str, should_panic: str | None) -> None:
        case = self._cases.get(name)
        if case and case.id not in self.supervisor.done:
            self.supervisor.started(case.id, case.path, case.line)
            if should_panic:
                self._should_panic.add(case.id)

    def _finish(self, line: str) -> None:
        """What a test printed with no newline is still in Rust's buffer, and precedes the word."""
        if not (test := self.supervisor.running):
            return
        if ignored := _IGNORED.fullmatch(line):
            self.supervisor.finished(test.id, "skipped", ignored[1] or "")
        elif line.endswith(("ok", "FAILED")) and not self._runs_alone:
            self._has_failure |= line.endswith("FAILED")
            self.supervisor.finished(test.id, "passed" if line.endswith("ok") else "failed")

    def _believe_output(self, name: str, should_panic: str | None, output: str) -> None:
        """The fallback for a toolchain on which the probe hears nothing.

        A solution could also silence the probe, so this counts only if the reference needs it too.
        """
        self.session.fall_back("Results were read from printed text, which the code can forge.")
        self._start(name, should_panic)
        if output.endswith("\n"):
            self._finish(output[:-1].rpartition("\n")[2])


class _TripwireSupervisor(Supervisor):
    def tripwire_passed(self) -> None:
        """A project may have assertion macros of its own that do nothing in this build."""
        test = self.running.id if self.running else ""
        self.session.alter(f"a false assertion does not fail in {_module(test)}")


def _having(
    outcome: str, cases: Sequence[LibtestCase], results: Mapping[str, TestRecord]
) -> list[LibtestCase]:
    return [case for case in cases if case.id in results and results[case.id].outcome == outcome]


def _module(test: str) -> str:
    return test.rpartition("::")[0]


def panic_message(output: str) -> str:
    """The message of the first panic, or else the error that the test returned."""
    if panic := _PANIC.search(output):
        return _AFTER_MESSAGE.split(output[panic.end() :])[0].strip()
    text = _AFTER_MESSAGE.split(output)[0].strip()
    return _without_places(text[max(text.rfind("Error: "), 0) :])


def _without_places(text: str) -> str:
    return re.sub(r" at \S+:\d+:\d+", "", text)


def _panic_places(output: str) -> list[tuple[str, int]]:
    """Where it panicked, and then the frames of its backtrace, innermost first."""
    found = _PANIC.findall(output)[:1] + _FRAME.findall(output)
    return [(path, int(line)) for path, line in found]
