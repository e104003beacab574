"""What an export reads of a shipped task, once it is known to be as it was validated."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stress_stack.backends.language import language
from stress_stack.domain.errors import InputError
from stress_stack.domain.testing import RunRequest
from stress_stack.environment.base_images import validating_image
from stress_stack.environment.test_runs import REQUEST
from stress_stack.store.objects import Objects, digest_of
from stress_stack.store.trees import Tree, read_file
from stress_stack.store.values import typed
from stress_stack.tasks import task
from stress_stack.tasks.manifest import MANIFEST
from stress_stack.tasks.task import TaskRecord


@dataclass(frozen=True)
class Source:
    record: TaskRecord
    instruction: str
    input: Tree
    solution: Tree
    verifier: Tree
    environment: Tree
    base_image: str

    @property
    def request(self) -> RunRequest:
        return typed(RunRequest, json.loads(self.verifier[REQUEST]))


def read_sources(output: Path, objects: Objects, base_image: str | None) -> Iterator[Source]:
    entries = task.load_index(output).tasks
    if not entries:
        raise InputError(f"{output} has no tasks to export.", f"Its {task.INDEX} says why.")
    for entry in entries:
        folder = output / task.TASKS / entry.id
        manifest = read_file(folder / MANIFEST)
        if manifest is None or digest_of(manifest[1]) != entry.manifest:
            state = "was changed" if manifest else "is missing"
            raise InputError(
                f"The task {entry.id} is not as it was validated: {MANIFEST} {state}.",
                "`stress-stack apply` writes the task again.",
            )
        shipped = task.load_task(folder)
        parts = (task.INPUT, task.SOLUTION, task.VERIFIER, task.ENVIRONMENT)
        shipped.require_intact(task.RECORD, task.INSTRUCTION, task.SOLUTION_DIFF, *parts)
        start, solution, verifier, environment = (shipped.tree(objects, part) for part in parts)
        made_on, build_tool = (
            shipped.record.environment,
            language(shipped.record.language).build_tool,
        )
        image = base_image or validating_image(build_tool, made_on.image, made_on.toolchain_version)
        yield Source(
            shipped.record, shipped.instruction, start, solution, verifier, environment, image
        )
