"""The errors of a model call, and how to tell whether the model or the service caused one.

A stage that can do without a model catches ModelError.
"""

import re
from enum import Enum, auto
from http import HTTPStatus

from stress_stack.domain.errors import StressStackError

_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|maximum (context|prompt)|token.count.*exceeds"
    r"|(prompt|input|string|request|payload)(.is|.entity)?.too.(long|large)|too many tokens"
    r"|reduce the length|model token limit|max_tokens_exceeded",
    re.IGNORECASE,
)
_DECLINED = re.compile(
    r"requires moderation|flagged|content.(management.)?(policy|filter)|usage polic|guardrail"
    r"|prompt.injection|prohibited.content|\brefusal\b|model refused|by moderation"
    r"|malformed.function.call|tool_use_failed|(error parsing|failed to parse) tool.call",
    re.IGNORECASE,
)
# Whole phrases, since an error may quote the model's own words about credit or billing.
_ACCOUNT = re.compile(
    r"credit balance|(insufficient|more|no|out of).(credit|quota|funds|balance)|per minute"
    r"|billing.(hard.limit|details|not.active)|exceeded.{0,20}quota|(quota|budget).{0,10}exceeded"
    r"|api.?key.(is )?(not valid|invalid|expired)|(invalid|incorrect|missing).api.?key"
    r"|(key|rate|usage|spend|spending).?limit|not a valid model|(invalid|unknown).model"
    r"|model.not.found|no endpoints|overloaded|location is not supported|organization.*disabled",
    re.IGNORECASE,
)
_OUTAGE = re.compile(
    r"(status|code|http|api error)\W{0,3}(40[1238]|429|5\d\d)\b|unauthori[sz]ed|not logged in"
    r"|authenticat|too many requests|service unavailable|hit your limit|stream disconnected"
    r"|connection (error|reset|refused)",
    re.IGNORECASE,
)
_ACCOUNT_STATUSES = (401, 402, 404, 408, 429)
_REQUEST_STATUSES = (400, 413, 422)


class ModelError(StressStackError):
    """There is no usable reply to this request."""


class UnavailableError(ModelError):
    """Any other request would fail too: there is no key or credit, or the service is down."""


class NoKeyError(UnavailableError):
    """No key is set."""


class BudgetError(UnavailableError):
    """The spending cap is reached."""


class ModelTimeoutError(UnavailableError):
    """The time ran out."""


class RequestRefusedError(ModelError):
    """The service rejects this request as it stands."""

    response: object = None
    """The service's own JSON. An agent reads it to decide whether to shorten its context."""


class DeclinedError(RequestRefusedError):
    """The model failed: it overflowed its context, refused, or made a malformed tool call."""


class LimitReachedError(RequestRefusedError):
    """The agent has used all its turns or tokens."""

    def __init__(self, limit: str, amount: int) -> None:
        """`limit` is the spec's name for it."""
        super().__init__(f"it reached {limit} ({amount:,})")
        self.limit = limit


class TruncatedReplyError(ModelError):
    """The reply reached its limit of tokens."""


class SchemaMismatchError(ModelError):
    """The reply is not the JSON that was asked for."""


class ErrorSource(Enum):
    """What caused an error of the model service.

    The HTTP status is not enough to tell. OpenRouter answers 403 both for a spent key and for
    moderation, Anthropic answers 400 for an empty account, and a gateway answers 502 for an
    overflowed context. So the error's message counts too.
    """

    MODEL = auto()
    """The context overflowed, the content was declined, or a tool call is malformed."""
    REQUEST = auto()
    """The request is rejected for another reason, such as a parameter that the model lacks."""
    SERVICE = auto()
    """The service, the key or the account. The same request may succeed later."""


def error_source(status: int, words: str) -> ErrorSource:
    if status in _ACCOUNT_STATUSES or _ACCOUNT.search(words):
        return ErrorSource.SERVICE
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return ErrorSource.MODEL
    if _TOO_LONG.search(words) or _DECLINED.search(words):
        return ErrorSource.MODEL
    return ErrorSource.REQUEST if status in _REQUEST_STATUSES else ErrorSource.SERVICE


def indicates_outage(failure: str) -> bool:
    """Whether a harness's error message blames its model service.

    For a harness with its own login, that message is all that we see of the service.
    """
    if _ACCOUNT.search(failure):
        return True
    return bool(_OUTAGE.search(failure)) and not (
        _TOO_LONG.search(failure) or _DECLINED.search(failure)
    )
