"""A review by itself, of whatever a checkout holds beyond its base."""

import hashlib
from dataclasses import replace

from stress_stack.domain.errors import InputError
from stress_stack.spec.loading import LoadedSpec
from stress_stack.spec.work_chain import chain_of
from stress_stack.store.values import encode
from stress_stack.store.worktrees import branch_of
from stress_stack.workflow.gate.rules import require_work_trusted
from stress_stack.workflow.trees import checkout_for
from stress_stack.workflow.work import asking
from stress_stack.workflow.work.change import Change
from stress_stack.workflow.work.engine import attempt, turn
from stress_stack.workflow.work.ledger import Ledger
from stress_stack.workflow.work.rules import governing
from stress_stack.workflow.work.session import Caller, Session
from stress_stack.workflow.work.starting import base_named
from stress_stack.workflow.work.state import Run, State, now
from stress_stack.workflow.work.tracing import as_requested

_UNSTATED = "The change is correct, tested, and keeps to the repository's rules."


def review_alone(
    loaded: LoadedSpec,
    caller: Caller,
    *,
    base: str | None = None,
    request: str | None = None,
    reports: tuple[str, ...] = (),
    fresh: bool = False,
) -> Run:
    """DONE if it passed, CALLER if it needs `reports`, else BLOCKED. A verdict is remembered."""
    checkout = checkout_for(loaded)
    change = Change.of(checkout.root, base_named(checkout.root, base).label)
    if not change.paths:
        raise InputError(f"Nothing differs from {change.base.name}.", "Name another with --base.")
    loaded = governing(loaded, checkout.root, change.base, change.tree)
    require_work_trusted(loaded, "work.steps.review", "work.confirm_role")
    whole = chain_of(loaded.spec.work.model_copy(update={"chain": ("review",)}), "feature")
    if not (steps := [step for step in whole.steps if step.name == "review"]):
        raise InputError("The spec has taken the review out of the chain.")
    chain = replace(whole, steps=(replace(steps[0], on_fail="review"),))
    text = (request or "").strip() or _UNSTATED
    name = hashlib.sha256(encode([change.subject, loaded.spec.work.min_score])).hexdigest()[:16]
    ledger = Ledger(checkout.private / "reviews")
    with ledger.holding(name):
        place, branch = str(checkout.root), branch_of(checkout.root) or ""
        start = (change.base.label, branch, place, change.base.fork, "review", now())
        run = Run(name, text, "review", *start, as_requested(text))
        stored = ledger.load(name) if name in ledger.ids() else run
        session = Session(ledger, loaded, chain, stored, caller)
        if reports and not stored.handoff:
            raise InputError("No review of this diff waits for a report.", "Run it without one.")
        if reports:
            asking.hand_in(session, reports)
        elif fresh or (request and text != stored.request):
            asking.withdraw(session)
            session.run = run
        session.set(state=State.RUNNING, is_past=False, failures={})
        while session.run.state is State.RUNNING and not session.run.is_past:
            turn(session, attempt)
            if session.run.events[-1].outcome == "failed":
                return replace(session.run, state=State.BLOCKED)
        return replace(session.run, state=State.DONE) if session.run.is_past else session.run
