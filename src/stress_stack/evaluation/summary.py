"""evaluation.json: the figures of the attempts that count for the tasks as they are now."""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted, listed
from stress_stack.evaluation.exam import Exam
from stress_stack.evaluation.proposal import Proposal
from stress_stack.evaluation.results import (
    CONTROLS,
    FORMAT_VERSION,
    ORACLE,
    RESULTS,
    Attempt,
    Outcome,
    attempts_in,
)
from stress_stack.evaluation.scores import Comparison, Score, comparisons_of, scores_of
from stress_stack.store.objects import Objects
from stress_stack.store.values import encode
from stress_stack.tasks.task import INDEX, TASKS, load_index, load_task, read_document

SUMMARY = "evaluation.json"
_UNPROPOSED = Proposal(None, "Run `stress-stack eval` for a proposal that rests on these figures.")


@dataclass(frozen=True)
class Counts:
    made: int
    """By this run."""
    earlier: int
    missing: int
    """Not made, or ended by an error. The next run takes them up."""


@dataclass(frozen=True)
class Evaluation:
    format_version: int
    tasks: int
    attempts: Counts
    cost: float
    """Of all runs so far, for these contenders and tasks."""
    scores: tuple[Score, ...]
    comparisons: tuple[Comparison, ...]
    proposal: Proposal
    unsound: dict[str, str]
    """The tasks on which a control went wrong, with how. No contender's figures count them."""
    errors: tuple[str, ...]
    notes: tuple[str, ...]
    setups: dict[str, str] = field(default_factory=dict)
    """For each contender, the setup whose attempts count."""
    tasks_digest: str = ""
    """Of all the folder's tasks, as they were then."""

    @property
    def is_complete(self) -> bool:
        """A harness that has never worked is a fault to mend, though it has a rate."""
        verdicts = (Outcome.RESOLVED, Outcome.UNRESOLVED, Outcome.TIMED_OUT)
        worked = all(any(s.overall.outcomes[o] for o in verdicts) for s in self.scores)
        return worked and not self.attempts.missing and not self.unsound


def current_summary(path: Path) -> Evaluation:
    """The stored summary, or else its contenders' figures on the tasks that are still the same."""
    output, stored = path.parent, read_document(path, Evaluation)
    summary = stored
    if not _is_current(path, stored):
        history = attempts_in(output)
        setups = stored.setups or _setups_behind(stored, history)
        # A compact task's input has to be put together, and a view writes to no store.
        with tempfile.TemporaryDirectory() as scratch:
            lines = standing(output, Objects(Path(scratch)), history, setups)
        summary = summed_up(output, lines, history, setups)
        if (summary.scores, summary.comparisons) == (stored.scores, stored.comparisons):
            summary = replace(summary, proposal=stored.proposal)
    if (unscored := len(_manifests(output)) - summary.tasks) > 0:
        note = f"There are no scores for {counted(unscored, 'task')}: new, changed or not chosen."
        summary = replace(summary, notes=(note, *summary.notes))
    return summary


def standing(
    output: Path,
    objects: Objects,
    history: Sequence[Attempt],
    setups: Mapping[str, str],
    known: Iterable[Exam] = (),
) -> list[Attempt]:
    """The attempts that count, by contender and task. `known` spares reading those tasks again."""
    lines = [line for line in history if setups.get(line.contender) == line.setup]
    exams, positions = {exam.id: exam for exam in known}, _positions(_manifests(output))
    for name in ({line.task for line in lines} & positions.keys()) - exams.keys():
        # Of a task that was damaged or altered, nothing says that it is the one attempted.
        with suppress(InputError):
            exam = Exam(load_task(output / TASKS / name), objects)
            if exam.digest:
                exams[name] = exam
    order = _positions(setups)
    return sorted(
        latest_of(lines, exams.values()),
        key=lambda line: (order[line.contender], positions.get(line.task, -1), line.attempt),
    )


def latest_of(history: Iterable[Attempt], exams: Iterable[Exam]) -> list[Attempt]:
    """The last line of each attempt at these tasks, grouped as the task now is."""
    by_id, latest = {exam.id: exam for exam in exams}, {}
    for line in history:
        if (exam := by_id.get(line.task)) and exam.is_task_of(line):
            task = exam.task.record
            latest[line.slot] = replace(
                line, source=task.source, difficulty=task.difficulty, module=task.module
            )
    return list(latest.values())


def summed_up(
    output: Path,
    lines: Sequence[Attempt],
    history: Sequence[Attempt],
    setups: Mapping[str, str],
    unsound: Mapping[str, str] | None = None,
) -> Evaluation:
    """The figures of `lines`, with no proposal. `history` also has the lines that they replaced."""
    faults = {line.task: fault for line in reversed(lines) if (fault := fault_in(line))}
    faults = dict(sorted({**faults, **(unsound or {})}.items()))
    slots = {line.slot for line in lines}
    past = [line for line in history if line.slot in slots]
    sound = [line for line in lines if line.contender in CONTROLS or line.task not in faults]
    rivals = [line for line in sound if line.contender not in CONTROLS]
    missing = sum(line.outcome is Outcome.ERROR for line in sound)
    return Evaluation(
        FORMAT_VERSION,
        len({line.task for line in lines}),
        Counts(0, len(sound) - missing, missing),
        round(sum(line.cost or 0 for line in past), 6),
        tuple(scores_of(sound)),
        tuple(comparisons_of(rivals)),
        _UNPROPOSED,
        faults,
        (),
        (*_notes_on_rates(rivals, past), *_notes_on_cost(past)),
        dict(setups),
        _tasks_digest(output),
    )


def fault_in(line: Attempt) -> str:
    """How it went wrong, if it is a control's attempt that did."""
    is_judged = line.contender in CONTROLS and line.outcome is not Outcome.ERROR
    if is_judged and line.resolved != (line.contender == ORACLE):
        return f"{line.contender} is {line.outcome.replace('_', ' ')}: {line.reason}"
    return ""


def _is_current(path: Path, stored: Evaluation) -> bool:
    output, index = path.parent, path.with_name(INDEX)
    if stored.tasks_digest or (output / RESULTS).is_file():
        return stored.tasks_digest == _tasks_digest(output)
    # A summary of 0.1 does not name its tasks. Without its attempts, only its age can tell.
    return index.is_file() and index.stat().st_mtime_ns <= path.stat().st_mtime_ns


def _setups_behind(stored: Evaluation, history: Sequence[Attempt]) -> dict[str, str]:
    """A summary of 0.1 does not name them."""
    last = {(a.contender, a.harness, a.model, a.network): a.setup for a in history}
    whose = ((s.contender, s.harness, s.model, s.network) for s in stored.scores)
    return {who[0]: last[who] for who in whose if who in last}


def _manifests(output: Path) -> dict[str, str]:
    entries = load_index(output).tasks if (output / INDEX).is_file() else ()
    return {entry.id: entry.manifest for entry in entries}


def _tasks_digest(output: Path) -> str:
    return hashlib.sha256(encode(sorted(_manifests(output).items()))).hexdigest()[:12]


def _positions(names: Iterable[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def _notes_on_rates(lines: Sequence[Attempt], past: Sequence[Attempt]) -> Iterator[str]:
    if online := dict.fromkeys(line.contender for line in lines if line.network == "open"):
        yield f"The network was open to {listed(online)}, who could have fetched the answers."
    tasks = {line.task for line in lines}
    verdicts = Counter(line.slot for line in past if line.is_verdict)
    crashed = {a.slot for a in past if a.outcome is Outcome.HARNESS_FAILED and a.is_verdict}
    for name in dict.fromkeys(line.contender for line in lines):
        own = [line for line in lines if line.contender == name]
        if 0 < (judged := len({line.task for line in own if line.is_verdict})) < len(tasks):
            yield f"The rate of {name} rests on only {judged} of {counted(len(tasks), 'task')}."
        failures = [line for line in own if line.outcome is Outcome.HARNESS_FAILED]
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
        if again := sum(line.slot in crashed and verdicts[line.slot] > 1 for line in own):
            yield f"--retry gave {name} another chance in {counted(again, 'failed attempt')}."
    if names := dict.fromkeys(a.contender for a in lines if a.calls and a.service is None):
        yield (
            f"Some attempts of {listed(names)} don't record their model service. They are taken "
            "to be from the one that was set at the first `eval` after the upgrade."
        )


def _notes_on_cost(past: Sequence[Attempt]) -> Iterator[str]:
    unpriced = (a.contender for a in past if a.cost is None and (a.calls or a.network == "open"))
    if names := dict.fromkeys(unpriced):
        yield f"No cost was named for {listed(names)}, so the budget does not bound that."
    if estimated := sum(line.estimated_cost for line in past):
        yield f"${estimated:.2f} of the cost is an estimate, for calls that gave no answer."
