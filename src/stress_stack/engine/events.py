"""What a run tells whoever watches it."""

from dataclasses import dataclass
from enum import StrEnum

RUN_RECORD = "pipeline_run.json"


class StepStatus(StrEnum):
    RAN = "ran"
    CACHED = "cached"
    FAILED = "failed"


@dataclass(frozen=True)
class StepRecord:
    id: str
    stage: str
    key: str
    status: StepStatus
    reason: str
    summary: str
    started: float
    """Seconds into the run."""
    seconds: float


@dataclass(frozen=True)
class RunRecord:
    commit: str
    backend: str
    seconds: float
    steps: tuple[StepRecord, ...]
    format_version: int = 1


class Watcher:
    """Called from any thread. This one shows nothing."""

    def working(self, step_id: str, text: str) -> None:
        """A step has started, or has something new to say."""

    def stopped(self, step_id: str) -> None: ...

    def finished(self, record: StepRecord) -> None: ...

    def note(self, text: str) -> None: ...
