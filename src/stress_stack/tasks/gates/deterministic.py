"""The deterministic gate: repeats agree on each tree, one of them at another date and zone."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from stress_stack.domain.prose import counted
from stress_stack.domain.runner_protocol import RunReport, RunRequest
from stress_stack.environment.container import OTHER_CONDITIONS, repeated
from stress_stack.tasks.gates.results import (
    GatePass,
    Rejected,
    RequiredTests,
    not_applicable,
    passed,
)
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.gates.verifier_integrity import (
    Verifier,
    VerifierRun,
    source_readers,
    try_verifier,
)
from stress_stack.tasks.observe import Observations, request_for_tests, with_short_timeout
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate

_GATE = Gate.DETERMINISTIC
_ELSEWHERE = "deterministic-elsewhere"
VARIES = "its result varies from run to run"
_VARIES_ELSEWHERE = "its id or result varies with the date, the time zone or the run"


@dataclass(frozen=True)
class DeterministicPass(GatePass):
    unsteady: frozenset[str]
    """The tests that vary on the reference, those that were already known included."""
    elsewhere_run: VerifierRun | None
    """The verifier's run at another date and zone, if one was made for verifier_integrity too."""


def deterministic(
    task: PreparedTask,
    seen: Observations,
    tests: RequiredTests,
    runs: Runs,
    repeats: int,
    unsteady: frozenset[str],
) -> DeterministicPass:
    """`unsteady` are the tests that are already known to vary."""
    steady = tests.set_aside(unsteady, _GATE, VARIES)
    focus = request_for_tests(task, seen, steady.targets | seen.covering | steady.regressions)
    for attempt in range(1, repeats):
        again = _repeat_on_input(task, seen, focus, attempt, runs)
        flaky = seen.input.flaky(again, _asked(seen.input, focus))
        steady = steady.set_aside(flaky, _GATE, VARIES)

    # The base tree's repeats are shared by all its candidates, so there they can be whole.
    scope = task.suite if task.policy.shares_base_tree else focus
    for attempt in range(1, repeats - 1):
        name, request = f"deterministic-reference-{attempt + 1}", repeated(scope, attempt)
        again = runs.tests(name, task.solution, request, attempt=attempt)
        unsteady |= seen.reference.flaky(again, _asked(seen.reference, request))
        steady = _without_unsteady(steady, unsteady, VARIES)

    shared = _verify_elsewhere(task, seen, steady, runs)
    if not (shared and shared.is_clean):
        request = replace(task.suite, conditions=OTHER_CONDITIONS)
        again = runs.tests(_ELSEWHERE, task.solution, request)
        unsteady |= seen.reference.differing(again, _asked(seen.reference, request))
        steady = _without_unsteady(steady, unsteady, _VARIES_ELSEWHERE)

    detail = f"{repeats} runs agree on each tree, one of them at another date and zone"
    if lost := steady.lost_since(tests):
        detail += f"; {counted(lost, 'unsteady test')} set aside"
    result = not_applicable("stages.validate.repeats is 1") if repeats == 1 else passed(detail)
    return DeterministicPass(result, steady, unsteady, shared)


def _repeat_on_input(
    task: PreparedTask, seen: Observations, focus: RunRequest, attempt: int, runs: Runs
) -> RunReport:
    screened = seen.input_repeat
    if attempt == 1 and screened and screened.by_id.keys() >= set(focus.tests or ()):
        return screened
    request = with_short_timeout(repeated(focus, attempt), seen)
    name = f"deterministic-input-{attempt + 1}"
    return runs.tests(name, task.unsolved, request, attempt=attempt, wrong_code=True)


def _verify_elsewhere(
    task: PreparedTask, seen: Observations, tests: RequiredTests, runs: Runs
) -> VerifierRun | None:
    """Make the run at another date with the verifier, where that could save a run.

    The base tree already has a run at another date. A regression is not among the verifier's
    tests, so only the whole suite could show that it varies.
    """
    if task.policy.shares_base_tree or tests.regressions:
        return None
    request = Verifier(tests.ids - source_readers(task, seen)).request(task, seen, tests)
    if not request.targets:
        return None
    return try_verifier(task, _ELSEWHERE, replace(request, conditions=OTHER_CONDITIONS), runs)


def _without_unsteady(tests: RequiredTests, unsteady: frozenset[str], why: str) -> RequiredTests:
    """Other candidates must learn of these tests even if this one is rejected for them."""
    try:
        return tests.set_aside(unsteady, _GATE, why)
    except Rejected as rejected:
        rejection = rejected.rejection
        raise Rejected(_GATE, rejection.reason, rejection.detail, unsteady) from None


def _asked(first: RunReport, request: RunRequest) -> Iterable[str]:
    return first.by_id if request.tests is None else request.tests
