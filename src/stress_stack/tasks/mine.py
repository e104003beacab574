"""The mine stage: one ranking of the candidates from every source."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property

from stress_stack.backends.language import language
from stress_stack.domain.files import Digest, Layout, Role
from stress_stack.domain.symbols import Graph
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.environment.detection import LayoutChoices
from stress_stack.environment.ingest import History
from stress_stack.environment.target import BaseCommit
from stress_stack.knowledge.coverage import Coverage
from stress_stack.knowledge.graph import StoredGraph, call_neighbours
from stress_stack.spec.expressions import parse_predicate
from stress_stack.store.trees import Tree
from stress_stack.store.values import Json, plain, put_value
from stress_stack.tasks.candidate import Candidate, TargetTests
from stress_stack.tasks.expected_output import Ownership, opened_by_tests, with_test_data
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.sources.ranking import Ranking, interleaved
from stress_stack.tasks.sources.source import CandidatePool, Codebase, TaskSource

_SOURCES_KEY = "stages.mine.sources"


@dataclass(frozen=True)
class Mined:
    candidates: tuple[Candidate, ...]
    dropped: Digest
    """The dispositions of all else that was examined."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mine(Step[Mined]):
    kind = "mine"

    language: str
    base: BaseCommit
    tree: Digest
    layout: Layout
    choices: LayoutChoices
    history: History
    graph: StoredGraph
    coverage: Coverage
    passing: Digest
    where: str | None = field(metadata=named("stages.mine.where"))
    max_lines: int = field(metadata=named("stages.mine.max_lines"))
    max_files: int = field(metadata=named("stages.mine.max_files"))
    hide_tests: bool = field(metadata=named("stages.mine.hide_tests"))
    sources: tuple[TaskSource, ...] = field(metadata=named(_SOURCES_KEY))

    @cached_property
    def inputs(self) -> dict[str, Json]:
        """With the sources' settings under their spec keys, so that `plan` can name a change."""
        settings = {
            f.metadata.get("name", f"stages.mine.{source.name}_{f.name}"): getattr(source, f.name)
            for source in self.sources
            for f in fields(source)
        }
        settings[_SOURCES_KEY] = [source.name for source in self.sources]
        return super().inputs | {name: plain(value) for name, value in settings.items()}

    @property
    def plugins(self) -> tuple[str, ...]:
        return (*language(self.language).plugins, *(type(s).__module__ for s in self.sources))

    def run(self, context: Context) -> Mined:
        codebase = self._codebase(context)
        where = parse_predicate(self.where) if self.where else None
        costs = codebase.language.build_tool.rebuild_costs(codebase.tree, self.layout)
        rankings, dropped, notes = [], [], []
        for source in self.sources:
            if source.policy.needs_coverage and not codebase.language.runner.covers_each_test:
                notes.append(
                    f"There are no {source.name} tasks: they need to know which lines each test "
                    "runs, and this test runner can't record that."
                )
                continue
            context.say(f"{source.name} candidates")
            pool = CandidatePool(source, where, costs)
            rankings.append(Ranking(source.mine(codebase, pool), source.is_ranked_by_size))
            dropped += pool.dropped
            notes += pool.notes
        ranked = (
            tuple(map(_with_hidden_tests, interleaved(rankings)))
            if self.hide_tests
            else interleaved(rankings)
        )
        return Mined(ranked, put_value(context.objects, dropped), tuple(notes))

    def _codebase(self, context: Context) -> Codebase:
        objects, backend = context.objects, language(self.language)
        tree = Tree(objects, self.tree)
        split = InlineSplit(self.layout, backend.inline)
        graph = _without_inline_tests(self.graph.load(objects), tree, split)
        not_source = frozenset(file.path for file in graph.files if file.role is not Role.SOURCE)
        opened = opened_by_tests(self.coverage.run.load(objects))
        test_data = Ownership(tree, self.layout).claimed(opened)
        return Codebase(
            context=context,
            base=self.base,
            tree=tree,
            language=backend,
            layout=with_test_data(self.layout, test_data, tree, tree),
            choices=self.choices,
            graph=graph,
            neighbours=call_neighbours(graph, not_source),
            history=self.history,
            coverage=self.coverage,
            passing=self.passing,
            max_lines=self.max_lines,
            max_files=self.max_files,
            hides_tests=self.hide_tests,
        )


def _with_hidden_tests(candidate: Candidate) -> Candidate:
    policy = replace(candidate.change.policy, target_tests=TargetTests.HIDDEN)
    return replace(candidate, change=replace(candidate.change, policy=policy))


def _without_inline_tests(graph: Graph, tree: Tree, split: InlineSplit) -> Graph:
    """Inline tests are neither candidates nor their neighbours."""
    lines = {file.path: split.lines(tree, file.path) for file in graph.files}
    tests = {symbol.id for symbol in graph.symbols if symbol.end in lines.get(symbol.path, ())}
    return replace(
        graph,
        symbols=tuple(symbol for symbol in graph.symbols if symbol.id not in tests),
        edges=tuple(edge for edge in graph.edges if edge.source not in tests),
    )
