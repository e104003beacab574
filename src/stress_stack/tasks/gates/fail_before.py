"""The fail_before gate: some tests fail on the input, on behaviour, and pass on the reference.

Its screen asks the same of the few tests that matter most, before the whole suite is paid for.
The merge gate uses that screen too.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from stress_stack.domain.runner_protocol import Outcome, RunReport, RunRequest
from stress_stack.store.patches import changed_lines
from stress_stack.tasks.gates.results import (
    DoesNotRun,
    GatePass,
    LacksPackage,
    Rejected,
    RequiredTests,
    first_problem,
    passed,
)
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.observe import (
    Observations,
    observe_reference,
    request_for_tests,
    trace_changed_tests,
    try_on_input,
)
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate

_GATE = Gate.FAIL_BEFORE
_BROKEN = (Outcome.FAILED, Outcome.UNBUILT, Outcome.ERRORED, Outcome.CRASHED, Outcome.TIMED_OUT)
# Trying the covering tests first may cost an extra run, so it must skip at least this many.
_WORTH_SKIPPING = 100
_MOST_BROKEN = 0.5
_MISSING_PACKAGE = re.compile(
    r"No module named|no required module|[Cc]annot find (?:module|package)|missing go\.sum"
    r"|error: package \S+ does not exist"
)


@dataclass(frozen=True)
class TreeNames:
    """What a rejection calls the two trees."""

    input: str
    reference: str


_OF_A_TASK = TreeNames("the input", "the reference")


@dataclass(frozen=True)
class ScreenResult:
    task: PreparedTask
    """With the test data that the screen's run has shown."""
    seen: Observations
    targets: frozenset[str]
    """Those among the tests that were tried. The whole suite may have more."""


def fail_before(task: PreparedTask, seen: Observations) -> GatePass:
    """Sort the whole suite into targets, tests to keep, regressions and tests that don't count."""
    before, after = seen.input, seen.reference
    targets = _find_targets(task, seen, after.by_id, _OF_A_TASK)
    restored = task.restored_tests(after)
    kept = restored & before.having(Outcome.PASSED) & after.having(Outcome.PASSED)
    regressions = (task.restored_tests(before) & before.having(Outcome.PASSED)) - kept
    aside = {}
    for test, result in after.by_id.items():
        if test not in restored:
            aside[test] = "it lives outside the test files, where a solver could edit it"
        elif result.outcome in _BROKEN and test not in regressions:
            aside[test] = "it fails on the reference too"
        elif result.outcome is Outcome.PASSED and test not in targets and test not in kept:
            aside[test] = f"on the input it is {before.outcome(test)}, not failed or passed"
    result_text = "each target test runs on the input, and fails on behaviour"
    return GatePass(passed(result_text), RequiredTests(targets, kept, regressions, aside))


def screen(task: PreparedTask, runs: Runs, names: TreeNames = _OF_A_TASK) -> ScreenResult:
    if not task.fix.files:
        raise Rejected(_GATE, f"{names.input} already holds the whole change")
    if task.policy.shares_base_tree:
        return _screen_covering_tests(task, runs, names)
    return _screen_changed_tests(task, runs, names)


def screen_dependencies(seen: Observations) -> None:
    """A solver must be able to run all of the input's tests, and not only those of the task."""
    report = seen.reference
    unbuilt = (result.message for result in report.results if result.outcome is Outcome.UNBUILT)
    for message in (*(error.message for error in report.load_errors), *unbuilt):
        if _MISSING_PACKAGE.search(message):
            reason = "some of its tests need a package that this environment lacks"
            raise LacksPackage(Gate.PASS_AFTER, reason, " ".join(message.split())[:300])


def _screen_covering_tests(task: PreparedTask, runs: Runs, names: TreeNames) -> ScreenResult:
    """The whole suite's run on the base tree is shared, so it costs this candidate nothing."""
    covering = frozenset(task.change.covering)
    task, seen = observe_reference(task, Observations(RunReport(), covering=covering), runs)
    request = request_for_tests(task, seen, covering) if covering else task.suite
    return _screen_input(task, seen, request, (), runs, names)


def _screen_changed_tests(task: PreparedTask, runs: Runs, names: TreeNames) -> ScreenResult:
    paths = task.split.changed_tests(task.input, task.solution)
    changed = [path for path in paths if path in task.solution]
    task, seen, request = trace_changed_tests(task, changed, runs)
    if not seen.reference.having(Outcome.PASSED):
        raise _does_not_run(seen.reference, seen.reference.by_id, names)
    _check_its_own_tests_pass(task, seen, names)
    skipped = len(seen.reference.results) - len(seen.covering)
    if seen.covering and skipped >= _WORTH_SKIPPING and task.language.runner.selects_tests:
        # Coverage misses some tests, such as those that start a program, so this can't reject.
        with suppress(Rejected):
            covering = replace(request, tests=tuple(sorted(seen.covering)))
            return _screen_input(task, seen, covering, changed, runs, names)
    return _screen_input(task, seen, request, changed, runs, names)


def _check_its_own_tests_pass(task: PreparedTask, seen: Observations, names: TreeNames) -> None:
    """If most tests that a commit wrote for its code fail here, the rest check too little."""
    results = [seen.reference.by_id[test] for test in seen.covering if test in seen.reference.by_id]
    paths = {result.path for result in results if result.path in task.solution}
    added = {path: changed_lines(task.input, task.solution, path).added for path in paths}
    own = [result for result in results if result.line in added.get(result.path, ())]
    broken = [result.id for result in own if result.outcome in _BROKEN]
    if len(broken) > _MOST_BROKEN * len(own):
        raise _does_not_run(seen.reference, broken, names)


def _screen_input(
    task: PreparedTask,
    seen: Observations,
    request: RunRequest,
    changed: Sequence[str],
    runs: Runs,
    names: TreeNames,
) -> ScreenResult:
    seen = try_on_input(task, seen, request, runs)
    unloaded = {error.path for error in seen.input.load_errors}
    unloaded -= {error.path for error in seen.reference.load_errors}
    if unloaded.intersection(changed) and not task.policy.allows_untested_parts:
        raise Rejected(_GATE, f"its tests can't load on {names.input}", first_problem(seen.input))
    tried = request.tests or seen.reference.by_id
    return ScreenResult(task, seen, _find_targets(task, seen, tried, names))


def _find_targets(
    task: PreparedTask, seen: Observations, tried: Collection[str], names: TreeNames
) -> frozenset[str]:
    """With none, the rejection says as exactly as it can why there is none."""
    before, after = seen.input, seen.reference
    passing = task.restored_tests(after).intersection(after.having(Outcome.PASSED), tried)
    if targets := passing & before.having(Outcome.FAILED):
        return targets
    if not passing:
        raise _does_not_run(after, tried, names)
    if any(not error.path for error in before.load_errors):
        raise Rejected(_GATE, f"{names.input} breaks the test runner", first_problem(before))
    if unrun := passing - before.having(Outcome.PASSED):
        reason = f"its tests can't run on {names.input}, so none fails on behaviour"
        raise Rejected(_GATE, reason, first_problem(before, unrun))
    failing = {test for test in tried if after.outcome(test) in _BROKEN}
    # A file that the base tree can't load says nothing about a candidate that is cut from it.
    if failing or (after.load_errors and not task.policy.shares_base_tree):
        raise _does_not_run(after, failing, names)
    raise Rejected(_GATE, f"nothing fails before: its tests already pass on {names.input}")


def _does_not_run(reference: RunReport, tests: Collection[str], names: TreeNames) -> DoesNotRun:
    reason = f"its tests do not pass on {names.reference}, in this environment"
    return DoesNotRun(Gate.PASS_AFTER, reason, first_problem(reference, tests))
