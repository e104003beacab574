"""A model service on loopback, whose replies a test scripts. It speaks the three APIs of the proxy.

with model_server() as server:
    server.script += [calls("bash", command="ls"), says("Done.")]
    cli(..., env=server.variables)
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-or-v1-made-up-4f9c1e7b2d60a8"
COST = 0.002
_PREFIX = "/api/v1"


@dataclass(frozen=True)
class Says:
    """A reply, sent whole or as a stream, as the request asks."""

    content: str | None
    tool_calls: tuple[tuple[str, str], ...] = ()
    finish_reason: str = "stop"
    cost: float | None = COST


@dataclass(frozen=True)
class Raw:
    """A response as it stands. With no status, it hangs up.

    `body` is JSON data, bytes, or an iterator of bytes that are sent as they come.
    """

    status: int | None
    body: object = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    path: str
    authorization: str | None
    body: dict
    headers: dict = field(default_factory=dict)

    @property
    def messages(self) -> list[dict]:
        return self.body.get("messages") or self.body["input"]

    @property
    def text(self) -> str:
        """Every message's text."""
        return "\n".join(map(_text, self.messages))

    @property
    def turn(self) -> int:
        """How many replies the conversation already holds."""
        return sum(
            message.get("role") == "assistant" or message.get("type", "").endswith("_call")
            for message in self.messages
        )


def _text(part) -> str:
    if isinstance(part, dict):
        return _text(part.get("text") or part.get("content") or part.get("output") or "")
    return part if isinstance(part, str) else "".join(map(_text, part))


Step = Says | Raw | Callable[[Request], Says | Raw]


def says(content, **options) -> Says:
    """Anything but text or None is sent as JSON."""
    return Says(content if isinstance(content, str | None) else json.dumps(content), **options)


def calls(tool: str, /, **arguments) -> Says:
    return Says(None, ((tool, json.dumps(arguments)),), "tool_calls")


def fails(status: int, message: str = "scripted fault", retry_after=None) -> Raw:
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Raw(status, {"error": {"code": status, "message": message}}, headers)


def by_turn(*steps: Says | Raw) -> Step:
    """For `always`: each conversation gets these in order, however many run at once."""
    return lambda request: steps[min(request.turn, len(steps) - 1)]


class ModelServer:
    def __init__(self) -> None:
        self.port = 0
        self.key: str | None = KEY
        """With None, it refuses a request that has one."""
        self.script: list[Step] = []
        """Given out first, one to a request."""
        self.always: Step = fails(400, "the script has ended")
        self.requests: list[Request] = []
        self._lock = threading.Lock()

    @property
    def base_url(self) -> str:
        return f"http://127.0.0.1:{self.port}{_PREFIX}"

    @property
    def variables(self) -> dict[str, str]:
        """These point the product here, with no spec and so no need of trust."""
        return {"OPENROUTER_BASE_URL": self.base_url, "OPENROUTER_API_KEY": KEY}

    def answer(self, request: Request) -> Raw:
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            respond = _APIS.get(request.path.removeprefix(_PREFIX))
            if respond is None:
                return fails(404, "no such path")
            if request.authorization != (self.key and f"Bearer {self.key}"):
                return fails(401, f"wrong key: {request.authorization}")
            step = self.script.pop(0) if self.script else self.always
        reply = step(request) if callable(step) else step
        return reply if isinstance(reply, Raw) else respond(reply, request, number)


@contextmanager
def model_server() -> Iterator[ModelServer]:
    server = ModelServer()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            headers = {name.lower(): value for name, value in self.headers.items()}
            raw = server.answer(Request(self.path, headers.get("authorization"), body, headers))
            if raw.status is None:
                return
            self.send_response(raw.status)
            for name, value in ({"Content-Type": "application/json"} | raw.headers).items():
                self.send_header(name, value)
            if isinstance(raw.body, Iterator):
                self.end_headers()
                for piece in raw.body:
                    self.wfile.write(piece)
                return
            content = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        server.port = http.server_address[1]
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            http.shutdown()


def event(kind: str, **fields) -> bytes:
    data = json.dumps({"type": kind, **fields}, ensure_ascii=False)
    return f"event: {kind}\ndata: {data}\n\n".encode()


def stream(events) -> Raw:
    return Raw(200, iter(events), {"Content-Type": "text/event-stream"})


def _message(reply: Says, request: Request, number: int) -> Raw:
    """Anthropic's. Of 100 tokens in, 60 were read from the cache and 30 written to it."""
    blocks = [{"type": "text", "text": reply.content}] if reply.content else []
    blocks += [
        {"type": "tool_use", "id": f"toolu_{number}_{at}", "name": name, "input": json.loads(given)}
        for at, (name, given) in enumerate(reply.tool_calls)
    ]
    reasons = {"tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
    ending = {"stop_reason": reasons.get(reply.finish_reason, "end_turn"), "stop_sequence": None}
    usage = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
    last = {"output_tokens": 10} | ({} if reply.cost is None else {"cost": reply.cost})
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    head["model"] = request.body["model"]
    if not request.body.get("stream"):
        return Raw(200, head | ending | {"content": blocks, "usage": usage | last})
    events = [event("message_start", message=head | {"usage": usage | {"output_tokens": 1}})]
    for at, block in enumerate(blocks):
        is_text = block["type"] == "text"
        kind, name = ("text_delta", "text") if is_text else ("input_json_delta", "partial_json")
        text = block["text"] if is_text else json.dumps(block["input"])
        empty = block | ({"text": ""} if is_text else {"input": {}})
        events += [event("content_block_start", index=at, content_block=empty), event("ping")]
        for piece in (text[:3], text[3:]):
            events.append(event("content_block_delta", index=at, delta={"type": kind, name: piece}))
        events.append(event("content_block_stop", index=at))
    return stream(
        [*events, event("message_delta", delta=ending, usage=last), event("message_stop")]
    )


def _responses(reply: Says, request: Request, number: int) -> Raw:
    """OpenAI's. Of 100 tokens in, 60 were cached. Arguments that are text make a custom call."""
    content = [{"type": "output_text", "text": reply.content, "annotations": []}]
    items = [{"type": "message", "role": "assistant", "content": content}] if reply.content else []
    for at, (name, given) in enumerate(reply.tool_calls):
        call = {"call_id": f"call_{number}_{at}", "name": name}
        is_json = given.startswith("{")
        kind, key = ("function_call", "arguments") if is_json else ("custom_tool_call", "input")
        items.append(call | {"type": kind, key: given})
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}}
    usage |= {"output_tokens": 10, "total_tokens": 110}
    usage |= {} if reply.cost is None else {"cost": reply.cost}
    why = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(
        reply.finish_reason
    )
    head = {"id": f"resp_{number}", "object": "response", "error": None, "output": []}
    whole = head | {"status": "incomplete" if why else "completed", "usage": usage}
    whole["incomplete_details"] = why and {"reason": why}
    if not request.body.get("stream"):
        return Raw(200, whole | {"output": items})
    done = (
        event("response.output_item.done", output_index=at, item=i) for at, i in enumerate(items)
    )
    last = event(f"response.{whole['status']}", response=whole)
    return stream([event("response.created", response=head), *done, last])


def _chat_completion(reply: Says, request: Request, number: int) -> Raw:
    tool_calls = [
        {"id": f"call_{number}_{at}", "type": "function", "function": {"name": n, "arguments": a}}
        for at, (n, a) in enumerate(reply.tool_calls)
    ]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    usage |= {} if reply.cost is None else {"cost": reply.cost}
    head = {"id": f"gen-{number}", "created": 1_767_225_600, "model": request.body["model"]}
    ending = {"index": 0, "finish_reason": reply.finish_reason}
    if not request.body.get("stream"):
        message = {"role": "assistant", "content": reply.content}
        message |= {"tool_calls": tool_calls} if tool_calls else {}
        whole = {"object": "chat.completion", "choices": [ending | {"message": message}]}
        return Raw(200, head | whole | {"usage": usage})
    text = reply.content or ""
    deltas = [{"role": "assistant", "content": text[:3]}, {"content": text[3:]}]
    deltas += [{"tool_calls": [call | {"index": at}]} for at, call in enumerate(tool_calls)]
    chunks = [{"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    chunks += [{"choices": [ending | {"delta": {}}]}, {"choices": [], "usage": usage}]
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    lines = [": OPENROUTER PROCESSING", *(f"data: {each}" for each in [*events, "[DONE]"])]
    return stream(f"{line}\n\n".encode() for line in lines)


_APIS = {"/chat/completions": _chat_completion, "/messages": _message, "/responses": _responses}
