"""Runs a test framework until every test has an outcome, whatever the tests do to its process.

A language's runner subclasses `Framework`. That says how to start the framework on the tests that
are left, and turns what comes back into calls of the supervisor's event methods. The supervisor
does the rest in the same way for every language: it keeps the test timeout, blames the test or
file that ended a process, starts another process, stops early for `fail_fast`, and reports a
tripwire that passed.
"""

from __future__ import annotations

import os

from .processes import CLOCK_FACTOR, Child, Command, Exit, Program, Stopwatch
from .results import TestRecord
from .session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

_MOST_RESTARTS = 25


class Framework:
    """How to start one test framework and how to read it. Only `command` must be overridden."""

    files: Sequence[str] = ("",)
    """The files that get a load error if the framework gets nowhere. "" stands for all files."""
    restarts_cheaply = False
    """If so, there is no limit on restarts, as long as each process gets something done."""
    start_allowance = 0
    """CPU seconds that a process always has for its first event, if starting it is slow."""

    def __init__(self, supervisor: Supervisor) -> None:
        self.supervisor = supervisor
        self.session = supervisor.session

    def command(self) -> Command:
        """A process that runs the tests which are not yet in `supervisor.done`."""
        raise NotImplementedError

    def start(self) -> Program:
        """Override this in place of `command` if the events come on a channel of another kind."""
        return self.session.start(self.command(), self.read_output, self.supervisor.receive)

    def read_event(self, line: str) -> None:
        """A line that was written to $TEST_RUNNER_EVENTS, after its leading `supervisor.key`."""

    def read_output(self, line: str) -> None:
        """A line that was printed. The code under test can print anything."""

    def process_ended(self, ended: Exit) -> None:
        """The last chance to send events, such as a result that the exit status tells."""

    def explain(self, ended: Exit) -> tuple[str, str, int]:
        """The outcome, message and failure line for what was running when the process died."""
        how = (
            f"by signal {ended.status - 128}" if ended.signalled else f"with status {ended.status}"
        )
        return "crashed", f"the test process ended {how}", 0

    def is_complete(self) -> bool:
        """Whether nothing is left for another process. It is asked after the blame is laid."""
        return self.supervisor.remaining == []

    def files_done(self) -> int:
        """For a framework that goes file by file: how many files need not be loaded again."""
        return 0

    def must_stop(self) -> bool:
        """Whether the process should be ended now, for a reason that `explain` then gives."""
        return False

    def cpu_seconds(self, child: Child) -> float:
        return child.cpu_seconds()


class Supervisor:
    """Sees one set of tests through as many processes as they take."""

    def __init__(self, session: Session, fail_fast: bool = True) -> None:
        """Turn `fail_fast` off for a repeat that must end whatever the request says."""
        self.session = session
        self.key = ""
        """The secret that each event line of the current process must begin with."""
        self.results: dict[str, TestRecord] = {}
        """The tests that have an outcome, in the order in which they got it."""
        self.done: set[str] = set()
        """The tests that finished or were blamed, and so need not run again."""
        self.blamed: list[str] = []
        """The test that was running each time that a process died."""
        self.broken_files: list[str] = []
        """The file that was open each time that a process died with no test running."""
        self.tripwires: set[str] = set()
        """Add the ids of tests that are bound to fail. They are checked, and never reported."""
        self.open_tests: set[str] = set()
        """The tests that the current process has started and not finished."""
        self.running: TestRecord | None = None
        self.stopped = False
        """The process is to be ended. No other is started, unless that is to avoid a test."""
        self._must_pass = (
            session.request.required if fail_fast and session.request.fail_fast else ()
        )
        self._plan: list[str] | None = None
        self._tests: dict[str, TestRecord] = {}
        self._files: list[str] = []
        self._interruptions = 0
        self._avoidance = ""
        """Why the test that has just started must not go on, if it must not."""
        self._framework = Framework(self)
        self._timer = _Timer(session, 0)

    def run(self, framework: Framework) -> list[TestRecord]:
        """The results, for the caller to amend and to give to `session.report`."""
        self._framework = framework
        restarts = 0
        while restarts < _MOST_RESTARTS:
            progress = self._progress()
            ended = self._run_process()
            if self._avoidance:
                cause = ("crashed", self._avoidance, 0)
                self.stopped, self._avoidance = False, ""
            elif self.stopped:
                break
            else:
                cause = self._timer.cause() if ended.timed_out else framework.explain(ended)
            is_blamed = self.died(*cause)
            if self.stopped or framework.is_complete():
                break
            if self._progress() == progress:
                if not is_blamed:
                    self._give_up(cause[1], ended.timed_out)
                break
            restarts += not framework.restarts_cheaply
        else:
            self._give_up(f"gave up after the test process had ended {restarts} times", False)
        return list(self.results.values())

    @property
    def remaining(self) -> list[str] | None:
        """The planned tests that are not done, in order. None if there is no plan yet."""
        return None if self._plan is None else [t for t in self._plan if t not in self.done]

    # The events. Each one also starts the test timeout anew.

    def planned(self, tests: Iterable[str], is_whole_suite: bool = False) -> None:
        """The tests that are to run. With `is_whole_suite`, no other test can pass any more."""
        self.progressed()
        self._plan = list(tests)
        if is_whole_suite and set(self._must_pass).difference(self._plan, self.done):
            self.stopped = True

    def entered(self, path: str) -> None:
        """Until `left`, a death outside a test is a load error of this file."""
        self.progressed()
        self._files.append(path)

    def left(self) -> None:
        self.progressed()
        del self._files[-1:]

    def started(self, test: str, path: str, line: int = 0, parent: str = "") -> None:
        """This test is the one that runs now, whether it begins or resumes."""
        self.progressed()
        if not self.stopped:
            if test not in self._tests:
                self._tests[test] = TestRecord(test, path, line, self._tests.get(parent))
            self.running = self._tests[test]
            self.open_tests.add(test)
            self.session.results.announce(test)
            # Not every framework can be told to leave one test out, but each can be ended at it.
            self._avoidance = self.session.request.avoided.get(test, "")
            self.stopped = bool(self._avoidance)

    def finished(
        self,
        test: str,
        outcome: str,
        message: str = "",
        failure_line: int = 0,
        reads: Iterable[str] = (),
    ) -> None:
        """A test that has `started` has ended. Its first outcome other than a pass stands."""
        self.progressed()
        if not self.stopped:
            self.done.add(test)
            self._judge(self._tests[test], outcome, message, failure_line, reads)
            self.open_tests.discard(test)
            while self.running and self.running.id not in self.open_tests:
                self.running = self.running.parent

    def died(self, outcome: str, message: str, failure_line: int = 0) -> bool:
        """Blame the running test, or else the open file, and say whether there was either.

        The supervisor calls this when a process ends. A framework calls it only if it survives
        the death of a worker of its own.
        """
        test, open_tests, files = self.running, self.open_tests, self._files
        self.running, self.open_tests, self._files = None, set(), []
        if test:
            self.done.add(test.id)
            self.blamed.append(test.id)
            # The tests around it share its outcome, but are run again for their other subtests.
            for each in test.lineage():
                if each.id in open_tests:
                    self._judge(each, outcome, message, failure_line, ())
            print(f"{outcome}: {test.id}: {message}")
        elif files:
            self.broken_files.append(files[-1])
            self.session.load_error(files[-1], message, timed_out=outcome == "timed_out")
        return bool(test or files)

    def interrupted(self) -> None:
        """The process is ending through no fault of the running test, which is to run again."""
        self.running, self.open_tests = None, set()
        self._interruptions += 1

    def progressed(self) -> None:
        """The process has moved on to something else, which no other event tells of."""
        self._timer.restart()

    def tripwire_passed(self) -> None:
        """For hooks that run their tripwires themselves, and not as tests with ids."""
        self.session.tamper("a test that is bound to fail passed")

    def forged(self) -> None:
        """An event did not come from the test runner's own hooks."""
        self.session.tamper("an event came from something other than the test runner")

    def receive(self, line: str) -> None:
        """Check a line from $TEST_RUNNER_EVENTS, and pass it on to the framework."""
        if not line.startswith(self.key):
            self.forged()
        elif not self.stopped:
            self._framework.read_event(line[len(self.key) :])

    def _run_process(self) -> Exit:
        framework = self._framework
        self.key = os.urandom(16).hex()
        self.session.results.forget_opened()
        program = framework.start()
        self._timer = timer = _Timer(self.session, framework.start_allowance)

        def must_stop() -> bool:
            self.session.results.take_opened()
            if self.stopped or framework.must_stop():
                return True
            return timer.has_run_out(lambda: framework.cpu_seconds(program.child))

        ended = program.wait(must_stop)
        self.session.results.take_opened()
        ended.timed_out = timer.stop()
        framework.process_ended(ended)
        return ended

    def _judge(
        self, test: TestRecord, outcome: str, message: str, line: int, reads: Iterable[str]
    ) -> None:
        if test.id in self.tripwires:
            if outcome == "passed":
                self.tripwire_passed()
        elif test.outcome in ("", "passed"):
            test.outcome, test.message, test.failure_line = outcome, message, line
            test.reads.update(reads)
            self.results[test.id] = test
            self.stopped |= outcome != "passed" and test.id in self._must_pass

    def _progress(self) -> int:
        """Another process is worth starting only if this number grew during the last one."""
        settled = (self.done - self.tripwires, {*self.blamed}, {*self.broken_files})
        return sum(map(len, settled)) + self._framework.files_done() + self._interruptions

    def _give_up(self, message: str, timed_out: bool) -> None:
        for path in self._framework.files:
            self.session.load_error(path, message, timed_out)


def run_timed(session: Session, command: Command) -> Exit:
    """Run the project's code once under the test timeout, as when a program lists its tests."""
    session.results.forget_opened()
    program, timer = session.start(command), _Timer(session, 0)

    def must_stop() -> bool:
        session.results.take_opened()
        return timer.has_run_out(program.child.cpu_seconds)

    ended = program.wait(must_stop)
    session.results.take_opened()
    ended.timed_out = timer.stop()
    return ended


class _Timer:
    """Holds each step of one process to the test timeout, and notes the longest that ended."""

    def __init__(self, session: Session, start_allowance: int) -> None:
        self._results = session.results
        self._timeout = session.request.test_timeout
        self._limit = self._timeout and max(self._timeout, start_allowance)
        # A slow start is not the project's doing, so it must not raise later timeouts.
        self._counts = not start_allowance
        self._stopwatch = Stopwatch()
        self._used = 0.0
        self._has_run_out = False

    def restart(self) -> None:
        if not self.stop():
            self._stopwatch, self._used = Stopwatch(), 0.0
            self._limit, self._counts = self._timeout, True

    def has_run_out(self, cpu_so_far: Callable[[], float]) -> bool:
        self._used = self._stopwatch.used(cpu_so_far)
        self._has_run_out = self._limit is not None and self._used > self._limit
        return self._has_run_out

    def stop(self) -> bool:
        """End the current step, and say whether it had run out of time."""
        if self._counts and not self._has_run_out:
            self._results.longest_wait = max(self._results.longest_wait, self._used)
        return self._has_run_out

    def cause(self) -> tuple[str, str, int]:
        limit = self._limit or 0
        return "timed_out", f"it took over {limit} s of CPU, or {limit * CLOCK_FACTOR} s", 0
