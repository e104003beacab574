"""Which output folders and tasks a command is about, by their names and by a condition."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.evaluation.summary import SUMMARY, current_summary
from stress_stack.evaluation.task_scores import TaskScore
from stress_stack.spec.expression_fields import MEASURED_FIELDS, TASK_FIELDS
from stress_stack.spec.expressions import parse_predicate
from stress_stack.store.untrusted_paths import refuse_escape
from stress_stack.tasks.task import INDEX, Task, TaskRecord, load_index, load_tasks

_USUAL_NAME = "output"


def output_folders(given: Sequence[Path]) -> dict[str, Path]:
    """By a short name, which is empty if there is just one. A folder may hold several."""
    found: dict[Path, Path] = {}
    for folder in (path.absolute() for path in given):
        refuse_escape(folder)
        held = [*folder.glob(f"*/{INDEX}"), *folder.glob(f"*/{_USUAL_NAME}/{INDEX}")]
        is_holder = held and not (folder / INDEX).is_file()
        for output in sorted(index.parent for index in held) if is_holder else [folder]:
            refuse_escape(output)
            load_index(output)
            found.setdefault(output.resolve(), output)
    if len(found) == 1:
        return {"": next(iter(found.values()))}
    homes = [path.parent if path.name == _USUAL_NAME else path for path in found]
    names, common = Counter(home.name for home in homes), Path(os.path.commonpath(list(found)))
    return {
        home.name if names[home.name] == 1 else real.relative_to(common).as_posix(): output
        for home, (real, output) in zip(homes, found.items(), strict=True)
    }


def qualified(label: str, task: str) -> str:
    """A task's name in a comparison of several folders, whose ids may be the same."""
    return f"{label}/{task}" if label else task


def chosen_tasks(
    outputs: Mapping[str, Path], where: str | None, names: Collection[str] = ()
) -> dict[str, list[Task]]:
    """By the folder's label. With no `names`, every task for which `where` holds."""
    tasks = {label: load_tasks(output) for label, output in outputs.items()}
    known = {n for label, own in tasks.items() for t in own for n in (t.id, qualified(label, t.id))}
    place = ", ".join(map(str, outputs.values()))
    for name in (name for name in names if name not in known):
        raise InputError(f"{place} has no task {quote(name)}.", did_you_mean(name, sorted(known)))
    condition = parse_predicate(where, MEASURED_FIELDS) if where else None
    needs_scores = bool(condition and condition.fields - TASK_FIELDS.keys())
    chosen, has_scores = {}, False
    for label, own in tasks.items():
        scores = _scores_in(outputs[label]) if needs_scores else {}
        has_scores |= bool(scores)
        chosen[label] = [
            task
            for task in own
            if (not names or task.id in names or qualified(label, task.id) in names)
            and (not condition or condition.test(_row(task.record, scores.get(task.id))))
        ]
    if not any(tasks.values()):
        raise InputError(f"{place} has no tasks.", f"Its {INDEX} says why.")
    if not any(chosen.values()):
        unmeasured = "No task has a solve rate yet. Run `stress-stack eval` without it first."
        hint = unmeasured if needs_scores and not has_scores else "Widen the condition."
        raise InputError(f"{place} has no tasks for which {quote(where or '')} holds.", hint)
    return chosen


def _scores_in(output: Path) -> dict[str, TaskScore]:
    path = output / SUMMARY
    return {score.task: score for score in current_summary(path).by_task} if path.is_file() else {}


def _row(record: TaskRecord, score: TaskScore | None) -> dict[str, object]:
    """The fields that a condition sees: those of a candidate's row, and what was measured."""
    origin = record.provenance
    symbol = origin.symbol and origin.symbol.rpartition("::")[2]
    fields = {name: getattr(record, name, getattr(score, name, None)) for name in MEASURED_FIELDS}
    return fields | {"path": record.module, "symbol": symbol, "date": origin.date}
