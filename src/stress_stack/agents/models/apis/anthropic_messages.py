"""Anthropic's Messages API, which claude speaks."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from stress_stack.agents.models.apis.api import (
    Document,
    Exchange,
    StreamedApi,
    assistant,
    chat_tool,
    count,
    objects,
    part,
    text_of,
    tool_call,
)
from stress_stack.agents.models.budget import Usage
from stress_stack.agents.models.messages import Message
from stress_stack.agents.models.prices import named_cost

_LOCAL_TOOL = re.compile(r"custom|(bash|text_editor|memory)_\d+")
_LEAST_THINKING = 1024
_GROWING_TEXTS = ("text", "thinking", "partial_json")


class AnthropicMessages(StreamedApi):
    path = "/messages"
    conversation = "messages"
    fields = (
        *("system", "stream", "tool_choice", "stop_sequences", "temperature", "top_p", "top_k"),
        *("thinking", "output_config", "context_management", "cache_control"),
    )
    reply_limits = ("max_tokens",)
    headers = ("anthropic-version", "anthropic-beta")

    def key_headers(self, key: str) -> dict[str, str]:
        """Anthropic reads the first, and gateways read the second."""
        return {"X-Api-Key": key} | super().key_headers(key)

    def is_local_tool(self, tool: Document) -> bool:
        return bool(_LOCAL_TOOL.fullmatch(str(tool.get("type") or "custom")))

    def limited(self, body: Document, tokens: int) -> Document:
        """The service refuses a budget for thinking that leaves no room for an answer."""
        body, thinking = super().limited(body, tokens), part(body, "thinking")
        if count(thinking.get("budget_tokens")) < body["max_tokens"]:
            return body
        if body["max_tokens"] > _LEAST_THINKING:
            return body | {"thinking": thinking | {"budget_tokens": body["max_tokens"] - 1}}
        return {k: v for k, v in body.items() if k not in ("thinking", "context_management")}

    def usage(self, response: Document) -> Usage | None:
        if not (usage := part(response, "usage")):
            return None
        read = count(usage.get("cache_read_input_tokens"))
        written = count(usage.get("cache_creation_input_tokens"))
        tokens = Usage(
            # In this API alone, the input leaves out the tokens of the cache.
            prompt_tokens=count(usage.get("input_tokens")) + read + written,
            completion_tokens=count(usage.get("output_tokens")),
            cached_tokens=read,
            cache_write_tokens=written,
        )
        return tokens + named_cost(usage)

    def take(self, response: Document, event: Document) -> bool:
        blocks, delta = objects(response.get("content")), part(event, "delta")
        match event.get("type"):
            case "message_start":
                response |= part(event, "message")
            case "content_block_start":
                response["content"] = [*blocks, part(event, "content_block")]
            case "content_block_delta" if count(event.get("index")) < len(blocks):
                block = blocks[count(event.get("index"))]
                for name in (name for name in _GROWING_TEXTS if name in delta):
                    block[name] = text_of(block.get(name)) + text_of(delta[name])
            case "message_delta":
                totals = {k: v for k, v in part(event, "usage").items() if v is not None}
                response |= delta | {"usage": part(response, "usage") | totals}
            case "error":
                response["error"] = event.get("error") or event
        return event.get("type") in ("message_stop", "error")

    def is_reply(self, response: Document) -> bool:
        return isinstance(response.get("content"), list)

    def refusal(self, response: Document) -> str:
        return "its stop reason is refusal" if response.get("stop_reason") == "refusal" else ""

    def exchange(self, body: Document, response: Document, usage: Usage) -> Exchange:
        system = text_of(body.get("system"))
        messages: list[Message] = [{"role": "system", "content": system}] if system else []
        for message in objects(body["messages"]):
            messages += _as_chat(message)
        return Exchange(
            messages,
            [chat_tool(tool, tool.get("input_schema", {})) for tool in objects(body.get("tools"))],
            _reply(objects(response.get("content"))),
            usage,
            response.get("stop_reason") == "max_tokens",
        )


ANTHROPIC_MESSAGES = AnthropicMessages()


def _as_chat(message: Document) -> Iterator[Message]:
    role, content = message.get("role"), message.get("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
    if role == "assistant":
        yield _reply(blocks)
        return
    for block in (block for block in blocks if block.get("type") == "tool_result"):
        result = text_of(block.get("content"))
        yield {"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": result}
    if rest := [block for block in blocks if block.get("type") != "tool_result"]:
        yield {"role": role, "content": text_of(rest)}


def _reply(blocks: list[Document]) -> Message:
    def of(kind: str) -> list[Document]:
        return [block for block in blocks if block.get("type") == kind]

    calls = [tool_call(b.get("id"), b.get("name"), _arguments(b)) for b in of("tool_use")]
    thoughts = "\n".join(text_of(block.get("thinking")) for block in of("thinking"))
    return assistant(text_of(of("text")), calls, thoughts.strip())


def _arguments(block: Document) -> object:
    """A stream gives them as pieces of JSON, and a reply that was cut short has not all."""
    with suppress(ValueError, RecursionError):
        return json.loads(block.get("partial_json") or "")
    return block.get("partial_json") or block.get("input", {})
