"""Putting an export where the user asked for it. Only bytes that we wrote are ever deleted."""

import os
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.store.atomic import write_atomically
from stress_stack.store.delivery import RECEIPTS, check_claim, deliver
from stress_stack.store.objects import digest_of
from stress_stack.store.trees import Tree, read_file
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


def check_own_file(file: Path, record: Path) -> None:
    """Refuse to replace a file that we did not write, or that was edited since.

    `record` holds the digest of what we wrote.
    """
    refuse_escape(file)
    found, recorded = read_file(file), read_file(record)
    is_ours = found and recorded and digest_of(found[1]).encode() == recorded[1]
    if os.path.lexists(file) and not is_ours:
        raise InputError(f"{file} exists, and is not as stress-stack wrote it.", MOVE_IT_AWAY)


def write_own_file(file: Path, content: bytes, record: Path) -> None:
    # The old file goes first, so that it never outlasts the record that it is ours.
    file.unlink(missing_ok=True)
    write_atomically(record, digest_of(content).encode())
    write_atomically(file, content)


def write_export(folder: Path, harness: str, content: Tree) -> tuple[str, ...]:
    """Gives a note for the user on each file of theirs that had to be moved aside."""
    notes: list[str] = []
    deliver(folder, f"export-{harness}", content.digest, content, tell=notes.append)
    return tuple(notes)
