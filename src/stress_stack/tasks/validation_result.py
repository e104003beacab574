"""The stored result of validating a candidate: a proof that it is a task, or a rejection."""

from dataclasses import dataclass, field
from enum import StrEnum

from stress_stack.domain.files import Digest
from stress_stack.domain.symbols import Symbol
from stress_stack.environment.run_tests import TestEnvironment, TestRun


class Gate(StrEnum):
    """In the order in which task.json lists them."""

    FAIL_BEFORE = "fail_before"
    PASS_AFTER = "pass_after"
    NO_REGRESSION = "no_regression"
    DETERMINISTIC = "deterministic"
    VERIFIER_INTEGRITY = "verifier_integrity"
    NO_LEAK = "no_leak"
    FAIR = "fair"
    STRONG = "strong"


@dataclass(frozen=True)
class Strictness:
    """The settings of `stages.validate`."""

    repeats: int
    min_strength: float
    mutants: int


class GateStatus(StrEnum):
    PASSED = "passed"
    NOT_APPLICABLE = "not applicable"


@dataclass(frozen=True)
class GateResult:
    """What task.json says of one gate."""

    status: GateStatus
    detail: str


@dataclass(frozen=True)
class GateRejection:
    gate: Gate
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class StrengthSample:
    """The wrong solutions that the strong gate tried."""

    trivial_bodies: int = 0
    mutants: int = 0
    survivors: tuple[str, ...] = ()

    @property
    def strength(self) -> float | None:
        return round(1 - len(self.survivors) / self.mutants, 4) if self.mutants else None


@dataclass(frozen=True)
class StatementFacts:
    """What the gates found out that a statement is written from."""

    input_with_tests: Digest
    """The input with its scaffold, before any tests were taken out of it."""
    stubs: tuple[Symbol, ...]
    input_run: TestRun
    """That of the whole suite on the input, which says how each target fails."""
    names: tuple[str, ...]
    """The new names that the targets use."""
    texts: tuple[str, ...]
    """The new wording that the targets depend on."""
    target_files: tuple[str, ...]
    """Those with the most targets first."""
    has_inline_tests: bool


@dataclass(frozen=True)
class GatedTask:
    """A task that has passed the gates on its trees and tests, and has no statement yet."""

    environment: TestEnvironment
    input: Digest
    """The tree that a solver gets."""
    request: Digest
    """The verifier's RunRequest, which names the target and required tests."""
    files: Digest
    """What the verifier lays over a solver's tree."""
    targets: tuple[str, ...]
    set_aside: Digest
    """Each test that does not count, with why."""
    gates: dict[Gate, GateResult]
    sample: StrengthSample
    facts: StatementFacts


@dataclass(frozen=True)
class AsOf:
    day: str
    toolchain_version: str


@dataclass(frozen=True)
class TaskProof(GatedTask):
    """A whole task, whose statement has passed the gates too."""

    statement: str
    as_of: AsOf | None
    """Set if the environment is that of the commit's era, and not the base tree's."""


@dataclass(frozen=True)
class TaskVerdict:
    outcome: TaskProof | GateRejection
    unsteady: tuple[str, ...] = ()
    """Tests whose result varied on the reference, which no other task should rely on either."""
    evidence: dict[str, TestRun] = field(default_factory=dict)
    """The runs that it rests on, in order, by the names of their files in evidence/."""

    def __str__(self) -> str:
        if isinstance(self.outcome, GateRejection):
            return f"{self.outcome.gate}: {self.outcome.reason}"
        return "validated"
