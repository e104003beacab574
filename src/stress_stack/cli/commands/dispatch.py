"""`stress-stack dispatch`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from stress_stack.cli.console import JsonFlag, SpecFile, TrustFlag, note, show
from stress_stack.domain.errors import InputError, StressStackError

_ERROR = 1
_SEND = "ROLE"
# With how many words each takes.
_SHARED_OPTIONS = {"--json": 1, "--trust": 1, "-f": 2, "--file": 2}


@contextmanager
def _errors_are_status_1() -> Iterator[None]:
    """Elsewhere bad input is status 2, which here means that the time ran out."""
    try:
        yield
    except (StressStackError, OSError) as error:
        from stress_stack.store.disks import explained

        cause, cure = (explained(error) if isinstance(error, OSError) else error).args
        note(f"{cause}\n{cure}".strip())
        show("--json" in sys.argv, {"status": _ERROR, "error": cause, "cure": cure}, "")
        raise typer.Exit(_ERROR) from None
    except Exception as error:
        # By its members, as typer has moved the class of its usage errors between releases.
        if hasattr(error, "format_message"):
            vars(error)["exit_code"] = _ERROR
        raise


class _RoleOrCommand(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        at = 0
        while args[at:] and args[at] in _SHARED_OPTIONS:
            at += _SHARED_OPTIONS[args[at]]
        if args[at:] and args[at] in self.commands:
            args = [args[at], *args[:at], *args[at + 1 :]]
        elif args and args[0] not in ("-h", "--help"):
            args = [_SEND, *args]
        with _errors_are_status_1():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _errors_are_status_1():
            return super().invoke(ctx)


class _Send(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """The command's own name stands for its argument."""
        return ["--brief FILE", "[--report FILE]", "[OPTIONS]"]


app = typer.Typer(
    cls=_RoleOrCommand,
    no_args_is_help=True,
    help="Send a brief to a role: dispatch ROLE --brief FILE --report FILE. "
    "`dispatch ROLE --help` has its options, such as --path, --hint, --kind and --dry-run.\n\n"
    "Exit status: 0 there is a report; 1 error; 2 out of time; 3 nothing is routed, so do the work "
    "yourself; 4 start it in your agent environment, as printed; 5 the checkout is locked.",
)

NoEscalate = Annotated[bool, typer.Option("--no-escalate", help="Don't retry a tier up.")]


@app.command(_SEND, cls=_Send)
def send(
    role: Annotated[str, typer.Argument(metavar="ROLE")],
    brief: Annotated[Path | None, typer.Option(help="What to do; - is stdin.")] = None,
    report: Annotated[
        Path | None, typer.Option(help="Where the report goes.", show_default="stdout")
    ] = None,
    path: Annotated[
        list[str] | None,
        typer.Option(
            "--path",
            metavar="PATH",
            help="A path that the work is about.",
            show_default="the brief's",
        ),
    ] = None,
    hint: Annotated[str | None, typer.Option(help="Take the role's hint of this name.")] = None,
    kind: Annotated[str | None, typer.Option(help="The kind of work: routing.kinds.")] = None,
    tier: Annotated[str | None, typer.Option(help="Take this tier.")] = None,
    harness: Annotated[str | None, typer.Option(help="Take this harness.")] = None,
    model: Annotated[str | None, typer.Option(help="Take this model.")] = None,
    implementer: Annotated[
        str | None, typer.Option(help="For a review: the model or family that wrote the change.")
    ] = None,
    timeout: Annotated[str | None, typer.Option(help="For each attempt, such as 10m.")] = None,
    no_escalate: NoEscalate = False,
    direct: Annotated[
        bool, typer.Option("--direct", help="Start it here, even in an agent environment.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Don't use a cached reply.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the route, and why.")] = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Send a brief to a role: scout, investigate, plan, implement, review, or the spec's own."""
    from stress_stack.agents.dispatch import Order, dispatch, preview
    from stress_stack.agents.dispatch.arguments import chosen_route, from_here
    from stress_stack.agents.dispatch.reading import read_text
    from stress_stack.cli.routing import show_preview, show_run
    from stress_stack.spec.nearest import load_nearest
    from stress_stack.spec.scalars import seconds_in

    if brief is None and not dry_run:
        raise InputError("There is no brief.", "Give --brief FILE, or --brief - for stdin.")
    report = None if str(report) == "-" else report
    if brief and report and brief.resolve() == report.resolve():
        raise InputError("The report would replace the brief.", "Name another file.")
    loaded = load_nearest(file, trust=trust)
    order = Order(
        role,
        read_text(brief) if brief else "",
        from_here(loaded, path or ()),
        hint,
        kind,
        chosen_route(loaded.spec, role, tier, harness, model),
        implementer,
        seconds_in("--timeout", timeout),
        escalate=not no_escalate,
        direct=direct,
        fresh=fresh,
        report_to=report,
    )
    if dry_run:
        raise typer.Exit(show_preview(loaded, preview(loaded, order), as_json))
    raise typer.Exit(show_run(dispatch(loaded, order, note), as_json, print_report=not report))


@app.command()
def routes(file: SpecFile = None, trust: TrustFlag = False, as_json: JsonFlag = False) -> None:
    """Show each role's route, its hints, and the tiers."""
    from stress_stack.cli.routing import show_routes
    from stress_stack.spec.nearest import load_nearest

    show_routes(load_nearest(file, trust=trust), as_json)


@app.command()
def record(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", show_default="the one that is waiting")
    ] = None,
    report: Annotated[
        list[Path] | None,
        typer.Option(help="The agent's report; one for each member of a panel. - is stdin."),
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="It gave no report.")] = False,
    cost: Annotated[float | None, typer.Option(min=0, max=1e6, help="In dollars.")] = None,
    no_escalate: NoEscalate = False,
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Finish a run that your agent environment started, after status 4."""
    from stress_stack.agents import dispatch
    from stress_stack.agents.dispatch.reading import read_text
    from stress_stack.cli.routing import show_run
    from stress_stack.spec.nearest import load_nearest

    loaded = load_nearest(file, trust=trust)
    texts = [read_text(path) for path in report or ()]
    done = dispatch.record(loaded, run, texts, failed=failed, cost=cost, escalate=not no_escalate)
    raise typer.Exit(show_run(done, as_json, print_report=True))


@app.command()
def ade(file: SpecFile = None, trust: TrustFlag = False, as_json: JsonFlag = False) -> None:
    """Show which agent environment this is, if any."""
    from stress_stack.cli.routing import show_environments
    from stress_stack.spec.nearest import load_nearest

    show_environments(load_nearest(file, trust=trust), as_json)
