"""The test runner's side of `probe.c`: starting a program that holds it, and reading its events."""

from __future__ import annotations

import signal
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stress_stack.runners.processes import Command, Exit
from stress_stack.runners.supervisor import Framework, Supervisor

from .ctest import CTestEntry

_SIGNALLED = 128
_SHOWN_OUTPUT = 2000


class ProbeEvent(NamedTuple):
    kind: str
    number: int
    """A line of `file`; for the kind "returned", the status that `main` returned."""
    file: str
    text: str


class ProbedFramework(Framework):
    """Runs one of CTest's tests. A subclass says what the probe's events mean."""

    restarts_cheaply = True

    def __init__(self, supervisor: Supervisor, entry: CTestEntry) -> None:
        super().__init__(supervisor)
        self.entry = entry
        # This may compile a library, so it must not happen while a process is being timed.
        self._variables = {**self.session.shifted_clock(), **entry.variables}

    def probed(self, argv: Sequence[str], variables: Mapping[str, str]) -> Command:
        variables = {**self._variables, **variables, "TEST_RUNNER_KEY": self.supervisor.key}
        return Command(argv, self.entry.folder, variables, quiet=True)

    def read_event(self, line: str) -> None:
        fields = line.split("\t")[1:]
        if len(fields) != len(ProbeEvent._fields) or not fields[1].lstrip("-").isdigit():
            self.supervisor.forged()
            return
        kind, number, file, text = fields
        self.handle(ProbeEvent(kind, int(number), file, text.replace("\v", "\n")))

    def handle(self, event: ProbeEvent) -> None:
        raise NotImplementedError


def explain_exit(ended: Exit) -> tuple[str, str]:
    """The outcome and message of a test whose program ended while it ran.

    A signal is a failure and not a crash, since that is how C fails: by `assert` or a bad pointer.
    """
    if _SIGNALLED < ended.status <= _SIGNALLED + signal.SIGSYS:
        how = signal.strsignal(ended.status - _SIGNALLED)
        return "failed", f"The program was stopped by a signal: {how}."
    if ended.status:
        return "failed", f"The program exited with status {ended.status}."
    return "crashed", "The program exited before the test had ended."


def log_outcome(test: str, outcome: str, output: str) -> None:
    print(f"{outcome}: {test}\n{output[-_SHOWN_OUTPUT:]}".rstrip())
