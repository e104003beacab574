"""`eval`: make the attempts that are still missing, then sum up all that count."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.errors import BudgetError, ModelError
from stress_stack.agents.models.service import Service
from stress_stack.domain.prose import counted
from stress_stack.engine.events import Watcher
from stress_stack.engine.pool import in_parallel
from stress_stack.evaluation.arena import Arena
from stress_stack.evaluation.attempting import Invigilator, Turn
from stress_stack.evaluation.contenders import (
    Contender,
    Private,
    contenders_of,
    is_routed_as,
    variants_of,
)
from stress_stack.evaluation.exam import Exam, exams_in
from stress_stack.evaluation.proposal import propose
from stress_stack.evaluation.results import CONTROLS, Attempt, Ledger, Outcome, Slot, open_ledger
from stress_stack.evaluation.summary import (
    SUMMARY,
    Counts,
    Evaluation,
    fault_in,
    latest_of,
    standing,
    summed_up,
)
from stress_stack.spec.loading import LoadedSpec, config_folder
from stress_stack.spec.trust import spending_cap
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.delivery import keep
from stress_stack.store.objects import Objects
from stress_stack.store.store import WORKSPACE, Store
from stress_stack.store.trees import read_file
from stress_stack.store.values import readable

PROPOSAL = "proposal.diff"
_CAP = "eval.max_cost"


@dataclass(frozen=True)
class Choices:
    contenders: Sequence[str] = ()
    tasks: Sequence[str] = ()
    retry: bool = False
    """Whether to repeat the attempts whose harness failed, and the controls that went wrong."""
    jobs: int | None = None


def evaluate(loaded: LoadedSpec, output: Path, choices: Choices, watcher: Watcher) -> Evaluation:
    """The figures for what was chosen. The stored summary has the whole comparison."""
    arena = Arena(loaded)
    exams = exams_in(output, arena.objects, loaded.spec.eval.where, choices.tasks)
    contenders = contenders_of(loaded, choices.contenders, _private(loaded, output))
    with open_ledger(output) as ledger, ExitStack() as stack:
        setups = _setups(loaded, ledger, contenders)
        session = _Session(loaded, ledger, exams, contenders, setups, choices, watcher)
        client = None
        if any(turn.contender.is_proxied for turn in session.waiting):
            client = stack.enter_context(ModelClient(Service.of(loaded), budget=session.budget))
        invigilator = Invigilator(arena, output, session.budget, client)
        # The controls go first, so that nothing is spent on a task that can't be solved here.
        for is_control in (True, False):
            turns = [t for t in session.waiting if t.contender.is_control == is_control]
            in_parallel(lambda t: session.take(t, invigilator), turns, choices.jobs, arena.cancel)
        evaluation, whole = session.summaries(output, arena.objects)
        if _is_edited(output):
            watcher.note(keep(output, [PROPOSAL]))
        write_atomically(output / SUMMARY, readable(whole))
        remove(output / PROPOSAL)
        if evaluation.proposal.diff:
            write_atomically(output / PROPOSAL, evaluation.proposal.diff.encode())
    return evaluation


def _is_edited(output: Path) -> bool:
    """Whether there is a proposal other than the one that the last summary records."""
    if (found := read_file(output / PROPOSAL)) is None:
        return False
    with suppress(OSError, ValueError, KeyError, TypeError):
        recorded = json.loads((output / SUMMARY).read_bytes())["proposal"]["diff"]
        return str(recorded).encode() != found[1]
    return True


def _setups(loaded: LoadedSpec, ledger: Ledger, chosen: Sequence[Contender]) -> dict[str, str]:
    """For each of the spec's contenders, chosen or not, the setup whose attempts count."""
    variants = {contender.name: [contender] for contender in chosen}
    for name in loaded.spec.eval.contenders.keys() - variants.keys():
        if networks := {line.network for line in ledger.lines if line.contender == name}:
            variants[name] = variants_of(loaded, name, sorted(networks))
    ledger.adopt({c.earlier_setup: c.setup for own in variants.values() for c in own if c.setup})
    setups = {name: "" for name in CONTROLS if loaded.spec.eval.controls or name in variants}
    for name in (name for name in loaded.spec.eval.contenders if name in variants):
        possible = [contender.setup for contender in variants[name]]
        used = [
            line.setup
            for line in ledger.lines
            if line.contender == name
            and (line.setup in possible if possible else is_routed_as(loaded, line))
        ]
        if known := possible + used:
            setups[name] = known[-1]
    return setups


def _private(loaded: LoadedSpec, output: Path) -> Private:
    checkout = loaded.folder / loaded.spec.target.repo
    sealed = (
        output / "tasks",
        output / "trees",
        Store.of_user().root,
        checkout / ".git",
        checkout / WORKSPACE,
    )
    return Private(
        tuple(folder.resolve() for folder in (checkout, config_folder())),
        tuple(folder.resolve() for folder in sealed),
    )


class _Session:
    def __init__(
        self,
        loaded: LoadedSpec,
        ledger: Ledger,
        exams: Sequence[Exam],
        contenders: Sequence[Contender],
        setups: dict[str, str],
        choices: Choices,
        watcher: Watcher,
    ) -> None:
        self._loaded = loaded
        self._ledger = ledger
        self._watcher = watcher
        self._exams = exams
        self._setups = setups
        # Round by round and task by task, so that a run which stops early still has pairs.
        turns = (
            Turn(exam, contender, number)
            for number in range(1, loaded.spec.eval.attempts + 1)
            for exam in exams
            for contender in contenders
            if number == 1 or not contender.is_control
        )
        self._turns = {_slot(turn): turn for turn in turns}
        past = [line for line in ledger.lines if line.slot in self._turns]
        current = (line for line in ledger.lines if line.contender in setups)
        self._latest = {line.slot: line for line in latest_of(current, exams)}
        done = {slot for slot, line in self._latest.items() if not _is_due(line, choices.retry)}
        self.waiting = [turn for slot, turn in self._turns.items() if slot not in done]
        self.budget = Budget(spending_cap(loaded, _CAP), _CAP)
        self.budget.add(Usage(cost=sum(line.cost or 0 for line in past)))
        self._before = len(ledger.lines)
        self._progress = count(1)
        self._stops: dict[str, ModelError] = {}
        self._errors: dict[str, None] = {}

    def take(self, turn: Turn, invigilator: Invigilator) -> None:
        contender = turn.contender
        if not contender.is_control and (self._is_stopped(contender) or self._fault(turn.exam)):
            return
        name = f"{contender.name} on {turn.exam.id} #{turn.number}"
        self._watcher.working(f"eval:{name}", "")
        try:
            made = invigilator.conduct(turn)
        finally:
            self._watcher.stopped(f"eval:{name}")
        attempt = self._latest[made.attempt.slot] = made.attempt
        self._ledger.add(attempt)
        if made.stop:
            self._stops[contender.name] = made.stop
        if attempt.outcome is Outcome.ERROR and not isinstance(made.stop, BudgetError):
            self._errors[str(made.stop or attempt.reason)] = None
        has_failed = attempt.outcome in (Outcome.ERROR, Outcome.HARNESS_FAILED)
        why = f": {attempt.reason}" if has_failed else ""
        self._watcher.note(
            f"[{next(self._progress)}/{len(self.waiting)}] {name}: "
            f"{attempt.outcome.replace('_', ' ')}{why} "
            f"({attempt.seconds:.0f}s; ${self.budget.spent.cost:.2f} so far)"
        )

    def summaries(self, output: Path, objects: Objects) -> tuple[Evaluation, Evaluation]:
        """Of what this run chose, and of that together with every other attempt that counts."""
        stored = standing(output, objects, self._ledger.lines, self._setups, self._exams)
        own = [line for line in stored if line.slot in self._turns]
        whole, chosen = (self._summary(output, lines) for lines in (stored, own))
        rivals = [score for score in whole.scores if score.contender not in CONTROLS]
        whole = replace(whole, proposal=propose(self._loaded, objects, rivals, whole.comparisons))
        if len(own) == len(stored):
            return whole, whole
        note = (
            f"These figures leave out {counted(len(stored) - len(own), 'earlier attempt')}. "
            f"The proposal, {SUMMARY} and the report are of the whole comparison."
        )
        return replace(chosen, proposal=whole.proposal, notes=(*chosen.notes, note)), whole

    def _summary(self, output: Path, lines: Sequence[Attempt]) -> Evaluation:
        # A control's verdict on a task holds whether or not this run chose the control.
        unsound = {exam.id: fault for exam in self._exams if (fault := self._fault(exam))}
        summary = summed_up(output, lines, self._ledger.lines, self._setups, unsound)
        slots = {*self._turns, *(line.slot for line in lines)}
        due = {slot for slot in slots if slot[0] in CONTROLS or slot[2] not in summary.unsound}
        settled = due & {line.slot for line in lines if line.outcome is not Outcome.ERROR}
        made = len(settled & {line.slot for line in self._ledger.lines[self._before :]})
        spent = [stop for stop in self._stops.values() if isinstance(stop, BudgetError)]
        return replace(
            summary,
            tasks=len({slot[2] for slot in slots}),
            attempts=Counts(made, len(settled) - made, len(due) - len(settled)),
            errors=tuple(self._errors),
            notes=(*(" ".join(stop.args) for stop in spent[-1:]), *summary.notes),
        )

    def _is_stopped(self, contender: Contender) -> bool:
        if contender.is_proxied or contender.is_online or contender.harness.report.cost_field:
            try:
                self.budget.check()
            except BudgetError as error:
                self._stops[contender.name] = error
        return contender.name in self._stops

    def _fault(self, exam: Exam) -> str:
        lines = (self._latest.get((name, "", exam.id, exam.digest, 1)) for name in CONTROLS)
        return next(filter(None, (fault_in(line) for line in lines if line)), "")


def _is_due(line: Attempt, retry: bool) -> bool:
    has_failed = line.outcome is Outcome.HARNESS_FAILED or bool(fault_in(line))
    return line.outcome is Outcome.ERROR or (retry and has_failed)


def _slot(turn: Turn) -> Slot:
    return turn.contender.name, turn.contender.setup, turn.exam.id, turn.exam.digest, turn.number
