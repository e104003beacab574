"""What a step can do with the run in progress: save it, run a command, or get a brief answered."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stress_stack.agents.checkout import Checkout
from stress_stack.agents.dispatch.briefs import compose_brief
from stress_stack.agents.dispatch.dispatcher import dispatch
from stress_stack.agents.dispatch.handoff import record_reports
from stress_stack.agents.dispatch.plan import plan_dispatch
from stress_stack.agents.dispatch.results import DispatchRun, DispatchStatus
from stress_stack.agents.dispatch.routing import DispatchOrder
from stress_stack.agents.harnesses.lookup import redactor_for
from stress_stack.agents.json_answers import AnswerRefusedError
from stress_stack.agents.models.budget import Budget
from stress_stack.agents.role_routes import Route
from stress_stack.domain.errors import InputError
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import Ending
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.work_chain import Chain, ChainStep
from stress_stack.store.atomic import write_atomically
from stress_stack.store.records import read_record
from stress_stack.workflow.caller import WORK_VARIABLE, Say, silent
from stress_stack.workflow.shell import run_script
from stress_stack.workflow.work.branch import BranchChange
from stress_stack.workflow.work.runs import Handoff, WorkRun, WorkRunStore, WorkState

_TAIL = 3000
# The agents of a run that was killed take a moment to be ended, and hold the checkout till then.
_LOCK_TRIES, _LOCK_PAUSE = 20, 0.5
_NOBODY = Route(None, None)
_BY_CALLER = "It was done by the caller, who may also have written the change."


@dataclass(frozen=True)
class Caller:
    """The settings of whoever runs the command."""

    say: Say = silent
    budget: Budget | None = None
    unattended: bool = False
    """Nobody is there to start an agent in their environment."""


@dataclass(frozen=True)
class StepResult:
    passed: bool
    summary: str
    feedback: str = ""
    """What to tell the step that the run falls back to."""
    to: str | None = None
    """The step to fall back to, in place of `on_fail`."""


class HaltError(Exception):
    """The run must stop in `state` until somebody acts."""

    def __init__(self, state: WorkState, message: str) -> None:
        super().__init__(message)
        self.state, self.message = state, message


@dataclass(frozen=True)
class StepCommand:
    command: str
    status: int | None
    """The exit status, or None if the command was stopped at a limit."""
    stdout: str
    tail: str

    @property
    def account(self) -> str:
        ending = "was stopped at its limit" if self.status is None else f"exited with {self.status}"
        return f"`{self.command}` {ending}." + (f"\n\n{self.tail}" if self.tail else "")


@dataclass(frozen=True)
class AgentReports:
    reports: tuple[str, ...]
    """One report, or one from each member of a panel."""
    warnings: tuple[str, ...] = ()


@dataclass
class WorkSession:
    store: WorkRunStore
    loaded: LoadedSpec
    chain: Chain
    run: WorkRun
    caller: Caller = field(default_factory=Caller)

    @property
    def root(self) -> Path:
        return Path(self.run.folder)

    def set(self, **changes: Any) -> None:
        """Changes the run in memory only, so that a step's results and ending are saved at once."""
        self.run = replace(self.run, **changes)

    def amend_event(self, **changes: Any) -> None:
        self.set(events=(*self.run.events[:-1], replace(self.run.events[-1], **changes)))

    def save(self) -> None:
        self.store.save(self.run)

    def require_approval(self, stop: str, subject: str) -> None:
        """A yes holds only for the subject on which it was given."""
        run = self.run
        if stop in self.chain.stops and stop not in run.yes and run.approvals.get(stop) != subject:
            self.set(stop=stop, shown=subject)
            raise HaltError(WorkState.APPROVAL, f"The stop `{stop}` needs a person's yes.")

    def change(self) -> BranchChange:
        return BranchChange.of(self.root, self.run.base)

    def clean(self, text: str) -> str:
        return redactor_for(self.loaded.spec).text(text)

    def write(self, name: str, text: str) -> Path:
        """Saves a file in the run's folder, numbered by the current event."""
        path = self.store.folder / self.run.id / f"{len(self.run.events):03}-{name}"
        write_atomically(path, self.clean(text).encode())
        return path

    def shell(
        self, step: ChainStep, command: str, stdin: str = "", folder: Path | None = None
    ) -> StepCommand:
        own = {WORK_VARIABLE: self.run.id, "STRESS_STACK_BASE": self.run.base}
        seconds = step.timeout or self.loaded.spec.routing.timeout
        self.caller.say(f"  $ {command}")
        spec, given = self.loaded.spec, stdin.encode(errors="replace")
        done = run_script(command, folder or self.root, seconds, spec, given, variables=own)
        out, err = decode(done.stdout), decode(done.stderr)
        status = done.status if done.ending is Ending.EXITED else None
        return StepCommand(command, status, out, f"{out[-_TAIL:]}\n{err[-_TAIL:]}".strip())


def ask(
    session: WorkSession, step: ChainStep, brief: str, paths: Iterable[str] = (), subject: str = ""
) -> AgentReports:
    """Gets a brief answered by the step's command, its role or the caller.

    A report that the caller submitted counts only if `subject` has not changed since the brief.
    """
    if session.run.refusal:
        brief += f"\n\n### Your last answer was refused\n\n{session.run.refusal}"
    handoff = session.run.handoff
    if handoff and (handoff.purpose, handoff.subject) == (step.name, subject):
        if handoff.dispatched:
            return _reply(session, _dispatched(handoff), handoff)
        if handoff.reports is not None:
            session.set(handoff=None)
            session.amend_event(route="the caller")
            if not handoff.reports:
                raise HaltError(WorkState.BLOCKED, f"The caller could not do {step.name}.")
            return AgentReports(handoff.reports, (_BY_CALLER,))
    elif handoff:
        session.caller.say("The change has moved since the brief was written, so it is asked anew.")
    withdraw_handoff(session)
    file = session.write(f"{step.name}-brief.md", brief)
    if step.command:
        ran = session.shell(step, step.command, brief)
        if ran.status != 0:
            raise AnswerRefusedError(ran.account)
        return AgentReports((ran.stdout,))
    order = _dispatch_order(session, step, brief, paths)
    for _ in range(_LOCK_TRIES):
        run = dispatch(session.loaded, order, session.caller.say, session.caller.budget)
        if run.status is not DispatchStatus.LOCKED:
            break
        time.sleep(_LOCK_PAUSE)
    handoff = Handoff(step.name, subject, str(file))
    if run.status is DispatchStatus.NOT_ROUTED:
        plan = plan_dispatch(session.loaded, order)
        session.write(f"{step.name}-brief.md", compose_brief(session.loaded.spec, plan, _NOBODY))
        session.set(handoff=handoff)
        raise HaltError(
            WorkState.CALLER,
            f"Nothing is routed for the role {order.role}, so {step.name} is yours to do, in "
            f"{session.root}. The brief is {file}",
        )
    return _reply(session, run, handoff)


def submit_reports(session: WorkSession, reports: tuple[str, ...]) -> None:
    """Stores the caller's reports for the next `ask`.

    An empty tuple means that the caller failed.
    """
    handoff = session.run.handoff
    if handoff is None:
        raise InputError(f"{session.run.id} is not waiting for a report.")
    if not handoff.dispatched:
        if len(reports) > 1:
            raise InputError(f"{handoff.purpose} takes one report.")
        session.set(handoff=replace(handoff, reports=tuple(map(session.clean, reports))))
    elif (run := _dispatched(handoff)).status is DispatchStatus.HANDED_OVER:
        record_reports(session.loaded, run.id, reports, failed=not reports, checkout=session.root)


def withdraw_handoff(session: WorkSession) -> None:
    """Cancels any brief that waits for the caller, so that it no longer locks the checkout."""
    if (handoff := session.run.handoff) and handoff.dispatched:
        with suppress(InputError):
            name, root = handoff.dispatched, session.root
            record_reports(session.loaded, name, failed=True, escalate=False, checkout=root)
    session.set(handoff=None)


def _dispatch_order(
    session: WorkSession, step: ChainStep, brief: str, paths: Iterable[str]
) -> DispatchOrder:
    checkout, inside = Checkout(session.root, None), []
    for path in paths:
        with suppress(InputError, ValueError):
            inside.append(checkout.place(path))
    kinds, playbook = session.loaded.spec.routing.kinds, session.run.playbook
    has_kind = step.kind == "implement" and (playbook in kinds or not kinds)
    return DispatchOrder(
        step.role or "",
        brief,
        tuple(inside),
        kind=playbook if has_kind else None,
        timeout=step.timeout,
        direct=session.caller.unattended,
        fresh=True,
        checkout=session.root,
    )


def _dispatched(handoff: Handoff) -> DispatchRun:
    """The dispatch run that an agent environment was given. A missing one counts as failed."""
    if run := read_record(Path(handoff.dispatched or "", "run.json"), DispatchRun):
        return run
    gone = f"The record of {handoff.dispatched} is gone."
    return DispatchRun(handoff.purpose, DispatchStatus.FAILED, "", True, message=gone)


def _reply(session: WorkSession, run: DispatchRun, handoff: Handoff) -> AgentReports:
    if run.status is DispatchStatus.HANDED_OVER:
        session.set(handoff=replace(handoff, brief=run.starts[0].brief_file, dispatched=run.folder))
        raise HaltError(WorkState.CALLER, "\n".join(start.instructions for start in run.starts))
    session.set(handoff=None)
    costs = [cost for cost in (session.run.events[-1].cost, run.cost) if cost is not None]
    routes = ", ".join(attempt.route.label for attempt in run.reported or run.attempts)
    session.amend_event(route=routes or None, cost=sum(costs) if costs else None)
    if run.status is not DispatchStatus.REPORTED:
        raise HaltError(WorkState.BLOCKED, run.message)
    for warning in run.warnings:
        session.caller.say(f"Warning: {warning}")
    return AgentReports(tuple(attempt.report for attempt in run.reported), run.warnings)
