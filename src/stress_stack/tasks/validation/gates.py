"""The gates in their order, cheap screens first."""

from collections.abc import Callable

from stress_stack.store.values import put_value
from stress_stack.tasks.candidate import Source
from stress_stack.tasks.validation import transitions
from stress_stack.tasks.validation.cohesion import check_cohesion
from stress_stack.tasks.validation.fairness import fair
from stress_stack.tasks.validation.integrity import verifier_integrity
from stress_stack.tasks.validation.leaks import no_leak, screen_leaks, screen_moves
from stress_stack.tasks.validation.strength import screen_strength, strong
from stress_stack.tasks.validation.trial import Trial
from stress_stack.tasks.validation.verdict import AsOf, Gate, GateResult, Proof, Rejected, Verdict

# `strong` is last because it must judge by the tests that are left when the others are done.
_GATES: dict[Gate, Callable[[Trial], GateResult]] = {
    Gate.FAIL_BEFORE: transitions.fail_before,
    Gate.PASS_AFTER: transitions.pass_after,
    Gate.DETERMINISTIC: transitions.deterministic,
    Gate.NO_REGRESSION: transitions.no_regression,
    Gate.VERIFIER_INTEGRITY: verifier_integrity,
    Gate.FAIR: fair,
    Gate.NO_LEAK: no_leak,
    Gate.STRONG: strong,
}


def judge(trial: Trial, as_of: AsOf | None) -> Verdict:
    try:
        screen_moves(trial)
        transitions.screen(trial)
        check_cohesion(trial)
        screen_leaks(trial)
        transitions.run_reference(trial)
        if trial.change.source is Source.EXCISION:
            transitions.fail_before(trial)  # it shows which tests the mutants need not meet
        screen_strength(trial)
        results = {gate: check(trial) for gate, check in _GATES.items()}
    except Rejected as rejected:
        return Verdict(rejected.rejection, tuple(sorted(trial.unsteady)), trial.evidence)
    proof = Proof(
        trial.environment,
        as_of,
        trial.input.digest,
        trial.statement,
        put_value(trial.objects, trial.verifier_request()),
        trial.files.digest,
        tuple(sorted(trial.targets)),
        put_value(trial.objects, trial.aside),
        {gate: results[gate] for gate in Gate},
        trial.sample,
    )
    return Verdict(proof, tuple(sorted(trial.unsteady)), trial.evidence)
