"""Reads what the views show, from an output folder and its working folder."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from stress_stack.domain.errors import InputError
from stress_stack.domain.runner_protocol import FileCoverage
from stress_stack.engine.events import RunRecord
from stress_stack.evaluation.attempt_records import RESULTS, AttemptRecord
from stress_stack.evaluation.summary import Evaluation, attempts_behind, current_summary
from stress_stack.hunt.state import Bug, BugStatus, HuntRound, read_state
from stress_stack.report.excerpts import excerpt
from stress_stack.report.paths import ResultPaths, stamp
from stress_stack.store.records import require_record
from stress_stack.tasks.candidate import CandidateStatus, Disposition
from stress_stack.tasks.quotas import Shortfall
from stress_stack.tasks.select import Funnel
from stress_stack.tasks.task import IndexEntry, load_index

_MOST_BUGS = 100
_MOST_FILES = 4
_INPUT_BYTES = 2000


@dataclass(frozen=True)
class ModuleCoverage:
    path: str
    statements: int
    covered: int

    @property
    def share(self) -> float:
        return self.covered / self.statements


@dataclass(frozen=True)
class ShownBug:
    bug: Bug
    repro: dict[str, str]
    """An excerpt of each file of its reduced input, by name."""


@dataclass(frozen=True)
class HuntSummary:
    name: str
    is_running: bool
    rounds: tuple[HuntRound, ...]
    statuses: tuple[BugStatus, ...]
    """The status of every bug, even of one that is not among the findings."""
    findings: tuple[ShownBug, ...]


@dataclass(frozen=True)
class WorkspaceFacts:
    """What the report takes from the working folder.

    A copy stays in the output folder, so that the report can be written again wherever that goes.
    """

    run: RunRecord | None = None
    modules: tuple[ModuleCoverage, ...] = ()
    rejected: tuple[Disposition, ...] = ()
    hunts: tuple[HuntSummary, ...] = ()
    format_version: int = 1


@dataclass(frozen=True)
class ShippedTasks:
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


class ResultReader:
    """Each part is None or empty while its file is absent, and is read again once that changes."""

    def __init__(self, paths: ResultPaths) -> None:
        self.paths = paths
        self._cache: dict[tuple[Path, object], tuple[str, Any]] = {}

    def read[T](self, path: Path | None, reader: Callable[[Path], T], *others: Path) -> T | None:
        """What `reader` makes of `path`. It is kept until that file or one of `others` changes."""
        if path is None or not path.is_file():
            return None
        now, cached = stamp([path, *others]), self._cache.get((path, reader))
        if cached is None or cached[0] != now:
            cached = self._cache[path, reader] = (now, reader(path))
        return cast("T", cached[1])

    @property
    def shipped(self) -> ShippedTasks | None:
        return self.read(self.paths.index, _read_shipped)

    @property
    def evaluation(self) -> Evaluation | None:
        return self.read(self.paths.evaluation, current_summary, self.paths.index)

    @property
    def attempts(self) -> Sequence[AttemptRecord]:
        """Those of the contenders that `evaluation` rests on."""
        paths = self.paths
        return (
            self.read(paths.output / RESULTS, self._attempts, paths.evaluation, paths.index) or ()
        )

    @property
    def solve_rates(self) -> dict[str, float | None]:
        """By task. It is empty if they can't be read, which the view of `eval` then says."""
        with suppress(InputError):
            return self.read(self.paths.evaluation, self._solve_rates, self.paths.index) or {}
        return {}

    @property
    def saved(self) -> WorkspaceFacts:
        """The facts of the run that last changed the output."""
        return self.read(self.paths.facts, _read_facts) or WorkspaceFacts()

    @property
    def run(self) -> RunRecord | None:
        return self.read(self.paths.run, _read_run) or self.saved.run

    @property
    def modules(self) -> tuple[ModuleCoverage, ...]:
        found = self.read(self.paths.coverage, _read_modules)
        return self.saved.modules if found is None else found

    @property
    def rejected(self) -> tuple[Disposition, ...]:
        found = self.read(self.paths.dispositions, _read_rejected)
        return self.saved.rejected if found is None else found

    @property
    def hunts(self) -> tuple[HuntSummary, ...]:
        found = (self.read(path, _read_hunt) for path in self.paths.hunts)
        return tuple(filter(None, found)) if self.paths.workspace else self.saved.hunts

    @property
    def name(self) -> str:
        """The repository's name."""
        if (shipped := self.shipped) and shipped.tasks:
            address = shipped.tasks[0].provenance.repository.rstrip("/").removesuffix(".git")
            return address.replace(":", "/").rpartition("/")[2]
        return self.paths.home.name

    def _attempts(self, _: Path) -> list[AttemptRecord]:
        return attempts_behind(summary, self.paths.output) if (summary := self.evaluation) else []

    def _solve_rates(self, _: Path) -> dict[str, float | None]:
        return {s.task: s.solve_rate for s in (self.evaluation.by_task if self.evaluation else ())}


@dataclass(frozen=True)
class _Coverage:
    files: tuple[FileCoverage, ...]


@dataclass(frozen=True)
class _Dispositions:
    fates: tuple[Disposition, ...]


@dataclass(frozen=True)
class _Selection:
    funnel: Funnel
    unmet: tuple[Shortfall, ...] = ()


def _read_facts(path: Path) -> WorkspaceFacts:
    return require_record(path, WorkspaceFacts)


def _read_run(path: Path) -> RunRecord:
    return require_record(path, RunRecord)


def _read_modules(path: Path) -> tuple[ModuleCoverage, ...]:
    """The modules that have statements, the largest first."""
    modules = [
        ModuleCoverage(file.path, len(can_run), len(can_run & set().union(*file.lines.values())))
        for file in require_record(path, _Coverage).files
        if (can_run := set(file.statements))
    ]
    return tuple(sorted(modules, key=lambda module: (-module.statements, module.path)))


def _read_rejected(path: Path) -> tuple[Disposition, ...]:
    return tuple(
        f for f in require_record(path, _Dispositions).fates if f.status is CandidateStatus.REJECTED
    )


def _read_hunt(path: Path) -> HuntSummary:
    """Read a hunt from its state file. The open bugs come first."""
    state = read_state(path.parent)
    bugs = sorted(state.bugs, key=lambda bug: list(BugStatus).index(bug.status))
    findings = tuple(_shown_bug(path.parent, bug) for bug in bugs[:_MOST_BUGS])
    statuses = tuple(bug.status for bug in bugs)
    return HuntSummary(state.name, state.is_running, state.rounds, statuses, findings)


def _shown_bug(folder: Path, bug: Bug) -> ShownBug:
    place = folder / bug.repro
    files = sorted(filter(Path.is_file, place.rglob("*"))) if place.is_dir() else [place]
    repro = {
        file.relative_to(place.parent).as_posix(): excerpt(folder, file, _INPUT_BYTES)
        for file in files[:_MOST_FILES]
    }
    return ShownBug(replace(bug, causes=()), repro)


def _read_shipped(path: Path) -> ShippedTasks:
    selection = require_record(path, _Selection)
    return ShippedTasks(load_index(path.parent).tasks, selection.funnel, selection.unmet)
