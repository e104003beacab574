"""A task's tests as cases: the smallest pieces of test code that have results of their own."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from stress_stack.domain.files import Role
from stress_stack.domain.runner_protocol import Outcome, TestResult
from stress_stack.domain.symbols import LiteralValue, TestDefinition, TestPart
from stress_stack.domain.text import decode
from stress_stack.store.patches import changed_lines
from stress_stack.tasks.code_change import changed_paths, lines_at
from stress_stack.tasks.observe import Observations
from stress_stack.tasks.prepare import PreparedTask

# A diff may match a few lines of a new test, such as its brackets, with those of an old one.
_NEW_SHARE = 0.7


@dataclass(frozen=True)
class TestCase:
    """A whole test, one row of its table, or one of its data files."""

    __test__ = False

    ids: tuple[str, ...]
    path: str
    definition: TestDefinition | None
    """None if its code can't be edited, as that of an example in documentation."""
    is_target: bool
    is_visible: bool
    """A solver can read all of it whatever is decided."""
    is_removable: bool = False
    """It can be held back as a whole."""
    row: TestPart | None = None
    parts: tuple[TestPart, ...] = ()
    """The checks in it that can be held back one by one. They have no results of their own."""
    files: tuple[str, ...] = ()

    @property
    def values(self) -> tuple[LiteralValue, ...]:
        if self.definition is None:
            return ()
        parts = [self.row] if self.row else self.definition.parts
        return (*self.definition.set_up, *(value for part in parts for value in part.values))

    @property
    def lines(self) -> frozenset[int]:
        if self.definition is None:
            return frozenset()
        others = (part for part in self.definition.parts if self.row and part != self.row)
        return self.definition.lines.difference(*(part.lines for part in others)).union(
            self.row.lines if self.row else ()
        )


def read_cases(task: PreparedTask, seen: Observations, targets: frozenset[str]) -> list[TestCase]:
    """The targets' cases, and those of every other test that the input should not show."""
    files: dict[str, list[TestResult]] = defaultdict(list)
    for result in seen.reference.results:
        files[result.path].append(result)
    changed = set(task.split.changed_tests(task.input, task.solution))
    cases: list[TestCase] = []
    for path, results in files.items():
        if path in changed or any(result.id in targets for result in results):
            cases += _FileReader(task, seen, targets, path).cases(results)
    return cases


def changed_test_data(task: PreparedTask) -> list[str]:
    paths = changed_paths(task.input, task.solution, task.layout, Role.TEST)
    return [path for path in paths if not path.endswith(task.language.suffixes)]


def is_named_in(path: str, text: str) -> bool:
    """Whether a test's id or code has the name of a data file, with or without its suffixes."""
    stem = PurePosixPath(path).name.lstrip(".").partition(".")[0]
    return re.search(rf"(?<![^\W_]){re.escape(stem)}(?![^\W_])", text) is not None


class _FileReader:
    def __init__(
        self, task: PreparedTask, seen: Observations, targets: frozenset[str], path: str
    ) -> None:
        self._task, self._seen, self._targets, self._path = task, seen, targets, path
        self._source = task.solution.get(path, b"")
        self._is_base_tree = task.policy.shares_base_tree
        self._added: frozenset[int] = frozenset()
        if path in task.solution and not self._is_base_tree:
            self._added = changed_lines(task.input, task.solution, path).added

    def cases(self, results: Sequence[TestResult]) -> Iterator[TestCase]:
        is_one_test = len({result.line for result in results}) == 1
        groups: dict[TestDefinition | int, list[TestResult]] = defaultdict(list)
        definitions = {
            line: self._definition(line, is_one_test) for line in {r.line for r in results}
        }
        for result in results:
            groups[definitions[result.line] or result.line].append(result)
        for key, group in groups.items():
            if isinstance(key, TestDefinition):
                yield from self._of_definition(key, group)
            elif not self._targets.isdisjoint(result.id for result in group):
                yield self._case(
                    group, None, is_visible=self._is_base_tree or key not in self._added
                )

    def _definition(self, line: int, is_one_test: bool) -> TestDefinition | None:
        task, path = self._task, self._path
        is_code = path in task.solution and path.endswith(task.language.suffixes)
        if (
            not is_code
            or not (line or is_one_test)
            or task.split.example(task.solution, path, line)
        ):
            return None
        return task.language.syntax.test_at(self._source, line)

    def _of_definition(self, test: TestDefinition, results: list[TestResult]) -> Iterator[TestCase]:
        is_new = self._is_new(test, results)
        rows = _by_row(self._source, test, results)
        in_rows = {result.id for own in rows.values() for result in own}
        # A test with subtests may fail by itself, and then its rows are not what is asked for.
        if rows and (in_rows & self._targets or self._targets.isdisjoint(r.id for r in results)):
            body = test.lines.difference(*(row.lines for row in rows))
            is_as_it_was = self._added.isdisjoint(body)
            for row, own in rows.items():
                is_secret = self._fails_before(own) if self._is_base_tree else self._is_added(row)
                is_secret |= is_new and not self._is_base_tree
                case = self._case(own, test, is_visible=is_as_it_was and not is_secret)
                if is_secret or case.is_target:
                    yield replace(case, row=row, is_removable=is_secret)
            return
        if not (is_new or self._is_base_tree) and (by_file := self._by_data_file(results)):
            for files, own in by_file.items():
                yield replace(self._case(own, None, False), files=files, is_removable=True)
            return
        parts = tuple(part for part in test.parts if is_new or self._is_added(part))
        is_changed = is_new or not self._added.isdisjoint(test.lines)
        case = self._case(results, test, is_visible=not is_changed and not self._needs_new_data)
        if is_changed or case.is_target:
            yield replace(case, parts=parts, is_removable=is_new and not test.is_whole_file)

    @property
    def _needs_new_data(self) -> bool:
        return not self._is_base_tree and bool(changed_test_data(self._task))

    def _case(
        self, results: Iterable[TestResult], test: TestDefinition | None, is_visible: bool
    ) -> TestCase:
        ids = tuple(result.id for result in results)
        return TestCase(ids, self._path, test, not self._targets.isdisjoint(ids), is_visible)

    def _fails_before(self, results: Iterable[TestResult]) -> bool:
        before = self._seen.input
        passing = (result.id for result in results if result.outcome is Outcome.PASSED)
        return any(before.outcome(test) is not Outcome.PASSED for test in passing)

    def _is_new(self, test: TestDefinition, results: Sequence[TestResult]) -> bool:
        """Whether the input is to be without it, but for the checks that are shown."""
        if self._is_base_tree:
            return self._fails_before(results)
        rows = {line for part in test.parts for line in part.lines} if test.has_rows else set()
        lines = self._task.language.syntax.code_lines(self._source, test.lines - rows)
        return len(lines & self._added) >= _NEW_SHARE * len(lines) > 0

    def _is_added(self, part: TestPart) -> bool:
        text = b"".join(self._source[slice(*part.span)].split()).rstrip(b",")
        old = b"".join(self._task.input.get(self._path, b"").split())
        return not self._added.isdisjoint(part.lines) and text not in old

    def _by_data_file(
        self, results: Sequence[TestResult]
    ) -> dict[tuple[str, ...], list[TestResult]]:
        """The results whose ids name new data files, if every target's does."""
        data = [path for path in changed_test_data(self._task) if path not in self._task.input]
        found: dict[tuple[str, ...], list[TestResult]] = defaultdict(list)
        for result in results if len(results) > 1 else ():
            name = result.id.removeprefix(self._path)
            if files := tuple(path for path in data if is_named_in(path, name)):
                found[files].append(result)
            elif result.id in self._targets and not _has_subtests(result, results):
                return {}
        return found


def _by_row(
    source: bytes, test: TestDefinition, results: Sequence[TestResult]
) -> dict[TestPart, list[TestResult]]:
    """Empty unless each row has results of its own. A row is known by its name, or its place."""
    if not test.has_rows or len(test.parts) < 2:
        return {}
    by_line: dict[int, list[TestResult]] = defaultdict(list)
    for result in results:
        if not _has_subtests(result, results):
            by_line[result.line].append(result)
    rows: dict[TestPart, list[TestResult]] = {row: [] for row in test.parts}
    for group in by_line.values():
        if len(group) != len(rows):
            return {}
        named = [_row_named(source, test, result) for result in group]
        order = named if len(set(filter(None, named))) == len(rows) else test.parts
        for row, result in zip(order, group, strict=True):
            rows[row or test.parts[0]].append(result)
    return rows


def _has_subtests(result: TestResult, results: Sequence[TestResult]) -> bool:
    return "/" not in result.id.rpartition("::")[2] and any(
        other.id.startswith(f"{result.id}/") for other in results
    )


def _row_named(source: bytes, test: TestDefinition, result: TestResult) -> TestPart | None:
    name = '"{}"'.format(result.id.rpartition("::")[2].partition("/")[2].replace("_", " "))
    texts = (decode(b" ".join(lines_at(source, row.lines))).replace("_", " ") for row in test.parts)
    return next((row for row, text in zip(test.parts, texts, strict=True) if name in text), None)
