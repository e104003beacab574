"""`stress-stack verify`"""

from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import (
    ANSWER_IS_NO,
    Backend,
    Jobs,
    JsonFlag,
    SpecFile,
    TrustFlag,
    note_each,
    show,
)
from stress_stack.cli.progress import watching
from stress_stack.environment.private_package_index import withheld
from stress_stack.spec.loader import load_spec, spec_folder
from stress_stack.store.values import plain
from stress_stack.tasks import verify as verification


def verify(
    output: Annotated[Path, typer.Argument(metavar="OUTPUT_DIR", help="An output folder.")],
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Runs of each reference.")] = 1,
    backend: Backend = None,
    jobs: Jobs = None,
    trust: TrustFlag = False,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:

    overrides = {"sandbox.backend": backend}
    spec = load_spec(file, folder=spec_folder(), overrides=overrides, trust=trust)
    note_each(withheld(spec))
    with watching() as watcher:
        found = verification.verify(output, spec, jobs, repeats, watcher)
    lines = [f"altered: {change}" for change in found.altered]
    lines += [f"{t.id} has rotted: {t.reason}" for t in found.tasks if t.status == "rotted"]
    sound = sum(task.status == "sound" for task in found.tasks)
    lines.append(f"{sound} of {len(found.tasks)} tasks are sound")
    document = {"ok": found.ok, "altered": list(found.altered), "tasks": plain(found.tasks)}
    show(as_json, document, "\n".join(lines))
    if not found.ok:
        raise typer.Exit(ANSWER_IS_NO)
