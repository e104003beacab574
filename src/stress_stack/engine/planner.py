"""The nodes of a plan, and the decision of which steps must run and why."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, cast

from stress_stack.engine.context import recall
from stress_stack.engine.step import CODE, Step, differences, flatten
from stress_stack.store.atomic import write_atomically
from stress_stack.store.delivery import drift
from stress_stack.store.store import Store
from stress_stack.store.trees import Tree
from stress_stack.store.values import readable, typed

type IsCached = Callable[[Step[Any]], bool]


_MOST_REASONS = 3


@dataclass(frozen=True)
class Ref[R]:
    """The name of a node whose result is an R. It is also the name of its stage."""

    id: str


class Finished:
    """The results so far."""

    def __init__(self) -> None:
        self._results: dict[str, object] = {}

    def __getitem__[R](self, ref: Ref[R]) -> R:
        return cast("R", self._results[ref.id])

    def __setitem__[R](self, ref: Ref[R], result: R) -> None:
        self._results[ref.id] = result

    def get[R](self, ref: Ref[R]) -> R | None:
        return cast("R | None", self._results.get(ref.id))

    def __contains__(self, ref: Ref[Any]) -> bool:
        return ref.id in self._results


@dataclass(frozen=True)
class Delivery[R]:
    """A step is pure; this puts its result where people look for it."""

    folder: Path
    content: Callable[[R], Tree]
    linked: bool = False
    """As for `deliver`."""


@dataclass(frozen=True)
class Node[R]:
    ref: Ref[R]
    needs: tuple[Ref[Any], ...]
    step: Callable[[Finished], Step[R]]
    summary: Callable[[R], str]
    notes: Callable[[R], tuple[str, ...]] = lambda _: ()
    """What the user should know of the result, on every run."""
    delivery: Delivery[R] | None = None
    limit: str = ""
    """How much it may fan out, shown while it waits."""
    forecast: Callable[[Finished, IsCached], str] | None = None
    """How much of that is left, shown once it is known."""

    @property
    def id(self) -> str:
        return self.ref.id


class Action(StrEnum):
    RUN = "run"
    CACHED = "cached"
    WAITING = "waiting"


@dataclass(frozen=True)
class PlannedStep:
    id: str
    stage: str
    action: Action
    reason: str


@dataclass(frozen=True)
class Decision[R]:
    step: Step[R]
    result: R | None
    """What the store has. A reason beside it means that only its delivery is left to do."""
    reason: str | None


class Planner:
    """It keeps each node's last inputs in `memory`, to say what changed."""

    def __init__(self, store: Store, memory: Path, forced: Collection[str] = ()) -> None:
        self._store = store
        self._memory = memory
        self.forced = forced

    def plan(self, nodes: Sequence[Node[Any]]) -> list[PlannedStep]:
        finished = Finished()
        planned = []
        for node in nodes:
            if awaited := [need.id for need in node.needs if need not in finished]:
                action, reason = Action.WAITING, f"waits for {', '.join(awaited)}"
                reason += f"; {node.limit}" if node.limit else ""
            else:
                decision = self.decide(node, finished)
                action = Action.RUN if decision.reason else Action.CACHED
                reason = decision.reason or "cached"
                if decision.result is not None:
                    finished[node.ref] = decision.result
            planned.append(PlannedStep(node.id, node.id, action, reason))
        return planned

    def decide[R](self, node: Node[R], finished: Finished) -> Decision[R]:
        step = node.step(finished)
        if node.id in self.forced:
            return Decision(step, None, "forced")
        result = recall(self._store, step)
        if result is not None:
            stale = drift(node.delivery.folder, node.id, step.key) if node.delivery else None
            if stale and (changes := self._changes(node.id, step)):
                stale = f"{changes}; the result is stored, and only needs writing"
            return Decision(step, result, stale)
        reason = self._why(node.id, step)
        if node.forecast:
            left = node.forecast(finished, lambda s: self._store.results.get(s.key) is not None)
            reason += f"; {left}"
        return Decision(step, None, reason)

    def remember(self, node_id: str, step: Step[Any], limit: str | None = None) -> None:
        """`limit` is the one that kept the step's result out of the store."""
        if limit:
            write_atomically(self._limit_file(node_id), limit.encode(errors="replace"))
        else:
            self._limit_file(node_id).unlink(missing_ok=True)
        inputs = flatten(step.inputs)
        if inputs != last_inputs(self._memory, node_id):
            write_atomically(self._memory / f"{node_id}.json", readable(inputs))

    def _why(self, node_id: str, step: Step[Any]) -> str:
        changes = self._changes(node_id, step)
        if changes is None:
            return "has not run before"
        if not changes and (file := self._limit_file(node_id)).is_file():
            return f"last time, {file.read_bytes().decode(errors='replace')}"
        return changes or "its result is missing from the store"

    def _limit_file(self, node_id: str) -> Path:
        return self._memory / f"{node_id}.limit"

    def _changes(self, node_id: str, step: Step[Any]) -> str | None:
        """How the inputs differ from the last ones; None if there were none."""
        last = last_inputs(self._memory, node_id)
        if last is None:
            return None
        inputs = flatten(step.inputs)
        if last.get(CODE) != inputs[CODE]:
            # Other code may have other fields, and a new or lost field is no change of the user's.
            last = {name: last.get(name, value) for name, value in inputs.items()} | {CODE: "#"}
        changes = differences(last, inputs)
        if len(changes) > _MOST_REASONS:
            changes[_MOST_REASONS:] = [f"and {len(changes) - _MOST_REASONS} more"]
        return ", ".join(changes)


def last_inputs(memory: Path, node_id: str) -> dict[str, str] | None:
    """The named inputs that a node last ran with, as a Planner keeps them in `memory`."""
    try:
        return typed(dict[str, str], json.loads((memory / f"{node_id}.json").read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


def in_order(nodes: Sequence[Node[Any]], goals: Collection[str] = ()) -> list[Node[Any]]:
    """The goals and all that they need, each after its needs. No goals: every node."""
    by_id = {node.id: node for node in nodes}
    TopologicalSorter({n.id: [need.id for need in n.needs] for n in nodes}).prepare()
    ordered: dict[str, Node[Any]] = {}

    def visit(node: Node[Any]) -> None:
        for need in node.needs:
            if need.id not in ordered:
                visit(by_id[need.id])
        ordered.setdefault(node.id, node)

    for name in goals or by_id:
        visit(by_id[name])
    return list(ordered.values())
