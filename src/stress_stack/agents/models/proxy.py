"""A chat-completions server that lends an agent one model, and never the key.

It asks the service for whole replies, and streams them to an agent that wants a stream. So each
call gets the client's retries, and is counted even if the agent hangs up.
"""

import hashlib
import json
import re
import secrets
import socketserver
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self

from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.errors import (
    BudgetError,
    ModelError,
    ModelTimeoutError,
    RequestRefusedError,
)

_MOST_BYTES = 32 * 2**20
_GRACE_SECONDS = 5
_SLOWNESS_FACTOR = 2
"""A wait counts as lost time only beyond this many times the model's slowest answer."""
_SHORTEST_WAIT_SECONDS = 1
"""An agent that ends sooner than this after a request did not end because it gave up waiting."""
# Fields such as `models` and `plugins` are dropped, because they would reach another model or the
# web.
_FORWARDED_FIELDS = (
    *("messages", "tool_choice", "parallel_tool_calls", "response_format", "stop", "seed"),
    *("temperature", "top_p", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "max_completion_tokens", "reasoning", "reasoning_effort"),
)
_LINK = re.compile(r'"(url|\w+_url|file_?data)": "(?!data:)[^"]*:', re.IGNORECASE)

type Listener = Callable[[Mapping[str, Any], Mapping[str, Any]], object]


@dataclass(eq=False)
class _Call:
    job: ModelClient
    subject: bytes
    """A digest of the request's messages, by which a repeated request is recognised."""
    began: float
    is_answered: bool = False
    is_replaced: bool = False
    """The agent asked the same again, and got an answer."""


class Proxy:
    """Serves while its `with` block runs: on a loopback port, or else on the Unix `socket`."""

    def __init__(
        self,
        client: ModelClient,
        model: str,
        socket: Path | None = None,
        listener: Listener | None = None,
    ) -> None:
        """`listener` is given each request with its response."""
        self.model = model
        self.token = f"proxy-{secrets.token_hex(16)}"
        """The agent gets this in place of the key. It stops working when the `with` block ends."""
        self.failure: ModelError | None = None
        """Why the latest request got no reply, if it got none."""
        self.lost_seconds = 0.0
        """How long the agent waited for tries that gave no answer. Known once it is closed."""
        self.kept_waiting = False
        """Whether the service was late with a request that was open when the agent ended."""
        self._slowest = 0.0
        self._outages: dict[bytes, ModelError] = {}
        self._calls: set[_Call] = set()
        self._changed = threading.Condition()
        self._is_closed = False
        self._client = client.metered()
        self._listener = listener
        self._server = (
            _UnixServer(str(socket), _Handler) if socket else _TcpServer(("127.0.0.1", 0), _Handler)
        )
        self._server.proxy = self

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close(grace=0)

    def close(self, grace: float = _GRACE_SECONDS, cancel: threading.Event | None = None) -> None:
        """Call it when the agent has ended, and before reading `spent`.

        Calls in flight are billed in full. They get `grace` seconds to tell their cost, and after
        that they are charged an estimate.
        """
        with self._changed:
            if self._is_closed:
                return
            self._is_closed, now = True, time.monotonic()
            self._client.budget.close()
            self.lost_seconds = self.spent.lost_seconds
            calls = {call: call.job.budget.spent.lost_seconds for call in self._calls}
            try:
                while self._calls and time.monotonic() < now + grace:
                    if cancel and cancel.is_set():
                        break
                    self._changed.wait(0.1)
            finally:
                for call, counted in calls.items():
                    call.job.budget.abandon()
                    waited = now - call.began - counted - _SLOWNESS_FACTOR * self._slowest
                    lost = 0 if call.is_answered or call.is_replaced else max(0, waited)
                    self.lost_seconds += lost
                    if not call.is_replaced and (counted or lost >= _SHORTEST_WAIT_SECONDS):
                        self.kept_waiting = True
        self._server.shutdown()
        self._server.server_close()

    @property
    def base_url(self) -> str:
        """Only for a loopback port. Whoever bridges a Unix socket adds `/v1` to their address."""
        return f"http://127.0.0.1:{self._server.socket.getsockname()[1]}/v1"

    @property
    def spent(self) -> Usage:
        return self._client.budget.spent

    @property
    def outage(self) -> ModelError | None:
        """A failure of the service or the budget that left some request with no reply for good."""
        with self._changed:
            return next(reversed(self._outages.values()), None)

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        body = {name: value for name, value in request.items() if name in _FORWARDED_FIELDS}
        offered = request.get("tools")
        tools = [
            tool
            for tool in (offered if isinstance(offered, list) else ())
            if isinstance(tool, dict) and tool.get("type") == "function"
        ]
        body |= {"model": self.model} | ({"tools": tools} if tools else {})
        subject = hashlib.sha256(json.dumps(body.get("messages")).encode()).digest()
        call, failure = _Call(self._client.metered(), subject, time.monotonic()), None
        with self._changed:
            if self._is_closed:
                raise ModelTimeoutError("The proxy is closed.")
            self._calls.add(call)
        try:
            response = call.job.relay(body)
            if self._listener:
                self._listener(body, response)
        except ModelError as error:
            failure = error
            raise
        finally:
            self._conclude(call, failure)
        return response

    def _conclude(self, call: _Call, failure: ModelError | None) -> None:
        with self._changed:
            call.is_answered = failure is None or isinstance(failure, RequestRefusedError)
            if call.is_answered:
                taken = time.monotonic() - call.began - call.job.budget.spent.lost_seconds
                self._slowest = max(self._slowest, taken)
            # A failure after the agent has ended can't be the reason why it ended.
            if not self._is_closed:
                self.failure = self.failure if call.is_replaced else failure
                self._outages.pop(call.subject, None)
                if call.is_answered:
                    for other in self._calls:
                        other.is_replaced |= other.subject == call.subject
                elif failure and not call.is_replaced:
                    self._outages[call.subject] = failure
            self._calls.discard(call)
            self._changed.notify_all()


class _ProxyServer(socketserver.ThreadingMixIn, socketserver.BaseServer):
    daemon_threads = True
    proxy: Proxy

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Stays quiet, because an agent that is stopped during a call breaks its connection."""


class _TcpServer(_ProxyServer, socketserver.TCPServer):
    pass


class _UnixServer(_ProxyServer, socketserver.UnixStreamServer):
    pass


class _Handler(BaseHTTPRequestHandler):
    server: _ProxyServer
    timeout = 60

    def do_GET(self) -> None:
        if self._admits("/models"):
            listed = {"id": self.server.proxy.model, "object": "model"}
            self._send(HTTPStatus.OK, json.dumps({"object": "list", "data": [listed]}))

    def do_POST(self) -> None:
        request = self._request()
        if not self._admits("/chat/completions"):
            return
        if request is None:
            self._refuse(HTTPStatus.BAD_REQUEST, "Send a JSON object of at most 32 MiB.")
            return
        if _has_link(request.get("messages")):
            self._refuse(HTTPStatus.BAD_REQUEST, "Send an image or a file as data, not as a URL.")
            return
        try:
            response = self.server.proxy.answer(request)
        except ModelError as error:
            self._refuse(_status_of(error), error.cause)
            return
        if request.get("stream"):
            events = (*map(json.dumps, _chunks(response)), "[DONE]")
            self._send(
                HTTPStatus.OK, "".join(f"data: {e}\n\n" for e in events), "text/event-stream"
            )
        else:
            self._send(HTTPStatus.OK, json.dumps(response))

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _request(self) -> dict[str, Any] | None:
        try:
            size = int(self.headers.get("Content-Length", ""))
            request = json.loads(self.rfile.read(size)) if 0 <= size <= _MOST_BYTES else None
        except (ValueError, RecursionError):
            return None
        return request if isinstance(request, dict) else None

    def _admits(self, path: str) -> bool:
        given = self.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {self.server.proxy.token}".encode()):
            self._refuse(HTTPStatus.UNAUTHORIZED, "That is not this run's token.")
        elif self.path.partition("?")[0].removeprefix("/v1") != path:
            self._refuse(HTTPStatus.NOT_FOUND, "This proxy serves only chat completions.")
        else:
            return True
        return False

    def _refuse(self, status: int, message: str) -> None:
        self._send(status, json.dumps({"error": {"code": status, "message": message}}))

    def _send(self, status: int, text: str, kind: str = "application/json") -> None:
        content = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        # OpenAI's SDKs honour this. The client has done the retrying already.
        self.send_header("X-Should-Retry", "false")
        self.end_headers()
        self.wfile.write(content)


def _status_of(error: ModelError) -> HTTPStatus:
    if isinstance(error, BudgetError):
        return HTTPStatus.PAYMENT_REQUIRED
    is_refused = isinstance(error, RequestRefusedError)
    return HTTPStatus.BAD_REQUEST if is_refused else HTTPStatus.FAILED_DEPENDENCY


def _has_link(messages: object) -> bool:
    """Whether an attachment is a URL.

    The service would fetch it for an agent that has no network.
    """
    listed = messages if isinstance(messages, list) else ()
    contents = (message.get("content") for message in listed if isinstance(message, dict))
    parts = (part for content in contents if isinstance(content, list) for part in content)
    attached = (part for part in parts if isinstance(part, dict) and part.get("type") != "text")
    return any(_LINK.search(json.dumps(part)) for part in attached)


def _chunks(response: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    choice = response["choices"][0]
    delta = {"role": "assistant", **(choice.get("message") or {})}
    calls = [{**call, "index": at} for at, call in enumerate(delta.pop("tool_calls", None) or ())]
    delta = {name: value for name, value in delta.items() if value is not None}
    reason = choice.get("finish_reason") or ("tool_calls" if calls else "stop")
    head = {name: response[name] for name in ("id", "created", "model") if name in response}
    head["object"] = "chat.completion.chunk"
    first = delta | ({"tool_calls": calls} if calls else {})
    yield head | {"choices": [{"index": 0, "delta": first, "finish_reason": None}]}
    last: dict[str, Any] = {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield head | last | ({"usage": response["usage"]} if response.get("usage") else {})
