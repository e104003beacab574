"""What is said to a model, and what it replies."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.wire import Message as WireMessage

type Message = Mapping[str, Any]
"""As the chat-completions API has it."""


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
    """Meant to be JSON, but a model wrote it."""

    def result(self, text: str) -> Message:
        return {"role": "tool", "tool_call_id": self.id, "content": text}


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: tuple[ToolCall, ...]
    message: Message
    """To append when the talk goes on. It keeps the reasoning that some models need back."""
    model: str
    usage: Usage
    """What it cost this time: nothing, if it was cached."""
    cached: bool = False

    @classmethod
    def of(cls, message: Message, model: str, usage: Usage, cached: bool = False) -> "Reply":
        read = WireMessage.model_validate(message)
        calls = tuple(
            ToolCall(call.id or "", call.function.name, _as_json(call.function.arguments))
            for call in read.tool_calls or ()
        )
        return cls(read.text, calls, {**message, "role": "assistant"}, model, usage, cached)


def _as_json(arguments: str | Mapping[str, Any] | None) -> str:
    return arguments if arguments and isinstance(arguments, str) else json.dumps(arguments or {})
