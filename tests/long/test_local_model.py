"""A real model under llama.cpp, with no key. It is too small to solve a task."""

import json
import re

import pytest

from support.evals import evaluate, lines
from support.local_model import llama_server
from support.parcels import Parcels

ROUTE = {"model": "smol", "service": "local"}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama") / "log") as url:
        yield {"local": {"base_url": url}}


def test_it_attempts_a_task_within_its_limits_and_at_its_price(services, tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    terms = {"max_turns": 2, "max_tokens": 40, "parameters": {"temperature": 0}}
    contender = ROUTE | terms | {"price": {"input": 1, "output": 2, "cache_read": 0}}
    settings = {"contenders": {"smol": contender}, "where": 'symbol == "shipping"'}
    parcels.spec(services=services, eval=settings)

    evaluate(parcels)

    line = lines(parcels)[-1]
    assert (line["outcome"], line["limit"], line["calls"]) == ("unresolved", "max_turns", 2)
    assert 0 < line["completion_tokens"] <= 80 and 0 < line["cached_tokens"] < line["prompt_tokens"]
    fresh = line["prompt_tokens"] - line["cached_tokens"]
    assert line["cost"] == pytest.approx((fresh + 2 * line["completion_tokens"]) / 1e6)
    call = json.loads((parcels.output / line["transcript"]).read_text().splitlines()[1])
    assert call["reply"]["content"].strip()


def test_it_answers_a_model_stage_in_the_shape_that_is_asked_for(services, tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    roles = dict.fromkeys(("worker", "synthesis"), ROUTE)
    parcels.spec(services=services, roles=roles, models={"max_tokens": 500, "timeout": "20m"})

    ran = parcels.cli("enrich", "--trust").json

    assert re.match(
        r"cards for [12] of 2 files.* [\d,]+ tokens for \$0.00", ran["stages"]["enrich"]
    )
