"""Running work on local threads. A plan's node starts as soon as those it needs have finished."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from functools import partial
from threading import Event
from typing import Any

from stress_stack.domain.errors import CancelledError, CorruptObjectError
from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import StepRecord, StepStatus
from stress_stack.engine.planner import Finished, Node, Planner
from stress_stack.store.delivery import deliver


def execute(
    nodes: Sequence[Node[Any]],
    planner: Planner,
    session: Session,
    tell: Callable[[str], None] | None = None,
) -> Finished:
    """The first failure stops the rest and is raised. What had finished stays in the store.

    `tell`, or else the watcher, gets a note when a delivery moves the user's files aside.
    """
    carry_out = partial(_carry_out, tell=tell or session.watcher.note)
    finished = Finished()
    waiting = list(nodes)
    running: dict[Future[Any], Node[Any]] = {}
    # These threads mostly wait for the session's executor and sandboxes, which bound the work.
    with ThreadPoolExecutor(max(1, len(nodes)), "stage") as stages:
        try:
            while waiting or running:
                for node in [n for n in waiting if all(need in finished for need in n.needs)]:
                    waiting.remove(node)
                    running[stages.submit(carry_out, node, finished, planner, session)] = node
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    finished[running.pop(future).ref] = future.result()
        except BaseException:
            session.cancel()
            raise
    return finished


def uncached(session: Session) -> tuple[str, ...]:
    """A note for each stage whose result was not stored because of a limit."""
    stages = {record.id: record.key for record in session.records if record.id == record.stage}
    return tuple(
        f"In {stage}, {held.limit}. That is not cached, so the next run tries it again."
        for stage, key in sorted(stages.items())
        if (held := session.provisional.get(key))
    )


def _carry_out[R](
    node: Node[R],
    finished: Finished,
    planner: Planner,
    session: Session,
    tell: Callable[[str], None],
) -> R:
    started = session.clock()
    decision = planner.decide(node, finished)
    step, result = decision.step, decision.result

    def record(status: StepStatus, summary: str) -> None:
        reason, seconds = decision.reason or "cached", round(session.clock() - started, 3)
        session.record(
            StepRecord(node.id, node.id, step.key, status, reason, summary, started, seconds)
        )

    if result is None or decision.reason:
        context = Context(
            session, node.id, node.id, node.id in planner.forced, session.new_cancel()
        )
        context.say("")
        try:
            if result is None:
                result = context.get(step)
            if delivery := node.delivery:
                key = step.key if step.is_final(result) and not context.limits_hit else ""
                content = delivery.content(result)
                deliver(delivery.folder, node.id, key, content, delivery.linked, tell)
        except (CancelledError, CorruptObjectError):
            raise
        except Exception as error:
            record(StepStatus.FAILED, str(error).partition("\n")[0])
            raise
        finally:
            session.watcher.stopped(node.id)
    held = session.provisional.get(step.key)
    planner.remember(node.id, step, held.limit if held else None)
    record(StepStatus.RAN if decision.reason else StepStatus.CACHED, node.summary(result))
    return result


def default_jobs() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def in_parallel[T, R](
    work: Callable[[T], R], items: Sequence[T], jobs: int | None, cancel: Event
) -> list[R]:
    """In the order of `items`. A failure or an interruption sets `cancel`, and is raised."""
    with ThreadPoolExecutor(jobs or default_jobs()) as pool:
        futures = [pool.submit(work, item) for item in items]
        try:
            for future in as_completed(futures):
                future.result()
        except BaseException:
            cancel.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]
