"""The fix's arbitrary choices: which of them the held-back checks demand, found by varying each.

A choice that they demand is told in the statement, or a check that demands it is shown.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from stress_stack.domain.runner_protocol import Outcome, without_parameters
from stress_stack.domain.symbols import Choice, ChoiceKind, Mutant
from stress_stack.domain.text import decode
from stress_stack.environment.mutant_batches import UnreliableError, Variant
from stress_stack.store.patches import changed_lines
from stress_stack.store.trees import Tree
from stress_stack.syntax.choices import other_number, reworded
from stress_stack.tasks.gates.results import Rejected
from stress_stack.tasks.gates.sandbox_runs import VariantRun
from stress_stack.tasks.holdback.cases import TestCase
from stress_stack.tasks.holdback.shown_runs import ShownRuns, failing_part
from stress_stack.tasks.holdback.split import CheckSplit, text_of, with_tests_of
from stress_stack.tasks.observe import Observations, request_to_fail_fast
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate

_MOST_EXPERIMENTS = 16
_MOST_RULES = 6
_MOST_CONDITIONS = 8
_STATED_KINDS = (ChoiceKind.MESSAGE, ChoiceKind.ERROR)
_VALUES_BY_DOUBT = (ChoiceKind.NUMBER, ChoiceKind.TEXT, ChoiceKind.ORDER)
_DATA_VALUE = re.compile(rb"""(?<=")[^"\\\n]+(?="\s*[,\]}\n])|(?<![\w."])\d+(?:\.\d+)?(?![\w."])""")
_DATA_KEY = re.compile(r"[^\W\d][\w-]*")


@dataclass(frozen=True)
class Experiments:
    split: CheckSplit
    """With a check shown for each choice that only held-back ones demanded."""
    demanded: tuple[Choice, ...]
    """Those that the statement should tell."""
    unnoticed: tuple[Variant, ...]
    """The variations that no shown check notices. A derived check must not notice them either."""
    count: int


def choices_of(task: PreparedTask) -> list[Choice]:
    """Not those that the change only moves, since the input has them."""
    found: list[Choice] = []
    for file in task.fix.files:
        syntax = task.language.syntax
        had = {(c.kind, c.value) for c in syntax.choices(file.path, file.old_code, file.removed)}
        new = syntax.choices(file.path, file.after, file.added)
        found += [choice for choice in new if (choice.kind, choice.value) not in had]
    return [*found, *(choice for path in task.data_files for choice in _in_data(task, path))]


def try_choices(shown: ShownRuns, split: CheckSplit, choices: Sequence[Choice]) -> Experiments:
    task, seen = shown.task, shown.seen
    held = [case for case in split.cases if case in split.hidden or case in split.trimmed]
    reached = [choice for choice in choices if _may_reach(task, seen, choice, split.cases)]
    spelt = "\n".join(text_of(task, case) for case in held)
    demanded = [choice for choice in reached if _is_spelt_in(choice, spelt)]
    visible = "\n".join(text_of(task, case) for case in split.shown if case not in split.trimmed)
    doubtful = [c for c in reached if c.kind not in _STATED_KINDS and not _is_spelt_in(c, visible)]
    groups = _experiments(shown, split, held, doubtful)
    variants = [_variant(task, group) for group in groups]

    tests = shown.tree(split)
    on_shown = Observations(shown.on_reference(split))
    passing = _steadily_named(on_shown.reference.having(Outcome.PASSED), seen, split)
    passing = _reaching(passing, seen) if seen.coverage else passing
    # A test runner that can't select ran the other files too, and one may have a flaky test.
    paths = {case.path for case in split.shown}
    if not task.language.runner.selects_tests:
        passing = {test for test in passing if on_shown.reference.by_id[test].path in paths}
    first = _run(shown, with_tests_of(task, tests), on_shown, passing, variants, fail_fast=True)
    noticed = [group for group, run in zip(groups, first, strict=False) if _noticed(run)]
    demanded += [choice for group in noticed if len(group) == 1 for choice in group]
    left = [(g, v) for g, v, run in zip(groups, variants, first, strict=False) if run.accepted]

    # A message or an exception type can be told, so one run says whether any needs to be.
    stated = [
        choice for choice in reached if choice.kind in _STATED_KINDS and choice not in demanded
    ]
    trials = [*left, *([(stated, _variant(task, stated))] if stated and held else [])]
    ids = {test for case in held for test in case.ids} & seen.selectable
    second = _run(shown, task.solution, seen, ids, [v for _, v in trials], fail_fast=False)
    unnoticed = [variant for _, variant in left]
    for (group, variant), run in zip(trials, second, strict=False):
        if _noticed(run):
            failing = [
                case for case in held if not run.failures.keys().isdisjoint(case.ids)
            ] or held
            demanded += [c for c in group if _may_reach(task, seen, c, failing)]
            if group is not stated:
                split = _showing_one(shown, split, failing, run, is_group=len(group) > 1)
                unnoticed.remove(variant)
    count = len(groups) + bool(stated)
    return Experiments(split, tuple(dict.fromkeys(demanded)), tuple(unnoticed), count)


def varied_wording(
    task: PreparedTask, choices: Sequence[Choice], told: Collection[Choice]
) -> list[Variant]:
    """The fix with every message and exception type changed, but for those that are told."""
    others = [choice for choice in choices if choice.kind in _STATED_KINDS and choice not in told]
    return [_variant(task, others)] if others else []


def _experiments(
    shown: ShownRuns, split: CheckSplit, held: Sequence[TestCase], choices: Sequence[Choice]
) -> list[list[Choice]]:
    """The choices to vary together in each run. Of each kind, the most doubtful get their own."""
    task, seen = shown.task, shown.seen
    shown_tests = {test for case in split.shown for test in case.ids}

    def is_only_shown(choice: Choice) -> bool:
        return not _may_reach(task, seen, choice, held)

    values = [choice for choice in choices if choice.kind in _VALUES_BY_DOUBT]
    values.sort(key=lambda choice: (is_only_shown(choice), _VALUES_BY_DOUBT.index(choice.kind)))
    rules = sorted((c for c in choices if c.kind is ChoiceKind.PRECEDENCE), key=is_only_shown)
    conditions = [c for c in choices if c.kind is ChoiceKind.CONDITION and not is_only_shown(c)]
    # The fewer shown tests run a line, the likelier it is that they leave one of its branches out.
    conditions.sort(key=lambda choice: len(shown_tests & (_callers(task, seen, choice) or set())))
    alone = (*values[:_MOST_EXPERIMENTS], *rules[:_MOST_RULES], *conditions[:_MOST_CONDITIONS])
    return [*([choice] for choice in alone), *filter(None, [values[_MOST_EXPERIMENTS:]])]


def _run(
    shown: ShownRuns,
    tree: Tree,
    seen: Observations,
    tests: Collection[str],
    variants: Sequence[Variant],
    fail_fast: bool,
) -> list[VariantRun]:
    if not tests or not variants:
        return []
    request = replace(
        request_to_fail_fast(shown.task, seen, tests), fail_fast=fail_fast, sources=()
    )
    with suppress(UnreliableError):
        return shown.runs.variants(Gate.FAIR, tree, [request], variants, len(variants), 0)
    raise Rejected(Gate.DETERMINISTIC, "the reference failed its tests when they were run again")


def _steadily_named(tests: set[str], seen: Observations, split: CheckSplit) -> set[str]:
    """Without those whose id is new in each run. Rows that were held back may rename the rest."""
    edited = (case for case in split.cases if case in split.hidden or case in split.trimmed)
    tables = {without_parameters(test) for case in edited for test in case.ids}
    names = {without_parameters(test) for test in seen.reference.by_id.keys() - seen.selectable}
    renamed = tables - names
    return {t for t in tests if t in seen.reference.by_id or without_parameters(t) in renamed}


def _reaching(passing: set[str], seen: Observations) -> set[str]:
    """Without the tests that are known not to run the fix."""
    return passing - (seen.input.having(Outcome.PASSED) - seen.covering) or passing


def _noticed(run: VariantRun) -> bool:
    """A variation that can't be built says nothing."""
    return any(outcome is not Outcome.UNBUILT for outcome in run.failures.values())


def _showing_one(
    shown: ShownRuns, split: CheckSplit, failing: list[TestCase], run: VariantRun, is_group: bool
) -> CheckSplit:
    """If several choices were varied at once, any of the failures may be another choice's."""
    still = [case for case in failing if case in split.hidden or case in split.trimmed]
    if is_group:
        return split.showing(still)
    if len(still) < len(failing):
        return split
    case = min(still, key=lambda case: (case in split.hidden, len(text_of(shown.task, case))))
    part = failing_part(shown.seen, case, run.failure_lines)
    if case in split.trimmed and part in split.trimmed[case]:
        return split.trimming({case: split.trimmed[case] - {part}})
    return split.showing([case])


def _may_reach(
    task: PreparedTask, seen: Observations, choice: Choice, cases: Collection[TestCase]
) -> bool:
    callers = _callers(task, seen, choice)
    return any(callers is None or not callers.isdisjoint(case.ids) for case in cases)


def _callers(task: PreparedTask, seen: Observations, choice: Choice) -> set[str] | None:
    """None if any test may depend on it, as on a choice that is outside every function."""
    path, line = choice.variation.path, choice.variation.line
    is_inside = any(f.path == path and f.body_start <= line <= f.end for f in task.fix.functions)
    if seen.coverage is None or not is_inside or not seen.covering:
        return None
    start = max((n for n in seen.coverage.statements(path) if n <= line), default=line)
    callers = set(seen.coverage.tests(path, range(start, line + 1)))
    return None if "" in callers else callers


def _is_spelt_in(choice: Choice, text: str) -> bool:
    if choice.kind is ChoiceKind.MESSAGE:
        return any(word in text for word in choice.words if len(word.split()) > 1)
    patterns = (rf"(?<![\w.]){re.escape(word)}(?!\w|\.\d)" for word in choice.words)
    is_telling = choice.kind is not ChoiceKind.TEXT or any(len(word) > 2 for word in choice.words)
    return is_telling and bool(choice.words) and all(re.search(p, text) for p in patterns)


def _variant(task: PreparedTask, choices: Sequence[Choice]) -> Variant:
    files: dict[str, bytes] = {}
    done: dict[str, int] = {}
    for change in sorted((choice.variation for choice in choices), key=lambda m: -m.start):
        if change.end <= done.get(change.path, change.end):
            files[change.path] = change.apply(files.get(change.path) or task.solution[change.path])
            done[change.path] = change.start
    return Variant.of(task.solution, files, f"Another choice: {choices[0].variation.description}")


def _in_data(task: PreparedTask, path: str) -> Iterator[Choice]:
    """The numbers and texts on the new lines of a data file. A key is only a word to find."""
    content, old = task.solution[path], task.input.get(path, b"")
    added = changed_lines(task.input, task.solution, path).added
    known, at = set(_DATA_KEY.findall(decode(old))), 0
    for number, line in enumerate(content.split(b"\n"), 1):
        keys = tuple(set(_DATA_KEY.findall(decode(line))) - known) if number in added else ()
        for found in _DATA_VALUE.finditer(line + b"\n") if number in added else ():
            text = decode(found[0])
            other = other_number(text) if text[0].isdigit() else reworded(text)
            kind = ChoiceKind.NUMBER if text[0].isdigit() else ChoiceKind.TEXT
            if other and not re.search(rb"(?<![\w.])%s(?![\w.])" % re.escape(found[0]), old):
                start, end = at + found.start(), at + found.end()
                variation = Mutant(path, number, f"`{text}` became `{other}`", start, end, other)
                yield Choice(kind, text, (text, *sorted(keys)), variation)
        at += len(line) + 1
