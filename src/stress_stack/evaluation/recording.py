"""Filling in the record of an attempt, whether it was made here or imported."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from stress_stack.agents.models.budget import Usage
from stress_stack.evaluation.attempt_records import (
    FORMAT_VERSION,
    MOST_FAILED,
    PATCH,
    TRANSCRIPT,
    AttemptRecord,
    AttemptStatus,
    own_path,
)
from stress_stack.evaluation.eval_task import EvalTask
from stress_stack.store.atomic import write_atomically
from stress_stack.store.records import now
from stress_stack.tasks.grade import Grade


def blank_record(
    task: EvalTask, contender: str, setup: str, number: int, backend: str
) -> AttemptRecord:
    """That of an attempt with no verdict yet."""
    blank = AttemptRecord(
        format_version=FORMAT_VERSION,
        contender=contender,
        task=task.id,
        attempt=number,
        outcome=AttemptStatus.ERROR,
        resolved=None,
        reason="",
        harness=None,
        model=None,
        network="unknown",
        setup=setup,
        task_digest=task.digest,
        source="",
        difficulty="",
        module="",
        language=task.record.language,
        backend=backend,
        started=now("seconds"),
        seconds=0,
        cost=0,
        calls=0,
        prompt_tokens=0,
        completion_tokens=0,
        patch=None,
        transcript=None,
        limits=task.limits,
        solver_digest=task.solver_digest,
    )
    return task.described(blank)


def with_verdict(
    attempt: AttemptRecord, grade: Grade, otherwise: AttemptStatus, reason: str
) -> AttemptRecord:
    """`otherwise` and `reason` apply unless the patch resolves the task."""
    return replace(
        attempt,
        outcome=AttemptStatus.RESOLVED if grade.resolved else otherwise,
        reason=grade.reason if grade.resolved else reason,
        resolved=grade.resolved,
        score=grade.score,
        failed=dict(islice(grade.failed.items(), MOST_FAILED)),
        failures=len(grade.failed),
    )


def with_usage(attempt: AttemptRecord, spent: Usage) -> AttemptRecord:
    return replace(
        attempt,
        cost=None if spent.unpriced and not spent.cost else round(spent.cost, 9),
        calls=spent.calls,
        prompt_tokens=spent.prompt_tokens,
        completion_tokens=spent.completion_tokens,
        cached_tokens=spent.cached_tokens,
        cache_write_tokens=spent.cache_write_tokens,
        estimated_cost=round(spent.estimated, 9),
        assumed_cost=round(spent.assumed, 9),
    )


def with_files(output: Path, attempt: AttemptRecord, files: Mapping[str, bytes]) -> AttemptRecord:
    """Write these into the attempt's folder."""
    folder = attempt.folder
    place = own_path(output, folder)
    for name, content in files.items():
        write_atomically(place / name, content)
    return replace(attempt, patch=f"{folder}/{PATCH}", transcript=f"{folder}/{TRANSCRIPT}")
