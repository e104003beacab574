"""Carrying out an order from start to end: trust, the writer's lock, attempts or a handoff."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from stress_stack.agents.checkout import Checkout
from stress_stack.agents.dispatch.attempts import (
    DispatchContext,
    folder_name,
    run_attempt,
    run_seats,
)
from stress_stack.agents.dispatch.handoff import hand_over, pending_runs
from stress_stack.agents.dispatch.plan import DispatchPlan, plan_dispatch
from stress_stack.agents.dispatch.results import DispatchAttempt, DispatchRun, DispatchStatus
from stress_stack.agents.dispatch.routing import DispatchOrder, RoutingDecision, Seat
from stress_stack.agents.dispatch.run_log import RunLog, check_destination, finish_run
from stress_stack.agents.harnesses.lookup import redactor_for
from stress_stack.agents.models.budget import Budget
from stress_stack.agents.processes import dispatch_depth
from stress_stack.agents.role_routes import Route
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.domain.text import decode
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import require_trust, spending_cap, untrusted
from stress_stack.store.locks import hold_or_raise
from stress_stack.store.records import now

_MAX_DEPTH = 3
_SMOKE_ROLE = "smoke"
_SMOKE_BRIEF = "This only tests the connection. Read and change nothing. Your whole report is: OK\n"
_SMOKE_SECONDS = 180


class _LockedError(StressStackError):
    """Another writer has the checkout."""


def dispatch(
    loaded: LoadedSpec,
    order: DispatchOrder,
    say: Callable[[str], None] = lambda text: None,
    budget: Budget | None = None,
) -> DispatchRun:
    """Carries out an order, and returns its run whether or not that succeeded.

    It raises only for what stops a run from starting: bad input, or an untrusted spec. `say` is
    told of progress, from any thread. Runs that share a `budget` share its cap.
    """
    if not order.brief.strip():
        raise InputError("The brief is empty.", "Say what the role is to do.")
    if order.report_to:
        check_destination(order.report_to)
    plan = plan_dispatch(loaded, order)
    decision = plan.decision
    run = DispatchRun(order.role, DispatchStatus.NOT_ROUTED, decision.reason, decision.read_only)
    if not decision.seats:
        return replace(run, message=f"Nothing is routed: {decision.reason}. Do the work yourself.")
    plan, warnings = _drop_refused_fallbacks(loaded, plan)
    log = RunLog.begin(plan.checkout, order.role, redactor_for(loaded.spec))
    with ExitStack() as stack:
        locks: tuple[int, ...] = ()
        try:
            if not decision.read_only and any(route.harness for route in plan.decision.routes):
                locks = (stack.enter_context(_writer_lock(plan.checkout, log.id)),)
        except _LockedError as error:
            return replace(run, status=DispatchStatus.LOCKED, message=str(error))
        started = now()
        run = replace(run, id=log.id, folder=str(log.folder), started=started, warnings=warnings)
        log.write("brief.md", order.brief)
        labels = ", ".join(seat.route.label for seat in decision.seats)
        say(f"{order.role} goes to {labels}: {decision.reason}.")
        budget = budget or Budget(spending_cap(loaded, "models.max_cost"))
        return _run_or_hand_over(DispatchContext(loaded, plan, log, budget, say, locks), run)


def smoke_test(
    loaded: LoadedSpec, route: Route, budget: Budget, say: Callable[[str], None]
) -> DispatchAttempt:
    """Tests a route with one tiny read-only request. Raises UntrustedError."""
    if route.harness:
        require_trust(loaded, f"harnesses.{route.harness}", "roles", "tiers", "target.repo")
    seconds = min(_SMOKE_SECONDS, loaded.spec.routing.timeout)
    decision = RoutingDecision(_SMOKE_ROLE, (Seat(route),), "doctor --smoke", True, seconds)
    with tempfile.TemporaryDirectory() as empty:
        checkout = Checkout.of(loaded)
        if not checkout.is_project(loaded):
            checkout = Checkout(Path(empty).resolve(), None)
        plan = DispatchPlan(
            DispatchOrder(_SMOKE_ROLE, _SMOKE_BRIEF, fresh=True), checkout, decision, (), None
        )
        log = RunLog.begin(checkout, _SMOKE_ROLE, redactor_for(loaded.spec))
        started = now()
        result = run_attempt(
            DispatchContext(loaded, plan, log, budget, say),
            folder_name(1, route),
            route,
            _SMOKE_BRIEF,
        )
        run = DispatchRun(
            _SMOKE_ROLE,
            DispatchStatus.FAILED,
            decision.reason,
            True,
            log.id,
            str(log.folder),
            started,
            attempts=(result,),
        )
        finish_run(log, run, decision, None)
    return result


def _drop_refused_fallbacks(
    loaded: LoadedSpec, plan: DispatchPlan
) -> tuple[DispatchPlan, tuple[str, ...]]:
    """Drops each escalation that may not be started, with a warning.

    Raises for such a first route.
    """
    seats, warnings = [], []
    for seat in plan.decision.seats:
        if keys := plan.guarded_keys(loaded, seat.route):
            require_trust(loaded, *keys)
            if refusal := _harness_refusal(loaded, plan):
                raise refusal
        higher = plan.guarded_keys(loaded, seat.fallback) if seat.fallback else ()
        if seat.fallback and higher and untrusted(loaded, *higher):
            warnings.append(f"It can't escalate to {seat.fallback.label} until you trust the spec.")
            seat = replace(seat, fallback=None)
        elif seat.fallback and higher and (refusal := _harness_refusal(loaded, plan)):
            warnings.append(f"It can't escalate to {seat.fallback.label}: {refusal.cause}")
            seat = replace(seat, fallback=None)
        seats.append(seat)
    return replace(plan, decision=replace(plan.decision, seats=tuple(seats))), tuple(warnings)


def _harness_refusal(loaded: LoadedSpec, plan: DispatchPlan) -> InputError | None:
    if dispatch_depth() >= _MAX_DEPTH:
        return InputError(
            f"Agents may start agents only {_MAX_DEPTH} deep.", "Do the work yourself."
        )
    if not plan.checkout.is_project(loaded):
        return InputError(
            f"{plan.checkout.root} is not a git checkout.", "Run this in one, or `git init` there."
        )
    return None


def _run_or_hand_over(context: DispatchContext, run: DispatchRun) -> DispatchRun:
    plan = context.plan
    seats = dict(enumerate(plan.decision.seats, 1))
    theirs = {n: seat for n, seat in seats.items() if plan.environment and seat.route.harness}
    done: list[DispatchAttempt] = []
    try:
        jobs = run_seats(context, {n: seat for n, seat in seats.items() if n not in theirs}, done)
    except KeyboardInterrupt:
        stopped = replace(run, attempts=tuple(done), message="The run was interrupted.")
        finish_run(context.log, stopped, plan.decision, None)
        raise
    run = replace(run, attempts=tuple(done))
    jobs += [(number, seat, None) for number, seat in theirs.items()]
    if jobs:
        jobs.sort(key=lambda job: job[0])
        return hand_over(context.loaded, plan, context.log, run, jobs)
    return finish_run(context.log, run, plan.decision, plan.order.report_to)


@contextmanager
def _writer_lock(checkout: Checkout, run: str) -> Iterator[int]:
    """Lets one writer have the checkout at a time, and yields the lock's file descriptor."""
    path = checkout.private / "writer.lock"

    def refusal() -> _LockedError:
        return _LockedError(
            f"The checkout is locked by {decode(path.read_bytes()[:200]) or 'another run'}.",
            "Wait for it to end, or work in another worktree.",
        )

    with hold_or_raise(path, refusal) as lock:
        for pending in pending_runs(checkout):
            if not pending.decision.read_only and pending.expires > time.time():
                raise _LockedError(
                    f"The checkout is locked by run {pending.run.id}, which {pending.environment} "
                    "was to start.",
                    f"When it ends, run `stress-stack dispatch record {pending.run.id}`. "
                    "To give it up, add --failed --no-escalate.",
                )
        lock.truncate(0)
        lock.write(f"run {run} (process {os.getpid()})".encode())
        lock.flush()
        yield lock.fileno()
