"""`stress-stack dispatch`"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from stress_stack.agents.checkout import paths_from_cwd
from stress_stack.agents.dispatch.agent_environments import check_environments
from stress_stack.agents.dispatch.dispatcher import dispatch
from stress_stack.agents.dispatch.handoff import record_reports
from stress_stack.agents.dispatch.plan import DispatchPlan, plan_dispatch
from stress_stack.agents.dispatch.results import DispatchRun, DispatchStatus
from stress_stack.agents.dispatch.routing import DispatchOrder, chosen_route, role_names
from stress_stack.agents.dispatch.run_log import run_document
from stress_stack.agents.harnesses.lookup import harness_named, locate
from stress_stack.agents.role_routes import ladder, route_of, tier_route
from stress_stack.agents.text_files import read_text
from stress_stack.cli.console import JsonFlag, SpecFile, TrustFlag, note, shortened, show, table
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.spec.key_types import seconds_in
from stress_stack.spec.loader import LoadedSpec, load_nearest
from stress_stack.spec.trust import untrusted
from stress_stack.store.os_errors import explained
from stress_stack.store.values import plain

_ERROR = 1
_SEND = "ROLE"
# With how many words each takes.
_SHARED_OPTIONS = {"--json": 1, "--trust": 1, "-f": 2, "--file": 2}

NoEscalate = Annotated[bool, typer.Option("--no-escalate", help="Don't retry a tier up.")]


_UNTRUSTED = "The spec is not trusted, so no harness starts. See `stress-stack trust --check`."


@contextmanager
def _errors_are_status_1() -> Iterator[None]:
    """Elsewhere bad input is status 2, which here means that the time ran out."""
    try:
        yield
    except (StressStackError, OSError) as error:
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
    help="`dispatch ROLE --help` has its options, such as --path, --hint, --kind and --dry-run.\n\n"
    "Exit status: 0 there is a report; 1 error; 2 out of time; 3 nothing is routed, so do the work "
    "yourself; 4 start it in your agent environment, as printed; 5 the checkout is locked.",
)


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

    if brief is None and not dry_run:
        raise InputError("There is no brief.", "Give --brief FILE, or --brief - for stdin.")
    report = None if str(report) == "-" else report
    if brief and report and brief.resolve() == report.resolve():
        raise InputError("The report would replace the brief.", "Name another file.")
    loaded = load_nearest(file, trust=trust)
    order = DispatchOrder(
        role,
        read_text(brief) if brief else "",
        paths_from_cwd(loaded, path or ()),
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
        raise typer.Exit(show_preview(loaded, plan_dispatch(loaded, order), as_json))
    raise typer.Exit(show_run(dispatch(loaded, order, note), as_json, print_report=not report))


@app.command()
def routes(file: SpecFile = None, trust: TrustFlag = False, as_json: JsonFlag = False) -> None:
    """Show each role's route, its hints, and the tiers."""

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

    loaded = load_nearest(file, trust=trust)
    texts = [read_text(path) for path in report or ()]
    done = record_reports(loaded, run, texts, failed=failed, cost=cost, escalate=not no_escalate)
    raise typer.Exit(show_run(done, as_json, print_report=True))


@app.command()
def ade(file: SpecFile = None, trust: TrustFlag = False, as_json: JsonFlag = False) -> None:
    """Show which agent environment this is, if any."""

    show_environments(load_nearest(file, trust=trust), as_json)


def show_run(run: DispatchRun, as_json: bool, print_report: bool) -> int:
    for warning in run.warnings:
        note(f"Warning: {warning}")
    is_answer = run.status in (DispatchStatus.NOT_ROUTED, DispatchStatus.HANDED_OVER)
    if run.message and not is_answer:
        note(run.message)
    if run.folder and run.status is not DispatchStatus.HANDED_OVER:
        cost = "cost unknown" if run.cost is None else f"${run.cost:.4f}"
        note(f"{run.seconds:.1f} s, {cost}. The run is in {shortened(Path(run.folder))}.")
    text = run.message if is_answer else run.report.rstrip("\n") if print_report else ""
    show(as_json, run_document(run), text)
    return run.status


def show_preview(loaded: LoadedSpec, plan: DispatchPlan, as_json: bool) -> int:
    decision, facts = plan.decision, _facts(loaded, plan)
    rows = [("route", seat.route.label) for seat in decision.seats] or [("route", "the caller")]
    rows.append(("why", decision.reason))
    rows += [("on failure", seat.fallback.label) for seat in decision.seats if seat.fallback]
    if any(seat.route.harness for seat in decision.seats):
        rows.append(("works in", "a throw-away copy" if decision.read_only else "the checkout"))
        rows.append(("started by", plan.environment or "stress-stack"))
    lists = (("paths", plan.order.paths), ("rules", plan.rules))
    rows += [(name, ", ".join(paths)) for name, paths in lists if paths]
    rows += [("warning", text) for text in _warnings(loaded, plan)]
    show(as_json, facts, "\n".join([f"{decision.role}:", *table(rows)]))
    return DispatchStatus.REPORTED if decision.seats else DispatchStatus.NOT_ROUTED


def show_routes(loaded: LoadedSpec, as_json: bool) -> None:
    spec, rows, roles = loaded.spec, [], []
    warnings: dict[str, None] = {}
    for name in role_names(spec):
        plan = plan_dispatch(loaded, DispatchOrder(name, direct=True))
        seats, hints = plan.decision.seats, []
        labels = ", ".join(seat.route.label for seat in seats) or "the caller"
        higher = "".join(f"; then {seat.fallback.label}" for seat in seats if seat.fallback)
        rows.append((name, labels, plan.decision.reason + higher))
        for hint in spec.roles[name].hints if name in spec.roles else ():
            route = route_of(spec, hint)
            ways = [hint.name and f"with --hint {hint.name}", hint.when and f"when {hint.when}"]
            rows.append(("", route.label if route else "", ", or ".join(filter(None, ways))))
            hints.append({"name": hint.name, "when": hint.when, "route": plain(route)})
        roles.append(_facts(loaded, plan) | {"hints": hints})
        warnings |= dict.fromkeys(_warnings(loaded, plan))
    tiers = {tier: tier_route(spec, tier) for tier in (*ladder(spec), *spec.tiers)}
    lines = ["Roles:", *table(rows)]
    if tiers:
        kinds = {t: [kind for kind, its in spec.routing.kinds.items() if its == t] for t in tiers}
        listed = [
            (
                tier if tier in ladder(spec) else f"{tier} (off the ladder)",
                route.label.removesuffix(f" (tier {tier})"),
                f"for --kind {', '.join(kinds[tier])}" if kinds[tier] else "",
            )
            for tier, route in tiers.items()
        ]
        lines += ["Tiers, weakest first:", *table(listed)]
    facts = {"roles": roles, "tiers": plain(tiers), "ladder": ladder(spec)}
    text = "\n".join([*lines, *(f"Warning: {warning}" for warning in warnings)])
    show(as_json, facts | {"kinds": dict(spec.routing.kinds)}, text)


def show_environments(loaded: LoadedSpec, as_json: bool) -> None:
    sightings = list(check_environments(loaded))
    found = next((sighting.name for sighting in sightings if sighting.inside), None)
    starter = found if loaded.spec.routing.launch == "auto" else None
    rows = [(s.name, "inside" if s.inside else "no", s.evidence) for s in sightings]
    verdict = f"Inside {found}." if found else "No agent environment is detected."
    verdict += f" Harnesses are started by {starter or 'stress-stack'}."
    facts = {"environment": found, "hands_over": bool(starter), "checked": plain(sightings)}
    show(as_json, facts, "\n".join([verdict, *table(rows)]))


def _facts(loaded: LoadedSpec, plan: DispatchPlan) -> dict[str, object]:
    decision = plan.decision
    return {
        "role": decision.role,
        "route": plain(decision.seats[0].route) if decision.seats else None,
        "seats": plain(decision.seats),
        "reason": decision.reason,
        "read_only": decision.read_only,
        "timeout": decision.timeout,
        "paths": plan.order.paths,
        "rules": plan.rules,
        "environment": plan.environment,
        "warnings": _warnings(loaded, plan),
    }


def _warnings(loaded: LoadedSpec, plan: DispatchPlan) -> list[str]:
    routes = [seat.route for seat in plan.decision.seats]
    keys = [key for route in routes for key in plan.guarded_keys(loaded, route)]
    is_untrusted = keys and untrusted(loaded, *keys)
    warnings = [*plan.decision.family_warning(routes), *([_UNTRUSTED] if is_untrusted else [])]
    for name in filter(None, (route.harness for route in routes if not plan.environment)):
        if not locate(harness_named(loaded.spec, name).command[0], loaded.folder):
            warnings.append(f"The harness {name} is not installed. See `stress-stack doctor`.")
    return warnings
