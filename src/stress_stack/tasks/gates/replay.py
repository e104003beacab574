"""For the strong gate: a solution that only replays what a solver can see must fail."""

from stress_stack.tasks.gates.results import Rejected, RequiredTests, passed
from stress_stack.tasks.holdback.hold_back import HeldBack
from stress_stack.tasks.observe import Observations
from stress_stack.tasks.validation_result import Gate, GateResult, GateStatus, Strictness


def resists_replay(
    held: HeldBack, seen: Observations, tests: RequiredTests, strictness: Strictness
) -> bool:
    """Whether a target is left that a table of the visible checks would fail."""
    derived = {result.id for own in held.derived.results(seen.reference) for result in own}
    resists = not tests.targets.isdisjoint(held.unanswered | derived)
    if not resists and not strictness.allow_hard_coding:
        detail = (
            "no check with other values could be held back or derived; "
            "stages.validate.allow_hard_coding would ship it"
        )
        raise Rejected(Gate.STRONG, "hard-coding its visible checks would resolve it", detail)
    return resists


def with_replay(result: GateResult, held: HeldBack, resists: bool) -> GateResult:
    """The strong gate's result, with what was found of hard-coding."""
    if not resists:
        return GateResult(result.status, f"{result.detail}; hard-coding would resolve it")
    how = "makes a call that no visible test makes" if held.is_recorded else "has other values"
    before = f"{result.detail}; " if result.status is GateStatus.PASSED else ""
    return passed(f"{before}a held-back check {how}")
