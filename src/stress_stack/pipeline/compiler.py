"""From a spec to the nodes of its plan."""

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from stress_stack.domain.errors import CorruptObjectError, InputError
from stress_stack.domain.prose import did_you_mean
from stress_stack.engine.events import Watcher
from stress_stack.engine.planner import Node, Planner, in_order
from stress_stack.environment import plan as environment_plan
from stress_stack.environment.job import Job, open_job
from stress_stack.environment.plan import INGEST
from stress_stack.environment.private_package_index import withheld
from stress_stack.environment.target import Target, require_tests, store_of
from stress_stack.knowledge import plan as knowledge_plan
from stress_stack.knowledge.index import plan as index_plan
from stress_stack.sandbox.protocol import Sandbox
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import trusts_code
from stress_stack.store.delivery import check_claim
from stress_stack.store.trees import discard_damaged
from stress_stack.tasks import plan as tasks_plan

ENTRY_POINTS = "stress_stack.stages"
"""Another package adds stages by registering a function from a Job to nodes, like these."""
_BUILT_IN = (environment_plan.nodes, index_plan.nodes, knowledge_plan.nodes, tasks_plan.nodes)


@dataclass(frozen=True)
class Compilation:
    target: Target
    job: Job
    sandbox: Sandbox
    nodes: list[Node[Any]]
    notes: tuple[str, ...]
    is_trusted: bool
    """Whether its installs may have credentials."""

    def planner(self, forced: Collection[str] = ()) -> Planner:
        _check_stages(forced, self.nodes)
        return Planner(self.target.store, self.job.workspace / "inputs", forced)

    def refresh(self, forced: Collection[str], watcher: Watcher) -> None:
        """Fetch what steps take as input from the network, which they can't reach themselves."""
        github = self.job.pulls.github
        if github is None or all(node.ref != INGEST for node in self.nodes):
            return
        say = partial(watcher.working, INGEST.id)
        try:
            github.refresh(self.target.repository, self.job.base.commit, INGEST.id in forced, say)
        finally:
            watcher.stopped(INGEST.id)


def compile_spec(loaded: LoadedSpec, goals: Collection[str] = ()) -> Compilation:
    """Only the stages in `goals` and those that they need, if there are any."""
    target, job, sandbox = open_job(loaded, goals)
    stages = (*_BUILT_IN, *(point.load() for point in entry_points(group=ENTRY_POINTS)))
    offered = [node for nodes_for in stages for node in nodes_for(job)]
    _check_stages(goals, offered)
    nodes = in_order(offered, goals)
    _check_feasible(target, job, nodes)
    notes = (*target.notes, *withheld(loaded))
    return Compilation(target, job, sandbox, nodes, notes, trusts_code(loaded))


def repairing_store[R](loaded: LoadedSpec, work: Callable[[], R], watcher: Watcher) -> R:
    """If `work` meets a damaged object, it starts again without all that depends on those."""
    try:
        return work()
    except CorruptObjectError:
        watcher.note("The store is damaged. What is affected will be made again.")
        with closing(store_of(loaded)) as store:
            discard_damaged(store.objects)
        return work()


def _check_feasible(target: Target, job: Job, nodes: list[Node[Any]]) -> None:
    """Say now what would otherwise come out after minutes of work."""
    stages = {node.id for node in nodes}
    if "container" in stages:
        require_tests(target)
    if (
        "mine" in stages
        and job.shallow
        and {"history", "release"} & set(job.spec.stages.mine.sources)
    ):
        raise InputError(
            "The repository is a shallow clone, and history tasks need its history.",
            "Run `git fetch --unshallow` there, or set stages.mine.sources to [feature, excision].",
        )
    if any(node.delivery and node.delivery.folder == job.output for node in nodes):
        check_claim(job.output)


def _check_stages(names: Collection[str], nodes: list[Node[Any]]) -> None:
    known = [node.id for node in nodes]
    for name in names:
        if name not in known:
            raise InputError(
                f'This plan has no stage "{name}".',
                did_you_mean(name, known, f"It has: {', '.join(known)}."),
            )
