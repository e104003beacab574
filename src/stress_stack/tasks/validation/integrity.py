"""The verifier_integrity gate: the verifier that ships accepts the reference, on behaviour."""

from stress_stack.domain.prose import counted
from stress_stack.domain.testing import Outcome
from stress_stack.tasks.validation.sharing import verify_base
from stress_stack.tasks.validation.trial import Trial
from stress_stack.tasks.validation.verdict import Gate, GateResult, Rejected, passed

GATE = Gate.VERIFIER_INTEGRITY


def verifier_integrity(trial: Trial) -> GateResult:
    """No sandbox has git history, a network or a second tree, so a pass here needs none."""
    count = trial.set_aside(trial.readers(), GATE, "it reads the changed source as text")
    trial.run_by_verifier = tuple(sorted(trial.targets | trial.kept))
    report = trial.verified or verify_base(trial) or trial.verify(GATE.value, trial.solution)
    if report.tampering:
        reason = "the reference itself interferes with the test runner"
        raise Rejected(GATE, reason, "; ".join(report.tampering)[:300])
    failing = set(trial.run_by_verifier) - report.having(Outcome.PASSED)
    count += trial.set_aside(failing | trial.faltered, GATE, "it does not pass under the verifier")
    trial.alterations = report.alterations
    aside = f"; {counted(count, 'test')} set aside" if count else ""
    return passed(f"the verifier accepts the reference, with no git history or network{aside}")
