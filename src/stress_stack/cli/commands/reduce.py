"""`stress-stack reduce`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import ANSWER_IS_NO, JsonFlag, note, show
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.hunt.generation.grammar import SHIPPED, load_grammar
from stress_stack.hunt.reduction.command import (
    OriginalInput,
    ReductionOptions,
    ReproCommand,
    reduce_to,
    size_of,
    symptom_of,
)
from stress_stack.hunt.reduction.search import ReductionBudget
from stress_stack.spec.key_types import seconds_in

_TIMEOUT = 60


def reduce(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A file or a folder.")],
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND...", help="With {file} or {dir}; else it gets stdin."),
    ] = None,
    stderr: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Its stderr must hold this.")
    ] = None,
    exit_code: Annotated[
        int | None, typer.Option(min=0, max=255, help="It must exit with this.")
    ] = None,
    signal: Annotated[str | None, typer.Option(help="It must die of this, such as SEGV.")] = None,
    hang: Annotated[
        str | None, typer.Option(metavar="TIME", help="It must still be running after this long.")
    ] = None,
    predicate: Annotated[
        bool, typer.Option("--predicate", help="It exits with 0 while the failure is there.")
    ] = False,
    timeout: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="A longer run is not the failure.", show_default="1m"),
    ] = None,
    grammar: Annotated[str | None, typer.Option(help="A Lark file, or json, toml or sql.")] = None,
    start: Annotated[str, typer.Option(help="The grammar's first rule.")] = "start",
    keep_valid: Annotated[
        bool, typer.Option("--keep-valid", help="Try only what the grammar accepts.")
    ] = False,
    syntax: Annotated[str, typer.Option(help="A tree-sitter language, auto or none.")] = "auto",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="For the result.", show_default="NAME.reduced.EXT"),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, max=1024, help="Runs at once.", show_default="cores"),
    ] = None,
    max_runs: Annotated[int | None, typer.Option(min=1, help="Stop after so many runs.")] = None,
    max_time: Annotated[str | None, typer.Option(metavar="TIME", help="Stop after this.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """The command runs on this machine, outside the sandbox. The input is never changed."""

    symptom = symptom_of(stderr, exit_code, signal, seconds_in("--hang", hang), predicate)
    limit = seconds_in("--timeout", timeout)
    if limit and symptom.hang and limit < symptom.hang:
        raise InputError("No run can outlast --hang within a shorter --timeout.", "Raise it.")
    original = OriginalInput.read(source)
    output = original.place_for_result(output)
    rules = None
    if grammar:
        rules = load_grammar(grammar if grammar in SHIPPED else Path(grammar), start)
    budget = ReductionBudget(max_runs, seconds_in("--max-time", max_time))
    method = ReductionOptions(rules, syntax, keep_valid, jobs or os.cpu_count() or 1, budget)
    trial = ReproCommand(tuple(command or ()), original, symptom.hang or limit or _TIMEOUT)
    outcome = reduce_to(output, trial, symptom, method, note)
    result = outcome.reduction
    lines = [
        f"Reduced {size_of(original.files)} to {size_of(result.files)} "
        f"in {counted(result.calls, 'run')}: {output}"
    ]
    if not result.finished:
        lines.append("The budget ran out. Reduce the result to go on.")
    if not result.size:
        lines.append("Even an empty input fails so. Check the command, or narrow it with --stderr.")
    if not outcome.repeats:
        lines.append("Run once more, the result did not fail: the failure is flaky.")
    document = {
        "output": str(output),
        "original_size": sum(map(len, original.files.values())),
        "size": result.size,
        "files": list(result.files),
        "runs": result.calls,
        "finished": result.finished,
        "repeats": outcome.repeats,
    }
    show(as_json, document, "\n".join(lines))
    if not outcome.repeats:
        raise typer.Exit(ANSWER_IS_NO)
