"""`stress-stack export`"""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, note, show
from stress_stack.domain.prose import counted


class Format(StrEnum):
    HARBOR = "harbor"
    SWEBENCH = "swebench"


def export(
    output: Annotated[Path, typer.Argument(metavar="OUTPUT_DIR", help="An output folder.")],
    harness: Annotated[Format, typer.Option("--format", help="The harness to write for.")],
    to: Annotated[
        Path, typer.Option(help="A folder; for swebench, that or a .jsonl or .json file.")
    ],
    base_image: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="Build on this image.", show_default="each task's own"),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write the tasks for another harness."""
    from stress_stack.tasks.export import writing

    write = writing.export_harbor if harness is Format.HARBOR else writing.export_swebench
    done = write(output, to, base_image)
    for text in done.notes:
        note(f"Note: {text}")
    dataset = shlex.quote(str(done.dataset))
    if done.build_script:
        check = [
            f"sh {shlex.quote(str(done.build_script))}",
            f"python -m swebench.harness.run_evaluation -d {dataset} -p gold -id gold",
        ]
    else:
        check = [f"harbor run -p {dataset} -a oracle"]
    summary = (
        f"{counted(len(done.tasks), 'task')} written to {done.dataset}. To run the references:"
    )
    document = {
        "format": harness.value,
        "path": str(done.dataset),
        "build_script": str(done.build_script) if done.build_script else None,
        "tasks": list(done.tasks),
        "notes": list(done.notes),
    }
    show(as_json, document, "\n  ".join([summary, *check]))
