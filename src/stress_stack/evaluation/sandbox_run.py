"""Runs one harness in a task's sandbox, and takes the change that it made as a patch."""

import json
import secrets
import shlex
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from stress_stack.agents.harnesses.launch import (
    BRIEF_FILE,
    REPORT_FILE,
    HarnessJob,
    ProxyAccess,
    launch,
)
from stress_stack.agents.harnesses.output import read_harness_output
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import SandboxError
from stress_stack.environment.run_tests import log_tail
from stress_stack.environment.shipped_dockerfiles import PROJECT_FOLDER
from stress_stack.evaluation.attempt_records import ORACLE
from stress_stack.evaluation.contenders import LOOP_SCRIPT, REFERENCE, SCRIPTS, Contender
from stress_stack.evaluation.eval_task import EvalTask
from stress_stack.sandbox.process import PROJECT, TREE, Ending, Limits, Process, Result
from stress_stack.sandbox.protocol import Guest
from stress_stack.store.patches import diff, left_out, read_checkout
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode, typed
from stress_stack.tasks.export.script_files import program
from stress_stack.tasks.grade import Grader

_SCRATCH = "/tmp/harness"
_PORT_MARK = f"port-{secrets.token_hex(8)}"
_RUN_HARNESS = ("python3", "-I", "-S", "-B", SCRIPTS, f"{SCRIPTS}/job.json")
_BULKY_FOLDERS = ("__pycache__/*", "node_modules/*", "*/CMakeCache.txt")
"""In any language these stay in the sandbox too, since they could overrun its output limit."""
# A harness gets this much on top of what the task's own tests may use.
_HARNESS_MEMORY = 2**30
_HARNESS_PROCESSES = 256
_SET_UP_SECONDS = 300


@dataclass(frozen=True)
class ProxySocket:
    """How a sandbox reaches the proxy to the model."""

    socket: Path
    token: str


@dataclass(frozen=True)
class HarnessRun:
    """What a harness did in one attempt."""

    patch: bytes
    log: bytes
    report: str = ""
    failure: str = ""
    timed_out: bool = False
    seconds: float = 0
    cost: float | None = None
    """The cost that the harness itself reported."""
    ignored: tuple[str, ...] = ()
    """The new files that `.gitignore` keeps out of the patch."""


@dataclass(frozen=True)
class _HarnessEnding:
    """ending.json, which scripts/run_harness.py writes."""

    status: int | None
    seconds: float
    removed: tuple[str, ...]


class HarnessRunner:
    """It uses the grader's sandboxes, so a contender works in the environment that judges it."""

    def __init__(self, grader: Grader, keys: Iterable[str]) -> None:
        """`keys` are those of the model services, which no attempt's files may hold."""
        self._grader = grader
        self._keys = tuple(keys)
        self._objects = grader.objects

    def prepare(self, task: EvalTask) -> str:
        """Build the environment outside any attempt's time, and give the sandbox's name."""
        sandbox, recipe = self._grader.sandbox(task)
        sandbox.build(recipe)
        return sandbox.name

    def run(self, task: EvalTask, contender: Contender, access: ProxySocket | None) -> HarnessRun:
        wanted, own_keys = task.record.environment, contender.secrets
        sandbox, recipe = self._grader.sandbox(task)
        folders = [
            (PROJECT, task.environment.folder(PROJECT_FOLDER).digest),
            (SCRIPTS, self._scripts.edit({"job.json": _job(task, contender, access)}).digest),
        ]
        if contender.name == ORACLE:
            folders.append((REFERENCE, _reference(task).digest))
        limits = Limits(
            wanted.memory + _HARNESS_MEMORY,
            contender.seconds + _SET_UP_SECONDS,
            wanted.processes + _HARNESS_PROCESSES,
        )
        process = Process(
            f"an attempt by {contender.name}",
            _RUN_HARNESS,
            recipe,
            task.input.digest,
            tuple(folders),
            tuple(own_keys.items()),
            limits=limits,
        )
        hidden = Redactor.of(*own_keys.values(), *self._keys).secrets
        socket, mounts = access.socket if access else None, contender.mounts
        guest = Guest(mounts.files, mounts.runtimes, socket, contender.is_online, hidden)
        return self._read(task, contender, sandbox.run(process, self._grader.cancel, guest))

    @cached_property
    def _scripts(self) -> Tree:
        scripts = files("stress_stack.evaluation.scripts")
        own = program(self._objects, (scripts / "run_harness.py").read_bytes())
        return own.edit({LOOP_SCRIPT: (scripts / "loop.py").read_bytes()})

    def _read(self, task: EvalTask, contender: Contender, result: Result) -> HarnessRun:
        outputs = Tree(self._objects, result.outputs)
        try:
            ending = typed(_HarnessEnding, json.loads(outputs["ending.json"]))
        except (KeyError, ValueError):
            how = result.ending.value if result.ending is not Ending.EXITED else "was ended"
            if contender.is_control:
                tail = log_tail(self._objects, result.log)
                raise SandboxError(f"The sandbox of {contender.name} {how}.\n{tail}") from None
            failure = f"its sandbox {how}, and its work is lost"
            return HarnessRun(b"", self._objects.get(result.log), failure=failure)
        out, err = outputs.get("stdout", b""), outputs.get("stderr", b"")
        outcome = read_harness_output(
            contender.harness, ending.status or 0, out, err, outputs.get(REPORT_FILE)
        )
        removed = dict.fromkeys(path for path in ending.removed if path in task.input.entries)
        solved = task.input.edit(removed).edit(outputs.folder("changed").entries)
        kept, ignored = _unignored(task.input, solved, contender.harness.litter)
        return HarnessRun(
            diff(task.input, kept),
            out + err + outputs.get(REPORT_FILE, b""),
            outcome.report,
            "" if ending.status is None else outcome.failure,
            ending.status is None,
            ending.seconds,
            outcome.cost,
            ignored=ignored,
        )


def brief_of(task: EvalTask, contender: Contender) -> str:
    offline = "" if contender.is_online else " There is no network."
    return (
        f"{task.statement}\n## Where to work\n\nThe repository is in `{TREE}`, with its "
        f"dependencies installed.{offline} Leave your change in its files.\n"
    )


def _job(task: EvalTask, contender: Contender, access: ProxySocket | None) -> bytes:
    """The input of scripts/run_harness.py. Of the verifier, it has only how tests are run."""
    model_access = (
        ProxyAccess(f"http://127.0.0.1:{_PORT_MARK}/v1", access.token) if access else None
    )
    brief, model = brief_of(task, contender), contender.route.model
    command = launch(
        contender.harness, HarnessJob(brief, model, False, TREE, _SCRATCH, model_access, True)
    )
    return encode(
        {
            "starts": contender.mounts.starts,
            "arguments": command.argv[1:],
            "variables": {**dict(task.request.variables), **command.variables},
            "files": command.files,
            "stdin": BRIEF_FILE if command.brief_on_stdin else None,
            "kept": ("stdout", "stderr", REPORT_FILE),
            "scratch": _SCRATCH,
            "folder": task.request.folder,
            "services": task.request.services,
            "seconds": contender.seconds,
            "relayed": access is not None,
            "made_folders": (*task.grading.made_folders, *_BULKY_FOLDERS),
            "port_mark": _PORT_MARK,
        }
    )


def _reference(task: EvalTask) -> Tree:
    """The oracle's script. It edits the tree as a contender would, so it tests the same path."""
    paths, entries = task.input.differences(task.solution), task.solution.entries
    lines = [f"rm -rf -- {shlex.quote(path)}" for path in paths]
    if new := {f"files/{path}": entries[path] for path in paths if path in entries}:
        lines.append(f"cp -RP {REFERENCE}/files/. .")
    script = "\n".join(["set -e", *lines, ""]).encode(errors="surrogateescape")
    return Tree.of(task.objects, {**new, "apply.sh": script})


def _unignored(start: Tree, solved: Tree, litter: Iterable[str]) -> tuple[Tree, tuple[str, ...]]:
    """The tree without the new files that .gitignore names, as in `grade --tree`, and those."""
    if solved.entries.keys() <= start.entries.keys():
        return solved, ()
    with tempfile.TemporaryDirectory() as folder:
        solved.write_to(Path(folder))
        kept = read_checkout(start, Path(folder), litter)
        return kept, tuple(left_out(kept, Path(folder)))
