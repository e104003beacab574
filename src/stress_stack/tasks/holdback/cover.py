"""Choosing the checks to show: enough that no held-back check asks for a new kind of thing.

A case has *traits*: each line of the fix that it runs, each branch that it skips, and each name or
value of the fix that it spells out. A row also has its table, its truth values, and any failure
that recurs in the table. Every trait of a held-back case must be one of a shown case. That holds
for documented code too, since nothing shows that its words tell of every branch.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from stress_stack.domain.runner_protocol import RunReport
from stress_stack.domain.symbols import Choice, ChoiceKind, LiteralValue, TestPart
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.tasks.holdback.cases import TestCase
from stress_stack.tasks.holdback.split import CheckSplit, text_of
from stress_stack.tasks.prepare import PreparedTask

type Line = tuple[str, int]

_ERROR_NAME = re.compile(
    r"[A-Z]\w*(?:Error|Exception|Warning)|Err[A-Z]\w+|StopIteration|SystemExit"
)
_SWITCH = re.compile(rb"\b(?:[Tt]rue|[Ff]alse|None|nil|null|nullptr|NULL|undefined)\b")
_LEAST_WORD = 3


class Traits:
    def __init__(
        self, task: PreparedTask, coverage: CoverageMap | None, choices: Sequence[Choice]
    ) -> None:
        self._task = task
        self._coverage = coverage or CoverageMap(RunReport())
        # A message is told in the statement, so no check needs to be shown for its sake.
        chosen = (choice for choice in choices if choice.kind is not ChoiceKind.MESSAGE)
        self._words = {word for choice in chosen for word in choice.words}

    def of(self, case: TestCase) -> frozenset[Hashable]:
        words = self.words_in(case.path, case.lines, case.values)
        if not case.is_target:  # It passes on the input, whose code says how.
            return frozenset(word for word in words if word in self._words)
        lines = self.lines_run(self._coverage, case.ids)
        # Where no line was seen, as in a test that starts a program, each test is its own kind.
        kind = set() if lines else {(case.path, case.definition)}
        return frozenset({*lines, *self._skips(case.ids), *words, *kind})

    def lines_run(self, coverage: CoverageMap | None, tests: Iterable[str]) -> frozenset[Line]:
        return frozenset(
            (path, line)
            for test in (tests if coverage else ())
            for path, changed in self._changed_statements.items()
            for line in (coverage.lines(path, test) & changed if coverage else ())
        )

    def words_in(
        self, path: str, lines: Collection[int], values: Iterable[LiteralValue]
    ) -> set[str]:
        texts = {value.text for value in values}
        joined = "\0".join(texts)
        found = {w for w in self._words if w in texts or (len(w) >= _LEAST_WORD and w in joined)}
        used = self._task.language.syntax.vocabulary(self._task.solution.get(path, b""), lines)
        errors = filter(_ERROR_NAME.fullmatch, used.names)
        return {*found, *errors, *(used.members & self._names)}

    def words_of(self, case: TestCase, part: TestPart) -> set[str]:
        return self.words_in(case.path, part.lines, part.values)

    def _skips(self, tests: Iterable[str]) -> set[tuple[str, Line]]:
        found = set()
        for test in tests:
            for path, pairs in self._neighbours.items():
                ran = self._coverage.lines(path, test)
                found |= {("skips", (path, b)) for a, b in pairs if a in ran and b not in ran}
        return found

    @cached_property
    def _names(self) -> set[str]:
        syntax, files = self._task.language.syntax, self._task.fix.files
        return {name for file in files for name in syntax.vocabulary(file.after, file.added).names}

    @cached_property
    def _changed_statements(self) -> dict[str, frozenset[int]]:
        """Those that have a changed line. A fix that only deletes has all its functions'."""
        found = {}
        for file in self._task.fix.files:
            starts = sorted(self._coverage.statements(file.path))
            changed = set(file.added)
            for function in (each for each in file.functions if not file.added_in(each)):
                changed.update(range(function.body_start, function.end + 1))
            spans = pairwise([*starts, max(changed, default=0) + 1])
            found[file.path] = frozenset(a for a, b in spans if not changed.isdisjoint(range(a, b)))
        return found

    @cached_property
    def _neighbours(self) -> dict[str, list[tuple[int, int]]]:
        """Each changed statement of a function, with the statement after it."""
        found: dict[str, list[tuple[int, int]]] = {}
        for function in self._task.fix.functions:
            every = self._coverage.statements(function.path)
            own = sorted(every.intersection(range(function.body_start, function.end + 1)))
            changed = self._changed_statements[function.path]
            pairs = (pair for pair in pairwise(own) if pair[0] in changed)
            found.setdefault(function.path, []).extend(pairs)
        return found


def table_traits(
    task: PreparedTask, cases: Sequence[TestCase], on_input: RunReport
) -> dict[TestCase, set[Hashable]]:
    """Each table is a behaviour of its own. Rows that fail alike are a rule within it.

    So are rows with the same truth values, which pick a behaviour where other values only try it.
    """
    traits, failures = dict[TestCase, set[Hashable]](), {}
    for case in cases:
        if case.is_target and case.row and case.definition:
            table, result = (case.path, case.definition.lines), on_input.by_id.get(case.ids[0])
            traits[case] = {(table, _switches(task.solution[case.path], case.row))}
            failures[case] = table, result.message.strip().partition("\n")[0] if result else ""
    counts = Counter(failures.values())
    for case, failure in failures.items():
        if counts[failure] > 1:
            traits[case].add(failure)
    return traits


def _switches(source: bytes, row: TestPart) -> tuple[bytes, ...]:
    found = _SWITCH.finditer(source, *row.span)
    texts = [range(*value.span) for value in row.values]
    return tuple(each[0] for each in found if not any(each.start() in text for text in texts))


def cover(
    task: PreparedTask, cases: Sequence[TestCase], traits: Mapping[TestCase, frozenset[Hashable]]
) -> CheckSplit:
    """Show few and short cases that have every trait between them. At least one is a target."""
    given = [case for case in cases if not case.is_removable]
    missing = set[Hashable]().union(*traits.values()).difference(*(traits[c] for c in given))
    left = {case: _length(task, case) for case in cases if case.is_removable}
    chosen: list[TestCase] = []
    while missing:
        best = max(left, key=lambda case: len(traits[case] & missing) / left[case])
        chosen.append(best)
        missing -= traits[best]
        del left[best]
    for case in list(chosen):
        others = (traits[other] for other in (*given, *chosen) if other != case)
        if not traits[case].difference(*others):
            chosen.remove(case)
    if not any(case.is_target for case in (*given, *chosen)):
        chosen += [case for case in cases if case.is_target][:1]
    return CheckSplit(tuple(cases), frozenset(cases).difference(given, chosen))


def _length(task: PreparedTask, case: TestCase) -> float:
    """Showing a case costs more the longer it is, though never much more."""
    return float(max(len(text_of(task, case)), 1) ** 0.3)
