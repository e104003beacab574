"""The tasks that an export is made from, each checked to be as it was validated."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.store.objects import Objects
from stress_stack.tasks import task

_EXPORTED_PARTS = (
    *(task.RECORD, task.INSTRUCTION, task.SOLUTION_DIFF),
    *(task.INPUT, task.SOLUTION, task.VERIFIER, task.ENVIRONMENT),
)


@dataclass(frozen=True)
class TaskToExport(task.StoredTask):
    base_image: str


@dataclass(frozen=True)
class TaskChoice:
    only: Collection[str] | None = None
    """The ids of the tasks to export. None for all."""
    base_image: str | None = None
    """It takes the place of each task's own."""


class Reward(StrEnum):
    RESOLVED = "resolved"
    SCORE = "score"


def tasks_to_export(output: Path, objects: Objects, choice: TaskChoice) -> Iterator[TaskToExport]:
    entries = task.load_index(output).tasks
    if not entries:
        raise InputError(f"{output} has no tasks to export.", f"Its {task.INDEX} says why.")
    for entry in (each for each in entries if choice.only is None or each.id in choice.only):
        folder = output / task.TASKS / entry.id
        if change := task.manifest_alteration(folder, entry):
            raise InputError(
                f"The task {entry.id} is not as it was validated: {change}.",
                "`stress-stack apply` writes the task again.",
            )
        shipped = task.load_task(folder)
        shipped.require_intact(*_EXPORTED_PARTS)
        yield TaskToExport(shipped, objects, choice.base_image or shipped.grading.image)
