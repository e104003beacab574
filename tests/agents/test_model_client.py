"""The model client against each fault that the service is known for."""

import json
import socket
import threading
import time
from dataclasses import replace

import httpx
import pytest
from pydantic import BaseModel

from stress_stack.agents.models import errors
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.endpoint import ModelService
from stress_stack.agents.models.errors import SchemaMismatchError
from stress_stack.agents.models.messages import Tool, user
from stress_stack.agents.models.proxy import Proxy
from stress_stack.store.store import Store
from support.model_server import COST, KEY, Raw, calls, fails, says

ASK = [user("Hello?")]


class Part(BaseModel):
    name: str
    default: int = 1


class Card(BaseModel):
    parts: list[Part]


@pytest.fixture
def waits():
    return []


@pytest.fixture
def connect(server, waits, tmp_path):
    def client(**changes):
        service = replace(ModelService(server.base_url, KEY, retries=2), **changes)
        return ModelClient(service, Store(tmp_path / "store").results, sleep=waits.append)

    return client


def choice(**members):
    return Raw(200, {"choices": [{"message": {"content": "half"}, **members}]})


def test_a_reply_is_counted_once_and_then_comes_from_the_cache(server, connect):
    server.always = says("Hi.")
    first, client = connect().complete("a/b", ASK), connect()
    again = client.complete("a/b", ASK)

    assert (first.text, first.usage.cost, first.usage.prompt_tokens) == ("Hi.", COST, 100)
    assert (again.text, again.cached, client.budget.spent.cost) == ("Hi.", True, 0)
    assert not client.complete("a/other", ASK).cached
    assert not client.complete("a/b", [user("Else?")]).cached
    assert len(server.requests) == 3


MALFORMED = choice(
    message={}, finish_reason="error", native_finish_reason="MALFORMED_FUNCTION_CALL"
)
PASSING = {
    "error in a 200": Raw(200, {"error": {"code": 502, "message": "provider down"}}),
    "error as text": Raw(200, {"error": "overloaded"}),
    "error in a choice": choice(error={"code": 429, "message": "slow down"}),
    "finish_reason error": choice(finish_reason="error"),
    "null content": says(None),
    "blank content": says(" \n"),
    "empty choices": Raw(200, {"choices": []}),
    "no message": Raw(200, {"choices": [{}]}),
    "wrong types": Raw(200, {"choices": [{"message": {"content": 7}}], "usage": "none"}),
    "not JSON": Raw(200, b"<html>"),
    "a list": Raw(200, [1]),
    "hang-up": Raw(None),
    "402 with Retry-After": fails(402, retry_after=1),
    **{str(status): fails(status) for status in (408, 429, 500, 502, 503)},
}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_retried_within_bounds_and_never_cached(server, connect, fault):
    server.script += [PASSING[fault]] * 4 + [says("At last.")]
    client = connect()

    with pytest.raises(errors.ModelError, match="in each of 3 tries"):
        client.complete("a/b", ASK)
    assert len(server.requests) == 3
    assert client.complete("a/b", ASK).text == "At last."


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        (fails(402, "no credit"), errors.UnavailableError, "Add credit"),
        (Raw(200, {"error": {"code": 402}}), errors.UnavailableError, "402"),
        (fails(400, "too long"), errors.RequestRefusedError, "too long"),
        (fails(403, "Key limit exceeded"), errors.UnavailableError, "key's limit"),
        (Raw(403, b"<html>Forbidden"), errors.UnavailableError, "403"),
        (fails(400, "Your credit balance is too low"), errors.UnavailableError, "credit"),
        (fails(400, "Bad JSON near billing.credit(quota)"), errors.RequestRefusedError, "Bad JSON"),
        (fails(502, "The context window is exceeded"), errors.DeclinedError, "context"),
        (Raw(403, {"error": {"metadata": {"reasons": ["x"]}}}), errors.DeclinedError, "403"),
        (MALFORMED, errors.DeclinedError, "MALFORMED_FUNCTION_CALL"),
        (fails(404), errors.UnavailableError, "model's name"),
        (Raw(307, b"", {"Location": "/elsewhere"}), errors.UnavailableError, "never follows"),
        (fails(429, retry_after=3600), errors.UnavailableError, "a wait of 3600 s"),
        (says("half", finish_reason="length"), errors.TruncatedReplyError, "models.max_tokens"),
        (says(None, finish_reason="length"), errors.TruncatedReplyError, "cut short"),
        (
            says("half", finish_reason="content_filter"),
            errors.RequestRefusedError,
            "content filter",
        ),
    ],
)
def test_a_final_fault_is_not_retried_or_cached(server, connect, waits, fault, kind, words):
    server.script += [fault, says("Fine.")]
    client = connect()

    with pytest.raises(kind, match=words):
        client.complete("a/b", ASK)
    assert (len(server.requests), waits) == (1, [])
    assert client.complete("a/b", ASK).text == "Fine."


def test_retry_after_is_honoured_and_other_waits_grow(server, connect, waits):
    server.script += [fails(429, retry_after=7), fails(503), fails(503, retry_after="x"), says("A")]
    connect(retries=3).complete("a/b", ASK)

    assert waits[0] == 7 and 0 < waits[1] < waits[2] < 7


def test_a_service_that_is_down_or_slow(server, connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = connect(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(errors.UnavailableError, match="can't be reached"):
            down.complete("a/b", ASK)
    server.always = lambda request: time.sleep(5) or Raw(None)
    with pytest.raises(errors.ModelTimeoutError):
        connect().metered(seconds=0.2).complete("a/b", ASK)


@pytest.fixture
def silence():
    over = threading.Event()
    yield lambda request: over.wait() and Raw(None)
    over.set()


def test_a_call_that_times_out_is_charged_at_the_price_seen_so_far(server, connect, silence):
    server.script += [says("Hi.")]
    server.always = silence
    client = connect(max_cost=1)
    client.complete("a/b", ASK)
    with pytest.raises(errors.ModelTimeoutError):
        client.metered(seconds=0.2).complete("a/b", [user("More?")])

    # The first call had 100 tokens in and 10 out, and this one could have had 16,000 out.
    spent = client.budget.spent
    assert spent.estimated == pytest.approx(COST / 150 * 5 * 16_000, rel=0.01)
    assert (spent.calls, spent.cost) == (2, COST + spent.estimated)
    with pytest.raises(errors.BudgetError, match="estimated"):
        client.complete("a/b", [user("Else?")])


def test_a_call_that_was_turned_away_is_free(server, connect):
    server.script += [fails(503), Raw(502, b"<html>"), says("Hi.")]
    assert connect().complete("a/b", ASK).usage.cost == COST


def test_an_empty_message_after_a_tool_is_an_answer(server, connect):
    server.script += [calls("read", path="a.py"), says(None)]
    client = connect()
    reply = client.complete("a/b", ASK)

    assert client.complete("a/b", [*ASK, reply.message, reply.tool_calls[0].result("")]).text == ""


def test_a_key_that_the_service_echoes_is_hidden(server, connect, tmp_path):
    with pytest.raises(errors.UnavailableError, match=r"Bearer \[redacted\]"):
        connect(key="made-up-wrong-key").complete("a/b", ASK)
    server.always = says(f"Yours is {KEY}.")

    assert connect().complete("a/b", ASK).text == "Yours is [redacted]."
    assert not any(KEY.encode() in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


def test_the_cap_counts_failed_calls_and_spares_cached_ones(server, connect):
    server.script += [says(None, cost=0.4), says("One.", cost=0.6)]
    client = connect(max_cost=1)

    assert client.complete("a/b", ASK).usage.cost == 1
    with pytest.raises(errors.BudgetError, match=r"models\.max_cost"):
        client.complete("a/b", [user("More?")])
    assert client.complete("a/b", ASK).cached and len(server.requests) == 2


def test_a_call_with_no_price_is_counted_as_such(server, connect):
    server.always = says("Free?", cost=None)
    assert connect().complete("a/b", ASK).usage.unpriced == 1


def test_tool_calls_have_null_content_and_are_answered(server, connect):
    server.script += [calls("read", path="a.py"), says("Read.")]
    client, tools = connect(), [Tool("read", "Reads.", {"type": "object"})]
    reply = client.complete("a/b", ASK, tools)
    (call,) = reply.tool_calls
    client.complete("a/b", [*ASK, reply.message, call.result("x = 1")], tools)

    assert (call.name, json.loads(call.arguments)) == ("read", {"path": "a.py"})
    assert server.requests[0].body["tools"][0]["function"]["name"] == "read"
    assert server.requests[1].body["messages"][2]["tool_call_id"] == call.id


def test_structured_output_is_demanded_strictly_and_checked_here(server, connect):
    server.script += [says({"parts": 3}), says('```json\n{"parts": [{"name": "a"}]}\n```')]
    card, reply = connect().structured("a/b", ASK, Card)

    assert card == Card(parts=[Part(name="a")]) and reply.usage.calls == 2
    body = server.requests[0].body
    demanded = body["response_format"]["json_schema"]
    assert demanded["strict"] is True
    part = demanded["schema"]["$defs"]["Part"]
    assert (part["required"], part["additionalProperties"]) == (["name", "default"], False)
    assert "parts: Input should be a valid array" in server.requests[1].text
    assert connect().structured("a/b", ASK, Card)[1].cached


def test_a_reply_that_never_fits_is_not_cached(server, connect):
    server.script += [says("No."), says("Still no."), says({"parts": []})]
    with pytest.raises(SchemaMismatchError):
        connect().structured("a/b", ASK, Card)
    assert connect().structured("a/b", ASK, Card)[0].parts == []


def post(proxy, body, token=None, path="/chat/completions"):
    headers = {"Authorization": f"Bearer {token or proxy.token}"}
    return httpx.post(proxy.base_url + path, json=body, headers=headers, trust_env=False)


def test_the_proxy_lends_one_model_and_nothing_else(server, connect):
    server.always = says("Hi.", cost=0.6)
    greedy = {"model": "dear/model", "messages": ASK, "plugins": [{"id": "web"}], "models": ["x"]}
    greedy["tools"] = [{"type": "openrouter:web_search"}]
    with Proxy(connect(max_cost=1), "a/b") as proxy:
        assert post(proxy, greedy, token="guess").status_code == 401
        assert post(proxy, greedy, path="/keys").status_code == 404
        assert post(proxy, [1]).status_code == 400
        answers = [post(proxy, greedy) for _ in range(3)]

    assert [answer.status_code for answer in answers] == [200, 200, 402]
    assert [request.body for request in server.requests] == [{"model": "a/b", "messages": ASK}] * 2
    assert proxy.spent.cost == 1.2 and isinstance(proxy.failure, errors.BudgetError)


def test_an_outage_lasts_until_that_request_is_answered(server, connect):
    server.script += [fails(402), says("Else."), says("Hi.")]
    with Proxy(connect(), "a/b") as proxy:
        post(proxy, {"messages": ASK})
        post(proxy, {"messages": [user("Else?")]})
        assert "402" in proxy.outage.cause
        post(proxy, {"messages": ASK})
        assert proxy.outage is None


def test_the_proxy_passes_an_attachment_only_as_data(server, connect):
    server.always = says("Hi.")
    link = f"{server.base_url}/answer"
    parts = [
        {"type": "image_url", "image_url": {"url": link}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": link}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "text", "text": json.dumps({"url": link})},
    ]
    with Proxy(connect(), "a/b") as proxy:
        answers = [post(proxy, {"messages": [{"role": "user", "content": [p]}]}) for p in parts]

    assert [answer.status_code for answer in answers] == [400, 400, 200, 200]


def test_the_proxy_streams_over_a_unix_socket(server, connect, tmp_path, monkeypatch):
    server.script += [fails(503), calls("bash", command="ls")]
    monkeypatch.chdir(tmp_path)
    with (
        Proxy(connect(), "a/b", socket=tmp_path.relative_to(tmp_path) / "p.sock") as proxy,
        httpx.Client(transport=httpx.HTTPTransport(uds="p.sock")) as http,
    ):
        answer = http.post(
            "http://localhost/v1/chat/completions",
            json={"messages": ASK, "stream": True},
            headers={"Authorization": f"Bearer {proxy.token}"},
        )
    *events, done = (line.removeprefix("data: ") for line in answer.text.strip().split("\n\n"))
    first, last = map(json.loads, events)

    assert first["choices"][0]["delta"]["tool_calls"][0]["function"]["name"] == "bash"
    assert (last["choices"][0]["finish_reason"], last["usage"]["cost"]) == ("tool_calls", COST)
    assert done == "[DONE]"
