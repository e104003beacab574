"""Inputs with very deep nesting or very long numbers, to which no gain in coverage leads."""

import random
import re
from collections.abc import Iterator, Sequence

_BRACKETS = (b"()", b"[]", b"{}", b"<>")
_DIGITS = 5000
_CHOICES = 30


def stretched(corpus: Sequence[bytes], depth: int, die: random.Random) -> Iterator[bytes]:
    """One for each kind of bracket and one for a number, each made from a short input."""
    ordered = sorted(corpus, key=lambda data: (len(data), data))

    def some(pattern: bytes) -> list[re.Match[bytes]]:
        found = list(filter(None, (re.search(pattern, data[:200]) for data in ordered)))[:_CHOICES]
        return die.sample(found, min(1, len(found)))

    for pair in _BRACKETS:
        opening, closing = pair[:1], pair[1:]
        pattern = rb"(\%s)([^\%s\%s]*)\%s" % (opening, opening, closing, closing)
        for found in some(pattern):
            nested = opening * depth + found[2] + closing * depth
            yield found.string[: found.start()] + nested + found.string[found.end() :]
    for found in some(rb"[1-9]"):
        yield found.string[: found.start()] + found[0] * _DIGITS + found.string[found.end() :]
