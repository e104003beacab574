"""The tasks that an export is made from, each checked to be as it was validated."""

from collections.abc import Iterator
from dataclasses import dataclass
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


def tasks_to_export(
    output: Path, objects: Objects, base_image: str | None
) -> Iterator[TaskToExport]:
    """`base_image` takes the place of each task's own."""
    entries = task.load_index(output).tasks
    if not entries:
        raise InputError(f"{output} has no tasks to export.", f"Its {task.INDEX} says why.")
    for entry in entries:
        folder = output / task.TASKS / entry.id
        if change := task.manifest_alteration(folder, entry):
            raise InputError(
                f"The task {entry.id} is not as it was validated: {change}.",
                "`stress-stack apply` writes the task again.",
            )
        shipped = task.load_task(folder)
        shipped.require_intact(*_EXPORTED_PARTS)
        yield TaskToExport(shipped, objects, base_image or shipped.grading.image)
