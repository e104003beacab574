"""The pass_after gate: each target passes on the reference without the other tests too."""

from dataclasses import dataclass

from stress_stack.domain.runner_protocol import Outcome
from stress_stack.tasks.gates.results import GatePass, RequiredTests, not_applicable, passed
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.gates.verifier_integrity import Verifier, VerifierRun, try_verifier
from stress_stack.tasks.observe import Observations, request_for_tests
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate

_ALONE = "pass_after-alone"


@dataclass(frozen=True)
class PassAfterPass(GatePass):
    targets_run: VerifierRun | None = None
    """The verifier's run of the targets alone, if one was made for verifier_integrity to share."""


def pass_after(
    task: PreparedTask, seen: Observations, tests: RequiredTests, runs: Runs
) -> PassAfterPass:
    """The targets were found by passing in the whole suite, so that needs no further run."""
    if not task.language.runner.selects_tests:
        why = "the test runner can't select tests, so the targets passed only in the whole suite"
        return PassAfterPass(not_applicable(why), tests)
    shared = None
    if task.policy.shares_base_tree:
        request = Verifier(tests.targets).request(task, seen, tests)
        shared = try_verifier(task, _ALONE, request, runs)
    if shared and shared.is_clean:
        alone = shared.report
    else:
        alone = runs.tests(_ALONE, task.solution, request_for_tests(task, seen, tests.targets))
    dependent = tests.targets - alone.having(Outcome.PASSED)
    return PassAfterPass(
        passed("each target test passes on the reference, in the suite and without it"),
        tests.set_aside(dependent, Gate.PASS_AFTER, "it does not pass without the other tests"),
        shared,
    )
