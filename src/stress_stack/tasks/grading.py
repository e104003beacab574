"""The verdict on one solution."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event, Lock

from stress_stack.backends.language import language
from stress_stack.domain.errors import CorruptObjectError, InputError, PatchError, SandboxError
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import counted, listed
from stress_stack.domain.testing import Outcome, RunReport
from stress_stack.environment.base_images import validating_image
from stress_stack.environment.image import PROJECT_FOLDER, RECIPE_FOLDER
from stress_stack.environment.sandboxes import sandbox_for
from stress_stack.environment.test_runs import (
    RunnerError,
    TestRun,
    merged_caches,
    read_run,
    verifying,
    void_run,
    with_build_cache,
)
from stress_stack.sandbox.process import Limits, Recipe, Toolchain
from stress_stack.sandbox.protocol import Sandbox
from stress_stack.spec.loading import LoadedSpec, load_spec
from stress_stack.store.store import Store
from stress_stack.store.trees import Tree, discard_damaged
from stress_stack.tasks.solution import MOST_PATCH_BYTES, Solution
from stress_stack.tasks.task import ENVIRONMENT, INPUT, RECORD, VERIFIER, Task, load_task


@dataclass(frozen=True)
class Grade:
    resolved: bool
    reason: str
    failed: dict[str, str] = field(default_factory=dict)
    """Each required test that did not pass, with its outcome."""
    log: str = ""
    discarded: dict[str, str] = field(default_factory=dict)
    """Each file or folder of the solution that was not graded as it was given, with why."""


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
            return self._grade(task, solution)
        except CorruptObjectError:
            discard_damaged(self.objects)
            return self._grade(task, solution)

    def verify(self, task: Task, tree: Tree, is_shipped: bool = False) -> TestRun:
        """Run the task's own verifier on `tree`. Shipped trees share what they compile."""
        wanted = task.record.environment
        sandbox, toolchain = self._sandbox(task)
        environment = task.tree(self.objects, ENVIRONMENT)
        process = verifying(
            Recipe(toolchain, environment.folder(RECIPE_FOLDER).digest),
            environment.folder(PROJECT_FOLDER).digest,
            task.tree(self.objects, VERIFIER).digest,
            tree.digest,
            Limits(wanted.memory, task.record.timeout, wanted.processes),
        )
        if not is_shipped:
            return read_run(self.objects, sandbox.run(process, self.cancel))
        warm = with_build_cache(process, self._build_cache.get(process.recipe))
        run = read_run(self.objects, sandbox.run(warm, self.cancel))
        with self._lock:
            known = self._build_cache.get(process.recipe)
            self._build_cache[process.recipe] = merged_caches(self.objects, known, run.build_cache)
        return run

    def _grade(self, task: Task, solution: bytes | Path) -> Grade:
        handed_in = Solution(task, self.objects)
        try:
            tree = handed_in.read(solution)
        except PatchError as error:
            return _noting(handed_in.discarded, Grade(False, error.cause))
        run = self._attributed(task, handed_in.start, tree)
        log = self.objects.get(run.log).decode(errors="replace")
        verdict = replace(judge(task, run.load(self.objects), run.accepted), log=log)
        return _noting(handed_in.discarded, verdict)

    def _attributed(self, task: Task, start: Tree, tree: Tree) -> TestRun:
        """A run in which no test ran is the solution's doing only if the input's tests do run."""
        run = None
        with suppress(RunnerError):
            run = self.verify(task, tree)
            if run.load(self.objects).results:
                return run
        control = self.verify(task, start).load(self.objects)
        if not control.results:
            problems = "; ".join(" ".join(e.message.split())[:300] for e in control.load_errors)
            raise SandboxError(f"The task's tests can't run here, even on its input: {problems}")
        try:
            return run or self.verify(task, tree)
        except RunnerError as error:
            log = self.objects.put(error.cause.encode(errors="replace"))
            return void_run(self.objects, "was brought down by the solution", log)

    def _sandbox(self, task: Task) -> tuple[Sandbox, Toolchain]:
        wanted, build_tool = task.record.environment, language(task.record.language).build_tool
        own = validating_image(build_tool, wanted.image, wanted.toolchain_version)
        image = self._loaded.spec.stages.container.base_image or own
        # Any patch release will do: the lock's wheels are built for the minor version.
        version = ".".join(wanted.toolchain_version.split(".")[:2])
        hidden = task.folder.resolve().parent
        key = (task.record.language, version, image, str(hidden))
        with self._lock:
            if key not in self._sandboxes:
                request = build_tool.toolchain(None, version).on(image)
                self._sandboxes[key] = sandbox_for(
                    self._loaded, self._store, request, str(hidden), (hidden, task.shelf)
                )
            return self._sandboxes[key]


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


def judge(task: Task, report: RunReport, accepted: bool) -> Grade:
    targets, kept = task.record.fail_to_pass, task.record.pass_to_pass
    outcomes = {test: report.outcome(test) for test in targets + kept}
    failed = {test: got.value for test, got in outcomes.items() if got is not Outcome.PASSED}
    if report.tampering:
        return Grade(
            False, f"the test run was tampered with: {listed(report.tampering, 2)}", failed
        )
    if not failed and accepted:
        counts = f"{counted(len(targets), 'target test')} and {counted(len(kept), 'other')}"
        return Grade(True, f"every required test passed: {counts}")
    reasons = []
    for tests, what in ((targets, "target tests did not pass"), (kept, "other tests broke")):
        if missed := [f"{test} ({failed[test]})" for test in tests if test in failed]:
            reasons.append(f"{len(missed)} of {len(tests)} {what}: {listed(missed, 2)}")
    for error in report.load_errors[:1]:
        reasons.append(f"{error.path or 'the runner'}: {' '.join(error.message.split())[:200]}")
    return Grade(False, "; ".join(reasons) or "the verifier refused the run", failed)


def _noting(discarded: dict[str, str], verdict: Grade) -> Grade:
    if not discarded:
        return verdict
    names = (path if path.isprintable() else ascii(path) for path in discarded)
    reason = f"{verdict.reason}; discarded: {listed(names, 5)}"
    return replace(verdict, reason=reason, discarded=discarded)


def read_patch(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MOST_PATCH_BYTES + 1)
    except OSError as error:
        raise InputError(f"Can't read the patch {path}: {error.strerror}.") from None
