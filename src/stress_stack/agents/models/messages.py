"""The chat-completions format: messages, tools, structured replies and the service's responses."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.errors import SchemaMismatchError

type Message = Mapping[str, Any]
"""A message in the form that the chat-completions API takes."""


def system(text: str) -> Message:
    return {"role": "system", "content": text}


def user(text: str) -> Message:
    return {"role": "user", "content": text}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """This should be JSON, but a model wrote it, so it may not be."""

    def result(self, text: str) -> Message:
        return {"role": "tool", "tool_call_id": self.id, "content": text}


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: tuple[ToolCall, ...]
    message: Message
    """Append this to continue the conversation.

    It keeps the reasoning that some models need back.
    """
    model: str
    usage: Usage
    """What this call cost, which is nothing for a cached reply."""
    cached: bool = False

    @classmethod
    def of(cls, message: Message, model: str, usage: Usage, cached: bool = False) -> "Reply":
        read = ResponseMessage.model_validate(message)
        calls = tuple(
            ToolCall(call.id or "", call.function.name, _as_json(call.function.arguments))
            for call in read.tool_calls or ()
        )
        return cls(read.text, calls, {**message, "role": "assistant"}, model, usage, cached)


def schema_request(shape: type[BaseModel]) -> dict[str, object]:
    """The request fields that ask for a reply of this `shape`, from a provider that supports it."""
    schema = {"name": shape.__name__, "strict": True, "schema": _strict(shape.model_json_schema())}
    return {
        "response_format": {"type": "json_schema", "json_schema": schema},
        "provider": {"require_parameters": True},
    }


def parse_reply[T: BaseModel](shape: type[T], text: str) -> T:
    """Validates a structured reply, because not every provider keeps to the schema."""
    fenced = re.fullmatch(r"\s*```\w*\s(.*)```\s*", text, re.DOTALL)
    try:
        return shape.model_validate_json(fenced[1] if fenced else text)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, found['loc'])) or 'the reply'}: {found['msg']}"
            for found in error.errors()[:5]
        )
        raise SchemaMismatchError(
            f"The reply does not fit its schema: {'; '.join(faults)}."
        ) from None


class _ResponsePart(BaseModel):
    """A part of the service's response, which may lack any field and add others."""

    model_config = ConfigDict(frozen=True, extra="ignore")


class _ResponseFunction(_ResponsePart):
    name: str
    arguments: str | dict[str, Any] | None = None


class _ResponseToolCall(_ResponsePart):
    id: str | None = None
    function: _ResponseFunction


class ResponseMessage(_ResponsePart):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    tool_calls: list[_ResponseToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(part.get("text") or "") for part in self.content)
        return self.content or ""


class ResponseChoice(_ResponsePart):
    message: ResponseMessage | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None
    error: Any = None

    @property
    def is_empty(self) -> bool:
        return not (self.message and (self.message.text.strip() or self.message.tool_calls))


class ChatResponse(_ResponsePart):
    model: str | None = None
    choices: list[ResponseChoice] | None = None
    error: Any = None


def follows_tool(request: Mapping[str, object]) -> bool:
    """Whether the request ends with a tool's result, after which a model may say nothing."""
    messages = request.get("messages")
    last = messages[-1] if isinstance(messages, list) and messages else None
    return isinstance(last, dict) and last.get("role") == "tool"


def error_status_and_message(error: object) -> tuple[int | None, str]:
    """The HTTP status and the message in a response's `error` field."""
    if not isinstance(error, dict):
        return None, str(error or "")
    code = str(error.get("code"))
    is_status = len(code) == len("500") and code.isascii() and code.isdigit()
    return int(code) if is_status else None, str(error.get("message") or error.get("code") or "")


def error_details(error: object) -> str:
    """The other fields that name an error's kind.

    A gateway puts the provider's own message there.
    """
    if not isinstance(error, dict):
        return ""
    inner = error.get("metadata")
    metadata = inner if isinstance(inner, dict) else {}
    words = [error.get("code"), error.get("type"), metadata.get("error_type"), metadata.get("raw")]
    # What was flagged is the model's own text, which must not decide whose fault this is.
    words += ["flagged"] if "flagged_input" in metadata or "reasons" in metadata else []
    return " ".join(str(word)[:2000] for word in words if word)


def _as_json(arguments: str | Mapping[str, Any] | None) -> str:
    return arguments if arguments and isinstance(arguments, str) else json.dumps(arguments or {})


def _strict(node: Any) -> Any:
    """Strict mode wants every property required, no others allowed, and no defaults."""
    if isinstance(node, list):
        return [_strict(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {
        key: {name: _strict(inner) for name, inner in value.items()}
        if key in ("properties", "$defs")
        else _strict(value)
        for key, value in node.items()
        if key != "default"
    }
    if "properties" in schema:
        schema |= {"required": list(schema["properties"]), "additionalProperties": False}
    return schema
