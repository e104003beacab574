"""`stress-stack eval`"""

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
    show,
)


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
    """Score agents on the tasks, and propose a routing. It resumes where it stopped."""
    from dataclasses import asdict

    from stress_stack.cli.progress import watching
    from stress_stack.cli.scoreboard import scoreboard
    from stress_stack.environment.private_index import withheld
    from stress_stack.evaluation import running
    from stress_stack.report.writing import refresh_report
    from stress_stack.spec.nearest import load_nearest
    from stress_stack.spec.places import output_of
    from stress_stack.store.committed import refuse_escape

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
    for text in withheld(loaded):
        note(f"Note: {text}")
    choices = running.Choices(contender or (), task or (), retry, jobs)
    with watching() as watcher:
        evaluation = running.evaluate(loaded, folder, choices, watcher)
    for text in refresh_report(folder, None, changed=False):
        note(f"Note: {text}")
    show(as_json, {**asdict(evaluation), "output": str(folder)}, scoreboard(evaluation, folder))
    if evaluation.errors:
        note("\n".join(evaluation.errors))
        raise typer.Exit(BAD_INPUT)
    if not evaluation.is_complete:
        raise typer.Exit(ANSWER_IS_NO)
