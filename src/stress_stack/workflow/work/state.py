"""All that is known of a run. It is stored whole, after each change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from stress_stack.workflow.work.answers import Finding, Plan, Probe, Recon, Ruling

FORMAT_VERSION = 1


class State(StrEnum):
    RUNNING = "running"
    """Or killed while it was."""
    APPROVAL = "approval"
    CALLER = "caller"
    BLOCKED = "blocked"
    DONE = "done"
    ABANDONED = "abandoned"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Event:
    """One go at a step, or one answer at a stop."""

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
class Review:
    subject: str
    """The diff that it saw: see `Change.subject`."""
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

    probe: Probe
    held: Mapping[str, tuple[str, ...]]
    """By path, the passages that must stay as they are."""
    before: float | None = None
    after: float | None = None
    is_mended: bool = False
    failure: str = ""
    """What a bug's test printed before the fix."""
    tree: str | None = None
    """The files that a benchmark's `before` was taken on."""


@dataclass(frozen=True)
class Rejection:
    """What a person last sent back."""

    step: str
    answer: str | None
    """A digest of what that step had made."""
    tree: str | None
    """The files, if they are to be made again."""
    commands: tuple[str, ...]
    """The plan's checks and the proof, as they then were."""


@dataclass(frozen=True)
class Handoff:
    """A brief that waits for the caller."""

    purpose: str
    subject: str
    brief: str
    """Its file."""
    dispatched: str | None = None
    """The folder of the dispatch run, if an agent environment is to start it."""
    reports: tuple[str, ...] | None = None
    """Once submitted. None of them means that it failed."""


@dataclass(frozen=True)
class Run:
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
    state: State = State.RUNNING
    message: str = ""
    is_past: bool = False
    """The step has passed, and the chain has yet to move on."""
    stop: str | None = None
    """The approval that it waits for."""
    shown: str = ""
    """The subject on which that approval was asked."""
    yes: tuple[str, ...] = ()
    """The stops that were answered beforehand."""
    phase: int = 1
    plan: Plan | None = None
    proof: Proof | None = None
    reports: Mapping[str, str] = field(default_factory=dict)
    gated: str | None = None
    """What the gate last passed: see `Change.judged`."""
    reviews: Mapping[str, Review] = field(default_factory=dict)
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
    """Its branch, as the run last left it. None until there is a place to work."""
    kept: str | None = None
    """The last commit that the run found there and did not make. It is never rewritten."""
    pushed: str | None = None
    """Noted before the push, so that a kill can't hide one."""
    pull_number: int | None = None
    pull_url: str | None = None
    merged: bool = False
    events: tuple[Event, ...] = ()
    format_version: int = FORMAT_VERSION

    @property
    def title(self) -> str:
        return self.recon.title

    @property
    def phases(self) -> tuple[str, ...]:
        return self.plan.phases if self.plan else ()

    @property
    def is_open(self) -> bool:
        return self.state not in (State.DONE, State.ABANDONED)

    @property
    def cost(self) -> float | None:
        known = [event.cost for event in self.events if event.cost is not None]
        return round(sum(known), 9) if known else None
