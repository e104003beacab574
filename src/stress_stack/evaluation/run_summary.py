"""The end of an `eval`: each folder's summary, that of all together, and their files."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.agents.models.errors import BudgetError
from stress_stack.agents.models.prices import Price
from stress_stack.agents.role_routes import route_of
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.engine.events import Watcher
from stress_stack.evaluation.attempt_queue import AttemptQueue
from stress_stack.evaluation.attempt_records import (
    CONTROLS,
    AttemptKey,
    AttemptRecord,
    AttemptStatus,
)
from stress_stack.evaluation.folders import EvalFolder, repository_names
from stress_stack.evaluation.routing_proposal import propose
from stress_stack.evaluation.summary import (
    SUMMARY,
    AttemptCounts,
    Evaluation,
    Roster,
    summarise,
    tasks_digest,
)
from stress_stack.evaluation.task_choice import qualified
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.delivery import keep
from stress_stack.store.objects import Objects
from stress_stack.store.records import require_record
from stress_stack.store.trees import read_file
from stress_stack.store.untrusted_paths import refuse_escape
from stress_stack.store.values import readable
from stress_stack.tasks.task import INDEX

PROPOSAL = "proposal.diff"
_FREE = Price(0, 0, 0, 0)


@dataclass
class _Attempts:
    """Those of one folder or of several, with the keys of the ones that are planned or new."""

    lines: list[AttemptRecord] = field(default_factory=list)
    history: list[AttemptRecord] = field(default_factory=list)
    planned: set[AttemptKey] = field(default_factory=set)
    new: set[AttemptKey] = field(default_factory=set)
    unsound: dict[str, str] = field(default_factory=dict)
    tasks: set[str] = field(default_factory=set)
    """Those that the run chose."""
    setups: dict[str, str] = field(default_factory=dict)
    digests: set[tuple[str, str]] = field(default_factory=set)
    """The id and digest of each task that the run chose in one folder."""
    homes: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict)
    """For each task's id and digest, the label and repository of the first folder that has it."""

    def include(self, other: "_Attempts", label: str, repository: str) -> None:
        def renamed(keys: set[AttemptKey]) -> set[AttemptKey]:
            return {(who, setup, qualified(label, t), d, n) for who, setup, t, d, n in keys}

        def at_home(lines: list[AttemptRecord]) -> Iterator[AttemptRecord]:
            for line in lines:
                home = self.homes.setdefault((line.task, line.task_digest), (label, repository))
                yield replace(line, task=qualified(home[0], line.task), repository=home[1])

        self.homes = dict.fromkeys(other.digests, (label, repository)) | self.homes
        held = {(line.contender, line.task) for line in self.lines}
        self.lines += (new for new in at_home(other.lines) if (new.contender, new.task) not in held)
        self.history += (n for n in at_home(other.history) if (n.contender, n.task) not in held)
        self.planned |= renamed(other.planned)
        self.new |= renamed(other.new)
        self.unsound |= {qualified(label, task): why for task, why in other.unsound.items()}
        self.tasks |= {qualified(label, task) for task in other.tasks}
        self.setups |= other.setups


def check_home(folder: Path) -> None:
    """Refuse a folder in which the comparison of several would replace something else."""
    refuse_escape(folder)
    if (folder / INDEX).is_file():
        raise InputError(
            f"{folder} is an output folder, and keeps its own summary.", "Name another."
        )
    if os.path.lexists(folder / SUMMARY):
        try:
            require_record(folder / SUMMARY, Evaluation)
        except InputError:
            raise InputError(
                f"{folder / SUMMARY} exists, and is not a summary of stress-stack's.",
                "Move it away, or name another folder with --to.",
            ) from None


def sum_up(
    loaded: LoadedSpec,
    folders: Sequence[EvalFolder],
    queue: AttemptQueue,
    imported: Collection[str] | None,
    home: Path | None,
    objects: Objects,
    watcher: Watcher,
) -> Evaluation:
    """Writes the summaries of every attempt that counts, and gives that of the run's own.

    Those are its planned attempts and those of `imported`. With None, they are all.
    """

    def whole_of(attempts: _Attempts) -> Evaluation:
        summary = _summary(loaded, attempts, attempts.lines, queue)
        compared = [score for score in summary.scores if score.contender not in CONTROLS]
        return replace(summary, proposal=propose(loaded, objects, compared, summary.comparisons))

    together, repositories = _Attempts(), repository_names(folders)
    for folder in folders:
        own = _attempts_in(folder, queue, objects)
        whole = replace(whole_of(own), tasks_digest=tasks_digest(folder.output))
        _write(folder.output, whole, watcher)
        together.include(own, folder.label, repositories[folder.label])
    if folders[1:]:
        order = {name: position for position, name in enumerate(together.setups)}
        together.lines.sort(key=lambda line: order[line.contender])
        whole = whole_of(together)
        if home:
            _write(home, whole, watcher)
    lines = [
        line
        for line in together.lines
        if imported is None
        or line.key in together.planned
        or (line.contender in imported and line.task in together.tasks)
    ]
    if not (others := len(together.lines) - len(lines)):
        return whole
    note = (
        f"These figures leave out {counted(others, 'earlier attempt')}. "
        f"The proposal, {SUMMARY} and the report are of the whole comparison."
    )
    chosen = _summary(loaded, together, lines, queue)
    chosen = replace(chosen, proposal=whole.proposal, tasks_digest=whole.tasks_digest)
    return replace(chosen, notes=(*chosen.notes, note))


def _attempts_in(folder: EvalFolder, queue: AttemptQueue, objects: Objects) -> _Attempts:
    history = folder.results.lines
    # A control's verdict on a task holds whether or not this run chose the control.
    unsound = {task.id: fault for task in folder.tasks if (fault := folder.control_failure(task))}
    return _Attempts(
        folder.counting(objects),
        history,
        queue.keys_in(folder),
        {line.key for line in history[folder.earlier :]},
        unsound,
        {task.id for task in folder.tasks},
        folder.setups,
        {(task.id, task.digest) for task in folder.tasks},
    )


def _summary(
    loaded: LoadedSpec, attempts: _Attempts, lines: Sequence[AttemptRecord], queue: AttemptQueue
) -> Evaluation:
    contenders = loaded.spec.eval.contenders
    routes = {name: route_of(loaded.spec, keys) for name, keys in contenders.items()}
    keyless = {name for name, service in loaded.spec.services.items() if not service.key}
    prices = {name: _FREE for name, route in routes.items() if route and route.service in keyless}
    roster = Roster(
        attempts.setups,
        {name: keys.cutoff for name, keys in contenders.items() if keys.cutoff},
        prices | {name: route.price for name, route in routes.items() if route and route.price},
    )
    summary = summarise(lines, attempts.history, roster, attempts.unsound)
    keys = {*attempts.planned, *(line.key for line in lines)}
    due = {key for key in keys if key[0] in CONTROLS or key[2] not in summary.unsound}
    settled = due & {line.key for line in lines if line.outcome is not AttemptStatus.ERROR}
    made = len(settled & attempts.new)
    spent = [stop for stop in queue.stops.values() if isinstance(stop, BudgetError)]
    return replace(
        summary,
        tasks=len({key[2] for key in keys}),
        attempts=AttemptCounts(made, len(settled) - made, len(due) - len(settled)),
        errors=tuple(queue.errors),
        notes=(*(" ".join(stop.args) for stop in spent[-1:]), *summary.notes),
    )


def _write(folder: Path, summary: Evaluation, watcher: Watcher) -> None:
    if _is_edited(folder):
        watcher.note(keep(folder, [PROPOSAL]))
    write_atomically(folder / SUMMARY, readable(summary))
    remove(folder / PROPOSAL)
    if summary.proposal.diff:
        write_atomically(folder / PROPOSAL, summary.proposal.diff.encode())


def _is_edited(folder: Path) -> bool:
    """Whether there is a proposal other than the one that the last summary records."""
    if (found := read_file(folder / PROPOSAL)) is None:
        return False
    with suppress(OSError, ValueError, KeyError, TypeError):
        recorded = json.loads((folder / SUMMARY).read_bytes())["proposal"]["diff"]
        return str(recorded).encode() != found[1]
    return True
