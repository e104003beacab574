"""Running `apply` for a command, and printing its closing summary."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import typer

from stress_stack.cli.console import ANSWER_IS_NO, BAD_INPUT, note, shortened, show, table
from stress_stack.cli.progress import watching
from stress_stack.domain.prose import counted
from stress_stack.pipeline.apply import Applied, StepCounts, apply
from stress_stack.pipeline.multi_target import Batch, TargetResult, apply_each
from stress_stack.pipeline.preview import Plan
from stress_stack.report.paths import ResultPaths
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.values import plain
from stress_stack.tasks.candidate import CandidateStatus
from stress_stack.tasks.select import Funnel, Selection

_MOST_TASKS = 30
_MOST_REASONS = 6


def apply_and_report(
    what: LoadedSpec | Plan,
    as_json: bool,
    jobs: int | None,
    force: Sequence[str] | None,
    stages: Collection[str] = (),
) -> None:
    forced = [name.strip() for given in force or () for name in given.split(",")]
    if (what.spec if isinstance(what, Plan) else what).spec.targets:
        with _resumable(), watching() as watcher:
            batch = apply_each(what, jobs, forced, stages, watcher)
        _report_batch(batch, as_json)
        return
    with _resumable(), watching() as watcher:
        applied = apply(what, jobs=jobs, force=forced, stages=stages, watcher=watcher)
    selection = applied.selection
    document = {
        "steps": plain(applied.steps),
        "tasks": len(applied.tasks),
        "task_ids": list(applied.tasks),
        "output": applied.output and str(applied.output),
        "backend": applied.record.backend,
        "stages": {step.id: step.summary for step in applied.record.steps if step.id == step.stage},
        "tests": plain(applied.tests),
        "funnel": plain(selection and selection.funnel),
        "unmet": plain(selection.shortfalls if selection else ()),
        "notes": list(applied.notes),
    }
    show(as_json, document, "\n\n".join(_paragraphs(applied)))
    if not applied.ok:
        raise typer.Exit(ANSWER_IS_NO)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        note("Interrupted. What had finished is kept: run it again to go on.")
        raise


def _paragraphs(applied: Applied) -> Iterator[str]:
    if selection := applied.selection:
        where = f" in {shortened(applied.output)}" if applied.output else " selected"
        yield "\n".join([f"{counted(len(selection.tasks), 'task')}{where}", *_tasks(selection)])
        yield "\n".join(_losses(selection.funnel))
        if selection.shortfalls:
            yield "\n".join(_unmet(selection))
    if applied.notes:
        yield "\n".join(f"Note: {note}" for note in applied.notes)
    if applied.output and (report := ResultPaths(applied.output).report).is_file():
        yield f"The report is {shortened(report)}; `stress-stack ui` serves it live."
    steps, record = applied.steps, applied.record
    yield f"{steps.ran} ran, {steps.cached} cached, in {record.seconds:.1f}s on {record.backend}"


def _tasks(selection: Selection) -> list[str]:
    rows = []
    for task in selection.tasks[:_MOST_TASKS]:
        candidate, strength = task.candidate, task.proof.sample.strength
        measured = "" if strength is None else f"strength {strength:.2f}"
        size = counted(candidate.size.lines, "line")
        remark = "can be hard-coded" if task.proof.is_hard_codable else ""
        rows.append((candidate.id, candidate.module, size, candidate.difficulty, measured, remark))
    more = len(selection.tasks) - _MOST_TASKS
    return table(rows) + ([f"  and {more:,} more"] if more > 0 else [])


def _losses(funnel: Funnel) -> Iterator[str]:
    yield (
        f"{funnel.examined:,} commits and functions examined, {funnel.candidates:,} ranked, "
        f"{funnel.tried:,} tried. Where the others fell (`stress-stack explain` has each):"
    )
    rows = []
    for status in (
        CandidateStatus.SPARE,
        CandidateStatus.REJECTED,
        CandidateStatus.ERRORED,
        CandidateStatus.UNTRIED,
        CandidateStatus.DROPPED,
    ):
        counts: Counter[tuple[str, str]] = Counter()
        for loss in funnel.losses:
            if loss.status is status:
                place = (
                    f"{loss.source} mining" if status is CandidateStatus.DROPPED else status.value
                )
                counts[loss.gate or place, loss.reason] += loss.count
        shown = counts.most_common(_MOST_REASONS if status is CandidateStatus.DROPPED else None)
        rows += [(f"{count:>5,}", *why) for why, count in shown]
        if rest := counts.total() - sum(count for _, count in shown):
            rows.append((f"{rest:>5,}", "mining", "other reasons"))
    yield from table(rows)


def _unmet(selection: Selection) -> Iterator[str]:
    for shortfall in selection.shortfalls:
        kind = "Quota" if shortfall.required else "Preference"
        yield f"{kind} not met: {shortfall.rule}; {shortfall.found}."
    if not selection.meets_requirements:
        yield "For more candidates, raise the limits or add a source in stages.mine."
    else:
        yield "That is no failure. The preferences are in quotas.prefer."


def _report_batch(batch: Batch, as_json: bool) -> None:
    outcomes = [run.outcome for run in batch.runs]
    counts = [run.steps for run in batch.runs]
    steps = StepCounts(
        sum(c.ran for c in counts), sum(c.cached for c in counts), sum(c.failed for c in counts)
    )
    tasks = sum(len(outcome.task_ids) for outcome in outcomes)
    statuses = Counter(outcome.status for outcome in outcomes)
    notes = [f"{run.outcome.name}: {note}" for run in batch.runs for note in run.notes]
    document = {
        "steps": plain(steps),
        "tasks": tasks,
        "output": str(batch.output),
        "targets": plain(outcomes),
        "notes": notes,
    }
    shares = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    rows = [
        (o.name, o.status, counted(len(o.task_ids), "task"), " ".join(_remarks(o)))
        for o in outcomes
    ]
    title = f"{counted(tasks, 'task')} in {shortened(batch.output)}, "
    title += f"from {counted(len(outcomes), 'target')}: {shares}"
    paragraphs = (
        "\n".join([title, *table(rows)]),
        "\n".join(f"Note: {note}" for note in notes),
        f"{steps.ran} ran, {steps.cached} cached",
    )
    show(as_json, document, "\n\n".join(filter(None, paragraphs)))
    if statuses["failed"] or statuses["short"]:
        raise typer.Exit(BAD_INPUT if statuses["failed"] else ANSWER_IS_NO)


def _remarks(outcome: TargetResult) -> Iterator[str]:
    if outcome.error:
        yield outcome.error.partition("\n")[0]
    yield from (f"Quota not met: {s.rule}; {s.found}." for s in outcome.unmet if s.required)
