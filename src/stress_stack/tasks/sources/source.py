"""What a source of tasks is, what it is given to mine, and where it puts what it finds.

To add a source, subclass `TaskSource` in a file of this folder, and list it in `registry.py`.
"""

import hashlib
import math
import os
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from stress_stack.backends.language import Language
from stress_stack.domain.errors import StressStackError
from stress_stack.domain.files import Digest, Layout
from stress_stack.domain.symbols import Graph
from stress_stack.engine.context import Context
from stress_stack.environment.detection import LayoutChoices
from stress_stack.environment.ingest import History
from stress_stack.environment.job import Job
from stress_stack.environment.target import BaseCommit
from stress_stack.knowledge.coverage import Coverage
from stress_stack.spec.expressions import Predicate
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.repository import FileTooLargeError
from stress_stack.store.trees import Tree
from stress_stack.tasks.candidate import Candidate, CandidateStatus, Disposition, SourcePolicy
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.sources.ranking import Scored, ranked
from stress_stack.tasks.statement.sections import StatementDraft

MOSTLY_TEXT = "most of it is a long text, which could only be copied"
_BUG = "a bug in stress-stack stopped its examination"


@dataclass(frozen=True)
class TaskSource(ABC):
    """One kind of task. Its fields are its own settings, and are part of the mine step's key.

    Give each further field the name of its spec key, as `field(metadata=named(...))`.
    """

    name: ClassVar[str]
    """As in `stages.mine.sources` and task.json."""
    policy: ClassVar[SourcePolicy]
    """A candidate carries a copy, which may be adjusted to it or to the settings."""
    is_ranked_by_size: ClassVar[bool] = True
    """Its small candidates wait until every source's larger ones have been tried."""

    limit: int
    """The most candidates to hand to validation."""

    @staticmethod
    @abstractmethod
    def limit_in(spec: Spec) -> int: ...

    @classmethod
    def configured(cls, job: Job) -> Self:
        return cls(cls.limit_in(job.spec))

    @abstractmethod
    def mine(self, codebase: "Codebase", pool: "CandidatePool") -> list[Candidate]:
        """Offer candidates to `pool`, and return its best. No code of the repository is run.

        Work that only a ranked candidate needs, such as making its input, can wait until then.
        """

    @staticmethod
    @abstractmethod
    def describe(draft: StatementDraft) -> Iterable[str]:
        """The statement's paragraphs, from its title up to what the tests demand."""


@dataclass(frozen=True)
class Codebase:
    """The repository at its base commit, and what the earlier stages learnt of it."""

    context: Context
    base: BaseCommit
    tree: Tree
    language: Language
    layout: Layout
    choices: LayoutChoices
    """For finding the layout of another commit."""
    graph: Graph
    neighbours: dict[str, set[str]]
    """Each symbol's callers and callees in the project's own code."""
    history: History
    coverage: Coverage
    passing: Digest
    """The ids of the tests that pass in every run."""
    max_lines: int
    max_files: int
    hides_tests: bool

    def check_size(self, lines: int, files: int) -> None:
        if lines > self.max_lines or files > self.max_files:
            reason = "it is larger than stages.mine.max_lines or max_files allow"
            raise Dropped(reason, f"{lines:,} lines in {files} files")

    def count_neighbours(self, symbols: Collection[str]) -> int:
        """How many other functions call these, or are called by them."""
        around = {other for symbol in symbols for other in self.neighbours.get(symbol, ())}
        return len(around.difference(symbols))

    @property
    def split(self) -> InlineSplit:
        return InlineSplit(self.layout, self.language.inline)


class Dropped(Exception):
    """Why a commit or function is no candidate."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


@dataclass
class CandidatePool:
    """One source's candidates, and what became of all else that it looked at."""

    source: TaskSource
    where: Predicate | None
    rebuild_costs: Mapping[str, float]
    scored: list[Scored] = field(default_factory=list)
    dropped: list[Disposition] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the user should be told, such as why there are no candidates."""

    def offer(self, scored: Scored, paths: Sequence[str] = ()) -> None:
        """`paths` are the fix's files, if there are more than its module. It may raise Dropped."""
        if self.where and not self.where.test(scored.candidate.row()):
            raise Dropped("left out by stages.mine.where")
        cost = max(self.rebuild_costs.get(path, 0) for path in (scored.candidate.module, *paths))
        self.scored.append(replace(scored, score=scored.score - 1.5 * math.log1p(cost / 10)))

    def drop(self, name: str, subject: str, why: Dropped) -> None:
        status, source = CandidateStatus.DROPPED, self.source.name
        self.dropped.append(
            Disposition(name, source, status, why.reason, why.detail, subject=subject)
        )

    @contextmanager
    def dropping(self, name: str, subject: str) -> Iterator[None]:
        """Note why something is no candidate, if its examination ends so."""
        try:
            yield
        except Dropped as why:
            self.drop(name, subject, why)
        except FileTooLargeError as error:
            self.drop(name, subject, Dropped("its tree has a file that is too large", error.cause))
        except (StressStackError, OSError, MemoryError):
            raise
        except Exception as error:  # One odd file must not cost the other candidates.
            detail = f"{type(error).__name__}: {error}"[:300]
            if not any(each.reason == _BUG for each in self.dropped):
                self.notes.append(f"{name}: {_BUG}: {detail}")
            self.drop(name, subject, Dropped(_BUG, detail))

    def best(self, complete: Callable[[Candidate], Candidate] = lambda c: c) -> list[Candidate]:
        """As many as the limit allows, best first and completed. The rest are dropped."""
        order, limit = ranked(self.scored), self.source.limit
        beyond = f"ranked beyond stages.mine.{self.source.name}_limit"
        self.dropped += [c.disposition(CandidateStatus.DROPPED, beyond) for c in order[limit:]]
        found = []
        for candidate in order[:limit]:
            with self.dropping(candidate.id, candidate.origin.symbol or candidate.origin.commit):
                found.append(complete(candidate))
        return found


def slug(text: str, most: int = 40) -> str:
    """A part of a task's id, fit for a folder, an image tag and a shell on any system."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    whole = "-".join(re.findall(r"[a-z0-9]+", letters))
    return whole if len(whole) <= most else whole[: most + 1].rsplit("-", 1)[0][:most]


def short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:6]
