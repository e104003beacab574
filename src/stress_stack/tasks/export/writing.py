"""Putting an export where the user asked for it. Only bytes that we wrote are ever deleted."""

import os
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.store.atomic import write_atomically
from stress_stack.store.committed import refuse_escape
from stress_stack.store.delivery import RECEIPTS, check_claim, deliver
from stress_stack.store.objects import Objects, digest_of
from stress_stack.store.trees import Tree, read_file
from stress_stack.tasks.emit import REPO
from stress_stack.tasks.export import harbor, swebench
from stress_stack.tasks.export.source import Source, read_sources
from stress_stack.tasks.task import TASKS, TREES

_ROWS = "instances.jsonl"
_IMAGES = "images"
_ROWS_ID = "rows.id"
_CURE = "Move it away, or name another place with --to."


@dataclass(frozen=True)
class Exported:
    tasks: tuple[str, ...]
    dataset: Path
    """What the harness is pointed at."""
    build_script: Path | None = None
    notes: tuple[str, ...] = ()


def export_harbor(
    output: Path, to: Path, base_image: str | None = None, online_setup: bool = False
) -> Exported:
    _check_folder(output, to)
    with tempfile.TemporaryDirectory() as scratch:
        objects = Objects(Path(scratch))
        sources = list(read_sources(output, objects, base_image))
        notes = _deliver(to, "harbor", harbor.dataset(objects, sources, online_setup))
    # Harbor copies these with their modes, for another user to run: the umask must not count.
    for name in _ids(sources):
        solution = to / name / "solution"
        for path in (solution, *solution.iterdir()):
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
    return Exported(_ids(sources), to, notes=notes)


def export_swebench(output: Path, to: Path, base_image: str | None = None) -> Exported:
    """`to` is the file of rows if it is named like one, and else a folder."""
    is_file = to.suffix in (".json", ".jsonl")
    file = to if is_file else to / _ROWS
    folder = to.with_name(f"{to.name}.{_IMAGES}") if is_file else to / _IMAGES
    _check_folder(output, folder if is_file else to)
    if is_file:
        _check_rows(file, folder)
    with tempfile.TemporaryDirectory() as scratch:
        objects = Objects(Path(scratch))
        sources = list(read_sources(output, objects, base_image))
        rows, images = swebench.dataset(objects, sources)
        document = swebench.document(rows, file.suffix)
        if is_file:
            # First, so that no old rows outlast the record that they are ours.
            file.unlink(missing_ok=True)
            content = images.edit({_ROWS_ID: digest_of(document).encode()})
            notes = _deliver(folder, "swebench", content)
            write_atomically(file, document)
        else:
            notes = _deliver(to, "swebench", Tree.of(objects, {_ROWS: document, _IMAGES: images}))
    return Exported(_ids(sources), file, folder / swebench.BUILD_SCRIPT, notes)


def _check_folder(output: Path, folder: Path) -> None:
    refuse_escape(folder)
    for part in (TASKS, TREES, REPO, RECEIPTS):
        if folder.resolve().is_relative_to((output / part).resolve()):
            raise InputError(
                f"An export in {output / part} would alter the output folder.",
                "Name another place with --to.",
            )
    check_claim(folder, _CURE)


def _check_rows(file: Path, images: Path) -> None:
    found, recorded = read_file(file), read_file(images / _ROWS_ID)
    is_ours = found and recorded and digest_of(found[1]).encode() == recorded[1]
    if os.path.lexists(file) and not is_ours:
        raise InputError(f"{file} exists, and is not as stress-stack wrote it.", _CURE)


def _deliver(folder: Path, harness: str, content: Tree) -> tuple[str, ...]:
    notes: list[str] = []
    deliver(folder, f"export-{harness}", content.digest, content, tell=notes.append)
    return tuple(notes)


def _ids(sources: list[Source]) -> tuple[str, ...]:
    return tuple(source.record.id for source in sources)
