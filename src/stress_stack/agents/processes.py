"""Running a trusted command on this machine, with a time limit, leaving no process behind."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from stress_stack.agents.redaction import Redactor
from stress_stack.sandbox.process import Ending

_REAPER = Path(__file__).with_name("reaper.py")
_MOST_BYTES = 64 * 2**20
_DRAIN_SECONDS = 10
DEPTH_VARIABLE = "STRESS_STACK_DISPATCH_DEPTH"


@dataclass(frozen=True)
class HostCommand:
    argv: tuple[str, ...]
    folder: Path
    variables: Mapping[str, str] = field(repr=False)
    """The whole environment. The command inherits nothing else."""
    seconds: float
    stdin: bytes = b""
    logs: Path | None = None
    """A folder in which stdout.log and stderr.log are written as the command runs."""
    locks: tuple[int, ...] = ()
    """File descriptors that stay open until its last descendant ends, even if we are killed."""


@dataclass(frozen=True)
class HostResult:
    ending: Ending
    status: int
    stdout: bytes
    stderr: bytes


def run_on_host(
    command: HostCommand, redactor: Redactor, tick: Callable[[], object] = lambda: None
) -> HostResult:
    """`tick` is called several times a second, and may raise to stop the command."""
    watched, lifeline = os.pipe()
    with open(lifeline, "wb") as held, tempfile.TemporaryFile() as stdin:  # noqa: PTH123
        stdin.write(command.stdin)
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", _REAPER, str(watched), *command.argv],
                cwd=command.folder,
                env=command.variables,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=(watched, *command.locks),
                start_new_session=True,
            )
        finally:
            os.close(watched)
        assert process.stdout and process.stderr
        out = _OutputReader(process.stdout, redactor, command.logs and command.logs / "stdout.log")
        err = _OutputReader(process.stderr, redactor, command.logs and command.logs / "stderr.log")
        try:
            ending = _wait(process, command.seconds, (out, err), tick)
        finally:
            held.close()
            process.wait()
            for reader in (out, err):
                reader.join(_DRAIN_SECONDS)
    ending = Ending.TOO_MUCH_OUTPUT if out.is_full or err.is_full else ending
    return HostResult(ending, process.returncode, bytes(out.content), bytes(err.content))


class _OutputReader(threading.Thread):
    def __init__(self, pipe: IO[bytes], redactor: Redactor, log: Path | None) -> None:
        super().__init__(daemon=True)
        self.content = bytearray()
        self._pipe, self._redactor, self._log = pipe, redactor, log
        self.start()

    @property
    def is_full(self) -> bool:
        return len(self.content) > _MOST_BYTES

    def run(self) -> None:
        chunks = iter(lambda: os.read(self._pipe.fileno(), 2**16), b"")
        with self._pipe:
            for chunk in self._redactor.stream(chunks):
                if not self.is_full:
                    self.content += chunk
                    self._append(chunk)

    def _append(self, chunk: bytes) -> None:
        # If the log is lost, say to `git clean`, the pipe must still be drained.
        if self._log:
            with contextlib.suppress(OSError), self._log.open("ab") as stream:
                stream.write(chunk)


def dispatch_depth() -> int:
    """How many dispatch runs enclose this process. It is 0 unless we started it as an agent."""
    given = os.environ.get(DEPTH_VARIABLE, "")
    return int(given) if given.isdecimal() else 0


def _wait(
    process: "subprocess.Popen[bytes]",
    seconds: float,
    readers: tuple[_OutputReader, ...],
    tick: Callable[[], object],
) -> Ending:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
            return Ending.EXITED
        if any(reader.is_full for reader in readers):
            return Ending.TOO_MUCH_OUTPUT
        tick()
    return Ending.TIMED_OUT
