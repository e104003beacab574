"""Making a run's attempts on this machine, each a plain model call or a harness process."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from stress_stack.agents.checkout import Checkout
from stress_stack.agents.dispatch.briefs import compose_brief
from stress_stack.agents.dispatch.plan import DispatchPlan
from stress_stack.agents.dispatch.results import AttemptVerdict, DispatchAttempt
from stress_stack.agents.dispatch.routing import Seat
from stress_stack.agents.dispatch.run_log import RunLog
from stress_stack.agents.harnesses.launch import (
    BRIEF_FILE,
    REPORT_FILE,
    HarnessJob,
    Launch,
    ProxyAccess,
    can_use_proxy,
    launch,
    needs_proxy,
)
from stress_stack.agents.harnesses.lookup import find_program, harness_named, host_variables
from stress_stack.agents.harnesses.output import read_harness_output
from stress_stack.agents.models.budget import Budget, Usage
from stress_stack.agents.models.endpoint import ModelService, key_variables, services_of
from stress_stack.agents.models.errors import BudgetError, ModelTimeoutError
from stress_stack.agents.models.keys import all_keys
from stress_stack.agents.processes import DEPTH_VARIABLE, HostCommand, dispatch_depth, run_on_host
from stress_stack.agents.role_routes import Route
from stress_stack.domain.errors import CancelledError, SpecError, StressStackError
from stress_stack.sandbox.process import Ending
from stress_stack.spec.agent_keys import Harness
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.atomic import remove
from stress_stack.store.git import GitError
from stress_stack.store.store import Store
from stress_stack.store.worktrees import ChangeTracker, copy_checkout

if TYPE_CHECKING:
    from stress_stack.agents.models.client import ModelClient


_STOP_SECONDS = 30
_HEARTBEAT_SECONDS = 30
_MOST_REPORT_BYTES = 64 * 2**20
_VERDICTS: dict[type, AttemptVerdict] = {
    BudgetError: AttemptVerdict.OVER_BUDGET,
    ModelTimeoutError: AttemptVerdict.OUT_OF_TIME,
}
type SeatJob = tuple[int, Seat, DispatchAttempt | None]
"""A seat's number, the seat, and the failed attempt that it follows, if any."""


@dataclass(frozen=True)
class DispatchContext:
    """What the attempts of one run share."""

    loaded: LoadedSpec
    plan: DispatchPlan
    log: RunLog
    budget: Budget
    say: Callable[[str], None]
    locks: tuple[int, ...] = ()
    stop: threading.Event = field(default_factory=threading.Event)

    def client(self, route: Route) -> "ModelClient":
        # httpx is slow to import, and most harnesses have no use for it.
        from stress_stack.agents.models.client import ModelClient

        cache = Store(self.plan.checkout.workspace / "store").results
        return ModelClient(
            ModelService.of(self.loaded, route.service, route.price), cache, self.budget
        )


@dataclass(frozen=True)
class WorkArea:
    """The folder in which one attempt works, and a snapshot of it from before the attempt."""

    folder: str
    """The checkout itself, or a disposable copy for a read-only role."""
    temporary: str
    before: str = ""

    @classmethod
    def open(
        cls,
        checkout: Checkout,
        read_only: bool,
        also: Iterable[str] = (),
        litter: Iterable[str] = (),
    ) -> "WorkArea":
        """`also` is copied even if git ignores it. Files matching `litter` are not changes."""
        temporary = Path(tempfile.mkdtemp(prefix="stress-stack-run-")).resolve()
        folder = temporary / "copy" / checkout.root.name if read_only else checkout.root
        area = cls(str(folder), str(temporary))
        try:
            area.scratch.mkdir()
            if read_only:
                copy_checkout(checkout.root, folder, also, has_git=bool(checkout.git_folder))
            area._tracker.create(checkout.root if checkout.git_folder else None, litter)
            return replace(area, before=area._tracker.snapshot())
        except BaseException:
            area.close()
            raise

    @property
    def scratch(self) -> Path:
        return Path(self.temporary, "scratch")

    def changes(self) -> tuple[tuple[str, ...], bytes]:
        """The changed paths and their patch, without ignored files.

        Raises GitError if the folder is gone.
        """
        return self._tracker.changes_since(self.before)

    def close(self) -> None:
        remove(Path(self.temporary))

    @property
    def _tracker(self) -> ChangeTracker:
        # The folder keeps this name because a pending run of an earlier release may have made it.
        return ChangeTracker(Path(self.folder), Path(self.temporary, "ledger"))


def folder_name(number: int, route: Route, escalated: bool = False) -> str:
    return f"{number}-{'escalated-' if escalated else ''}{route.harness or 'model'}"


def run_seats(
    context: DispatchContext, seats: Mapping[int, Seat], done: list[DispatchAttempt]
) -> list[SeatJob]:
    """Runs all seats at once, and returns the escalations that the agent environment must start.

    The attempts that ended are added to `done` in the seats' order, even if this raises.
    """
    left: dict[int, SeatJob] = {}
    attempts: dict[int, list[DispatchAttempt]] = {number: [] for number in seats}
    bugs: list[Exception] = []
    # Events are used because an interrupted `Thread.join` wrongly marks the thread as ended.
    ends = {number: threading.Event() for number in seats}

    def work(number: int) -> None:
        try:
            if job := _run_seat(context, number, seats[number], attempts[number]):
                left[number] = job
        except Exception as error:
            bugs.append(error)
        finally:
            ends[number].set()

    try:
        for number in seats:
            # The threads are daemons, because a model call can't be interrupted and must not delay
            # Ctrl-C.
            threading.Thread(target=work, args=(number,), daemon=True).start()
        for end in ends.values():
            end.wait()
    except KeyboardInterrupt:
        context.stop.set()
        for number, end in ends.items():
            end.wait(_STOP_SECONDS if seats[number].route.harness else 0)
        raise
    finally:
        done += [result for results in attempts.values() for result in results]
    if bugs:
        raise bugs[0]
    return list(left.values())


def run_attempt(context: DispatchContext, name: str, route: Route, brief: str) -> DispatchAttempt:
    """`name` is the attempt's folder inside the run's. A failure is returned, never raised."""
    began = time.monotonic()
    context.log.write(f"{name}/brief.md", brief)
    brief = context.log.redactor.text(brief)
    try:
        result = (
            _run_harness(context, name, route, brief)
            if route.harness
            else _call_model(context, route, brief)
        )
    except StressStackError as error:
        result = _failed(DispatchAttempt(route, AttemptVerdict.FAILED), error)
    except OSError as error:
        result = DispatchAttempt(route, AttemptVerdict.FAILED, failure=f"{error}.")
    return save_attempt(context.log, name, result, time.monotonic() - began)


def save_attempt(
    log: RunLog, name: str, result: DispatchAttempt, seconds: float
) -> DispatchAttempt:
    if result.report:
        log.write(f"{name}/report.md", result.report + "\n")
    clean = log.redactor.text
    report, failure = clean(result.report), clean(result.failure)
    return replace(result, report=report, failure=failure, seconds=round(seconds, 3))


def with_changes(
    log: RunLog, name: str, result: DispatchAttempt, area: WorkArea
) -> DispatchAttempt:
    try:
        paths, diff = area.changes()
    except GitError as error:
        return replace(result, notes=(f"What it changed can't be told: {error.cause}.",))
    if paths:
        log.write(f"{name}/changes.diff", diff)
    return replace(result, changed=tuple(map(log.redactor.text, paths)))


def uses_proxy(harness: Harness, route: Route) -> bool:
    if route.service and not (route.model and can_use_proxy(harness)):
        raise SpecError(
            f"{route.label} can't use the service {route.service}: that takes a model's name, "
            "and a harness that can call the proxy.",
            "Name the model, or leave `service` out.",
        )
    is_offered = route.service or (all_keys() and not harness.prefers_login)
    return bool(route.model and (needs_proxy(harness) or (can_use_proxy(harness) and is_offered)))


def _run_seat(
    context: DispatchContext, number: int, seat: Seat, results: list[DispatchAttempt]
) -> SeatJob | None:
    spec, route = context.loaded.spec, seat.route
    first = run_attempt(
        context, folder_name(number, route), route, compose_brief(spec, context.plan, route)
    )
    results.append(first)
    if first.verdict is AttemptVerdict.FAILED and seat.fallback and not context.stop.is_set():
        context.say(f"{first.summary} Escalating to {seat.fallback.label}.")
        if context.plan.environment and seat.fallback.harness:
            return number, Seat(seat.fallback), first
        name = folder_name(number, seat.fallback, escalated=True)
        second = run_attempt(
            context, name, seat.fallback, compose_brief(spec, context.plan, seat.fallback, first)
        )
        results.append(replace(second, escalated_from=route))
    return None


def _call_model(context: DispatchContext, route: Route, brief: str) -> DispatchAttempt:
    from stress_stack.agents.models.messages import user

    with context.client(route) as client:
        job = client.metered(context.plan.decision.timeout)
        try:
            reply = job.complete(route.model or "", [user(brief)], fresh=context.plan.order.fresh)
            result = DispatchAttempt(route, AttemptVerdict.REPORTED, reply.text.strip())
        except StressStackError as error:
            result = _failed(DispatchAttempt(route, AttemptVerdict.FAILED), error)
    if result.verdict is AttemptVerdict.REPORTED and not result.report:
        result = DispatchAttempt(route, AttemptVerdict.FAILED, failure="it gave no report.")
    return _charged(result, job.budget.spent)


def _run_harness(context: DispatchContext, name: str, route: Route, brief: str) -> DispatchAttempt:
    plan, decision = context.plan, context.plan.decision
    harness = harness_named(context.loaded.spec, route.harness or "")
    program = find_program(route.harness or "", harness, context.loaded.folder)
    with ExitStack() as stack:
        proxy = None
        if uses_proxy(harness, route):
            from stress_stack.agents.models.proxy import Proxy

            client = stack.enter_context(context.client(route))
            client.budget.check()
            proxy = stack.enter_context(Proxy(client, route.model or ""))
        area = WorkArea.open(plan.checkout, decision.read_only, plan.rules, harness.litter)
        stack.callback(area.close)
        access = ProxyAccess(proxy.base_url, proxy.token) if proxy else None
        job = HarnessJob(
            brief, route.model, decision.read_only, area.folder, str(area.scratch), access
        )
        command = launch(harness, job)
        command = replace(command, argv=(str(program), *command.argv[1:]))
        result = _supervise(context, name, route, harness, command, area)
        if proxy:
            proxy.close(cancel=context.stop)
            result = _charged(result, proxy.spent)
            if proxy.failure and result.verdict is not AttemptVerdict.OUT_OF_TIME:
                result = _failed(result, proxy.failure)
        return with_changes(context.log, name, result, area)


def _supervise(
    context: DispatchContext,
    name: str,
    route: Route,
    harness: Harness,
    invocation: Launch,
    area: WorkArea,
) -> DispatchAttempt:
    for file, text in invocation.files.items():
        (area.scratch / file).write_bytes(text.encode(errors="replace"))
    own = {
        "PWD": area.folder,
        DEPTH_VARIABLE: str(dispatch_depth() + 1),
        "STRESS_STACK_ROLE": context.plan.order.role,
    }
    seconds, spec = context.plan.decision.timeout, context.loaded.spec
    lent = {services_of(spec)[route.service].key} if route.service else set()
    variables = host_variables(set(harness.secrets) - lent, {*key_variables(spec), *lent})
    command = HostCommand(
        invocation.argv,
        Path(area.folder),
        variables | own | dict(invocation.variables),
        seconds,
        (area.scratch / BRIEF_FILE).read_bytes() if invocation.brief_on_stdin else b"",
        context.log.folder / name,
        context.locks,
    )
    done = run_on_host(command, context.log.redactor, _heartbeat(context, route))
    written = None
    if (file_path := area.scratch / REPORT_FILE).is_file():
        with file_path.open("rb") as stream:
            written = context.log.redactor.clean(stream.read(_MOST_REPORT_BYTES))
        context.log.write(f"{name}/{REPORT_FILE}", written)
    output = read_harness_output(harness, done.status, done.stdout, done.stderr, written)
    result = DispatchAttempt(route, AttemptVerdict.FAILED, cost=output.cost)
    if done.ending is Ending.TIMED_OUT:
        return replace(result, verdict=AttemptVerdict.OUT_OF_TIME, failure=f"it had {seconds} s.")
    failure = output.failure if done.ending is Ending.EXITED else f"it {done.ending}"
    if failure or not output.report:
        return replace(result, failure=(failure or "it gave no report").rstrip(".") + ".")
    return replace(result, verdict=AttemptVerdict.REPORTED, report=output.report)


def _heartbeat(context: DispatchContext, route: Route) -> Callable[[], None]:
    began, beats = time.monotonic(), 0

    def tick() -> None:
        nonlocal beats
        if context.stop.is_set():
            raise CancelledError("it was interrupted.")
        if (elapsed := time.monotonic() - began) > (beats + 1) * _HEARTBEAT_SECONDS:
            beats += 1
            context.say(f"{route.label} is still at work, after {elapsed:.0f} s.")

    return tick


def _failed(result: DispatchAttempt, error: StressStackError) -> DispatchAttempt:
    verdict = _VERDICTS.get(type(error), AttemptVerdict.FAILED)
    return replace(
        result, verdict=verdict, report="", failure=f"{error.cause} {error.cure}".strip()
    )


def _charged(result: DispatchAttempt, usage: Usage) -> DispatchAttempt:
    cost = None if usage.unpriced and not usage.cost else round(usage.cost, 9)
    return replace(result, cost=cost, tokens=usage.prompt_tokens + usage.completion_tokens)
