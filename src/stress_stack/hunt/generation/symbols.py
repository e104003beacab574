"""A grammar as a graph of symbols, and a derivation as a walk through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from stress_stack.hunt.generation.patterns import TokenPattern

ENDLESS = 2**60
"""Stands for no upper bound, and for the size of what can't be generated."""


class SymbolForm(Enum):
    TERMINAL = auto()
    SEQUENCE = auto()
    CHOICE = auto()
    REPEAT = auto()


@dataclass(eq=False, slots=True, repr=False)
class GrammarSymbol:
    """Rules refer to each other, so it is filled in after it is made. Then it never changes."""

    kind: SymbolForm
    label: str
    """Unique in its grammar, and free of spaces."""
    within: str
    """The rule that it is written in."""
    name: str = ""
    """The name of its rule, alias or terminal. A group or a literal has none."""
    parts: list["GrammarSymbol"] = field(default_factory=list)
    low: int = 1
    high: int = 1
    pattern: TokenPattern | None = None
    """None for a terminal that is only declared."""
    literal: str | None = None
    """A terminal's text, if it has only one."""
    priority: int = 0
    order: int = -1
    """Its index in `in_order`. It is higher than its parts', except where rules recurse."""


@dataclass(frozen=True)
class Derivation:
    symbols: Sequence[GrammarSymbol]
    """Each symbol comes before its parts, and those from left to right."""
    parents: Sequence[int]
    spans: Sequence[tuple[int, int]]
    """Where each of the terminals is in the text."""


def in_order(start: GrammarSymbol) -> list[GrammarSymbol]:
    """Every symbol that `start` leads to, parts first. This sets each one's `order`."""
    ordered: list[GrammarSymbol] = []
    seen, pending = {start}, [(start, iter(start.parts))]
    while pending:
        symbol, parts = pending[-1]
        if part := next((part for part in parts if part not in seen), None):
            seen.add(part)
            pending.append((part, iter(part.parts)))
        else:
            symbol.order = len(ordered)
            ordered.append(pending.pop()[0])
    return ordered


def fixed_point[T](
    symbols: Sequence[GrammarSymbol], initial: T, measure: Callable[[GrammarSymbol, list[T]], T]
) -> list[T]:
    """Measure each symbol from its parts, until nothing changes. The list is by `order`."""
    values = [initial] * len(symbols)
    while True:
        before = values.copy()
        for symbol in symbols:
            values[symbol.order] = measure(symbol, [values[part.order] for part in symbol.parts])
        if values == before:
            return values


def fewest_tokens(symbol: GrammarSymbol, parts: list[int]) -> int:
    if symbol.kind is SymbolForm.TERMINAL:
        return 1 if symbol.pattern else ENDLESS
    return min(parts) if symbol.kind is SymbolForm.CHOICE else min(ENDLESS, sum(parts) * symbol.low)
