"""Connections from inside a sandbox to one socket outside, over the process's standard streams.

That needs no network and no shared folder, so it works wherever a Docker daemon runs. A frame is
a line, `@tunnel NUMBER BASE64`. A new number opens a connection, and a frame with no data ends it.
"""

import base64
import binascii
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock, Thread

from stress_stack.sandbox.log import Log
from stress_stack.sandbox.protocol import Guest

_FRAME = re.compile(rb"@tunnel (\d{1,9}) (\S*)")
_LONGEST_LINE = 2**20
_MOST_CONNECTIONS = 32
_CHUNK = 2**16
_SOCKET_TIMEOUT = 10


class Tunnel(Log):
    """A log that takes the frames out of what it is given."""

    def __init__(self, size: int, secrets: tuple[bytes, ...], address: Path) -> None:
        super().__init__(size, secrets)
        self._address = address
        self._input: Callable[[bytes], object] | None = None
        self._sending = Lock()
        self._partial = b""
        self._seen: set[int] = set()
        self._open: dict[int, socket.socket] = {}

    def attach(self, send: Callable[[bytes], object]) -> None:
        """`send` writes to the process's input."""
        self._input = send

    def write(self, chunk: bytes) -> None:
        *lines, self._partial = (self._partial + chunk).split(b"\n")
        for line in lines:
            if frame := _FRAME.fullmatch(line):
                self._deliver(int(frame[1]), frame[2])
            else:
                super().write(line + b"\n")
        if len(self._partial) > _LONGEST_LINE:
            super().write(self._partial)
            self._partial = b""

    def content(self) -> bytes:
        rest, self._partial = self._partial, b""
        super().write(rest)
        return super().content()

    def close(self) -> None:
        for connection in self._open.copy().values():
            _hang_up(connection)

    def _deliver(self, number: int, data: bytes) -> None:
        if data and number not in self._seen and len(self._open) < _MOST_CONNECTIONS:
            self._seen.add(number)
            self._connect(number)
        if (connection := self._open.get(number)) is None:
            return
        try:
            connection.sendall(base64.b64decode(data))
        except (OSError, binascii.Error):
            return  # the other side has answered early, or is gone; `_answer` sees to both
        if not data:
            _hang_up(connection)

    def _connect(self, number: int) -> None:
        connection = self._open[number] = socket.socket(socket.AF_UNIX)
        # Our caller also watches the limits, so it must never wait here for long.
        connection.settimeout(_SOCKET_TIMEOUT)
        with suppress(OSError):
            connection.connect(str(self._address))
        Thread(target=self._answer, args=(number, connection), daemon=True).start()

    def _answer(self, number: int, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            while data := _received(connection):
                self._send(number, data)
        del self._open[number]
        with suppress(OSError):
            self._send(number, b"")

    def _send(self, number: int, data: bytes) -> None:
        with self._sending:
            if self._input:
                self._input(b"@tunnel %d %s\n" % (number, base64.b64encode(data)))


@contextmanager
def log_for(guest: Guest, size: int, secrets: tuple[bytes, ...]) -> Iterator[Log]:
    if guest.socket is None:
        yield Log(size, secrets)
        return
    tunnel = Tunnel(size, secrets, guest.socket)
    try:
        yield tunnel
    finally:
        tunnel.close()


def _received(connection: socket.socket) -> bytes:
    while True:
        with suppress(TimeoutError):
            return connection.recv(_CHUNK)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
