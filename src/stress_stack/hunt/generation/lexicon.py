"""What a lexer adds to a grammar: reserved words, and the gaps that keep tokens apart.

Both apply only where white space is ignored. Any other grammar spells out every character.
"""

import re
from collections.abc import Callable, Sequence

from stress_stack.hunt.generation.patterns import LONG, Chance, EdgeCase, TokenPattern, pick
from stress_stack.hunt.generation.symbols import GrammarSymbol

_EDGES = (EdgeCase.SHORTEST, EdgeCase.LONGEST, EdgeCase.UNUSUAL, EdgeCase.UNUSUAL)
_LOOKAHEAD = 64
# Between two characters of a word, or after the point of a number, as in `1.and`.
_IN_WORD = re.compile(r"[0-9A-Za-z_$\x80-\U0010ffff]{2}|(?<=[0-9])\.[A-Za-z_]").match


def _never(_: str) -> bool:
    return False


def any_edge(chance: Chance) -> EdgeCase:
    return pick(chance, _EDGES)


class Lexicon:
    def __init__(self, symbols: Sequence[GrammarSymbol], ignored: Sequence[GrammarSymbol]) -> None:
        self.patterns = {symbol: symbol.pattern for symbol in symbols if symbol.pattern}
        self._ignored = [symbol.pattern for symbol in ignored if symbol.pattern]
        self.space = next((gap for gap in " \n\t" if self.skip(gap, 0)), "")
        self._taken = {symbol: self._taken_from(symbol) for symbol in self.patterns}
        literals = [symbol.literal for symbol in self.patterns if symbol.literal]
        self._longer = {
            one: tuple(other for other in literals if other != one and other.startswith(one))
            for one in literals
        }
        others = (p for symbol, p in self.patterns.items() if not symbol.literal and not p.is_word)
        self._rivals = [pattern.regex.match for pattern in (*others, *self._ignored)]

    def spell(self, terminal: GrammarSymbol, chance: Chance, edge: EdgeCase) -> str:
        return terminal.literal or self.patterns[terminal].draw(chance, edge, self._taken[terminal])

    def skip(self, text: str, at: int) -> int:
        """Where one ignored token that starts here ends."""
        matches = (pattern.regex.match(text, at) for pattern in self._ignored)
        return max((found.end() for found in matches if found), default=at)

    def read(self, terminal: GrammarSymbol, text: str, at: int) -> int | None:
        """Where this terminal ends, if it is here."""
        found = self.patterns[terminal].regex.match(text, at)
        if not found or self._taken[terminal](found[0]):
            return None
        is_cut = self.space and found[0] not in ("", ".") and _IN_WORD(text, found.end() - 1)
        return None if is_cut else found.end()

    def join(
        self, tokens: Sequence[str], chance: Chance, loose: float, edges: float
    ) -> tuple[str, list[tuple[int, int]]]:
        """The text, and each token's place in it. `loose` is the share of needless gaps."""
        gaps = self._gaps(tokens, chance, loose, edges) if self._ignored else [""] * len(tokens)
        spans, at = [], 0
        for token, gap in zip(tokens, gaps, strict=True):
            spans.append((at, at + len(token)))
            at += len(token) + len(gap)
        return "".join(map(str.__add__, tokens, gaps)), spans

    def _gaps(self, tokens: Sequence[str], chance: Chance, loose: float, edges: float) -> list[str]:
        """Works from the end, since what follows a token decides whether it needs a gap."""
        gaps, rest = [], ""
        for token in reversed(tokens):
            roll = chance() if token else 1.0
            if roll < loose * edges:
                gap = self._filler(chance, rest)
            else:
                gap = self.space if roll < loose and rest else ""
            if gap != self.space and token and self._runs_on(token, token + gap + rest):
                gap = self.space + gap
            gaps.append(gap)
            rest = (token + gap + rest)[:_LOOKAHEAD]
        return gaps[::-1]

    def _filler(self, chance: Chance, rest: str) -> str:
        """Ignored text, such as a comment, that leaves `rest` alone."""
        edge = EdgeCase.UNUSUAL if chance() < 0.25 else EdgeCase.NONE
        drawn = pick(chance, self._ignored).draw(chance, edge, _never)
        for gap in (drawn, f"{drawn}\n"):
            at, text = 0, gap + rest
            while at < len(gap) and (end := self.skip(text, at)) > at:
                at = end
            if at == len(gap):
                return gap
        return ""

    def _runs_on(self, token: str, text: str) -> bool:
        size = len(token)
        if _IN_WORD(text, size - 1) or text.startswith(self._longer.get(token, ())):
            return True
        return any((found := rival(text)) and found.end() > size for rival in self._rivals)

    def _taken_from(self, terminal: GrammarSymbol) -> Callable[[str], object]:
        """A test for the texts that a lexer would give to a keyword or a stronger terminal."""
        own = self.patterns[terminal]
        if not self.space or own.is_word or own.longest < LONG:
            return _never
        stronger: list[TokenPattern] = [
            pattern
            for other, pattern in self.patterns.items()
            if other.priority > terminal.priority
            or (pattern.is_word and other.priority == terminal.priority)
        ]
        words = re.compile("|".join(p.regex.pattern for p in stronger if not p.regex.groups))
        tests = [words.fullmatch, *(p.regex.fullmatch for p in stronger if p.regex.groups)]
        return tests[0] if len(tests) == 1 else lambda text: any(test(text) for test in tests)
