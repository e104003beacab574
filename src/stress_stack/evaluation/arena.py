"""One run of a harness in a task's sandbox, and the change that it made."""

import json
import secrets
import shlex
import tempfile
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from stress_stack.agents.harnesses.answers import read_outcome
from stress_stack.agents.harnesses.launch import BRIEF_FILE, REPORT_FILE, Access, Assignment, launch
from stress_stack.agents.models.keys import all_keys
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import SandboxError
from stress_stack.environment.image import PROJECT_FOLDER, RECIPE_FOLDER
from stress_stack.environment.test_runs import log_tail
from stress_stack.evaluation.contenders import REFERENCE, SCRIPTS, Contender
from stress_stack.evaluation.exam import Exam
from stress_stack.evaluation.results import ORACLE
from stress_stack.sandbox.guest import Guest
from stress_stack.sandbox.process import PROJECT, TREE, Ending, Limits, Process, Recipe, Result
from stress_stack.store.patches import diff, left_out, read_checkout
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode, typed
from stress_stack.tasks.grading import Grader

_SCRATCH = "/tmp/harness"
_PORT_MARK = f"port-{secrets.token_hex(8)}"
_ATTEND = (
    *("python3", "-I", "-S", "-B", "-c"),
    f"import sys; sys.path.append('{SCRIPTS}'); from attempt import attend; "
    f"attend.main('{SCRIPTS}/job.json')",
)
# Beside what the task's own tests may use.
_HARNESS_MEMORY = 2**30
_HARNESS_PROCESSES = 256
_SET_UP_SECONDS = 300


@dataclass(frozen=True)
class Door:
    """The proxy, as the sandbox is joined to it."""

    socket: Path
    token: str


@dataclass(frozen=True)
class Work:
    patch: bytes
    log: bytes
    report: str = ""
    failure: str = ""
    timed_out: bool = False
    seconds: float = 0
    cost: float | None = None
    """By the harness's own account."""
    ignored: tuple[str, ...] = ()
    """The new files that `.gitignore` keeps out of the patch."""


@dataclass(frozen=True)
class _Ending:
    status: int | None
    seconds: float
    removed: tuple[str, ...]


class Arena(Grader):
    """It shares the grader's sandboxes, so a contender works in the environment that judges it."""

    def backend(self, exam: Exam) -> str:
        """Also makes the environment ready, so that no attempt is charged for that."""
        sandbox, _ = self._sandbox(exam.task)
        sandbox.build(self._recipe(exam))
        return sandbox.name

    def attempt(self, exam: Exam, contender: Contender, door: Door | None) -> Work:
        wanted, luggage, own_keys = (
            exam.task.record.environment,
            contender.luggage,
            contender.secrets,
        )
        mounts = [
            (PROJECT, exam.environment.folder(PROJECT_FOLDER).digest),
            (SCRIPTS, self._scripts.edit({"job.json": _job(exam, contender, door)}).digest),
        ]
        if contender.name == ORACLE:
            mounts.append((REFERENCE, _reference(exam).digest))
        limits = Limits(
            wanted.memory + _HARNESS_MEMORY,
            contender.seconds + _SET_UP_SECONDS,
            wanted.processes + _HARNESS_PROCESSES,
        )
        process = Process(
            f"an attempt by {contender.name}",
            _ATTEND,
            self._recipe(exam),
            exam.input.digest,
            tuple(mounts),
            tuple(own_keys.items()),
            limits=limits,
        )
        hidden = Redactor.of(*own_keys.values(), *(key.secret for key in all_keys())).secrets
        socket = door.socket if door else None
        guest = Guest(luggage.files, luggage.runtimes, socket, contender.is_online, hidden)
        result = self._sandbox(exam.task)[0].run(process, self.cancel, guest)
        return self._work(exam, contender, result)

    def _recipe(self, exam: Exam) -> Recipe:
        return Recipe(self._sandbox(exam.task)[1], exam.environment.folder(RECIPE_FOLDER).digest)

    @cached_property
    def _scripts(self) -> Tree:
        found = (file for file in files("stress_stack.evaluation.scripts").iterdir())
        content = {f"attempt/{f.name}": f.read_bytes() for f in found if f.name.endswith(".py")}
        return Tree.of(self.objects, content)

    def _work(self, exam: Exam, contender: Contender, result: Result) -> Work:
        left = Tree(self.objects, result.outputs)
        try:
            ending = typed(_Ending, json.loads(left["ending.json"]))
        except (KeyError, ValueError):
            how = result.ending.value if result.ending is not Ending.EXITED else "was ended"
            if contender.is_control:
                tail = log_tail(self.objects, result.log)
                raise SandboxError(f"The sandbox of {contender.name} {how}.\n{tail}") from None
            failure = f"its sandbox {how}, and its work is lost"
            return Work(b"", self.objects.get(result.log), failure=failure)
        out, err = left.get("stdout", b""), left.get("stderr", b"")
        told = read_outcome(contender.harness, ending.status or 0, out, err, left.get(REPORT_FILE))
        removed = dict.fromkeys(path for path in ending.removed if path in exam.input.entries)
        solved = exam.input.edit(removed).edit(left.folder("changed").entries)
        kept, ignored = _unignored(exam.input, solved)
        return Work(
            diff(exam.input, kept),
            out + err + left.get(REPORT_FILE, b""),
            told.report,
            "" if ending.status is None else told.failure,
            ending.status is None,
            ending.seconds,
            told.cost,
            ignored=ignored,
        )


def brief_of(exam: Exam, contender: Contender) -> str:
    offline = "" if contender.is_online else " There is no network."
    return (
        f"{exam.statement}\n## Where to work\n\nThe repository is in `{TREE}`, with its "
        f"dependencies installed.{offline} Leave your change in its files.\n"
    )


def _job(exam: Exam, contender: Contender, door: Door | None) -> bytes:
    """What scripts/attend.py is told. It has nothing of the verifier but how tests are run."""
    access = Access(f"http://127.0.0.1:{_PORT_MARK}/v1", door.token) if door else None
    brief, model = brief_of(exam, contender), contender.route.model
    command = launch(contender.harness, Assignment(brief, model, False, TREE, _SCRATCH, access))
    return encode(
        {
            "starts": contender.luggage.starts,
            "arguments": command.argv[1:],
            "variables": {**dict(exam.request.variables), **command.variables},
            "files": command.files,
            "stdin": BRIEF_FILE if command.brief_on_stdin else None,
            "kept": ("stdout", "stderr", REPORT_FILE),
            "scratch": _SCRATCH,
            "folder": exam.request.folder,
            "services": exam.request.services,
            "seconds": contender.seconds,
            "relayed": door is not None,
            "port_mark": _PORT_MARK,
        }
    )


def _reference(exam: Exam) -> Tree:
    """The oracle takes the same way as any contender, so that it tests that way too."""
    paths, entries = exam.input.differences(exam.solution), exam.solution.entries
    lines = [f"rm -rf -- {shlex.quote(path)}" for path in paths]
    if new := {f"files/{path}": entries[path] for path in paths if path in entries}:
        lines.append(f"cp -RP {REFERENCE}/files/. .")
    script = "\n".join(["set -e", *lines, ""]).encode(errors="surrogateescape")
    return Tree.of(exam.objects, {**new, "apply.sh": script})


def _unignored(start: Tree, solved: Tree) -> tuple[Tree, tuple[str, ...]]:
    """Without the new files that a .gitignore names, as `grade --tree` would have it; and those."""
    if solved.entries.keys() <= start.entries.keys():
        return solved, ()
    with tempfile.TemporaryDirectory() as folder:
        solved.write_to(Path(folder))
        kept = read_checkout(start, Path(folder))
        return kept, tuple(left_out(kept, Path(folder)))
