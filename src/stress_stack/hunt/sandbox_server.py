"""A sandbox that stays up and runs the target on one input after another, and what it replies.

`scripts/server.py` is the other end. Each request and each reply is a line of JSON.
"""

import json
import socket
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

from stress_stack.domain.errors import SandboxError
from stress_stack.environment.run_tests import log_tail
from stress_stack.sandbox.process import Ending, Process
from stress_stack.sandbox.protocol import Guest, Sandbox
from stress_stack.store.objects import Objects
from stress_stack.store.values import typed


class StackFrame(NamedTuple):
    path: str
    line: int
    function: str
    statement: str = ""


@dataclass(frozen=True)
class Execution:
    """How one run of a function or a command ended."""

    ending: Literal["ok", "raised", "status", "signal", "hang", "limit"]
    name: str = ""
    """The exception's type, the status, the signal or the limit."""
    message: str = ""
    refusal: bool = False
    """A function raised one of the expected exceptions."""
    frames: tuple[StackFrame, ...] = ()
    """Innermost first."""
    output: str = ""
    errors: str = ""
    trace: str = ""
    """If it was asked for, a digest of the lines that a function ran."""


@dataclass(frozen=True)
class EngineReport:
    """How far a fuzzing engine has come. Inputs are in Latin-1, and only in the last report."""

    seconds: float = 0
    inputs: int = 0
    coverage: int = 0
    """As the engine counts it."""
    failures: int = 0
    is_done: bool = False
    problem: str = ""
    """Why it stopped before its time."""
    corpus: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ServerReply:
    target: Execution
    other: Execution | None = None
    """The run of `compare`, if there was one."""
    difference: tuple[str, str] | None = None
    """If the two answers differ: the sort of difference, and a sentence on it."""
    seconds: float = 0
    files: Mapping[str, str] = field(default_factory=dict)
    """What a generator wrote, for `files_from_json`."""
    is_folder: bool = False
    engine: EngineReport | None = None


_LONGEST_REPLY = 2**27
_GRACE_SECONDS = 60


class SandboxServer:
    """Only one thread may use it at a time. Once `is_alive` is false, it can only be closed."""

    def __init__(self, sandbox: Sandbox, objects: Objects, process: Process) -> None:
        self.is_alive = True
        self._objects = objects
        self._cancel = Event()
        with ExitStack() as stack:
            thread = stack.enter_context(ThreadPoolExecutor(1, "hunt-server"))
            stack.callback(self._cancel.set)
            # A socket's path has room for about a hundred bytes, and TMPDIR may be deep.
            with (
                tempfile.TemporaryDirectory(prefix="stress-stack-", dir="/tmp") as folder,
                socket.socket(socket.AF_UNIX) as listener,
            ):
                listener.bind(address := f"{folder}/socket")
                listener.listen()
                guest = Guest(socket=Path(address))
                self._run = thread.submit(sandbox.run, process, self._cancel, guest)
                self._connection = stack.enter_context(self._accepted(listener))
            self._replies = stack.enter_context(self._connection.makefile("rb"))
            self._replies.readline()
            self._stack = stack.pop_all()

    def ask(self, request: dict[str, object], limit: float) -> ServerReply:
        """If the request brings the sandbox down, the reply says so with the ending `limit`."""
        # The server enforces the limit itself, for the target and for `compare`, and may extend it.
        self._connection.settimeout(8 * limit + _GRACE_SECONDS)
        try:
            self._connection.sendall(json.dumps({**request, "limit": limit}).encode() + b"\n")
            return typed(ServerReply, json.loads(self._replies.readline(_LONGEST_REPLY)))
        except (OSError, ValueError):
            self.is_alive = False
        if not wait([self._run], _GRACE_SECONDS).done:
            return ServerReply(Execution("limit", "stopped the sandbox from answering"))
        result = self._run.result()
        ending = "ended the sandbox" if result.ending is Ending.EXITED else result.ending.value
        return ServerReply(Execution("limit", ending, errors=log_tail(self._objects, result.log)))

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._stack.close()

    def _accepted(self, listener: socket.socket) -> socket.socket:
        listener.settimeout(0.05)
        while not self._run.done():
            with suppress(TimeoutError):
                return listener.accept()[0]
        log = log_tail(self._objects, self._run.result().log)
        raise SandboxError(f"The hunt's server could not start:\n{log}")
