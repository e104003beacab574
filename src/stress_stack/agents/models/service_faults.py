"""From a service's answer to the error that it amounts to, which may be one that a retry mends."""

import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from pydantic import ValidationError

from stress_stack.agents.models.endpoint import ModelService
from stress_stack.agents.models.errors import (
    DeclinedError,
    ErrorSource,
    ModelError,
    RequestRefusedError,
    UnavailableError,
    error_source,
)
from stress_stack.agents.models.messages import (
    ChatResponse,
    ResponseChoice,
    error_details,
    error_status_and_message,
)

# An error inside a stream has no status of its own, so its type stands for one.
_STATUS_OF_TYPE = {"invalid_request_error": 400, "invalid_prompt": 400, "request_too_large": 413}


@dataclass
class TransientError(Exception):
    """Asking again may help."""

    cause: str
    wait: float | None = None
    final: type[ModelError] = UnavailableError
    is_billed: bool = False
    """The service took the call, and we did not get to see its cost."""


def check_status(service: ModelService, response: httpx.Response, document: Any) -> None:
    """Raises for an error's status, and for an error in a response that claims success."""
    error = document.get("error") if isinstance(document, dict) else None
    if not response.is_success:
        error = error or (document if isinstance(document, dict) else "")
        raise _fault(service, response.status_code, error, response, document)
    if error:
        raise _fault(service, _status_in(error), error, response, document)


def first_choice(service: ModelService, response: httpx.Response, document: Any) -> ResponseChoice:
    """Of a chat completion, which can hold an error in several places."""
    if not response.is_success:
        check_status(service, response, document)
    try:
        choices = ChatResponse.model_validate(document).choices or []
    except ValidationError as error:
        if all("tool_calls" in problem["loc"] for problem in error.errors()):
            raise DeclinedError("The model made a malformed tool call.") from None
        raise TransientError("did not answer with a chat completion") from None
    # OpenRouter reports a model's own failure as an error, and says only here what it was.
    native = str(choices[0].native_finish_reason or "") if choices else ""
    if native and error_source(httpx.codes.OK, native) is ErrorSource.MODEL and choices[0].is_empty:
        raise DeclinedError(f"The model gave no usable reply: {shown(native)}.")
    check_status(service, response, document)
    for choice in choices:
        check_status(service, response, {"error": choice.error})
    if not choices:
        raise TransientError("answered with no choices", final=ModelError)
    message, reason = choices[0].message, choices[0].finish_reason
    if reason == "error":
        raise TransientError("failed in the middle of its reply")
    if reason == "content_filter" or (message and message.refusal):
        raise refusal((message and message.refusal) or "its content filter")
    return choices[0]


def refusal(why: str) -> DeclinedError:
    return DeclinedError(f"The model refused: {shown(why)}.")


def shown(text: str) -> str:
    return " ".join(text.split())[:400].rstrip(".")


def _status_in(error: object) -> int:
    kinds = (str(error.get(name)) for name in ("type", "code")) if isinstance(error, dict) else ()
    by_type = next(filter(None, map(_STATUS_OF_TYPE.get, kinds)), None)
    return error_status_and_message(error)[0] or by_type or httpx.codes.BAD_GATEWAY


def _fault(
    service: ModelService, status: int, error: object, response: httpx.Response, document: object
) -> Exception:
    wait, said = _retry_after(response), error_status_and_message(error)[1]
    cause = f"answered {status}" + (f" ({shown(said)})" if said.strip() else "")
    if httpx.codes.is_redirect(status):
        return UnavailableError(
            f"The model service {cause}. The key never follows a redirect.",
            f"Set {service.address_key} to the final address.",
        )
    source = error_source(status, f"{said[:2000]} {error_details(error)}")
    if source is not ErrorSource.SERVICE:
        kind = DeclinedError if source is ErrorSource.MODEL else RequestRefusedError
        refused = kind(f"The model service {cause}.")
        refused.response = document
        return refused
    if status in (408, 429) or status >= 500 or (status == 402 and wait is not None):
        return TransientError(cause, wait)
    hints = {
        401: f"Check the key in {service.key_source}." if service.key else "It wants a key.",
        402: "Add credit to the account, or raise the key's limit.",
        403: "Check the key's limit, and what it is allowed to use.",
        404: f"Check the model's name, and that {service.address_key} serves "
        f"{response.request.url.path}.",
    }
    return UnavailableError(f"The model service {cause}.", hints.get(status, ""))


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
