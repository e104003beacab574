"""`stress-stack explain`"""

from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, Repo, SpecFile, shortened, show, table
from stress_stack.pipeline import explain as explaining
from stress_stack.pipeline.invocation import Invocation
from stress_stack.store.values import plain


def explain(
    subject: Annotated[
        str | None,
        typer.Argument(help="A stage, a gate, or a candidate's id, commit, symbol or file."),
    ] = None,
    repo: Repo = None,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:

    found = explaining.explain(Invocation(repo, file).load(), subject)
    lines = table([(step.id, step.status.value, step.reason, step.summary) for step in found.steps])
    lines += [f"    {name} = {value}" for name, value in found.inputs.items()]
    for candidate in found.dispositions:
        by = f" by {candidate.gate}" if candidate.gate else ""
        lines.append(f"{candidate.id}: {candidate.status}{by}: {candidate.reason}")
        lines += [f"    {candidate.detail}"] if candidate.detail else []
        if folder := found.evidence.get(candidate.id):
            lines.append(f"    its last runs: {shortened(Path(folder))}")
    document = {
        "steps": plain(found.steps),
        "inputs": found.inputs,
        "candidates": plain(found.dispositions),
        "evidence": found.evidence,
    }
    show(as_json, document, "\n".join(lines))
