"""Grading a file of predictions against an output folder."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from pathlib import Path

from stress_stack.domain.errors import BuildError, InputError, SandboxError
from stress_stack.domain.prose import did_you_mean
from stress_stack.engine.events import Watcher
from stress_stack.engine.pool import in_parallel
from stress_stack.spec.loading import LoadedSpec
from stress_stack.tasks.grading import Grader
from stress_stack.tasks.predictions import Prediction, read_predictions
from stress_stack.tasks.task import load_tasks


class Standing(StrEnum):
    RESOLVED = "resolved"
    UNRESOLVED = "unresolved"
    ERROR = "error"  # ours or the machine's, and so no verdict


@dataclass(frozen=True)
class Mark:
    instance_id: str
    model: str
    status: Standing
    resolved: bool | None
    reason: str
    discarded: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelScore:
    name: str
    tasks: int
    resolved: int
    unresolved: int
    missing: int
    errors: int


@dataclass(frozen=True)
class Sheet:
    marks: tuple[Mark, ...]
    models: tuple[ModelScore, ...]

    @property
    def all_resolved(self) -> bool:
        return all(model.resolved == model.tasks for model in self.models)


def score(
    output: Path, predictions: Path, spec: LoadedSpec, jobs: int | None, watcher: Watcher
) -> Sheet:
    tasks = {task.id: task for task in load_tasks(output)}
    given = read_predictions(predictions)
    for name in (p.instance_id for p in given if p.instance_id not in tasks):
        raise InputError(
            f'{predictions}: {output} has no task "{name}".',
            did_you_mean(name, tasks, "Is this the folder that was exported?"),
        )
    grader, finished = Grader(spec), count(1)

    def mark(prediction: Prediction) -> Mark:
        who = (prediction.instance_id, prediction.model)
        try:
            grade = grader.grade(tasks[prediction.instance_id], prediction.patch)
            status = Standing.RESOLVED if grade.resolved else Standing.UNRESOLVED
            result = Mark(*who, status, grade.resolved, grade.reason, grade.discarded)
        except (SandboxError, BuildError, InputError) as error:
            result = Mark(*who, Standing.ERROR, None, error.cause)
        watcher.note(f"[{next(finished)}/{len(given)}] {prediction.instance_id}: {result.status}")
        return result

    watcher.working("grade", "")
    marks = in_parallel(mark, given, jobs, grader.cancel)
    models = []
    for model in dict.fromkeys(prediction.model for prediction in given):
        got = Counter(entry.status for entry in marks if entry.model == model)
        verdicts = (got[Standing.RESOLVED], got[Standing.UNRESOLVED])
        missing = len(tasks) - got.total()
        models.append(ModelScore(model, len(tasks), *verdicts, missing, got[Standing.ERROR]))
    return Sheet(tuple(marks), tuple(models))
