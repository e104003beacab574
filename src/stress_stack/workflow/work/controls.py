"""The `work` commands after `start`: resume, approve, reject, submit, abandon and review."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.agents.checkout import checkout_for
from stress_stack.agents.models.budget import Budget
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.loader import LoadedSpec, load_spec
from stress_stack.spec.trust import UntrustedError, spending_cap
from stress_stack.spec.work_chain import JUDGES, chain_of
from stress_stack.store.records import now
from stress_stack.store.values import encode
from stress_stack.store.worktrees import branch_of
from stress_stack.workflow.caller import require_person
from stress_stack.workflow.merge_gate.rules import require_work_trusted
from stress_stack.workflow.work import session as asking
from stress_stack.workflow.work.answers import as_requested
from stress_stack.workflow.work.branch import BranchChange, prepare_checkout
from stress_stack.workflow.work.engine import advance, attempt, go_to, turn
from stress_stack.workflow.work.pr_step import first_check
from stress_stack.workflow.work.rejection import rejection_of
from stress_stack.workflow.work.review_step import outdated_checks, propose_lesson
from stress_stack.workflow.work.run_spec import (
    governing_spec,
    load_run_spec,
    save_run_spec,
    with_work_of,
)
from stress_stack.workflow.work.runs import StepEvent, WorkRun, WorkRunStore, WorkState
from stress_stack.workflow.work.session import Caller, WorkSession
from stress_stack.workflow.work.start import MOST_REQUEST, base_named

_STATUS = "`stress-stack work status` says what it waits for."
_UNSTATED = "The change is correct, tested, and keeps to the repository's rules."


@dataclass(frozen=True)
class RunControls:
    root: Path
    name: str | None = None
    vouched: bool = False
    caller: Caller = field(default_factory=Caller)

    def resume(self, reload: bool = False) -> WorkRun:
        """A blocked run gets new retries. A finished run continues if its files have changed."""
        with self._session(reload) as session:
            run = session.run
            if run.state is WorkState.BLOCKED:
                session.set(state=WorkState.RUNNING, failures={})
            elif run.state is WorkState.CALLER:
                session.set(state=WorkState.RUNNING if reload or _is_recorded(run) else run.state)
            elif run.state is WorkState.DONE and not run.merged:
                prepare_checkout(run, self.root, self.caller.say)
                if any(outdated_checks(session, session.change())):
                    session.set(state=WorkState.RUNNING, failures={})
                    go_to(session, first_check(session))
            return self._go(session)

    def approve(self, seen: WorkRun | None = None) -> WorkRun:
        """`seen` is the run as the person saw it.

        The approval is refused if the run has moved on since.
        """
        with self._session() as session:
            run = session.run
            require_person()
            if run.state is not WorkState.APPROVAL or not run.stop or seen not in (None, run):
                raise InputError(f"{run.id} is not waiting for that yes.", _STATUS)
            _answered(session, "approved", "")
            session.set(approvals={**run.approvals, run.stop: run.shown}, stop=None)
            return self._go(session)

    def reject(self, feedback: str, to: str | None = None) -> WorkRun:
        with self._session() as session:
            run, feedback = session.run, session.clean(feedback.strip())
            require_person()
            if not 0 < len(feedback) <= MOST_REQUEST:
                raise InputError(f"Feedback has from 1 to {MOST_REQUEST:,} characters.")
            if run.merged:
                raise InputError(f"{run.id} is merged.", "Start a new run.")
            target = _target(session, to)
            prepare_checkout(run, self.root, self.caller.say)
            asking.withdraw_handoff(session)
            _answered(session, "rejected", feedback)
            reviews = {name: seen for name, seen in run.reviews.items() if name != target}
            session.set(remarks=(*run.remarks, feedback), reviews=reviews, approvals={})
            session.set(rejection=rejection_of(session, target))
            go_to(session, target)
            propose_lesson(session, feedback)
            return self._go(session)

    def submit(self, reports: tuple[str, ...]) -> WorkRun:
        """With no reports, the step failed."""
        with self._session() as session:
            asking.submit_reports(session, reports)
            session.set(state=WorkState.RUNNING)
            return self._go(session)

    def abandon(self) -> WorkRun:
        """The run's branch, files and pull request are kept."""
        with self._session(acts=False) as session:
            if not session.run.is_open:
                raise InputError(f"{session.run.id} is {session.run.state} already.")
            asking.withdraw_handoff(session)
            message = f"What it made is on {session.run.branch}, in {session.root}."
            session.set(state=WorkState.ABANDONED, stop=None, message=message)
            session.save()
            return session.run

    @contextmanager
    def _session(self, reload: bool = False, acts: bool = True) -> Iterator[WorkSession]:
        store = WorkRunStore.of(self.root)
        name = store.pick(self.name)
        with store.lock(name):
            run, loaded = store.load(name), load_run_spec(store.folder / name, self.vouched)
            if run.state is WorkState.ABANDONED:
                raise InputError(f"{name} was abandoned.", f"Start anew: --branch {run.branch}")
            if reload:
                loaded = _reloaded(loaded)
                save_run_spec(loaded, store.folder / name)
            if acts:
                _require_trust(loaded, store.folder / name)
            budget = self.caller.budget or Budget(spending_cap(loaded, "models.max_cost"))
            chain = chain_of(loaded.spec.work, run.playbook)
            yield WorkSession(store, loaded, chain, run, replace(self.caller, budget=budget))

    def _go(self, session: WorkSession) -> WorkRun:
        session.save()
        if session.run.state is WorkState.RUNNING:
            prepare_checkout(session.run, self.root, self.caller.say)
            advance(session)
        return session.run


def review_alone(
    loaded: LoadedSpec,
    caller: Caller,
    *,
    base: str | None = None,
    request: str | None = None,
    reports: tuple[str, ...] = (),
    fresh: bool = False,
) -> WorkRun:
    """Reviews the checkout's change outside any chain. The verdict on a diff is remembered.

    The state is DONE if it passed, CALLER if it needs `reports`, and BLOCKED otherwise.
    """
    checkout = checkout_for(loaded)
    change = BranchChange.of(checkout.root, base_named(checkout.root, base).label)
    if not change.paths:
        raise InputError(f"Nothing differs from {change.base.name}.", "Name another with --base.")
    loaded = governing_spec(loaded, checkout.root, change.base, change.tree)
    require_work_trusted(loaded, "work.steps.review", "work.confirm_role")
    whole = chain_of(loaded.spec.work.model_copy(update={"chain": ("review",)}), "feature")
    if not (steps := [step for step in whole.steps if step.name == "review"]):
        raise InputError("The spec has taken the review out of the chain.")
    chain = replace(whole, steps=(replace(steps[0], on_fail="review"),))
    text = (request or "").strip() or _UNSTATED
    name = hashlib.sha256(encode([change.subject, loaded.spec.work.min_score])).hexdigest()[:16]
    store = WorkRunStore(checkout.private / "reviews")
    with store.lock(name):
        place, branch = str(checkout.root), branch_of(checkout.root) or ""
        start = (change.base.label, branch, place, change.base.fork, "review", now())
        run = WorkRun(name, text, "review", *start, as_requested(text))
        stored = store.load(name) if name in store.ids() else run
        session = WorkSession(store, loaded, chain, stored, caller)
        if reports and not stored.handoff:
            raise InputError("No review of this diff waits for a report.", "Run it without one.")
        if reports:
            asking.submit_reports(session, reports)
        elif fresh or (request and text != stored.request):
            asking.withdraw_handoff(session)
            session.run = run
        session.set(state=WorkState.RUNNING, is_past=False, failures={})
        while session.run.state is WorkState.RUNNING and not session.run.is_past:
            turn(session, attempt)
            if session.run.events[-1].outcome == "failed":
                return replace(session.run, state=WorkState.BLOCKED)
        return replace(session.run, state=WorkState.DONE) if session.run.is_past else session.run


def _require_trust(stored_spec: LoadedSpec, folder: Path) -> None:
    try:
        require_work_trusted(stored_spec, "work")
    except UntrustedError as error:
        own = f"If `work` has changed since the run began, read it in {folder}, and pass --trust."
        raise UntrustedError(error.cause, f"Run `stress-stack trust`. {own}") from None


def _reloaded(stored_spec: LoadedSpec) -> LoadedSpec:
    require_person()
    return with_work_of(
        load_spec(stored_spec.file, folder=stored_spec.folder, trust=stored_spec.vouched),
        stored_spec,
    )


def _is_recorded(run: WorkRun) -> bool:
    """Whether the caller may have finished the step with `dispatch record`."""
    return bool(run.handoff and run.handoff.dispatched)


def _answered(session: WorkSession, outcome: str, said: str) -> None:
    run = session.run
    event = StepEvent(run.stop or run.step, outcome, now(), phase=run.phase, summary=said[:200])
    session.set(events=(*run.events, event), state=WorkState.RUNNING, failures={}, message="")


def _target(session: WorkSession, name: str | None) -> str:
    """The step to go back to.

    By default it is the current one, unless that only judges another's work.
    """
    chain = session.chain
    reached = chain.steps[: chain.names.index(session.run.step) + 1]
    if name is None:
        makers = [step for step in reached if step.kind not in (*JUDGES, "pr", "command")]
        writers = [step for step in makers if step.kind == "implement"]
        return (reached if reached[-1] in makers else writers or makers or reached)[-1].name
    # A run that fell back has already visited steps beyond its current one.
    visited = {event.step for event in session.run.events}
    if session.run.rejection and session.run.rejection.tree:
        visited.add("gate")
    names = [step.name for step in reached]
    names += [step.name for step in chain.of_kind(*JUDGES) if step.name in visited]
    if name not in names:
        raise InputError(f"The run has not been at {quote(name)}.", did_you_mean(name, names))
    return name
