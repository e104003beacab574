"""Listening on the loopback address."""

import logging
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from waitress.server import create_server

from stress_stack.dashboard.app import create_app
from stress_stack.dashboard.site import Site
from stress_stack.domain.errors import SetupError

HOST = "127.0.0.1"
_MOST_REQUEST_BYTES = 2**20


@dataclass(frozen=True)
class Server:
    url: str
    """With the token."""
    one_time_url: str
    """It leads to `url` once. It is for a command line, which other users of the machine see."""
    run: Callable[[], None]
    """Serves until interrupted."""


@contextmanager
def listening(file: Path | None, output: Path | None, port: int) -> Iterator[Server]:
    token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    app = create_app(Site(file, output), token, ticket)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise SetupError(
            f"Can't listen on {HOST}:{port}: {cause}.", "Name another --port, or leave it out."
        ) from None
    # It would warn whenever a page's requests outnumber the idle threads.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with listener:
        server = create_server(app, sockets=[listener], max_request_body_size=_MOST_REQUEST_BYTES)
        try:
            home = f"http://{HOST}:{listener.getsockname()[1]}/"
            yield Server(f"{home}?token={token}", f"{home}?ticket={ticket}", server.run)
        finally:
            server.close()
