"""`grade`: from a solver's patch or folder, through the task's verifier, to a verdict.

The rules are in runners/verdict.py, which the exports share. This module reads the solution and
runs the sandbox.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event, Lock

from stress_stack.backends.language import language
from stress_stack.domain.errors import CorruptObjectError, InputError, PatchError, SandboxError
from stress_stack.domain.files import INLINE_TESTS, Digest, Restore
from stress_stack.domain.text import decode
from stress_stack.environment.run_tests import (
    RunnerStartError,
    TestRun,
    merged_caches,
    read_run,
    verifier_process,
    void_run,
    with_build_cache,
)
from stress_stack.environment.sandboxes import sandbox_for
from stress_stack.environment.shipped_dockerfiles import PROJECT_FOLDER, RECIPE_FOLDER
from stress_stack.runners import verdict
from stress_stack.runners.restore import BYTECODE
from stress_stack.runners.verdict import TaskRules, UnresolvedError
from stress_stack.sandbox.process import Limits, Recipe, Toolchain
from stress_stack.sandbox.protocol import HostToolchain, Sandbox, ToolchainRequest
from stress_stack.spec.loader import LoadedSpec, load_spec
from stress_stack.store.patch_repair import without_binary_stubs
from stress_stack.store.patches import apply_patch, left_out, read_checkout
from stress_stack.store.store import Store
from stress_stack.store.trees import Mode, Tree, discard_damaged
from stress_stack.tasks.inline_tests import test_texts
from stress_stack.tasks.task import (
    ENVIRONMENT,
    INPUT,
    RECORD,
    VERIFIER,
    StoredTask,
    Task,
    listing,
    load_task,
)

_MOST_NAMED = 5
"""How many of the discarded paths a reason names."""

# Why a part of a solution was discarded, beside the reasons in runners/verdict.py.
_INLINE = "its code is graded, with the task's own tests in place of those in it"
_IGNORED = "it is new, and .gitignore names it"
_STUB = "the patch says only that it differs: make the patch with `git diff --binary`"


@dataclass(frozen=True)
class Grade:
    resolved: bool
    reason: str
    failed: dict[str, str] = field(default_factory=dict)
    """Each required test that did not pass, with its outcome."""
    log: str = ""
    discarded: dict[str, str] = field(default_factory=dict)
    """Each file or folder of the solution that was not graded as it was given, with why."""
    score: float = 0.0
    """From 0 to 1: the share of targets passed, times the share of the other required tests."""


def grade(
    task: Task | Path | str,
    *,
    patch: bytes | str | None = None,
    tree: Path | str | None = None,
    spec: LoadedSpec | None = None,
) -> Grade:
    """Grade a patch's text, or a solver's folder. Of `spec`, only the sandbox's settings count."""
    if patch is not None and tree is None:
        solution: bytes | Path = os.fsencode(patch)
    elif tree is not None and patch is None:
        solution = Path(tree)
    else:
        raise InputError("Give the solution either as a patch or as a tree.")
    loaded = task if isinstance(task, Task) else load_task(task)
    return Grader(spec or load_spec()).grade(loaded, solution)


class Grader:
    """Safe to share between threads. A failure of the sandbox is raised, and is never a grade."""

    def __init__(self, loaded: LoadedSpec) -> None:
        self._loaded = loaded
        self._store = Store.of_user()
        self.objects = self._store.objects
        self.cancel = Event()
        self._lock = Lock()
        self._sandboxes: dict[tuple[str, ...], tuple[Sandbox, Toolchain]] = {}
        self._build_cache: dict[Recipe, Digest | None] = {}

    def grade(self, task: Task, solution: bytes | Path) -> Grade:
        """`solution` is a patch on the task's input, or a folder that began as a copy of it."""
        task.require_intact(RECORD, INPUT, VERIFIER, ENVIRONMENT)
        try:
            return self._grade(StoredTask(task, self.objects), solution)
        except CorruptObjectError:
            discard_damaged(self.objects)
            return self._grade(StoredTask(task, self.objects), solution)

    def run_verifier(self, stored: StoredTask, tree: Tree, is_shipped: bool = False) -> TestRun:
        """Run the task's own verifier on `tree`.

        Runs on a task's own input or solution (`is_shipped`) share a build cache. A solver's tree
        never gets that cache, because it holds the compiled answer.
        """
        record = stored.record
        sandbox, recipe = self.sandbox(stored)
        process = verifier_process(
            recipe,
            stored.environment.folder(PROJECT_FOLDER).digest,
            stored.verifier.digest,
            tree.digest,
            Limits(record.environment.memory, record.timeout, record.environment.processes),
        )
        if not is_shipped:
            return read_run(self.objects, sandbox.run(process, self.cancel))
        cached = with_build_cache(process, self._build_cache.get(recipe))
        run = read_run(self.objects, sandbox.run(cached, self.cancel))
        with self._lock:
            known = self._build_cache.get(recipe)
            self._build_cache[recipe] = merged_caches(self.objects, known, run.build_cache)
        return run

    def judge(self, task: Task, run: TestRun) -> Grade:
        """The verdict on a run of the task's verifier."""
        record, report = task.record, json.loads(self.objects.get(run.report))
        judged = verdict.judge(record.fail_to_pass, record.pass_to_pass, report, run.accepted)
        log = decode(self.objects.get(run.log))
        return Grade(judged.resolved, judged.reason, judged.failed, log, score=judged.score)

    def sandbox(self, stored: StoredTask) -> tuple[Sandbox, Recipe]:
        """The sandbox in which a task runs, and the recipe of its environment there."""
        task = stored.shipped
        name, version = task.record.language, task.grading.toolchain
        image = self._loaded.spec.stages.container.base_image or task.grading.image
        tasks_folder = task.folder.resolve().parent

        def find_on_host() -> HostToolchain:
            # Only a sandbox without images calls this, so on Docker no back end is consulted.
            return language(name).build_tool.toolchain(None, version).find_on_host()

        key = (name, version, image, str(tasks_folder))
        with self._lock:
            if key not in self._sandboxes:
                request = ToolchainRequest(image, find_on_host, is_image_fixed=True)
                hidden = (tasks_folder, task.shared_trees)
                self._sandboxes[key] = sandbox_for(
                    self._loaded, self._store, request, str(tasks_folder), hidden
                )
            sandbox, toolchain = self._sandboxes[key]
        return sandbox, Recipe(toolchain, stored.environment.folder(RECIPE_FOLDER).digest)

    def _grade(self, stored: StoredTask, solution: bytes | Path) -> Grade:
        reader = SolutionReader(stored)
        try:
            tree = reader.read(solution)
        except UnresolvedError as refusal:
            result = Grade(False, str(refusal))
        else:
            result = self.judge(stored.shipped, self._run_solution(stored, tree))
        reason = verdict.with_discarded(result.reason, reader.discarded, _MOST_NAMED)
        return replace(result, reason=reason, discarded=reader.discarded)

    def _run_solution(self, stored: StoredTask, tree: Tree) -> TestRun:
        """If no test runs, the solution is to blame only if the tests do run on the input."""
        run = None
        with suppress(RunnerStartError):
            run = self.run_verifier(stored, tree)
            if run.load(self.objects).results:
                return run
        control = self.run_verifier(stored, stored.input).load(self.objects)
        if not control.results:
            problems = "; ".join(" ".join(e.message.split())[:300] for e in control.load_errors)
            raise SandboxError(f"The task's tests can't run here, even on its input: {problems}")
        try:
            return run or self.run_verifier(stored, tree)
        except RunnerStartError as error:
            log = self.objects.put(error.cause.encode(errors="replace"))
            return void_run(self.objects, "was brought down by the solution", log)


class SolutionReader:
    """Turns a patch or a folder into the tree that is tested, and notes what is discarded."""

    def __init__(self, stored: StoredTask) -> None:
        self._stored = stored
        self.discarded: dict[str, str] = {}
        """By path, with why. Those that a solver is likeliest to have meant come first."""

    def read(self, solution: bytes | Path) -> Tree:
        """Raises UnresolvedError for a solution that is refused without a test run.

        The tree still has the solver's versions of the tests: the verifier replaces them itself.
        """
        rules, objects = rules_of(self._stored), self._stored.objects
        try:
            tree = (
                self._checkout(solution) if isinstance(solution, Path) else self._patched(solution)
            )
            made = verdict.made_folders(tree.entries, rules.input, rules.made_folders)
            tree = tree.edit(dict.fromkeys(made))
            solved = listing(tree)
        except PatchError as error:
            raise UnresolvedError(error.cause) from None
        except RecursionError:
            raise UnresolvedError("the patch has a path that is too long") from None
        overridden = dict.fromkeys(self._with_own_inline_tests(tree), _INLINE)
        overridden |= verdict.overridden(rules, solved)
        self.discarded = (
            dict(sorted(overridden.items())) | self.discarded | dict.fromkeys(made, verdict.MADE)
        )
        links = {
            path: os.fsdecode(objects.get(entry.digest))
            for path, entry in tree.entries.items()
            if entry.mode is Mode.LINK
        }
        verdict.check_changes(rules.input, solved, links)
        return tree

    def _checkout(self, folder: Path) -> Tree:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.", "Name the solver's copy of input/.")
        tree = read_checkout(self._stored.input, folder)
        self.discarded |= dict.fromkeys(left_out(tree, folder), _IGNORED)
        return tree

    def _patched(self, patch: bytes) -> Tree:
        verdict.check_patch_size(len(patch))
        start = self._stored.input
        patch, stubs = without_binary_stubs(patch)
        deleted = {path for path in stubs if stubs[path] and path in start.entries}
        uncollected, patch = verdict.split_left_out(patch)
        self.discarded |= {path: _STUB for path in stubs if path not in deleted}
        self.discarded |= dict.fromkeys(uncollected, verdict.UNCOLLECTED)
        tree = start.edit(dict.fromkeys(deleted))
        return apply_patch(tree, patch) if patch.strip() else tree

    def _with_own_inline_tests(self, tree: Tree) -> list[str]:
        """The source files in which the solver changed tests that the verifier will replace."""
        start, carried = self._stored.input, self._stored.verifier.folder(f"files/{INLINE_TESTS}")
        inline = language(self._stored.record.language).inline if carried.entries else None
        if inline is None:
            return []
        return [
            path
            for path in start.differences(tree)
            if path in tree
            and f"{path}.json" in carried
            and carried[f"{path}.json"] != inline.carried(tree[path])
            and test_texts(inline, tree[path]) != test_texts(inline, start.get(path, b""))
        ]


def rules_of(stored: StoredTask) -> TaskRules:
    """The task as the verdict rules see it. An export ships this same value."""
    restore, settings = stored.request.restore or Restore((), ()), stored.grading
    return TaskRules(
        input=listing(stored.input),
        laid=listing(stored.verifier.folder("files")),
        built=listing(stored.environment.folder(f"{PROJECT_FOLDER}/tree")),
        restore={
            "folders": restore.folders,
            # The test runner removes bytecode and a solver's test files without being asked.
            "names": (*restore.names, *BYTECODE, *settings.test_names),
            "settings_names": restore.settings_names,
            "settings_folders": restore.settings_folders,
        },
        made_folders=settings.made_folders,
    )


def read_patch(path: Path) -> bytes:
    """At most one byte more than a patch may have, so that an endless file is refused."""
    try:
        with path.open("rb") as file:
            return file.read(verdict.MOST_PATCH_BYTES + 1)
    except OSError as error:
        raise InputError(f"Can't read the patch {path}: {error.strerror}.") from None
