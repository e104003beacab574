"""testgen.json: what testgen tried, and what came of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from stress_stack.backends.test_writer import DraftTest, FunctionUnderTest, MutantStatus
from stress_stack.domain.prose import counted
from stress_stack.domain.symbols import Mutant


@dataclass(frozen=True)
class KeptTest:
    id: str
    path: str
    symbol: str
    confirmed: Mutant
    """The test runner saw this test fail on that mutant, and the rest of the suite pass on it."""
    also_kills: tuple[Mutant, ...]
    """The other mutants that it kills, going only by the writer's quick screening."""
    model: str | None = None
    """The model that wrote the test, if one did."""


@dataclass(frozen=True)
class DroppedTest:
    name: str
    reason: str


@dataclass(frozen=True)
class FunctionScore:
    symbol: str
    mutants: int
    killed_before: int
    killed_after: int
    survivors: tuple[Mutant, ...]


@dataclass(frozen=True)
class TestgenReport:
    mutants: int
    killed_before: int
    killed_after: int
    untried: int
    """Sampled mutants that could not be put in place. No other figure counts them."""
    tests: tuple[KeptTest, ...]
    dropped: tuple[DroppedTest, ...]
    functions: tuple[FunctionScore, ...]
    format_version: int = 1

    def summary(self) -> str:
        if not self.mutants:
            return "no tests: no public function has a mutant that could be tried"
        functions = counted(len({test.symbol for test in self.tests}), "function")
        tests = f"{counted(len(self.tests), 'test')} for {functions}" if self.tests else "no tests"
        before, after = self.killed_before / self.mutants, self.killed_after / self.mutants
        sample = counted(self.mutants, "sampled mutant")
        return f"{tests}; of {sample}, {before:.0%} killed before and {after:.0%} after"


def report_of(
    functions: Sequence[FunctionUnderTest],
    statuses: Mapping[Mutant, MutantStatus],
    caught: Collection[Mutant],
    kept: Mapping[DraftTest, str],
    dropped: Mapping[DraftTest, str],
) -> TestgenReport:
    gained = {mutant for draft in kept for mutant in draft.kills}
    scores = []
    for function in functions:
        tried = [
            m
            for m in function.mutants
            if statuses.get(m, MutantStatus.UNTRIED) is not MutantStatus.UNTRIED
        ]
        missed = [m for m in tried if statuses[m] is MutantStatus.MISSED and m not in caught]
        left = tuple(mutant for mutant in missed if mutant not in gained)
        count = len(tried)
        scores.append(
            FunctionScore(function.symbol.id, count, count - len(missed), count - len(left), left)
        )
    mutants = sum(score.mutants for score in scores)
    return TestgenReport(
        mutants,
        sum(score.killed_before for score in scores),
        sum(score.killed_after for score in scores),
        sum(len(function.mutants) for function in functions) - mutants,
        tuple(KeptTest(id, d.path, d.symbol.id, d.kills[0], d.kills[1:]) for d, id in kept.items()),
        tuple(DroppedTest(draft.name, reason) for draft, reason in dropped.items()),
        tuple(scores),
    )
