"""A shipped task, as it is put to contenders."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stress_stack.backends.language import language
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Layout
from stress_stack.domain.testing import RunRequest
from stress_stack.environment.test_runs import REQUEST
from stress_stack.evaluation.results import Attempt
from stress_stack.spec.expressions import parse_predicate
from stress_stack.spec.fields import TASK_FIELDS
from stress_stack.spec.problems import quote, suggest
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode, typed
from stress_stack.tasks import task as parts
from stress_stack.tasks.answer import Answer
from stress_stack.tasks.fix import Fix
from stress_stack.tasks.task import Task, TaskRecord, load_tasks

_DECISIVE = (parts.INSTRUCTION, parts.INPUT, parts.VERIFIER, parts.ENVIRONMENT)


@dataclass(frozen=True)
class Exam:
    task: Task
    objects: Objects

    @property
    def id(self) -> str:
        return self.task.id

    @cached_property
    def digest(self) -> str:
        """Of what a solver gets and is judged by. Attempts at another version don't count."""
        files = dict(self.task.manifest.files)
        if self.task.record.trees:  # a change of layout makes no new task
            entries = self.input.entries.items()
            files |= {f"{parts.INPUT}/{path}": f"{e.mode} {e.digest}" for path, e in entries}
        decisive = sorted(
            entry for entry in files.items() if entry[0].partition("/")[0] in _DECISIVE
        )
        return hashlib.sha256(encode(decisive)).hexdigest()[:12]

    @property
    def limits(self) -> tuple[int, ...]:
        record = self.task.record
        return record.environment.memory, record.environment.processes, record.timeout

    def is_task_of(self, line: Attempt) -> bool:
        """Whether that attempt was made at this task as it is now."""
        return line.task_digest == self.digest and line.limits in (None, self.limits)

    @cached_property
    def input(self) -> Tree:
        return self._tree(parts.INPUT)

    @cached_property
    def solution(self) -> Tree:
        return self._tree(parts.SOLUTION)

    @cached_property
    def environment(self) -> Tree:
        return self._tree(parts.ENVIRONMENT)

    @cached_property
    def request(self) -> RunRequest:
        return typed(RunRequest, json.loads(self._tree(parts.VERIFIER)[REQUEST]))

    @cached_property
    def statement(self) -> str:
        self.task.require_intact(parts.INSTRUCTION)
        return self.task.instruction

    def copy_of_answer(self, files: Iterable[Path]) -> Path | None:
        """A harness may depend on a release of the very project."""
        start, solution, own = self.input, self.solution, language(self.task.record.language)
        fixed = {self.task.record.module, *self.request.sources}
        names = {Path(path).name for path in fixed}
        namesakes = [file for file in files if file.name in names and file.is_file()]
        if not namesakes:
            return None
        after = start.edit({path: solution.entries.get(path) for path in fixed})
        answer = Answer(Fix.between(own.syntax, start, after, Layout(own.suffixes), own.inline))
        for file in namesakes:
            content = file.read_bytes()
            if answer.is_copied_in(str(file), {line for line in answer.lines if line in content}):
                return file
        return None

    def _tree(self, part: str) -> Tree:
        self.task.require_intact(part)
        return self.task.tree(self.objects, part)


def exams_in(output: Path, objects: Objects, where: str | None, ids: Iterable[str]) -> list[Exam]:
    tasks = {task.id: task for task in load_tasks(output)}
    for name in (name for name in ids if name not in tasks):
        raise InputError(f"{output} has no task {quote(name)}.", suggest(name, tasks))
    chosen = [tasks[name] for name in dict.fromkeys(ids)] or list(tasks.values())
    if where:
        condition = parse_predicate(where, TASK_FIELDS)
        chosen = [task for task in chosen if condition.test(_row(task.record))]
    if not chosen:
        cure = "Widen eval.where." if tasks else f"Its {parts.INDEX} says why."
        raise InputError(f"{output} has no tasks to attempt.", cure)
    return [Exam(task, objects) for task in chosen]


def _row(record: TaskRecord) -> dict[str, object]:
    origin = record.provenance
    symbol = origin.symbol and origin.symbol.rpartition("::")[2]
    own = {name: getattr(record, name, None) for name in TASK_FIELDS}
    return own | {"path": record.module, "symbol": symbol, "date": origin.date}
