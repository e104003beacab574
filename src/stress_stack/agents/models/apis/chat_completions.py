"""The chat-completions API. Replies are fetched whole, so that each can be checked and retried."""

from collections.abc import Iterator, Mapping
from typing import Any

from stress_stack.agents.models.apis.api import (
    Api,
    Document,
    Exchange,
    objects,
    openai_usage,
    part,
)
from stress_stack.agents.models.budget import Usage


class ChatCompletions(Api):
    path = "/chat/completions"
    conversation = "messages"
    fields = (
        *("tool_choice", "parallel_tool_calls", "response_format", "stop", "seed", "temperature"),
        *("top_p", "frequency_penalty", "presence_penalty", "reasoning", "reasoning_effort"),
    )
    reply_limits = ("max_tokens", "max_completion_tokens")

    def is_local_tool(self, tool: Document) -> bool:
        return tool.get("type") == "function"

    def usage(self, response: Document) -> Usage | None:
        return openai_usage(response, "prompt", "completion")

    def exchange(self, body: Document, response: Document, usage: Usage) -> Exchange:
        choice = response["choices"][0]
        return Exchange(
            [*objects(body["messages"])],
            objects(body.get("tools")),
            {**part(choice, "message"), "role": "assistant"},
            usage,
            choice.get("finish_reason") == "length",
        )


CHAT_COMPLETIONS = ChatCompletions()


def chunks(response: Mapping[str, Any]) -> Iterator[Document]:
    """A whole response as the events of a stream."""
    choice = response["choices"][0]
    delta = {"role": "assistant", **(choice.get("message") or {})}
    calls = [{**call, "index": at} for at, call in enumerate(delta.pop("tool_calls", None) or ())]
    delta = {name: value for name, value in delta.items() if value is not None}
    reason = choice.get("finish_reason") or ("tool_calls" if calls else "stop")
    head = {name: response[name] for name in ("id", "created", "model") if name in response}
    head["object"] = "chat.completion.chunk"
    first = delta | ({"tool_calls": calls} if calls else {})
    yield head | {"choices": [{"index": 0, "delta": first, "finish_reason": None}]}
    last: Document = {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield head | last | ({"usage": response["usage"]} if response.get("usage") else {})
