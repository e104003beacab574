"""The index's part of a plan."""

from collections.abc import Sequence
from typing import Any

from stress_stack.backends.language_choice import other_languages
from stress_stack.domain.prose import counted
from stress_stack.engine.planner import Delivery, Node, Ref
from stress_stack.environment.job import Job
from stress_stack.knowledge.index.database import INDEX_FILE
from stress_stack.knowledge.index.step import BuildIndex, StoredIndex
from stress_stack.knowledge.stage_names import COVERAGE, GRAPH
from stress_stack.store.trees import Tree

INDEX: Ref[StoredIndex] = Ref("index")


def nodes(job: Job) -> Sequence[Node[Any]]:
    if not job.spec.stages.index.enabled:
        return []
    return [
        Node(
            INDEX,
            needs=(GRAPH, COVERAGE),
            step=lambda done: BuildIndex(
                job.base.commit,
                job.language.name,
                job.layout,
                job.tree.digest,
                done[GRAPH],
                done[COVERAGE],
                other_languages(job.tree, job.language),
            ),
            summary=lambda i: f"{counted(i.symbols, 'symbol')}, {counted(i.tests, 'test')}",
            delivery=Delivery(
                job.workspace / "knowledge",
                lambda i: Tree.of(job.objects, {INDEX_FILE: job.objects.get(i.database)}),
            ),
        )
    ]
