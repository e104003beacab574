"""Taking each request of a queue through `work`. One that goes wrong does not stop the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from stress_stack.agents.checkout import checkout_for
from stress_stack.agents.dispatch.plan import plan_dispatch
from stress_stack.agents.dispatch.routing import DispatchOrder
from stress_stack.agents.harnesses.lookup import redactor_for
from stress_stack.agents.models.budget import Budget
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import require_trust, spending_cap
from stress_stack.spec.work_chain import Chain, chain_of, playbook_names
from stress_stack.workflow.caller import Say
from stress_stack.workflow.overnight.auto_merge import fetch_base, merge_if_allowed
from stress_stack.workflow.overnight.queue import QueueItem, read_queue
from stress_stack.workflow.pull_requests.github import locate_repository
from stress_stack.workflow.work.controls import RunControls
from stress_stack.workflow.work.runs import WorkRun, WorkRunStore, WorkState
from stress_stack.workflow.work.session import Caller
from stress_stack.workflow.work.start import (
    WorkRequest,
    base_named,
    governing_chain,
    require_ready,
    start_run,
)


@dataclass(frozen=True)
class QueueResult:
    item: QueueItem
    run: WorkRun | None = None
    note: str = ""
    """Why it was not started, stopped, or was not merged."""
    has_erred: bool = False

    @property
    def outcome(self) -> str:
        if self.run is None:
            return "not started"
        if self.run.state is WorkState.DONE:
            return "merged" if self.run.merged else "opened" if self.run.pull_url else "done"
        words = {
            WorkState.RUNNING: "stopped",
            WorkState.APPROVAL: "waiting",
            WorkState.CALLER: "waiting",
        }
        return words.get(self.run.state, str(self.run.state))

    @property
    def needs_nobody(self) -> bool:
        return bool(self.run and not self.run.is_open) and not self.has_erred


@dataclass(frozen=True)
class OvernightRun:
    loaded: LoadedSpec
    root: Path
    base: str
    items: tuple[QueueItem, ...]

    @classmethod
    def of(cls, loaded: LoadedSpec, queue: Path, base: str | None, say: Say) -> "OvernightRun":
        """Checks all that can be checked in advance, while the user is still there to mend it."""
        root = checkout_for(loaded).root
        start = base_named(root, base)
        loaded, _ = governing_chain(loaded, root, start, None, say)
        overnight = cls(
            loaded, root, start.ref, (*read_queue(queue, playbook_names(loaded.spec.work)),)
        )
        for chain in dict.fromkeys(map(overnight.chain, overnight.items)):
            require_ready(loaded, root, start, chain)
            _require_routes(loaded, chain)
            if chain.of_kind("pr") and not overnight.waits_at(chain):
                locate_repository(loaded, root, loaded.spec.work.remote)
        return overnight

    def chain(self, item: QueueItem) -> Chain:
        return chain_of(self.loaded.spec.work, item.playbook)

    def waits_at(self, chain: Chain) -> str | None:
        allowed = self.loaded.spec.work.overnight.approve
        return next((stop for stop in chain.stops if stop not in allowed), None)

    def work(self, seconds: int | None, say: Say) -> Iterator[list[QueueResult]]:
        """Yields all results at the start and after each request.

        No request begins after `seconds`.
        """
        store, began = WorkRunStore.of(self.root), monotonic()
        budget = Budget(spending_cap(self.loaded, "models.max_cost"))
        stored = {run.id: run for run in store.runs()}
        results = [QueueResult(item, stored.get(item.id)) for item in self.items]
        yield results
        for at, item in enumerate(self.items):
            say(f"[{at + 1} of {len(self.items)}] {item.id}")
            try:
                if (run := stored.get(item.id)) is None or run.state is WorkState.RUNNING:
                    if seconds is not None and monotonic() - began > seconds:
                        raise InputError("The time was up.")
                    budget.check()
                note, erred = (
                    self._run_item(item, store, Caller(say, budget, unattended=True)),
                    False,
                )
            except (StressStackError, OSError) as error:
                note, erred = str(error), True
                say(note)
            run = next((run for run in store.runs() if run.id == item.id), None)
            results[at] = QueueResult(item, run, note, erred)
            yield results

    def _run_item(self, item: QueueItem, store: WorkRunStore, caller: Caller) -> str:
        if item.id not in store.ids():
            fetch_base(self.root, self.base)
            allowed = self.loaded.spec.work.overnight.approve
            yes = tuple(stop for stop in self.chain(item).stops if stop in allowed)
            request = WorkRequest(
                item.request, item.playbook, item.id, self.base, worktree=True, yes=yes
            )
            start_run(self.loaded, request, caller.say)
        run = store.load(item.id)
        words = redactor_for(self.loaded.spec).text(item.request).split()
        if run.request.split() != words or item.playbook not in (None, run.playbook):
            raise InputError(
                f"The run {run.id} is for another request or playbook.", "Rename this one."
            )
        if run.state is WorkState.RUNNING:
            run = RunControls(self.root, run.id, self.loaded.vouched, caller).resume()
        if run.state is WorkState.DONE and run.pull_number and not run.merged:
            objection = merge_if_allowed(self.loaded, self.root, run, caller.say)
            return objection and f"Not merged: {objection}."
        return ""


def _require_routes(loaded: LoadedSpec, chain: Chain) -> None:
    confirmer = loaded.spec.work.confirm_role if chain.of_kind("review") else None
    for role in filter(None, dict.fromkeys([*(step.role for step in chain.steps), confirmer])):
        kind = chain.playbook if chain.playbook in loaded.spec.routing.kinds else None
        order = DispatchOrder(role, kind=kind if role == "implement" else None, direct=True)
        plan = plan_dispatch(loaded, order)
        if not plan.decision.seats:
            raise InputError(
                f"Nothing is routed for the role {role}, and nobody will be there to do its work.",
                f"Give roles.{role} a harness.",
            )
        for seat in plan.decision.seats:
            if keys := plan.guarded_keys(loaded, seat.route):
                require_trust(loaded, *keys)
