"""`stress-stack plan`"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import (
    BAD_INPUT,
    WORK_IS_PENDING,
    JsonFlag,
    SpecFile,
    TrustFlag,
    note_each,
    show,
)
from stress_stack.pipeline import preview
from stress_stack.spec.loader import load_spec, spec_folder
from stress_stack.spec.template import refresh_schema
from stress_stack.store.values import plain

_MARKS = {"run": "+", "cached": "=", "waiting": "~"}


def plan(
    file: SpecFile = None,
    out: Annotated[Path | None, typer.Option(help="Save the plan, for `apply PLAN`.")] = None,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit with 3 if there is work to do.")
    ] = False,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """None of the repository's code runs."""

    made = preview.plan(load_spec(file, folder=spec_folder(), trust=trust))
    refresh_schema(made.spec.file)
    if out:
        made.save(out)
    note_each(made.notes)
    counts = Counter(step.action.value for step in made.steps)
    width = max(10, *(len(step.id) for step in made.steps), 0)
    lines = [f"{_MARKS[step.action]} {step.id:<{width}} {step.reason}" for step in made.steps]
    lines += [f"! {name:<{width}} {' '.join(why.split())}" for name, why in made.failures.items()]
    lines.append(f"{counts['run']} to run, {counts['waiting']} waiting, {counts['cached']} cached")
    document = {"steps": plain(made.steps), "notes": list(made.notes), "failures": made.failures}
    show(as_json, document, "\n".join(lines))
    if made.failures:
        raise typer.Exit(BAD_INPUT)
    if detailed_exitcode and made.pending:
        raise typer.Exit(WORK_IS_PENDING)
