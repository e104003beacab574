"""The mine stage: one ranking of the candidates from every source."""

from dataclasses import dataclass, field

from stress_stack.domain.files import Digest, Layout
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step, named
from stress_stack.environment.ingest import History
from stress_stack.environment.job import Base, LayoutChoices
from stress_stack.knowledge.coverage import Coverage
from stress_stack.knowledge.graph import StoredGraph
from stress_stack.store.objects import Objects
from stress_stack.store.values import get_value
from stress_stack.tasks.candidate import Candidate, Fate, Source
from stress_stack.tasks.mining.hunted import HuntedFix


@dataclass(frozen=True)
class MineSettings:
    sources: tuple[Source, ...]
    where: str | None
    history_limit: int
    excision_limit: int
    mutation_limit: int
    hunt_limit: int
    hide_tests: bool

    def limit(self, source: Source) -> int:
        return int(getattr(self, f"{source}_limit"))


@dataclass(frozen=True)
class Mined:
    candidates: tuple[Candidate, ...]
    dropped: Digest

    def fates(self, objects: Objects) -> tuple[Fate, ...]:
        return get_value(objects, self.dropped, tuple[Fate, ...])


@dataclass(frozen=True)
class Mine(Step[Mined]):
    kind = "mine"
    version = 2

    language: str
    base: Base
    tree: Digest
    layout: Layout
    choices: LayoutChoices
    history: History
    graph: StoredGraph
    coverage: Coverage
    passing: Digest
    settings: MineSettings = field(metadata=named("stages.mine"))
    fixes: tuple[HuntedFix, ...] = field(default=(), metadata=named("the hunts' fixes"))

    def run(self, context: Context) -> Mined:
        from stress_stack.tasks.mining.sources import mine

        return mine(self, context)
