"""The socket on which a worker gets its plan, and sends its events to the supervisor.

The code under test shares the worker's descriptors, so each event is numbered and signed.
"""

from __future__ import annotations

from _blake2 import blake2b
from _thread import RLock
from marshal import dumps, load, loads
from os import _exit, getpid, set_inheritable, write
from sys import audit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol, TypedDict

    class Plan(TypedDict):
        """The part of a request that a worker is told."""

        tree: str
        scratch: str
        python_path: str
        options: list[str]
        django_command: str
        paths: list[str]
        others: list[str]
        """Folders whose tests are run by other workers."""
        named: list[str]
        tests: list[str] | None
        targets: list[str]
        cover: list[str]
        recorded: list[list[str]]
        sources: list[str]
        hidden: dict[str, bytes]
        """The text of each file that is blank on disk."""
        restored: list[str]
        days_ahead: int
        watchful: bool
        finished: list[str]
        """Tests that an earlier worker ran, or died in."""
        fatal: list[str]
        """Files that an earlier worker died in."""
        tripwires: list[str]
        """A random word for each tripwire that is still to be placed."""

    class Send(Protocol):
        def __call__(self, *event: object) -> None: ...


_SIZE = 4
_TAG = 16


def _sign(key: bytes, number: int, body: bytes) -> bytes:
    return blake2b(number.to_bytes(8, "big") + body, key=key, digest_size=_TAG).digest()


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[write(descriptor, data) :]


class ForgedEventError(Exception):
    """Something other than the worker's own sender wrote to the channel."""


class Receiver:
    """The supervisor's end."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._number = 0
        self._pending = bytearray()

    def send_plan(self, descriptor: int, plan: Plan) -> None:
        _write_all(descriptor, dumps((self._key, plan)))  # type: ignore[arg-type]

    def add(self, data: bytes) -> None:
        self._pending += data

    def take(self) -> tuple[Any, ...] | None:
        """The next event, if all of it has arrived."""
        start = _SIZE + 2 * _TAG
        if len(self._pending) < start:
            return None
        head = bytes(self._pending[:start])
        # The size is signed apart, so that junk shows at once and isn't waited on.
        if head[_SIZE:-_TAG] != _sign(self._key, self._number, head[:_SIZE]):
            raise ForgedEventError
        end = start + int.from_bytes(head[:_SIZE], "big")
        if len(self._pending) < end:
            return None
        body = bytes(self._pending[start:end])
        if head[-_TAG:] != _sign(self._key, self._number, body):
            raise ForgedEventError
        del self._pending[:end]
        self._number += 1
        event: tuple[Any, ...] = loads(body)
        return event


def connect(descriptor: int) -> tuple[Plan, Send]:
    """The worker's end: its plan, and the function that sends an event."""
    set_inheritable(descriptor, False)
    with open(descriptor, "rb", closefd=False) as stream:
        key, plan = load(stream)
    # These are held in a closure, so that replacing a name in this module changes nothing.
    sign, write_all, encode, pid, leave = _sign, _write_all, dumps, getpid, _exit
    announce, owner, lock, number = audit, pid(), RLock(), 0

    def send(*event: object) -> None:
        nonlocal number
        if pid() != owner:
            # A test has forked, and the copy has run on into pytest. It must not report.
            leave(0)
        announce(f"runner.{event[0]}")
        body = encode(event)  # type: ignore[arg-type]
        size = len(body).to_bytes(_SIZE, "big")
        with lock:
            try:
                write_all(
                    descriptor, size + sign(key, number, size) + sign(key, number, body) + body
                )
            except OSError:
                leave(1)
            number += 1

    return plan, send
