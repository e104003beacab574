"""Carrying out a plan: each node starts as soon as those that it needs have finished."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from stress_stack.domain.errors import CancelledError, CorruptObjectError
from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import Status, StepRecord
from stress_stack.engine.node import Finished, Node
from stress_stack.engine.planning import Planner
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

    def record(status: Status, summary: str) -> None:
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
            record(Status.FAILED, str(error).partition("\n")[0])
            raise
        finally:
            session.watcher.stopped(node.id)
    held = session.provisional.get(step.key)
    planner.remember(node.id, step, held.limit if held else None)
    record(Status.RAN if decision.reason else Status.CACHED, node.summary(result))
    return result
