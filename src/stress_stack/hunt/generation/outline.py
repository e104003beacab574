"""The outline of an input: a tree of byte ranges that the reducer can drop or replace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random

from stress_stack.hunt.generation.lexicon import Lexicon
from stress_stack.hunt.generation.patterns import EdgeCase
from stress_stack.hunt.generation.symbols import Derivation, GrammarSymbol, SymbolForm, fixed_point

_DRAWS = 12
_LONGEST_SUBSTITUTE = 200


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class OutlineNode:
    start: int
    """An offset in bytes, as is `end`."""
    end: int
    children: Sequence["OutlineNode"] = ()
    kinds: frozenset[str] = frozenset()
    """A node may replace another with which it shares a kind."""
    is_optional: bool = True
    substitutes: tuple[bytes, ...] = ()
    """Short texts that could take its place."""


class Outliner:
    def __init__(self, symbols: Sequence[GrammarSymbol], lexicon: Lexicon) -> None:
        chance = Random(0).random
        words = {terminal: _plainest(terminal, lexicon) for terminal in lexicon.patterns}

        def shortest(symbol: GrammarSymbol, parts: list[list[str] | None]) -> list[str] | None:
            known = [part for part in parts if part is not None]
            if symbol.kind is SymbolForm.TERMINAL:
                return [words[symbol]] if symbol in words else None
            if symbol.kind is SymbolForm.CHOICE:
                return min(known, key=lambda part: (len("".join(part)), part), default=None)
            if sum(map(len, known)) * symbol.low > _LONGEST_SUBSTITUTE:
                return None
            tokens = [token for part in known for token in part if token] * symbol.low
            return tokens if len(known) == len(parts) or not symbol.low else None

        self._substitutes = [
            () if tokens is None else (lexicon.join(tokens, chance, 0, 0)[0].encode(),)
            for tokens in fixed_point(symbols, None, shortest)
        ]

    def outline(self, derivation: Derivation, text: str) -> OutlineNode:
        """Symbols with the same text become one node, and those with none are left out."""
        offsets = [0, *accumulate(len(character.encode()) for character in text)]
        symbols, spans = derivation.symbols, list(derivation.spans)
        found: list[list[OutlineNode]] = [[] for _ in range(len(symbols) + 1)]
        for index in range(len(symbols) - 1, -1, -1):
            symbol, parent, children = symbols[index], derivation.parents[index], found[index][::-1]
            if symbol.kind is SymbolForm.TERMINAL:
                start, end = spans.pop()
                children = [OutlineNode(offsets[start], offsets[end], is_optional=False)] * (
                    end > start
                )
            if not children:
                continue
            node = children[0]
            if len(children) > 1:
                node = OutlineNode(node.start, children[-1].end, children, is_optional=False)
            is_item = parent >= 0 and symbols[parent].kind is SymbolForm.REPEAT
            node = replace(
                node,
                kinds=node.kinds | {symbol.label},
                is_optional=is_item or (node.is_optional and symbol.kind is SymbolForm.REPEAT),
                substitutes=self._substitutes[symbol.order] + node.substitutes[-1:],
            )
            found[parent].append(node)
        return OutlineNode(0, offsets[-1], found[-1], is_optional=False)


def _plainest(terminal: GrammarSymbol, lexicon: Lexicon) -> str:
    chance = Random(0).random
    drawn = [lexicon.spell(terminal, chance, EdgeCase.SHORTEST) for _ in range(_DRAWS)]
    fitting = [text for text in ("0", "a") if lexicon.read(terminal, text, 0) == 1]
    return min(fitting + drawn, key=lambda text: len(text.encode()))
