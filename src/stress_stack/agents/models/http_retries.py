"""Sending one HTTP request to the model service, with retries, and charging it to a budget."""

import json
import random
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from pydantic import ValidationError

from stress_stack.agents.models.budget import Budget, PriceEstimator, Usage
from stress_stack.agents.models.endpoint import ModelService
from stress_stack.agents.models.errors import (
    DeclinedError,
    ErrorSource,
    ModelError,
    ModelTimeoutError,
    RequestRefusedError,
    UnavailableError,
    error_source,
)
from stress_stack.agents.models.keys import KEY_VARIABLE
from stress_stack.agents.models.messages import (
    ChatResponse,
    error_details,
    error_status_and_message,
    follows_tool,
    usage_in,
)
from stress_stack.agents.redaction import Redactor

LONGEST_WAIT = 120
_MOST_BYTES = 32 * 2**20
_CONNECT_SECONDS = 10
_ACCEPTED_AFTER_SECONDS = 2
"""A connection that drops sooner than this, with no response, is assumed to have cost nothing."""
_HINTS = {
    401: f"Check the key in {KEY_VARIABLE}, or run `stress-stack configure`.",
    402: "Add credit to the account, or raise the key's limit.",
    403: "Check the key's limit, and what it is allowed to use.",
    404: "Check the model's name, and models.base_url.",
}


@dataclass
class _TransientError(Exception):
    """Asking again may help."""

    cause: str
    wait: float | None = None
    final: type[ModelError] = UnavailableError
    is_billed: bool = False
    """The service took the call, and we did not get to see its cost."""


class Transport:
    def __init__(
        self, service: ModelService, sleep: Callable[[float], object] = time.sleep
    ) -> None:
        self._service = service
        self._sleep = sleep
        self._prices = PriceEstimator(service.max_tokens)
        self._redactor = Redactor.of(service.key)
        try:
            self._url = httpx.URL(f"{service.base_url}/chat/completions")
            self._http = httpx.Client(
                headers={"Authorization": f"Bearer {service.key}", "X-Title": "stress-stack"},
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
        self,
        body: Mapping[str, object],
        budget: Budget,
        deadline: float | None = None,
        may_be_empty: bool = False,
    ) -> dict[str, Any]:
        """A response whose first choice has text or tool calls, or was cut short.

        With `may_be_empty`, a model that chose to say nothing has answered too.
        `deadline` is by `time.monotonic`. Failed tries are charged to `budget` too.
        """
        tries = 0
        while True:
            tries, began = tries + 1, time.monotonic()
            try:
                return self._once(body, budget, deadline, may_be_empty)
            except _TransientError as fault:
                budget.add(Usage(lost_seconds=time.monotonic() - began))
                backoff = min(0.5 * 2 ** (tries - 1), 30) * random.uniform(1, 1.25)
                wait = backoff if fault.wait is None else fault.wait
                cause = f"The model service {fault.cause}"
                if wait > LONGEST_WAIT:
                    raise fault.final(f"{cause}, and asks for a wait of {wait:.0f} s.") from None
                if deadline is not None and time.monotonic() + wait >= deadline:
                    raise ModelTimeoutError(f"{cause}, and the time is up.") from None
                if tries > self._service.retries:
                    count = f", in each of {tries} tries" if tries > 1 else ""
                    hint = "Raise models.timeout." if fault.final is ModelTimeoutError else ""
                    raise fault.final(f"{cause}{count}.", hint) from None
                budget.add(Usage(lost_seconds=wait))
                self._sleep(wait)

    def _once(
        self, body: Mapping[str, object], budget: Budget, deadline: float | None, may_be_empty: bool
    ) -> dict[str, Any]:
        response, document = self._charged(body, budget, deadline)
        if not response.is_success:
            error = (document.get("error") or document) if isinstance(document, dict) else ""
            raise self._fault(response.status_code, error, response)
        try:
            read = ChatResponse.model_validate(document)
        except ValidationError as error:
            if all("tool_calls" in problem["loc"] for problem in error.errors()):
                raise DeclinedError("The model made a malformed tool call.") from None
            raise _TransientError("did not answer with a chat completion") from None
        self._check(read, response)
        choice = (read.choices or [])[0]
        if choice.is_empty and choice.finish_reason != "length":
            # A provider that is not ready yet also sends an empty reply, with no reason for it.
            is_meant = choice.finish_reason or usage_in(document).completion_tokens
            if not (may_be_empty and choice.message and (is_meant or follows_tool(body))):
                raise _TransientError("answered with an empty reply", final=ModelError)
        return dict(document)

    def _charged(
        self, body: Mapping[str, object], budget: Budget, deadline: float | None
    ) -> tuple[httpx.Response, Any]:
        """Returns the response and its JSON. A call with no known cost is charged an estimate."""
        request = json.dumps(body)
        usage = self._prices.estimate(body, len(request))
        call = budget.begin(usage)
        try:
            response, content = self._post(request, deadline)
            try:
                document = json.loads(self._redactor.clean(content))
            except (ValueError, RecursionError):
                document = None
            if isinstance(document, dict):
                usage = usage_in(document)
                if document.get("choices"):
                    self._prices.learn(body, usage)
            elif not response.is_success or content.lstrip()[:1] not in (b"", b"{"):
                usage = Usage()  # This is an error page, not a reply that broke off.
            return response, document
        except _TransientError as fault:
            usage = usage if fault.is_billed else Usage()
            raise
        finally:
            budget.end(call, usage)

    def _post(self, request: str, deadline: float | None) -> tuple[httpx.Response, bytes]:
        began = time.monotonic()
        end = min(began + self._service.timeout, deadline or float("inf"))
        seconds = max(end - began, 0.001)
        content, response = bytearray(), None
        try:
            with self._http.stream(
                "POST",
                self._url,
                content=request,
                headers={"Content-Type": "application/json"},
                timeout=httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            ) as response:
                # OpenRouter keeps a slow call alive with white space, which defeats a read timeout.
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > _MOST_BYTES:
                        raise ModelError("The model service's answer is larger than 32 MiB.")
                    if time.monotonic() > end:
                        raise httpx.ReadTimeout("")
        except httpx.ReadTimeout:
            cause = f"gave no answer in {seconds:.0f} s"
            raise _TransientError(cause, final=ModelTimeoutError, is_billed=True) from None
        except httpx.HTTPError as error:
            said = _shown(self._redactor.text(str(error) or type(error).__name__))
            was_sent = isinstance(error, httpx.ReadError | httpx.RemoteProtocolError)
            was_taken = was_sent and time.monotonic() - began > _ACCEPTED_AFTER_SECONDS
            raise _TransientError(
                f"at {self._url.netloc.decode()} can't be reached ({said})",
                is_billed=response.is_success if response else was_taken,
            ) from None
        return response, bytes(content)

    def _check(self, read: ChatResponse, response: httpx.Response) -> None:
        """Raises for an error inside an HTTP 200 response, which can hold one in three places."""
        choices = read.choices or []
        # OpenRouter reports a model's own failure as an error, and says only here what it was.
        native = str(choices[0].native_finish_reason or "") if choices else ""
        if (
            native
            and error_source(httpx.codes.OK, native) is ErrorSource.MODEL
            and choices[0].is_empty
        ):
            raise DeclinedError(f"The model gave no usable reply: {_shown(native)}.")
        for error in (read.error, *(choice.error for choice in choices)):
            if error:
                raise self._fault(
                    error_status_and_message(error)[0] or httpx.codes.BAD_GATEWAY, error, response
                )
        if not choices:
            raise _TransientError("answered with no choices", final=ModelError)
        message, reason = choices[0].message, choices[0].finish_reason
        if reason == "error":
            raise _TransientError("failed in the middle of its reply")
        if reason == "content_filter" or (message and message.refusal):
            said = _shown((message and message.refusal) or "its content filter")
            raise DeclinedError(f"The model refused: {said}.")

    def _fault(self, status: int, error: object, response: httpx.Response) -> Exception:
        wait, said = _retry_after(response), error_status_and_message(error)[1]
        cause = f"answered {status}" + (f" ({_shown(said)})" if said.strip() else "")
        if httpx.codes.is_redirect(status):
            return UnavailableError(
                f"The model service {cause}. The key never follows a redirect.",
                "Set models.base_url to the final address.",
            )
        fault = error_source(status, f"{said[:2000]} {error_details(error)}")
        if fault is not ErrorSource.SERVICE:
            kind = DeclinedError if fault is ErrorSource.MODEL else RequestRefusedError
            return kind(f"The model service {cause}.")
        if status in (408, 429) or status >= 500 or (status == 402 and wait is not None):
            return _TransientError(cause, wait)
        return UnavailableError(f"The model service {cause}.", _HINTS.get(status, ""))


def _shown(text: str) -> str:
    return " ".join(text.split())[:400].rstrip(".")


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
