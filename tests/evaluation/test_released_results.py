"""Results that 89fd427 stored for models behind the proxy.

`released/89fd427-eval.tar.xz` has the spec, results.jsonl and evaluation.json of that commit's
`eval` on the two tasks in `89fd427.tar.xz`. Each scripted model solved one task. At the other it
overflowed its context, said nothing, refused, or met a spent key. All four scored 100%.
"""

import os
import tarfile
from pathlib import Path

import pytest

from stress_stack.agents.harnesses.lookup import harness_named
from stress_stack.agents.role_routes import Route
from stress_stack.evaluation.attempt_records import attempts_in
from stress_stack.evaluation.released_setups import released_setup
from stress_stack.report.paths import ResultPaths
from stress_stack.report.results import ResultReader
from stress_stack.spec.top_level_keys import Spec
from support.model_server import model_server, says
from support.product import cli
from support.sandboxes import require

RELEASED = Path(__file__).parents[1] / "released"
HALF = dict.fromkeys(("overflow", "empty", "refusal"), 0.5)


@pytest.fixture
def shop(tmp_path):
    require("bwrap")
    for name, folder in (("89fd427", tmp_path), ("89fd427-eval", tmp_path / "shop")):
        with tarfile.open(RELEASED / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    return tmp_path / "shop"


def shown(shop):
    scores = ResultReader(ResultPaths(shop / "output")).evaluation.scores
    return {score.contender: score.overall.solve_rate.value for score in scores}


def test_the_report_counts_the_failures_that_the_models_caused(shop):
    assert shown(shop) == HALF | {"spent": 1}


def test_a_summary_without_its_attempts_is_shown_until_the_tasks_are_written_again(shop):
    (shop / "output/results.jsonl").unlink()
    assert list(shown(shop)) == [*HALF, "spent"]
    later = (shop / "output/evaluation.json").stat().st_mtime + 1
    os.utime(shop / "output/tasks.json", (later, later))
    assert shown(shop) == {}


def test_only_what_the_service_spoilt_is_made_again_until_the_service_changes(shop):
    before = (shop / "output/results.jsonl").read_bytes()
    with model_server() as first, model_server() as second:
        first.always = second.always = says("No.")
        kept = cli("eval", "--json", cwd=shop, env=first.variables).json
        assert kept["attempts"] == {"made": 1, "earlier": 7, "missing": 0}
        assert {request.body["model"] for request in first.requests} == {"spent"}
        assert shown(shop) == HALF | {"spent": 0.5}
        assert [line.score for line in attempts_in(shop / "output")] == [*[None] * 8, 0]

        moved = cli("eval", "--contender", "empty", "--json", cwd=shop, env=second.variables).json

    assert moved["attempts"] == {"made": 2, "earlier": 0, "missing": 0}
    assert shown(shop) == {"empty": 0}
    assert (shop / "output/results.jsonl").read_bytes().startswith(before)


def test_the_built_in_harnesses_attempts_still_count_except_those_of_codex():
    """These are what 89fd427 computes. Its codex could run no command in the sandbox."""
    released = {"claude": "56d08cf61dda", "pi": "073e9af352c8", "mini": "868c4713728c"}
    released |= {"gemini": "44bd44b3a8a2", "opencode": "76685ca15219", "aider": "2cc724a41b00"}
    released |= {"cursor-agent": "22105dfd1dfe", "codex": "9b7c4ee46f10"}

    def setup(name):
        return released_setup(Route(name, "m"), harness_named(Spec(), name), False, 60, ())

    assert [name for name in released if setup(name) != released[name]] == ["codex"]
