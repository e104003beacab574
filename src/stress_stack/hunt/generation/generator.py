"""Generate one input from a grammar, a seed and a profile.

A random walk through the grammar gives the tokens. A profile with `mangle` then spoils them a
little, and the lexicon joins them into text.
"""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from random import Random

from stress_stack.hunt.generation.grammar import InputGrammar
from stress_stack.hunt.generation.lexicon import Lexicon, any_edge
from stress_stack.hunt.generation.outline import OutlineNode
from stress_stack.hunt.generation.patterns import Chance, EdgeCase, count_between, long_count, pick
from stress_stack.hunt.generation.symbols import ENDLESS, Derivation, GrammarSymbol, SymbolForm
from stress_stack.hunt.generation.weights import Alternatives, WeightedGrammar

_LOOSENESS = (0.0, 0.5, 1.0)
_SHARE_WITHOUT_OPERANDS = 0.4
_OFF_ROUTE = -1
# Rules that may be empty could go on for ever without spending a token.
_SYMBOLS_A_TOKEN = 32


@dataclass(frozen=True)
class InputProfile:
    """What steers generation, for any grammar."""

    name: str
    max_depth: int = 6
    """How often rules may recurse on the way from the start to a token."""
    max_size: int = 80
    """In tokens. Past it, open constructs are completed as briefly as the grammar allows."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """By the name of a rule, alias or terminal. The usual weight is 1, and 0 bans it."""
    repeat: float = 2.0
    """The mean number of items that a list has beyond its fewest."""
    edges: float = 0.1
    """The share of tokens that are as short, as long or as unusual as they can be."""
    nesting: float = 0.0
    """The share of inputs that are led down to `max_depth`, or at least half-way."""
    swarm: float = 0.0
    """The share of alternatives and optional parts that each input does without."""
    mangle: int = 0
    """The most tokens to drop, swap or repeat. Above 0, some constructs lose their operands."""
    aims: Sequence[str] = ()
    """Coverage goals. Each input is led to one of them."""


PROFILES = {
    profile.name: profile
    for profile in (
        InputProfile("full"),
        InputProfile("minimal", max_depth=2, max_size=12, repeat=0.5),
        InputProfile("deep-nesting", max_depth=40, max_size=300, repeat=0.5, nesting=1.0),
        InputProfile("wide", max_depth=2, max_size=500, repeat=24.0),
        InputProfile("swarm", repeat=3.0, swarm=0.5),
        InputProfile("mangled", max_size=40, mangle=3),
    )
}


@dataclass(frozen=True, eq=False)
class GrammarSample:
    text: str
    grammar: InputGrammar = field(repr=False)
    derivation: Derivation = field(repr=False)
    is_mangled: bool

    @cached_property
    def valid(self) -> bool:
        """A mangled input may by chance be valid, and a look-ahead may spoil another."""
        is_sure = not self.is_mangled and all(
            self.grammar.lexicon.read(terminal, self.text, start) == end
            for terminal, (start, end) in self.tokens()
            if terminal.pattern and terminal.pattern.is_delicate
        )
        return is_sure or self.grammar.accepts(self.text)

    @cached_property
    def tree(self) -> OutlineNode:
        return self.grammar.outliner.outline(self.derivation, self.text)

    def tokens(self) -> list[tuple[GrammarSymbol, tuple[int, int]]]:
        terminals = (
            symbol for symbol in self.derivation.symbols if symbol.kind is SymbolForm.TERMINAL
        )
        return list(zip(terminals, self.derivation.spans, strict=True))


def generate(grammar: InputGrammar, seed: int, profile: InputProfile) -> GrammarSample:
    chance = Random(f"{seed} {profile.name}").random
    odds, lexicon = grammar.odds(profile.weights), grammar.lexicon
    route, edge = [grammar.start], EdgeCase.NONE
    loses_operands = profile.mangle and chance() < _SHARE_WITHOUT_OPERANDS
    construct = _any_construct(grammar.symbols, chance) if loses_operands else None
    if construct:
        route += odds.way(grammar.start, construct) if construct is not grammar.start else ()
    elif profile.aims:
        route, edge = _route_to(pick(chance, profile.aims), grammar, odds)
    elif chance() < profile.nesting:
        route = _route_down(grammar.start, odds, chance, profile.max_depth)
    walk = _RandomWalk(odds, lexicon, profile, chance, route, edge)
    if construct and construct in walk.symbols:
        _drop_operands(walk, walk.symbols.index(construct), chance)
    elif profile.mangle and walk.tokens:
        for _ in range(1 + int(chance() * profile.mangle)):
            _mangle_token(walk.tokens, chance, lexicon.space)
    text, spans = lexicon.join(walk.tokens, chance, pick(chance, _LOOSENESS), profile.edges)
    return GrammarSample(
        text, grammar, Derivation(walk.symbols, walk.parents, spans), profile.mangle > 0
    )


def _route_to(
    goal: str, grammar: InputGrammar, odds: WeightedGrammar
) -> tuple[list[GrammarSymbol], EdgeCase]:
    """The route to a coverage goal, or part of it if the grammar has been edited since."""
    path, _, edge = goal.partition(": ")
    route = [grammar.start]
    for at, label in enumerate(path.split(" > ")):
        if (stop := grammar.labelled.get(label)) and (at or stop is not grammar.start):
            route += odds.way(route[-1], stop)
    return route, EdgeCase(edge) if edge and route[-1].label == path else EdgeCase.NONE


def _route_down(
    start: GrammarSymbol, odds: WeightedGrammar, chance: Chance, max_depth: int
) -> list[GrammarSymbol]:
    """A route that nests deeply, by going repeatedly through a few of the grammar's recursions."""
    route = [start]
    loops = [
        pick(chance, odds.recursions) for _ in range(pick(chance, (1, 2, 3))) if odds.recursions
    ]
    left = max_depth if chance() < 0.5 else int(max_depth * (1 + chance()) / 2)
    while left > 0:
        inside = odds.ways_from(route[-1])
        if not (near := [loop for loop in loops if loop[0] in inside]):
            break
        outer, inner = pick(chance, near)
        way = [*(odds.way(route[-1], outer) if outer is not route[-1] else ()), inner]
        for step in way:
            left -= step.order >= route[-1].order
            if left >= 0:
                route.append(step)
    return route


class _RandomWalk:
    """One random derivation. It uses no recursion, so any depth will do.

    It passes through the symbols of `route`, which begins at the start, and gives the last of them
    the edge case `edge`. Each symbol is given the number of tokens at which it should have ended.
    What it leaves unused goes to those after it.
    """

    def __init__(
        self,
        odds: WeightedGrammar,
        lexicon: Lexicon,
        profile: InputProfile,
        chance: Chance,
        route: Sequence[GrammarSymbol],
        edge: EdgeCase,
    ) -> None:
        self.symbols: list[GrammarSymbol] = []
        self.parents: list[int] = []
        self.tokens: list[str] = []
        self._odds, self._lexicon, self._profile, self._chance = odds, lexicon, profile, chance
        self._route, self._edge = route, edge
        self._shunned: dict[tuple[GrammarSymbol, GrammarSymbol], bool] = {}
        self._run()

    def _run(self) -> None:
        symbols, parents, tokens = self.symbols, self.parents, self.tokens
        chance, profile, route = self._chance, self._profile, self._route
        sizes, grows = self._odds.sizes, self._odds.grows
        pending = [(route[0], -1, profile.max_depth, profile.max_size, 0)]
        while pending:
            symbol, parent, depth, limit, step = pending.pop()
            index = len(symbols)
            symbols.append(symbol)
            parents.append(parent)
            edge = self._edge if step == len(route) - 1 else EdgeCase.NONE
            if symbol.kind is SymbolForm.TERMINAL:
                tokens.append(symbol.literal or self._spell(symbol, edge))
                continue
            ahead = route[step + 1] if _OFF_ROUTE < step < len(route) - 1 else None
            room = limit - len(tokens) - index // _SYMBOLS_A_TOKEN
            if room <= 0:
                room = depth = 0
            if symbol.kind is SymbolForm.CHOICE:
                parts = [ahead or self._choose(symbol, room, depth)]
            elif symbol.kind is SymbolForm.REPEAT:
                parts = symbol.parts * max(self._count(symbol, room, depth, edge), bool(ahead))
            else:
                parts = symbol.parts
            led = self._place(parts, ahead) if ahead else -1
            spare = room - sum([sizes[part.order] for part in parts]) if len(parts) > 1 else 0
            for at in range(len(parts) - 1, -1, -1):
                part = parts[at]
                left = depth - (part.order >= symbol.order and depth > 0)
                pending.append((part, index, left, limit, step + 1 if at == led else _OFF_ROUTE))
                limit -= sizes[part.order]
                if at and spare > 0 and grows[part.order]:
                    share = int(spare * chance() * 2 / (at + 1))
                    limit, spare = limit - share, spare - share

    def _place(self, parts: Sequence[GrammarSymbol], ahead: GrammarSymbol) -> int:
        return pick(self._chance, [at for at, part in enumerate(parts) if part is ahead])

    def _spell(self, terminal: GrammarSymbol, edge: EdgeCase) -> str:
        if not edge and self._chance() < self._profile.edges:
            edge = any_edge(self._chance)
        return self._lexicon.spell(terminal, self._chance, edge)

    def _choose(self, choice: GrammarSymbol, room: int, depth: int) -> GrammarSymbol:
        options, sums = self._odds.table(choice, room, depth)
        if self._profile.swarm:
            options, sums = self._swarmed(choice, options) or (options, sums)
        for _ in range(self._draws()):
            option = options[bisect(sums, self._chance() * sums[-1], hi=len(sums) - 1)]
            if self._odds.grows[option.order]:
                break
        return option

    def _draws(self) -> int:
        """Early choices get several draws, or the few tiny inputs would come again and again."""
        return 3 if len(self.tokens) < 2 else 1

    def _swarmed(
        self, choice: GrammarSymbol, options: Sequence[GrammarSymbol]
    ) -> Alternatives | None:
        kept = [option for option in options if not self._shuns(choice, option)]
        sums = list(accumulate(self._odds.weights[option.order] for option in kept))
        return (kept, sums) if kept else None

    def _shuns(self, symbol: GrammarSymbol, part: GrammarSymbol) -> bool:
        if (symbol, part) not in self._shunned:
            self._shunned[symbol, part] = self._chance() < self._profile.swarm
        return self._shunned[symbol, part]

    def _count(self, repeat: GrammarSymbol, room: int, depth: int, edge: EdgeCase) -> int:
        odds, item, low = self._odds, repeat.parts[0], repeat.low
        size = odds.sizes[item.order]
        if edge is EdgeCase.SHORTEST or size == ENDLESS:
            return low
        if edge is EdgeCase.LONGEST:
            return long_count(self._chance, low, repeat.high)
        if odds.depth_through(repeat, item) > depth or (
            self._profile.swarm and self._shuns(repeat, item)
        ):
            return low
        mean = odds.weights[item.order] * (self._profile.repeat if repeat.high > 1 else 1)
        most = min(repeat.high, room // (size or 1))
        mean *= self._draws() if odds.grows[item.order] and mean >= 1 else 1
        return count_between(self._chance, low, most, mean / (1 + mean))


def _mangle_token(tokens: list[str], chance: Chance, space: str) -> None:
    """Drop, repeat or swap a token. The list keeps its length, and so fits the derivation."""
    at, roll = int(chance() * len(tokens)), chance()
    if roll < 0.4:
        tokens[at] = ""
    elif roll < 0.7:
        tokens[at] += space + tokens[at]
    else:
        other = at - 1 if roll < 0.85 else int(chance() * len(tokens))
        tokens[at], tokens[other] = tokens[other], tokens[at]


def _any_construct(symbols: Sequence[GrammarSymbol], chance: Chance) -> GrammarSymbol | None:
    """Pick evenly among sequences with keywords and operands: random edits miss rare ones."""
    found = [
        symbol
        for symbol in symbols
        if symbol.kind is SymbolForm.SEQUENCE and len(set(map(_is_fixed, symbol.parts))) == 2
    ]
    return pick(chance, found) if found else None


def _drop_operands(walk: _RandomWalk, construct: int, chance: Chance) -> None:
    """Drop one operand or all, and keep the keywords and punctuation: `{ : }`, `if ( ) x`."""
    parts = [at for at, parent in enumerate(walk.parents) if parent == construct]
    operands = [at for at in parts if not _is_fixed(walk.symbols[at])]
    dropped = set(operands) if chance() < 0.7 else {pick(chance, operands)}
    for at, parent in enumerate(walk.parents):
        if parent in dropped:
            dropped.add(at)
    terminals = (at for at, symbol in enumerate(walk.symbols) if symbol.kind is SymbolForm.TERMINAL)
    for token, at in enumerate(terminals):
        if at in dropped:
            walk.tokens[token] = ""


def _is_fixed(symbol: GrammarSymbol) -> bool:
    """Whether it is a keyword or punctuation, which its rule spells out."""
    return symbol.kind is SymbolForm.TERMINAL and bool(symbol.literal or not symbol.name)
