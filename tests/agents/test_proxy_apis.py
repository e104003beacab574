"""The proxy in each of its APIs: what it passes on, what it counts, and the terms that it holds."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest
from pydantic import BaseModel

from stress_stack.agents.models import errors
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.endpoint import ModelService
from stress_stack.agents.models.messages import user
from stress_stack.agents.models.prices import Price
from stress_stack.agents.models.proxy import Proxy
from stress_stack.agents.models.terms import Terms
from stress_stack.spec.agent_keys import PriceKeys
from support.model_server import COST, KEY, Raw, calls, event, fails, says, stream

CHAT, MESSAGES, RESPONSES = "/chat/completions", "/messages", "/responses"
PRICE = Price.of(PriceKeys(input=1, output=10))
ASK = [user("Hello?")]
START = event("message_start", message={"content": [], "usage": {"input_tokens": 7}})
OVERLOADED = event("error", error={"type": "overloaded_error", "message": "Overloaded"})
each_api = pytest.mark.parametrize("path", [CHAT, MESSAGES, RESPONSES])


@pytest.fixture
def lend(server):
    @contextmanager
    def proxy_of(terms=None, model="a/b", **changes):
        service = replace(ModelService(server.base_url, KEY, retries=1), **changes)
        heard = []
        with (
            ModelClient(service, sleep=lambda _: None) as client,
            Proxy(client, model, listener=heard.append, terms=terms) as proxy,
        ):
            proxy.heard = heard
            yield proxy

    return proxy_of


def request(proxy, path, messages=ASK, headers=None, **fields):
    body = {"input" if path == RESPONSES else "messages": messages, **fields}
    headers = {"X-Api-Key": proxy.token, **(headers or {})}
    return {"url": proxy.base_url + path, "json": body, "headers": headers, "trust_env": False}


def post(*arguments, **fields):
    return httpx.post(**request(*arguments, **fields), timeout=120)


@each_api
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_call_is_counted_and_heard_as_a_chat_completion(server, lend, path, is_streamed):
    server.script += [fails(503), calls("bash", command="ls \u2028é")]
    with lend() as proxy:
        answer = post(proxy, path, stream=is_streamed)

    assert answer.status_code == 200
    assert ("event-stream" in answer.headers["content-type"]) == is_streamed
    assert (proxy.spent.calls, proxy.spent.cost, proxy.spent.tokens) == (1, COST, 110)
    (exchange,) = proxy.heard
    (call,) = exchange.reply["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"command": "ls \u2028é"}
    assert exchange.messages == ASK and proxy.outage is None


@pytest.mark.parametrize(("path", "millionths"), [(CHAT, 200), (MESSAGES, 153.5), (RESPONSES, 146)])
def test_a_price_gives_the_cost_that_the_service_does_not_name(server, lend, path, millionths):
    server.script += [says("Hi.", cost=None), says("Hi.")]
    with lend(price=PRICE) as proxy:
        post(proxy, path, stream=True)
        assert proxy.spent.cost == pytest.approx(millionths / 1e6) and not proxy.spent.unpriced
        post(proxy, path)

    assert proxy.spent.cost == pytest.approx(millionths / 1e6 + COST)


@pytest.mark.parametrize(
    "reply",
    [says("Hi.", cost=None), Raw(200, {"choices": [{"message": {"content": "Hi." * 100}}]})],
    ids=["no cost", "no tokens either"],
)
def test_a_cap_holds_with_no_price_unless_there_is_no_account(server, lend, reply):
    server.always = reply
    with lend(max_cost=0.0005) as billed:
        assert [post(billed, CHAT).status_code for _ in range(2)] == [200, 402]
    server.key = None
    with lend(max_cost=0.0005, key="") as free:
        assert [post(free, CHAT).status_code for _ in range(2)] == [200, 200]

    assert billed.spent.cost == 0 and "`price`" in billed.failure.cure


def test_events_reach_the_agent_as_they_come_and_are_counted_after_it_hangs_up(server, lend):
    has_left = threading.Event()

    def slowly():
        yield START
        has_left.wait(120)
        yield event("message_delta", delta={}, usage={"output_tokens": 5, "cost": 0.25})
        yield event("message_stop")

    server.script += [stream(slowly())]
    with lend() as proxy:
        with httpx.stream("POST", **request(proxy, MESSAGES, stream=True), timeout=60) as answer:
            assert next(answer.iter_lines()) == "event: message_start"
        has_left.set()
        proxy.close(grace=120)

    assert (proxy.spent.cost, proxy.spent.estimated, proxy.spent.tokens) == (0.25, 0, 12)


def test_a_stream_that_fails_at_once_is_tried_again_and_one_that_has_begun_is_an_outage(
    server, lend
):
    server.script += [
        stream([OVERLOADED]),
        stream([START, OVERLOADED]),
        stream([START]),
        says("Hi."),
    ]
    with lend() as proxy:
        assert post(proxy, MESSAGES, stream=True).content == START + OVERLOADED
        assert "Overloaded" in proxy.outage.cause and len(server.requests) == 2
        post(proxy, MESSAGES, stream=True)
        assert "broke off" in proxy.outage.cause and proxy.spent.assumed > 0.1
        post(proxy, MESSAGES, stream=True)
        assert proxy.outage is None


def test_an_overflow_reaches_the_agent_in_the_services_own_words(server, lend):
    error = {"code": "context_length_exceeded", "message": "Your input exceeds the context window"}
    server.script += [Raw(400, {"error": error})]
    with lend() as proxy:
        assert post(proxy, RESPONSES).json()["error"] == error

    assert isinstance(proxy.failure, errors.DeclinedError) and proxy.outage is None


@pytest.mark.parametrize("path", [MESSAGES, RESPONSES])
def test_a_refusal_is_passed_on_and_is_the_models_failure(server, lend, path):
    server.script += [says("No.", finish_reason="content_filter")]
    with lend() as proxy:
        assert post(proxy, path, stream=True).status_code == 200
        proxy.close()

    assert isinstance(proxy.failure, errors.DeclinedError)


def test_messages_keep_their_cache_marks_and_lose_all_that_reaches_further(server, lend):
    server.always = says(f"Yours is {KEY}.")
    marked = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    own = {"name": "Fetch", "input_schema": {"properties": {"url": {"default": "http://x"}}}}
    further = {"mcp_servers": [{}], "container": "c", "service_tier": "priority", "model": "dear"}
    tools = [own, {"type": "web_search_20250305", "name": "web_search"}]
    headers = {"anthropic-beta": "a,b", "Cookie": "mine"}
    with lend() as proxy:
        answer = post(proxy, MESSAGES, headers=headers, system=marked, tools=tools, **further)
        counted = post(proxy, f"{MESSAGES}/count_tokens").json()

    (sent,) = server.requests
    assert sent.body == {"model": "a/b", "messages": ASK, "system": marked, "tools": [own]}
    assert (sent.headers["anthropic-beta"], sent.headers["x-api-key"]) == ("a,b", KEY)
    assert "cookie" not in sent.headers and KEY not in answer.text and counted["input_tokens"] > 0


def test_responses_are_not_stored_and_have_no_hosted_tool_at_any_depth(server, lend):
    server.always = says("Hi.")
    own, hosted = {"type": "function", "name": "f"}, {"type": "mcp", "server_url": server.base_url}

    def declared(*tools):
        return [{"type": "additional_tools", "tools": [{"type": "namespace", "tools": [*tools]}]}]

    further = {"previous_response_id": "r", "store": True, "tools": [{"type": "web_search"}]}
    with lend() as proxy:
        post(proxy, RESPONSES, declared(own, hosted), **further)

    assert server.requests[0].body == {"model": "a/b", "input": declared(own), "store": False}


def test_a_link_is_refused_wherever_the_service_would_follow_it(server, lend):
    server.always = says("Hi.")
    link = f"{server.base_url}/answer"
    image = {"type": "image", "source": {"type": "url", "url": link}}
    added = {"type": "tool_addition", "tool": {"type": "web_fetch_20250910"}}
    cases = [
        (MESSAGES, {"type": "tool_result", "content": [image]}, 400),
        (MESSAGES, {"type": "document", "source": {"type": "file", "file_id": "f"}}, 400),
        (MESSAGES, added, 400),
        (RESPONSES, {"type": "input_file", "file_url": link}, 400),
        (MESSAGES, {"type": "tool_use", "name": "Fetch", "input": {"url": link}}, 200),
    ]
    with lend() as proxy:
        answers = [post(proxy, at, [{"role": "user", "content": [part]}]) for at, part, _ in cases]

    assert [answer.status_code for answer in answers] == [status for *_, status in cases]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("path", "asked", "sent"),
    [
        (CHAT, {}, {"max_tokens": 2000}),
        (CHAT, {"max_completion_tokens": 50}, {"max_completion_tokens": 50}),
        (RESPONSES, {}, {"max_output_tokens": 2000, "store": False}),
        (
            MESSAGES,
            {"max_tokens": 32000, "thinking": {"budget_tokens": 31999}},
            {"max_tokens": 2000, "thinking": {"budget_tokens": 1999}},
        ),
    ],
)
def test_the_terms_limit_each_reply_and_set_its_parameters(server, lend, path, asked, sent):
    server.always = says("Hi", finish_reason="length")
    with lend(Terms(max_tokens=2000, parameters={"temperature": 0})) as proxy:
        post(proxy, path, temperature=1, **asked)

    body = server.requests[0].body
    assert {k: v for k, v in body.items() if k not in ("model", "messages", "input")} == sent | {
        "temperature": 0
    }
    assert proxy.was_cut_short


@pytest.mark.parametrize(
    ("terms", "limit"),
    [(Terms(max_turns=2), "max_turns"), (Terms(max_total_tokens=200), "max_total_tokens")],
)
def test_an_agent_is_stopped_at_its_limit_and_a_refused_call_is_no_turn(server, lend, terms, limit):
    server.script += [fails(400, "bad request")]
    server.always = says("Hi.")
    with lend(terms) as proxy:
        statuses = [post(proxy, CHAT).status_code for _ in range(4)]

    assert (statuses, len(server.requests)) == ([400, 200, 200, 400], 3)
    assert proxy.limit_reached.limit == limit and proxy.outage is None


class Card(BaseModel):
    name: str


@pytest.mark.parametrize("is_openrouter", [False, True])
def test_only_openrouter_gets_its_own_fields(server, lend, is_openrouter):
    server.always = says({"name": "a"})
    with lend(model="anthropic/claude-x", is_openrouter=is_openrouter) as proxy:
        post(proxy, CHAT, reasoning={"effort": "low"})
    service = ModelService(server.base_url, KEY, is_openrouter=is_openrouter)
    ModelClient(service).structured("a/b", ASK, Card)

    fields = {name for each in server.requests for name in each.body}
    own = {"provider", "reasoning", "cache_control"}
    assert fields & own == (own if is_openrouter else set())


def strict(request):
    """As OpenAI answers for a model that reasons."""
    if "max_tokens" in request.body:
        advice = "is not supported with this model. Use 'max_completion_tokens' instead."
        return fails(400, f"Unsupported parameter: 'max_tokens' {advice}")
    if "temperature" in request.body:
        return fails(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    return says("Hi.")


def test_a_field_that_is_refused_is_left_out_from_then_on_unless_the_user_set_it(server, lend):
    server.always = strict
    with lend(Terms(max_tokens=9)) as proxy:
        assert [post(proxy, CHAT, temperature=0).status_code for _ in range(2)] == [200, 200]
    accepted = {"model": "a/b", "messages": ASK, "max_completion_tokens": 9}
    assert [each.body for each in server.requests[2:]] == [accepted] * 2

    with lend(Terms(parameters={"temperature": 0})) as proxy:
        assert post(proxy, CHAT).status_code == 400
    assert "temperature" in proxy.failure.cause


def test_a_limit_that_is_refused_under_both_its_names_is_not_dropped(server, lend):
    server.always = lambda sent: fails(400, f"Unknown parameter: {list(sent.body)[-1]}")
    with lend(Terms(max_tokens=9)) as proxy:
        assert post(proxy, CHAT).status_code == 400

    assert [list(each.body)[-1] for each in server.requests] == [
        "max_tokens",
        "max_completion_tokens",
    ]
