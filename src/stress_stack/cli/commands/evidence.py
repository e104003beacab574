"""`stress-stack evidence`"""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from stress_stack.agents.checkout import open_checkout
from stress_stack.cli.console import BaseOption, JsonFlag, note, show, table
from stress_stack.domain.prose import counted
from stress_stack.domain.text import decode
from stress_stack.store.worktrees import snapshot
from stress_stack.workflow.base_branch import find_base
from stress_stack.workflow.merge_gate.evidence import (
    all_evidence,
    clear_evidence,
    current_evidence,
    record_evidence,
)
from stress_stack.workflow.merge_gate.rules import load_even_if_broken

app = typer.Typer(no_args_is_help=True)


class Side(StrEnum):
    BEFORE = "before"
    AFTER = "after"


@app.command()
def add(
    side: Annotated[Side, typer.Argument(help="before or after.", case_sensitive=False)],
    file: Annotated[
        Path | None,
        typer.Argument(help="A screenshot, a GIF, a Mermaid diagram, a log or the like."),
    ] = None,
    run: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run this, and keep what it prints.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="What you saw, in words.")] = None,
    name: Annotated[
        str, typer.Option(help="Pairs a before with its after.", show_default="the file or command")
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """Record one piece. An `after` counts only until the checkout's files change."""

    root = open_checkout(Path.cwd()).root
    if run:
        note(f"running {run}")
    which: Literal["before", "after"] = "before" if side is Side.BEFORE else "after"
    spec = load_even_if_broken(None, trust=False).spec
    item = record_evidence(
        root, which, spec, name=name, file=file, text=text, command=run, folder=Path.cwd()
    )
    output = decode(Path(item.file).read_bytes()) if run else ""
    show(as_json, asdict(item), f"{output}Recorded {side}: {item.name}")


@app.command("list")
def list_all(base: BaseOption = None, as_json: JsonFlag = False) -> None:
    """Show each piece, and whether it counts for the change as it stands."""

    root = open_checkout(Path.cwd()).root
    items, current = (
        all_evidence(root),
        current_evidence(root, find_base(root, base), snapshot(root)),
    )
    rows = [(e.side, "current" if e in current else "stale", e.branch or "", e.name) for e in items]
    document = {"evidence": [{**asdict(item), "current": item in current} for item in items]}
    show(as_json, document, "\n".join(table(rows)) or "No evidence is recorded.")


@app.command()
def clear(as_json: JsonFlag = False) -> None:
    """Forget all of this checkout's evidence."""

    count = clear_evidence(open_checkout(Path.cwd()).root)
    show(as_json, {"removed": count}, f"Removed {counted(count, 'piece')} of evidence.")
