"""What every source of candidates is given, and what it gives back."""

import hashlib
import math
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from stress_stack.backends.language import Language
from stress_stack.domain.files import Layout
from stress_stack.domain.symbols import Graph
from stress_stack.environment.job import Base
from stress_stack.spec.expressions import Predicate
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import Candidate, Fate, Source, Status
from stress_stack.tasks.inline import Split
from stress_stack.tasks.mining.ranking import Scored, ranked


@dataclass(frozen=True)
class Site:
    base: Base
    tree: Tree
    language: Language
    layout: Layout
    graph: Graph
    neighbours: dict[str, set[str]]

    @property
    def split(self) -> Split:
        return Split(self.layout, self.language.inline)


class Unfit(Exception):
    """Why something is no candidate."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


@dataclass
class Haul:
    """One source's candidates, and the fate of all else that it looked at."""

    source: Source
    limit: int
    where: Predicate | None
    rebuild_costs: Mapping[str, float] = field(default_factory=dict)
    scored: list[Scored] = field(default_factory=list)
    dropped: list[Fate] = field(default_factory=list)

    def offer(self, scored: Scored, paths: Sequence[str] = ()) -> None:
        """`paths` are the fix's files, if there are more than its module."""
        if self.where and not self.where.test(scored.candidate.row()):
            raise Unfit("left out by stages.mine.where")
        cost = max(self.rebuild_costs.get(path, 0) for path in (scored.candidate.module, *paths))
        self.scored.append(replace(scored, score=scored.score - 1.5 * math.log1p(cost / 10)))

    def drop(self, name: str, subject: str, unfit: Unfit) -> None:
        self.dropped.append(
            Fate(name, self.source, Status.DROPPED, unfit.reason, unfit.detail, subject=subject)
        )

    def best(self) -> list[Candidate]:
        order = ranked(self.scored)
        beyond = f"ranked beyond stages.mine.{self.source}_limit"
        self.dropped += [
            candidate.fate(Status.DROPPED, beyond) for candidate in order[self.limit :]
        ]
        return order[: self.limit]


def slug(text: str, most: int = 40) -> str:
    """Fit for a folder, an image tag and a shell, on any system."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    whole = "-".join(re.findall(r"[a-z0-9]+", letters))
    return whole if len(whole) <= most else whole[: most + 1].rsplit("-", 1)[0][:most]


def short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:6]
