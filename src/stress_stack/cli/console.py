"""What every command shares: its common options, and how it prints."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.domain.errors import StoreError
from stress_stack.domain.prose import printable
from stress_stack.store.os_errors import is_full_disk

FORMAT_VERSION = 1
ANSWER_IS_NO = 1
BAD_INPUT = 2
WORK_IS_PENDING = 3

JsonFlag = Annotated[
    bool, typer.Option("--json", help="Print one JSON document; progress goes to stderr.")
]
SpecFile = Annotated[
    Path | None, typer.Option("--file", "-f", help="The spec to read.", show_default="stress.yaml")
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=1024, help="Sandboxes at once.", show_default="cores"),
]
Force = Annotated[
    list[str] | None, typer.Option(metavar="STAGE", help="Run this stage anew, cached or not.")
]
Source = Annotated[
    str | None,
    typer.Argument(metavar="[SRC]", help="A repository's path or URL.", show_default="target.repo"),
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="The output folder.")]
OutputFolder = Annotated[
    Path | None,
    typer.Argument(metavar="[OUTPUT_DIR]", help="What `apply` wrote.", show_default="`output`"),
]
Backend = Annotated[str | None, typer.Option(help="auto, docker or bubblewrap.")]
Repo = Annotated[str | None, typer.Option(metavar="SRC", help="What `run` was given.")]
TrustFlag = Annotated[
    bool, typer.Option("--trust", help="Allow this once what `stress-stack trust` would. For CI.")
]
BaseOption = Annotated[
    str | None,
    typer.Option(metavar="REF", help="The base branch.", show_default="the default branch"),
]
HistoryLimit = Annotated[int | None, typer.Option(help="The most history candidates to validate.")]
ExcisionLimit = Annotated[
    int | None, typer.Option(help="The most excision candidates to validate.")
]


def show(as_json: bool, document: Mapping[str, object], text: str) -> None:
    """Print a command's result, for a program or for a person."""
    if as_json:
        _print(json.dumps({"format_version": FORMAT_VERSION, **document}, indent=2))
    elif text:
        _print(printable(text))


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        if not is_full_disk(error):
            raise
        # Or else the error's own document, and the flush at exit, would fail in turn.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise StoreError(
            f"{error.strerror}: standard output", "Send it elsewhere, or free some space there."
        ) from None


def note(text: str) -> None:
    sys.stderr.write(printable(text) + "\n")
    sys.stderr.flush()


def note_each(texts: Iterable[str]) -> None:
    for text in texts:
        note(f"Note: {text}")


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def shortened(path: Path) -> Path:
    """Relative to the current folder, if it is inside that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
