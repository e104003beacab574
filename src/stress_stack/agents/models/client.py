"""Asking a model: for text, for tool calls, or for a value of a given shape."""

import copy
import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

from pydantic import BaseModel

from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.endpoint import ModelService
from stress_stack.agents.models.errors import SchemaMismatchError, TruncatedReplyError
from stress_stack.agents.models.http_retries import ModelRequest, Transport
from stress_stack.agents.models.messages import (
    Message,
    Reply,
    Tool,
    follows_tool,
    parse_reply,
    schema_request,
    user,
)
from stress_stack.store.store import Results

_CACHE_VERSION = 1


class ModelClient:
    """Safe to share between threads. Every failure is a ModelError, and none is cached."""

    def __init__(
        self,
        service: ModelService,
        cache: Results | None = None,
        budget: Budget | None = None,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self.service = service
        self.budget = budget or Budget(service.max_cost)
        self._cache = cache
        self._transport = Transport(service, sleep)
        self._deadline: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.close()

    def metered(self, seconds: float | None = None, cap: float | None = None) -> Self:
        """A client for one job. What it spends counts in its own budget and in this client's."""
        part = copy.copy(self)
        part.budget = Budget(cap, parent=self.budget)
        if seconds is not None:
            part._deadline = time.monotonic() + seconds
        return part

    def complete(
        self,
        model: str,
        messages: Sequence[Message],
        tools: Sequence[Tool] = (),
        max_tokens: int | None = None,
        fresh: bool = False,
    ) -> Reply:
        """`fresh` asks even if the reply is cached."""
        return self._ask(self._body(model, messages, tools, max_tokens), lambda reply: None, fresh)

    def structured[T: BaseModel](
        self,
        model: str,
        messages: Sequence[Message],
        shape: type[T],
        max_tokens: int | None = None,
    ) -> tuple[T, Reply]:
        """A reply that does not fit is shown to the model once, with what is wrong."""
        body = self._body(model, messages, (), max_tokens) | schema_request(shape)
        job = self.metered()
        heard: list[Reply] = []

        def check(reply: Reply) -> None:
            heard.append(reply)
            parse_reply(shape, reply.text)

        try:
            reply = job._ask(body, check)
        except SchemaMismatchError as error:
            again = [*messages, heard[-1].message, user(f"{error.cause} Give only that JSON.")]
            reply = job._ask(body | {"messages": again}, check)
            self._remember(body, reply)
        return parse_reply(shape, reply.text), replace(reply, usage=job.budget.spent)

    def relay(self, request: ModelRequest) -> dict[str, Any]:
        """Forwards an agent's request. It is never cached."""
        return self._transport.exchange(request, self.budget, self._deadline)

    def _body(
        self, model: str, messages: Sequence[Message], tools: Sequence[Tool], limit: int | None
    ) -> dict[str, object]:
        body: dict[str, object] = {
            "model": model,
            "messages": [dict(message) for message in messages],
            "max_tokens": limit or self.service.max_tokens,
        }
        if tools:
            body["tools"] = [{"type": "function", "function": asdict(tool)} for tool in tools]
        return body

    def _ask(
        self, body: Mapping[str, object], check: Callable[[Reply], object], fresh: bool = False
    ) -> Reply:
        stored = self._cache.get(self._key(body)) if self._cache and not fresh else None
        if isinstance(stored, dict) and isinstance(message := stored["message"], dict):
            reply = Reply.of(message, str(stored["model"]), Usage(), cached=True)
            check(reply)
            return reply
        job = self.metered()
        document = job.relay(ModelRequest(body, may_be_empty=follows_tool(body)))
        choice = document["choices"][0]
        if choice.get("finish_reason") == "length":
            raise TruncatedReplyError(
                f"The reply of {body['model']} was cut short at {body['max_tokens']} tokens.",
                "Raise models.max_tokens.",
            )
        model = document.get("model") or str(body["model"])
        reply = Reply.of(choice["message"], model, job.budget.spent)
        check(reply)
        self._remember(body, reply)
        return reply

    def _remember(self, body: Mapping[str, object], reply: Reply) -> None:
        if self._cache and (reply.text.strip() or reply.tool_calls):
            self._cache.put(self._key(body), {"message": reply.message, "model": reply.model})

    def _key(self, body: Mapping[str, object]) -> str:
        content = json.dumps(["reply", _CACHE_VERSION, self.service.base_url, body], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()
