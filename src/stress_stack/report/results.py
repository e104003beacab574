"""An output folder and its working folder, read as the views ask for them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from stress_stack.engine.events import RunRecord
from stress_stack.evaluation.summary import Evaluation, current_summary
from stress_stack.report.facts import (
    Facts,
    Module,
    read_facts,
    read_modules,
    read_rejected,
    read_run,
)
from stress_stack.report.hunts import Hunt, read_hunt
from stress_stack.report.places import Places, stamp
from stress_stack.tasks.candidate import Fate
from stress_stack.tasks.funnel import Funnel
from stress_stack.tasks.selection import Shortfall
from stress_stack.tasks.task import IndexEntry, load_index, read_document


@dataclass(frozen=True)
class Shipped:
    tasks: tuple[IndexEntry, ...]
    funnel: Funnel
    unmet: tuple[Shortfall, ...]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {entry.id: position for position, entry in enumerate(self.tasks)}

    @cached_property
    def by(self) -> dict[str, Counter[str]]:
        fields = ("source", "difficulty", "module")
        return {name: Counter(getattr(entry, name) for entry in self.tasks) for name in fields}


@dataclass(frozen=True)
class _Selection:
    funnel: Funnel
    unmet: tuple[Shortfall, ...] = ()


class Results:
    """Each part is None or empty while its file is absent, and is read again once that changes."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self._kept: dict[tuple[Path, object], tuple[str, Any]] = {}

    def read[T](self, path: Path | None, reader: Callable[[Path], T], *others: Path) -> T | None:
        """`others` are the files besides `path` on which the reader depends."""
        if path is None or not path.is_file():
            return None
        now, kept = stamp([path, *others]), self._kept.get((path, reader))
        if kept is None or kept[0] != now:
            kept = self._kept[path, reader] = (now, reader(path))
        return cast("T", kept[1])

    @property
    def shipped(self) -> Shipped | None:
        return self.read(self.places.index, _shipped)

    @property
    def scoreboard(self) -> Evaluation | None:
        return self.read(self.places.evaluation, current_summary, self.places.index)

    @property
    def saved(self) -> Facts:
        """Of the run that last changed the output."""
        return self.read(self.places.facts, read_facts) or Facts()

    @property
    def run(self) -> RunRecord | None:
        return self.read(self.places.run, read_run) or self.saved.run

    @property
    def modules(self) -> tuple[Module, ...]:
        found = self.read(self.places.coverage, read_modules)
        return self.saved.modules if found is None else found

    @property
    def rejected(self) -> tuple[Fate, ...]:
        found = self.read(self.places.fates, read_rejected)
        return self.saved.rejected if found is None else found

    @property
    def hunts(self) -> tuple[Hunt, ...]:
        found = (self.read(path, read_hunt) for path in self.places.hunts)
        return tuple(filter(None, found)) if self.places.workspace else self.saved.hunts

    @property
    def name(self) -> str:
        """The repository's."""
        if (shipped := self.shipped) and shipped.tasks:
            address = shipped.tasks[0].provenance.repository.rstrip("/").removesuffix(".git")
            return address.replace(":", "/").rpartition("/")[2]
        return self.places.home.name


def _shipped(path: Path) -> Shipped:
    selection = read_document(path, _Selection)
    return Shipped(load_index(path.parent).tasks, selection.funnel, selection.unmet)
