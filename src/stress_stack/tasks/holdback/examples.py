"""Quoting the shown checks as examples that run, for the statement."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename, dirname

from stress_stack.domain.files import Role, is_under
from stress_stack.domain.runner_protocol import Outcome, RunReport, TestResult, without_parameters
from stress_stack.domain.symbols import Cases, Example, TestDefinition, TestPart
from stress_stack.store.trees import Tree
from stress_stack.tasks.holdback.cases import TestCase, changed_test_data, is_named_in
from stress_stack.tasks.holdback.shown_runs import ShownRuns
from stress_stack.tasks.holdback.split import CheckSplit
from stress_stack.tasks.validation_result import ShownExample

_FEW = 3
_FEW_CHECKS = 4
_SHORT = 25
# An example with fewer characters than this is likely to be of an empty input.
_PLAIN = 80
_MOST_TRIED = 30
_MOST_MESSAGE_WIDTH = 200
_SAYS_NOTHING = re.compile(
    r"\.\.\.|…|NotImplementedError|not (?:yet )?implemented|SIGABRT|could not be made"
)


@dataclass(frozen=True)
class Quoter:
    shown: ShownRuns
    split: CheckSplit
    tests: Tree
    """The reference, with only the checks that are shown."""
    on_reference: RunReport
    on_input: RunReport

    @classmethod
    def of(cls, shown: ShownRuns, split: CheckSplit) -> "Quoter":
        return cls(
            shown, split, shown.tree(split), shown.on_reference(split), shown.on_input(split)
        )

    def every(self, most_lines: int) -> list[ShownExample] | None:
        """All the shown checks that the input would otherwise lack. None if they don't fit."""
        task = self.shown.task
        if any(task.input.get(path) != self.tests.get(path) for path in changed_test_data(task)):
            return None
        unseen = (c for c in self.split.shown if not c.is_visible)
        wanted = [case for case in unseen if case.is_removable or not task.policy.shares_base_tree]
        found: list[ShownExample] = []
        for cases in _by_definition(wanted):
            quoted = list(self._quote(cases, None))
            found += filter(None, quoted)
            if None in quoted or sum(map(_length, found)) > most_lines:
                return None
        return found

    def few(self) -> list[ShownExample]:
        """Short ones, for a solver who can read the rest in the input."""
        groups = _by_definition([case for case in self.split.shown if case.is_target])
        groups.sort(key=lambda cases: len(cases[0].lines))
        quoted = (
            each for cases in groups[:_MOST_TRIED] for each in self._quote(cases, _FEW_CHECKS)
        )
        short = [each for each in quoted if each and _length(each) <= _SHORT]
        names = self.shown.task.fix.function_names
        chosen: list[ShownExample] = []
        while short and len(chosen) < _FEW:
            chosen.append(
                max(
                    short,
                    key=lambda each: (
                        len(names & _words(each)),
                        min(len(each.example.code), _PLAIN),
                    ),
                )
            )
            short.remove(chosen[-1])
            names -= _words(chosen[-1])
        return chosen

    def of_documentation(self) -> list[ShownExample]:
        """The examples that the change adds to the code's own documentation, and that are tests."""
        parts = (self.shown.documented_example(c) for c in self.split.shown if not c.is_visible)
        return [ShownExample(Example((), (), part.example, True), "") for part in parts if part]

    def _quote(self, cases: Sequence[TestCase], most: int | None) -> Iterator[ShownExample | None]:
        """None stands for checks that can't be quoted whole."""
        task, case = self.shown.task, cases[0]
        if self.shown.documented_example(case):
            return
        result, source = _same_test(self.on_reference, cases), self.tests.get(case.path, b"")
        test = result and case.definition and task.language.syntax.test_at(source, result.line)
        if not test or case.files:
            yield None
            return
        original = task.solution[case.path]
        own = [part for c in cases for part in ([c.row] if c.row else self.split.shown_parts(c))]
        texts = {_squeezed(original, part) for part in own}
        parts = [part for part in test.parts if _squeezed(source, part) in texts or not texts]
        if most and len(parts) > most and not test.has_rows:
            # Only the checks up to the one that fails are sure to make a point.
            failed = self._first_failure(case.path, test)
            last = next(
                (n for n, p in enumerate(parts) if failed and failed.failure_line in p.lines), None
            )
            parts = parts if last is None else parts[: last + 1][-most:]
        elif most:
            parts = parts[:most]
        for some in [[part] for part in parts] if test.is_whole_file else [parts]:
            example = self._example(case.path, test, some)
            is_whole = example and self._is_whole(case.path, example, test, some)
            yield (
                ShownExample(example, self._failure(case.path, test, some))
                if example and is_whole
                else None
            )

    def _example(self, path: str, test: TestDefinition, parts: list[TestPart]) -> Example | None:
        source = b"\n".join(self.tests[each] for each in (path, *self._fixture_files(path)))
        is_all = test.has_rows or (len(parts) == len(test.parts) and not test.is_whole_file)
        lines = test.statements if is_all else [part.last_line for part in parts]
        rows = Cases()
        if test.has_rows:
            places = tuple(test.parts.index(part) for part in parts)
            rows = Cases(places, frozenset(part.first_line for part in parts), len(parts))
        return self.shown.task.language.syntax.example(source, lines, rows)

    def _fixture_files(self, path: str) -> list[str]:
        """Those whose helpers a test can use without importing them."""
        task, rules = self.shown.task, self.shown.task.language.modules
        return [
            other
            for other in self.tests
            if other != path and other.endswith(task.language.suffixes)
            if (
                basename(other) in rules.fixture_files
                and is_under(f"./{path}", (f"./{dirname(other)}".rstrip("/"),))
            )
            or (
                rules.folder_is_module
                and dirname(other) == dirname(path)
                and task.layout.role(other) is Role.TEST
            )
        ]

    def _is_whole(
        self, path: str, example: Example, test: TestDefinition, parts: list[TestPart]
    ) -> bool:
        task, imports = self.shown.task, "\n".join(example.imports)
        text = "\n".join([*example.definitions, example.code])
        squeezed = "".join(text.split())
        values = ("".join(value.text.split()) for part in parts for value in part.values)
        helpers = (p for p in task.split.changed_tests(task.input, self.tests) if p != path)
        helpers = (p for p in helpers if task.layout.role(p) is Role.TEST)
        return (
            example.stands_alone
            and all(value in squeezed for value in values)
            and not any(is_named_in(helper, imports) for helper in helpers)
            and task.leaks.line_in(text) is None
        )

    def _first_failure(self, path: str, test: TestDefinition) -> TestResult | None:
        own = (r for r in self.on_input.results if r.path == path and r.line in test.lines)
        return next((result for result in own if result.outcome is Outcome.FAILED), None)

    def _failure(self, path: str, test: TestDefinition, parts: list[TestPart]) -> str:
        """Only if it is the quoted checks that fail so."""
        failed = self._first_failure(path, test)
        if failed is None:
            return ""
        is_quoted = len(parts) == len(test.parts) or any(
            failed.failure_line in p.lines for p in parts
        )
        message = failed.message.strip().partition("\n +")[0]
        is_short = len(message) <= _MOST_MESSAGE_WIDTH and message.count("\n") < 4
        return message if is_quoted and is_short and not _SAYS_NOTHING.search(message) else ""


def _by_definition(cases: Sequence[TestCase]) -> list[list[TestCase]]:
    groups: dict[object, list[TestCase]] = defaultdict(list)
    for case in cases:
        groups[case.path, case.definition or case.ids].append(case)
    return list(groups.values())


def _same_test(report: RunReport, cases: Sequence[TestCase]) -> TestResult | None:
    """The id of a table's row may change when other rows are taken out."""
    names = {without_parameters(test) for case in cases for test in case.ids}
    return next((r for r in report.results if without_parameters(r.id) in names), None)


def _squeezed(source: bytes, part: TestPart) -> bytes:
    return b"".join(source[slice(*part.span)].split())


def _length(shown: ShownExample) -> int:
    return sum(text.count("\n") + 1 for text in (*shown.example.definitions, shown.example.code))


def _words(shown: ShownExample) -> set[str]:
    return set(re.findall(r"\w+", shown.example.code))
