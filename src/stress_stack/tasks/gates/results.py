"""What a gate gives back: a pass with the tests that still count, or `Rejected`.

A gate is a function of a prepared task and its observations. It may ask `Runs` for more, and it
changes none of its arguments. What a later gate needs of an earlier one is a field of its pass.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from stress_stack.domain.prose import listed
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.tasks.validation_result import Gate, GateRejection, GateResult, GateStatus

LEAST_PART = 3
"""An untested part of a change with fewer new statements than this is taken for tidying."""


class Rejected(Exception):
    """Ends a candidate's validation, so that no further run is paid for."""

    def __init__(
        self, gate: Gate, reason: str, detail: str = "", unsteady: frozenset[str] = frozenset()
    ) -> None:
        """`unsteady` are tests that the gate saw vary, which other candidates should know of."""
        super().__init__(gate, reason, detail)
        self.rejection = GateRejection(gate, reason, detail)
        self.unsteady = unsteady


class UnfitFunctions(Rejected):
    """Some functions are unfit for a task. The candidate may be sound without them."""

    def __init__(self, gate: Gate, reason: str, detail: str, functions: Iterable[str]) -> None:
        super().__init__(gate, reason, detail)
        self.functions = frozenset(functions)


class DoesNotRun(Rejected):
    """The tests fail on the reference itself, so an older environment may be worth a try."""


class LacksPackage(DoesNotRun):
    """Only tests other than the task's do, so this environment will do if no other is better."""


@dataclass(frozen=True)
class RequiredTests:
    """The tests that would decide a task. Each gate may pass on fewer than it was given."""

    targets: frozenset[str]
    """They fail on the input, and pass on the reference."""
    kept: frozenset[str] = frozenset()
    """They pass on both trees."""
    regressions: frozenset[str] = frozenset()
    """They pass on the input but not on the reference. Unless they vary, the change broke them."""
    aside: Mapping[str, str] = field(default_factory=dict)
    """The tests that don't count, each with why."""

    @property
    def ids(self) -> frozenset[str]:
        """Those that a solution must pass."""
        return self.targets | self.kept

    def set_aside(self, tests: Iterable[str], gate: Gate, why: str) -> "RequiredTests":
        """Without these tests. If no target would be left, `gate` rejects the candidate."""
        leaving = (self.ids | self.regressions).intersection(tests)
        if self.targets <= leaving:
            reason = f"its target tests were set aside: {why}"
            raise Rejected(gate, reason, listed(sorted(self.targets)))
        return RequiredTests(
            self.targets - leaving,
            self.kept - leaving,
            self.regressions - leaving,
            {**self.aside, **dict.fromkeys(sorted(leaving), why)},
        )

    def lost_since(self, earlier: "RequiredTests") -> int:
        """How many of the earlier tests have been set aside."""
        return len((earlier.ids | earlier.regressions) - (self.ids | self.regressions))


@dataclass(frozen=True)
class GatePass:
    """From a gate that may set tests aside. Any other returns a plain GateResult."""

    result: GateResult
    tests: RequiredTests


def passed(detail: str) -> GateResult:
    return GateResult(GateStatus.PASSED, detail)


def not_applicable(detail: str) -> GateResult:
    return GateResult(GateStatus.NOT_APPLICABLE, detail)


def first_problem(report: RunReport, tests: Iterable[str] = ()) -> str:
    """For a rejection's detail: the first load error, or else how the first of `tests` did."""
    problems = [f"{error.path or 'the runner'}: {error.message}" for error in report.load_errors]
    for test in sorted(tests):
        result = report.by_id.get(test)
        problems.append(f"{test}: {result.message or result.outcome if result else 'absent'}")
    return " ".join(problems[0].split())[:300] if problems else ""
