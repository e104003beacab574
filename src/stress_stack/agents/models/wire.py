"""A chat-completions response, read with no trust in its shape."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from stress_stack.agents.models.budget import Usage


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class Function(_Part):
    name: str
    arguments: str | dict[str, Any] | None = None


class Call(_Part):
    id: str | None = None
    function: Function


class Message(_Part):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    tool_calls: list[Call] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(part.get("text") or "") for part in self.content)
        return self.content or ""


class Choice(_Part):
    message: Message | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None
    error: Any = None

    @property
    def is_empty(self) -> bool:
        return not (self.message and (self.message.text.strip() or self.message.tool_calls))


class Response(_Part):
    model: str | None = None
    choices: list[Choice] | None = None
    error: Any = None


def follows_tool(request: Mapping[str, object]) -> bool:
    """Whether it ends with a tool's result, after which a model may well have nothing to say."""
    messages = request.get("messages")
    last = messages[-1] if isinstance(messages, list) and messages else None
    return isinstance(last, dict) and last.get("role") == "tool"


def usage_in(document: Mapping[str, Any]) -> Usage:
    usage = document.get("usage")
    if not isinstance(usage, dict):
        answered = int(bool(document.get("choices")))
        return Usage(calls=answered, unpriced=answered)
    cost = _amount(usage.get("cost"))
    parts = usage.get("cost_details")
    if usage.get("is_byok") and isinstance(parts, dict):
        # With the user's own provider key, `cost` is only OpenRouter's fee.
        cost = (cost or 0) + (_amount(parts.get("upstream_inference_cost")) or 0)
    tokens = (int(_amount(usage.get(f"{side}_tokens")) or 0) for side in ("prompt", "completion"))
    return Usage(1, next(tokens), next(tokens), cost or 0.0, int(cost is None))


def describe(error: object) -> tuple[int | None, str]:
    """The status and the words in an `error` member."""
    if not isinstance(error, dict):
        return None, str(error or "")
    code = str(error.get("code"))
    is_status = len(code) == len("500") and code.isascii() and code.isdigit()
    return int(code) if is_status else None, str(error.get("message") or error.get("code") or "")


def details(error: object) -> str:
    """The other members that name an error's kind. A gateway keeps the provider's words there."""
    if not isinstance(error, dict):
        return ""
    inner = error.get("metadata")
    metadata = inner if isinstance(inner, dict) else {}
    words = [error.get("code"), error.get("type"), metadata.get("error_type"), metadata.get("raw")]
    # What was flagged is the model's own text, which must not decide whose fault this is.
    words += ["flagged"] if "flagged_input" in metadata or "reasons" in metadata else []
    return " ".join(str(word)[:2000] for word in words if word)


def _amount(value: object) -> float | None:
    try:
        number = float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number < math.inf else None
