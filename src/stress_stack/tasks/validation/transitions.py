"""The gates that compare the two trees: fail_before, pass_after, deterministic, no_regression."""

from contextlib import suppress
from dataclasses import replace

from stress_stack.domain.prose import counted, listed
from stress_stack.domain.testing import Outcome, RunReport, RunRequest
from stress_stack.environment.container import ELSEWHERE, repeated
from stress_stack.knowledge.coverage import CoverageMap
from stress_stack.tasks.validation.sharing import verify_elsewhere, verify_targets
from stress_stack.tasks.validation.trial import Trial, first_problem
from stress_stack.tasks.validation.verdict import (
    DOES_NOT_RUN,
    Gate,
    GateResult,
    Rejected,
    not_applicable,
    passed,
)

_VARIES = "its result varies from run to run"
_WORTH_SKIPPING = 100
_BROKEN = (Outcome.FAILED, Outcome.UNBUILT, Outcome.ERRORED, Outcome.CRASHED, Outcome.TIMED_OUT)


def screen(trial: Trial) -> None:
    """Try the few tests that matter most on the input, before the whole suite is paid for."""
    if not trial.fix.files:
        raise Rejected(Gate.FAIL_BEFORE, "the input already holds the whole change")
    if trial.covering:
        trial.after = after = trial.run("pass_after", trial.solution, trial.suite)
        trial.claim_test_data(after)
        request, changed = trial.only(trial.covering), []
    else:
        paths = trial.split.changed_tests(trial.input, trial.solution)
        changed = [path for path in paths if path in trial.solution]
        request, after = _trace(trial, changed)
        if trial.covering and len(after.results) - len(trial.covering) >= _WORTH_SKIPPING:
            with suppress(Rejected):  # coverage misses some, such as those that start a program
                covering = replace(request, tests=tuple(sorted(trial.covering)))
                return _screen_input(trial, covering, after, changed)
    return _screen_input(trial, request, after, changed)


def _screen_input(trial: Trial, request: RunRequest, after: RunReport, changed: list[str]) -> None:
    request = trial.impatient(repeated(request, 1), after)
    trial.screened = before = trial.run("screen-input", trial.unsolved, request, attempt=1)
    unloadable = {e.path for e in before.load_errors} - {e.path for e in after.load_errors}
    if unloadable.intersection(changed):
        raise Rejected(Gate.FAIL_BEFORE, "its tests can't load on the input", first_problem(before))
    trial.targets = _find_targets(trial, before, after, set(request.tests or after.by_id))


def _trace(trial: Trial, changed: list[str]) -> tuple[RunRequest, RunReport]:
    """Run the changed tests on the reference, and learn which of them cover the fix."""
    requests = [trial.suite]
    if changed and all(path.endswith(trial.language.suffixes) for path in changed):
        requests.insert(0, replace(trial.suite, paths=tuple(changed)))
    for request in requests:
        traced = replace(request, cover=trial.fix.paths)
        after = trial.run("screen-reference", trial.solution, traced)
        if after.results or after.load_errors:  # else it changed only the tests' helpers
            break
    if not after.having(Outcome.PASSED):
        raise Rejected(Gate.PASS_AFTER, DOES_NOT_RUN, first_problem(after, after.by_id))
    trial.claim_test_data(after)
    trial.coverage = CoverageMap(after)
    for file in trial.fix.files:
        lines = [n for symbol in file.functions for n in range(symbol.body_start, symbol.end + 1)]
        trial.covering |= trial.coverage.tests(file.path, lines) - {""}
    return request, after


def run_reference(trial: Trial) -> None:
    trial.after = trial.run("pass_after", trial.solution, trial.suite)
    trial.claim_test_data(trial.after)


def fail_before(trial: Trial) -> GateResult:
    after = trial.after
    request = trial.impatient(trial.suite, after)
    trial.before = before = trial.run("fail_before", trial.unsolved, request)
    trial.targets = _find_targets(trial, before, after, set(after.by_id))
    restored = trial.restored(after)
    trial.kept = before.having(Outcome.PASSED) & after.having(Outcome.PASSED) & restored
    trial.doubts = (before.having(Outcome.PASSED) & trial.restored(before)) - trial.kept
    for test, result in after.by_id.items():
        if test not in restored:
            trial.aside[test] = "it lives outside the test files, where a solver could edit it"
        elif result.outcome in _BROKEN and test not in trial.doubts:
            trial.aside[test] = "it fails on the reference too"
        elif result.outcome is Outcome.PASSED and test not in trial.targets | trial.kept:
            trial.aside[test] = f"on the input it is {before.outcome(test)}, not failed or passed"
    return passed("each target test runs on the input, and fails on behaviour")


def pass_after(trial: Trial) -> GateResult:
    """Targets are found by passing in the whole suite. They must also pass on their own."""
    alone = verify_targets(trial) or trial.run(
        "pass_after-alone", trial.solution, trial.only(trial.targets)
    )
    dependent = trial.targets - alone.having(Outcome.PASSED)
    trial.set_aside(dependent, Gate.PASS_AFTER, "it does not pass without the other tests")
    return passed("each target test passes on the reference, in the suite and without it")


def deterministic(trial: Trial) -> GateResult:
    repeats = trial.strictness.repeats
    count = trial.set_aside(trial.unsteady, Gate.DETERMINISTIC, _VARIES)
    focus = trial.only(trial.targets | trial.covering | trial.doubts)
    # The base tree's repeats are shared by all that start from it, so there they can be whole.
    reference = trial.suite if trial.change.covering else focus
    for attempt in range(1, repeats):
        again = trial.screened if attempt == 1 else None
        if again is None or not again.by_id.keys() >= set(focus.tests or ()):
            request = trial.impatient(repeated(focus, attempt), trial.after)
            name = f"deterministic-input-{attempt + 1}"
            again = trial.run(name, trial.unsolved, request, attempt=attempt)
        differing = _differing(trial.before, again, focus)
        count += trial.set_aside(differing, Gate.DETERMINISTIC, _VARIES)
    for attempt in range(1, repeats - 1):
        name, request = f"deterministic-reference-{attempt + 1}", repeated(reference, attempt)
        again = trial.run(name, trial.solution, request, attempt=attempt)
        trial.unsteady |= _differing(trial.after, again, request)
        count += trial.set_aside(trial.unsteady, Gate.DETERMINISTIC, _VARIES)
    if not verify_elsewhere(trial):
        request = replace(trial.suite, conditions=ELSEWHERE)
        elsewhere = trial.run("deterministic-elsewhere", trial.solution, request)
        trial.unsteady |= _differing(trial.after, elsewhere, request)
    why = "its id or result varies with the date, the time zone or the run"
    count += trial.set_aside(trial.unsteady, Gate.DETERMINISTIC, why)
    if repeats == 1:
        return not_applicable("stages.validate.repeats is 1")
    aside = f"; {counted(count, 'unsteady test')} set aside" if count else ""
    return passed(f"{repeats} runs agree on each tree, one of them at another date and zone{aside}")


def no_regression(trial: Trial) -> GateResult:
    if trial.doubts:
        detail = f"{listed(sorted(trial.doubts))}. {first_problem(trial.after, trial.doubts)}"
        raise Rejected(Gate.NO_REGRESSION, "the reference breaks a test that passed before", detail)
    if not trial.kept:
        return not_applicable("no test passes on the input")
    return passed("every test that steadily passes on the input passes on the reference")


def _differing(first: RunReport, again: RunReport, request: RunRequest) -> set[str]:
    tests = first.by_id if request.tests is None else request.tests
    return {test for test in tests if again.outcome(test) is not first.outcome(test)}


def _find_targets(trial: Trial, before: RunReport, after: RunReport, tried: set[str]) -> set[str]:
    passing = after.having(Outcome.PASSED) & trial.restored(after) & tried
    if targets := passing & before.having(Outcome.FAILED):
        return targets
    if not passing:
        raise Rejected(Gate.PASS_AFTER, DOES_NOT_RUN, first_problem(after, tried))
    if any(not error.path for error in before.load_errors):
        raise Rejected(Gate.FAIL_BEFORE, "the input breaks the test runner", first_problem(before))
    if unrun := passing - before.having(Outcome.PASSED):
        reason = "its tests can't run on the input, so none fails on behaviour"
        raise Rejected(Gate.FAIL_BEFORE, reason, first_problem(before, unrun))
    failing = {test for test in tried if after.outcome(test) in _BROKEN}
    if failing or (after.load_errors and not trial.change.covering):
        raise Rejected(Gate.PASS_AFTER, DOES_NOT_RUN, first_problem(after, failing))
    raise Rejected(Gate.FAIL_BEFORE, "nothing fails before: its tests already pass on the input")
