"""What the proxy must know of an API, and the rule that keeps an agent from the web in all of them.

A service will fetch a link, search the web or call another server if a request asks it to. An agent
that has no network could get a task's answer that way.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.errors import RequestRefusedError
from stress_stack.agents.models.messages import Message
from stress_stack.agents.models.prices import named_cost

type Document = dict[str, Any]
"""A request, a response or an event, as JSON. Any field may be missing, or of another type."""

_LINK_FIELD = re.compile(r"url|\w+_url|file_?data", re.IGNORECASE)
_AGENTS_OWN = ("input", "arguments", "action", "parameters", "input_schema", "input_examples")
"""These hold a tool's arguments or their schema, in which a service follows nothing."""


@dataclass(frozen=True)
class Exchange:
    """One call, in the chat-completions format whichever API carried it."""

    messages: list[Message]
    tools: list[Document]
    reply: Message
    usage: Usage
    is_cut_short: bool


class Api(ABC):
    path: ClassVar[str]
    conversation: ClassVar[str]
    """The request's field that holds the messages."""
    fields: ClassVar[tuple[str, ...]]
    """The other fields that are passed on. The rest could reach the web, or a dearer model."""
    reply_limits: ClassVar[tuple[str, ...]]
    """The names of the field that limits a reply's tokens. The first is the usual one."""
    headers: ClassVar[tuple[str, ...]] = ()
    """Those of the agent's that are passed on."""

    def confined(self, request: Mapping[str, Any]) -> Document:
        """The request without all that reaches further. Raises RequestRefusedError for a link."""
        body = {
            name: request[name] for name in (*self.fields, *self.reply_limits) if name in request
        }
        body[self.conversation] = self._inside(request.get(self.conversation))
        if "system" in body:
            body["system"] = self._inside(body["system"])
        tools = self._local_tools(request.get("tools"))
        return body | ({"tools": tools} if tools else {})

    def limited(self, body: Document, tokens: int) -> Document:
        """The request, with a reply of at most this many tokens."""
        names = [name for name in self.reply_limits if name in body] or self.reply_limits[:1]
        return body | {name: min(count(body.get(name)) or tokens, tokens) for name in names}

    def key_headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    @abstractmethod
    def is_local_tool(self, tool: Document) -> bool:
        """Whether the agent carries out this tool's calls, and not the service."""

    @abstractmethod
    def usage(self, response: Document) -> Usage | None:
        """None if the response has no counts."""

    @abstractmethod
    def exchange(self, body: Document, response: Document, usage: Usage) -> Exchange: ...

    def _local_tools(self, tools: object) -> list[Document]:
        return [self._inside(tool) for tool in objects(tools) if self.is_local_tool(tool)]

    def _inside(self, value: Any) -> Any:
        """Messages can declare tools too, and attach files at any depth."""
        if isinstance(value, list):
            return [self._inside(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for name, inner in value.items():
            if _LINK_FIELD.fullmatch(name) and re.match(r"(?!data:)[^:]*:", text_of(inner)):
                raise RequestRefusedError("Send an image or a file as data, not as a URL.")
            if name == "file_id" and inner:
                raise RequestRefusedError("Send a file as data, not by its id.")
            if name in ("tool", "definition") and isinstance(inner, dict) and not self._may(inner):
                raise RequestRefusedError("A tool that the service runs can't be added.")
            if name == "tools":
                kept[name] = self._local_tools(inner)
            else:
                kept[name] = inner if name in _AGENTS_OWN else self._inside(inner)
        return kept

    def _may(self, tool: Document) -> bool:
        return tool.get("type") in ("tool_reference", "tool_definition") or self.is_local_tool(tool)


class StreamedApi(Api):
    """An API whose events are passed to the agent as they come."""

    @abstractmethod
    def take(self, response: Document, event: Document) -> bool:
        """Add an event to the response so far, and say whether that is now whole.

        A failure is left in its `error`.
        """

    @abstractmethod
    def is_reply(self, response: Document) -> bool: ...

    @abstractmethod
    def refusal(self, response: Document) -> str:
        """Why the model would not answer, if it would not."""


def openai_usage(response: Document, prompt: str, reply: str) -> Usage | None:
    """OpenAI's two APIs count alike, under other words for the `prompt` and the `reply`."""
    if not (usage := part(response, "usage")):
        return None
    details = part(usage, f"{prompt}_tokens_details")
    tokens = Usage(
        prompt_tokens=count(usage.get(f"{prompt}_tokens")),
        completion_tokens=count(usage.get(f"{reply}_tokens")),
        cached_tokens=count(details.get("cached_tokens")),
        cache_write_tokens=count(details.get("cache_write_tokens")),
    )
    return tokens + named_cost(usage)


def objects(value: object) -> list[Document]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def part(document: Mapping[str, Any], name: str) -> Document:
    found = document.get(name)
    return found if isinstance(found, dict) else {}


def count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def text_of(content: object) -> str:
    """The text of a string or of a list of parts. A part with none is named by its type."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    return "\n".join(
        str(each.get("text", each.get("refusal", f"[{each.get('type')}]")))
        for each in objects(content)
    )


def tool_call(call_id: object, name: object, arguments: object) -> Document:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def chat_tool(tool: Document, schema: object) -> Document:
    function = {"name": tool.get("name"), "description": tool.get("description", "")}
    return {"type": "function", "function": function | {"parameters": schema}}


def assistant(text: str, calls: list[Document], reasoning: str = "") -> Document:
    more = {"tool_calls": calls, "reasoning": reasoning}
    return {"role": "assistant", "content": text} | {name: v for name, v in more.items() if v}
