"""The result of a dispatch: its status, its attempts and its report."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

from stress_stack.agents.role_routes import Route


class DispatchStatus(IntEnum):
    """The values are also the exit statuses of `dispatch`."""

    REPORTED = 0
    FAILED = 1
    OUT_OF_TIME = 2
    NOT_ROUTED = 3
    HANDED_OVER = 4
    LOCKED = 5


class AttemptVerdict(StrEnum):
    REPORTED = "reported"
    FAILED = "failed"
    OUT_OF_TIME = "ran out of time"
    OVER_BUDGET = "reached the spending cap"


@dataclass(frozen=True)
class DispatchAttempt:
    route: Route
    verdict: AttemptVerdict
    report: str = ""
    failure: str = ""
    seconds: float = 0
    cost: float | None = None
    """In dollars. None if neither the service nor the harness reported a cost."""
    tokens: int | None = None
    changed: tuple[str, ...] = ()
    """The files that it added, edited or deleted. For a read-only role, they are in its copy."""
    escalated_from: Route | None = None
    notes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return f"{self.route.label} {self.verdict}" + (f": {self.failure}" if self.failure else ".")


@dataclass(frozen=True)
class AgentStart:
    """An attempt for the caller's agent environment to start."""

    harness: str
    model: str | None
    folder: str
    brief_file: str
    report_file: str
    instructions: str = ""


@dataclass(frozen=True)
class DispatchRun:
    role: str
    status: DispatchStatus
    reason: str
    """Why this route was chosen."""
    read_only: bool
    id: str | None = None
    """None, like `folder`, if nothing was started."""
    folder: str | None = None
    started: str | None = None
    seconds: float = 0
    attempts: tuple[DispatchAttempt, ...] = ()
    warnings: tuple[str, ...] = ()
    message: str = ""
    """With any status but REPORTED: what happened, and what the caller should do."""
    starts: tuple[AgentStart, ...] = ()

    @property
    def cost(self) -> float | None:
        known = [attempt.cost for attempt in self.attempts if attempt.cost is not None]
        return round(sum(known), 9) if known else None

    @property
    def reported(self) -> tuple[DispatchAttempt, ...]:
        """The attempts that gave a report, of which a panel can have several."""
        return tuple(
            attempt for attempt in self.attempts if attempt.verdict is AttemptVerdict.REPORTED
        )

    @property
    def report(self) -> str:
        """The text to show: every report, followed by the warnings."""
        if self.status is not DispatchStatus.REPORTED:
            return ""
        parts = [
            f"## {attempt.route.label}\n\n{attempt.report}" if self.reported[1:] else attempt.report
            for attempt in self.reported
        ]
        return "\n\n".join([*parts, *(f"> Warning: {text}" for text in self.warnings)]) + "\n"
