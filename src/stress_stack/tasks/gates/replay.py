"""For the strong gate: a solution that only replays what a solver can see must fail."""

from contextlib import suppress
from dataclasses import replace

from stress_stack.environment.mutant_batches import UnreliableError
from stress_stack.tasks.gates.results import Rejected, RequiredTests, passed
from stress_stack.tasks.gates.sandbox_runs import Runs
from stress_stack.tasks.gates.strong import trivial_bodies
from stress_stack.tasks.holdback.hold_back import HeldBack
from stress_stack.tasks.observe import Observations, request_to_fail_fast
from stress_stack.tasks.prepare import PreparedTask
from stress_stack.tasks.validation_result import Gate, GateResult, GateStatus, Strictness

_NO_CHECK = "no check with other values could be held back or derived"


class TrivialFallback(Rejected):
    """The held-back checks are too alike. More of them may mend that."""


def screen_replay(
    held: HeldBack, seen: Observations, tests: RequiredTests, strictness: Strictness
) -> bool:
    """Whether a target is left that no visible check answers."""
    has_one = not tests.targets.isdisjoint(_unanswered(held, seen))
    return has_one or _refuse(Rejected, _NO_CHECK, strictness)


def resists_replay(
    task: PreparedTask,
    held: HeldBack,
    seen: Observations,
    tests: RequiredTests,
    runs: Runs,
    strictness: Strictness,
) -> bool:
    """Whether a table of the visible checks fails, even if it falls back on a trivial body."""
    if not screen_replay(held, seen, tests, strictness):
        return False
    ways, checks = trivial_bodies(task), tests.ids & _unanswered(held, seen)
    request = replace(request_to_fail_fast(task, seen, checks), sources=())
    with suppress(UnreliableError):  # The strong gate rejects it for that.
        variants = list(ways.values())
        tried = runs.variants(Gate.STRONG, task.solution, [request], variants, 0, 0) if ways else []
        for way, run in zip(ways, tried, strict=False):
            if run.accepted:
                why = f"a trivial body passes each held-back check: {way}"
                return _refuse(TrivialFallback, why, strictness)
    return True


def _unanswered(held: HeldBack, seen: Observations) -> frozenset[str]:
    derived = {result.id for own in held.derived.results(seen.reference) for result in own}
    return held.unanswered | derived


def _refuse(kind: type[Rejected], why: str, strictness: Strictness) -> bool:
    """False, if the task may ship all the same."""
    if strictness.allow_hard_coding:
        return False
    detail = f"{why}; stages.validate.allow_hard_coding would ship it"
    raise kind(Gate.STRONG, "hard-coding its visible checks would resolve it", detail)


def with_replay(result: GateResult, held: HeldBack, resists: bool) -> GateResult:
    """The strong gate's result, with what was found of hard-coding."""
    if not resists:
        return GateResult(result.status, f"{result.detail}; hard-coding would resolve it")
    how = "makes a call that no visible test makes" if held.is_recorded else "has other values"
    before = f"{result.detail}; " if result.status is GateStatus.PASSED else ""
    return passed(f"{before}a held-back check {how}")
