"""What a caller can do to a stored run. Each takes it on as far as it goes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.agents.models.budget import Budget
from stress_stack.domain.errors import InputError
from stress_stack.spec.loading import LoadedSpec, load_spec
from stress_stack.spec.problems import quote, suggest
from stress_stack.spec.trust import UntrustedError, spending_cap
from stress_stack.spec.work_chain import JUDGES, chain_of
from stress_stack.workflow.deciding import require_person
from stress_stack.workflow.gate.rules import require_work_trusted
from stress_stack.workflow.work import asking
from stress_stack.workflow.work.engine import advance, go_to
from stress_stack.workflow.work.judging import learn, outdated
from stress_stack.workflow.work.ledger import Ledger
from stress_stack.workflow.work.places import make_place
from stress_stack.workflow.work.publishing import first_check
from stress_stack.workflow.work.rejection import rejection_of
from stress_stack.workflow.work.rules import freeze, thaw, with_work_of
from stress_stack.workflow.work.session import Caller, Session
from stress_stack.workflow.work.starting import MOST_REQUEST
from stress_stack.workflow.work.state import Event, Run, State, now

_STATUS = "`stress-stack work status` says what it waits for."


@dataclass(frozen=True)
class Controls:
    root: Path
    name: str | None = None
    vouched: bool = False
    caller: Caller = field(default_factory=Caller)

    def resume(self, reload: bool = False) -> Run:
        """A blocked run gets its retries anew. A finished one goes on if its files have changed."""
        with self._session(reload) as session:
            run = session.run
            if run.state is State.BLOCKED:
                session.set(state=State.RUNNING, failures={})
            elif run.state is State.CALLER:
                session.set(state=State.RUNNING if reload or _is_recorded(run) else run.state)
            elif run.state is State.DONE and not run.merged:
                make_place(run, self.root, self.caller.say)
                if any(outdated(session, session.change())):
                    session.set(state=State.RUNNING, failures={})
                    go_to(session, first_check(session))
            return self._go(session)

    def approve(self, seen: Run | None = None) -> Run:
        """`seen` is the run as a person was shown it. If it has moved since, that is refused."""
        with self._session() as session:
            run = session.run
            require_person()
            if run.state is not State.APPROVAL or not run.stop or seen not in (None, run):
                raise InputError(f"{run.id} is not waiting for that yes.", _STATUS)
            _answered(session, "approved", "")
            session.set(approvals={**run.approvals, run.stop: run.shown}, stop=None)
            return self._go(session)

    def reject(self, feedback: str, to: str | None = None) -> Run:
        with self._session() as session:
            run, feedback = session.run, session.clean(feedback.strip())
            require_person()
            if not 0 < len(feedback) <= MOST_REQUEST:
                raise InputError(f"Feedback has from 1 to {MOST_REQUEST:,} characters.")
            if run.merged:
                raise InputError(f"{run.id} is merged.", "Start a new run.")
            target = _target(session, to)
            make_place(run, self.root, self.caller.say)
            asking.withdraw(session)
            _answered(session, "rejected", feedback)
            reviews = {name: seen for name, seen in run.reviews.items() if name != target}
            session.set(remarks=(*run.remarks, feedback), reviews=reviews, approvals={})
            session.set(rejection=rejection_of(session, target))
            go_to(session, target)
            learn(session, feedback)
            return self._go(session)

    def submit(self, reports: tuple[str, ...]) -> Run:
        """With no reports, the step failed."""
        with self._session() as session:
            asking.hand_in(session, reports)
            session.set(state=State.RUNNING)
            return self._go(session)

    def abandon(self) -> Run:
        """Its branch, its files and its pull request stay."""
        with self._session(acts=False) as session:
            if not session.run.is_open:
                raise InputError(f"{session.run.id} is {session.run.state} already.")
            asking.withdraw(session)
            message = f"What it made is on {session.run.branch}, in {session.root}."
            session.set(state=State.ABANDONED, stop=None, message=message)
            session.save()
            return session.run

    @contextmanager
    def _session(self, reload: bool = False, acts: bool = True) -> Iterator[Session]:
        ledger = Ledger.of(self.root)
        name = ledger.pick(self.name)
        with ledger.holding(name):
            run, loaded = ledger.load(name), thaw(ledger.folder / name, self.vouched)
            if run.state is State.ABANDONED:
                raise InputError(f"{name} was abandoned.", f"Start anew: --branch {run.branch}")
            if reload:
                loaded = _reloaded(loaded)
                freeze(loaded, ledger.folder / name)
            if acts:
                _require_trust(loaded, ledger.folder / name)
            budget = self.caller.budget or Budget(spending_cap(loaded, "models.max_cost"))
            chain = chain_of(loaded.spec.work, run.playbook)
            yield Session(ledger, loaded, chain, run, replace(self.caller, budget=budget))

    def _go(self, session: Session) -> Run:
        session.save()
        if session.run.state is State.RUNNING:
            make_place(session.run, self.root, self.caller.say)
            advance(session)
        return session.run


def _require_trust(frozen: LoadedSpec, folder: Path) -> None:
    try:
        require_work_trusted(frozen, "work")
    except UntrustedError as error:
        own = f"If `work` has changed since the run began, read it in {folder}, and pass --trust."
        raise UntrustedError(error.cause, f"Run `stress-stack trust`. {own}") from None


def _reloaded(frozen: LoadedSpec) -> LoadedSpec:
    require_person()
    return with_work_of(load_spec(frozen.file, folder=frozen.folder, trust=frozen.vouched), frozen)


def _is_recorded(run: Run) -> bool:
    """The caller may have used `dispatch record`, which only looking can tell."""
    return bool(run.handoff and run.handoff.dispatched)


def _answered(session: Session, outcome: str, said: str) -> None:
    run = session.run
    event = Event(run.stop or run.step, outcome, now(), phase=run.phase, summary=said[:200])
    session.set(events=(*run.events, event), state=State.RUNNING, failures={}, message="")


def _target(session: Session, name: str | None) -> str:
    """By default the step itself, unless it only judges what another made."""
    chain = session.chain
    reached = chain.steps[: chain.names.index(session.run.step) + 1]
    if name is None:
        makers = [step for step in reached if step.kind not in (*JUDGES, "pr", "command")]
        writers = [step for step in makers if step.kind == "implement"]
        return (reached if reached[-1] in makers else writers or makers or reached)[-1].name
    # A run that fell back has been further than it is now.
    visited = {event.step for event in session.run.events}
    if session.run.rejection and session.run.rejection.tree:
        visited.add("gate")
    names = [step.name for step in reached]
    names += [step.name for step in chain.of_kind(*JUDGES) if step.name in visited]
    if name not in names:
        raise InputError(f"The run has not been at {quote(name)}.", suggest(name, names))
    return name
