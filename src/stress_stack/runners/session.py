"""What a language's `driver.py` is given: the request, a way to run programs, and the report."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from select import select
from typing import TYPE_CHECKING, Callable, NamedTuple

from .cache import Cache
from .calendar_shift import SOURCE
from .frame import carry_out, services_started
from .processes import Child, Stopwatch
from .results import Results
from .variables import variables

if TYPE_CHECKING:
    from .watch import Watch

_TICK = 0.05
_KEPT_OUTPUT = 4 * 2**20
_LONGEST_MESSAGE = 1000
# Clear of the low numbers that tests close and reuse.
_DESCRIPTOR = 200
_ADDRESS = re.compile(r"\b0x[0-9a-f]{9,}\b")


class Ran(NamedTuple):
    status: int
    """As a shell reports it: 128 + N after signal N."""
    output: str
    timed_out: bool


class _Settled(BaseException):
    """No further result could change the verdict."""


class _Pipe:
    """Lines from a child."""

    def __init__(self, on_line: Callable[[str], None] | None, echo: bool) -> None:
        self.ours, self.theirs = os.pipe()
        self.is_open = True
        self.kept = bytearray()
        self._on_line, self._echo, self._partial = on_line, echo, bytearray()

    def read(self) -> None:
        chunk = os.read(self.ours, 2**16)
        self.is_open = bool(chunk)
        if self._echo:
            sys.stdout.buffer.write(chunk)
        self.kept += chunk
        del self.kept[:-_KEPT_OUTPUT]
        if self._on_line:
            self._partial += chunk
            if b"\n" in chunk:
                *lines, self._partial = self._partial.split(b"\n")
                for line in lines:
                    self._on_line(line.decode(errors="replace"))

    def finish(self) -> None:
        if self._on_line and self._partial:
            self._on_line(self._partial.decode(errors="replace"))


class Session:
    def __init__(self, results: Results, scratch: str) -> None:
        self._results = results
        self.request = results.request
        self.tree = results.workspace.tree
        self.folder = results.workspace.folder
        self.lookalikes = results.workspace.lookalikes
        self.scratch = scratch
        self.variables = variables(self.request, self.folder, scratch)
        self.cache = Cache()
        self._wanted = None if self.request.tests is None else frozenset(self.request.tests)
        self._watch: Watch | None = None
        self.tick()

    def run(
        self,
        argv: Sequence[str],
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
        patient: bool = True,
        on_line: Callable[[str], None] | None = None,
        on_event: Callable[[str], None] | None = None,
        quiet: bool = False,
    ) -> Ran:
        """Unless `patient`, it is ended once the request's patience runs out, since the last tick.

        `on_event` gets the lines that it writes to the descriptor in $KIT_EVENTS.
        """
        folder = folder or self.folder
        environment = {**self.variables, "PWD": folder, **(variables or {})}
        program = argv[0] if "/" in argv[0] else shutil.which(argv[0], path=environment["PATH"])
        if program is None:
            return Ran(127, f"{argv[0]}: not found", False)
        pipes = [_Pipe(on_line, echo=not quiet)]
        theirs = [pipes[0].theirs]
        if on_event:
            pipes.append(_Pipe(on_event, echo=False))
            theirs += [pipes[1].theirs, fcntl.fcntl(pipes[1].theirs, fcntl.F_DUPFD, _DESCRIPTOR)]
            environment["KIT_EVENTS"] = str(theirs[-1])
        self._results.take_opened(counts=False)
        child = Child([program, *argv[1:]], folder, environment, pipes[0].theirs)
        for descriptor in theirs:
            os.close(descriptor)
        try:
            timed_out = self._follow(child, pipes, patient)
        finally:
            child.end()
            self._results.take_opened(counts=not patient)
            for pipe in pipes:
                os.close(pipe.ours)
        for pipe in pipes:
            pipe.finish()
        return Ran(child.status() or 0, pipes[0].kept.decode(errors="replace"), timed_out)

    def _follow(self, child: Child, pipes: list[_Pipe], patient: bool) -> bool:
        self.tick()
        timed_out = False
        while child.status() is None:
            _read(pipes, _TICK)
            self._results.take_opened(counts=not patient)
            if not patient and self._is_overdue(child):
                timed_out = True
                break
        child.end()
        # A process that left the session could write for ever; a pipe holds less than this.
        for _ in range(64):
            if not _read(pipes, 0):
                break
        return timed_out

    def _is_overdue(self, child: Child) -> bool:
        used, limit = self._stopwatch.used(child.cpu_seconds), self.request.test_timeout
        is_overdue = limit is not None and used > limit
        self._results.longest_wait = self._waited if is_overdue else max(self._waited, used)
        return is_overdue

    def tick(self) -> None:
        """A new test has begun."""
        self._waited = self._results.longest_wait
        self._stopwatch = Stopwatch()

    def wants(self, test: str) -> bool:
        return self._wanted is None or test in self._wanted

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
        """With `fail_fast`, a required test that did not pass ends the run here."""
        where = {"id": test, "path": path, "line": line, "failure_line": failure_line}
        what = {"outcome": outcome, "message": self._plain(message), "reads": sorted(reads)}
        self._results.add({**where, **what})
        if self._results.settled:
            raise _Settled

    def outcome(self, test: str) -> str:
        return self._results.outcome(test)

    def load_error(self, path: str, message: str) -> None:
        self._results.load_error(path, self._plain(message))

    def tamper(self, reason: str) -> None:
        self._results.tampering.add(reason)

    def alter(self, what: str) -> None:
        """Tampering, unless the reference does the same."""
        self._results.alterations.add(what)

    def note(self, text: str) -> None:
        if text not in self._results.notes:
            self._results.notes.append(text)

    def cover(
        self, path: str, statements: Iterable[int], lines: Mapping[str, Iterable[int]]
    ) -> None:
        if path not in self._results.lines:
            return
        known = self._results.statements
        known[path] = sorted({*known.get(path, ()), *statements})
        for test, numbers in lines.items():
            if ran := set(numbers):
                self._results.lines[path].setdefault(test, set()).update(ran)

    def reads(self) -> list[str]:
        """The request's sources that were opened since the last call."""
        if self._watch is None:
            from .watch import Watch

            self._watch = Watch(self.tree, self.request.sources)
            if not self._watch.works:
                self.note("Tests that read source text can't be seen here: inotify is missing.")
        return self._watch.opened()

    def shifted_clock(self) -> dict[str, str]:
        """Variables with which a program that asks libc finds the request's date."""
        if not self.request.days_ahead:
            return {}
        source, library = Path(self.scratch, "calendar.c"), Path(self.scratch, "calendar.so")
        if not library.exists():
            source.write_text(SOURCE)
            days = f"-DDAYS={self.request.days_ahead}"
            if self.run(["cc", "-shared", "-fPIC", days, "-o", str(library), str(source)]).status:
                self.note("Tests were not tried at another date: that takes a C compiler.")
                return {}
        sanitizer = f"{self.variables.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
        return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}

    def _plain(self, message: str) -> str:
        message = message.replace(f"{self.tree}/", "").replace(self.scratch, "…")
        return _ADDRESS.sub("0x…", message).strip()[:_LONGEST_MESSAGE]


def _read(pipes: list[_Pipe], seconds: float) -> bool:
    """Whether there was anything. Events go first: what a test prints follows its start."""
    waiting = [pipe.ours for pipe in pipes if pipe.is_open]
    ready = select(waiting, [], [], seconds if waiting else min(seconds, 0.001))[0]
    for pipe in reversed(pipes):
        if pipe.ours in ready:
            pipe.read()
    return bool(ready)


def main(arguments: list[str], request: str = "") -> int:
    return carry_out(arguments, request, Results, _drive, guarded=True)


def _drive(results: Results, scratch: str) -> None:
    session = Session(results, scratch)
    if services_started(results, session.variables, scratch):
        try:
            import_module(".driver", __package__).drive(session)
        except _Settled:
            return
