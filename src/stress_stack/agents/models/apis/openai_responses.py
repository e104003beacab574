"""OpenAI's Responses API, which codex speaks."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from stress_stack.agents.models.apis.api import (
    Document,
    Exchange,
    StreamedApi,
    assistant,
    chat_tool,
    objects,
    openai_usage,
    part,
    text_of,
    tool_call,
)
from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.messages import Message

_LOCAL_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
"""The schema under which a custom tool, which takes any text, becomes a function."""


class OpenAiResponses(StreamedApi):
    path = "/responses"
    conversation = "input"
    fields = (
        *("instructions", "stream", "tool_choice", "parallel_tool_calls", "temperature", "top_p"),
        *("reasoning", "text", "truncation", "include", "prompt_cache_key"),
    )
    reply_limits = ("max_output_tokens",)
    headers = ("openai-beta", "originator", "session-id", "x-openai-internal-codex-responses-lite")

    def confined(self, request: Mapping[str, Any]) -> Document:
        """Nothing is stored, so no attempt can read another's, and the service keeps no code."""
        instructions = self._inside(request.get("instructions"))
        more = {"instructions": instructions} if instructions else {}
        return super().confined(request) | more | {"store": False}

    def is_local_tool(self, tool: Document) -> bool:
        is_search = tool.get("type") == "tool_search" and tool.get("execution") == "client"
        return is_search or tool.get("type") in _LOCAL_TOOLS

    def usage(self, response: Document) -> Usage | None:
        return openai_usage(response, "input", "output")

    def take(self, response: Document, event: Document) -> bool:
        kind, items = event.get("type"), objects(response.get("output"))
        if kind == "response.output_item.done":
            response["output"] = [*items, part(event, "item")]
        elif kind in _LAST_EVENTS:
            # Some services don't repeat the items at the end.
            last = part(event, "response")
            response |= last | {"output": objects(last.get("output")) or items}
        if kind in ("error", "response.failed") and not response.get("error"):
            response["error"] = event.get("error") or event
        return kind in (*_LAST_EVENTS, "error")

    def is_reply(self, response: Document) -> bool:
        return isinstance(response.get("output"), list)

    def refusal(self, response: Document) -> str:
        if part(response, "incomplete_details").get("reason") == "content_filter":
            return "its content filter"
        parts = (p for item in objects(response["output"]) for p in objects(item.get("content")))
        return text_of([each for each in parts if each.get("type") == "refusal"])

    def exchange(self, body: Document, response: Document, usage: Usage) -> Exchange:
        given, system = body["input"], text_of(body.get("instructions"))
        items = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)
        messages: list[Message] = [{"role": "system", "content": system}] if system else []
        for is_models, group in groupby(items, _is_from_model):
            own = list(group)
            messages += [_reply(own)] if is_models else filter(None, map(_as_chat, own))
        return Exchange(
            messages,
            [tool for holder in (body, *items) for tool in _functions(holder)],
            _reply(objects(response["output"])),
            usage,
            part(response, "incomplete_details").get("reason") == "max_output_tokens",
        )


OPENAI_RESPONSES = OpenAiResponses()


def _is_from_model(item: Document) -> bool:
    kind = str(item.get("type"))
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _as_chat(item: Document) -> Message | None:
    if str(item.get("type")).endswith("_output"):
        result = text_of(item.get("output"))
        return {"role": "tool", "tool_call_id": item.get("call_id"), "content": result}
    role = "system" if item.get("role") == "developer" else item.get("role")
    return {"role": role, "content": text_of(item["content"])} if "content" in item else None


def _reply(items: list[Document]) -> Message:
    texts = (text_of(item.get("content")) for item in items if item.get("role") == "assistant")
    thoughts = (text_of(item.get("summary")) for item in items if item.get("type") == "reasoning")
    calls = [
        tool_call(
            item.get("call_id"),
            item.get("name") or str(item["type"]).removesuffix("_call"),
            item.get("arguments") or item.get("action") or {"input": item.get("input")},
        )
        for item in items
        if str(item.get("type")).endswith("_call")
    ]
    return assistant("\n".join(texts), calls, "\n".join(thoughts).strip())


def _functions(holder: Document) -> Iterator[Document]:
    for tool in objects(holder.get("tools")):
        if tool.get("type") == "namespace":
            yield from _functions(tool)
        else:
            named = {"name": tool.get("type")} | tool
            yield chat_tool(named, tool.get("parameters", _FREE_TEXT))
