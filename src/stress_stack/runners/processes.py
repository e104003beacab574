"""Starting, following, timing and ending the processes that a run needs."""

# Importing pathlib and contextlib would be a large part of the runner's start-up time.
# ruff: noqa: PTH123, PTH208, SIM105
from __future__ import annotations

import fcntl
import os
import signal
import sys
from select import select
from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Callable, List

    Entry = Callable[[List[str]], int]

CLOCK_FACTOR = 5
"""A test may take this many times its CPU seconds by the clock."""
_SAMPLE = 0.05
_KEPT_OUTPUT = 4 * 2**20
# Clear of the low numbers that tests close and reuse.
_FIRST_DESCRIPTOR = 200
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans(hide_memory: bool) -> None:
    """Become the parent of every descendant that loses its own, so that all can be ended.

    With `hide_memory`, they can neither read nor write this process's memory.
    """
    # Descendants have sessions of their own and miss this signal, so we must live to end them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "linux":
        try:
            import ctypes
        except ImportError:
            print("This Python has no ctypes: a test's detached processes may outlive the run.")
            return
        prctl = ctypes.CDLL(None).prctl
        prctl(_PR_SET_DUMPABLE, int(not hide_memory), 0, 0, 0)
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Command:
    """A program to start. `variables` are added to the session's, and `folder` defaults to its.

    What it prints is copied to the run's log, unless it is `quiet`.
    """

    def __init__(
        self,
        argv: Sequence[str],
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
        quiet: bool = False,
    ) -> None:
        self.argv, self.folder, self.quiet = list(argv), folder, quiet
        self.variables = variables or {}


class Exit:
    """How a program ended, and the last few MiB that it printed."""

    def __init__(self, status: int, output: str, timed_out: bool = False) -> None:
        self.status = status
        """As a shell reports it: 128 + N after signal N."""
        self.output = output
        self.timed_out = timed_out

    @property
    def signalled(self) -> bool:
        return self.status > 128


class Channel:
    """Our end of a pipe or socket that a child writes to. A subclass makes sense of the bytes."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.is_open = True

    def read(self) -> None:
        try:
            chunk = os.read(self.descriptor, 2**18)
        except ConnectionError:
            chunk = b""
        self.is_open = bool(chunk)
        self.take(chunk)

    def take(self, chunk: bytes) -> None:
        raise NotImplementedError

    def close(self) -> None:
        os.close(self.descriptor)


class LineChannel(Channel):
    def __init__(self, descriptor: int, on_line: Callable[[str], None] | None, echo: bool) -> None:
        super().__init__(descriptor)
        self.kept = bytearray()
        self._on_line, self._echo, self._partial = on_line, echo, bytearray()

    def take(self, chunk: bytes) -> None:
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

    def close(self) -> None:
        super().close()
        if self._on_line and self._partial:
            self._on_line(self._partial.decode(errors="replace"))


class Program:
    """A running child, with the channels on which its events and its output arrive."""

    def __init__(self, child: Child, events: Channel | None, output: LineChannel | None) -> None:
        self.child = child
        self._output = output
        # Events are read first, since what a test prints follows its start.
        self._channels = [channel for channel in (events, output) if channel]

    def wait(self, must_stop: Callable[[], bool]) -> Exit:
        """Read the channels until the child ends by itself, or `must_stop` says to end it."""
        try:
            while self.child.status() is None:
                self._read(_SAMPLE)
                if must_stop():
                    break
        finally:
            self.child.end()
        # A process that left the session could write for ever; a pipe holds less than this.
        for _ in range(64):
            if not self._read(0):
                break
        for channel in self._channels:
            channel.close()
        printed = self._output.kept.decode(errors="replace") if self._output else ""
        return Exit(self.child.status() or 0, printed)

    def _read(self, seconds: float) -> bool:
        waiting = [channel.descriptor for channel in self._channels if channel.is_open]
        ready = select(waiting, [], [], seconds if waiting else min(seconds, 0.001))[0]
        for channel in self._channels:
            if channel.descriptor in ready:
                channel.read()
        return bool(ready)


def inheritable_copy(descriptor: int) -> int:
    """A copy that a child keeps when it starts a program. The caller closes it."""
    return fcntl.fcntl(descriptor, fcntl.F_DUPFD, _FIRST_DESCRIPTOR)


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
                    program = _spawn(argv, variables)
                elif not (program := os.fork()):
                    signal.signal(signal.SIGTERM, signal.SIG_DFL)
                    os.environ.clear()
                    os.environ.update(variables)
                    os._exit(forked(argv[-1:]))
                os._exit(shell_status(os.waitpid(program, 0)[1]))
            finally:
                os._exit(127)

    def status(self) -> int | None:
        """The exit status as a shell reports it, or None while it runs."""
        if self._status is None:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            if pid:
                self._status = shell_status(status)
        return self._status

    def cpu_seconds(self) -> float:
        """The CPU seconds of every process in its session."""
        session = str(self._pid).encode()
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        return sum(cpu_seconds(pid) for pid in pids if _stat(pid)[3:4] == [session])

    def end(self) -> None:
        _kill(-self._pid)
        if self._status is None:
            _kill(self._pid)
            self._status = shell_status(os.waitpid(self._pid, 0)[1])


def _spawn(argv: list[str], variables: dict[str, str]) -> int:
    # posix_spawnp searches the PATH of the caller, and not the one that it passes on.
    os.environ["PATH"] = variables["PATH"]
    try:
        return os.posix_spawnp(argv[0], argv, variables, setsigdef=[signal.SIGPIPE])
    except FileNotFoundError:
        os.write(2, os.fsencode(f"{argv[0]}: not found\n"))
        raise


class Stopwatch:
    """Counts CPU seconds, so that a busy machine changes neither a verdict nor a time limit."""

    def __init__(self) -> None:
        self._began = self._sampled = monotonic()
        self._first: float | None = None
        self._cpu = 0.0

    def used(self, cpu_so_far: Callable[[], float]) -> float:
        """The CPU seconds, or a share of the clock time if that is more: a test can hang idle."""
        now = monotonic()
        if now - self._sampled >= _SAMPLE:
            self._sampled, cpu = now, cpu_so_far()
            self._first = cpu if self._first is None else self._first
            self._cpu = cpu - self._first
        return max(self._cpu, (now - self._began) / CLOCK_FACTOR)


def cpu_seconds(pid: int) -> float:
    """Those of a process and of the children that it has waited for; 0 if unknown."""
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
