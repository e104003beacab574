"""The Flask application, with its static files and error pages, served on the loopback address."""

import logging
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, g, request, send_from_directory
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from stress_stack import report
from stress_stack.dashboard import agent_views, graph_view, result_views, spec_editor
from stress_stack.dashboard.access import guard
from stress_stack.dashboard.pages import dashboard_state, page, results
from stress_stack.dashboard.state import DashboardState
from stress_stack.domain.errors import SetupError, StressStackError

HOST = "127.0.0.1"
_MOST_REQUEST_BYTES = 2**20
_STATIC = [Path(file).with_name("static") for file in (__file__, report.__file__)]


@dataclass(frozen=True)
class DashboardServer:
    url: str
    """The address, with the token."""
    one_time_url: str
    """It leads to `url` once. It is for a command line, which other users of the machine see."""
    run: Callable[[], None]
    """Serves until interrupted."""


@contextmanager
def listening(file: Path | None, output: Path | None, port: int) -> Iterator[DashboardServer]:
    token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    app = create_app(DashboardState(file, output), token, ticket)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise SetupError(
            f"Can't listen on {HOST}:{port}: {cause}.", "Name another --port, or leave it out."
        ) from None
    # Waitress would warn whenever a page's requests outnumber the idle threads.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with listener:
        server = create_server(app, sockets=[listener], max_request_body_size=_MOST_REQUEST_BYTES)
        try:
            home = f"http://{HOST}:{listener.getsockname()[1]}/"
            yield DashboardServer(f"{home}?token={token}", f"{home}?ticket={ticket}", server.run)
        finally:
            server.close()


def create_app(shown: DashboardState, token: str, ticket: str | None = None) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["state"] = shown
    guard(app, token, ticket)
    for views in (result_views, graph_view, agent_views, spec_editor):
        views.register(app)

    @app.url_defaults
    def keep_target(_: str, values: dict[str, Any]) -> None:
        values.setdefault("target", request.args.get("target"))

    @app.before_request
    def take_stamp() -> None:
        # This is taken before the view reads anything, so that no later change goes unnoticed.
        g.stamp = dashboard_state().change_stamp(results())

    @app.get("/static/<name>")
    def static(name: str) -> Response:
        holder = next((f for f in _STATIC if name in (path.name for path in f.iterdir())), None)
        return send_from_directory(holder or abort(404), name)

    @app.get("/stamp")
    def stamp() -> Response:
        return Response(g.stamp, mimetype="text/plain")

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        return page("error", None, error.code or 500, title=error.name, text=error.description)

    @app.errorhandler(StressStackError)
    @app.errorhandler(OSError)
    def failed(error: Exception) -> Response:
        return page("error", None, 409, title="That did not work", text=str(error))

    return app
