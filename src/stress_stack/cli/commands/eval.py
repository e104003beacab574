"""`stress-stack eval`"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import (
    ANSWER_IS_NO,
    BAD_INPUT,
    Backend,
    Jobs,
    JsonFlag,
    SpecFile,
    TrustFlag,
    note,
    note_each,
    shortened,
    show,
    table,
)
from stress_stack.cli.progress import watching
from stress_stack.domain.prose import counted
from stress_stack.environment.private_package_index import withheld
from stress_stack.evaluation import evaluate as running
from stress_stack.evaluation.attempt_records import CONTROLS, RESULTS, AttemptStatus
from stress_stack.evaluation.evaluate import PROPOSAL
from stress_stack.evaluation.scores import GROUPINGS, ContenderScore, PairComparison
from stress_stack.evaluation.statistics import Estimate
from stress_stack.evaluation.summary import Evaluation
from stress_stack.report.report_file import refresh_report
from stress_stack.spec.loader import load_nearest
from stress_stack.spec.targets import output_of
from stress_stack.store.untrusted_paths import refuse_escape

_MOST_GROUPS = 12
_COLUMNS = {
    AttemptStatus.RESOLVED: "resolved",
    AttemptStatus.UNRESOLVED: "wrong",
    AttemptStatus.TIMED_OUT: "timed out",
    AttemptStatus.HARNESS_FAILED: "harness failed",
}


def evaluate(
    output: Annotated[
        Path | None,
        typer.Argument(metavar="[OUTPUT_DIR]", help="The tasks.", show_default="`output`"),
    ] = None,
    contender: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only these: the spec's, oracle or noop."),
    ] = None,
    task: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only these.")] = None,
    where: Annotated[str | None, typer.Option(help="Only the tasks for which this holds.")] = None,
    attempts: Annotated[int | None, typer.Option(help="For each contender and task.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="The budget in dollars.")] = None,
    network: Annotated[str | None, typer.Option(help="proxy, or open.")] = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Repeat the attempts whose harness or control failed.")
    ] = False,
    backend: Backend = None,
    jobs: Jobs = None,
    trust: TrustFlag = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """It resumes where it stopped."""

    settings = {
        "eval.where": where,
        "eval.attempts": attempts,
        "eval.max_cost": max_cost,
        "eval.network": network,
        "sandbox.backend": backend,
    }
    loaded = load_nearest(file, overrides=settings, trust=trust)
    folder = output.absolute() if output else output_of(loaded)
    refuse_escape(folder)
    note_each(withheld(loaded))
    choices = running.EvalOptions(contender or (), task or (), retry, jobs)
    with watching() as watcher:
        evaluation = running.evaluate(loaded, folder, choices, watcher)
    note_each(refresh_report(folder, None, changed=False))
    show(as_json, {**asdict(evaluation), "output": str(folder)}, scoreboard(evaluation, folder))
    if evaluation.errors:
        note("\n".join(evaluation.errors))
        raise typer.Exit(BAD_INPUT)
    if not evaluation.is_complete:
        raise typer.Exit(ANSWER_IS_NO)


def scoreboard(evaluation: Evaluation, output: Path) -> str:
    rivals = [score for score in evaluation.scores if score.contender not in CONTROLS]
    counts, proposal = evaluation.attempts, evaluation.proposal
    advice = [proposal.reason]
    if proposal.diff:
        advice += [proposal.diff.rstrip("\n"), f"That edit is in {shortened(output / PROPOSAL)}."]
    missing = f", {counts.missing} still to make" if counts.missing else ""
    paragraphs = (
        _overall(evaluation.scores),
        _breakdown(rivals),
        _pairs(evaluation.comparisons),
        advice,
        [f"Left out: {task}: {why}" for task, why in evaluation.unsound.items()],
        [f"Note: {note}" for note in evaluation.notes],
        [
            f"{counted(evaluation.tasks, 'task')}: {counted(counts.made, 'attempt')} made, "
            f"{counts.earlier} from earlier runs{missing}; ${evaluation.cost:.2f} in all. "
            f"Each is in {shortened(output / RESULTS)}."
        ],
    )
    return "\n\n".join(filter(None, map("\n".join, paragraphs)))


def _overall(scores: Sequence[ContenderScore]) -> list[str]:
    k = max((int(k) for score in scores for k in score.pass_at), default=1)
    more = [f"pass@{k}"] if k > 1 else []
    rows = [["", "solve rate (95%)", *more, *_COLUMNS.values(), "cost", "time"]]
    for score in scores:
        figures = score.overall
        rows.append(
            [
                score.contender + (" (open network)" if score.network == "open" else ""),
                _rate(figures.solve_rate),
                *(_rate(score.pass_at.get(str(k))) for _ in more),
                *(str(figures.outcomes[outcome]) for outcome in _COLUMNS),
                "-" if figures.cost is None else f"${figures.cost:.3f}",
                "-" if figures.seconds is None else f"{figures.seconds:.0f}s",
            ]
        )
    return table(rows) if scores else []


def _breakdown(scores: Sequence[ContenderScore]) -> list[str]:
    rows = [["", "", *(score.contender for score in scores)]]
    for field in GROUPINGS:
        values = sorted({value for score in scores for value in score.by[field]})
        for value in values[:_MOST_GROUPS] if len(values) > 1 else ():
            groups = (score.by[field].get(value) for score in scores)
            rows.append([field, value, *(_rate(g.solve_rate if g else None) for g in groups)])
        if len(values) > _MOST_GROUPS:
            rows.append([field, f"and {len(values) - _MOST_GROUPS} more", *("" for _ in scores)])
    return table(rows) if rows[1:] else []


def _pairs(comparisons: Sequence[PairComparison]) -> Iterator[str]:
    for pair in comparisons:
        gap = pair.difference
        yield (
            f"  {pair.better} over {pair.worse}: {gap.value * 100:+.0f} points "
            f"({gap.low * 100:+.0f} to {gap.high * 100:+.0f}) on {counted(gap.tasks, 'task')}; "
            f"p = {pair.p_value:.2g}, {'beyond luck' if pair.apart else 'not shown to differ'}"
        )


def _rate(rate: Estimate | None) -> str:
    return f"{rate.value:.0%} ({rate.low * 100:.0f}-{rate.high:.0%})" if rate else "-"
