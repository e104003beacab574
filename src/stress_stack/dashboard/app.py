"""The Flask application: its guard, its views, its files and its errors."""

from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, g, request, send_from_directory
from werkzeug.exceptions import HTTPException

from stress_stack import report
from stress_stack.dashboard import agent_views, result_views, spec_views
from stress_stack.dashboard.guard import guard
from stress_stack.dashboard.pages import page, results, site
from stress_stack.dashboard.site import Site
from stress_stack.domain.errors import StressStackError

_STATIC = [Path(file).with_name("static") for file in (__file__, report.__file__)]


def create_app(shown: Site, token: str, ticket: str | None = None) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["site"] = shown
    guard(app, token, ticket)
    for views in (result_views, agent_views, spec_views):
        views.register(app)

    @app.url_defaults
    def keep_target(_: str, values: dict[str, Any]) -> None:
        values.setdefault("target", request.args.get("target"))

    @app.before_request
    def take_pulse() -> None:
        # Before the view reads anything, so that no later change goes unnoticed.
        g.pulse = site().pulse(results())

    @app.get("/static/<name>")
    def static(name: str) -> Response:
        holder = next((f for f in _STATIC if name in (path.name for path in f.iterdir())), None)
        return send_from_directory(holder or abort(404), name)

    @app.get("/pulse")
    def pulse() -> Response:
        return Response(g.pulse, mimetype="text/plain")

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        return page("error", None, error.code or 500, title=error.name, text=error.description)

    @app.errorhandler(StressStackError)
    @app.errorhandler(OSError)
    def failed(error: Exception) -> Response:
        return page("error", None, 409, title="That did not work", text=str(error))

    return app
