"""The stages that ask a model, which is scripted, through the command line."""

import json
import re
from urllib.parse import urlsplit

import pytest

from support.model_server import KEY, calls, fails, model_server, says
from support.parcels import ANSWER, LABELS, PRICES, Parcels

CARD = {
    "purpose": "It has `shipping`. It caches with `PriceCache`.",
    "symbols": [{"name": "shipping", "role": "The price."}, {"name": "refund", "role": "None."}],
}
BLUEPRINT = {
    "overview": "Parcels, <b>priced</b>.",
    "sections": [
        {"title": "Prices", "text": "By weight.", "cites": ["shipping", "parcels/tax.py"]},
        {"title": "Storage", "text": "In SQL.", "cites": ["parcels/prices.py::save"]},
    ],
}
TEST = """\
import io

from parcels.labels import label


def test_blank():
    assert {}
"""


def shape(request):
    return request.body.get("response_format", {}).get("json_schema", {}).get("name")


def reworded(request):
    return request.body["messages"][-1]["content"].replace("has no implementation", "is missing")


def model(request):
    if shape(request):
        return says({"FileCard": CARD, "RepositoryBlueprint": BLUEPRINT}[shape(request)])
    if not request.body.get("tools"):
        return says(reworded(request))
    if request.turn < 2:
        return calls("read_file", path=("../stress.yaml", "parcels/prices.py")[request.turn])
    return says({"difficulty": "hard", "reason": "Subtle."})


@pytest.fixture
def parcels(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.plain = parcels.run()
    return parcels


@pytest.fixture
def server():
    with model_server() as server:
        server.always = model
        yield server


def record(parcels, task):
    return json.loads((parcels.output / "tasks" / task / "task.json").read_text())


def workspace(parcels, path):
    return json.loads((parcels.folder / "project/.stress_stack" / path).read_text())


def test_the_same_tasks_ship_with_no_key_a_failing_service_and_a_working_one(parcels, server):
    assert len([note for note in parcels.plain["notes"] if "model" in note]) == 1
    parcels.cli("plan", "--detailed-exitcode")
    before = record(parcels, PRICES)
    parcels.spec(stages={"rewrite": {"role": "synthesis"}}, models={"retries": 0})
    parcels.cli("configure", "--api-key", KEY)

    server.always = fails(503, f"down for {KEY}")
    degraded = parcels.cli("apply", env=server.variables)
    assert degraded.json["task_ids"] == parcels.plain["task_ids"]
    assert len([note for note in degraded.json["notes"] if "503" in note]) == 3
    assert KEY not in degraded.out + degraded.err
    assert record(parcels, PRICES) == before

    server.always = model
    assert not [n for n in parcels.cli("apply", env=server.variables).json["notes"] if "model" in n]
    after = record(parcels, PRICES)
    assert after.pop("adjudication")["difficulty"] == "hard"
    assert after.pop("rewritten_by")
    assert after.items() < before.items()
    statement = (parcels.output / "tasks" / PRICES / "instruction.md").read_text()
    assert "is missing" in statement and statement.count("## How it is judged") == 1
    read = [
        m["content"] for r in server.requests for m in r.body["messages"] if m["role"] == "tool"
    ]
    assert "There is no such file." in read
    assert any(text.startswith("1: def shipping(weight):") for text in read)

    cards = json.loads((parcels.output / "knowledge/cards.json").read_text())["cards"]
    assert {card["path"]: list(card["symbols"]) for card in cards} == {
        "parcels/prices.py": ["parcels/prices.py::shipping"],
        "parcels/labels.py": [],
    }
    assert {card["purpose"] for card in cards} == {"It has `shipping`."}
    blueprint = (parcels.output / "knowledge/blueprint.md").read_text()
    assert "parcels/prices.py::shipping" in blueprint
    assert not re.search("tax|Storage|<b>", blueprint)

    parcels.cli("plan", "--detailed-exitcode", env=server.variables)
    asked = len(server.requests)
    parcels.cli("enrich", "--force", "enrich", env=server.variables)
    assert len(server.requests) == asked


def test_a_key_in_the_environment_is_not_enough_to_send_code(parcels, server):
    def planned():
        plan = parcels.cli("plan", env=server.variables).json
        stages = {step["id"] for step in plan["steps"]} & {"enrich", "adjudicate", "rewrite"}
        host = urlsplit(server.base_url).netloc
        assert any(host in note for note in plan["notes"]) == bool(stages)
        return stages

    applied = parcels.cli("apply", env=server.variables).json
    assert any("stress-stack configure" in note for note in applied["notes"])
    parcels.spec(stages={"enrich": {"enabled": True}, "rewrite": {"role": "synthesis"}})
    parcels.cli("apply", env=server.variables)
    assert (planned(), server.requests) == (set(), [])

    parcels.cli("trust")
    assert planned() == {"enrich", "rewrite"}
    parcels.cli("trust", "--revoke")
    parcels.cli("spec", "set", "--layer", "user", "stages.adjudicate.enabled", "true")
    assert planned() == {"adjudicate"}
    parcels.cli("plan", "--out", "saved.json", env=server.variables)
    parcels.cli("configure", "--api-key", KEY)
    assert planned() == {"enrich", "adjudicate", "rewrite"}
    assert "stale" in parcels.cli("apply", "saved.json", env=server.variables, status=2).err
    assert server.requests == []


def test_a_rewrite_that_leaks_or_leaves_something_out_is_refused(parcels, server):
    def careless(request):
        if "shipping" in request.text:
            return says(f"{reworded(request)}\n\nHint: start from {ANSWER.partition('= ')[2]}.")
        return says(reworded(request).replace("def label(stream):", "def label(text):"))

    server.always = careless
    parcels.cli("rewrite", env=server.variables)

    rewrites = workspace(parcels, "tasks/rewrites.json")
    assert rewrites["kept"] == {}
    gates = {task: why["gate"] for task, why in rewrites["refused"].items()}
    assert gates == {PRICES: "no_leak", LABELS: "fair"}
    assert not any(ANSWER in request.text for request in server.requests)


def test_a_proposed_test_is_kept_only_if_it_kills_its_mutant(parcels, server):
    parcels.spec(stages={"testgen": {"role": "worker"}})
    checks = {"1": 'label(io.StringIO("")) == "EMPTY"', "2": 'label(io.StringIO("a")) == "A"'}

    def propose(request):
        number = re.search(r"test_labels_proposed_(\d+)\.py", request.text)
        return says({"name": "test_blank", "source": TEST.format(checks[number[1]])})

    server.always = propose
    ran = parcels.cli("testgen", "--jobs", 1, env=server.variables).json

    assert "1 kept of 2 proposed" in ran["stages"]["testgen"]
    report = workspace(parcels, "knowledge/testgen.json")
    proposed = [test["id"] for test in report["tests"] if test["model"]]
    assert proposed == ["tests/test_labels_proposed_1.py::test_blank"]
    assert {"name": "test_blank", "reason": "it does not fail on its mutant"} in report["dropped"]
