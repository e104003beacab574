"""The `stress-stack` program: its start, and the choice of a command."""

import gc
import io
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup

from stress_stack.cli.command_table import COMMANDS, TOPICS
from stress_stack.cli.console import BAD_INPUT, note, show
from stress_stack.domain.errors import StressStackError
from stress_stack.store.os_errors import explained
from stress_stack.version import VERSION

_M_ARENA_MAX = -8


class _LazyCommands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


@cache
def _load(name: str) -> Any:
    code = pkgutil.resolve_name(f"stress_stack.cli.commands.{COMMANDS[name].code}")
    parent = typer.Typer(add_completion=False, rich_markup_mode=None)
    if isinstance(code, typer.Typer):
        parent.add_typer(code, name=name)
    else:
        parent.command(name)(code)
    command = typer.main.get_group(parent).commands[name]
    command.help = "\n\n".join(filter(None, (COMMANDS[name].summary, command.help)))
    return command


class _Program(TyperGroup):
    """Imports only the command that is run, and lists the commands by topic."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = cast("Any", _LazyCommands())

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for topic, commands in TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([(name.ljust(width), c.summary) for name, c in commands.items()])


app = typer.Typer(
    cls=_Program,
    help="Compile a repository into a reproducible environment and validated tasks. "
    "Start with `init`, `plan` and `apply`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"stress-stack {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    _use_utf8()
    # A job's time limit should stop the sandboxes as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _tune_memory()
    _show_notices()
    try:
        app(prog_name="stress-stack")
    except StressStackError as error:
        _fail(error.cause, error.cure, **error.details)
    except OSError as error:
        _fail(*explained(error).args)
    finally:
        gc.freeze()  # spares the collection at exit


def _fail(cause: str, cure: str, **details: object) -> None:
    note(f"{cause}\n{cure}".strip())
    show("--json" in sys.argv, {"error": cause, "cure": cure, **details}, "")
    sys.exit(BAD_INPUT)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def _show_notices() -> None:
    """Long work that belongs to no step, such as installing a toolchain, says so in a log."""
    logger = logging.getLogger("stress_stack")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Notices())


def _use_utf8() -> None:
    """Names and text are UTF-8 here, as in git and in the sandbox, whatever the locale says.

    Python fixes its encodings as it starts, so this may start it again.
    """
    # The option is how the second start knows itself. A variable would reach the user's commands.
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        with suppress(OSError):
            os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # PYTHONIOENCODING may still name an encoding that lacks a character.
    if isinstance(sys.stdout, io.TextIOWrapper) and (
        sys.stdout.errors == "strict" or sys.stdout.encoding != "utf-8"
    ):
        sys.stdout.reconfigure(errors="backslashreplace")


def _tune_memory() -> None:
    """Call before any thread starts. A program that imports the library is left as it is."""
    # Importing and parsing make many objects and little garbage.
    gc.set_threshold(200_000)
    if sys.platform == "linux":
        # glibc gives each thread a heap, so what one stage freed would be of no use to the next.
        with suppress(ImportError, OSError, AttributeError):  # no ctypes, or another libc
            import ctypes

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
