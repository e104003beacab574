"""The mutation source: the base tree with one or two faults injected into a function."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from stress_stack.domain.symbols import Mutant
from stress_stack.spec.top_level_keys import Spec
from stress_stack.tasks.candidate import Candidate, SourcePolicy, TargetTests, TaskChange
from stress_stack.tasks.sources.function_candidates import CoveredFunction, covered_functions
from stress_stack.tasks.sources.ranking import Scored, size_score
from stress_stack.tasks.sources.source import (
    CandidatePool,
    Codebase,
    Dropped,
    TaskSource,
    short_digest,
)
from stress_stack.tasks.statement.sections import StatementDraft

_SINGLES_PER_FUNCTION = 4
_PAIRS_PER_FUNCTION = 2


@dataclass(frozen=True)
class MutationSource(TaskSource):
    name = "mutation"
    policy = SourcePolicy(
        TargetTests.REMOVED,
        needs_coverage=True,
        shares_base_tree=True,
        shares_trivial_bodies=True,
        shows_only_symptom=True,
    )

    @staticmethod
    def limit_in(spec: Spec) -> int:
        return spec.stages.mine.mutation_limit

    def mine(self, codebase: Codebase, pool: CandidatePool) -> list[Candidate]:
        """Whether the suite notices each fault is left to validation, which runs it anyway."""
        faults: dict[str, Sequence[Mutant]] = {}
        base = codebase.tree.digest
        for function in covered_functions(codebase):
            try:
                function.check_tested()
                for turn, mutants in enumerate(_faults(codebase, function)):
                    mark = short_digest(repr([(m.line, m.start, m.replacement) for m in mutants]))
                    name = f"mutation-{function.name}-{mark}"
                    # The faults are injected below, and only for those that make the ranking.
                    change = TaskChange(name, self.name, self.policy, base, base, codebase.layout)
                    change = replace(change, covering=function.tests)
                    candidate = function.candidate(codebase, change, len(mutants))
                    # Every function gets a turn before any gets a second.
                    pool.offer(Scored(candidate, _score(function) - 3 * turn))
                    faults[name] = mutants
            except Dropped as why:
                pool.drop(f"mutation-{function.name}", function.symbol.id, why)
        return [_injected(codebase, candidate, faults[candidate.id]) for candidate in pool.best()]

    @staticmethod
    def describe(draft: StatementDraft) -> Iterable[str]:
        return draft.ticket(
            "Something in the project's code is wrong. Find the cause, and correct it there."
        )


def _faults(codebase: Codebase, function: CoveredFunction) -> list[tuple[Mutant, ...]]:
    """A seeded choice of single mutants and pairs, none of which overlap or share a line."""
    path = function.symbol.path
    mutants = list(codebase.language.syntax.mutants(path, codebase.tree[path], function.tested))
    if not mutants:
        raise Dropped("it has no line to mutate")
    chance = random.Random(function.symbol.id)
    chance.shuffle(mutants)
    apart: list[Mutant] = []
    for mutant in mutants:
        if all(
            m.line != mutant.line and (m.end <= mutant.start or mutant.end <= m.start)
            for m in apart
        ):
            apart.append(mutant)
    singles = apart[:_SINGLES_PER_FUNCTION]
    pairs = list(zip(singles[::2], singles[1::2], strict=False))[:_PAIRS_PER_FUNCTION]
    faults: list[tuple[Mutant, ...]] = [*((mutant,) for mutant in singles), *pairs]
    chance.shuffle(faults)
    return faults


def _score(function: CoveredFunction) -> float:
    return size_score(len(function.body)) + function.documentation_score + function.test_score


def _injected(codebase: Codebase, candidate: Candidate, mutants: Sequence[Mutant]) -> Candidate:
    source = codebase.tree[candidate.module]
    for mutant in sorted(mutants, key=lambda mutant: -mutant.start):
        source = mutant.apply(source)
    faulty = codebase.tree.edit({candidate.module: source})
    return replace(candidate, change=replace(candidate.change, input=faulty.digest))
