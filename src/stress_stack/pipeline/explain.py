"""Why a step ran, or why a candidate was not shipped, in the last run."""

from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean
from stress_stack.engine.events import RUN_RECORD, RunRecord, StepRecord
from stress_stack.environment.target import workspace_of
from stress_stack.spec.listing import require_one
from stress_stack.spec.loading import LoadedSpec
from stress_stack.tasks.candidate import Fate, Status
from stress_stack.tasks.plan import FATES, REJECTED
from stress_stack.tasks.task import read_document

_LEAST_COMMIT_PREFIX = 6


@dataclass(frozen=True)
class Explanation:
    steps: tuple[StepRecord, ...]
    fates: tuple[Fate, ...]
    inputs: dict[str, str]
    """Those of the stage that was asked about."""
    evidence: dict[str, str]
    """The folder with a rejected candidate's last runs, by its id."""


@dataclass(frozen=True)
class _Fates:
    fates: tuple[Fate, ...]


def explain(loaded: LoadedSpec, subject: str | None) -> Explanation:
    """`subject` is a stage, a gate, or a candidate's id, commit or symbol. None: the whole run."""
    require_one(loaded)
    workspace = workspace_of(loaded)
    if not (workspace / RUN_RECORD).is_file():
        raise InputError(
            "There is no run to explain yet.",
            "Run `stress-stack apply` first. After `run SRC` from elsewhere, add `--repo SRC`.",
        )
    steps = [s for s in read_document(workspace / RUN_RECORD, RunRecord).steps if s.id == s.stage]
    listing = workspace / "tasks" / FATES
    fates = read_document(listing, _Fates).fates if listing.is_file() else ()
    if subject is None:
        rejected = tuple(fate for fate in fates if fate.status is Status.REJECTED)
        return Explanation(tuple(steps), rejected, {}, {})
    if asked := tuple(step for step in steps if step.id == subject):
        memory = workspace / "inputs" / f"{subject}.json"
        inputs = read_document(memory, dict[str, str]) if memory.is_file() else {}
        return Explanation(asked, (), inputs, {})
    found = tuple(fate for fate in fates if _is_about(fate, subject))
    if not found:
        known = [step.id for step in steps] + [fate.id for fate in fates]
        raise InputError(
            f'The last run has no stage, gate or candidate "{subject}".',
            did_you_mean(subject, known, f"The candidates are in {listing}."),
        )
    folders = {fate.id: Path(workspace, "tasks", REJECTED, fate.id) for fate in found}
    return Explanation(
        (), found, {}, {name: str(at) for name, at in folders.items() if at.is_dir()}
    )


def _is_about(fate: Fate, subject: str) -> bool:
    path, is_symbol, name = fate.subject.partition("::")
    if subject in (fate.id, fate.gate, fate.subject, fate.status):
        return True
    if is_symbol:
        return subject in (name, name.rpartition(".")[2]) or f"/{path}".endswith(f"/{subject}")
    prefix = subject.lower().removeprefix("history-")
    return len(prefix) >= _LEAST_COMMIT_PREFIX and fate.subject.startswith(prefix)
