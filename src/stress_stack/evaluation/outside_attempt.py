"""An attempt that was made by another tool, as `eval --import` reads it."""

from dataclasses import dataclass, field

from stress_stack.agents.models.apis.api import Exchange
from stress_stack.agents.models.budget import Usage
from stress_stack.evaluation.attempt_records import AttemptStatus


@dataclass(frozen=True)
class OutsideAttempt:
    place: str
    """The file that it is from, for errors."""
    origin: str
    """Digests, with spaces between them. One of them is the same whenever it is read."""
    contender: str
    task: str
    patch: bytes
    model: str | None = None
    harness: str | None = None
    harness_version: str | None = None
    started: str | None = None
    seconds: float = 0
    usage: Usage = field(default_factory=lambda: Usage(unpriced=1))
    exchanges: tuple[Exchange, ...] = ()
    otherwise: AttemptStatus = AttemptStatus.UNRESOLVED
    """Its outcome, unless the patch resolves the task."""
    trouble: str = ""
    """What ended it early."""
    void: str = ""
    """What kept it from being a fair attempt, such as an outage. It is then not imported."""
