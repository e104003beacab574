"""`eval --import`: attempts that were made elsewhere are graded here, and join the comparison."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from stress_stack.agents.harnesses.lookup import redactor_for
from stress_stack.domain.errors import BuildError, InputError, SandboxError
from stress_stack.domain.prose import counted, did_you_mean, listed, quote
from stress_stack.engine.events import Watcher
from stress_stack.engine.scheduler import in_parallel
from stress_stack.evaluation.attempt import AttemptRunner
from stress_stack.evaluation.attempt_records import (
    CONTROLS,
    GRADE_LOG,
    IMPORTED,
    PATCH,
    TRANSCRIPT,
)
from stress_stack.evaluation.eval_task import EvalTask
from stress_stack.evaluation.folders import EvalFolder
from stress_stack.evaluation.harbor_jobs import read_job
from stress_stack.evaluation.outside_attempt import OutsideAttempt
from stress_stack.evaluation.recording import blank_record, with_files, with_usage, with_verdict
from stress_stack.evaluation.task_choice import qualified
from stress_stack.evaluation.transcripts import Transcript
from stress_stack.spec.loader import LoadedSpec
from stress_stack.tasks.grade import Grader
from stress_stack.tasks.predictions import read_predictions

type _Placed = tuple[OutsideAttempt, EvalFolder, EvalTask, int]
"""With the attempt's number."""


def read_imports(paths: Sequence[Path]) -> list[OutsideAttempt]:
    """A folder is a Harbor job, and a file holds SWE-bench predictions."""
    return [each for path in paths for each in (read_job if path.is_dir() else _predictions)(path)]


def import_attempts(
    loaded: LoadedSpec,
    given: Sequence[OutsideAttempt],
    folders: Sequence[EvalFolder],
    grader: Grader,
    jobs: int | None,
    watcher: Watcher,
) -> dict[str, None]:
    """Gives the errors that left some with no verdict. Importing again takes those up."""
    taken = {*CONTROLS, *loaded.spec.eval.contenders}
    named = [
        replace(a, contender=f"{a.contender} (imported)") if a.contender in taken else a
        for a in given
    ]
    new = list(_placed([each for each in named if not each.void], folders))
    for why, number in Counter(each.void for each in given if each.void).items():
        watcher.note(f"Not imported: {counted(number, 'attempt')} with no verdict, for {why}.")
    redactor, progress, errors = redactor_for(loaded.spec), count(1), dict[str, None]()

    def grade_one(placed: _Placed) -> None:
        outside, folder, task, number = placed
        name = f"{outside.contender} on {qualified(folder.label, task.id)} #{number}"
        try:
            grade, backend = grader.grade(task.shipped, outside.patch), grader.sandbox(task)[0].name
        except (SandboxError, BuildError) as error:
            errors[f"{name} was not graded: {error.cause}"] = None
            return
        attempt = blank_record(task, outside.contender, IMPORTED, number, backend)
        attempt = replace(
            with_usage(attempt, outside.usage),
            harness=outside.harness,
            harness_version=outside.harness_version,
            model=outside.model,
            started=outside.started or attempt.started,
            seconds=outside.seconds,
            origin=outside.origin,
        )
        reason = "; ".join(filter(None, (outside.trouble, grade.reason)))
        transcript = Transcript(task.statement)
        for exchange in outside.exchanges:
            transcript.add_call(exchange)
        texts = {TRANSCRIPT: transcript.content(""), GRADE_LOG: grade.log.encode(errors="replace")}
        files = {PATCH: outside.patch} | {name: redactor.clean(t) for name, t in texts.items()}
        attempt = with_verdict(attempt, grade, outside.otherwise, redactor.text(reason))
        folder.add(with_files(folder.output, attempt, files))
        folder.setups[outside.contender] = IMPORTED
        watcher.note(f"[{next(progress)}/{len(new)}] {name}: {attempt.outcome.replace('_', ' ')}")

    watcher.working("import", "")
    try:
        in_parallel(grade_one, new, jobs, grader.cancel)
    finally:
        watcher.stopped("import")
    return errors


def regrade_imports(folder: EvalFolder, runner: AttemptRunner, watcher: Watcher) -> None:
    """Grade the imported patches again at each task whose verifier has changed."""
    tasks = {task.id: task for task in folder.tasks}
    last = {line.folder: line for line in folder.results.lines if line.setup == IMPORTED}
    for line in last.values():
        if line.task in tasks and tasks[line.task].can_regrade(line, folder.output):
            folder.add(line := runner.regrade(tasks[line.task], folder.output, line))
            watcher.note(f"{line.name}: {line.outcome.replace('_', ' ')} (graded anew)")


def _predictions(path: Path) -> Iterator[OutsideAttempt]:
    """Another file's patch for the same model and task is a further attempt, even an equal one.

    A file is the same if it has the same place, or the same content.
    """
    predictions = read_predictions(path)
    marks = (os.fsencode(path.resolve()), hashlib.sha256(ascii(predictions).encode()).digest())
    for each in predictions:
        own = b"\0".join((b"", each.model.encode(errors="replace"), each.patch))
        origin = " ".join(hashlib.sha256(mark + own).hexdigest()[:16] for mark in marks)
        yield OutsideAttempt(
            str(path), origin, each.model, each.instance_id, each.patch, model=each.model
        )


def _placed(given: Sequence[OutsideAttempt], folders: Sequence[EvalFolder]) -> Iterator[_Placed]:
    """Those that are not there yet, each with the next number that is free."""
    homes: dict[str, list[tuple[EvalFolder, EvalTask]]] = {}
    for folder in folders:
        for task in folder.tasks:
            for name in {task.id, qualified(folder.label, task.id)}:
                homes.setdefault(name, []).append((folder, task))
    lines = [(f.label, line) for f in folders for line in f.latest.values() if line.origin]
    known = {(label, line.task, mark) for label, line in lines for mark in line.origin.split()}
    used = {(label, line.contender, line.task, line.attempt) for label, line in lines}
    for outside in given:
        folder, task = _home_of(outside, homes)
        marks = {(folder.label, task.id, mark) for mark in outside.origin.split()}
        if known.isdisjoint(marks):
            slots = ((folder.label, outside.contender, task.id, number) for number in count(1))
            used.add(slot := next(slot for slot in slots if slot not in used))
            known |= marks
            yield outside, folder, task, slot[-1]


def _home_of(
    outside: OutsideAttempt, homes: dict[str, list[tuple[EvalFolder, EvalTask]]]
) -> tuple[EvalFolder, EvalTask]:
    if not (found := homes.get(outside.task)):
        raise InputError(
            f"{outside.place}: there is no task {quote(outside.task)}.",
            did_you_mean(outside.task, homes, "Is this the folder that was exported?"),
        )
    if found[1:]:
        raise InputError(
            f"{outside.place}: {listed(folder.label for folder, _ in found)} each have a task "
            f"{quote(outside.task)}.",
            "Import it with that one folder named, and then compare them all.",
        )
    return found[0]
