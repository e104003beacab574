"""`grade --predictions`: read a SWE-bench predictions file, and grade it against an output folder.

The file holds JSON lines, a JSON list, or an object by instance id.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from pathlib import Path

from stress_stack.domain.errors import BuildError, InputError, SandboxError
from stress_stack.domain.prose import did_you_mean
from stress_stack.engine.events import Watcher
from stress_stack.engine.scheduler import in_parallel
from stress_stack.spec.loader import LoadedSpec
from stress_stack.tasks.grade import Grader
from stress_stack.tasks.task import load_tasks

MOST_BYTES = 2**30


@dataclass(frozen=True)
class Prediction:
    instance_id: str
    model: str
    patch: bytes


class GradeStatus(StrEnum):
    RESOLVED = "resolved"
    UNRESOLVED = "unresolved"
    ERROR = "error"  # the fault is ours or the machine's, so there is no verdict


@dataclass(frozen=True)
class PredictionGrade:
    instance_id: str
    model: str
    status: GradeStatus
    resolved: bool | None
    reason: str
    discarded: dict[str, str] = field(default_factory=dict)
    score: float | None = None
    """None if there is no verdict."""


@dataclass(frozen=True)
class ModelScore:
    name: str
    tasks: int
    resolved: int
    unresolved: int
    missing: int
    errors: int


@dataclass(frozen=True)
class GradedPredictions:
    marks: tuple[PredictionGrade, ...]
    models: tuple[ModelScore, ...]

    @property
    def all_resolved(self) -> bool:
        return all(model.resolved == model.tasks for model in self.models)


def grade_predictions(
    output: Path, predictions: Path, spec: LoadedSpec, jobs: int | None, watcher: Watcher
) -> GradedPredictions:
    tasks = {task.id: task for task in load_tasks(output)}
    given = read_predictions(predictions)
    for name in (p.instance_id for p in given if p.instance_id not in tasks):
        raise InputError(
            f'{predictions}: {output} has no task "{name}".',
            did_you_mean(name, tasks, "Is this the folder that was exported?"),
        )
    grader, finished = Grader(spec), count(1)

    def grade_one(prediction: Prediction) -> PredictionGrade:
        who = (prediction.instance_id, prediction.model)
        try:
            grade = grader.grade(tasks[prediction.instance_id], prediction.patch)
            status = GradeStatus.RESOLVED if grade.resolved else GradeStatus.UNRESOLVED
            result = PredictionGrade(
                *who, status, grade.resolved, grade.reason, grade.discarded, grade.score
            )
        except (SandboxError, BuildError, InputError) as error:
            result = PredictionGrade(*who, GradeStatus.ERROR, None, error.cause)
        watcher.note(f"[{next(finished)}/{len(given)}] {prediction.instance_id}: {result.status}")
        return result

    watcher.working("grade", "")
    marks = in_parallel(grade_one, given, jobs, grader.cancel)
    models = []
    for model in dict.fromkeys(prediction.model for prediction in given):
        got = Counter(entry.status for entry in marks if entry.model == model)
        verdicts = (got[GradeStatus.RESOLVED], got[GradeStatus.UNRESOLVED])
        missing = len(tasks) - got.total()
        models.append(ModelScore(model, len(tasks), *verdicts, missing, got[GradeStatus.ERROR]))
    return GradedPredictions(tuple(marks), tuple(models))


def read_predictions(path: Path) -> list[Prediction]:
    predictions: dict[tuple[str, str], Prediction] = {}
    for place, entry in _entries(path, _text(path)):
        prediction = _prediction(place, entry)
        key = (prediction.instance_id, prediction.model)
        if predictions.setdefault(key, prediction) != prediction:
            raise InputError(
                f'{place}: a second, different patch for "{key[0]}" from "{key[1]}".',
                "Keep one, or give each attempt its own model_name_or_path.",
            )
    if not predictions:
        raise InputError(f"{path} holds no predictions.")
    return list(predictions.values())


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than {MOST_BYTES >> 30} GiB.", "Split it.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    try:
        # A patch may hold any bytes, so those that are not UTF-8 must survive as they are.
        return raw.decode(json.detect_encoding(raw), errors="surrogateescape")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not text: {error.reason}.") from None


def _entries(path: Path, text: str) -> Iterator[tuple[str, object]]:
    """Each JSON value in the text, however they are spread over lines."""
    decoder = json.JSONDecoder(strict=False)
    at, line = 0, 1
    while True:
        start = at
        while start < len(text) and text[start] in " \t\r\n\ufeff":
            start += 1
        if start == len(text):
            return
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}:{error.lineno}:{error.colno}: not JSON: {error.msg}."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{path}:{line}: this value is too deep or too long to read."
            ) from None
        if isinstance(value, list):
            yield from ((f"{path}, item {n}", item) for n, item in enumerate(value, 1))
        elif isinstance(value, dict) and all(isinstance(item, dict) for item in value.values()):
            yield from ((f"{path}, {key}", {"instance_id": key, **v}) for key, v in value.items())
        else:
            yield f"{path}:{line}", value
        line += text.count("\n", start, at)


def _prediction(place: str, entry: object) -> Prediction:
    hint = "A prediction is an object with instance_id, model_name_or_path and model_patch."
    if not isinstance(entry, dict):
        raise InputError(f"{place}: this is not a prediction.", hint)
    fields = {str(name).strip().lower(): value for name, value in entry.items()}
    name, patch = fields.get("instance_id"), fields.get("model_patch", 0)
    if not isinstance(name, str):
        raise InputError(f"{place}: instance_id is missing, or is not text.", hint)
    if not isinstance(patch, str | None):
        raise InputError(f"{place}: model_patch is missing, or is not text.", hint)
    try:
        raw = (patch or "").encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raw = (patch or "").encode(errors="replace")
    return Prediction(name.strip(), str(fields.get("model_name_or_path") or "unnamed").strip(), raw)
