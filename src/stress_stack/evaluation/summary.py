"""evaluation.json: the figures of the attempts that count for the tasks as they are now."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.agents.models.prices import Price
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted, listed
from stress_stack.evaluation.attempt_records import (
    CONTROLS,
    FORMAT_VERSION,
    ORACLE,
    RESULTS,
    AttemptRecord,
    AttemptStatus,
    attempts_in,
)
from stress_stack.evaluation.eval_task import EvalTask
from stress_stack.evaluation.routing_proposal import RoutingProposal
from stress_stack.evaluation.scores import ContenderScore, PairComparison, comparisons_of, scores_of
from stress_stack.evaluation.task_scores import (
    EstimateAgreement,
    SuspectCheck,
    TaskScore,
    estimate_agreement,
    suspect_checks,
    task_scores,
)
from stress_stack.store.objects import Objects
from stress_stack.store.records import require_record
from stress_stack.store.values import encode
from stress_stack.tasks.task import INDEX, TASKS, load_index, load_task

SUMMARY = "evaluation.json"
_ENOUGH_REPOSITORIES = 5
_NO_PROPOSAL = RoutingProposal(
    None, "Run `stress-stack eval` for a proposal that rests on these figures."
)


@dataclass(frozen=True)
class AttemptCounts:
    made: int
    """Those that this run made."""
    earlier: int
    missing: int
    """Not made, or ended by an error. The next run takes them up."""


@dataclass(frozen=True)
class Roster:
    """What the figures need to know of the contenders, by name."""

    setups: Mapping[str, str]
    cutoffs: Mapping[str, str]
    prices: Mapping[str, Price]


@dataclass(frozen=True)
class Evaluation:
    format_version: int
    tasks: int
    attempts: AttemptCounts
    cost: float
    """The dollars of all runs so far, for these contenders and tasks."""
    scores: tuple[ContenderScore, ...]
    comparisons: tuple[PairComparison, ...]
    proposal: RoutingProposal
    unsound: dict[str, str]
    """The tasks on which a control went wrong, with how. No contender's figures count them."""
    errors: tuple[str, ...]
    notes: tuple[str, ...]
    setups: dict[str, str] = field(default_factory=dict)
    """For each contender, the setup whose attempts count."""
    tasks_digest: str = ""
    """A digest of all the folder's tasks, as they were when this was written."""
    cutoffs: dict[str, str] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)
    by_task: tuple[TaskScore, ...] = ()
    suspect_checks: tuple[SuspectCheck, ...] = ()
    estimate_agreement: EstimateAgreement | None = None

    @property
    def separating(self) -> list[TaskScore]:
        """The tasks on which the contenders differ, those with the widest spread first."""
        return sorted((s for s in self.by_task if s.spread), key=lambda s: -(s.spread or 0))

    @property
    def is_complete(self) -> bool:
        """False if some harness has never worked: it has a rate, but it needs mending."""
        verdicts = (AttemptStatus.RESOLVED, AttemptStatus.UNRESOLVED, AttemptStatus.TIMED_OUT)
        worked = all(any(s.overall.outcomes[o] for o in verdicts) for s in self.scores)
        return worked and not self.attempts.missing and not self.unsound


def current_summary(path: Path) -> Evaluation:
    """The stored summary, or else its contenders' figures on the tasks that are still the same."""
    output, stored = path.parent, require_record(path, Evaluation)
    summary = stored
    if not _is_current(path, stored):
        history = attempts_in(output)
        setups = stored.setups or _setups_behind(stored, history)
        # A compact task's input has to be put together, and a view writes to no store.
        with tempfile.TemporaryDirectory() as scratch:
            lines = current_attempts(output, Objects(Path(scratch)), history, setups)
        summary = summarise(lines, history, Roster(setups, stored.cutoffs, stored.prices))
        if _verdicts(summary) == _verdicts(stored):
            summary = replace(summary, proposal=stored.proposal)
    if (unscored := len(_manifests(output)) - summary.tasks) > 0:
        note = f"There are no scores for {counted(unscored, 'task')}: new, changed or not chosen."
        summary = replace(summary, notes=(note, *summary.notes))
    return summary


def current_attempts(
    output: Path,
    objects: Objects,
    history: Sequence[AttemptRecord],
    setups: Mapping[str, str],
    known: Iterable[EvalTask] = (),
) -> list[AttemptRecord]:
    """The attempts that count, by contender and task. `known` spares reading those tasks again."""
    lines = [line for line in history if setups.get(line.contender) == line.setup]
    by_id, positions = {task.id: task for task in known}, _positions(_manifests(output))
    for name in ({line.task for line in lines} & positions.keys()) - by_id.keys():
        # A damaged or altered task is left out, since it may not be the one that was attempted.
        with suppress(InputError):
            task = EvalTask(load_task(output / TASKS / name), objects)
            if task.digest:
                by_id[name] = task
    order = _positions(setups)
    return sorted(
        latest_of(lines, by_id.values()),
        key=lambda line: (order[line.contender], positions.get(line.task, -1), line.attempt),
    )


def latest_of(history: Iterable[AttemptRecord], tasks: Iterable[EvalTask]) -> list[AttemptRecord]:
    """The last line of each attempt, with what is now known of its task."""
    by_id, latest = {task.id: task for task in tasks}, {}
    for line in history:
        if (task := by_id.get(line.task)) and task.is_task_of(line):
            latest[line.key] = task.described(line)
    return list(latest.values())


def summarise(
    lines: Sequence[AttemptRecord],
    history: Sequence[AttemptRecord],
    roster: Roster,
    unsound: Mapping[str, str] | None = None,
) -> Evaluation:
    """The figures of `lines`, with no proposal. `history` also has the lines that they replaced."""
    faults = {line.task: fault for line in reversed(lines) if (fault := control_failure(line))}
    faults = dict(sorted({**faults, **(unsound or {})}.items()))
    keys = {line.key for line in lines}
    lines = [line.priced(roster.prices.get(line.contender)) for line in lines]
    past = [line.priced(roster.prices.get(line.contender)) for line in history if line.key in keys]
    sound = [line for line in lines if line.contender in CONTROLS or line.task not in faults]
    compared = [line for line in sound if line.contender not in CONTROLS]
    missing = sum(line.outcome is AttemptStatus.ERROR for line in sound)
    by_task = task_scores(compared)
    return Evaluation(
        FORMAT_VERSION,
        len({line.task for line in lines}),
        AttemptCounts(0, len(sound) - missing, missing),
        round(sum(line.cost or 0 for line in past), 6),
        tuple(scores_of(sound, roster.cutoffs)),
        tuple(comparisons_of(compared)),
        _NO_PROPOSAL,
        faults,
        (),
        (*_notes_on_rates(compared, past), *_notes_on_cost(past)),
        dict(roster.setups),
        cutoffs=dict(roster.cutoffs),
        prices=dict(roster.prices),
        by_task=tuple(by_task),
        suspect_checks=tuple(suspect_checks(compared)),
        estimate_agreement=estimate_agreement(by_task),
    )


def attempts_behind(summary: Evaluation, output: Path) -> list[AttemptRecord]:
    """The contenders' attempts that a folder's summary rests on. No task is read."""
    tasks = {score.task: score for score in summary.by_task}
    latest = {
        line.key: line.priced(summary.prices.get(line.contender))
        for line in attempts_in(output)
        if (task := tasks.get(line.task))
        and line.contender not in CONTROLS
        and (line.setup, line.task_digest) == (summary.setups.get(line.contender), task.digest)
        and line.limits in (None, task.limits)
    }
    return sorted(latest.values(), key=lambda line: line.attempt)


def control_failure(line: AttemptRecord) -> str:
    """What went wrong, if this is an attempt of `oracle` that failed or of `noop` that passed."""
    is_judged = line.contender in CONTROLS and line.outcome is not AttemptStatus.ERROR
    if is_judged and line.resolved != (line.contender == ORACLE):
        return f"{line.contender} is {line.outcome.replace('_', ' ')}: {line.reason}"
    return ""


def tasks_digest(output: Path) -> str:
    return hashlib.sha256(encode(sorted(_manifests(output).items()))).hexdigest()[:12]


def _verdicts(summary: Evaluation) -> object:
    """What a proposal rests on."""
    rates = [(s.contender, s.overall.solve_rate, s.overall.cost) for s in summary.scores]
    return rates, [(pair.better, pair.worse, pair.apart) for pair in summary.comparisons]


def _is_current(path: Path, stored: Evaluation) -> bool:
    output, index = path.parent, path.with_name(INDEX)
    if (output / RESULTS).is_file() and not stored.by_task:
        return False
    if stored.tasks_digest:
        return stored.tasks_digest == tasks_digest(output)
    # A summary of 0.1 does not name its tasks. Without its attempts, only its age can tell.
    return index.is_file() and index.stat().st_mtime_ns <= path.stat().st_mtime_ns


def _setups_behind(stored: Evaluation, history: Sequence[AttemptRecord]) -> dict[str, str]:
    """The setups that a summary of release 0.1.0 rests on, which it does not name."""
    last = {(a.contender, a.harness, a.model, a.network): a.setup for a in history}
    whose = ((s.contender, s.harness, s.model, s.network) for s in stored.scores)
    return {who[0]: last[who] for who in whose if who in last}


def _manifests(output: Path) -> dict[str, str]:
    entries = load_index(output).tasks if (output / INDEX).is_file() else ()
    return {entry.id: entry.manifest for entry in entries}


def _positions(names: Iterable[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def _notes_on_rates(lines: Sequence[AttemptRecord], past: Sequence[AttemptRecord]) -> Iterator[str]:
    if online := dict.fromkeys(line.contender for line in lines if line.network == "open"):
        yield f"The network was open to {listed(online)}, who could have fetched the answers."
    if imported := dict.fromkeys(line.contender for line in lines if line.origin):
        yield (
            f"The attempts of {listed(imported)} were made elsewhere and graded here. What they "
            "could see, and what limits they had, is not known."
        )
    if len(repositories := {line.repository for line in lines}) in range(2, _ENOUGH_REPOSITORIES):
        yield (
            f"The intervals allow for other repositories being unlike these {len(repositories)}. "
            "More repositories would narrow them more than more tasks would."
        )
    tasks = {line.task for line in lines}
    verdicts = Counter(line.key for line in past if line.is_verdict)
    crashed = {a.key for a in past if a.outcome is AttemptStatus.HARNESS_FAILED and a.is_verdict}
    for name in dict.fromkeys(line.contender for line in lines):
        own = [line for line in lines if line.contender == name]
        if 0 < (judged := len({line.task for line in own if line.is_verdict})) < len(tasks):
            yield f"The rate of {name} rests on only {judged} of {counted(len(tasks), 'task')}."
        failures = [line for line in own if line.outcome is AttemptStatus.HARNESS_FAILED]
        if failed := [line for line in failures if line.is_verdict]:
            yield (
                f"The harness of {name} failed in {counted(len(failed), 'attempt')}, counted as "
                f"not solved: {failed[0].reason}"
            )
        if unstarted := [line for line in failures if not line.is_verdict]:
            yield (
                f"The harness of {name} was not started for {counted(len(unstarted), 'attempt')}, "
                f"which no rate counts: {unstarted[0].reason}"
            )
        for limit, ended in Counter(line.limit for line in own if not line.resolved).items():
            if limit:
                yield f"{limit} ended {counted(ended, 'failed attempt')} of {name}."
        if again := sum(line.key in crashed and verdicts[line.key] > 1 for line in own):
            yield f"--retry gave {name} another chance in {counted(again, 'failed attempt')}."
    if names := dict.fromkeys(
        a.contender for a in lines if a.calls and not (a.service or a.origin)
    ):
        yield (
            f"Some attempts of {listed(names)} don't record their model service. They are taken "
            "to be from the one that was set at the first `eval` after the upgrade."
        )


def _notes_on_cost(past: Sequence[AttemptRecord]) -> Iterator[str]:
    if names := dict.fromkeys(a.contender for a in past if a.assumed_cost):
        yield (
            f"No cost was named for {listed(names)}, so the budget counts a frontier model's "
            "prices for that. Set `price` in the spec, and the attempts so far get their cost too."
        )
    if names := dict.fromkeys(
        a.contender for a in past if a.cost is None and a.network == "open" and not a.calls
    ):
        yield f"No cost was named for {listed(names)}, so the budget does not bound that."
    if estimated := sum(line.estimated_cost for line in past):
        yield f"${estimated:.2f} of the cost is an estimate, for calls that gave no answer."
