"""Whether a text is in a grammar's language, and how it is derived: Earley's algorithm.

Lark's own parsers won't do. LALR refuses many grammars, and its Earley parser reserves no words and
cuts them anywhere, so that `SELECTFROM` is a keyword and a name.
"""

from collections.abc import Sequence
from functools import reduce
from heapq import heappop, heappush
from operator import or_

from stress_stack.hunt.generation.lexicon import Lexicon
from stress_stack.hunt.generation.symbols import (
    ENDLESS,
    Derivation,
    GrammarSymbol,
    SymbolForm,
    fixed_point,
)

_Item = tuple[GrammarSymbol, int, int]
"""A symbol, how many of its parts have been read, and where it began."""
_Link = tuple[int, _Item, _Item] | None
"""Where the last part began, the item before that part, and the part's own item."""
_Chart = dict[int, dict[_Item, _Link]]
_MAY_BE_EMPTY = 1


class EarleyParser:
    def __init__(self, symbols: Sequence[GrammarSymbol], lexicon: Lexicon) -> None:
        self._start, self._lexicon = symbols[-1], lexicon
        self._firsts = fixed_point(symbols, 0, _first_terminals)

    def parse(self, text: str) -> Derivation | None:
        chart: _Chart = {0: {(self._start, 0, 0): None}}
        waiting: dict[tuple[GrammarSymbol, int], list[_Item]] = {}
        places = [0]
        while places:
            at = heappop(places)
            starts = [at]
            while (after := self._lexicon.skip(text, starts[-1])) > starts[-1]:
                starts.append(after)
            tokens = self._tokens(text, starts)
            finished = self._close(at, chart[at], waiting, tokens)
            if starts[-1] == len(text) and (self._start, 0) in finished:
                return _derivation(chart, finished[self._start, 0], at)
            for terminal, (start, end) in tokens.items():
                if (terminal, at) in waiting and end > at:
                    if end not in chart:
                        heappush(places, end)
                    for item in waiting[terminal, at]:
                        link = (at, item, (terminal, 1, start))
                        chart.setdefault(end, {}).setdefault(_advanced(item), link)
        return None

    def _tokens(self, text: str, starts: list[int]) -> dict[GrammarSymbol, tuple[int, int]]:
        """The terminals that come next. One may match ignored text, if it takes all of that."""
        tokens = {}
        for start, skipped in zip(starts, [*starts[1:], starts[-1]], strict=True):
            for terminal, pattern in self._lexicon.patterns.items():
                if pattern.regex.match(text, start):
                    end = self._lexicon.read(terminal, text, start)
                    if end is not None and end >= skipped and terminal not in tokens:
                        tokens[terminal] = (start, end)
        return tokens

    def _close(
        self,
        at: int,
        items: dict[_Item, _Link],
        waiting: dict[tuple[GrammarSymbol, int], list[_Item]],
        tokens: dict[GrammarSymbol, tuple[int, int]],
    ) -> dict[tuple[GrammarSymbol, int], _Item]:
        """Predict and complete at one place. Gives what ends here, by where it began."""
        ahead = sum(2 << terminal.order for terminal in tokens) | _MAY_BE_EMPTY
        finished = {(t, at): (t, 1, at) for t, (_, end) in tokens.items() if end == at}
        queue = list(items)

        def add(item: _Item, link: _Link) -> None:
            if item not in items:
                items[item] = link
                queue.append(item)

        for item in queue:
            symbol, read, origin = item
            is_whole, expected = _state(symbol, read)
            if is_whole and (symbol, origin) not in finished:
                finished[symbol, origin] = item
                for outer in waiting.get((symbol, origin), ()):
                    add(_advanced(outer), (origin, outer, item))
            for part in expected:
                if self._firsts[part.order] & ahead:
                    waiting.setdefault((part, at), []).append(item)
                    if (part, at) in finished:
                        add(_advanced(item), (at, item, finished[part, at]))
                    elif part.kind is not SymbolForm.TERMINAL:
                        add((part, 0, at), None)
        return finished


def _state(symbol: GrammarSymbol, read: int) -> tuple[bool, list[GrammarSymbol]]:
    """Whether it may end here, and what may come next."""
    if symbol.kind is SymbolForm.SEQUENCE:
        return read == len(symbol.parts), symbol.parts[read : read + 1]
    return read >= symbol.low, symbol.parts if read < symbol.high else []


def _advanced(item: _Item) -> _Item:
    symbol, read, origin = item
    return symbol, read + (symbol.high < ENDLESS or read <= symbol.low), origin


def _first_terminals(symbol: GrammarSymbol, parts: list[int]) -> int:
    """The terminals that can start a symbol, as a set of bits by their `order`."""
    if symbol.kind is SymbolForm.TERMINAL:
        return 2 << symbol.order | bool(symbol.pattern and not symbol.pattern.shortest)
    if symbol.kind is not SymbolForm.SEQUENCE:
        return reduce(or_, parts) | (not symbol.low)
    first = 0
    for part in parts:
        first |= part & ~_MAY_BE_EMPTY
        if not part & _MAY_BE_EMPTY:
            return first
    return first | _MAY_BE_EMPTY


def _derivation(chart: _Chart, whole: _Item, end: int) -> Derivation:
    symbols: list[GrammarSymbol] = []
    parents, spans = [], []
    pending = [(whole, end, -1)]
    while pending:
        item, end, parent = pending.pop()
        symbols.append(item[0])
        parents.append(parent)
        if item[0].kind is SymbolForm.TERMINAL:
            spans.append((item[2], end))
            continue
        while link := chart[end][item]:
            pending.append((link[2], end, len(symbols) - 1))
            end, item, _ = link
    return Derivation(symbols, parents, spans)
