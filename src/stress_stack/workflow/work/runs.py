"""The state of a `work` run, and where it is stored. It is written whole after each change."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.loader import checkout_root
from stress_stack.store.locks import hold_or_raise
from stress_stack.store.records import (
    DamagedRecordError,
    NewerFormatError,
    read_record,
    write_record,
)
from stress_stack.store.worktrees import common_git_folder
from stress_stack.workflow.work.answers import Finding, ProofCommand, Recon, Ruling, WorkPlan


class WorkState(StrEnum):
    RUNNING = "running"
    """This is also the state of a run that was killed or met an error."""
    APPROVAL = "approval"
    CALLER = "caller"
    BLOCKED = "blocked"
    DONE = "done"
    ABANDONED = "abandoned"


@dataclass(frozen=True)
class StepEvent:
    """One attempt at a step, or one answer by a person at a stop."""

    step: str
    outcome: str
    """running, passed, failed, refused, interrupted, error, waiting, approved or rejected."""
    started: str
    seconds: float = 0
    phase: int = 1
    summary: str = ""
    route: str | None = None
    cost: float | None = None


@dataclass(frozen=True)
class WorkReview:
    subject: str
    """The diff that was reviewed. See `BranchChange.subject`."""
    score: float
    min_score: float
    summary: str
    findings: tuple[Finding, ...]
    rulings: tuple[Ruling, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def important(self) -> dict[str, Finding]:
        found = (finding for finding in self.findings if finding.severity == "Important")
        return {f"F{number}": finding for number, finding in enumerate(found, 1)}

    @property
    def blocking(self) -> dict[str, Finding]:
        """A finding blocks until it is refuted."""
        refuted = {ruling.id for ruling in self.rulings if not ruling.confirmed}
        return {name: finding for name, finding in self.important.items() if name not in refuted}

    @property
    def passed(self) -> bool:
        return self.score >= self.min_score and not self.blocking


@dataclass(frozen=True)
class Proof:
    """What a playbook's own step established before the change."""

    probe: ProofCommand
    held: Mapping[str, tuple[str, ...]]
    """By path, the passages that must stay as they are."""
    before: float | None = None
    after: float | None = None
    is_mended: bool = False
    failure: str = ""
    """What a bug's test printed before the fix."""
    tree: str | None = None
    """The tree on which a benchmark's `before` was measured."""


@dataclass(frozen=True)
class Rejection:
    """What a person last sent back."""

    step: str
    answer: str | None
    """A digest of what that step had made."""
    tree: str | None
    """The rejected tree, if the files must be changed before the run goes on."""
    commands: tuple[str, ...]
    """The plan's checks and the proof, as they then were."""


@dataclass(frozen=True)
class Handoff:
    """A brief that waits for the caller."""

    purpose: str
    subject: str
    brief: str
    """The path of the brief."""
    dispatched: str | None = None
    """The folder of the dispatch run, if an agent environment is to start it."""
    reports: tuple[str, ...] | None = None
    """None until the caller submits. An empty tuple means that the caller failed."""


@dataclass(frozen=True)
class WorkRun:
    id: str
    request: str
    playbook: str
    base: str
    branch: str
    folder: str
    """The checkout or worktree that it works in."""
    anchor: str
    """Where the current phase, or the revision of a pull request, began."""
    step: str
    created: str
    recon: Recon
    state: WorkState = WorkState.RUNNING
    message: str = ""
    is_past: bool = False
    """The step has passed, and the chain has yet to move on."""
    stop: str | None = None
    """The approval that it waits for."""
    shown: str = ""
    """What the person was asked to approve, such as a diff's `subject`."""
    yes: tuple[str, ...] = ()
    """The stops that were answered beforehand."""
    phase: int = 1
    plan: WorkPlan | None = None
    proof: Proof | None = None
    reports: Mapping[str, str] = field(default_factory=dict)
    gated: str | None = None
    """What the merge gate last passed. See `BranchChange.judged`."""
    reviews: Mapping[str, WorkReview] = field(default_factory=dict)
    approvals: Mapping[str, str] = field(default_factory=dict)
    """By stop, the subject that was approved."""
    failures: Mapping[str, int] = field(default_factory=dict)
    feedback: str = ""
    """Why the chain fell back."""
    refusal: str = ""
    """Why the last answer was not taken."""
    remarks: tuple[str, ...] = ()
    """What a person said in rejecting a step."""
    rejection: Rejection | None = None
    handoff: Handoff | None = None
    tip: str | None = None
    """The branch's tip as the run last left it. None until the checkout is ready."""
    kept: str | None = None
    """The latest commit on the branch that the run did not make. It is never rewritten."""
    pushed: str | None = None
    """The pushed commit. It is stored before the push, so that a kill can't hide a push."""
    pull_number: int | None = None
    pull_url: str | None = None
    merged: bool = False
    events: tuple[StepEvent, ...] = ()

    @property
    def title(self) -> str:
        return self.recon.title

    @property
    def phases(self) -> tuple[str, ...]:
        return self.plan.phases if self.plan else ()

    @property
    def is_open(self) -> bool:
        return self.state not in (WorkState.DONE, WorkState.ABANDONED)

    @property
    def cost(self) -> float | None:
        known = [event.cost for event in self.events if event.cost is not None]
        return round(sum(known), 9) if known else None


@dataclass(frozen=True)
class WorkRunStore:
    """The runs of a repository and all its worktrees.

    They are kept in git's own folder, where no commit can plant one and `git clean` does not reach.
    """

    folder: Path

    @classmethod
    def of(cls, checkout: Path) -> "WorkRunStore":
        if not (root := checkout_root(checkout.resolve())):
            raise InputError(f"{checkout} is not a git checkout.", "Run this in one.")
        return cls(common_git_folder(root) / "stress-stack" / "work")

    def ids(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob("*/run.json"))

    def load(self, name: str) -> WorkRun:
        return read_run_file(WorkRun, self.folder / name / "run.json")

    def save(self, run: WorkRun) -> None:
        write_record(self.folder / run.id / "run.json", run)

    def runs(self) -> list[WorkRun]:
        """Oldest first. An unreadable run is left out here, and gives an error when it is named."""
        found = []
        for name in self.ids():
            with suppress(DamagedRecordError, NewerFormatError):
                found.append(self.load(name))
        return sorted(found, key=lambda run: run.created)

    def pick(self, name: str | None) -> str:
        """Checks a run's id. With none, it picks the only open run, or else the latest."""
        if not (known := self.ids()):
            raise InputError("This repository has no runs.", "Begin one: stress-stack work start")
        if name is not None:
            if name not in known:
                raise InputError(f"There is no run {quote(name)}.", did_you_mean(name, known))
            return name
        runs = sorted(map(self.load, known), key=lambda run: run.created)
        unfinished = [run.id for run in runs if run.is_open]
        if unfinished[1:]:
            raise InputError("Several runs are open.", f"Name one of: {', '.join(unfinished)}.")
        return unfinished[0] if unfinished else runs[-1].id

    def lock(self, name: str) -> BinaryIO:
        """Keeps other processes off the run until the returned file is closed."""
        busy = InputError(f"Another process is at work on {name}.", "Wait for it to stop.")
        return hold_or_raise(self.folder / name / "lock", lambda: busy)


def read_run_file[T](kind: type[T], path: Path) -> T:
    """A run can't go on without either of its files, so a missing one is an error too."""
    with suppress(OSError, DamagedRecordError):
        if (stored := read_record(path, kind)) is not None:
            return stored
    hint = f"Remove {path.parent}, and start anew with --branch. The branch is unharmed."
    raise DamagedRecordError(f"{path} is missing or damaged.", hint)
