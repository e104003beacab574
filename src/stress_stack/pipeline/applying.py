"""Carrying out a spec."""

from collections import Counter
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stress_stack.engine.context import Session
from stress_stack.engine.events import RUN_RECORD, RunRecord, Status, StepRecord, Watcher
from stress_stack.engine.scheduler import execute, uncached
from stress_stack.environment.private_index import explaining_withheld
from stress_stack.pipeline.compiler import Compilation, compile_spec, mending
from stress_stack.pipeline.crew import Crew, crew_for
from stress_stack.pipeline.plans import Plan
from stress_stack.report.writing import refresh_report
from stress_stack.spec.loading import LoadedSpec
from stress_stack.store.atomic import write_atomically
from stress_stack.store.locks import hold
from stress_stack.store.store import WORKSPACE
from stress_stack.store.values import readable
from stress_stack.tasks.funnel import Selection
from stress_stack.tasks.plan import EMIT, SELECT


@dataclass(frozen=True)
class StepCounts:
    ran: int
    cached: int
    failed: int

    @classmethod
    def of(cls, records: Iterable[StepRecord]) -> "StepCounts":
        counts = Counter(record.status for record in records)
        return cls(counts[Status.RAN], counts[Status.CACHED], counts[Status.FAILED])


@dataclass(frozen=True)
class Applied:
    record: RunRecord
    notes: tuple[str, ...]
    selection: Selection | None
    """None if the run stopped short of `select`."""
    output: Path | None
    """None if it stopped short of `emit`."""

    @property
    def steps(self) -> StepCounts:
        return StepCounts.of(self.record.steps)

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(task.candidate.id for task in self.selection.tasks) if self.selection else ()

    @property
    def ok(self) -> bool:
        return self.selection is None or self.selection.meets_requirements


def apply(
    what: LoadedSpec | Plan,
    *,
    jobs: int | None = None,
    force: Collection[str] = (),
    stages: Collection[str] = (),
    watcher: Watcher | None = None,
    crew: Crew | None = None,
) -> Applied:
    """Run whatever is not cached. A plan whose premises have changed is refused.

    `force` runs those stages anew; `stages` runs only those, and what they need. A `crew` that
    other runs share takes the place of `jobs`.
    """
    heard = watcher or Watcher()
    loaded = what.spec if isinstance(what, Plan) else what

    def attempt() -> Applied:
        heard.working("compile", "reading the repository")
        try:
            compilation = compile_spec(loaded, stages)
        finally:
            heard.stopped("compile")
        # A run on Docker spends much of its time waiting for the daemon, with its core idle.
        spare = compilation.job.toolchain.backend == "docker"
        with closing(compilation.target.store):
            if isinstance(what, Plan):
                what.check_current(compilation)
            with (
                explaining_withheld(loaded),
                nullcontext(crew) if crew else crew_for(loaded, jobs, heard, spare) as hands,
            ):
                return _apply(compilation, force, hands, heard)

    return mending(loaded, attempt, heard)


def _apply(
    compilation: Compilation, force: Collection[str], crew: Crew, watcher: Watcher
) -> Applied:
    target, job, nodes = compilation.target, compilation.job, compilation.nodes
    planner = compilation.planner(force)
    waiting = partial(watcher.note, f"Waiting for another run in this {WORKSPACE} folder to end.")
    cluster = None
    if crew.cluster:
        from stress_stack.pipeline.cluster.delegation import Delegation

        cluster = Delegation(crew.cluster, job, compilation.is_trusted, watcher)
    with (
        hold(job.workspace / "lock", waiting=waiting, cancel=crew.dismissed),
        closing(cluster) if cluster else nullcontext(),
        ThreadPoolExecutor(crew.jobs, "step") as executor,
    ):
        compilation.refresh(force, watcher)
        session = Session(
            target.store,
            compilation.sandbox,
            target.repository,
            executor,
            crew.jobs,
            watcher,
            crew.slots,
            cluster,
        )
        moved: list[str] = []
        try:
            with crew.working_on(session):
                done = execute(nodes, planner, session, moved.append)
        except BaseException:
            for note in moved:
                watcher.note(note)
            raise
        finally:
            steps = tuple(session.records)
            record = RunRecord(job.base.commit, job.toolchain.backend, session.clock(), steps)
            write_atomically(job.workspace / RUN_RECORD, readable(record))
        changed = any(step.status is Status.RAN for step in steps)
        unreported = refresh_report(job.output, job.workspace, changed) if EMIT in done else ()
    notes = compilation.notes + tuple(note for node in nodes for note in node.notes(done[node.ref]))
    notes += uncached(session)
    notes += job.models.notes(job.goals) + unreported + (cluster.notes() if cluster else ())
    return Applied(record, (*moved, *notes), done.get(SELECT), job.output if EMIT in done else None)
