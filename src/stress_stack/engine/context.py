"""What a running step may use: the store, the sandbox and other steps."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Event, Lock, Semaphore
from typing import Any, Protocol, Self

from stress_stack.domain.errors import BuildLimitError, CancelledError, InputError
from stress_stack.engine.events import StepRecord, StepStatus, Watcher
from stress_stack.engine.step import Step
from stress_stack.sandbox.process import Ending, Process, Recipe, Result
from stress_stack.sandbox.protocol import Sandbox
from stress_stack.store.objects import Objects
from stress_stack.store.repository import Repository
from stress_stack.store.store import Store
from stress_stack.store.values import Json, plain, typed


def recall[R](store: Store, step: Step[R]) -> R | None:
    stored = store.results.get(step.key)
    try:
        return None if stored is None else typed(step.result_type(), stored)
    except ValueError:
        return None


@dataclass(frozen=True)
class Provisional:
    """A result that rests on a run which hit a limit. It serves its session, and is not stored."""

    result: Json
    limit: str
    """What was stopped, and how."""


class RemoteRunner(Protocol):
    def run[R](self, context: "Context", step: Step[R]) -> R:
        """As `step.run` would, and the result's objects are then in the context's store."""


class Session:
    """What all the steps of one run share."""

    def __init__(
        self,
        store: Store,
        sandbox: Sandbox,
        repository: Repository | None,
        executor: Executor,
        jobs: int,
        watcher: Watcher,
        slots: Semaphore | None = None,
        remote: RemoteRunner | None = None,
    ) -> None:
        self.store = store
        self.sandbox = sandbox
        self.repository = repository
        self.executor = executor
        self.jobs = jobs
        self.watcher = watcher
        self.slots = slots or Semaphore(jobs)
        self.remote = remote
        self.records: list[StepRecord] = []
        self.fresh: set[str] = set()
        """The keys that ran in this session, which even a forced stage does not run twice."""
        self.provisional: dict[str, Provisional] = {}
        self._began = time.monotonic()
        self._guard = Lock()
        self._locks: defaultdict[str, Lock] = defaultdict(Lock)
        self._cancels: list[Event] = []
        self._cancelled = False

    def clock(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def lock(self, key: str) -> Lock:
        with self._guard:
            return self._locks[key]

    def keep(self, key: str, result: object) -> None:
        self.store.results.put(key, result)
        self.fresh.add(key)

    def record(self, record: StepRecord) -> None:
        self.records.append(record)
        self.watcher.finished(record)

    def new_cancel(self) -> Event:
        with self._guard:
            self._cancels.append(event := Event())
            if self._cancelled:
                event.set()
        return event

    def cancel(self) -> None:
        with self._guard:
            self._cancelled = True
            for event in self._cancels:
                event.set()


@dataclass(frozen=True)
class Context:
    session: Session
    stage: str
    step_id: str
    forced: bool = False
    cancel: Event = field(default_factory=Event)
    limits_hit: list[str] = field(default_factory=list)
    """The limits that the running step hit, or that a step hit whose result it used."""

    @property
    def objects(self) -> Objects:
        return self.session.store.objects

    @property
    def sandbox(self) -> Sandbox:
        return self.session.sandbox

    @property
    def repository(self) -> Repository:
        """To be read by commit id only, so that a step's inputs still say all that it reads."""
        if self.session.repository is None:
            raise InputError("This step needs the git repository, which is not at hand.")
        return self.session.repository

    def say(self, text: str) -> None:
        """Show progress. It is also where long work on the host notices an interruption."""
        self.check_cancelled()
        self.session.watcher.working(self.step_id, text)

    def hit_limit(self, what: str) -> None:
        """Keep the running step's result out of the store, and all that is built on it."""
        self.limits_hit.append(what)

    def build(self, recipe: Recipe) -> None:
        with self._installing():
            self.sandbox.build(recipe, self.cancel)

    def run(self, process: Process, wrong_code: bool = False) -> Result:
        """`wrong_code` marks a stub or a mutant, for which hitting a limit is a real result.

        The limit on time is the exception: the test runner stops each test that hangs, so a run
        that is out of time was slowed by the machine.
        """
        with self.session.slots, self._installing():
            self.check_cancelled()
            result = self.sandbox.run(process, self.cancel)
        if result.ending is Ending.TIMED_OUT or not (wrong_code or result.ending is Ending.EXITED):
            self.hit_limit(f"a sandbox {result.ending} ({process.description})")
        # A process that could not write its report must not pass for one that failed.
        self.session.store.require_room()
        return result

    def peek[R](self, step: Step[R]) -> R | None:
        return recall(self.session.store, step) if self.may_reuse(step.key) else None

    def forget(self, step: Step[Any]) -> None:
        """For a result that something outside its inputs may have spoilt."""
        self.session.store.results.path(step.key).unlink(missing_ok=True)

    def may_reuse(self, key: str) -> bool:
        return not self.forced or key in self.session.fresh

    def get[R](self, step: Step[R]) -> R:
        """The step's result. Whoever asks first runs it, in their own thread."""
        with self.session.lock(step.key):
            result = self._known(step)
            if step.label is None:
                return self._run(step) if result is None else result
            started = self.session.clock()
            child = replace(self, step_id=f"{self.stage}:{step.label}")
            status = StepStatus.RAN if result is None else StepStatus.CACHED
            if result is None:
                child.say("")
                try:
                    result = child._run(step)
                finally:
                    self.session.watcher.stopped(child.step_id)
        seconds = round(self.session.clock() - started, 3)
        why = f"asked for by {self.stage}"
        self.session.record(
            StepRecord(
                child.step_id, self.stage, step.key, status, why, str(result), started, seconds
            )
        )
        return result

    def get_all[R](self, steps: Sequence[Step[R]]) -> list[R]:
        """In parallel. Only for a plan's own steps: a worker that waits for workers can starve."""
        with self.fan_out() as fan:
            return [fan.result(future) for future in [fan.submit(step) for step in steps]]

    @contextmanager
    def fan_out(self) -> Iterator["FanOut"]:
        """Whatever is still running at the end of the block is stopped."""
        fan = FanOut(replace(self, cancel=self.session.new_cancel()))
        try:
            yield fan
        finally:
            fan.stop()

    def check_cancelled(self) -> None:
        if self.cancel.is_set():
            raise CancelledError("Interrupted.")

    @contextmanager
    def for_step(self) -> Iterator[Self]:
        """A context for one step. The limits that it hits also count for the step that asked."""
        own = replace(self, limits_hit=[])
        try:
            yield own
        finally:
            self.limits_hit.extend(own.limits_hit)

    @contextmanager
    def _installing(self) -> Iterator[None]:
        try:
            yield
        except BuildLimitError:
            self.hit_limit("an installer was stopped")
            raise

    def _known[R](self, step: Step[R]) -> R | None:
        if held := self.session.provisional.get(step.key):
            self.hit_limit(held.limit)
            return typed(step.result_type(), held.result)
        return self.peek(step)

    def _run[R](self, step: Step[R]) -> R:
        self.check_cancelled()
        remote = self.session.remote
        with self.for_step() as own:
            result = remote.run(own, step) if remote and step.portable else step.run(own)
            if held := self.session.provisional.get(step.key):  # A worker has handed it in.
                own.hit_limit(held.limit)
        if own.limits_hit:
            self.session.provisional[step.key] = Provisional(plain(result), own.limits_hit[0])
        elif step.is_final(result):
            self.session.keep(step.key, result)
        return result


class FanOut:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._futures: list[Future[Any]] = []
        self._limits_hit: dict[Future[Any], list[str]] = {}

    def submit[R](self, step: Step[R]) -> Future[R]:
        own = replace(self._context, limits_hit=[])
        future = own.session.executor.submit(own.get, step)
        self._futures.append(future)
        self._limits_hit[future] = own.limits_hit
        return future

    def result[R](self, future: Future[R]) -> R:
        """A step's limits count only once its result is taken, since it may run speculatively."""
        try:
            return future.result()
        finally:
            self._context.limits_hit.extend(self._limits_hit.get(future, ()))

    def running(self) -> list[Future[Any]]:
        self._futures = [future for future in self._futures if not future.done()]
        return self._futures

    def stop(self) -> None:
        self._context.cancel.set()
        for future in [future for future in self._futures if not future.cancel()]:
            future.exception()
