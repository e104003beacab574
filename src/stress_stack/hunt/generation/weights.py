"""A grammar under a set of weights: the least size of each symbol, and how likely it is."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from stress_stack.hunt.generation.symbols import (
    ENDLESS,
    GrammarSymbol,
    SymbolForm,
    fewest_tokens,
    fixed_point,
)

Alternatives = tuple[Sequence[GrammarSymbol], Sequence[float]]
"""Alternatives, and the running sum of their weights."""

_ROOMY = 12
_GROWTH = 3.0
_OPERATOR_DISCOUNT = 6.0


class WeightedGrammar:
    """Its lists are indexed by each symbol's `order`."""

    def __init__(self, symbols: Sequence[GrammarSymbol], weights: Mapping[str, float]) -> None:
        def size(symbol: GrammarSymbol, parts: list[int]) -> int:
            return fewest_tokens(symbol, parts) if weights.get(symbol.name, 1) else ENDLESS

        self.symbols = symbols
        self.sizes = fixed_point(symbols, ENDLESS, size)
        self.depths = fixed_point(symbols, ENDLESS, self._least_depth)
        self.weights = [1.0] * len(symbols)
        self.grows = [False] * len(symbols)
        for symbol in symbols:
            self._weigh(symbol, weights)
        self._ways: dict[GrammarSymbol, dict[GrammarSymbol, GrammarSymbol]] = {}
        self._favour_operands()
        self._ceilings = [
            max([_ROOMY, *(self.sizes[part.order] for part in self.parts(symbol))])
            for symbol in symbols
        ]
        self._deepest = 1 + max((depth for depth in self.depths if depth < ENDLESS), default=0)
        self._tables: dict[tuple[GrammarSymbol, int, int], Alternatives] = {}
        self.recursions = [(s, p) for s in symbols for p in self.parts(s) if p.order >= s.order]
        """The steps from a symbol to a part at which the grammar recurses."""

    def parts(self, symbol: GrammarSymbol) -> list[GrammarSymbol]:
        """The parts of `symbol` that can be generated."""
        is_possible = symbol.high and self.sizes[symbol.order] < ENDLESS
        return [part for part in symbol.parts if is_possible and self.sizes[part.order] < ENDLESS]

    def depth_through(self, symbol: GrammarSymbol, part: GrammarSymbol) -> int:
        return self.depths[part.order] + (part.order >= symbol.order)

    def table(self, choice: GrammarSymbol, room: int, depth: int) -> Alternatives:
        """The alternatives that fit `room` tokens and `depth` more recursions, or come closest."""
        key = (choice, min(room, self._ceilings[choice.order]), min(depth, self._deepest))
        if key not in self._tables:
            depth = max(depth, self.depths[choice.order])
            shallow = [p for p in self.parts(choice) if self.depth_through(choice, p) <= depth]
            most = max(room, min(self.sizes[part.order] for part in shallow))
            options = [part for part in shallow if self.sizes[part.order] <= most]
            growth = _GROWTH if room >= _ROOMY else 1.0
            odds = (self.weights[p.order] * (growth if self.grows[p.order] else 1) for p in options)
            self._tables[key] = options, list(accumulate(odds))
        return self._tables[key]

    def ways_from(self, source: GrammarSymbol) -> Mapping[GrammarSymbol, GrammarSymbol]:
        """For all that can be inside `source`, the step before it on a shortest way there."""
        if source not in self._ways:
            before: dict[GrammarSymbol, GrammarSymbol] = {}
            reached = [source]
            for symbol in reached:
                for part in self.parts(symbol):
                    if part not in before:
                        before[part] = symbol
                        reached.append(part)
            self._ways[source] = before
        return self._ways[source]

    def way(self, source: GrammarSymbol, target: GrammarSymbol) -> list[GrammarSymbol]:
        """The steps after `source`; none if it can't hold `target`."""
        before = self.ways_from(source)
        steps = [target] if target in before else []
        while steps and before[steps[-1]] is not source:
            steps.append(before[steps[-1]])
        return steps[::-1]

    def _least_depth(self, symbol: GrammarSymbol, depths: list[int]) -> int:
        if self.sizes[symbol.order] == ENDLESS:
            return ENDLESS
        turned = [d + (p.order >= symbol.order) for p, d in zip(symbol.parts, depths, strict=True)]
        least = min(turned) if symbol.kind is SymbolForm.CHOICE else max(turned, default=0)
        return min(least, ENDLESS) if symbol.low else 0

    def _weigh(self, symbol: GrammarSymbol, weights: Mapping[str, float]) -> None:
        """A group weighs as the names in it do, so a weight acts where its rule is optional."""
        parts = self.parts(symbol)
        self.grows[symbol.order] = any(
            symbol.high == ENDLESS or part.order >= symbol.order or self.grows[part.order]
            for part in parts
        )
        inner = [weights[part.name] if part.name else self.weights[part.order] for part in parts]
        if symbol.name:
            self.weights[symbol.order] = weights[symbol.name]
        elif inner and symbol.kind is SymbolForm.CHOICE:
            self.weights[symbol.order] = sum(inner) / len(inner)
        elif inner and symbol.low:
            self.weights[symbol.order] = max(1, *inner) * min(1, *inner)

    def _favour_operands(self) -> None:
        """Make operators less likely, or ten levels of precedence would give little but operators.

        A level is a rule that may be just its operand: a rule that leads back to it, and that no
        third rule uses.
        """
        users: dict[GrammarSymbol, set[str]] = {}
        for symbol in self.symbols:
            for part in symbol.parts:
                users.setdefault(part, set()).add(symbol.within)
        for rule in self.symbols:
            needed = [part for part in rule.parts if part.low]
            is_choice = rule.kind is SymbolForm.CHOICE
            for operand in needed if rule.name and (is_choice or len(needed) == 1) else ():
                is_own = operand.name and users[operand] <= {rule.name, operand.name}
                if is_own and rule in self.ways_from(operand):
                    for part in rule.parts:
                        if not part.low:
                            self.weights[part.parts[0].order] /= _OPERATOR_DISCOUNT
                        elif is_choice and part is not operand and _uses(part, (rule, operand)):
                            self.weights[part.order] /= _OPERATOR_DISCOUNT


def _uses(option: GrammarSymbol, rules: tuple[GrammarSymbol, ...]) -> bool:
    own = (part for part in option.parts if not part.name)
    return any(part in rules for part in option.parts) or any(_uses(part, rules) for part in own)
