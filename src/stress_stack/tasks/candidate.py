"""A change that may become a task, its source's policy, and what became of it."""

from dataclasses import dataclass
from enum import StrEnum

from stress_stack.domain.files import Digest, Layout
from stress_stack.domain.symbols import Symbol
from stress_stack.environment.old_commits import Era


class TargetTests(StrEnum):
    """Whether a solver can read the tests that decide a task."""

    VISIBLE = "visible"  # they are in the input
    ADDED = "added"  # they come with the reference, so the input never had them
    REMOVED = "removed"  # their files are taken out of the input, once validation has found them


@dataclass(frozen=True)
class SourcePolicy:
    """What holds for a source's candidates. Validation reads this, and never the source's name."""

    target_tests: TargetTests
    needs_coverage: bool = False
    """Mining needs to know which lines each test runs, which not every test runner can record."""
    shares_base_tree: bool = False
    """The reference is the base tree, so all such candidates share their runs of it."""
    needs_scaffold: bool = False
    """The reference may add or change public names. The input gets stubs of the new ones, so that
    the tests can load, and the statement gives their signatures."""
    must_be_cohesive: bool = False
    """A change that mixes unrelated work is rejected."""
    cuts_bodies: bool = False
    """The input is the reference with the fix's bodies cut, so a run of the input shows which
    tests can notice a fault in them."""
    shares_trivial_bodies: bool = False
    """Several candidates fix the same function, and so can share the runs of its trivial bodies."""
    shows_only_symptom: bool = False
    """The input's own code says what is wanted. The statement shows no more than each test's
    first failure, and must have at least one as a runnable example."""


@dataclass(frozen=True)
class TaskChange:
    """All that validation reads of a candidate.

    For a commit none of it depends on the base tree, so its verdict outlives new commits.
    """

    id: str
    source: str
    policy: SourcePolicy
    input: Digest
    """The tree without the fix, and without any scaffold that validation adds."""
    solution: Digest
    layout: Layout
    message: str = ""
    """What its author said of it, word for word."""
    stubs: tuple[Symbol, ...] = ()
    """What the input declares with an empty body."""
    covering: tuple[str, ...] = ()
    """The tests that mining already knows to run the changed lines."""


@dataclass(frozen=True)
class CandidateOrigin:
    commit: str
    date: str
    parent: str | None = None
    symbol: str | None = None
    pull_request: int | None = None


class CandidateStatus(StrEnum):
    """In the order of the stages: each got further than those above it."""

    DROPPED = "dropped"  # in mining, without a run
    UNTRIED = "untried"  # the quotas did not need it
    REJECTED = "rejected"  # by a gate
    SPARE = "spare"  # validated, but not selected
    SHIPPED = "shipped"


@dataclass(frozen=True)
class Disposition:
    """What became of a commit or function that mining examined."""

    id: str
    source: str
    status: CandidateStatus
    reason: str
    """It names nothing of the candidate, so that equal reasons can be counted. `detail` does."""
    detail: str = ""
    gate: str | None = None
    subject: str = ""
    """Its commit, or its symbol."""


@dataclass(frozen=True)
class Candidate:
    change: TaskChange
    origin: CandidateOrigin
    language: str
    module: str
    symbol: str
    """The one that the fix changes most."""
    footprint: tuple[str, ...]
    """The symbols that the fix touches. Two fixes overlap if they share one."""
    lines: int
    files: int
    difficulty: str
    era: Era | None = None
    """Whose environment to try if its tests don't run in the base tree's."""

    @property
    def id(self) -> str:
        return self.change.id

    def row(self, strength: float | None = None) -> dict[str, object]:
        """The fields that the spec's expressions see."""
        return {
            "source": self.change.source,
            "language": self.language,
            "module": self.module,
            "path": self.module,
            "symbol": self.symbol,
            "lines": self.lines,
            "files": self.files,
            "date": self.origin.date,
            "difficulty": self.difficulty,
            "strength": strength,
        }

    def disposition(self, status: CandidateStatus, reason: str, detail: str = "") -> Disposition:
        subject = self.origin.symbol or self.origin.commit
        return Disposition(self.id, self.change.source, status, reason, detail, subject=subject)
