"""The `stress-stack` program."""

import gc
import signal
import sys
from copy import copy
from typing import Annotated

import typer

from stress_stack.cli.commands import (
    apply,
    cache,
    configure,
    detect,
    dispatch,
    doctor,
    evaluate,
    evidence,
    explain,
    export,
    gate,
    grade,
    hunt,
    init,
    lessons,
    plan,
    pull,
    query,
    reduce,
    run,
    setup,
    skills,
    spec,
    trust,
    verify,
    views,
    work,
)
from stress_stack.cli.console import BAD_INPUT, note, show
from stress_stack.cli.encoding import use_utf8
from stress_stack.cli.memory import tune_memory
from stress_stack.cli.topics import Program
from stress_stack.domain.errors import StressStackError

app = typer.Typer(
    cls=Program,
    help="Compile a repository into a reproducible environment and validated tasks. "
    "Start with `init`, `plan` and `apply`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(init.init, plan.plan, apply.apply, run.run, explain.explain, detect.detect),
    *(grade.grade, verify.verify, export.export, views.report, views.ui),
    *(hunt.hunt, reduce.reduce, setup.setup, gate.preflight, gate.gate),
    *(doctor.doctor, configure.configure, trust.trust),
):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.command("orchestrate", help="The same as `run`.")(run.run)
app.add_typer(spec.app, name="spec")
app.add_typer(query.app, name="query")
app.add_typer(dispatch.app, name="dispatch")
app.add_typer(work.app, name="work")
app.add_typer(evidence.app, name="evidence")
app.add_typer(pull.app, name="pr")
app.add_typer(lessons.app, name="lessons")
app.add_typer(skills.app, name="skills")
app.add_typer(cache.app, name="cache")
for stage, job in run.STAGES.items():
    app.command(stage, help=f"{job[0].upper()}{job[1:]}.")(run.run)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stress-stack {version('stress-stack')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    use_utf8()
    # A job's time limit should stop the sandboxes as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tune_memory()
    try:
        _narrowed(sys.argv[1:2])(prog_name="stress-stack")
    except StressStackError as error:
        _fail(error.cause, error.cure)
    except OSError as error:
        from stress_stack.store.disks import explained

        _fail(*explained(error).args)
    finally:
        gc.freeze()  # spares the collection at exit


def _narrowed(words: list[str]) -> typer.Typer:
    """Typer builds every command before it runs one."""
    narrow = copy(app)
    narrow.registered_groups = []
    narrow.registered_commands = [
        command
        for command in app.registered_commands
        if (command.name or getattr(command.callback, "__name__", "")) in words
    ]
    return narrow if narrow.registered_commands else app


def _fail(cause: str, cure: str) -> None:
    note(f"{cause}\n{cure}".strip())
    show("--json" in sys.argv, {"error": cause, "cure": cure}, "")
    sys.exit(BAD_INPUT)
