"""Running a spec's plan, for one target."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event, Semaphore

from stress_stack.engine.context import Session
from stress_stack.engine.events import RUN_RECORD, RunRecord, StepRecord, StepStatus, Watcher
from stress_stack.engine.scheduler import default_jobs, execute, uncached
from stress_stack.environment.plan import CONTAINER
from stress_stack.environment.private_package_index import explaining_withheld
from stress_stack.environment.suite_tally import TestCounts
from stress_stack.pipeline.cluster.worker_pool import Connection
from stress_stack.pipeline.compiler import Compilation, compile_spec, repairing_store
from stress_stack.pipeline.preview import Plan
from stress_stack.report.report_file import refresh_report
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import require_trust
from stress_stack.store.atomic import write_atomically
from stress_stack.store.locks import hold
from stress_stack.store.store import WORKSPACE
from stress_stack.store.values import readable
from stress_stack.tasks.plan import EMIT, SELECT
from stress_stack.tasks.select import Selection

_MOST_JOBS = 1024


@dataclass(frozen=True)
class StepCounts:
    ran: int
    cached: int
    failed: int

    @classmethod
    def of(cls, records: Iterable[StepRecord]) -> "StepCounts":
        counts = Counter(record.status for record in records)
        return cls(counts[StepStatus.RAN], counts[StepStatus.CACHED], counts[StepStatus.FAILED])


@dataclass(frozen=True)
class Applied:
    record: RunRecord
    notes: tuple[str, ...]
    selection: Selection | None
    """None if the run stopped short of `select`."""
    output: Path | None
    """None if it stopped short of `emit`."""
    tests: TestCounts | None = None
    """How the base tree's suite does. None if the run stopped short of `container`."""

    @property
    def steps(self) -> StepCounts:
        return StepCounts.of(self.record.steps)

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(task.candidate.id for task in self.selection.tasks) if self.selection else ()

    @property
    def ok(self) -> bool:
        return self.selection is None or self.selection.meets_requirements


class SharedPool:
    """What the runs of one command share: a limit on sandboxes, and one way to stop."""

    def __init__(self, jobs: int, cluster: Connection | None = None) -> None:
        self.cluster = cluster
        self.jobs = jobs
        self.slots = Semaphore(jobs)
        self.cancelled = Event()
        self._sessions: set[Session] = set()

    @contextmanager
    def working_on(self, session: Session) -> Iterator[None]:
        self._sessions.add(session)
        if self.cancelled.is_set():
            session.cancel()
        try:
            yield
        finally:
            self._sessions.discard(session)

    def cancel(self) -> None:
        self.cancelled.set()
        for session in self._sessions.copy():
            session.cancel()


@contextmanager
def shared_pool(
    loaded: LoadedSpec, jobs: int | None, watcher: Watcher, spare: int = 0
) -> Iterator[SharedPool]:
    """By default, a job for each thread of the cluster, or else each core here and `spare` more."""
    wanted = loaded.spec.cluster
    if wanted.scheduler is None:
        yield SharedPool(jobs or default_jobs() + spare)
        return
    require_trust(loaded, "cluster.scheduler")
    with closing(Connection(wanted.scheduler, wanted.wait, watcher)) as cluster:
        threads = cluster.threads(watcher)
        yield SharedPool(jobs or min(threads, _MOST_JOBS), cluster)


def apply(
    what: LoadedSpec | Plan,
    *,
    jobs: int | None = None,
    force: Collection[str] = (),
    stages: Collection[str] = (),
    watcher: Watcher | None = None,
    pool: SharedPool | None = None,
) -> Applied:
    """Run whatever is not cached. A plan whose premises have changed is refused.

    `force` runs those stages anew; `stages` runs only those, and what they need. A `pool` that
    other runs share takes the place of `jobs`.
    """
    listener = watcher or Watcher()
    loaded = what.spec if isinstance(what, Plan) else what

    def attempt() -> Applied:
        listener.working("compile", "reading the repository")
        try:
            compilation = compile_spec(loaded, stages)
        finally:
            listener.stopped("compile")
        # A run on Docker spends much of its time waiting for the daemon, with its core idle.
        spare = compilation.job.toolchain.backend == "docker"
        with closing(compilation.target.store):
            if isinstance(what, Plan):
                what.check_current(compilation)
            with (
                explaining_withheld(loaded),
                nullcontext(pool) if pool else shared_pool(loaded, jobs, listener, spare) as own,
            ):
                return _apply(compilation, force, own, listener)

    return repairing_store(loaded, attempt, listener)


def _apply(
    compilation: Compilation, force: Collection[str], pool: SharedPool, watcher: Watcher
) -> Applied:
    target, job, nodes = compilation.target, compilation.job, compilation.nodes
    planner = compilation.planner(force)
    waiting = partial(watcher.note, f"Waiting for another run in this {WORKSPACE} folder to end.")
    cluster = None
    if pool.cluster:
        from stress_stack.pipeline.cluster.client import ClusterClient

        cluster = ClusterClient(pool.cluster, job, compilation.is_trusted, watcher)
    with (
        hold(job.workspace / "lock", waiting=waiting, cancel=pool.cancelled),
        closing(cluster) if cluster else nullcontext(),
        ThreadPoolExecutor(pool.jobs, "step") as executor,
    ):
        compilation.refresh(force, watcher)
        session = Session(
            target.store,
            compilation.sandbox,
            target.repository,
            executor,
            pool.jobs,
            watcher,
            pool.slots,
            cluster,
        )
        moved: list[str] = []
        try:
            with pool.working_on(session):
                done = execute(nodes, planner, session, moved.append)
        except BaseException:
            for note in moved:
                watcher.note(note)
            raise
        finally:
            steps = tuple(session.records)
            record = RunRecord(job.base.commit, job.toolchain.backend, session.clock(), steps)
            write_atomically(job.workspace / RUN_RECORD, readable(record))
        changed = any(step.status is StepStatus.RAN for step in steps)
        unreported = refresh_report(job.output, job.workspace, changed) if EMIT in done else ()
    notes = compilation.notes + tuple(note for node in nodes for note in node.notes(done[node.ref]))
    notes += uncached(session)
    notes += job.models.notes(job.goals) + unreported + (cluster.notes() if cluster else ())
    output = job.output if EMIT in done else None
    tests = done[CONTAINER].baseline.tally.counts if CONTAINER in done else None
    return Applied(record, (*moved, *notes), done.get(SELECT), output, tests)
