"""What `explain` has to say of a contender, of its attempts, or of those at a task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.evaluation.attempt_records import AttemptRecord
from stress_stack.evaluation.scores import ContenderScore, scores_of
from stress_stack.evaluation.summary import SUMMARY, attempts_behind, current_summary
from stress_stack.evaluation.task_choice import qualified


@dataclass(frozen=True)
class AttemptExplanation:
    contenders: list[ContenderScore]
    attempts: list[AttemptRecord]
    """Their `patch` and `transcript` are whole paths."""


def explain_attempts(outputs: Mapping[str, Path], subject: str) -> AttemptExplanation:
    """`subject` is CONTENDER, TASK, CONTENDER/TASK or CONTENDER/TASK/NUMBER."""
    found: list[AttemptRecord] = []
    cutoffs: dict[str, str] = {}
    for label, output in outputs.items():
        if (output / SUMMARY).is_file():
            summary = current_summary(output / SUMMARY)
            cutoffs |= summary.cutoffs
            found += (
                replace(
                    attempt,
                    task=qualified(label, attempt.task),
                    repository=label,
                    patch=attempt.patch and str(output / attempt.patch),
                    transcript=attempt.transcript and str(output / attempt.transcript),
                )
                for attempt in attempts_behind(summary, output)
                if subject in _names(label, attempt)
            )
    own = [attempt for attempt in found if attempt.contender == subject]
    return AttemptExplanation(scores_of(own, cutoffs), found)


def _names(label: str, attempt: AttemptRecord) -> set[str]:
    tasks = {attempt.task, qualified(label, attempt.task)}
    pairs = {f"{attempt.contender}/{task}" for task in tasks}
    return {attempt.contender, *tasks, *pairs, *(f"{pair}/{attempt.attempt}" for pair in pairs)}
