"""Observing a prepared task: the test runs that every gate reads, and the requests for more."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from stress_stack.domain.runner_protocol import RunReport, RunRequest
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
    """The lines of the fix that each of the screen's tests ran, if they were traced."""
    input_repeat: RunReport | None = None
    """The screen's run of the input, which can serve as the first repeat."""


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
    traced = task.fix.paths if task.language.runner.covers_each_test else ()
    for request in requests:
        report = runs.tests("screen-reference", task.solution, replace(request, cover=traced))
        if report.results or report.load_errors:  # Otherwise only the tests' helpers changed.
            break
    covering = set(task.change.covering)
    coverage = CoverageMap(report) if traced else None
    if coverage:
        for file in task.fix.files:
            bodies = [n for f in file.functions for n in range(f.body_start, f.end + 1)]
            covering |= coverage.tests(file.path, bodies) - {""}
    seen = Observations(report, covering=frozenset(covering), coverage=coverage)
    return task.with_test_data(report), seen, request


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
