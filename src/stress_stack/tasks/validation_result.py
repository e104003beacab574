"""The stored result of validating a candidate: a proof that it is a task, or a rejection."""

from dataclasses import dataclass, field
from enum import StrEnum

from stress_stack.domain.files import Digest
from stress_stack.domain.symbols import ChoiceKind, Example, Symbol
from stress_stack.environment.run_tests import TestEnvironment, TestRun
from stress_stack.tasks.candidate import FixSize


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
    allow_hard_coding: bool = False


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
    untested: tuple[str, ...] = ()
    """The changed functions, by id, in which no test would notice a fault."""

    @property
    def strength(self) -> float | None:
        return round(1 - len(self.survivors) / self.mutants, 4) if self.mutants else None


@dataclass(frozen=True)
class CheckCounts:
    """How many of the targets' checks a solver can and can't see."""

    shown: int
    held_back: int
    derived: int
    """Those among the held-back checks that are not the repository's own."""


@dataclass(frozen=True)
class ShownExample:
    example: Example
    failure: str
    """How it fails on the input; "" if that is too long to show whole, or says nothing."""


@dataclass(frozen=True)
class DemandedValue:
    kind: ChoiceKind
    value: str
    place: str
    """The stub whose body has it, or "". Finding any other place is part of the task."""


@dataclass(frozen=True)
class Disclosure:
    """What a solver is shown and told of the checks."""

    examples: tuple[ShownExample, ...] = ()
    test_files: tuple[str, ...] = ()
    """The input's files that have failing checks, those with the most first."""
    values: tuple[DemandedValue, ...] = ()
    contradicted: tuple[str, ...] = ()
    """The input's own tests that fail on the reference."""
    has_documented_examples: bool = False
    """Some of the failing checks in `test_files` are examples in the code's documentation."""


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
    disclosure: Disclosure
    libraries: tuple[str, ...]
    """Those that the fix imports, and the input does not."""
    data_files: tuple[str, ...]
    """The project's own, which the fix changes."""
    given_docs: tuple[str, ...]
    """The pages that the input already has as the change leaves them."""
    optional: tuple[str, ...]
    """The new public functions that no test checks."""
    has_inline_tests: bool


@dataclass(frozen=True)
class GatedTask:
    """A task that has passed the gates on its trees and tests, and has no statement yet."""

    environment: TestEnvironment
    input: Digest
    """The tree that a solver gets."""
    solution: Digest
    """The candidate's, with any checks that were derived."""
    size: FixSize
    checks: CheckCounts
    is_hard_codable: bool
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
