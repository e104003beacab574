"""`stress-stack eval`"""

from collections.abc import Mapping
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
)
from stress_stack.cli.progress import watching
from stress_stack.cli.scoreboard import scoreboard
from stress_stack.domain.errors import InputError
from stress_stack.environment.private_package_index import withheld
from stress_stack.evaluation import evaluate as running
from stress_stack.evaluation.attempt_records import RESULTS
from stress_stack.evaluation.run_summary import PROPOSAL
from stress_stack.evaluation.summary import Evaluation
from stress_stack.evaluation.task_choice import output_folders
from stress_stack.report.report_file import refresh_comparison, refresh_report
from stress_stack.spec.loader import load_nearest
from stress_stack.spec.targets import output_of


def evaluate(
    output: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[OUTPUT_DIR]...",
            help="The tasks: one folder, several, or one that holds several.",
            show_default="`output`",
        ),
    ] = None,
    contender: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only these: the spec's, imported ones, oracle or noop."),
    ] = None,
    task: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only these.")] = None,
    where: Annotated[str | None, typer.Option(help="Only the tasks for which this holds.")] = None,
    attempts: Annotated[int | None, typer.Option(help="For each contender and task.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="The budget in dollars.")] = None,
    network: Annotated[str | None, typer.Option(help="proxy, or open.")] = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Repeat the attempts whose harness or control failed.")
    ] = False,
    imports: Annotated[
        list[Path] | None,
        typer.Option(
            "--import",
            metavar="PATH",
            help="Add a Harbor job or SWE-bench predictions as attempts, and make none.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it may cost, and what it can detect.")
    ] = False,
    to: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Where to write the report on several folders.",
            show_default="the one that holds them",
        ),
    ] = None,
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
    given = output or [output_of(loaded)]
    outputs = output_folders(given)
    if to and len(outputs) == 1:
        raise InputError("--to is for a comparison of several folders.", "Leave it out.")
    if imports and dry_run:
        raise InputError("--import spends nothing, so it has no --dry-run.", "Leave one out.")
    home = to or (given[0] if len(given) == 1 and len(outputs) > 1 else None)
    home = home and home.absolute()
    note_each(withheld(loaded))
    options = running.EvalOptions(contender or (), task or (), retry, jobs, imports or (), home)
    with watching() as watcher:
        if dry_run:
            forecast = running.forecast_of(loaded, outputs, options, watcher)
        else:
            summary = running.evaluate(loaded, outputs, options, watcher)
    if dry_run:
        show(as_json, asdict(forecast), "\n".join(forecast.lines))
        return
    for folder in outputs.values():
        note_each(refresh_report(folder, None, changed=False))
    if home:
        note_each(refresh_comparison(home, outputs))
    _show(summary, outputs, home, as_json)


def _show(
    evaluation: Evaluation, outputs: Mapping[str, Path], home: Path | None, as_json: bool
) -> None:
    kept, first = outputs.get("", home), next(iter(outputs.values()))
    advice = evaluation.proposal.diff.splitlines()
    if advice and kept:
        advice.append(f"That edit is in {shortened(kept / PROPOSAL)}.")
    if "" in outputs:
        whereabouts = f"Each is in {shortened(first / RESULTS)}."
    elif home:
        whereabouts = f"The report on all is in {shortened(home)}."
    else:
        whereabouts = "Each folder has its own report. For one on all, add --to FOLDER."
    places = {"output": str(kept or first), "outputs": list(map(str, outputs.values()))}
    show(as_json, asdict(evaluation) | places, scoreboard(evaluation, advice, whereabouts))
    if evaluation.errors:
        note("\n".join(evaluation.errors))
        raise typer.Exit(BAD_INPUT)
    if not evaluation.is_complete:
        raise typer.Exit(ANSWER_IS_NO)
