"""transcript.jsonl: what passed between a harness and its model, in the chat-completions format."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from threading import Lock

from stress_stack.agents.models.apis.api import Document, Exchange, count, objects, part, text_of
from stress_stack.agents.models.messages import Message
from stress_stack.evaluation.attempt_records import FORMAT_VERSION
from stress_stack.store.values import encode


class Transcript:
    """Writes one. Safe to share between threads."""

    def __init__(self, brief: str) -> None:
        self._lines = [encode({"format_version": FORMAT_VERSION, "kind": "brief", "text": brief})]
        self._messages: list[Message] = []
        self._tools: list[Document] = []
        self._lock = Lock()

    def add_call(self, exchange: Exchange) -> None:
        """Each request repeats the messages and the tools of the last, so only news is kept."""
        spent = exchange.usage
        usage = {
            "prompt_tokens": spent.prompt_tokens,
            "completion_tokens": spent.completion_tokens,
            "cached_tokens": spent.cached_tokens,
            "cost": None if spent.unpriced else spent.cost,
        }
        with self._lock:
            repeated = _shared(exchange.messages, self._messages)
            call = {"kind": "call", "repeated": repeated, "messages": exchange.messages[repeated:]}
            tools = {"tools": exchange.tools} if exchange.tools != self._tools else {}
            self._messages, self._tools = exchange.messages, exchange.tools
            self._lines.append(encode(call | tools | {"reply": exchange.reply, "usage": usage}))

    def content(self, report: str) -> bytes:
        with self._lock:
            return b"\n".join([*self._lines, encode({"kind": "report", "text": report}), b""])


@dataclass
class Conversation:
    """A run of calls, each of which went on from the last. It ends with the last reply."""

    messages: list[Document]
    tools: list[Document]


@dataclass
class ReadTranscript:
    conversations: list[Conversation] = field(default_factory=list)
    """There are several where a harness starts a subagent, or shortens its context."""
    report: str = ""


def read_transcript(path: Path) -> ReadTranscript:
    """A line that can't be read is passed over."""
    read = ReadTranscript()
    sent: list[Document] = []
    tools: list[Document] = []
    for line in _lines(path):
        if line.get("kind") == "report":
            read.report = text_of(line.get("text"))
        elif line.get("kind") == "call":
            sent = [*sent[: count(line.get("repeated"))], *objects(line.get("messages"))]
            tools = objects(line.get("tools", tools))
            latest = Conversation([*sent, {**part(line, "reply"), "role": "assistant"}], tools)
            earlier = read.conversations
            at = next((at for at, each in enumerate(earlier) if _goes_on(each, sent)), len(earlier))
            earlier[at : at + 1] = [latest]
    return read


def _lines(path: Path) -> Iterator[Document]:
    with path.open("rb") as file:
        for line in file:
            try:
                yield from objects([json.loads(line)])
            except (ValueError, RecursionError):
                continue


def _goes_on(earlier: Conversation, sent: Sequence[Document]) -> bool:
    """Harnesses reword system prompts and replies as they send them again, but keep the order."""
    asked = [_gist(message) for message in earlier.messages[:-1]]
    return asked == [_gist(message) for message in sent[: len(asked)]]


def _gist(message: Document) -> tuple[object, str]:
    role = message.get("role")
    return role, "" if role in ("system", "assistant") else text_of(message.get("content"))


def _shared(one: Sequence[Message], other: Sequence[Message]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
