"""`stress-stack cache`"""

from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, Repo, SpecFile, show, table
from stress_stack.cli.progress import watching
from stress_stack.domain.errors import InputError
from stress_stack.pipeline import cache_pruning
from stress_stack.pipeline.cache_pruning import CacheUsage, measure
from stress_stack.pipeline.invocation import Invocation
from stress_stack.spec.key_types import seconds_in
from stress_stack.store.values import plain

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def cache(
    context: typer.Context, repo: Repo = None, file: SpecFile = None, as_json: JsonFlag = False
) -> None:

    if context.invoked_subcommand is None:
        _show(measure(Invocation(repo, file).load()), "in all", as_json)
    elif repo or file or as_json:
        raise InputError(f"Put the options after `{context.invoked_subcommand}`.")


@app.command()
def prune(
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="Remove what was last used before, such as 12h.")
    ] = "30d",
    everything: Annotated[bool, typer.Option("--all", help="Whatever its age.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    repo: Repo = None,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove what has not been used lately. It waits for runs, and leaves output folders alone."""

    seconds = seconds_in("--older-than", None if everything else older_than, most_days=3650) or 0
    with watching() as watcher:
        parts = cache_pruning.prune(Invocation(repo, file).load(), seconds, dry_run, watcher)
    _show(parts, "would be freed" if dry_run else "freed", as_json)


def _show(parts: list[CacheUsage], ending: str, as_json: bool) -> None:

    lines = []
    for place in dict.fromkeys(part.place for part in parts):
        here = (part for part in parts if part.place == place)
        lines += [place, *table([(p.kind, f"{p.entries:>7,}", _size(p.bytes)) for p in here])]
    total = sum(part.bytes for part in parts)
    lines.append(f"{_size(total).strip()} {ending}")
    show(as_json, {"bytes": total, "parts": plain(parts)}, "\n".join(lines))


def _size(count: int) -> str:
    return f"{count / 2**20:>9,.1f} MiB"
