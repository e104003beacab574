"""Starts a worker that runs pytest, and reads its events. No project code runs in this process."""

# Importing pathlib would be a large part of the runner's start-up time.
# ruff: noqa: PTH103, PTH116, PTH123
from __future__ import annotations

import os
import sys
from _socket import socketpair
from time import monotonic

from stress_stack.runners.processes import (
    Channel,
    Child,
    Exit,
    Program,
    cpu_seconds,
    inheritable_copy,
)
from stress_stack.runners.start import CACHE, MODULES, NEW_CACHE
from stress_stack.runners.supervisor import Framework, Supervisor

from .channel import ForgedEventError, Receiver
from .parts import DJANGO_COMMAND, Part

TYPE_CHECKING = False
if TYPE_CHECKING:
    from stress_stack.runners.processes import Entry

    from .channel import Plan

# Pytest holds what a test prints, in memory, until that test ends.
_MOST_PRINTED_MIB = 64
_SECONDS_BETWEEN_CHECKS = 0.05


class Pytest(Framework):
    """Each `on_` method takes the worker's event of that name."""

    # Pytest may be slow to start where it has no compiled bytecode.
    start_allowance = 10

    def __init__(self, supervisor: Supervisor, part: Part, forked: Entry | None) -> None:
        """With `forked`, a worker is a copy of this process that calls it, and no new program."""
        super().__init__(supervisor)
        self._part = part
        self.files = (part.member,)
        self._forked = forked
        self._pid = 0
        self._is_over = False
        self._reason = ""
        self._checked = 0.0

    def start(self) -> Program:
        self._pid, self._is_over, self._reason = 0, False, ""
        plan = self._plan()
        # Python imports the first sitecustomize on its path: this one, and not the tree's.
        os.makedirs(plan["scratch"])
        open(f"{plan['scratch']}/sitecustomize.py", "x").close()
        member = self._part.member
        folder = f"{self.session.tree}/{member}" if member else self.session.folder
        variables = {
            **self.session.variables,
            "PWD": folder,
            "PYTHONPATH": plan["scratch"],
            "KIT_CACHE": CACHE,
            "KIT_NEW_CACHE": NEW_CACHE,
        }
        ours, theirs = socketpair()
        descriptor = inheritable_copy(theirs.fileno())
        argv = [sys.executable, f"{MODULES}/start.py", "worker.main", str(descriptor)]
        worker = Child(argv, folder, variables, forked=self._forked)
        os.close(descriptor)
        theirs.close()
        events = _SignedEvents(ours.detach(), self)
        try:
            events.receiver.send_plan(events.descriptor, plan)
        except ConnectionError:
            self._reason = "the test process did not start"
        return Program(worker, events, None)

    def must_stop(self) -> bool:
        if monotonic() - self._checked >= _SECONDS_BETWEEN_CHECKS:
            self._checked = monotonic()
            if _printed(self._pid) > _MOST_PRINTED_MIB << 20:
                self.on_stopped(f"it printed more than {_MOST_PRINTED_MIB} MiB")
                return True
        return self._is_over

    def explain(self, ended: Exit) -> tuple[str, str, int]:
        if self._reason or self._is_over:
            return "crashed", self._reason or "pytest stopped early", 0
        return super().explain(ended)

    def cpu_seconds(self, child: Child) -> float:
        """Only the worker's own, which is much cheaper to read than those of its session."""
        return cpu_seconds(self._pid)

    def _plan(self) -> Plan:
        request, supervisor, part = self.session.request, self.supervisor, self._part
        # Ids are then paths from the project's folder, so no two members have the same.
        root = [f"--rootdir={self.session.folder}"] if part.member else []
        # A tripwire that brought one worker down would do the same to the next.
        tripwires = 2 if supervisor.tripwires.isdisjoint(supervisor.blamed) else 0
        return {
            "tree": self.session.tree,
            "scratch": f"{self.session.scratch}/{os.urandom(3).hex()}{len(supervisor.results)}",
            "python_path": request.variables.get("PYTHONPATH", ""),
            "options": [*request.options, *root],
            "django_command": "" if part.member else request.variables.get(DJANGO_COMMAND, ""),
            "paths": part.paths,
            "others": part.others,
            "named": request.named,
            "tests": request.tests,
            "targets": request.targets,
            "cover": request.cover,
            "recorded": request.recorded,
            "sources": request.sources,
            "hidden": self.session.hidden_tests.texts,
            "restored": request.restore_folders,
            "days_ahead": request.days_ahead,
            "watchful": request.watchful or request.allowed_alterations is not None,
            "finished": list(supervisor.results),
            "fatal": supervisor.broken_files,
            "tripwires": [os.urandom(3).hex() for _ in range(tripwires)],
        }

    def on_hello(self, pid: int) -> None:
        self._pid = pid

    def on_planned(self, tests: list[str], tripwires: list[str]) -> None:
        self.supervisor.tripwires.update(tripwires)
        self.supervisor.planned(tests, is_whole_suite=self._part.is_whole)

    def on_progressed(self) -> None:
        self.supervisor.progressed()

    def on_entered(self, path: str) -> None:
        self.supervisor.entered(path)

    def on_left(self) -> None:
        self.supervisor.left()

    def on_started(self, test: str, path: str, line: int) -> None:
        self.supervisor.started(test, path, line)

    def on_finished(self, outcome: str, message: str, failure_line: int, reads: list[str]) -> None:
        if test := self.supervisor.running:
            self.supervisor.finished(test.id, outcome, message, failure_line, reads)
        else:
            self.session.tamper("a result came for a test that had not started")

    def on_load_error(self, path: str, message: str) -> None:
        self.session.load_error(path, message)

    def on_skipped_file(self, path: str, reason: str) -> None:
        self.session.record(path, "skipped", path, message=reason)

    def on_loaded(self, path: str, identity: tuple[int, int]) -> None:
        if not self.session.results.workspace.had(path, identity):
            self.session.alter(f"{path} was written during the run")

    def on_altered(self, alteration: str, test: str) -> None:
        """`test` is "" unless the alteration can affect only that one."""
        required = self.session.request.required
        if test and required and test not in required:
            self.session.results.excused.add(alteration)
        else:
            self.session.alter(alteration)

    def on_statements(self, path: str, lines: list[int]) -> None:
        self.supervisor.progressed()
        self.session.cover(path, lines, {})

    def on_lines(self, test: str, lines: dict[str, list[int]]) -> None:
        if test not in self.supervisor.tripwires:
            for path, numbers in lines.items():
                self.session.cover(path, (), {test: numbers})

    def on_calls(self, test: str, digests: list[str]) -> None:
        self.session.results.calls[test] = digests

    def on_stopped(self, reason: str) -> None:
        self._reason = self._reason or reason

    def on_done(self) -> None:
        self._is_over = True


class _SignedEvents(Channel):
    def __init__(self, descriptor: int, framework: Pytest) -> None:
        super().__init__(descriptor)
        self.receiver = Receiver(os.urandom(32))
        self._framework = framework

    def take(self, chunk: bytes) -> None:
        supervisor = self._framework.supervisor
        self.receiver.add(chunk)
        try:
            while not supervisor.stopped and (event := self.receiver.take()):
                getattr(self._framework, f"on_{event[0]}")(*event[1:])
        except ForgedEventError:
            # Nothing after the junk can be read, since no event's start can be found again.
            supervisor.forged()
            supervisor.stopped = True


def _printed(pid: int) -> int:
    try:
        return max(os.stat(f"/proc/{pid}/fd/{stream}").st_size for stream in (1, 2))
    except OSError:
        return 0
