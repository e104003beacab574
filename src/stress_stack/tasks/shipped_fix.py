"""What a shipped task's reference changes in the source, with its tests left out."""

from stress_stack.backends.language import language
from stress_stack.domain.files import Layout
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.task import StoredTask


def fixed_paths(task: StoredTask) -> set[str]:
    return {task.record.module, *task.request.sources}


def fix_of(task: StoredTask) -> Fix:
    backend = language(task.record.language)
    fixed = task.input.edit({path: task.solution.entries.get(path) for path in fixed_paths(task)})
    return Fix.between(backend.syntax, task.input, fixed, Layout(backend.suffixes), backend.inline)
