"""What the target tests ask for, and how that fails on the input.

A solver can read the input's own tests, so one failure is enough of each of those. Of a hidden
test, every kind of check that the input does not yet meet is shown, but not every value: the rest
is what keeps a solution from being a table of the examples. The less the prose says, the more
values are shown, since one of them may be the only sign of a demand.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from stress_stack.domain.runner_protocol import RunReport, TestResult
from stress_stack.domain.symbols import Cases, Example
from stress_stack.store.patches import changed_lines
from stress_stack.store.trees import Tree
from stress_stack.syntax.protocol import Syntax
from stress_stack.tasks.code_change import innermost
from stress_stack.tasks.inline_tests import InlineSplit
from stress_stack.tasks.leak_matcher import LeakMatcher

_MOST_TESTS = 8
_MOST_VISIBLE_TESTS = 3
_MOST_CODE_LINES = 120
_MOST_MESSAGE_LINES = 4
_MOST_MESSAGE_WIDTH = 200
_ALIKE_IF_DESCRIBED = 1
_ALIKE_OTHERWISE = 6
_ROWS_IF_DESCRIBED = 4
_ROWS_OTHERWISE = 16


@dataclass(frozen=True)
class Symptom:
    example: Example | None
    message: str


@dataclass(frozen=True)
class Symptoms:
    shown: tuple[Symptom, ...] = ()
    unshown: int = 0
    """How many hidden tests there was no room, or no way, to show."""


@dataclass(frozen=True)
class SymptomFinder:
    syntax: Syntax
    split: InlineSplit
    visible: Tree
    """The tree whose tests a solver can read."""
    tests: Tree
    """The tree whose tests decide."""
    leaks: LeakMatcher
    is_described: bool
    """Whether prose already says what is wanted."""
    only_first_failure: bool = False

    def symptoms(self, report: RunReport, targets: Collection[str]) -> Symptoms:
        """`report` is that of the whole suite on the input."""
        cases: dict[tuple[str, int], list[TestResult]] = {}
        for result in report.results:
            cases.setdefault((result.path, result.line), []).append(result)
        tests = [group for group in cases.values() if any(case.id in targets for case in group)]
        paths = {group[0].path for group in tests}
        new = {path: changed_lines(self.visible, self.tests, path).added for path in paths}
        hidden = [group for group in tests if self._is_hidden(group[0], new[group[0].path])]
        visible = [group for group in tests if group not in hidden][:_MOST_VISIBLE_TESTS]
        most = _MOST_VISIBLE_TESTS if self.only_first_failure else _MOST_TESTS
        shown: dict[Symptom, None] = {}
        room, unshown = _MOST_CODE_LINES, 0
        for group in (*hidden, *visible):
            fits = len(shown) < most and room > 0
            symptom = self._symptom(group, targets, new[group[0].path]) if fits else None
            size = symptom.example.code.count("\n") + 1 if symptom and symptom.example else 0
            if symptom is None or size > room:
                unshown += group in hidden
            else:
                shown[symptom] = None
                room -= size
                unshown += group in hidden and symptom.example is None
        return Symptoms(tuple(shown), unshown)

    def _is_hidden(self, test: TestResult, new: frozenset[int]) -> bool:
        if documented := self.split.example(self.tests, test.path, test.line):
            return not new.isdisjoint(documented.lines)
        symbols = self.syntax.outline(test.path, self.tests.get(test.path, b""))
        spans = [range(s.start, s.end + 1) for s in symbols if s.start <= test.line <= s.end]
        # A test that is made from data files has no lines of its own that could be new.
        return not spans or not new.isdisjoint(spans[-1])

    def _symptom(
        self, cases: Sequence[TestResult], targets: Collection[str], new: frozenset[int]
    ) -> Symptom | None:
        failing = [number for number, case in enumerate(cases) if case.id in targets]
        first = cases[failing[0]]
        source = self.tests.get(first.path, b"")
        failure = self._failure_line(first, source)
        lines = [failure]
        if not self.only_first_failure:
            lines += self._unmet(source, failure, new)
        rows = _ROWS_IF_DESCRIBED if self.is_described else _ROWS_OTHERWISE
        wanted = Cases(tuple(failing), new, 1 if self.only_first_failure else rows)
        if documented := self.split.example(self.tests, first.path, first.line):
            example: Example | None = Example((), (), documented.example, stands_alone=True)
        else:
            example = self.syntax.example(source, lines, wanted)
        if example and self.leaks.line_in("\n".join([*example.definitions, example.code])):
            return None
        message = first.message.splitlines()[:_MOST_MESSAGE_LINES]
        if example is None and len(cases) > 1:
            message.insert(0, first.id.rpartition("::")[2])
        return Symptom(example, "\n".join(map(_clipped, message)))

    def _failure_line(self, test: TestResult, source: bytes) -> int:
        """A runner may name a line of a helper, which says nothing of this test."""
        own = innermost(self.syntax.outline(test.path, source), test.line)
        is_elsewhere = own is not None and not own.start <= test.failure_line <= own.end
        return test.line if test.failure_line and is_elsewhere else test.failure_line

    def _unmet(self, source: bytes, failure: int, new: frozenset[int]) -> Iterator[int]:
        """Any new check after the failure may be unmet too, and one before it may be broken."""
        seen: Counter[str] = Counter()
        for check in self.syntax.checks(source, failure):
            is_new = not new.isdisjoint(range(check.start, check.end + 1))
            if is_new and (check.end >= failure or not self.is_described):
                seen[check.shape] += 1
                if seen[check.shape] <= self._alike:
                    yield check.start

    @property
    def _alike(self) -> int:
        """How many checks to show that differ only in their values."""
        return _ALIKE_IF_DESCRIBED if self.is_described else _ALIKE_OTHERWISE


def _clipped(line: str) -> str:
    return line if len(line) <= _MOST_MESSAGE_WIDTH else f"{line[:_MOST_MESSAGE_WIDTH]}…"
