"""Runs a GoogleTest or Unity program, and gives each of its cases an outcome of its own."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.results import TestRecord
from stress_stack.runners.session import Session
from stress_stack.runners.supervisor import Supervisor

from .ctest import CTestEntry
from .line_coverage import LineCoverage
from .probe import ProbedFramework, ProbeEvent, explain_exit, log_outcome
from .programs import GOOGLETEST, TestProgram
from .source_files import SourceFiles, line_at

_OUTCOMES = ("passed", "failed", "skipped")
_ASSERTION = re.compile(r"^\S+: (.+?):(\d+): .*?: (Assertion .* failed\.)$", re.MULTILINE)
_UNITY_FAILURE = re.compile(r":(\d+):([^:\n]+):FAIL:? ?(.*)")


def run_cases(
    session: Session,
    sources: SourceFiles,
    coverage: LineCoverage,
    entry: CTestEntry,
    program: TestProgram,
    main_file: str,
) -> bool:
    """Returns False if the program turns out to have no cases, and so is one test."""
    # Pausing after each case is slow, so unless lines are counted the first attempt goes without.
    failures: dict[str, TestRecord] = {}
    for pauses in (bool(session.request.cover), True):
        supervisor = Supervisor(session)
        cases = _Cases(supervisor, sources, coverage, entry, program, main_file, pauses)
        # A case that did not pass gets no second chance.
        results = [failures.get(result.id, result) for result in supervisor.run(cases)]
        failures = {result.id: result for result in results if result.outcome != "passed"}
        if supervisor.stopped or not cases.has_unattributed_reads:
            break
    for result in results:
        cases.add_location(result)
        if result.outcome != "passed" and session.wants(result.id):
            log_outcome(result.id, result.outcome, result.message)
    session.report(results)
    return cases.has_cases or not cases.has_returned


class _Case:
    """Where a case is written, and its first failure."""

    def __init__(self, name: str, file: str, line: int) -> None:
        self.name, self.file, self.line = name, file, line
        self.message = ""
        self.failure_line = 0

    def fail_at(self, file: str, line: int, message: str) -> None:
        self.message = self.message or message
        if file == self.file and not self.failure_line:
            self.failure_line = line


class _Cases(ProbedFramework):
    def __init__(
        self,
        supervisor: Supervisor,
        sources: SourceFiles,
        coverage: LineCoverage,
        entry: CTestEntry,
        program: TestProgram,
        main_file: str,
        pauses: bool,
    ) -> None:
        """With `pauses`, the program waits after each case until its lines and reads are taken."""
        super().__init__(supervisor, entry)
        self.files = (main_file,)
        self.has_cases = False
        self.has_returned = False
        """Whether `main` returned in the last process."""
        self.has_unattributed_reads = False
        """Some case read a source file, and only pauses can tell which."""
        self._sources, self._coverage, self._program = sources, coverage, program
        self._is_googletest = program.framework == GOOGLETEST
        self._pause_file = Path(self.session.scratch, "pause") if pauses else None
        self._tripwire = f"{_random_word()}.{_random_word()}"
        self._cases: dict[str, _Case] = {}
        self._died_in_case = False
        start, tests = f"{entry.prefix}::", self.session.request.tests
        self._wanted = tests and [test[len(start) :] for test in tests if test.startswith(start)]

    def command(self) -> Command:
        self.has_returned = False
        argv = [self._program.path, *self.entry.arguments]
        variables = {"TEST_RUNNER_TRIPWIRE": self._tripwire}
        if self._pause_file:
            variables["TEST_RUNNER_PAUSE"] = str(self._pause_file)
        if self._is_googletest:
            argv.append(f"--gtest_flagfile={self._write('flags', self._googletest_flags())}")
        else:
            done = (self._cases[test].name for test in self.supervisor.done)
            variables["TEST_RUNNER_DONE"] = self._write("done", done)
            if self._wanted is not None:
                variables["TEST_RUNNER_WANTED"] = self._write("wanted", self._wanted)
        self.session.reads()
        self._coverage.collect(None)
        return self.probed(argv, variables)

    def handle(self, event: ProbeEvent) -> None:
        supervisor, kind = self.supervisor, event.kind
        test, running = f"{self.entry.prefix}::{event.text}", supervisor.running
        if event.text == self._tripwire:
            if kind == "passed":
                supervisor.tripwire_passed()
        elif kind in ("planned", "start"):
            self._cases.setdefault(test, _Case(event.text, event.file, event.number))
            if kind == "start":
                self._start(test)
        elif kind == "failure" and running:
            self._cases[running.id].fail_at(event.file, event.number, event.text)
        elif kind in _OUTCOMES and running and running.id == test:
            supervisor.finished(test, kind, reads=self._end_pause(test))
        elif kind == "ready":
            self._end_pause("")
        self.has_cases |= kind == "seen"
        self.has_returned |= kind == "returned"

    def process_ended(self, ended: Exit) -> None:
        running = self.supervisor.running
        self._died_in_case = running is not None
        self.has_unattributed_reads = bool(
            self.session.reads() and self.has_cases and not self._pause_file
        )
        if not self._is_googletest:
            # Unity only prints why a case failed.
            for line, name, message in _UNITY_FAILURE.findall(ended.output):
                if case := self._cases.get(f"{self.entry.prefix}::{name}"):
                    case.fail_at(case.file, int(line), message or "It failed.")
        if running:
            for file, line, message in _ASSERTION.findall(ended.output)[-1:]:
                self._cases[running.id].fail_at(file, int(line), message)
        elif not (self.has_cases or self.has_returned):
            log_outcome(self.entry.name, "not loaded", ended.output)
        else:
            # The program ended between two cases, so the next is blamed; if `main` returned, all.
            waiting = self._waiting()
            for test in waiting if self.has_returned else waiting[:1]:
                self._start(test)
                self.supervisor.finished(
                    test, "errored", "Its set-up failed, or ended the program."
                )

    def explain(self, ended: Exit) -> tuple[str, str, int]:
        outcome, message = explain_exit(ended)
        return outcome, message if self.has_cases else f"No test began. {message}", 0

    def is_complete(self) -> bool:
        if self.has_returned or self.has_unattributed_reads:
            return True
        # Unity names its cases only as it reaches them, so more may follow the one that died.
        has_more = bool(self._waiting()) if self._is_googletest else self._died_in_case
        return self.has_cases and not has_more

    def add_location(self, result: TestRecord) -> None:
        """Adds the lines and the message that the events and the output gave for this case."""
        case = self._cases[result.id]
        if not self._is_googletest:
            # Unity knows only the line that runs a case, and not the one that defines it.
            text = self._sources.text(f"{self.session.tree}/{result.path}")
            defined = re.search(rf"\bvoid\s+{re.escape(case.name)}\s*\([^;{{]*\{{", text)
            result.line = line_at(text, defined.start()) if defined else 0
        if result.outcome != "passed":
            result.message = f"{case.message}\n{result.message}".strip()
            # A signal or an exception comes with no line, so the case's own stands for it.
            result.failure_line = case.failure_line or result.line

    def _start(self, test: str) -> None:
        case = self._cases[test]
        self.supervisor.started(
            test, self._sources.from_root(case.file) or self.files[0], case.line
        )

    def _waiting(self) -> list[str]:
        return [test for test in self._cases if test not in self.supervisor.done]

    def _end_pause(self, test: str) -> list[str]:
        """Gives this test the lines that have run, and returns the source files that were read."""
        if not self._pause_file:
            return []
        self._coverage.collect(test)
        reads = self.session.reads()
        self._pause_file.unlink(missing_ok=True)
        return reads

    def _googletest_flags(self) -> list[str]:
        names = [self._cases[test].name for test in self._waiting()] or self._wanted
        patterns = [re.sub(r"[-:*]", "?", name) for name in names or ()]
        picked = ":".join([self._tripwire, *(patterns or self.entry.filters or ["*"])])
        return [f"--gtest_filter={picked.replace(':-', ':*-')}", "--gtest_repeat=1"]

    def _write(self, name: str, lines: Iterable[str]) -> str:
        path = Path(self.session.scratch, name)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return str(path)


def _random_word() -> str:
    return "".join(chr(ord("a") + byte % 26) for byte in os.urandom(9)).capitalize()
