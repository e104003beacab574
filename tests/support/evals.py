"""Running `eval` on the parcels project, and reading what it stored."""

import json

from support.parcels import SHIPPING

SOLVE = f"cat > parcels/prices.py <<'END'\n{SHIPPING}END\n"


def shell(script):
    return {"command": ["sh", "-c", script]}


def enter(parcels, harnesses, **settings):
    contenders = {name: {"harness": name} for name in harnesses}
    settings = {
        "contenders": contenders,
        "controls": False,
        "where": 'symbol == "shipping"',
        **settings,
    }
    parcels.spec(harnesses=harnesses, eval=settings)


def evaluate(parcels, *arguments, **options):
    return parcels.cli("eval", "--trust", "--jobs", 1, *arguments, **options)


def lines(parcels):
    return [
        json.loads(line) for line in (parcels.output / "results.jsonl").read_text().splitlines()
    ]


def latest(parcels):
    return {line["contender"]: line for line in lines(parcels)}


def rates(summary):
    found = {score["contender"]: score["overall"]["solve_rate"] for score in summary["scores"]}
    return {name: rate and (rate["value"], rate["tasks"]) for name, rate in found.items()}


def stored(parcels):
    return json.loads((parcels.output / "evaluation.json").read_text())
