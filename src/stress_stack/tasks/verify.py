"""`verify`: is an output folder as it was written, and do its tasks still work?"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cache, partial
from pathlib import Path

from stress_stack.domain.errors import BuildError, DownloadError, InputError, PatchError
from stress_stack.domain.prose import listed
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.engine.events import Watcher
from stress_stack.engine.scheduler import in_parallel
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.patches import apply_patch
from stress_stack.store.records import require_record
from stress_stack.tasks.grade import Grader
from stress_stack.tasks.task import (
    INPUT,
    MANIFEST,
    REPO,
    SOLUTION,
    SOLUTION_DIFF,
    TASKS,
    TREES,
    IndexEntry,
    Manifest,
    StoredTask,
    Task,
    load_index,
    load_task,
    manifest_alteration,
    shared_tree_alterations,
)


class TaskHealth(StrEnum):
    SOUND = "sound"
    ALTERED = "altered"  # its files differ from its manifest
    ROTTED = "rotted"  # unaltered, but it no longer works


@dataclass(frozen=True)
class VerifiedTask:
    id: str
    status: TaskHealth
    reason: str


@dataclass(frozen=True)
class Verification:
    tasks: tuple[VerifiedTask, ...]
    altered: tuple[str, ...]
    """Each file by its path in the output folder, with what happened to it."""

    @property
    def ok(self) -> bool:
        sound = all(task.status is TaskHealth.SOUND for task in self.tasks)
        return bool(self.tasks) and sound and not self.altered


def verify(
    output: Path, spec: LoadedSpec, jobs: int | None, repeats: int, watcher: Watcher
) -> Verification:
    entries = load_index(output).tasks
    grader = Grader(spec)
    altered = {entry.id: _alterations(output / TASKS / entry.id, entry) for entry in entries}

    in_shared_tree = cache(partial(shared_tree_alterations, output / TREES))
    shared: set[str] = set()

    def check(entry: IndexEntry) -> VerifiedTask:
        if altered[entry.id]:
            return VerifiedTask(entry.id, TaskHealth.ALTERED, listed(altered[entry.id]))
        task = load_task(output / TASKS / entry.id)
        if task.record.trees and (found := in_shared_tree(task.record.trees.base)):
            shared.update(found)
            return VerifiedTask(entry.id, TaskHealth.ALTERED, listed(found))
        watcher.working(entry.id, "")
        try:
            rot = _why_rotted(grader, task, repeats)
        finally:
            watcher.stopped(entry.id)
        status = TaskHealth.ROTTED if rot else TaskHealth.SOUND
        watcher.note(f"{entry.id}: {status}")
        return VerifiedTask(
            entry.id, status, rot or "its input fails, and its reference is resolved"
        )

    checked = in_parallel(check, entries, jobs, grader.cancel)
    changes = [f"{TASKS}/{name}/{change}" for name, found in altered.items() for change in found]
    if (output / MANIFEST).exists():
        changes += require_record(output / MANIFEST, Manifest).alterations(output)
    elif (output / REPO).exists():
        changes.append(f"{MANIFEST} is missing")
    folders = sorted((output / TASKS).iterdir()) if (output / TASKS).is_dir() else []
    changes += [
        f"{TASKS}/{f.name} was added" for f in folders if f.is_dir() and f.name not in altered
    ]
    return Verification(tuple(checked), tuple(dict.fromkeys([*changes, *sorted(shared)])))


def _alterations(folder: Path, entry: IndexEntry) -> list[str]:
    change = manifest_alteration(folder, entry)
    changes = [change] if change else []
    try:
        return changes + require_record(folder / MANIFEST, Manifest).alterations(folder)
    except InputError:
        if not changes:
            raise
        return changes


def _why_rotted(grader: Grader, task: Task, repeats: int) -> str | None:
    """Why an unaltered task no longer works here; None if it still does."""
    stored = StoredTask(task, grader.objects)
    start, solution = stored.input, stored.solution
    try:
        if apply_patch(start, (task.folder / SOLUTION_DIFF).read_bytes()).digest != solution.digest:
            return f"{SOLUTION_DIFF} does not lead from {INPUT}/ to {SOLUTION}/"
        for _ in range(repeats):
            result = grader.judge(task, grader.run_verifier(stored, solution, is_shipped=True))
            if not result.resolved:
                return f"the reference is no longer resolved: {result.reason}"
        report = grader.run_verifier(stored, start, is_shipped=True).load(grader.objects)
    except DownloadError:
        raise
    except BuildError as error:
        return f"its environment can no longer be built: {error.cause}"
    except PatchError as error:
        return error.cause
    passing = [test for test in task.record.fail_to_pass if report.outcome(test) is Outcome.PASSED]
    return f"target tests now pass on the input: {listed(passing)}" if passing else None
