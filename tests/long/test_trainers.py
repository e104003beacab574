"""The Harbor export in the real `verifiers` and `inspect-harbor`, and a real agent's Harbor job."""

import json
import re
import tomllib

import pytest

from support import harnesses
from support.evals import SOLVE, lines, rates
from support.model_server import by_turn, model_server, says
from support.parcels import LABELS, PRICES, Parcels
from support.repos import Repo
from support.sandboxes import backend_ready, require

TRAINERS = harnesses.LOCK.with_name("trainers.lock")
ADDRESS = "https://example.invalid/shop/tasks"
VERIFIERS = """
import json, sys
from verifiers.v1.tasksets.harbor import HarborConfig, HarborTaskset
tasks = HarborTaskset(HarborConfig(dataset="stress-stack", repo=sys.argv[1])).load()
print(json.dumps([task.data.model_dump(mode="json") for task in tasks]))
"""
INSPECT = """
import json, sys
from inspect_harbor import harbor
samples = harbor(path=sys.argv[1]).dataset
network = {s.id: s.sandbox.config.services["default"].network_mode for s in samples}
print(json.dumps({s.id: [s.input, network[s.id]] for s in samples}))
"""


@pytest.fixture(scope="module")
def daemon():
    require("docker")
    with backend_ready("docker") as running:
        yield running


@pytest.fixture
def parcels(tmp_path):
    parcels = Parcels(tmp_path)
    parcels.run()
    return parcels


def exported(parcels, *flags):
    harnesses.export(parcels.output, "harbor", parcels.folder / "tasks", *flags)
    return parcels.folder / "tasks"


def loaded_by(script, argument, home, **variables):
    python = harnesses.programs(TRAINERS) / "python"
    variables |= {
        "HOME": str(home),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    return json.loads(harnesses.run(python, "-c", script, argument, env=variables).splitlines()[-1])


def test_verifiers_loads_it_from_git_with_the_images_that_it_names(parcels, tmp_path):
    tasks = exported(parcels, "--images", "registry.invalid/shop")
    Repo(tasks).git("add", "--force", ".")
    Repo(tasks).commit("Add the tasks")
    # git is told that the address means this folder.
    instead = {"COUNT": "1", "KEY_0": f"url.{tasks.as_uri()}.insteadOf", "VALUE_0": ADDRESS}

    found = loaded_by(
        VERIFIERS, ADDRESS, tmp_path, **{f"GIT_CONFIG_{k}": v for k, v in instead.items()}
    )

    assert [task["name"] for task in found] == [f"stress-stack/{name}" for name in (LABELS, PRICES)]
    images = {task[role] for task in found for role in ("image", "verifier_image")}
    assert images == set((tasks / "images.txt").read_text().split()) and len(images) == 4
    assert all(task["network_allow"] == [] and task["collect"] for task in found)


def test_inspect_harbor_loads_it(parcels, tmp_path):
    tasks = exported(parcels)

    assert loaded_by(INSPECT, tasks, tmp_path) == {
        f"stress-stack/{name}": [(tasks / name / "instruction.md").read_text(), "none"]
        for name in (LABELS, PRICES)
    }


@pytest.mark.parametrize("is_right", [True, False])
def test_a_named_image_is_graded_in_place_as_inspect_harbor_does_it(daemon, parcels, is_right):
    """Inspect itself needs a newer Docker than the test daemon, so its steps are taken by hand."""
    flags = ("--images", "local", "--reward", "score", "--where", 'symbol == "shipping"')
    task = exported(parcels, *flags) / PRICES
    harnesses.build_images(task.parent / "build.sh")
    config = tomllib.loads((task / "task.toml").read_text())
    steps = [
        f"cd /testbed; {SOLVE if is_right else SOLVE.replace('+ 17', '+ 18')}touch new.txt",
        "cp -r /given /tests; mkdir -p /logs/verifier",
        config["verifier"]["collect"][0]["command"],
        "bash /tests/test.sh; cat /logs/verifier/reward.json",
    ]
    options = ("--rm", "--network=none", f"--volume={task / 'tests'}:/given:ro")

    printed = harnesses.run(
        "docker",
        "run",
        *options,
        config["environment"]["docker_image"],
        "sh",
        "-c",
        "\n".join(steps),
    )

    rewards = json.loads(printed.splitlines()[-1])
    assert rewards["reward"] == rewards["score"] and (rewards["reward"] == 1) == is_right, printed


def test_a_real_agents_job_is_imported_with_its_transcript(daemon, parcels, tmp_path, monkeypatch):
    tasks = exported(parcels, "--where", 'symbol == "shipping"')
    typed = {"keystrokes": SOLVE, "duration": 2}
    plan = {"analysis": "It is missing.", "plan": "Write it.", "commands": [typed]}
    with model_server() as server:
        server.always = by_turn(says(plan), says(plan | {"commands": [], "task_complete": True}))
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        flags = ("--model", "openai/made-up", "--agent-kwarg", f"api_base={server.base_url}")
        flags += ("--agent-kwarg", "record_terminal_session=false")
        trial = harnesses.harbor_run(tasks, "terminus-2", tmp_path / "jobs", *flags)[PRICES]
    assert trial.reward == 1, trial

    for _ in range(2):
        summary = parcels.cli("eval", "--import", "jobs").json

    assert rates(summary) == {"terminus-2 openai/made-up": (1, 1)}
    (line,) = lines(parcels)
    assert (line["calls"], line["prompt_tokens"]) == (len(server.requests), 100 * line["calls"])
    assert re.match(r"\d", line["harness_version"]) and line["seconds"] > 0
    parcels.cli("export", "output", "--format", "trajectories", "--to", "talk.jsonl")
    assert "It is missing." in (tmp_path / "talk.jsonl").read_text()
