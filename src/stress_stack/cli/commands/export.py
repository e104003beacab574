"""`stress-stack export`"""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, note, note_each, show
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.tasks.export.harbor import export_harbor
from stress_stack.tasks.export.swebench import export_swebench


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
    online_setup: Annotated[
        bool,
        typer.Option("--online-setup", help="Let Harbor use the network to install an agent."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:

    if harness is Format.HARBOR:
        done = export_harbor(output, to, base_image, online_setup)
    elif online_setup:
        raise InputError("--online-setup is only for --format harbor.", "Leave it out.")
    else:
        done = export_swebench(output, to, base_image)
    note_each(done.notes)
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
    if harness is Format.HARBOR and not (online_setup or as_json):
        note("They have no network. For an agent that Harbor installs, add --online-setup.")
