"""The no_regression gate: the reference breaks no test that passes on the input."""

from stress_stack.domain.prose import listed
from stress_stack.tasks.gates.results import (
    Rejected,
    RequiredTests,
    first_problem,
    not_applicable,
    passed,
)
from stress_stack.tasks.observe import Observations
from stress_stack.tasks.validation_result import Gate, GateResult


def no_regression(seen: Observations, tests: RequiredTests) -> GateResult:
    """`tests` must come from the deterministic gate, or an unsteady one could be blamed."""
    if broken := sorted(tests.regressions):
        detail = f"{listed(broken)}. {first_problem(seen.reference, broken)}"
        raise Rejected(Gate.NO_REGRESSION, "the reference breaks a test that passed before", detail)
    if not tests.kept:
        return not_applicable("no test passes on the input")
    return passed("every test that steadily passes on the input passes on the reference")
