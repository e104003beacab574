"""A change that may become a task, its source's policy, and what became of it."""

from dataclasses import dataclass
from enum import StrEnum

from stress_stack.backends.language import shown_name
from stress_stack.domain.files import Digest, Layout
from stress_stack.domain.symbols import Mutant, Symbol
from stress_stack.environment.old_commits import Era


class TargetTests(StrEnum):
    """Where a solver can read those of a task's checks that are not held back."""

    VISIBLE = "visible"  # in the input, which keeps them all if enough others can be derived
    QUOTED = "quoted"  # in the statement, or in the input if they are too long to quote
    HIDDEN = "hidden"  # only in the statement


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
    allows_untested_parts: bool = False
    """A small part of the change may go untested. The statement then says that it is optional."""
    cuts_bodies: bool = False
    """The input is the reference with the fix's bodies cut, so a run of the input shows which
    tests can notice a fault in them."""
    shares_trivial_bodies: bool = False
    """Several candidates fix the same function, and so can share the runs of its trivial bodies."""
    shows_only_symptom: bool = False
    """The input's own code says what is wanted, so one failing check is shown for each fault."""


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
    """The tests that mining knows to run the changed lines. A symptom is taken from the first."""
    cut: tuple[Symbol, ...] = ()
    """The functions that were taken out of the base tree, whether they left a stub or not."""
    faults: tuple[Mutant, ...] = ()
    """Those that were put into the base tree."""
    subject: str = ""
    """What git's own record says that it is about. No pull request that is fetched changes it."""


@dataclass(frozen=True)
class FixSize:
    lines: int
    files: int
    functions: int

    @property
    def label(self) -> str:
        return "small" if self.lines < 25 else "medium" if self.lines < 80 else "large"

    def difficulty(self, neighbours: int) -> str:
        """An estimate. `neighbours` counts the functions that call the fix or that it calls."""
        points = (self.lines > 15) + (self.lines > 50) + (self.lines > 150)
        points += (self.functions > 1) + (self.functions > 5) + (self.files > 1) + (neighbours > 10)
        return "easy" if points <= 1 else "hard" if points > 3 and self.lines > 50 else "medium"


@dataclass(frozen=True)
class CandidateOrigin:
    commit: str
    date: str
    parent: str | None = None
    symbol: str | None = None
    pull_request: int | None = None
    since: str | None = None
    """For a run of commits, the earliest one's date."""


class CandidateStatus(StrEnum):
    """In the order of the stages: each got further than those above it."""

    DROPPED = "dropped"  # in mining, without a run
    UNTRIED = "untried"  # the quotas did not need it
    ERRORED = "errored"  # an error left it with no verdict, so the next run tries it again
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
    """The symbols that the fix touches. See `overlaps`."""
    size: FixSize
    neighbours: int
    era: Era | None = None
    """Whose environment to try if its tests don't run in the base tree's."""
    commits: tuple[str, ...] = ()
    """Those whose work it includes."""

    @property
    def id(self) -> str:
        return self.change.id

    @property
    def difficulty(self) -> str:
        return self.size.difficulty(self.neighbours)

    def overlaps(self, other: "Candidate") -> bool:
        """Whether the two ask for much the same work.

        A cut of the base tree repeats any larger cut that holds it. A commit to a few functions is
        other work than a larger change to the same ones, unless that includes the commit.
        """
        sizes = len(self.footprint), len(other.footprint)
        are_cuts = self.change.policy.shares_base_tree and other.change.policy.shares_base_tree
        shared = set(self.footprint).intersection(other.footprint)
        is_within = not set(self.commits).isdisjoint(other.commits)
        return is_within or 2 * len(shared) >= (min(sizes) if are_cuts else max(sizes))

    def row(self, strength: float | None = None) -> dict[str, object]:
        """The fields that the spec's expressions see."""
        return {
            "source": self.change.source,
            "language": shown_name(self.language),
            "module": self.module,
            "path": self.module,
            "symbol": self.symbol,
            "lines": self.size.lines,
            "files": self.size.files,
            "date": self.origin.date,
            "difficulty": self.difficulty,
            "strength": strength,
        }

    def disposition(self, status: CandidateStatus, reason: str, detail: str = "") -> Disposition:
        subject = self.origin.symbol or self.origin.commit
        return Disposition(self.id, self.change.source, status, reason, detail, subject=subject)
