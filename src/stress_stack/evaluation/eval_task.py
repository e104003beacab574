"""A shipped task as `eval` uses it, and the choice of the tasks to attempt."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stress_stack.backends.language import language
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Layout
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.evaluation.attempt_records import AttemptRecord
from stress_stack.spec.expression_fields import TASK_FIELDS
from stress_stack.spec.expressions import parse_predicate
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode
from stress_stack.tasks import task as parts
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.leak_matcher import LeakMatcher
from stress_stack.tasks.task import StoredTask, TaskRecord, listing, load_tasks

_DECISIVE = (parts.INSTRUCTION, parts.INPUT, parts.VERIFIER, parts.ENVIRONMENT)


@dataclass(frozen=True)
class EvalTask(StoredTask):
    """Each folder is checked against the manifest when it is first read."""

    @property
    def id(self) -> str:
        return self.shipped.id

    @cached_property
    def digest(self) -> str:
        """A digest of what a solver gets and is judged by. Attempts at another one don't count."""
        files = dict(self.shipped.manifest.files)
        if self.record.trees:  # A task has the same digest in either layout.
            files |= {f"{parts.INPUT}/{path}": entry for path, entry in listing(self.input).items()}
        decisive = sorted(
            entry for entry in files.items() if entry[0].partition("/")[0] in _DECISIVE
        )
        return hashlib.sha256(encode(decisive)).hexdigest()[:12]

    @property
    def limits(self) -> tuple[int, ...]:
        record = self.record
        return record.environment.memory, record.environment.processes, record.timeout

    def is_task_of(self, line: AttemptRecord) -> bool:
        """Whether that attempt was made at this task as it is now."""
        return line.task_digest == self.digest and line.limits in (None, self.limits)

    @cached_property
    def statement(self) -> str:
        self.shipped.require_intact(parts.INSTRUCTION)
        return self.shipped.instruction

    def copy_of_answer(self, files: Iterable[Path]) -> Path | None:
        """The file that holds the answer, if any. A harness may depend on the project itself."""
        start, solution, backend = self.input, self.solution, language(self.record.language)
        fixed = {self.record.module, *self.request.sources}
        names = {Path(path).name for path in fixed}
        namesakes = [file for file in files if file.name in names and file.is_file()]
        if not namesakes:
            return None
        after = start.edit({path: solution.entries.get(path) for path in fixed})
        answer = LeakMatcher(
            Fix.between(backend.syntax, start, after, Layout(backend.suffixes), backend.inline)
        )
        for file in namesakes:
            content = file.read_bytes()
            if answer.is_copied_in(str(file), {line for line in answer.lines if line in content}):
                return file
        return None

    def _read(self, folder: str) -> Tree:
        self.shipped.require_intact(folder)
        return super()._read(folder)


def eval_tasks_in(
    output: Path, objects: Objects, where: str | None, ids: Iterable[str]
) -> list[EvalTask]:
    tasks = {task.id: task for task in load_tasks(output)}
    for name in (name for name in ids if name not in tasks):
        raise InputError(f"{output} has no task {quote(name)}.", did_you_mean(name, tasks))
    chosen = [tasks[name] for name in dict.fromkeys(ids)] or list(tasks.values())
    if where:
        condition = parse_predicate(where, TASK_FIELDS)
        chosen = [task for task in chosen if condition.test(_row(task.record))]
    if not chosen:
        hint = "Widen eval.where." if tasks else f"Its {parts.INDEX} says why."
        raise InputError(f"{output} has no tasks to attempt.", hint)
    return [EvalTask(task, objects) for task in chosen]


def _row(record: TaskRecord) -> dict[str, object]:
    """The fields that `eval.where` sees, which are those of a candidate's row."""
    origin = record.provenance
    symbol = origin.symbol and origin.symbol.rpartition("::")[2]
    fields = {name: getattr(record, name, None) for name in TASK_FIELDS}
    return fields | {"path": record.module, "symbol": symbol, "date": origin.date}
