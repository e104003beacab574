"""A sandbox that stays up, and answers requests through its standard streams."""

import json
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event

from stress_stack.domain.errors import SandboxError
from stress_stack.environment.test_runs import log_tail
from stress_stack.hunt.outcome import Outcome, Reply
from stress_stack.sandbox.process import Ending, Process
from stress_stack.sandbox.protocol import Guest, Sandbox
from stress_stack.store.objects import Objects
from stress_stack.store.values import typed

_LONGEST_REPLY = 2**27
_GRACE = 60


class Warm:
    """For one thread at a time. Once `is_alive` is false, it can only be closed."""

    def __init__(self, sandbox: Sandbox, objects: Objects, process: Process) -> None:
        self.is_alive = True
        self._objects = objects
        self._cancel = Event()
        with ExitStack() as stack:
            thread = stack.enter_context(ThreadPoolExecutor(1, "warm"))
            stack.callback(self._cancel.set)
            # A socket's path has room for about a hundred bytes, and TMPDIR may be deep.
            with (
                tempfile.TemporaryDirectory(prefix="stress-stack-", dir="/tmp") as folder,
                socket.socket(socket.AF_UNIX) as door,
            ):
                door.bind(address := f"{folder}/door")
                door.listen()
                guest = Guest(socket=Path(address))
                self._run = thread.submit(sandbox.run, process, self._cancel, guest)
                self._connection = stack.enter_context(self._accepted(door))
            self._replies = stack.enter_context(self._connection.makefile("rb"))
            self._replies.readline()
            self._stack = stack.pop_all()

    def ask(self, request: dict[str, object], limit: float) -> Reply:
        """A request that brings the sandbox down has that as its outcome."""
        # The runner keeps the limit itself, for the target and for what it is compared with.
        self._connection.settimeout(2 * limit + _GRACE)
        try:
            self._connection.sendall(json.dumps({**request, "limit": limit}).encode() + b"\n")
            return typed(Reply, json.loads(self._replies.readline(_LONGEST_REPLY)))
        except (OSError, ValueError):
            self.is_alive = False
        if not wait([self._run], _GRACE).done:
            return Reply(Outcome("limit", "stopped the sandbox from answering"))
        result = self._run.result()
        ending = "ended the sandbox" if result.ending is Ending.EXITED else result.ending.value
        return Reply(Outcome("limit", ending, errors=log_tail(self._objects, result.log)))

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._stack.close()

    def _accepted(self, door: socket.socket) -> socket.socket:
        door.settimeout(0.05)
        while not self._run.done():
            with suppress(TimeoutError):
                return door.accept()[0]
        log = log_tail(self._objects, self._run.result().log)
        raise SandboxError(f"The hunt's runner could not start:\n{log}")
