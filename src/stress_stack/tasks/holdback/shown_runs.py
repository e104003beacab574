"""Running the checks that are shown, and holding back those that add nothing to them."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from stress_stack.domain.files import Role
from stress_stack.domain.runner_protocol import Outcome, RunReport, RunRequest, without_parameters
from stress_stack.domain.symbols import TestPart
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.store.trees import Tree
from stress_stack.syntax.protocol import InlinePart
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.holdback.cases import TestCase
from stress_stack.tasks.holdback.cover import Traits
from stress_stack.tasks.holdback.split import CheckSplit, shown_tests, with_tests_of
from stress_stack.tasks.observe import Observations, request_for_files, traced, with_short_timeout
from stress_stack.tasks.prepare import PreparedTask


@dataclass(frozen=True)
class ShownRuns:
    """The runs of one task's tests, as each split would show them."""

    task: PreparedTask
    seen: Observations
    runs: Runs

    def tree(self, split: CheckSplit) -> Tree:
        return shown_tests(self.task, self.seen.reference, split)

    def documented_example(self, case: TestCase) -> InlinePart | None:
        line = self.seen.reference.by_id[case.ids[0]].line
        return self.task.split.example(self.task.solution, case.path, line)

    def on_reference(self, split: CheckSplit, name: str = "shown-reference") -> RunReport:
        tests = self.tree(split)
        request = traced(self.task, self.request(split, tests))
        return self.runs.tests(name, with_tests_of(self.task, tests), request)

    def on_input(self, split: CheckSplit, name: str = "shown-input") -> RunReport:
        tests = self.tree(split)
        request = with_short_timeout(self.request(split, tests), self.seen)
        tree = replace(self.task, solution=tests).unsolved
        return self.runs.tests(name, tree, request, wrong_code=True)

    def request(self, split: CheckSplit, tests: Tree) -> RunRequest:
        """By file, since taking a row out of a table may change the ids of the rows after it."""
        paths = sorted({case.path for case in split.shown if case.path in tests})
        return replace(request_for_files(self.task, self.task.suite, paths), watched=(), named=())

    def broken(self, split: CheckSplit, report: RunReport) -> list[TestCase]:
        """The shown cases that no longer pass on the reference, once the others are taken out."""
        passing = self.seen.reference.having(Outcome.PASSED)
        unloaded = {error.path for error in report.load_errors}
        unloaded -= {error.path for error in self.seen.reference.load_errors}
        return [
            case
            for case in split.shown
            if passing.issuperset(case.ids)
            and (case.path in unloaded or not _all_pass(case, report))
        ]


def trim(
    shown: ShownRuns,
    split: CheckSplit,
    traits: Traits,
    rounds: int,
    only_repeats: bool,
) -> CheckSplit:
    """Hold back checks of the shown cases, for as long as what is left runs the same lines.

    Each round tries one set of checks in every case at once. A set that is missed is halved.
    """
    # Without coverage, nothing shows that a check of another shape asks for nothing new.
    only_repeats |= shown.seen.coverage is None
    queues = {
        case: deque(_sets_to_try(shown, split, case, traits, only_repeats)) for case in split.shown
    }
    kept = _kept_ids(shown.seen)
    for _ in range(rounds):
        trial = {case: queue.popleft() for case, queue in queues.items() if queue}
        if not trial:
            break
        held = {case: {*split.trimmed.get(case, ()), *parts} for case, parts in trial.items()}
        report = shown.on_reference(split.trimming(held), "shown-trial")
        ran = traits.lines_run(CoverageMap(report), report.by_id.keys() - kept)
        broken = shown.broken(split, report)
        for case, parts in trial.items():
            if case not in broken and traits.lines_run(shown.seen.coverage, case.ids) <= ran:
                split = split.trimming({case: held[case]})
            elif half := len(parts) // 2:
                queues[case].extendleft((parts[:half], parts[half:]))
    return split


def failing_part(
    seen: Observations, case: TestCase, lines: Mapping[str, int] | None = None
) -> TestPart | None:
    """The check at which a case fails: on the input, or else where `lines` say."""
    if lines is None:
        results = (seen.input.by_id.get(test) for test in case.ids)
        lines = {result.id: result.failure_line for result in results if result}
    failures = {lines[test] for test in case.ids if test in lines}
    return next((part for part in case.parts if not failures.isdisjoint(part.lines)), None)


def with_shown_tests(task: PreparedTask, tests: Tree, unloadable: set[str]) -> Tree:
    """The input, with the test files and settings of `tests` that can load on it."""
    edits = {}
    for path in set(task.input.differences(tests)) - unloadable:
        role, inline = task.layout.role(path), task.language.inline
        if role in (Role.TEST, Role.RUNNER):
            edits[path] = tests.get(path)
        elif role is Role.SOURCE and inline and path in task.input and path in tests:
            edits[path] = inline.graft(task.input[path], tests[path])
    entries = {
        p: tests.entries[p] if text == tests.get(p) and text is not None else text
        for p, text in edits.items()
    }
    return task.input.edit(entries)


def _all_pass(case: TestCase, report: RunReport) -> bool:
    if case.row or case.files:  # Its id may have changed, so go by all the tests of its table.
        names = {without_parameters(test) for test in case.ids}
        own = [r for r in report.results if without_parameters(r.id) in names]
        return all(result.outcome in (Outcome.PASSED, Outcome.SKIPPED) for result in own)
    outcomes = {report.outcome(test) for test in case.ids}
    return Outcome.PASSED in outcomes and outcomes <= {Outcome.PASSED, Outcome.ABSENT}


def _kept_ids(seen: Observations) -> set[str]:
    """Those of whole tests that pass on the input, and so show nothing of what is wanted."""
    return {test for test in seen.input.having(Outcome.PASSED) if "[" not in test}


def _sets_to_try(
    shown: ShownRuns, split: CheckSplit, case: TestCase, traits: Traits, only_repeats: bool
) -> Iterator[list[TestPart]]:
    """First the checks that differ from an earlier one only in their values, and then the rest."""
    parts = split.shown_parts(case)
    if not case.is_target or len(parts) < 2:
        return
    needed, told = [failing_part(shown.seen, case) or parts[0]], set[str]()
    for part in (*needed, *parts):
        if not (words := traits.words_of(case, part)) <= told:
            needed.append(part)
            told |= words
    shapes = {part.shape for part in needed}
    repeats, others = list[TestPart](), list[TestPart]()
    for part in (part for part in parts if part not in needed):
        (repeats if part.shape in shapes else others).append(part)
        shapes.add(part.shape)
    yield from filter(None, [repeats, [] if only_repeats else others])
