"""Sending one HTTP request to a model service, with retries, and charging it to a budget."""

import json
import math
import random
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from stress_stack.agents.models.accepted_fields import RefusedFields, chat_for
from stress_stack.agents.models.apis.api import Api, Document, StreamedApi, count
from stress_stack.agents.models.apis.chat_completions import CHAT_COMPLETIONS
from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.endpoint import ModelService
from stress_stack.agents.models.errors import (
    DeclinedError,
    ModelError,
    ModelTimeoutError,
    RequestRefusedError,
    UnavailableError,
)
from stress_stack.agents.models.messages import follows_tool
from stress_stack.agents.models.prices import Pricer
from stress_stack.agents.models.service_faults import (
    TransientError,
    check_status,
    first_choice,
    shown,
)
from stress_stack.agents.redaction import Redactor

LONGEST_WAIT = 120
_MOST_BYTES = 32 * 2**20
_CONNECT_SECONDS = 10
_ACCEPTED_AFTER_SECONDS = 2
"""A connection that drops sooner than this, with no response, is assumed to have cost nothing."""
_EVENT_END = re.compile(rb"\r?\n\r?\n")


@dataclass(frozen=True)
class ModelRequest:
    body: Mapping[str, Any]
    api: Api = CHAT_COMPLETIONS
    headers: Mapping[str, str] = field(default_factory=dict)
    chosen: Collection[str] = ()
    """The fields that the user set. They are sent whatever the service makes of them."""
    may_be_empty: bool = False
    """Whether a model that chose to say nothing has answered."""
    forward: Callable[[bytes], object] | None = None
    """It is given each event as it comes, if the service answers with a stream."""


@dataclass
class _Try:
    request: ModelRequest
    deadline: float | None
    has_forwarded: bool = False
    """The agent has a part of this reply, so only the agent can ask again."""


class Transport:
    def __init__(
        self, service: ModelService, sleep: Callable[[float], object] = time.sleep
    ) -> None:
        self._service = service
        self._sleep = sleep
        self._pricer = Pricer(service.price, is_billed=bool(service.key))
        self._refused = RefusedFields()
        self._redactor = Redactor.of(service.key)
        try:
            self._host = httpx.URL(service.base_url).netloc.decode()
            self._http = httpx.Client(
                headers={"X-Title": "stress-stack"} if service.is_openrouter else {},
                # An explicit transport stops httpx from sending loopback requests through the
                # environment's proxies.
                transport=httpx.HTTPTransport() if service.is_local else None,
            )
        except (httpx.InvalidURL, ImportError, OSError, ValueError):
            raise UnavailableError(
                "The model service's address, proxy or certificates can't be used."
            ) from None

    def close(self) -> None:
        self._http.close()

    def exchange(
        self, request: ModelRequest, budget: Budget, deadline: float | None = None
    ) -> Document:
        """The service's response. A chat completion's has a first choice.

        `deadline` is by `time.monotonic`. Failed tries are charged to `budget` too.
        """
        tries, path = 0, request.api.path
        while True:
            began, body = time.monotonic(), self._fitted(request)
            attempt = _Try(replace(request, body=body), deadline)
            try:
                return self._once(attempt, budget)
            except RequestRefusedError as error:
                said = f"{error.cause} {json.dumps(error.response)[:2000]}"
                is_final = isinstance(error, DeclinedError) or attempt.has_forwarded
                if is_final or not self._refused.learn(path, body, said, request.chosen):
                    raise
            except TransientError as fault:
                tries += 1
                budget.add(Usage(lost_seconds=time.monotonic() - began))
                if attempt.has_forwarded:
                    raise fault.final(f"The model service {fault.cause}.") from None
                wait = self._wait_after(fault, tries, deadline)
                budget.add(Usage(lost_seconds=wait))
                self._sleep(wait)

    def _fitted(self, request: ModelRequest) -> Document:
        body = request.body
        if request.api is CHAT_COMPLETIONS:
            body = chat_for(body, self._service.is_openrouter)
        chosen = {name: request.body[name] for name in request.chosen}
        return self._refused.fitted(request.api.path, body) | chosen

    def _wait_after(self, fault: TransientError, tries: int, deadline: float | None) -> float:
        """Raises if there is to be no further try."""
        backoff = min(0.5 * 2.0 ** (tries - 1), 30) * random.uniform(1, 1.25)
        wait = backoff if fault.wait is None else fault.wait
        cause = f"The model service {fault.cause}"
        if wait > LONGEST_WAIT:
            raise fault.final(f"{cause}, and asks for a wait of {wait:.0f} s.") from None
        if deadline is not None and time.monotonic() + wait >= deadline:
            raise ModelTimeoutError(f"{cause}, and the time is up.") from None
        if tries > self._service.retries:
            times = f", in each of {tries} tries" if tries > 1 else ""
            hint = "Raise models.timeout." if fault.final is ModelTimeoutError else ""
            raise fault.final(f"{cause}{times}.", hint) from None
        return wait

    def _once(self, attempt: _Try, budget: Budget) -> Document:
        request, api = attempt.request, attempt.request.api
        response, document = self._charged(attempt, budget)
        if isinstance(api, StreamedApi):
            check_status(self._service, response, document)
            if not (isinstance(document, dict) and api.is_reply(document)):
                raise TransientError(f"did not answer as {api.path} should")
            return document
        choice = first_choice(self._service, response, document)
        if choice.is_empty and choice.finish_reason != "length":
            # A provider that is not ready yet also sends an empty reply, with no reason for it.
            is_meant = choice.finish_reason or (api.usage(document) or Usage()).completion_tokens
            is_meant = is_meant or follows_tool(request.body)
            if not (request.may_be_empty and choice.message and is_meant):
                raise TransientError("answered with an empty reply", final=ModelError)
        return dict(document)

    def _charged(self, attempt: _Try, budget: Budget) -> tuple[httpx.Response, Any]:
        """The response and its JSON. A call whose cost we don't see is charged an estimate."""
        api, body = attempt.request.api, attempt.request.body
        model, sent = str(body.get("model")), json.dumps(body)
        limits = (count(body.get(name)) or math.inf for name in api.reply_limits)
        usage = self._pricer.unanswered(
            model, len(sent), int(min(self._service.max_tokens, *limits))
        )
        call = budget.begin(usage)
        try:
            with self._post(attempt, sent) as response:
                document = self._read(attempt, response)
            if isinstance(document, dict):
                counted = api.usage(document)
                is_reply = any(document.get(name) for name in ("choices", "content", "output"))
                size = len(json.dumps(document))
                answered = counted or is_reply
                usage = (
                    self._pricer.answered(model, counted, len(sent), size) if answered else Usage()
                )
            else:
                usage = Usage()
            return response, document
        except TransientError as fault:
            usage = usage if fault.is_billed else Usage()
            raise
        finally:
            budget.end(call, usage)

    @contextmanager
    def _post(self, attempt: _Try, sent: str) -> Iterator[httpx.Response]:
        request, began, response = attempt.request, time.monotonic(), None
        seconds = max(self._end(attempt) - began, 0.001)
        key = request.api.key_headers(self._service.key) if self._service.key else {}
        try:
            with self._http.stream(
                "POST",
                self._service.base_url + request.api.path,
                content=sent,
                headers={**request.headers, **key, "Content-Type": "application/json"},
                timeout=httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            ) as response:
                yield response
        except httpx.ReadTimeout:
            cause = f"gave no answer in {seconds:.0f} s"
            raise TransientError(cause, final=ModelTimeoutError, is_billed=True) from None
        except httpx.HTTPError as error:
            said = shown(self._redactor.text(str(error) or type(error).__name__))
            was_sent = isinstance(error, httpx.ReadError | httpx.RemoteProtocolError)
            was_taken = was_sent and time.monotonic() - began > _ACCEPTED_AFTER_SECONDS
            raise TransientError(
                f"at {self._host} can't be reached ({said})",
                is_billed=response.is_success if response else was_taken,
            ) from None

    def _end(self, attempt: _Try) -> float:
        """When to give up on an answer, or on a stream's next event, that is awaited from now."""
        return min(time.monotonic() + self._service.timeout, attempt.deadline or math.inf)

    def _read(self, attempt: _Try, response: httpx.Response) -> Any:
        """The JSON of a whole response, or None for an error page."""
        api, kind = attempt.request.api, response.headers.get("content-type", "")
        if isinstance(api, StreamedApi) and response.is_success and "event-stream" in kind:
            return self._read_stream(attempt, api, response)
        content, end = bytearray(), self._end(attempt)
        for chunk in response.iter_bytes():
            content += chunk
            _check_bounds(len(content), end)
        try:
            return json.loads(self._redactor.clean(bytes(content)))
        except (ValueError, RecursionError):
            if response.is_success and bytes(content.lstrip()[:1]) in (b"", b"{"):
                raise TransientError("broke off its answer", is_billed=True) from None
            return None

    def _read_stream(self, attempt: _Try, api: StreamedApi, response: httpx.Response) -> Document:
        """An error that comes first is not passed on, so that the call can be tried again."""
        document: Document = {}
        rest, end = b"", self._end(attempt)
        for chunk in response.iter_bytes():
            *events, rest = _EVENT_END.split(rest + chunk)
            for raw in map(self._redactor.clean, events):
                event = _data_of(raw)
                is_whole = api.take(document, event)
                is_news = bool(event) and event.get("type") != "ping"
                attempt.has_forwarded |= is_news and not document.get("error")
                if attempt.has_forwarded and attempt.request.forward:
                    attempt.request.forward(raw + b"\n\n")
                if is_whole:
                    return document
                end = self._end(attempt) if is_news else end
            _check_bounds(len(rest), end)
        raise TransientError("broke off its answer", is_billed=True)


def _check_bounds(size: int, end: float) -> None:
    """Services keep a slow call alive with white space or pings, which defeats a read timeout."""
    if size > _MOST_BYTES:
        raise ModelError("The model service's answer is larger than 32 MiB.")
    if time.monotonic() > end:
        raise httpx.ReadTimeout("")


def _data_of(event: bytes) -> Document:
    lines = (line[5:] for line in event.splitlines() if line.startswith(b"data:"))
    try:
        data = json.loads(b"\n".join(lines))
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
