"""Each contender's service, prices and limits, and the built-in loop."""

import json

import pytest

from support.evals import SOLVE, evaluate, latest, lines, rates
from support.model_server import Says, by_turn, calls, model_server, says

VENDOR_KEY = "made-up-vendor-key"
WORK = Says(**vars(calls("bash", command=f"{SOLVE}env")) | {"cost": None})
DONE = says("Done.", cost=None)


def enter(parcels, server, contenders, key=None, **more):
    server.key = key and VENDOR_KEY
    services = {"own": {"base_url": server.base_url, "key": key}, **more.pop("services", {})}
    named = {name: {"model": name, "service": "own"} | keys for name, keys in contenders.items()}
    settings = {"contenders": named, "controls": False, "where": 'symbol == "shipping"'}
    parcels.spec(services=services, eval=settings | more.pop("eval", {}), **more)


def test_each_contender_calls_its_own_service_with_its_own_key_or_none(parcels, server):
    parameters = {"temperature": 0, "top_k": "40", "stop": ["END"], "extra": {"think": False}}
    with model_server() as vendor:
        contenders = {
            "small": {"parameters": parameters, "cutoff": "2026-03-01"},
            "large": {"service": "vendor", "price": {"input": 1, "output": 10}},
        }
        services = {"vendor": {"base_url": vendor.base_url, "key": "VENDOR"}}
        enter(parcels, server, contenders, services=services, models={"max_tokens": 777})
        vendor.key = VENDOR_KEY
        server.always = vendor.always = by_turn(WORK, says(f"It is {VENDOR_KEY}.", cost=None))
        unused = {"OPENROUTER_API_KEY": "sk-or-made-up-and-unused"}
        assert "Set VENDOR" in evaluate(parcels, env=unused, status=2).err
        summary = evaluate(parcels, env=unused | {"VENDOR": VENDOR_KEY}).json

    assert rates(summary) == {"small": (1, 1), "large": (1, 1)}
    sent = {k: v for k, v in server.requests[0].body.items() if k not in ("messages", "tools")}
    assert sent == parameters | {"top_k": 40, "model": "small", "max_tokens": 777}
    small, large = summary["scores"]
    assert (small["service"], small["overall"]["cost"]) == ("own", 0)
    assert list(small["by"]["cutoff"]) == ["before"] and "cutoff" not in large["by"]
    assert large["overall"]["cost_per_solved"] == pytest.approx(0.0004)
    assert large["overall"]["tokens"] == {"prompt": 200, "cached": 0, "completion": 20}
    written = (path for path in parcels.output.rglob("*") if path.is_file())
    assert not [path for path in written if VENDOR_KEY.encode() in path.read_bytes()]


def test_the_budget_holds_with_no_price_and_a_later_price_costs_the_earlier_attempts(
    parcels, server
):
    server.always, key = by_turn(WORK, DONE), {"VENDOR": VENDOR_KEY}
    settings = {"eval": {"attempts": 2, "max_cost": 0.001}}
    enter(parcels, server, {"a": {}}, "VENDOR", **settings)
    for _ in range(2):
        stopped = evaluate(parcels, env=key, status=1).json
    assert (len(server.requests), stopped["cost"]) == (2, 0)
    assert "`price`" in stopped["notes"][0]

    enter(parcels, server, {"a": {"price": {"input": 1, "output": 10}}}, "VENDOR", **settings)
    priced = evaluate(parcels, env=key).json
    assert priced["attempts"] == {"made": 1, "earlier": 1, "missing": 0}
    assert priced["cost"] == pytest.approx(0.0008)


def test_the_limit_that_ended_an_attempt_is_named_and_another_makes_another_attempt(
    parcels, server
):
    contenders = {
        "turns": {"max_turns": 3},
        "total": {"max_total_tokens": 200},
        "reply": {"max_tokens": 5},
    }
    enter(parcels, server, contenders)
    cut = Says(None, (("bash", '{"command": "cat > parc'),), "length")
    server.always = lambda r: cut if r.body["max_tokens"] == 5 else calls("bash", command="ls")

    summary = evaluate(parcels).json

    ended = {name: (a["outcome"], a["limit"], a["calls"]) for name, a in latest(parcels).items()}
    assert ended == {
        "turns": ("unresolved", "max_turns", 3),
        "total": ("unresolved", "max_total_tokens", 2),
        "reply": ("unresolved", "max_tokens", 3),
    }
    assert "it reached max_turns (3)" in latest(parcels)["turns"]["reason"]
    assert "max_turns ended 1 failed attempt of turns." in summary["notes"]
    enter(parcels, server, contenders | {"turns": {"max_turns": 1}})
    assert evaluate(parcels).json["attempts"]["made"] == 1


def test_a_model_that_answers_in_prose_is_reminded_until_it_has_changed_something(parcels, server):
    enter(parcels, server, {"wordy": {}, "mute": {}})
    look = calls("bash", command="python -c 'import parcels.prices'; git status")
    wordy = by_turn(says("I would edit it."), look, says("Now I will."), WORK, DONE)
    server.always = lambda r: wordy(r) if r.body["model"] == "wordy" else says(None)

    evaluate(parcels)

    ended = {line["contender"]: (line["outcome"], line["calls"]) for line in lines(parcels)}
    assert ended == {"wordy": ("resolved", 5), "mute": ("unresolved", 3)}
    assert "No file has changed" in server.requests[1].messages[-1]["content"]


def test_the_cost_and_the_least_difference_are_told_before_anything_is_spent(parcels, server):
    contenders = {"a": {"price": {"input": 1, "output": 10}}, "b": {}}
    enter(parcels, server, contenders, eval={"where": "lines > 0"})

    guess = evaluate(parcels, "--dry-run").json
    assert [(c["attempts"], c["cost"]) for c in guess["contenders"]] == [(2, 0.54), (2, 0)]
    assert guess["detectable_gap"] is None and not server.requests

    server.always = by_turn(WORK, DONE)
    told = evaluate(parcels).err
    assert told.index("about $0.54") < told.index("no difference") < told.index("[1/4]")
    (known, _) = evaluate(parcels, "--dry-run", "--attempts", 3).json["contenders"]
    assert (known["attempts"], known["cost"]) == (4, 0.0016)


@pytest.mark.parametrize(
    ("contender", "arguments", "message"),
    [
        ({}, (), "is not trusted: services.own"),
        ({"service": "openai"}, (), "is not trusted: eval.contenders.a.service"),
        ({"price": {"input": 0, "output": 0}}, (), "services.own.base_url (and 1 more)"),
        ({"service": "onw"}, ("--trust",), 'unknown service "onw". Did you mean "own"?'),
        ({"parameters": {"model": "x"}}, ("--trust",), "no sampling parameter"),
        ({"cutoff": "March"}, ("--trust",), "a day such as 2026-03-01"),
        ({"harness": "plain", "max_turns": 1}, ("--trust",), "applies in the proxy"),
    ],
)
def test_a_bad_or_untrusted_choice_is_refused(parcels, server, contender, arguments, message):
    enter(parcels, server, {"a": contender}, harnesses={"plain": {"command": ["true"]}})
    keys = {"OPENAI_API_KEY": VENDOR_KEY, **server.variables}

    assert message in parcels.cli("eval", *arguments, env=keys, status=2).err
    assert not server.requests


def test_trust_in_the_spec_covers_its_services_and_a_pasted_key_is_not_shown(parcels, server):
    server.always = by_turn(WORK, DONE)
    enter(parcels, server, {"a": {"tier": "t"}}, tiers={"t": {"model": "m", "service": "own"}})
    parcels.cli("trust")
    assert rates(parcels.cli("eval").json) == {"a": (1, 1)}

    enter(parcels, server, {"a": {}}, "sk-pasted-key")
    refused = evaluate(parcels, status=2)
    assert "never the key itself" in refused.err
    assert "sk-pasted" not in refused.err + json.dumps(refused.json)
