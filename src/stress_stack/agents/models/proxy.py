"""A server that lends an agent one model, and never the key.

Each call gets the client's retries, is held to the job's terms, and is counted even if the agent
hangs up.
"""

import hashlib
import json
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from stress_stack.agents.models.apis.api import Api, Document, Exchange, StreamedApi
from stress_stack.agents.models.apis.chat_completions import CHAT_COMPLETIONS
from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.errors import (
    LimitReachedError,
    ModelError,
    ModelTimeoutError,
    RequestRefusedError,
)
from stress_stack.agents.models.http_retries import ModelRequest
from stress_stack.agents.models.proxy_server import server_for
from stress_stack.agents.models.service_faults import refusal
from stress_stack.agents.models.terms import Terms

_GRACE_SECONDS = 5
_SLOWNESS_FACTOR = 2
"""A wait counts as lost time only beyond this many times the model's slowest answer."""
_SHORTEST_WAIT_SECONDS = 1
"""An agent that ends sooner than this after a request did not end because it gave up waiting."""


@dataclass(eq=False)
class _Call:
    job: ModelClient
    subject: bytes
    """A digest of the request's messages, by which a repeated request is recognised."""
    began: float
    heard: float = 0
    """When the last event of its stream came."""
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
        listener: Callable[[Exchange], object] | None = None,
        terms: Terms | None = None,
    ) -> None:
        """`listener` is given each call that was answered."""
        self.model = model
        self.token = f"proxy-{secrets.token_hex(16)}"
        """The agent gets this in place of the key. It stops working when the `with` block ends."""
        self.failure: ModelError | None = None
        """Why the latest request got no reply, if it got none."""
        self.lost_seconds = 0.0
        """How long the agent waited for tries that gave no answer. Known once it is closed."""
        self.kept_waiting = False
        """Whether the service was late with a request that was open when the agent ended."""
        self.limit_reached: LimitReachedError | None = None
        self.was_cut_short = False
        """Whether the latest reply reached its limit of tokens."""
        self._terms = terms or Terms()
        self._turns = 0
        self._slowest = 0.0
        self._outages: dict[bytes, ModelError] = {}
        self._calls: set[_Call] = set()
        self._changed = threading.Condition()
        self._is_closed = False
        self._client = client.metered()
        self._listener = listener
        self._server = server_for(self, socket)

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
                    silent = min(now - call.began - counted, now - call.heard)
                    waited = silent - _SLOWNESS_FACTOR * self._slowest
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

    def answer(
        self,
        api: Api,
        request: Mapping[str, Any],
        headers: Mapping[str, str],
        forward: Callable[[bytes], object],
    ) -> Document:
        """`forward` is given each event as it comes, if the service answers with a stream."""
        body = self._body(api, request)
        subject = hashlib.sha256(json.dumps(body[api.conversation]).encode()).digest()
        call = _Call(self._client.metered(), subject, time.monotonic())
        failure: ModelError | None = None

        def pass_on(event: bytes) -> None:
            call.heard = time.monotonic()
            forward(event)

        self._admit(call)
        try:
            response = call.job.relay(
                ModelRequest(body, api, headers, self._terms.parameters, True, pass_on)
            )
            exchange = api.exchange(body, response, call.job.budget.spent)
            self.was_cut_short = exchange.is_cut_short
            if self._listener:
                self._listener(exchange)
            if isinstance(api, StreamedApi) and (why := api.refusal(response)):
                failure = refusal(why)
        except ModelError as error:
            failure = error
            raise
        finally:
            self._conclude(call, failure)
        return response

    def _body(self, api: Api, request: Mapping[str, Any]) -> Document:
        body = api.confined(request) | {"model": self.model}
        if api is CHAT_COMPLETIONS and "claude" in self.model:
            # Claude alone caches no prompt unasked, and the agent can't tell who serves it.
            body["cache_control"] = {"type": "ephemeral"}
        if self._terms.max_tokens:
            body = api.limited(body, self._terms.max_tokens)
        return body | dict(self._terms.parameters)

    def _admit(self, call: _Call) -> None:
        with self._changed:
            if self._is_closed:
                raise ModelTimeoutError("The proxy is closed.")
            terms, turns = self._terms, self._turns + len(self._calls)
            if terms.max_turns and turns >= terms.max_turns:
                self.limit_reached = LimitReachedError("max_turns", terms.max_turns)
                raise self.limit_reached
            if terms.max_total_tokens and self.spent.tokens >= terms.max_total_tokens:
                self.limit_reached = LimitReachedError("max_total_tokens", terms.max_total_tokens)
                raise self.limit_reached
            self._calls.add(call)

    def _conclude(self, call: _Call, failure: ModelError | None) -> None:
        with self._changed:
            call.is_answered = failure is None or isinstance(failure, RequestRefusedError)
            self._turns += failure is None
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
