"""Dividing tasks into a training and a test split that share no function and no commit."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.store.objects import Objects
from stress_stack.tasks.code_change import footprint
from stress_stack.tasks.shipped_fix import fix_of
from stress_stack.tasks.task import StoredTask, Task, load_tasks


def held_out(output: Path, share: float) -> set[str]:
    """The ids of the test split: as near to this share of the folder's tasks as whole groups come.

    It depends on nothing else, so exports with different conditions agree on it.
    """
    tasks = load_tasks(output)
    groups = sorted(_groups(tasks), key=lambda group: hashlib.sha256(min(group).encode()).digest())
    if len(groups) < 2:
        raise InputError(
            f"{output} can't be split: shared functions or commits join its "
            f"{counted(len(tasks), 'task')} into one group.",
            "Make more tasks, or keep another repository's for the test.",
        )
    wanted = min(max(round(share * len(tasks)), 1), len(tasks) - 1)
    chosen: set[str] = set()
    for group in groups:
        if len(chosen) + len(group) <= wanted:
            chosen |= group
    return chosen or min(groups, key=len)


def _groups(tasks: Sequence[Task]) -> list[set[str]]:
    """Tasks are in one group if a chain of shared functions and commits joins them."""
    groups: list[tuple[set[str], set[str]]] = []
    with tempfile.TemporaryDirectory() as scratch:
        objects = Objects(Path(scratch))
        for task in tasks:
            ids, marks = {task.id}, set(_marks(StoredTask(task, objects)))
            joined = [group for group in groups if not marks.isdisjoint(group[1])]
            groups = [group for group in groups if marks.isdisjoint(group[1])]
            groups.append(
                (ids.union(*(g[0] for g in joined)), marks.union(*(g[1] for g in joined)))
            )
    return [ids for ids, _ in groups]


def _marks(task: StoredTask) -> Iterator[str]:
    """A task that was cut from a commit's tree asks for none of that commit's work."""
    record = task.record
    if record.provenance.parent:
        yield from (record.provenance.commit, *record.commits)
    yield from footprint(fix_of(task).symbol_ids or [f"{record.module}::"])
