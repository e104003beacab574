"""The proxy's HTTP side: it reads an agent's request, and writes the reply in the same API."""

import json
import secrets
import socketserver
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Protocol

from stress_stack.agents.models.apis.anthropic_messages import ANTHROPIC_MESSAGES
from stress_stack.agents.models.apis.api import Api, Document
from stress_stack.agents.models.apis.chat_completions import CHAT_COMPLETIONS, chunks
from stress_stack.agents.models.apis.openai_responses import OPENAI_RESPONSES
from stress_stack.agents.models.errors import BudgetError, ModelError, RequestRefusedError
from stress_stack.agents.models.prices import BYTES_PER_TOKEN

_MOST_BYTES = 32 * 2**20
_APIS = {api.path: api for api in (CHAT_COMPLETIONS, ANTHROPIC_MESSAGES, OPENAI_RESPONSES)}
_COUNT_TOKENS = f"{ANTHROPIC_MESSAGES.path}/count_tokens"
_EVENT_STREAM = "text/event-stream"


class Lender(Protocol):
    model: str
    token: str

    def answer(
        self,
        api: Api,
        request: Mapping[str, Any],
        headers: Mapping[str, str],
        forward: Callable[[bytes], object],
    ) -> Document: ...


class ProxyServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64
    lender: Lender

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stays quiet, because an agent that is stopped during a call breaks its connection."""


class _UnixServer(ProxyServer, socketserver.UnixStreamServer):
    pass


def server_for(lender: Lender, socket: Path | None) -> ProxyServer:
    server = (
        _UnixServer(str(socket), _Handler) if socket else ProxyServer(("127.0.0.1", 0), _Handler)
    )
    server.lender = lender
    return server


class _Handler(BaseHTTPRequestHandler):
    server: ProxyServer
    timeout = 60
    _is_streaming = False

    def do_GET(self) -> None:
        if self._admitted("/models"):
            listed = {"id": self.server.lender.model, "object": "model"}
            self._send(HTTPStatus.OK, json.dumps({"object": "list", "data": [listed]}))

    def do_POST(self) -> None:
        request = self._request()
        if not (path := self._admitted(*_APIS, _COUNT_TOKENS)):
            return
        if request is None:
            self._refuse(HTTPStatus.BAD_REQUEST, "Send a JSON object of at most 32 MiB.")
        elif path == _COUNT_TOKENS:
            # Few services have this, and claude then counts by making a call that is paid for.
            tokens = len(json.dumps(request)) // BYTES_PER_TOKEN
            self._send(HTTPStatus.OK, json.dumps({"input_tokens": tokens}))
        else:
            self._answer(_APIS[path], request)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _answer(self, api: Api, request: Document) -> None:
        given = {name: self.headers.get(name, "") for name in api.headers}
        headers = {name: v for name, v in given.items() if v and v.isascii() and v.isprintable()}
        try:
            response = self.server.lender.answer(api, request, headers, self._forward)
        except ModelError as error:
            if not self._is_streaming:
                self._fail(error)
            return
        if api is CHAT_COMPLETIONS and request.get("stream"):
            events = (*map(json.dumps, chunks(response)), "[DONE]")
            self._send(HTTPStatus.OK, "".join(f"data: {e}\n\n" for e in events), _EVENT_STREAM)
        elif not self._is_streaming:
            self._send(HTTPStatus.OK, json.dumps(response))

    def _forward(self, event: bytes) -> None:
        """If the agent has hung up, the stream is still read to its end, which tells its cost."""
        with suppress(OSError):
            if not self._is_streaming:
                self._is_streaming = True
                self._begin(HTTPStatus.OK, {"Content-Type": _EVENT_STREAM})
            self.wfile.write(event)

    def _request(self) -> Document | None:
        try:
            size = int(self.headers.get("Content-Length", ""))
            request = json.loads(self.rfile.read(size)) if 0 <= size <= _MOST_BYTES else None
        except (ValueError, RecursionError):
            return None
        return request if isinstance(request, dict) else None

    def _admitted(self, *paths: str) -> str | None:
        """The request's path, if it is one of these and the token is right."""
        token = self.server.lender.token.encode()
        given = (self.headers.get(name, "") for name in ("Authorization", "X-Api-Key"))
        offered = (text.removeprefix("Bearer ").encode(errors="replace") for text in given)
        path = self.path.partition("?")[0].removeprefix("/v1")
        if not any(secrets.compare_digest(each, token) for each in offered):
            self._refuse(HTTPStatus.UNAUTHORIZED, "That is not this run's token.")
        elif path not in paths:
            self._refuse(HTTPStatus.NOT_FOUND, f"This proxy serves only {', '.join(_APIS)}.")
        else:
            return path
        return None

    def _fail(self, error: ModelError) -> None:
        if not isinstance(error, RequestRefusedError):
            is_spent = isinstance(error, BudgetError)
            status = HTTPStatus.PAYMENT_REQUIRED if is_spent else HTTPStatus.FAILED_DEPENDENCY
            self._refuse(status, error.cause)
        elif isinstance(said := error.response, dict) and isinstance(said.get("error"), dict):
            self._send(
                HTTPStatus.BAD_REQUEST, json.dumps({"type": "error", "error": said["error"]})
            )
        else:
            self._refuse(HTTPStatus.BAD_REQUEST, error.cause)

    def _refuse(self, status: int, message: str) -> None:
        self._send(status, json.dumps({"error": {"code": status, "message": message}}))

    def _send(self, status: int, text: str, kind: str = "application/json") -> None:
        content = text.encode()
        self._begin(status, {"Content-Type": kind, "Content-Length": str(len(content))})
        self.wfile.write(content)

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        # OpenAI's and Anthropic's SDKs honour this. The client has done the retrying already.
        for name, value in {**headers, "X-Should-Retry": "false"}.items():
            self.send_header(name, value)
        self.end_headers()
