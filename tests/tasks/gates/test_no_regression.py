import pytest

from stress_stack.tasks.gates.no_regression import no_regression
from stress_stack.tasks.observe import Observations
from support.gate_inputs import rejection, report, required

SEEN = Observations(report("a kept", failed="b"))


@pytest.mark.parametrize(("kept", "status"), [("kept", "passed"), ("", "not applicable")])
def test_it_applies_only_if_some_test_passed_before(kept, status):
    assert no_regression(SEEN, required(kept=kept)).status == status


def test_a_test_that_the_reference_breaks_rejects():
    said = rejection(no_regression, SEEN, required(regressions="b"))
    assert said == "no_regression: the reference breaks a test that passed before | b. b: failed"
