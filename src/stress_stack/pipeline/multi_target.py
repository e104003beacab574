"""Running a spec with several `targets`. One that fails does not stop the others."""

import traceback
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from stress_stack.domain.errors import CancelledError, StressStackError
from stress_stack.engine.events import StepRecord, Watcher
from stress_stack.pipeline.apply import Applied, SharedPool, StepCounts, apply, shared_pool
from stress_stack.pipeline.preview import Plan, cause_of, plan
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.targets import output_of, targets_of
from stress_stack.spec.top_level_keys import SUMMARY
from stress_stack.store.delivery import RECEIPTS, claim, deliver
from stress_stack.store.locks import hold
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.values import readable
from stress_stack.tasks.quotas import Shortfall

# Each holds its repository's graph and coverage in this process.
_MOST_AT_ONCE = 16


@dataclass(frozen=True)
class TargetResult:
    name: str
    status: str
    """`done`, `short` of a required quota, or `failed`."""
    task_ids: tuple[str, ...] = ()
    unmet: tuple[Shortfall, ...] = ()
    commit: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class TargetRun:
    outcome: TargetResult
    steps: StepCounts
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Batch:
    runs: tuple[TargetRun, ...]
    output: Path


def apply_each(
    what: LoadedSpec | Plan,
    jobs: int | None,
    force: Collection[str],
    stages: Collection[str],
    watcher: Watcher,
) -> Batch:
    loaded = what.spec if isinstance(what, Plan) else what
    if isinstance(what, Plan):
        what.check_against(plan(loaded).premises)
    output = output_of(loaded)
    claim(output)
    with shared_pool(loaded, jobs, watcher) as pool:
        runs = _apply_all(targets_of(loaded), pool, force, stages, watcher)
    if not stages or {"emit", "bundle"}.intersection(stages):
        _write_summary(output, [run.outcome for run in runs], watcher)
    return Batch(runs, output)


def _apply_all(
    targets: dict[str, LoadedSpec],
    pool: SharedPool,
    force: Collection[str],
    stages: Collection[str],
    watcher: Watcher,
) -> tuple[TargetRun, ...]:
    def carry_out(name: str, spec: LoadedSpec) -> TargetRun:
        own = _Named(name, watcher)
        try:
            applied = apply(spec, force=force, stages=stages, watcher=own, pool=pool)
        except Exception as error:
            if pool.cancelled.is_set():
                raise CancelledError("Interrupted.") from None
            is_bug = not isinstance(error, StressStackError | OSError)
            own.note(traceback.format_exc() if is_bug else cause_of(error))
            counts = replace(StepCounts.of(own.records), failed=1)
            return TargetRun(TargetResult(name, "failed", error=cause_of(error)), counts)
        return TargetRun(_outcome(name, applied), applied.steps, applied.notes)

    # A target has stretches that keep one or two sandboxes busy, which others can fill.
    with ThreadPoolExecutor(min(max(1, pool.jobs // 2), _MOST_AT_ONCE), "target") as threads:
        try:
            return tuple(threads.map(carry_out, targets, targets.values()))
        except BaseException:
            pool.cancel()
            threads.shutdown(cancel_futures=True)
            raise


def _outcome(name: str, applied: Applied) -> TargetResult:
    unmet = applied.selection.shortfalls if applied.selection else ()
    status = "done" if applied.ok else "short"
    return TargetResult(name, status, applied.tasks, unmet, applied.record.commit)


def _write_summary(output: Path, outcomes: list[TargetResult], watcher: Watcher) -> None:
    document = readable({"format_version": 1, "targets": outcomes})
    with TemporaryDirectory() as scratch, hold(output / RECEIPTS / "lock"):
        content = Tree.of(Objects(Path(scratch)), {SUMMARY: document})
        deliver(output, "targets", content.digest, content, tell=watcher.note)


class _Named(Watcher):
    """Says which target each line is about."""

    def __init__(self, name: str, watcher: Watcher) -> None:
        self._name = name
        self._watcher = watcher
        self.records: list[StepRecord] = []

    def working(self, step_id: str, text: str) -> None:
        self._watcher.working(self._id(step_id), text)

    def stopped(self, step_id: str) -> None:
        self._watcher.stopped(self._id(step_id))

    def finished(self, record: StepRecord) -> None:
        self.records.append(record)
        named = replace(record, id=self._id(record.id), stage=self._id(record.stage))
        self._watcher.finished(named)

    def note(self, text: str) -> None:
        self._watcher.note(f"{self._name}: {text}")

    def _id(self, step_id: str) -> str:
        stage, colon, label = step_id.partition(":")
        return f"{stage}:{self._name}/{label}" if colon else f"{self._name}/{stage}"
