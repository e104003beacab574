"""The mutation source: the base tree with faults put into several functions, or into one."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from stress_stack.domain.symbols import EdgeKind, Mutant
from stress_stack.spec.top_level_keys import Spec
from stress_stack.tasks.candidate import Candidate, SourcePolicy, TargetTests, TaskChange
from stress_stack.tasks.made_input import with_faults
from stress_stack.tasks.sources.function_candidates import (
    CoveredFunction,
    base_candidate,
    covered_functions,
)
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
_JOINED = 4
_ROUNDS_OF_JOINING = 2
# It puts every candidate with several faulty functions ahead of those with one.
_JOINED_BONUS = 10

type _Faults = dict[CoveredFunction, tuple[Mutant, ...]]


@dataclass(frozen=True)
class MutationSource(TaskSource):
    name = "mutation"
    policy = SourcePolicy(
        TargetTests.QUOTED,
        needs_coverage=True,
        shares_base_tree=True,
        shares_trivial_bodies=True,
        shows_only_symptom=True,
    )
    is_ranked_by_size = False

    @staticmethod
    def limit_in(spec: Spec) -> int:
        return spec.stages.mine.mutation_limit

    def mine(self, codebase: Codebase, pool: CandidatePool) -> list[Candidate]:
        """Whether the suite notices each fault is left to validation, which runs it anyway."""
        choices: dict[CoveredFunction, list[tuple[Mutant, ...]]] = {}
        for function in covered_functions(codebase):
            with pool.dropping(f"mutation-{function.name}", function.symbol.id):
                function.check_tested()
                choices[function] = _faults(codebase, function)
        offered: dict[str, _Faults] = {}
        for faults, score in _combinations(choices):
            functions, mutants = list(faults), [m for own in faults.values() for m in own]
            mark = short_digest(repr([(m.line, m.start, m.replacement) for m in mutants]))
            name, base = f"mutation-{functions[0].name}-{mark}", codebase.tree.digest
            # The faults are put in below, and only for those that make the ranking.
            change = TaskChange(name, self.name, self.policy, base, base, codebase.layout)
            with pool.dropping(name, functions[0].symbol.id):
                if name not in offered:
                    pool.offer(
                        Scored(base_candidate(codebase, change, functions, len(mutants)), score)
                    )
                    offered[name] = faults
        distances = _Distances(codebase)
        return pool.best(lambda c: _injected(codebase, c, offered[c.id], distances))

    @staticmethod
    def describe(draft: StatementDraft) -> Iterable[str]:
        count = len(draft.description.fix.functions)
        where = f"There are faults in {count} functions of the project's code"
        return draft.ticket(
            f"{where if count > 1 else "Something in the project's code is wrong"}. "
            "The examples show only symptoms. Find each cause, and correct it there."
        )


class _Distances:
    """How many calls lie between what a test names and a function."""

    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        self._results = codebase.coverage.run.load(codebase.tree.objects).by_id
        self._callers: dict[str, set[str]] = defaultdict(set)
        for edge in codebase.graph.edges:
            if edge.kind is EdgeKind.CALLS and edge.source in codebase.neighbours:
                self._callers[edge.target].add(edge.source)
        self._names_at = cache(self._read_names)

    def furthest_first(self, functions: Iterable[CoveredFunction]) -> tuple[str, ...]:
        nearest: dict[str, int] = {}
        for function in functions:
            levels = list(self._levels(function.symbol.id))
            for test in function.tests:
                names = self._names_at(self._results[test].path, self._results[test].line)
                found = next((n for n, level in enumerate(levels) if level & names), len(levels))
                nearest[test] = min(found, nearest.get(test, found))
        return tuple(sorted(nearest, key=lambda test: (-nearest[test], test)))

    def _levels(self, symbol: str) -> Iterator[set[str]]:
        """The function's own name, then its callers' names, then theirs."""
        level, seen = {symbol}, set[str]()
        while level:
            yield {each.rpartition("::")[2].rpartition(".")[2] for each in level}
            seen |= level
            level = {caller for each in level for caller in self._callers[each]} - seen

    def _read_names(self, path: str, line: int) -> frozenset[str]:
        syntax, source = self._codebase.language.syntax, self._codebase.tree.get(path, b"")
        test = syntax.test_at(source, line)
        return syntax.vocabulary(source, test.lines if test else None).names


def _combinations(
    choices: dict[CoveredFunction, list[tuple[Mutant, ...]]],
) -> Iterator[tuple[_Faults, float]]:
    """The faults of each candidate, with its score. Every function gets a turn before a second."""
    for turn in range(_ROUNDS_OF_JOINING):
        # Functions that the same tests run are joined, so that their symptoms mingle.
        left = sorted(choices, key=lambda function: -_score(function))
        while len(left) > 1:
            first = left.pop(0)
            others = sorted(left, key=lambda other: set(first.tests).isdisjoint(other.tests))
            group = [first, *others[turn % len(others) :][: _JOINED - 1]]
            left = [function for function in left if function not in group]
            faults: _Faults = {each: choices[each][turn % len(choices[each])][:1] for each in group}
            yield faults, _JOINED_BONUS + _score(first) - 3 * turn
    for function, own in choices.items():
        yield from (({function: each}, _score(function) - 3 * n) for n, each in enumerate(own))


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
    size = size_score(len(function.body)) / 2
    return size + function.documentation_score + function.test_score


def _injected(
    codebase: Codebase, candidate: Candidate, faults: _Faults, distances: _Distances
) -> Candidate:
    change = replace(candidate.change, covering=distances.furthest_first(faults))
    mutants = [mutant for own in faults.values() for mutant in own]
    return replace(candidate, change=with_faults(change, codebase.tree, mutants))
