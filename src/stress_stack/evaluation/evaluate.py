"""`eval`: make the attempts that are still missing, then sum up all that count."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.client import ModelClient
from stress_stack.agents.models.endpoint import ModelService
from stress_stack.agents.models.errors import BudgetError, ModelError
from stress_stack.domain.prose import counted
from stress_stack.engine.events import Watcher
from stress_stack.engine.scheduler import in_parallel
from stress_stack.evaluation.attempt import AttemptRunner, PlannedAttempt
from stress_stack.evaluation.attempt_records import (
    CONTROLS,
    AttemptRecord,
    AttemptStatus,
    ResultsFile,
    open_results,
)
from stress_stack.evaluation.contenders import (
    Contender,
    PrivateFolders,
    contenders_of,
    is_routed_as,
    variants_of,
)
from stress_stack.evaluation.eval_task import EvalTask, eval_tasks_in
from stress_stack.evaluation.routing_proposal import propose
from stress_stack.evaluation.summary import (
    SUMMARY,
    AttemptCounts,
    Evaluation,
    control_failure,
    current_attempts,
    latest_of,
    summarise,
)
from stress_stack.spec.loader import LoadedSpec, config_folder
from stress_stack.spec.trust import spending_cap
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.delivery import keep
from stress_stack.store.objects import Objects
from stress_stack.store.store import WORKSPACE, Store
from stress_stack.store.trees import read_file
from stress_stack.store.values import readable
from stress_stack.tasks.grade import Grader
from stress_stack.tasks.task import TASKS, TREES

PROPOSAL = "proposal.diff"
_CAP = "eval.max_cost"


@dataclass(frozen=True)
class EvalOptions:
    contenders: Sequence[str] = ()
    tasks: Sequence[str] = ()
    retry: bool = False
    """Whether to repeat the attempts whose harness failed, and the controls that went wrong."""
    jobs: int | None = None


def evaluate(
    loaded: LoadedSpec, output: Path, options: EvalOptions, watcher: Watcher
) -> Evaluation:
    """The figures for what was chosen. The stored summary has the whole comparison."""
    grader = Grader(loaded)
    tasks = eval_tasks_in(output, grader.objects, loaded.spec.eval.where, options.tasks)
    contenders = contenders_of(loaded, options.contenders, _private(loaded, output))
    with open_results(output) as results, ExitStack() as stack:
        setups = _setups(loaded, results, contenders)
        run = _EvalRun(loaded, results, tasks, contenders, setups, options, watcher)
        client = None
        if any(planned.contender.is_proxied for planned in run.waiting):
            client = stack.enter_context(ModelClient(ModelService.of(loaded), budget=run.budget))
        attempt_runner = AttemptRunner(grader, output, run.budget, client)
        # The controls go first, so that nothing is spent on a task that can't be solved here.
        for is_control in (True, False):
            plan = [t for t in run.waiting if t.contender.is_control == is_control]
            in_parallel(lambda t: run.attempt(t, attempt_runner), plan, options.jobs, grader.cancel)
        evaluation, whole = run.summaries(output, grader.objects)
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


def _setups(
    loaded: LoadedSpec, results: ResultsFile, chosen: Sequence[Contender]
) -> dict[str, str]:
    """For each of the spec's contenders, chosen or not, the setup whose attempts count."""
    variants = {contender.name: [contender] for contender in chosen}
    for name in loaded.spec.eval.contenders.keys() - variants.keys():
        if networks := {line.network for line in results.lines if line.contender == name}:
            variants[name] = variants_of(loaded, name, sorted(networks))
    results.adopt({c.earlier_setup: c.setup for own in variants.values() for c in own if c.setup})
    setups = {name: "" for name in CONTROLS if loaded.spec.eval.controls or name in variants}
    for name in (name for name in loaded.spec.eval.contenders if name in variants):
        possible = [contender.setup for contender in variants[name]]
        used = [
            line.setup
            for line in results.lines
            if line.contender == name
            and (line.setup in possible if possible else is_routed_as(loaded, line))
        ]
        if known := possible + used:
            setups[name] = known[-1]
    return setups


def _private(loaded: LoadedSpec, output: Path) -> PrivateFolders:
    checkout = loaded.folder / loaded.spec.target.repo
    sealed = (
        output / TASKS,
        output / TREES,
        Store.of_user().root,
        checkout / ".git",
        checkout / WORKSPACE,
    )
    return PrivateFolders(
        tuple(folder.resolve() for folder in (checkout, config_folder())),
        tuple(folder.resolve() for folder in sealed),
    )


class _EvalRun:
    """The attempts that one `eval` is to make, and what has come of them so far."""

    def __init__(
        self,
        loaded: LoadedSpec,
        results: ResultsFile,
        tasks: Sequence[EvalTask],
        contenders: Sequence[Contender],
        setups: dict[str, str],
        options: EvalOptions,
        watcher: Watcher,
    ) -> None:
        self._loaded = loaded
        self._results = results
        self._watcher = watcher
        self._tasks = tasks
        self._setups = setups
        # Going round by round and task by task leaves pairs to compare if the run stops early.
        plan = (
            PlannedAttempt(task, contender, number)
            for number in range(1, loaded.spec.eval.attempts + 1)
            for task in tasks
            for contender in contenders
            if number == 1 or not contender.is_control
        )
        self._planned = {planned.key: planned for planned in plan}
        past = [line for line in results.lines if line.key in self._planned]
        current = (line for line in results.lines if line.contender in setups)
        self._latest = {line.key: line for line in latest_of(current, tasks)}
        done = {key for key, line in self._latest.items() if not _is_due(line, options.retry)}
        self.waiting = [planned for key, planned in self._planned.items() if key not in done]
        self.budget = Budget(spending_cap(loaded, _CAP), _CAP)
        self.budget.add(Usage(cost=sum(line.cost or 0 for line in past)))
        self._before = len(results.lines)
        self._progress = count(1)
        self._stops: dict[str, ModelError] = {}
        self._errors: dict[str, None] = {}

    def attempt(self, planned: PlannedAttempt, attempt_runner: AttemptRunner) -> None:
        contender = planned.contender
        if not contender.is_control and (
            self._is_stopped(contender) or self._control_failure(planned.task)
        ):
            return
        name = f"{contender.name} on {planned.task.id} #{planned.number}"
        self._watcher.working(f"eval:{name}", "")
        try:
            finished = attempt_runner.run(planned)
        finally:
            self._watcher.stopped(f"eval:{name}")
        attempt = self._latest[finished.attempt.key] = finished.attempt
        self._results.add(attempt)
        if finished.stop:
            self._stops[contender.name] = finished.stop
        if attempt.outcome is AttemptStatus.ERROR and not isinstance(finished.stop, BudgetError):
            self._errors[str(finished.stop or attempt.reason)] = None
        has_failed = attempt.outcome in (AttemptStatus.ERROR, AttemptStatus.HARNESS_FAILED)
        why = f": {attempt.reason}" if has_failed else ""
        self._watcher.note(
            f"[{next(self._progress)}/{len(self.waiting)}] {name}: "
            f"{attempt.outcome.replace('_', ' ')}{why} "
            f"({attempt.seconds:.0f}s; ${self.budget.spent.cost:.2f} so far)"
        )

    def summaries(self, output: Path, objects: Objects) -> tuple[Evaluation, Evaluation]:
        """The summary of what this run chose, and the summary of every attempt that counts."""
        stored = current_attempts(output, objects, self._results.lines, self._setups, self._tasks)
        own = [line for line in stored if line.key in self._planned]
        whole, chosen = (self._summary(output, lines) for lines in (stored, own))
        compared = [score for score in whole.scores if score.contender not in CONTROLS]
        whole = replace(whole, proposal=propose(self._loaded, objects, compared, whole.comparisons))
        if len(own) == len(stored):
            return whole, whole
        note = (
            f"These figures leave out {counted(len(stored) - len(own), 'earlier attempt')}. "
            f"The proposal, {SUMMARY} and the report are of the whole comparison."
        )
        return replace(chosen, proposal=whole.proposal, notes=(*chosen.notes, note)), whole

    def _summary(self, output: Path, lines: Sequence[AttemptRecord]) -> Evaluation:
        # A control's verdict on a task holds whether or not this run chose the control.
        unsound = {task.id: fault for task in self._tasks if (fault := self._control_failure(task))}
        summary = summarise(output, lines, self._results.lines, self._setups, unsound)
        keys = {*self._planned, *(line.key for line in lines)}
        due = {key for key in keys if key[0] in CONTROLS or key[2] not in summary.unsound}
        settled = due & {line.key for line in lines if line.outcome is not AttemptStatus.ERROR}
        made = len(settled & {line.key for line in self._results.lines[self._before :]})
        spent = [stop for stop in self._stops.values() if isinstance(stop, BudgetError)]
        return replace(
            summary,
            tasks=len({key[2] for key in keys}),
            attempts=AttemptCounts(made, len(settled) - made, len(due) - len(settled)),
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

    def _control_failure(self, task: EvalTask) -> str:
        lines = (self._latest.get((name, "", task.id, task.digest, 1)) for name in CONTROLS)
        return next(filter(None, (control_failure(line) for line in lines if line)), "")


def _is_due(line: AttemptRecord, retry: bool) -> bool:
    has_failed = line.outcome is AttemptStatus.HARNESS_FAILED or bool(control_failure(line))
    return line.outcome is AttemptStatus.ERROR or (retry and has_failed)
