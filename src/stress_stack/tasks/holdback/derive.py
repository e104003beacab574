"""Deriving checks: copies of shown ones with other values, where too few can be held back.

A copy has other words, or a multiple of one number. If the reference then gives another result, the
test framework's own failure message says what that is, and the copy expects it. A copy is kept only
if it runs the very lines that its original does, so that it asks for nothing new.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from stress_stack.domain.runner_protocol import Outcome, RunReport, TestResult
from stress_stack.domain.symbols import LiteralValue, Span, TestDefinition
from stress_stack.domain.text import decode
from stress_stack.environment.mutant_batches import UnreliableError, Variant
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.store.trees import Tree
from stress_stack.syntax.protocol import TestCopy
from stress_stack.tasks.holdback.cases import TestCase, read_cases
from stress_stack.tasks.holdback.cover import Line, Traits
from stress_stack.tasks.holdback.replay import VisibleChecks, is_hub
from stress_stack.tasks.holdback.shown_runs import ShownRuns, failing_part
from stress_stack.tasks.holdback.split import CheckSplit, text_of
from stress_stack.tasks.observe import (
    Observations,
    request_for_files,
    request_to_fail_fast,
    traced,
    with_short_timeout,
)

_MOST_SEEDS = 16
_MOST_COPIES = 80
_MOST_KEPT = 8
_MOST_SEED_LENGTH = 3000
# An escape, a field of a format and a character that is spelt as a number are no words.
_WORD = re.compile(r"\\[a-zA-Z]\w?|%\w\w?|\{\w*\}|&\w+;|([^\W\d_]+)")
_PRINTED = re.compile(
    r"""(?<![\w.])(\d+(?:\.\d{1,4})?)(?![\w.])|"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'"""
)
# JUnit prints values in angle brackets, and Truth prints them bare.
_UNQUOTED = re.compile(
    r"expected: ?<(.*)> but was: ?<(.*)>$|^expected: (.*)\nbut was : (.*)$", re.MULTILINE
)
_VOWELS, _CONSONANTS = "aeiou", "bcdfghjklmnpqrstvwxyz"


@dataclass(frozen=True)
class DerivedCheck:
    path: str
    copy: TestCopy

    @property
    def originals(self) -> list[LiteralValue]:
        test, part = self.copy.test, self.copy.part
        parts = [part] if part else test.parts
        values = [*test.set_up, *(value for each in parts for value in each.values)]
        return sorted(values, key=lambda value: value.span)

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(self.copy.values.get(value, value.text) for value in self.originals)

    @property
    def seed(self) -> tuple[object, ...]:
        return self.path, self.copy.test, self.copy.part

    def having(self, values: Mapping[LiteralValue, str]) -> "DerivedCheck":
        return replace(self, copy=replace(self.copy, values={**self.copy.values, **values}))


@dataclass(frozen=True)
class DerivedTests:
    """The reference with some derived checks in its test files."""

    tree: Tree
    checks: Sequence[DerivedCheck]
    lines: Sequence[range]

    def results(self, report: RunReport) -> list[list[TestResult]]:
        """Those of each check."""
        return [
            [r for r in report.results if r.path == check.path and r.line in lines]
            for check, lines in zip(self.checks, self.lines, strict=True)
        ]


@dataclass(frozen=True)
class Deriver:
    shown: ShownRuns
    traits: Traits

    def derive(self, split: CheckSplit, visible: VisibleChecks) -> list[DerivedCheck]:
        """Each passes on the reference, fails on the input, and can't be answered by a replay."""
        return self._doing_on_input(self._copies(split, visible), Outcome.FAILED)

    def derive_from_kept(self, visible: VisibleChecks) -> list[DerivedCheck]:
        """Copies of the input's own tests of the changed code. Each passes on both trees."""
        task, seen = self.shown.task, self.shown.seen
        paths = {result.path for result in seen.input.results if result.path in task.solution}
        near = {path for path in paths if task.fix.is_named_in(decode(task.solution[path]))}
        tests = seen.covering.union(r.id for r in seen.input.results if r.path in near)
        kept = tests & seen.input.having(Outcome.PASSED)
        cases = tuple(case for case in read_cases(task, seen, kept) if case.is_visible)
        return self._doing_on_input(self._copies(CheckSplit(cases), visible), Outcome.PASSED)

    def _copies(self, split: CheckSplit, visible: VisibleChecks) -> list[DerivedCheck]:
        if is_hub(self.shown):
            return []
        seeds = list(islice(self._seeds(split), _MOST_SEEDS))
        reserved = self._reserved_words()
        rows = zip_longest(*(_variations(seed, reserved) for seed in seeds))
        copies = list(islice((each for row in rows for each in row if each), _MOST_COPIES))
        if not copies:
            return []
        tried = self._try([*seeds, *copies])
        if not any(run.has_passed for run in tried):  # One number may not fit its type.
            tried = self._try([*seeds, *(c for c in copies if not _varies_number(c))])
        paths = {run.check.seed: run.lines for run in tried[: len(seeds)] if run.has_passed}
        near = [run for run in tried[len(seeds) :] if run.check.seed in paths]
        mended = [other for run in near if not run.has_passed for other in _expecting(run)]
        fit = [
            run.check
            for run in (*near, *self._try(mended[:_MOST_COPIES]))
            if run.has_passed
            and run.lines == paths[run.check.seed]
            and visible.lacks(run.check.texts, run.calls)
        ]
        return list({(c.seed, c.texts): c for c in fit}.values())

    def blind_to(
        self, checks: list[DerivedCheck], variants: Sequence[Variant]
    ) -> list[DerivedCheck]:
        """Those that pass whatever is chosen in these variants of the fix."""
        if not checks or not variants:
            return checks
        task, tests = self.shown.task, self.written(checks)
        report = self._run(tests)
        results = tests.results(report)
        ids = [result.id for own in results for result in own]
        request = replace(request_to_fail_fast(task, Observations(report), ids), fail_fast=False)
        tree = task.solution.edit({p: tests.tree[p] for p in self._test_files(checks)})
        tree = tree.edit(task.split.carried(task.input, tests.tree))
        with suppress(UnreliableError):
            runs = self.shown.runs.variants("derive", tree, [request], variants, len(variants), 0)
            failing = {
                t for run in runs for t, how in run.failures.items() if how is not Outcome.UNBUILT
            }
            return [
                c
                for c, own in zip(checks, results, strict=True)
                if failing.isdisjoint(r.id for r in own)
            ]
        return []

    def written(self, checks: Sequence[DerivedCheck]) -> DerivedTests:
        task, places = self.shown.task, defaultdict[str, list[int]](list)
        for at, check in enumerate(checks):
            places[check.path].append(at)
        tree, lines = task.solution, [range(0)] * len(checks)
        for path, own in places.items():
            text, spans = task.language.syntax.with_copies(
                tree[path], [checks[at].copy for at in own]
            )
            tree = tree.edit({path: text})
            for at, span in zip(own, spans, strict=True):
                lines[at] = span
        return DerivedTests(tree, checks, lines)

    def _test_files(self, checks: Iterable[DerivedCheck]) -> set[str]:
        task = self.shown.task
        return {c.path for c in checks if not task.split.parts(task.solution, c.path)}

    def _seeds(self, split: CheckSplit) -> Iterator[DerivedCheck]:
        """The shown cases take turns. Those that name a function of the fix come first.

        Short cases are the likeliest to stand other values, and deep ones leave a table the least.
        """
        task, coverage = self.shown.task, self.shown.seen.coverage
        seeds, is_far, depth, length = {}, {}, {}, {}
        for case in (c for c in split.shown if c.is_target):
            test = case.definition
            if test and task.language.syntax.can_copy(task.solution[case.path], test):
                seeds[case] = self._seeds_of(split, case, test)
                is_far[case] = not self._names_fix(case, test.span)
                depth[case] = len(self.traits.lines_run(coverage, case.ids))
                length[case] = len(text_of(task, case))
        deep = sorted(seeds, key=lambda case: (is_far[case], -depth[case], length[case]))
        short = sorted(deep, key=lambda case: (is_far[case], length[case]))
        cases = dict.fromkeys(case for pair in zip(deep, short, strict=True) for case in pair)
        ordered = [seeds[case] for case in cases][:_MOST_SEEDS]
        return (seed for row in zip_longest(*ordered) for seed in row if seed)

    def _seeds_of(
        self, split: CheckSplit, case: TestCase, test: TestDefinition
    ) -> list[DerivedCheck]:
        first = failing_part(self.shown.seen, case)
        parts = [case.row] if case.row else split.shown_parts(case) or list(test.parts)
        parts.sort(key=lambda part: (part != first, not self._names_fix(case, part.span)))
        # A row or an assertion may need those before it, so the whole test is tried too.
        is_long = len(text_of(self.shown.task, case)) > _MOST_SEED_LENGTH
        whole = [] if case.row or len(test.parts) == 1 or is_long else [None]
        copies = (TestCopy(test, part, {}) for part in (*parts[:2], *whole, *parts[2:]))
        checks = (DerivedCheck(case.path, copy) for copy in copies)
        return [check for check in checks if check.originals]

    def _names_fix(self, case: TestCase, span: Span) -> bool:
        task = self.shown.task
        return task.fix.is_named_in(decode(task.solution[case.path][slice(*span)]))

    def _reserved_words(self) -> set[str]:
        """Those that may well mean something: in the fixed files' strings, or in its subject."""
        task = self.shown.task
        texts = [
            t for f in task.fix.files for t in task.language.syntax.vocabulary(f.new_code).texts
        ]
        texts += [decode(task.solution[path]) for path in task.data_files]
        texts += re.findall(r"\w{3,}", task.change.subject)
        return {word.lower() for text in texts for word in re.findall(r"[^\W\d_]+", text)}

    def _run(self, tests: DerivedTests) -> RunReport:
        task = self.shown.task
        request = request_for_files(task, task.suite, sorted({c.path for c in tests.checks}))
        request = with_short_timeout(traced(task, replace(request, watched=())), self.shown.seen)
        return self.shown.runs.tests("derive", tests.tree, request, wrong_code=True)

    def _try(self, checks: Sequence[DerivedCheck]) -> list["_Trial"]:
        if not checks:
            return []
        tests = self.written(checks)
        report = self._run(tests)
        coverage, trials = CoverageMap(report), []
        for check, results in zip(checks, tests.results(report), strict=True):
            ids = [result.id for result in results]
            calls = frozenset(call for test in ids for call in report.calls.get(test, ()))
            trials.append(_Trial(check, results, self.traits.lines_run(coverage, ids), calls))
        return trials

    def _doing_on_input(self, checks: list[DerivedCheck], outcome: Outcome) -> list[DerivedCheck]:
        if not checks:
            return []
        task, tests = self.shown.task, self.written(checks)
        request = request_for_files(task, task.suite, sorted({check.path for check in checks}))
        request = with_short_timeout(replace(request, watched=()), self.shown.seen)
        tree = replace(task, solution=tests.tree).unsolved
        report = self.shown.runs.tests("derive-input", tree, request, wrong_code=True)
        by_seed: dict[object, list[DerivedCheck]] = defaultdict(list)
        for check, results in zip(checks, tests.results(report), strict=True):
            outcomes = {result.outcome for result in results}
            if outcome in outcomes and (outcome is Outcome.FAILED or len(outcomes) == 1):
                by_seed[check.seed].append(check)
        return [check for row in zip_longest(*by_seed.values()) for check in row if check][
            :_MOST_KEPT
        ]


@dataclass(frozen=True)
class _Trial:
    """How one copy did on the reference."""

    check: DerivedCheck
    results: Sequence[TestResult]
    lines: frozenset[Line]
    calls: frozenset[str]

    @property
    def has_passed(self) -> bool:
        return {result.outcome for result in self.results} == {Outcome.PASSED}


def _variations(seed: DerivedCheck, reserved: set[str]) -> Iterator[DerivedCheck]:
    """A word or a number changes wherever the copy has it, in what goes in and what is expected."""
    values = seed.originals
    found = (match[1] for v in values if not v.is_number for match in _WORD.finditer(v.text))
    words = [word for word in dict.fromkeys(found) if word and word.lower() not in reserved]
    numbers = dict.fromkeys(
        v.text for v in values if v.is_number and re.fullmatch(r"[1-9]\d*", v.text)
    )
    digits = dict.fromkeys(
        n for v in values if not v.is_number for n in re.findall(r"(?<![\w%\\.])[1-9]\d*", v.text)
    )
    renamings = [(words, 1)] * (len(words) > 1) + [([word], 2) for word in words[:4]]
    renamings += [(words, 3)] * (len(words) == 1)
    reworded = (_with_words(seed, set(chosen), steps) for chosen, steps in renamings)
    # A multiple divides as the number did, and so asks for no rounding that was not shown.
    scaled = (_with_number(seed, n, int(n) * by) for by in (2, 3) for n in (*numbers, *digits))
    return (copy for pair in zip_longest(reworded, scaled) for copy in pair if copy)


def _with_words(seed: DerivedCheck, words: set[str], steps: int) -> DerivedCheck:
    """Each letter becomes a later one of its kind, so lengths and capitals stay as they are."""

    def later(letter: str) -> str:
        if not letter.isascii():
            other = chr(ord(letter) + steps)
            return other if _kind_of(other) == _kind_of(letter) else letter
        kind = _VOWELS if letter.lower() in _VOWELS else _CONSONANTS
        other = kind[(kind.index(letter.lower()) + steps) % len(kind)]
        return other.upper() if letter.isupper() else other

    def renamed(found: re.Match[str]) -> str:
        is_chosen = found[1] and found[1].lower() in chosen
        return "".join(map(later, found[1])) if is_chosen else found[0]

    chosen = {word.lower() for word in words}
    return seed.having({v: _WORD.sub(renamed, v.text) for v in seed.originals if not v.is_number})


def _kind_of(letter: str) -> tuple[object, ...]:
    """Letters of one script, case and width, and with as many accents, are of one kind."""
    script, parts = (
        unicodedata.name(letter, "").split(" ")[0],
        unicodedata.normalize("NFKD", letter),
    )
    width = unicodedata.east_asian_width(letter) in "WF"
    return script, unicodedata.category(letter), width, len(parts), len(letter.encode())


def _with_number(seed: DerivedCheck, old: str, new: int) -> DerivedCheck:
    pattern = re.compile(rf"(?<![\w%\\.]){old}(?!\d)")
    return seed.having({value: pattern.sub(str(new), value.text) for value in seed.originals})


def _varies_number(check: DerivedCheck) -> bool:
    return any(value.is_number and text != value.text for value, text in check.copy.values.items())


def _expecting(trial: _Trial) -> Iterator[DerivedCheck]:
    """The copy, with values that the failure message prints in place of others that it prints.

    A message has what was expected next to what was found, in either order.
    """
    check = trial.check
    message = next((r.message for r in trial.results if r.outcome is Outcome.FAILED), "")
    message = _UNQUOTED.sub(_quoted, message)
    printed = [
        (found[found.lastindex or 0], bool(found[1])) for found in _PRINTED.finditer(message)
    ]
    written = [(text, v.is_number) for text, v in zip(check.texts, check.originals, strict=True)]
    seen = {check.texts, tuple(value.text for value in check.originals)}
    for length in range(min(len(written), len(printed) // 2), 0, -1):
        for at in range(len(written) - length, -1, -1):
            for other in _beside(printed, written[at : at + length]):
                mended = check.having(dict(zip(check.originals[at:], other, strict=False)))
                if mended.texts not in seen and len(seen) < 4:
                    seen.add(mended.texts)
                    yield mended


def _quoted(values: re.Match[str]) -> str:
    texts = [text for text in values.groups() if text is not None]
    if values[0].startswith("expected:<"):  # JUnit 4 puts brackets around where they differ.
        texts = [re.sub(r"\[(.*)\]", r"\1", text) for text in texts]
    return " ".join(text if re.fullmatch(r"[-\d.]+", text) else f'"{text}"' for text in texts)


def _beside(printed: list[tuple[str, bool]], wanted: list[tuple[str, bool]]) -> Iterator[list[str]]:
    """The runs of values of the same kinds just before or after each place that has `wanted`."""
    length = len(wanted)
    for at in (at for at in range(len(printed)) if printed[at : at + length] == wanted):
        for other in (printed[max(at - length, 0) : at], printed[at + length : at + 2 * length]):
            is_plain = all(re.fullmatch(r"""[^"'`\\\n]*""", text) for text, _ in other)
            if is_plain and [kind for _, kind in other] == [kind for _, kind in wanted]:
                yield [text for text, _ in other]
