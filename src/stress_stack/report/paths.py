"""Where the files that the views read are. Every `apply` imports this, so it must stay light."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stress_stack.engine.events import RUN_RECORD
from stress_stack.store.delivery import RECEIPTS
from stress_stack.store.store import WORKSPACE
from stress_stack.tasks.plan import DISPOSITIONS
from stress_stack.tasks.sources.hunt import HUNTS, STATE
from stress_stack.tasks.task import INDEX


@dataclass(frozen=True)
class ResultPaths:
    output: Path
    workspace: Path | None = None
    """The working folder, or None for an output folder on its own."""

    @property
    def report(self) -> Path:
        return self.output / "report.html"

    @property
    def index(self) -> Path:
        return self.output / INDEX

    @property
    def evaluation(self) -> Path:
        return self.output / "evaluation.json"

    @property
    def facts(self) -> Path:
        return self.output / RECEIPTS / "report.json"

    @property
    def run(self) -> Path | None:
        return self.workspace and self.workspace / RUN_RECORD

    @property
    def coverage(self) -> Path | None:
        return self.workspace and self.workspace / "knowledge" / "coverage.json"

    @property
    def dispositions(self) -> Path | None:
        return self.workspace and self.workspace / "tasks" / DISPOSITIONS

    @property
    def has_results(self) -> bool:
        return self.index.is_file() or self.facts.is_file() or bool(self.hunts)

    @property
    def home(self) -> Path:
        """The checkout that the working folder is in, or else the folder around the output."""
        above = (self.workspace, *self.workspace.parents) if self.workspace else ()
        return next((folder for folder in above if folder.name == WORKSPACE), self.output).parent

    @property
    def hunts(self) -> list[Path]:
        return sorted(self.workspace.glob(f"{HUNTS}/*/{STATE}")) if self.workspace else []


def stamp(paths: Iterable[Path | None]) -> str:
    """A digest that changes when any of these files does. None of them is read."""
    digest = hashlib.sha256()
    for path in filter(None, paths):
        try:
            found = path.stat()
            digest.update(repr((found.st_ino, found.st_size, found.st_mtime_ns)).encode())
        except OSError:
            digest.update(b"absent")
    return digest.hexdigest()[:16]
