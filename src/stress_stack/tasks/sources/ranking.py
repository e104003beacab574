"""Ranking candidates, and estimating their difficulty."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from stress_stack.tasks.candidate import Candidate

_BEST_SIZES = (8, 40)
_SAME_MODULE_PENALTY = 0.15


@dataclass(frozen=True)
class Scored:
    candidate: Candidate
    score: float


def size_score(lines: int) -> float:
    """0 for a change of a good size, and less the further it is from one."""
    least, most = _BEST_SIZES
    return -max(math.log(least / lines), 0.6 * math.log(lines / most), 0.0)


def difficulty(
    lines: int, files: int, symbols: Sequence[str], neighbours: Mapping[str, set[str]]
) -> str:
    """From the fix's size, its spread, and how much code calls it or is called by it."""
    around = {other for symbol in symbols for other in neighbours.get(symbol, ())} - set(symbols)
    points = (lines > 6) + (lines > 15) + (lines > 40)
    points += (len(symbols) > 1) + (len(symbols) > 3) + (files > 1)
    points += (len(around) > 3) + (len(around) > 10)
    return "easy" if points <= 1 else "medium" if points <= 3 else "hard"


def ranked(scored: Iterable[Scored]) -> list[Candidate]:
    """Best first, but spread over modules: each loses a little to those ahead of it in its own."""
    ahead: Counter[str] = Counter()
    adjusted = []
    for entry in sorted(scored, key=lambda entry: (-entry.score, entry.candidate.id)):
        module = entry.candidate.module
        adjusted.append((entry.score - _SAME_MODULE_PENALTY * ahead[module], entry.candidate))
        ahead[module] += 1
    return [candidate for _, candidate in sorted(adjusted, key=lambda pair: -pair[0])]


def interleaved(rankings: Iterable[Sequence[Candidate]]) -> tuple[Candidate, ...]:
    """Scores of different sources don't compare, so the sources take turns."""
    return tuple(entry for turn in zip_longest(*rankings) for entry in turn if entry)
