"""A split of a task's checks into shown and held back, and the test files that go with it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from posixpath import basename, dirname

from stress_stack.domain.files import Role
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.domain.symbols import TestPart
from stress_stack.domain.text import decode
from stress_stack.store.trees import Edit, Tree
from stress_stack.syntax.protocol import TestRemoval
from stress_stack.tasks.code_change import lines_at
from stress_stack.tasks.holdback.cases import TestCase, changed_test_data, is_named_in
from stress_stack.tasks.prepare import PreparedTask


@dataclass(frozen=True)
class CheckSplit:
    cases: tuple[TestCase, ...]
    hidden: frozenset[TestCase] = frozenset()
    """Those that are held back as a whole."""
    trimmed: Mapping[TestCase, frozenset[TestPart]] = field(default_factory=dict)
    """The checks that are held back of cases that are shown."""

    @property
    def shown(self) -> list[TestCase]:
        return [case for case in self.cases if case not in self.hidden]

    def shown_parts(self, case: TestCase) -> list[TestPart]:
        return [part for part in case.parts if part not in self.trimmed.get(case, ())]

    def showing(self, cases: Iterable[TestCase]) -> "CheckSplit":
        """With every check of these cases shown."""
        whole = set(cases)
        trimmed = {case: parts for case, parts in self.trimmed.items() if case not in whole}
        return replace(self, hidden=self.hidden - whole, trimmed=trimmed)

    def trimming(self, parts: Mapping[TestCase, Iterable[TestPart]]) -> "CheckSplit":
        """With these checks held back, in place of any that were held back of the same cases."""
        trimmed = {**self.trimmed, **{case: frozenset(own) for case, own in parts.items()}}
        return replace(self, trimmed={case: own for case, own in trimmed.items() if own})

    def with_none_shown(self) -> "CheckSplit":
        return replace(self, hidden=frozenset(case for case in self.cases if case.is_removable))


def shown_tests(task: PreparedTask, reference: RunReport, split: CheckSplit) -> Tree:
    """The reference, without the checks that are held back."""
    by_path: dict[str, list[TestCase]] = defaultdict(list)
    for case in split.cases:
        if case.definition and (case in split.hidden or case in split.trimmed):
            by_path[case.path].append(case)
    edits: dict[str, Edit] = {
        path: _without_held_back(task, reference, split, cases) for path, cases in by_path.items()
    }
    for path in _held_back_data(task, split):
        edits[path] = task.input.entries.get(path)
    return task.solution.edit(edits)


def with_tests_of(task: PreparedTask, tests: Tree) -> Tree:
    """The reference's code with these tests, to be run. No line of its code moves."""
    inline = (p for p in task.solution.differences(tests) if task.layout.role(p) is Role.SOURCE)
    if code := {path: task.solution.entries[path] for path in inline}:
        return tests.edit(code).edit(task.split.carried(task.input, tests))
    return tests


def text_of(task: PreparedTask, case: TestCase) -> str:
    return decode(b"\n".join(lines_at(task.solution.get(case.path, b""), case.lines)))


def _without_held_back(
    task: PreparedTask, reference: RunReport, split: CheckSplit, cases: list[TestCase]
) -> bytes | None:
    path, syntax = cases[0].path, task.language.syntax
    hidden = [case for case in cases if case in split.hidden]
    held = {test for case in hidden for test in case.ids}
    results = [result for result in reference.results if result.path == path]
    parents = {test.rpartition("/")[0] for case in cases for test in case.ids if case.row}
    staying = {r.line for r in results if r.id not in held and r.id not in parents}
    definitions = dict.fromkeys(case.definition for case in hidden if case.definition)
    gone = [test for test in definitions if staying.isdisjoint(test.lines)]
    parts = {case.row for case in hidden if case.row}
    parts.update(part for case in hidden for part in case.parts)
    parts.update(part for case in cases for part in split.trimmed.get(case, ()))
    # Tests may share a table, and a row stays if any of them shows it.
    for case in (case for case in split.shown if case.path == path):
        parts -= {case.row, *split.shown_parts(case)}
    used_elsewhere = _words_elsewhere(task, path)
    if not staying and task.layout.role(path) is Role.TEST and not _is_needed(task, path):
        return None
    ordered = tuple(sorted(parts, key=lambda part: part.span))
    removal = TestRemoval(tuple(gone), ordered, frozenset(staying), used_elsewhere)
    return syntax.without_tests(path, task.solution[path], removal)


def _users(task: PreparedTask, path: str) -> list[str]:
    """The other files of tests and settings that may use what this one defines."""
    roles, rules = (Role.TEST, Role.RUNNER), task.language.modules
    others = [p for p in task.solution if p != path and task.layout.role(p) in roles]
    if rules.folder_is_module:
        return [
            p for p in others if dirname(p) == dirname(path) and p.endswith(task.language.suffixes)
        ]
    stem = re.escape(basename(path).rpartition(".")[0].encode())
    return [p for p in others if re.search(rb"(?<!\w)%s(?!\w)" % stem, task.solution[p])]


def _words_elsewhere(task: PreparedTask, path: str) -> frozenset[str]:
    texts = (decode(task.solution[other]) for other in _users(task, path))
    return frozenset(word for text in texts for word in re.findall(r"[\w$]+", text))


def _is_needed(task: PreparedTask, path: str) -> bool:
    """Whether a file must stay though it has no test left, as one that a build file names must."""
    if task.language.modules.folder_is_module:
        return True
    users = _users(task, path)
    return any(
        p.endswith(task.language.suffixes) or basename(p) in task.language.manifests for p in users
    )


def _held_back_data(task: PreparedTask, split: CheckSplit) -> list[str]:
    """The changed data files that only the held-back checks name."""

    def naming(cases: Iterable[TestCase]) -> str:
        return "\n".join(f"{text_of(task, c)} {' '.join(c.ids).replace(c.path, '')}" for c in cases)

    hidden, shown = naming(split.hidden), naming(split.shown)
    data = changed_test_data(task)
    return [path for path in data if is_named_in(path, hidden) and not is_named_in(path, shown)]
