"""`stress-stack setup`"""

import textwrap
from dataclasses import asdict
from typing import Annotated

import typer

from stress_stack.cli.console import (
    ANSWER_IS_NO,
    JsonFlag,
    SpecFile,
    TrustFlag,
    note,
    shortened,
    show,
)
from stress_stack.spec.loader import load_nearest
from stress_stack.spec.yaml_writer import inline
from stress_stack.workflow.setup import set_up

How = Annotated[str | None, typer.Option(metavar="TEXT", help="How this surface is tested.")]


def setup(
    about: Annotated[str | None, typer.Option(metavar="TEXT", help="What the product is.")] = None,
    verify: Annotated[
        list[str] | None,
        typer.Option(metavar="COMMAND", help="A command to try.", show_default="the usual ones"),
    ] = None,
    protect: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Files that no change may touch.")
    ] = None,
    code: How = None,
    browser: How = None,
    mobile: How = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Try the commands, and leave the spec as it is.")
    ] = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:

    done = set_up(
        load_nearest(file, trust=trust),
        about=about,
        surfaces={"code": code, "browser": browser, "mobile": mobile},
        verify=verify or (),
        protect=protect or (),
        dry_run=dry_run,
        say=note,
    )
    lines = []
    for ran in done.tried:
        failed = f"FAILED  {ran.command}: {ran.problem}\n{textwrap.indent(ran.tail, ' ' * 8)}"
        lines.append(failed.rstrip() if ran.problem else f"ok      {ran.command}")
    if done.values:
        lines.append(f"{'Would set' if dry_run else 'Set'} in {shortened(done.file)}:")
        lines += [f"  {key}: {inline(value)}" for key, value in done.values.items()]
    lines += done.notes
    if done.ok and not dry_run:
        lines.append("The gate uses these once they are on the base branch, and you `trust` them.")
    show(
        as_json, {**asdict(done), "file": str(done.file), "written": not dry_run}, "\n".join(lines)
    )
    if not done.ok:
        raise typer.Exit(ANSWER_IS_NO)
