"""Text that matches a regular expression.

Only `Random.random` is promised to stay the same across versions of Python, so every draw in this
package is made from it. Nor does anything depend on the version of Unicode.
"""

import re
import string
from collections.abc import Callable, Sequence
from enum import StrEnum
from importlib import import_module
from typing import Any

Chance = Callable[[], float]


class EdgeCase(StrEnum):
    NONE = ""
    SHORTEST = "shortest"
    LONGEST = "longest"
    UNUSUAL = "unusual"


LONG = 16
"""What has no upper bound counts as longest from this many characters or items."""

_Draw = Callable[[Chance, EdgeCase, dict[int, str]], str]
# The standard library's own reading of a pattern has no public name.
_parser: Any = import_module("re._parser")
_compiler: Any = import_module("re._compiler")

_PLAIN = string.ascii_letters + string.digits + " " + string.punctuation
_UNUSUAL = "\0\b\t\n\v\f\r\x1b\x7f\x85\xa0\xdf\xe9\u0130\u0301\u0663\u200b\u2028\u4e2d\ufeff\uffff"
_UNUSUAL += "\U0001f600\U0010ffff"
_LENGTHS = (LONG, 20, 33, 65, 130, 260)
_GOES_ON = 0.75
_TRIES = 30
_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "ANY", "IN")


def pick[T](chance: Chance, items: Sequence[T]) -> T:
    return items[int(chance() * len(items))]


def count_between(chance: Chance, low: int, high: int, goes_on: float) -> int:
    while low < high and chance() < goes_on:
        low += 1
    return low


def long_count(chance: Chance, low: int, high: int) -> int:
    return high if high - low <= _LENGTHS[-1] else low + pick(chance, _LENGTHS)


def is_unusual(text: str) -> bool:
    return not (text.isascii() and text.isprintable())


class TokenPattern:
    """Raises `re.error` for a pattern that is malformed or matches nothing."""

    def __init__(self, source: str) -> None:
        self.regex = re.compile(source)
        self.is_delicate = False
        """Whether a match depends on more than the characters drawn, as with a look-ahead."""
        self.may_be_unusual = False
        self.is_word = True
        """Whether it only spells out words, as a keyword does."""
        parsed = _parser.parse(source)
        self.shortest, self.longest = parsed.getwidth()
        self._draw = self._sequence(parsed, self.regex.flags)

    def draw(self, chance: Chance, edge: EdgeCase, is_taken: Callable[[str], object]) -> str:
        """Text that a lexer would read as this one token. Failing that, the last attempt."""
        for attempt in range(_TRIES):
            text = self._draw(chance, edge if attempt < _TRIES // 3 else EdgeCase.NONE, {})
            if self.is_word and not edge and not attempt:
                text = pick(chance, (text.upper(), text.lower()))
            found = self.regex.match(text)
            if found and found.end() == len(text) and not is_taken(text):
                break
        return text

    def _sequence(self, nodes: Any, flags: int) -> _Draw:
        parts = [self._node(str(code), (code, value), flags) for code, value in nodes]
        if len(parts) == 1:
            return parts[0]
        return lambda chance, edge, groups: "".join([part(chance, edge, groups) for part in parts])

    def _node(self, code: str, node: Any, flags: int) -> _Draw:
        value = node[1]
        if code in _ONE_CHARACTER:
            self.is_word &= code == "LITERAL" and chr(value) in f"{string.ascii_letters}_"
            return self._character(node, flags)
        if code == "BRANCH":
            options = [self._sequence(option, flags) for option in value[1]]
            return lambda chance, edge, groups: pick(chance, options)(chance, edge, groups)
        if code == "SUBPATTERN":
            inner = self._sequence(value[3], (flags | value[1]) & ~value[2])
            return inner if value[0] is None else _remembered(value[0], inner)
        self.is_delicate |= code != "MAX_REPEAT"
        if code.endswith("_REPEAT"):
            self.is_word = False
            return _repeated(value[0], value[1], self._sequence(value[2], flags))
        if code == "ATOMIC_GROUP":
            return self._sequence(value, flags)
        if code == "GROUPREF":
            return lambda _chance, _edge, groups: groups.get(value, "")
        if code == "GROUPREF_EXISTS":
            yes, no = (self._sequence(branch or (), flags) for branch in value[1:])
            return lambda chance, edge, seen: (yes if value[0] in seen else no)(chance, edge, seen)
        return lambda _chance, _edge, _groups: ""

    def _character(self, node: Any, flags: int) -> _Draw:
        plain, odd = _characters(node, flags)
        self.may_be_unusual |= is_unusual(plain + odd)
        size = len(plain)

        def draw(chance: Chance, edge: EdgeCase, _: dict[int, str]) -> str:
            if edge is EdgeCase.UNUSUAL and chance() < 0.5:
                return pick(chance, odd)
            return plain[int(chance() * size)]

        return draw if plain != odd or size > 1 else lambda _chance, _edge, _groups: plain


def _remembered(group: int, inner: _Draw) -> _Draw:
    def draw(chance: Chance, edge: EdgeCase, groups: dict[int, str]) -> str:
        groups[group] = inner(chance, edge, groups)
        return groups[group]

    return draw


def _repeated(low: int, high: int, item: _Draw) -> _Draw:
    goes_on = 0.5 if high - low == 1 else _GOES_ON

    def draw(chance: Chance, edge: EdgeCase, groups: dict[int, str]) -> str:
        if edge is EdgeCase.SHORTEST:
            count = low
        elif edge is EdgeCase.LONGEST:
            count = long_count(chance, low, high)
            edge = edge if count < LONG else EdgeCase.NONE
        else:
            count = count_between(chance, low, high, goes_on)
        return "".join([item(chance, edge, groups) for _ in range(count)])

    return draw


def _characters(node: Any, flags: int) -> tuple[str, str]:
    """A character set's usual members, and its unusual ones: at its borders or far from ASCII."""
    code, value = node
    if str(code) == "LITERAL" and not 0xD800 <= value <= 0xDFFF:
        letter = chr(value)
        both = letter + letter.swapcase() * bool(flags & re.I and letter in string.ascii_letters)
        return both, both
    ranges = [
        bounds if str(kind) == "RANGE" else (bounds, bounds)
        for kind, bounds in (value if str(code) == "IN" else ())
        if str(kind) in ("RANGE", "LITERAL")
    ]
    # Whoever writes \d or \w seldom means the digits and letters of every script.
    tests = [
        _compiler.compile(_parser.SubPattern(_parser.State(), [node]), mode).match
        for mode in (flags, flags & ~re.UNICODE | re.ASCII)
    ]

    def members(points: Sequence[int]) -> str:
        real = (chr(at) for at in points if 0 <= at < 0xD800 or 0xDFFF < at <= 0x10FFFF)
        return "".join(c for c in dict.fromkeys(real) if all(test(c) for test in tests))

    borders = [point for low, high in ranges for point in (low - 1, low, high, high + 1)]
    odd = members([*map(ord, _UNUSUAL), *borders])
    plain = members([*map(ord, _PLAIN)])
    if plain == " ":
        plain = " " * 6 + members([*map(ord, "\n\t")])
    spread = [low + (high - low) * step // 15 for low, high in ranges for step in range(16)]
    plain = plain or members(spread) or odd
    if not plain:
        raise re.error("a set of characters is empty")
    return plain, odd or plain
