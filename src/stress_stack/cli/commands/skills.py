"""`stress-stack skills`"""

from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, shortened, show, table
from stress_stack.workflow.agent_skills import (
    apply_installs,
    shipped_skills,
    skill_folders,
    skill_installs,
)

app = typer.Typer(no_args_is_help=True)

Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", show_default="all")]
User = Annotated[
    bool, typer.Option("--user", "--global", help="In your home, for every repository.")
]
To = Annotated[Path | None, typer.Option(metavar="DIR", help="In this folder of skills alone.")]
Plugin = Annotated[Path | None, typer.Option(metavar="DIR", help="As a plugin, with manifests.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done.")]

_DONE = {"install": "installed", "upgrade": "upgraded", "remove": "removed"}
_KEPT = {"edited": "kept, as you edited it", "yours": "kept, as it is not ours"}


@app.command("list")
def list_skills(
    user: User = False, to: To = None, plugin: Plugin = None, as_json: JsonFlag = False
) -> None:
    """Show each skill, and whether it is installed."""

    items = [
        item
        for site in skill_folders(user=user, to=to, plugin=plugin)
        for item in skill_installs(site)
    ]
    skills, rows = [], []
    for name, skill in shipped_skills().items():
        states = {str(item.site.folder): item.state for item in items if item.name == name}
        skills.append({"name": name, "description": skill.description, "installed": states})
        summary = skill.description.partition(". ")[0]
        rows.append((name, ", ".join(dict.fromkeys(states.values())), summary))
    show(as_json, {"skills": skills}, "\n".join(table(rows)))


@app.command()
def install(
    names: Names = None,
    user: User = False,
    to: To = None,
    plugin: Plugin = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Copy the skills to .agents/skills and .claude/skills. Nothing of yours is overwritten."""
    _change(names or [], user, to, plugin, dry_run, as_json, removing=False)


@app.command()
def uninstall(
    names: Names = None,
    user: User = False,
    to: To = None,
    plugin: Plugin = None,
    dry_run: DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Undo `install`. A skill that you edited stays."""
    _change(names or [], user, to, plugin, dry_run, as_json, removing=True)


def _change(
    names: list[str],
    user: bool,
    to: Path | None,
    plugin: Path | None,
    dry_run: bool,
    as_json: bool,
    *,
    removing: bool,
) -> None:

    plans = {
        site: skill_installs(site, names, removing=removing)
        for site in skill_folders(user=user, to=to, plugin=plugin)
    }
    lines, skills = [], []
    for site, items in plans.items():
        if not dry_run:
            apply_installs(site, items, removing=removing)
        outcomes: dict[str, list[str]] = {}
        for item in items:
            action = item.action(removing)
            skills.append(
                {"name": item.name, "folder": str(site.folder), "was": item.state, "action": action}
            )
            if action != "none":
                said = _KEPT.get(item.state) or (f"would {action}" if dry_run else _DONE[action])
                outcomes.setdefault(said, []).append(item.name)
        lines.append(f"{shortened(site.folder)}:{'' if outcomes else ' nothing to do.'}")
        lines += [f"  {said}: {', '.join(named)}" for said, named in outcomes.items()]
    show(as_json, {"dry_run": dry_run, "skills": skills}, "\n".join(lines))
