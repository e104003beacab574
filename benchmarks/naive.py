"""The naive baseline: validation's own runs, serially, each a whole suite in a fresh sandbox."""

import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.engine.context import Context, Session
from stress_stack.engine.events import Watcher
from stress_stack.engine.planner import Finished
from stress_stack.environment.mutant_batches import JudgeBatch
from stress_stack.environment.run_tests import RunTests
from stress_stack.pipeline.compiler import compile_spec
from stress_stack.pipeline.invocation import Invocation
from stress_stack.store.trees import Tree
from stress_stack.tasks.gates.step import RunGates
from stress_stack.tasks.plan import VALIDATE


@dataclass(frozen=True)
class Listening(Context):
    asked: list[RunTests] = field(default_factory=list)

    def get(self, step):
        if isinstance(step, RunGates):
            return step.run(self)
        result = Context(self.session, self.stage, self.step_id).get(step)
        if isinstance(step, RunTests):
            self.asked.append(step)
        elif isinstance(step, JudgeBatch):
            self.asked.extend(_one_by_one(self, step, len(result)))
        return result


def _one_by_one(context: Context, batch: JudgeBatch, judged: int) -> Iterator[RunTests]:
    for variant in batch.variants[:judged]:
        base = Tree(context.objects, batch.tree)
        tree = base.edit(variant.files(base))
        yield RunTests(batch.environment, tree.digest, batch.requests[-1])


def _whole(context: Context, run: RunTests) -> RunTests:
    suite = run.environment.whole_suite(Tree(context.objects, run.tree))
    request = replace(run.request, paths=suite.paths, tests=None, fail_fast=False)
    return replace(run, request=request, build_cache=None)


def baseline(clone: Path, backend: str, sample: int) -> tuple[int, float]:
    """How many runs the clone's finished validation asked for, and the seconds that all would take.

    Only a seeded sample of them is run, unless `sample` is 0.
    """
    spec = Invocation(str(clone), settings={"sandbox.backend": backend}).load()
    compilation = compile_spec(spec, [VALIDATE.id])
    planner, done, target = compilation.planner(), Finished(), compilation.target
    for node in compilation.nodes:
        decision = planner.decide(node, done)
        done[node.ref] = decision.result
    campaign = done[VALIDATE]
    tried = {*campaign.rejected_runs, *(task.candidate.id for task in campaign.validated)}
    with ThreadPoolExecutor(1) as executor:
        session = Session(
            target.store, compilation.sandbox, target.repository, executor, 1, Watcher()
        )
        context = Listening(session, "naive", "naive")
        for candidate in decision.step.candidates:
            if candidate.id in tried:
                decision.step.validation(context.objects, candidate).run(context)
        runs, seconds = context.asked, []
        for run in random.Random(0).sample(runs, min(sample or len(runs), len(runs))):
            start = time.monotonic()
            _whole(context, run).run(context)
            seconds.append(time.monotonic() - start)
    return len(runs), len(runs) * statistics.mean(seconds)
