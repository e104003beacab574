"""What validating one candidate comes to."""

from dataclasses import dataclass, field
from enum import StrEnum

from stress_stack.domain.files import Digest
from stress_stack.environment.test_runs import TestEnvironment, TestRun

DOES_NOT_RUN = "its tests do not pass on the reference, in this environment"


class Gate(StrEnum):
    FAIL_BEFORE = "fail_before"
    PASS_AFTER = "pass_after"
    NO_REGRESSION = "no_regression"
    DETERMINISTIC = "deterministic"
    VERIFIER_INTEGRITY = "verifier_integrity"
    NO_LEAK = "no_leak"
    FAIR = "fair"
    STRONG = "strong"


class Standing(StrEnum):
    PASSED = "passed"
    NOT_APPLICABLE = "not applicable"


@dataclass(frozen=True)
class GateResult:
    status: Standing
    detail: str


def passed(detail: str) -> GateResult:
    return GateResult(Standing.PASSED, detail)


def not_applicable(detail: str) -> GateResult:
    return GateResult(Standing.NOT_APPLICABLE, detail)


@dataclass(frozen=True)
class Rejection:
    gate: Gate
    reason: str
    detail: str = ""


class Rejected(Exception):
    def __init__(self, gate: Gate, reason: str, detail: str = "") -> None:
        super().__init__(gate, reason, detail)
        self.rejection = Rejection(gate, reason, detail)


@dataclass(frozen=True)
class Sample:
    """The wrong solutions that were tried."""

    trivial_bodies: int = 0
    mutants: int = 0
    survivors: tuple[str, ...] = ()

    @property
    def strength(self) -> float | None:
        return round(1 - len(self.survivors) / self.mutants, 4) if self.mutants else None


@dataclass(frozen=True)
class AsOf:
    day: str
    toolchain_version: str


@dataclass(frozen=True)
class Proof:
    """A task, as it passed the gates."""

    environment: TestEnvironment
    as_of: AsOf | None
    """Set if the environment is that of the commit's era, and not the base tree's."""
    input: Digest
    statement: str
    request: Digest
    """The verifier's RunRequest, which names the target and required tests."""
    files: Digest
    targets: tuple[str, ...]
    set_aside: Digest
    """Each test that does not count, with why."""
    gates: dict[Gate, GateResult]
    sample: Sample


@dataclass(frozen=True)
class Verdict:
    outcome: Proof | Rejection
    unsteady: tuple[str, ...] = ()
    """Tests whose result varied on the reference, which no other task should rely on either."""
    evidence: dict[str, TestRun] = field(default_factory=dict)

    def __str__(self) -> str:
        if isinstance(self.outcome, Rejection):
            return f"{self.outcome.gate}: {self.outcome.reason}"
        return "validated"


@dataclass(frozen=True)
class Strictness:
    repeats: int
    min_strength: float
    mutants: int
