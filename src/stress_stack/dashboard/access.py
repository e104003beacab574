"""Access control: which requests are answered, and what a page may load.

The token goes in each address and never in a cookie: a browser sends a cookie for 127.0.0.1 to
every other server there, whatever its port, and along with requests that other pages make.
"""

import hmac
import re
from threading import Lock
from typing import Any

from flask import Flask, Response, redirect, request
from werkzeug import Response as AnyResponse

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With `no-referrer`, a browser would give our own forms the origin "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, token: str, ticket: str | None = None) -> None:
    """`ticket` is exchanged for the token, once."""
    unused, lock = [ticket] if ticket else [], Lock()

    def redeem(given: bytes) -> bool:
        with lock:
            is_right = bool(unused) and hmac.compare_digest(given, unused[0].encode())
            return is_right and bool(unused.pop())

    @app.before_request
    def admit() -> AnyResponse | None:
        host = request.headers.get("Host", "")
        given = request.args.get("token", "").encode(errors="replace")
        if not _OWN_HOST.fullmatch(host):
            return _refusal("The dashboard answers only as 127.0.0.1 or localhost.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return _refusal("The dashboard takes no request from another site's page.")
        if "ticket" in request.args and redeem(request.args["ticket"].encode(errors="replace")):
            return redirect(f"/?token={token}", 303)
        if not hmac.compare_digest(given, token.encode()):
            return _refusal("Open the address that `stress-stack ui` printed, with its token.")
        return None

    @app.url_defaults
    def carry(_: str, values: dict[str, Any]) -> None:
        values["token"] = token

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def _refusal(why: str) -> Response:
    return Response(f"{why}\n", 403, mimetype="text/plain")
