"""What of a grammar has been produced, and new profiles aimed at the rest.

A goal is text: a feature `array`, a pair `array > object` (one rule anywhere inside another), or a
boundary `NUMBER: longest`.
"""

from collections import Counter
from collections.abc import Iterator, Set
from enum import StrEnum
from random import Random

from stress_stack.hunt.generation.generator import GrammarSample, InputProfile
from stress_stack.hunt.generation.grammar import InputGrammar
from stress_stack.hunt.generation.patterns import LONG, EdgeCase, is_unusual, pick
from stress_stack.hunt.generation.symbols import GrammarSymbol, SymbolForm

_MOST_AIMS = 100


class Evolution(StrEnum):
    INTERACTIONS = "feature interactions"
    EDGES = "edge cases"
    UNUSED = "unused features"
    BREADTH = "breadth"

    @classmethod
    def of_roll(cls, roll: int) -> "Evolution":
        """The kind of evolution for a roll of a die with faces 1 to 10."""
        faces = [cls.INTERACTIONS] * 4 + [cls.EDGES] * 3 + [cls.UNUSED] * 2 + [cls.BREADTH]
        return faces[roll - 1]


def covered_by(sample: GrammarSample) -> frozenset[str]:
    """A mangled input covers nothing, since the target may not have read it to the end."""
    if sample.is_mangled:
        return frozenset()
    symbols, parents = sample.derivation.symbols, sample.derivation.parents
    goals = {symbol.label for symbol in symbols}
    around: list[frozenset[str]] = []
    nested = set()
    counts = Counter(parents)
    for index, (symbol, parent) in enumerate(zip(symbols, parents, strict=True)):
        outer = around[parent] if parent >= 0 else frozenset()
        around.append(outer | {symbol.label} if symbol.name else outer)
        if _is_paired(symbol):
            nested.add((outer, symbol.label))
        if symbol.kind is SymbolForm.REPEAT:
            goals.update(_boundaries_met(symbol, counts[index]))
    goals.update(f"{label} > {inner}" for outer, inner in nested for label in outer)
    for terminal, (start, end) in sample.tokens():
        goals.update(_boundaries_met(terminal, end - start))
        if not terminal.literal and is_unusual(sample.text[start:end]):
            goals.add(f"{terminal.label}: {EdgeCase.UNUSUAL}")
    return frozenset(goals)


def share_covered(grammar: InputGrammar, covered: Set[str]) -> dict[str, tuple[int, int]]:
    """For features, pairs and boundaries: how many have been produced, and of how many."""
    return {
        sort: (sum(goal in covered for goal in goals), len(goals))
        for sort, goals in _goals(grammar).items()
    }


def evolve(
    grammar: InputGrammar, covered: Set[str], kind: Evolution, seed: int, name: str
) -> InputProfile:
    """A new profile aimed at unmet goals or, if all of that sort are met, at a sample of them."""
    chance = Random(f"{seed} {kind}").random
    weights = {rule: pick(chance, (0.25, 4.0)) for rule in grammar.names if chance() < 0.25}
    goals = _goals(grammar)

    def aims(sort: str) -> tuple[str, ...]:
        missing = [goal for goal in goals[sort] if goal not in covered]
        return tuple(sorted(missing or goals[sort], key=lambda _: chance())[:_MOST_AIMS])

    if kind is Evolution.INTERACTIONS:
        return InputProfile(name, max_depth=8, max_size=120, weights=weights, aims=aims("pairs"))
    if kind is Evolution.EDGES:
        return InputProfile(name, max_size=40, weights=weights, edges=0.5, aims=aims("boundaries"))
    if kind is Evolution.UNUSED:
        return InputProfile(name, weights=weights, aims=aims("features"))
    return InputProfile(name, max_depth=10, max_size=400, weights=weights, repeat=5.0, swarm=0.2)


def _goals(grammar: InputGrammar) -> dict[str, list[str]]:
    odds = grammar.odds({})
    symbols = list(dict.fromkeys([grammar.start, *odds.ways_from(grammar.start)]))
    return {
        "features": [symbol.label for symbol in symbols],
        "pairs": [
            f"{outer.label} > {inner.label}"
            for outer in symbols
            if outer.name
            for inner in odds.ways_from(outer)
            if _is_paired(inner)
        ],
        "boundaries": [f"{s.label}: {edge}" for s in symbols for edge in _boundaries(s)],
    }


def _is_paired(symbol: GrammarSymbol) -> bool:
    return bool(symbol.name) and not symbol.literal


def _bounds(symbol: GrammarSymbol) -> tuple[int, int]:
    pattern = symbol.pattern
    return (pattern.shortest, pattern.longest) if pattern else (symbol.low, symbol.high)


def _boundaries(symbol: GrammarSymbol) -> Iterator[EdgeCase]:
    low, high = _bounds(symbol)
    if low < high:
        yield from (EdgeCase.SHORTEST, EdgeCase.LONGEST)
    if symbol.pattern and symbol.pattern.may_be_unusual and not symbol.literal:
        yield EdgeCase.UNUSUAL


def _boundaries_met(symbol: GrammarSymbol, length: int) -> Iterator[str]:
    low, high = _bounds(symbol)
    if length == low < high:
        yield f"{symbol.label}: {EdgeCase.SHORTEST}"
    elif low < high and length >= min(high, low + LONG):
        yield f"{symbol.label}: {EdgeCase.LONGEST}"
