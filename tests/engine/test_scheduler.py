from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Barrier

import pytest

from stress_stack.domain.errors import SandboxError
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Session
from stress_stack.engine.events import Watcher
from stress_stack.engine.planner import Delivery, Node, Planner, Ref, in_order
from stress_stack.engine.scheduler import execute
from stress_stack.engine.step import Step, named
from stress_stack.store.store import Store
from stress_stack.store.trees import Tree

RUNS = Counter()
MEETING = Barrier(2)
A, B, C = Ref("a"), Ref("b"), Ref("c")


@dataclass(frozen=True)
class Shared(Step[Digest]):
    kind = "shared"

    def run(self, context):
        RUNS["shared"] += 1
        return context.objects.put(b"shared")


@dataclass(frozen=True)
class Halve(Step[int]):
    kind = "halve"
    name: str
    number: int = field(metadata=named("spec.number"))

    def run(self, context):
        RUNS[self.name] += 1
        if self.number < 0:
            raise SandboxError("the sandbox died")
        context.get(Shared())
        return self.number // 2


@dataclass(frozen=True)
class Meet(Step[int]):
    kind = "meet"
    name: str

    def run(self, context):
        return MEETING.wait(timeout=60)


@dataclass(frozen=True)
class Stopped(Step[int]):
    kind = "stopped"

    def run(self, context):
        RUNS["stopped"] += 1
        context.hit_limit("it timed out")
        return 0


@dataclass(frozen=True)
class Asks(Step[int]):
    kind = "asks"
    how: str

    def run(self, context):
        RUNS[self.how] += 1
        if self.how == "alone":
            return context.get(Stopped())
        if self.how == "among others":
            return context.get_all([Halve("a", 2), Stopped()])[0]
        with context.fan_out() as fan:
            fan.submit(Stopped()).exception()
        return 0


def chain(number):
    return [
        Node(A, (), lambda _: Halve("a", number), str),
        Node(B, (), lambda _: Halve("b", 8), str),
        Node(C, (A, B), lambda done: Halve("c", done[A] + done[B]), str),
    ]


class Bench:
    def __init__(self, root):
        RUNS.clear()
        self.store, self.memory = Store(root / "store"), root / "inputs"

    def plan(self, nodes):
        steps = Planner(self.store, self.memory).plan(nodes)
        return {step.id: (step.action, step.reason) for step in steps}

    def apply(self, nodes, forced=()):
        with ThreadPoolExecutor(2) as pool:
            session = Session(self.store, None, None, pool, 2, Watcher())
            return execute(nodes, Planner(self.store, self.memory, forced), session)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_equal_work_is_done_once_and_never_again(bench):
    assert bench.plan(chain(4))["c"] == ("waiting", "waits for a, b")
    assert bench.apply(chain(4))[C] == bench.apply(chain(4))[C] == 3
    assert RUNS == {"a": 1, "b": 1, "c": 1, "shared": 1}


def test_a_limit_serves_one_run_and_keeps_what_took_its_result_out_of_the_store(bench):
    nodes = [
        Node(A, (), lambda _: Asks("alone"), str),
        Node(B, (), lambda _: Asks("among others"), str),
        Node(C, (), lambda _: Asks("on a guess"), str),
    ]
    bench.apply(nodes)
    assert bench.plan(nodes)["a"] == ("run", "last time, it timed out")
    bench.apply(nodes)
    twice = dict.fromkeys(("stopped", "alone", "among others"), 2)
    assert {**twice, "on a guess": 1, "a": 1, "shared": 1} == RUNS


def test_a_plan_names_what_changed_and_an_equal_result_stops_there(bench):
    bench.apply(chain(4))
    assert bench.plan(chain(5))["a"] == ("run", "spec.number: 4 → 5")
    bench.apply(chain(5))
    assert (RUNS["a"], RUNS["b"], RUNS["c"]) == (2, 1, 1)


def test_going_back_to_a_stored_result_still_names_what_changed(bench, tmp_path):
    def written(number):
        files = Tree.of(bench.store.objects, {})
        delivery = Delivery(tmp_path / "out", lambda half: files.edit({"half": b"%d" % half}))
        return [Node(A, (), lambda _: Halve("a", number), str, delivery=delivery)]

    bench.apply(written(4))
    bench.apply(written(6))
    reason = "spec.number: 6 → 4; the result is stored, and only needs writing"
    assert bench.plan(written(4))["a"] == ("run", reason)
    bench.apply(written(4))
    assert (RUNS["a"], (tmp_path / "out/half").read_text()) == (2, "2")
    (tmp_path / "out/half").unlink()
    assert bench.plan(written(4))["a"] == ("run", "out/half is missing")


def test_a_falsy_result_is_cached_too(bench):
    assert bench.apply(chain(0))[A] == 0
    assert bench.plan(chain(0))["a"] == ("cached", "cached")


def test_an_error_is_never_cached(bench):
    for _ in range(2):
        with pytest.raises(SandboxError):
            bench.apply(chain(-1))
    assert (RUNS["a"], RUNS["c"]) == (2, 0)


def test_forcing_a_stage_runs_its_inner_steps_again(bench):
    bench.apply(chain(4))
    bench.apply(chain(4), forced=["a", "b"])
    assert RUNS == {"a": 2, "b": 2, "c": 1, "shared": 2}


@pytest.mark.parametrize("damage", [lambda raw: raw[:-9], lambda raw: raw.replace(b":2}", b":7}")])
def test_a_corrupt_entry_is_a_miss(bench, damage):
    bench.apply(chain(4))
    key = Halve("a", 4).key
    entry = bench.store.root / "results" / key[:2] / key[2:]
    entry.write_bytes(damage(entry.read_bytes()))
    assert bench.plan(chain(4))["a"] == ("run", "its result is missing from the store")
    assert bench.apply(chain(4))[A] == 2


def test_a_result_whose_object_is_gone_is_a_miss(bench):
    bench.apply(chain(4))
    bench.store.objects.discard(bench.store.objects.put(b"shared"))
    bench.apply(chain(6))
    assert RUNS["shared"] == 2


def test_independent_nodes_run_at_the_same_time(bench):
    done = bench.apply([Node(ref, (), lambda _, ref=ref: Meet(ref.id), str) for ref in (A, B)])
    assert {done[A], done[B]} == {0, 1}


def test_a_goal_brings_only_what_it_needs():
    assert [node.id for node in in_order(chain(4)[::-1], ["c"])] == ["a", "b", "c"]
    assert [node.id for node in in_order(chain(4), ["b"])] == ["b"]
