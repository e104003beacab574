"""Running a program that holds the probe, and hearing from it."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping, Sequence
from typing import Callable, NamedTuple

from stress_stack.runners.session import Ran, Session

from .listing import Entry

_SIGNALLED = 128
_SHOWN_OUTPUT = 2000


class Event(NamedTuple):
    kind: str
    number: int
    file: str
    text: str


def run_probed(
    session: Session,
    entry: Entry,
    argv: Sequence[str],
    variables: Mapping[str, str],
    on_event: Callable[[Event], None],
) -> Ran:
    token = os.urandom(12).hex()

    def hear(line: str) -> None:
        fields = line.split("\t")
        if len(fields) != 6 or fields[1] != token:
            session.tamper(f"something wrote to the channel of {entry.name}'s results")
        else:
            on_event(Event(fields[2], int(fields[3]), fields[4], fields[5].replace("\v", "\n")))

    own = {**session.shifted_clock(), **entry.variables, **variables, "KIT_TOKEN": token}
    return session.run(argv, entry.folder, own, patient=False, on_event=hear, quiet=True)


def ending(ran: Ran) -> tuple[str, str]:
    """The outcome of a test that its program did not outlive, and why.

    A signal is how C fails: by `assert`, `abort` or a bad pointer. That is behaviour.
    """
    if ran.timed_out:
        return "timed_out", "It did not end in time."
    if _SIGNALLED < ran.status <= _SIGNALLED + signal.SIGSYS:
        how = signal.strsignal(ran.status - _SIGNALLED)
        return "failed", f"The program was stopped by a signal: {how}."
    if ran.status:
        return "failed", f"The program exited with status {ran.status}."
    return "crashed", "The program exited before the test had ended."


def show(test: str, outcome: str, output: str) -> None:
    print(f"{outcome}: {test}\n{output[-_SHOWN_OUTPUT:]}".rstrip())
