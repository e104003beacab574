"""Putting an export where the user asked for it. Only bytes that we wrote are ever deleted."""

from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.store.delivery import RECEIPTS, check_claim, deliver
from stress_stack.store.trees import Tree
from stress_stack.store.untrusted_paths import refuse_escape
from stress_stack.tasks.task import REPO, TASKS, TREES

MOVE_IT_AWAY = "Move it away, or name another place with --to."


@dataclass(frozen=True)
class Exported:
    tasks: tuple[str, ...]
    dataset: Path
    """What the harness is pointed at."""
    build_script: Path | None = None
    notes: tuple[str, ...] = ()


def check_destination(output: Path, folder: Path) -> None:
    """Refuse a folder that someone else has filled, or that lies among the tasks."""
    refuse_escape(folder)
    for part in (TASKS, TREES, REPO, RECEIPTS):
        if folder.resolve().is_relative_to((output / part).resolve()):
            raise InputError(
                f"An export in {output / part} would alter the output folder.",
                "Name another place with --to.",
            )
    check_claim(folder, MOVE_IT_AWAY)


def write_export(folder: Path, harness: str, content: Tree) -> tuple[str, ...]:
    """Gives a note for the user on each file of theirs that had to be moved aside."""
    notes: list[str] = []
    deliver(folder, f"export-{harness}", content.digest, content, tell=notes.append)
    return tuple(notes)
