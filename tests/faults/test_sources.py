"""Tasks whose tests are hidden: injected faults, and cut bodies with `hide_tests`."""

import json
import os
import subprocess
import sys

import pytest

from support.forgeries import SCRIPT, Attempt, Forger
from support.product import shared_folder
from support.scenario import Scenario, Shipped

FILES = {
    "fares.py": '''
        def fare(miles, rate):
            """The rate for each mile, and three more for the call."""
            distance = miles * rate
            charged = distance + 3
            return charged


        def halved(amount):
            whole = int(amount)
            half = whole // 2
            return half
    ''',
    "tests/test_fare.py": """
        from fares import fare

        def test_short_ride(): assert fare(2, 5) == 13

        def test_long_ride(): assert fare(70, 3) == 213
    """,
    "tests/test_halved.py": "from fares import halved\ndef test_halved(): assert halved(9) == 4\n",
}


def started(folder):
    scenario = Scenario(folder)
    scenario.commit("start", "Start", FILES)
    return scenario


@pytest.fixture(scope="module")
def mutated(tmp_path_factory):
    scenario = started(tmp_path_factory.mktemp("mutation"))
    scenario.run(mine={"sources": ["mutation"], "where": 'symbol == "fare"'})
    return scenario


@pytest.fixture(scope="module")
def faults(mutated):
    return [Shipped(mutated.output / "tasks" / name) for name in mutated.summary["task_ids"]]


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    scenario = started(tmp_path_factory.mktemp("hidden"))
    return scenario.run(mine={"sources": ["excision"], "hide_tests": True})


def test_faults_are_injected_singly_and_combined(faults):
    def wrong_lines(task):
        sides = [(task.folder / side / "fares.py").read_text() for side in ("input", "solution")]
        return sum(a != b for a, b in zip(*map(str.splitlines, sides), strict=True))

    assert {wrong_lines(task) for task in faults} == {1, 2}
    assert all(task.record["lines"] == wrong_lines(task) for task in faults)


def test_a_faults_tests_are_hidden_and_its_symptom_is_shown(faults):
    for task in faults:
        assert not (task.folder / "input/tests/test_fare.py").exists()
        is_sound = "half = whole // 2\n" in (task.folder / "input/fares.py").read_text()
        assert (task.folder / "input/tests/test_halved.py").exists() == is_sound
        assert ("fare(2, 5) == 13" in task.instruction) != ("fare(70, 3)" in task.instruction)
        assert "fares.py" not in task.instruction


def test_mending_half_of_a_combined_fault_is_unresolved(mutated, faults):
    task = next(task for task in faults if task.record["lines"] == 2)
    wrong, right = (
        (task.folder / side / "fares.py").read_bytes().splitlines(keepends=True)
        for side in ("input", "solution")
    )
    first = next(at for at, line in enumerate(wrong) if line != right[at])
    sources = {"half": right[: first + 1] + wrong[first + 1 :], "whole": right}
    forger = Forger(task.folder)
    patches = {
        name: forger.patch(Attempt({"fares.py": b"".join(s)})) for name, s in sources.items()
    }
    marks = mutated.grade_all(task, patches)
    assert (marks["half"]["resolved"], marks["whole"]["resolved"]) == (False, True)


def test_what_ships_does_not_depend_on_the_number_of_jobs(tmp_path):
    def shipped(jobs):
        scenario = started(tmp_path / str(jobs))
        scenario.run(
            "--jobs", jobs, total=1, mine={"sources": ["mutation"], "where": 'symbol == "fare"'}
        )
        (record,) = scenario.output.glob("tasks/*/task.json")
        return scenario.summary["funnel"], json.loads(record.read_bytes())

    assert shipped(1) == shipped(3)


def test_with_hidden_tests_only_a_documented_function_is_cut(cut):
    assert "no documentation" in cut.disposition("halved")["reason"]
    task = cut.task("fares-fare")
    assert task.targets == {"test_short_ride", "test_long_ride"}
    assert task.showing("test_long_ride") == task.showing("miles * rate") == []
    assert "three more for the call" in task.instruction


def test_the_benchmark_finds_every_verdict_right(cut):
    written = cut.folder / "verdicts.json"
    command = [sys.executable, SCRIPT, cut.output, "--json", written]
    subprocess.run(
        command,
        env=os.environ
        | {
            "STRESS_STACK_STORE": str(shared_folder() / "store"),
            "DOCKER_HOST": "unix:///nonexistent/docker.sock",
        },
        check=True,
    )
    counts = json.loads(written.read_bytes())["counts"]
    assert counts.pop("reference") == {"resolved": 5}
    assert counts.pop("the fix, and takes the tests' paths") == {"resolved": 1}
    assert list(counts.values()) == [{"unresolved": 1}] * 13
