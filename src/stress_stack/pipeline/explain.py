"""Why a step ran, or why a candidate was not shipped, in the last run."""

from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean
from stress_stack.engine.events import RUN_RECORD, RunRecord, StepRecord
from stress_stack.engine.planner import last_inputs
from stress_stack.environment.target import workspace_of
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.targets import require_one
from stress_stack.store.records import require_record
from stress_stack.tasks.candidate import CandidateStatus, Disposition
from stress_stack.tasks.plan import DISPOSITIONS, REJECTED

_LEAST_COMMIT_PREFIX = 6


@dataclass(frozen=True)
class Explanation:
    steps: tuple[StepRecord, ...]
    dispositions: tuple[Disposition, ...]
    inputs: dict[str, str]
    """Those of the stage that was asked about."""
    evidence: dict[str, str]
    """The folder with a rejected candidate's last runs, by its id."""


@dataclass(frozen=True)
class _Dispositions:
    fates: tuple[Disposition, ...]


def explain(loaded: LoadedSpec, subject: str | None) -> Explanation:
    """`subject` is a stage, a gate, or a candidate's id, commit or symbol. None: the whole run."""
    require_one(loaded)
    workspace = workspace_of(loaded)
    if not (workspace / RUN_RECORD).is_file():
        raise InputError(
            "There is no run to explain yet.",
            "Run `stress-stack apply` first. After `run SRC` from elsewhere, add `--repo SRC`.",
        )
    steps = [s for s in require_record(workspace / RUN_RECORD, RunRecord).steps if s.id == s.stage]
    listing = workspace / "tasks" / DISPOSITIONS
    dispositions = require_record(listing, _Dispositions).fates if listing.is_file() else ()
    if subject is None:
        lost = (CandidateStatus.REJECTED, CandidateStatus.ERRORED)
        tried = tuple(candidate for candidate in dispositions if candidate.status in lost)
        return Explanation(tuple(steps), tried, {}, {})
    if asked := tuple(step for step in steps if step.id == subject):
        return Explanation(asked, (), last_inputs(workspace / "inputs", subject) or {}, {})
    found = tuple(candidate for candidate in dispositions if _is_about(candidate, subject))
    if not found:
        known = [step.id for step in steps] + [candidate.id for candidate in dispositions]
        raise InputError(
            f'The last run has no stage, gate, candidate or contender "{subject}".',
            did_you_mean(subject, known, f"The candidates are in {listing}."),
        )
    folders = {
        candidate.id: Path(workspace, "tasks", REJECTED, candidate.id) for candidate in found
    }
    return Explanation(
        (), found, {}, {name: str(at) for name, at in folders.items() if at.is_dir()}
    )


def _is_about(candidate: Disposition, subject: str) -> bool:
    path, is_symbol, name = candidate.subject.partition("::")
    if subject in (candidate.id, candidate.gate, candidate.subject, candidate.status):
        return True
    if is_symbol:
        return subject in (name, name.rpartition(".")[2]) or f"/{path}".endswith(f"/{subject}")
    prefix = subject.lower().removeprefix("history-")
    return len(prefix) >= _LEAST_COMMIT_PREFIX and candidate.subject.startswith(prefix)
