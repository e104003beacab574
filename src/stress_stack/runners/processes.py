"""Starting, measuring and ending the supervisor's descendants."""

# Pathlib and contextlib would be a large part of the supervisor's start.
# ruff: noqa: PTH123, PTH208, SIM105
from __future__ import annotations

import os
import signal
import sys
from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, List

    Entry = Callable[[List[str]], int]

CLOCK_FACTOR = 5
"""A test may take this many times its CPU seconds by the clock."""
_SAMPLE = 0.05
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def take_charge(guarded: bool) -> None:
    """Inherit the descendants that are orphaned. `guarded` keeps them out of this one's memory."""
    # Descendants have sessions of their own, so they must be ended from here.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "linux":
        try:
            import ctypes
        except ImportError:
            print("This Python has no ctypes: a test's detached processes may outlive the run.")
            return
        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_DUMPABLE, int(not guarded), 0, 0, 0)
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Child:
    """A program in a session of its own.

    Its parent is a go-between, so a test that signals its parent or its group misses the
    supervisor. With `forked`, no program is started: a copy of this process calls that instead,
    with the last argument.
    """

    def __init__(
        self,
        argv: list[str],
        folder: str,
        variables: dict[str, str],
        log: str | int | None = None,
        forked: Entry | None = None,
    ) -> None:
        self._status: int | None = None
        sys.stdout.flush()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.setsid()
                os.chdir(folder)
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                if isinstance(log, str):
                    log = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
                if log is not None:
                    os.dup2(log, 1)
                os.dup2(1, 2)
                if forked is None:
                    program = os.posix_spawn(argv[0], argv, variables, setsigdef=[signal.SIGPIPE])
                elif not (program := os.fork()):
                    signal.signal(signal.SIGTERM, signal.SIG_DFL)
                    os.environ.clear()
                    os.environ.update(variables)
                    os._exit(forked(argv[-1:]))
                os._exit(shell_status(os.waitpid(program, 0)[1]))
            finally:
                os._exit(127)

    def status(self) -> int | None:
        """As a shell reports it; None while it runs."""
        if self._status is None:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            if pid:
                self._status = shell_status(status)
        return self._status

    def cpu_seconds(self) -> float:
        """Of every process in its session."""
        session = str(self._pid).encode()
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        return sum(cpu_seconds(pid) for pid in pids if _stat(pid)[3:4] == [session])

    def end(self) -> None:
        _kill(-self._pid)
        if self._status is None:
            _kill(self._pid)
            self._status = shell_status(os.waitpid(self._pid, 0)[1])


class Stopwatch:
    """Counts CPU seconds, so that a busy machine changes neither a verdict nor a time limit."""

    def __init__(self) -> None:
        self._began = self._sampled = monotonic()
        self._first: float | None = None
        self._cpu = 0.0

    def used(self, cpu_so_far: Callable[[], float]) -> float:
        """Or a share of the time by the clock, if that is more: a test may also hang idle."""
        now = monotonic()
        if now - self._sampled >= _SAMPLE:
            self._sampled, cpu = now, cpu_so_far()
            self._first = cpu if self._first is None else self._first
            self._cpu = cpu - self._first
        return max(self._cpu, (now - self._began) / CLOCK_FACTOR)


def cpu_seconds(pid: int) -> float:
    """Its own and those of the children it has waited for; 0 where that can't be known."""
    return sum(map(int, _stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def end_descendants() -> None:
    """Each round's orphans become this process's children, and are ended in the next."""
    me = str(os.getpid()).encode()
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        except (ChildProcessError, FileNotFoundError):
            return
        children = [pid for pid in pids if _stat(pid)[1:2] == [me]]
        for pid in children:
            _kill(pid)
        for pid in children:
            os.waitpid(pid, 0)


def _stat(pid: int) -> list[bytes]:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


def _kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def shell_status(status: int) -> int:
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
