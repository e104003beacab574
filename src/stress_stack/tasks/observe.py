"""Observing a prepared task: the test runs that every gate reads, and the requests for more."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stress_stack.domain.runner_protocol import Outcome, RunReport, RunRequest
from stress_stack.domain.symbols import Symbol
from stress_stack.environment.container import repeated
from stress_stack.environment.run_tests import timeout_after
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate


@dataclass(frozen=True)
class Observations:
    """How the tests did on each tree.

    The screen runs only the tests that matter most. `observe_reference` and `observe_input` then
    replace its reports with those of the whole suite.
    """

    reference: RunReport
    input: RunReport = field(default_factory=RunReport)
    """Of the input with the verifier's files in place."""
    covering: frozenset[str] = frozenset()
    """The tests that are known to run the functions which the fix changes."""
    coverage: CoverageMap | None = None
    """The lines of the fix that each traced test ran on the reference."""
    calls: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The calls into the fix that each of them made, if the test runner can record those."""
    input_repeat: RunReport | None = None
    """The screen's run of the input, which can serve as the first repeat."""

    @property
    def selectable(self) -> set[str]:
        """The tests that pass on the reference, and have the same id on the input.

        An id with the time or a random value in it would name no test in the next run.
        """
        return self.reference.having(Outcome.PASSED) & self.input.by_id.keys()


def observe_reference(
    task: PreparedTask, seen: Observations, runs: Runs
) -> tuple[PreparedTask, Observations]:
    """Run the whole suite on the reference. That may show more of the task's files as test data."""
    report = runs.tests(Gate.PASS_AFTER, task.solution, task.suite)
    updated = task.with_test_data(report)
    is_same_input = updated.unsolved.digest == task.unsolved.digest
    repeat = seen.input_repeat if is_same_input else None
    return updated, replace(seen, reference=report, input_repeat=repeat)


def observe_input(task: PreparedTask, seen: Observations, runs: Runs) -> Observations:
    """Run the whole suite on the input."""
    request = with_short_timeout(task.suite, seen)
    report = runs.tests(Gate.FAIL_BEFORE, task.unsolved, request, wrong_code=True)
    return replace(seen, input=report)


def trace_changed_tests(
    task: PreparedTask, changed: Sequence[str], runs: Runs
) -> tuple[PreparedTask, Observations, RunRequest]:
    """Run the test files `changed` on the reference, and learn which tests cover the fix.

    The request that is returned runs the same tests without tracing.
    """
    requests = [task.suite]
    if changed and all(path.endswith(task.language.suffixes) for path in changed):
        requests.insert(0, request_for_files(task, task.suite, changed))
    for request in requests:
        report = runs.tests("screen-reference", task.solution, traced(task, request))
        if report.results or report.load_errors:  # Otherwise only the tests' helpers changed.
            break
    seen = Observations(report, covering=frozenset(task.change.covering))
    return task.with_test_data(report), _with_trace(task, seen, report), request


def trace_fix(task: PreparedTask, seen: Observations, runs: Runs) -> Observations:
    """Trace the tests that the screen did not, unless it saw every changed function run."""
    if not task.language.runner.covers_each_test:
        return seen
    if seen.coverage is None:
        request = request_for_tests(task, seen, seen.covering)
    elif all(_callers(seen.coverage, function) for function in task.fix.functions):
        return seen
    else:
        request = task.suite
    return _with_trace(task, seen, runs.tests("trace", task.solution, traced(task, request)))


def traced(task: PreparedTask, request: RunRequest) -> RunRequest:
    """The request, with all that the test runner can record of how each test runs the fix."""
    runner, functions = task.language.runner, task.fix.functions
    recorded = tuple((f.path, f.shown_name) for f in functions) if runner.records_calls else ()
    cover = task.fix.paths if runner.covers_each_test else ()
    return replace(request, cover=cover, recorded=recorded)


def _with_trace(task: PreparedTask, seen: Observations, report: RunReport) -> Observations:
    if not task.language.runner.covers_each_test:
        return seen
    coverage = CoverageMap(report)
    callers = {test for function in task.fix.functions for test in _callers(coverage, function)}
    covering = seen.covering | (callers - {""})
    return replace(seen, covering=covering, coverage=coverage, calls=report.calls)


def _callers(coverage: CoverageMap, function: Symbol) -> set[str]:
    return coverage.tests(function.path, range(function.body_start, function.end + 1))


def try_on_input(
    task: PreparedTask, seen: Observations, request: RunRequest, runs: Runs
) -> Observations:
    """Run the screen's tests on the input, under the conditions of the first repeat."""
    request = with_short_timeout(repeated(request, 1), seen)
    report = runs.tests("screen-input", task.unsolved, request, attempt=1, wrong_code=True)
    return replace(seen, input=report, input_repeat=report)


def request_for_tests(task: PreparedTask, seen: Observations, tests: Collection[str]) -> RunRequest:
    """For these tests alone, or for the whole suite if the test runner can't select tests."""
    request = replace(task.suite, watched=())
    if not task.language.runner.selects_tests:
        return request
    known = seen.reference.by_id
    if tests and all(test in known for test in tests):
        request = replace(request, paths=tuple(sorted({known[test].path for test in tests})))
    return replace(request, tests=tuple(sorted(tests)))


def request_for_files(task: PreparedTask, suite: RunRequest, paths: Iterable[str]) -> RunRequest:
    """For the tests in these files, or for the whole suite if the test runner can't select."""
    return replace(suite, paths=tuple(paths)) if task.language.runner.selects_tests else suite


def request_to_fail_fast(
    task: PreparedTask, seen: Observations, tests: Collection[str]
) -> RunRequest:
    """For code that is expected to fail: it stops at the first of these tests that does."""
    request = with_short_timeout(request_for_tests(task, seen, tests), seen)
    return replace(request, required=tuple(sorted(tests)), fail_fast=True)


def with_short_timeout(request: RunRequest, seen: Observations) -> RunRequest:
    """For code that may loop for ever: allow a test a few times what the reference needed."""
    seconds = timeout_after(seen.reference)
    return replace(request, test_timeout=min(seconds, request.test_timeout or seconds))
