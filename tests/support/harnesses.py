"""The real `harbor` and `swebench` packages, in a venv of their own."""

import hashlib
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stress_stack.sandbox.dockerfile import build_arguments
from stress_stack.sandbox.install_credentials import IndexAccess
from stress_stack.sandbox.protocol import SandboxSettings
from stress_stack.store.locks import hold
from stress_stack.store.objects import Objects
from stress_stack.store.patches import diff
from stress_stack.store.trees import Entry, Mode, Tree
from support.docker_daemon import IMAGE
from support.product import cli, shared_folder

LOCK = Path(__file__).with_name("harnesses.lock")
_OFFLINE = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}
# The venv is kept between runs, and most of a harness's start would go on compiling it again.
_VARIABLES = _OFFLINE | {"PYTHONDONTWRITEBYTECODE": ""}
_LINT = """
import json, pathlib, sys
from harbor.lint import lint_task
print(json.dumps({pathlib.Path(t).name: [f.rule for f in lint_task(pathlib.Path(t))]
                  for t in sys.argv[1:]}))
"""
_NETWORKS = """
import json, pathlib, sys
from harbor.models.task.config import TaskConfig
from harbor.models.trial.config import AgentConfig, EnvironmentConfig, VerifierConfig
from harbor.trial.network_policy import resolve_trial_network_plan
def modes(path):
    task = TaskConfig.model_validate_toml(pathlib.Path(path).read_text())
    run = (AgentConfig(), EnvironmentConfig(), VerifierConfig(), None)
    plan = resolve_trial_network_plan(task, *run, verifier_mode=task.verifier.environment_mode)
    phases = (plan.agent_env_baseline, plan.agent_phase, plan.verifier_phase)
    return [phase.network_mode for phase in phases]
print(json.dumps([modes(path) for path in sys.argv[1:]]))
"""
_EVALUATE = """
import json, sys
from swebench.harness.run_evaluation import main
for run_id, predictions in json.loads(sys.argv[2]).items():
    main(sys.argv[1], "test", None, predictions, 1, 4096, run_id, 900, False, False)
"""


@dataclass(frozen=True)
class Trial:
    reward: float | None
    error: str | None
    log: str
    patch: bytes | None
    score: float | None


@dataclass(frozen=True)
class Evaluation:
    report: dict | None
    """None if the harness gave up on the prediction."""
    log: str

    @property
    def resolved(self):
        return bool(self.report and self.report["resolved"])

    @property
    def scores(self):
        """As the docs say to read them from the log."""
        return [float(n) for n in re.findall(r"^SCORE: (.*)", self.log, re.MULTILINE)]


def run(*command, cwd=None, env=None):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, f"{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


@cache
def programs(lock=LOCK):
    """The bin/ of a venv with what this lock pins."""
    name = f"{lock.stem}-{hashlib.sha256(lock.read_bytes()).hexdigest()[:12]}"
    venv = shared_folder().parent / name
    with hold(venv.with_suffix(".lock")):
        if not (venv / "complete").exists():
            uv = (sys.executable, "-m", "uv", "--quiet")
            run(*uv, "venv", "--clear", "--python", Path(sys.executable).resolve(), venv)
            run(*uv, "pip", "install", "--python", venv, "--require-hashes", "-r", lock)
            (venv / "complete").touch()
    return venv / "bin"


def only_task(output):
    (task,) = (output / "tasks").iterdir()
    return task


def export(output, harness, to, *more):
    flags = ("--format", harness, "--to", to, "--base-image", IMAGE, "--json", *more)
    return cli("export", output, *flags, cwd=output.parent).json


def tree_of(folder, work):
    return Tree.read_from(Objects(work / "objects"), folder)


def change(task, work, files, link=None):
    start = tree_of(task / "input", work)
    edits = {path: text.encode() for path, text in files.items()}
    if link:
        edits["link"] = Entry(Mode.LINK, start.objects.put(link.encode()))
    return diff(start, start.edit(edits)).decode()


def build_settings():
    """The options and the variables with which `docker build` reaches this machine's index."""
    values = build_arguments(IndexAccess.of(SandboxSettings()))
    options = ["--network=host", *(f"--build-arg={name}" for name in values)]
    return options, {**values, "DOCKER_BUILDKIT": "0"}


def lint(dataset):
    """The rules that each task breaks, with every rule turned on."""
    tasks = sorted(path.parent for path in dataset.glob("*/task.toml"))
    return json.loads(run(programs() / "python", "-c", _LINT, *tasks, env=_VARIABLES))


def networks(*tasks):
    """What Harbor gives each task: while it installs the agent, while that works, and for tests."""
    files = (task / "task.toml" for task in tasks)
    return json.loads(run(programs() / "python", "-c", _NETWORKS, *files, env=_VARIABLES))


def harbor_run(dataset, agent, jobs, *flags):
    """Each task's trial, by the name of its folder."""
    options, variables = build_settings()
    variables |= {"BUILD_OPTIONS": json.dumps(options), "PYTHONPATH": str(LOCK.parents[1])}
    run(
        *(programs() / "harbor", "run", "--path", dataset, "--agent", agent, "--jobs-dir", jobs),
        *("--env", "support.harbor_docker:Docker", "--n-concurrent", 2, "--quiet", "--yes"),
        *flags,
        cwd=jobs.parent,
        env=variables | _VARIABLES,
    )
    trials = {}
    for path in jobs.glob("*/*/result.json"):
        result = json.loads(path.read_text())
        logs = [path.parent / "agent/oracle.txt", path.parent / "verifier/test-stdout.txt"]
        patch = next(path.parent.glob("artifacts/**/solution.diff"), None)
        rewards = result["verifier_result"]["rewards"] if result["verifier_result"] else {}
        trials[Path(result["config"]["task"]["path"]).name] = Trial(
            rewards.get("reward"),
            result["exception_info"] and result["exception_info"]["exception_type"],
            _text(logs),
            patch and patch.read_bytes(),
            rewards.get("score"),
        )
    return trials


def harbor_statistics(jobs):
    """What Harbor worked out over the trials of the one job in this folder."""
    (result,) = jobs.glob("*/result.json")
    (statistics,) = json.loads(result.read_text())["stats"]["evals"].values()
    return statistics


def build_images(script):
    options, variables = build_settings()
    run("sh", script, *options, env=variables)


def swebench_run(rows, instance, patches, work):
    """Each patch's evaluation by SWE-bench's own harness, by its name. None is the reference."""
    runs = {}
    for name, patch in patches.items():
        prediction = {"instance_id": instance, "model_name_or_path": "model", "model_patch": patch}
        (work / f"{name}.jsonl").write_text(json.dumps(prediction))
        runs[name] = "gold" if patch is None else f"{name}.jsonl"
    run(programs() / "python", "-c", _EVALUATE, rows, json.dumps(runs), cwd=work, env=_VARIABLES)
    evaluations = {}
    for name in patches:
        (log,) = work.glob(f"logs/*/{name}/*/{instance}/run_instance.log")
        report = log.with_name("report.json")
        evaluations[name] = Evaluation(
            json.loads(report.read_text())[instance] if report.exists() else None,
            _text([log.with_name("test_output.txt") if report.exists() else log]),
        )
    return evaluations


def _text(paths):
    return "".join(path.read_text(errors="replace") for path in paths if path.exists())
