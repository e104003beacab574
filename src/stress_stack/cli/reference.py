"""The tables of docs/commands.md: `python -m stress_stack.cli.reference docs/commands.md`."""

import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperArgument, TyperGroup, TyperOption

from stress_stack.cli.command_table import STAGES, TOPICS
from stress_stack.cli.main import app
from stress_stack.spec.reference import filled, table

_SHARED = ("--file", "--json", "--jobs", "--backend", "--trust")
_VALUES = {"int": "N", "float": "NUMBER", "path": "PATH", "str": "TEXT"}
_LIKE_RUN = ("orchestrate", *STAGES)


def refreshed(page: str) -> str:
    program = typer.main.get_command(app)
    assert isinstance(program, TyperGroup)
    options = {p.opts[0]: p for p in program.commands["run"].params}
    shared = [(_label(options[flag]), _meaning(options[flag])) for flag in _SHARED]
    sections = []
    for topic, names in TOPICS.items():
        rows = [row for name in names for row in _rows(name, program.commands[name], options)]
        sections.append(f"## {topic}\n\n{table(('Command', 'Option', 'Does'), rows)}")
    parts = {"shared": table(("Option", "Does"), shared), "commands": "\n".join(sections)}
    return filled(page, parts)


def _rows(name: str, command: Any, of_run: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """A row for the command, and one for each parameter that has something of its own to say."""
    summary = " ".join(command.help.split())
    if name in _LIKE_RUN:
        yield f"**`{name} [SRC]`**", "as for `run`", summary
        return
    shared = [
        p for p in command.params if p.opts[0] in _SHARED and p.help == of_run[p.opts[0]].help
    ]
    if command.params or not isinstance(command, TyperGroup):
        arguments = [_label(p).strip("`") for p in command.params if isinstance(p, TyperArgument)]
        flags = " ".join(sorted(f"`{p.opts[0]}`" for p in shared))
        # The name of `dispatch ROLE` is its argument.
        words = [name, *(word for word in arguments if not name.endswith(word))]
        yield f"**`{' '.join(words)}`**", flags, summary
    for parameter in command.params:
        if parameter not in shared and (meaning := _meaning(parameter)):
            yield "", _label(parameter), meaning
    for inner, subcommand in command.commands.items() if isinstance(command, TyperGroup) else ():
        yield from _rows(f"{name} {inner}", subcommand, of_run)


def _label(parameter: Any) -> str:
    if isinstance(parameter, TyperArgument):
        name = parameter.metavar or (parameter.name or "").upper()
        return f"`{name}`" if parameter.required or "[" in name else f"`[{name}]`"
    kind = parameter.display_type(typer.Context(TyperGroup())).strip("<>")
    kind = kind.removesuffix(" range").removeprefix("list[").removesuffix("]").lower()
    value = "" if parameter.is_flag else f" {parameter.metavar or _VALUES.get(kind, kind)}"
    return f"`{', '.join(parameter.opts)}{value}`"


def _meaning(parameter: Any) -> str:
    default = parameter.show_default
    if not isinstance(default, str):
        value = (
            parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
        )
        default = f"`{value}`" if value else ""
    sentences = [
        parameter.help,
        "Required." if parameter.required and isinstance(parameter, TyperOption) else "",
        "May be repeated." if parameter.multiple else "",
        default and f"Default: {default.removesuffix('.')}.",
    ]
    return " ".join(filter(None, sentences))


if __name__ == "__main__":
    for document in map(Path, sys.argv[1:]):
        document.write_text(refreshed(document.read_text(encoding="utf-8")), encoding="utf-8")
