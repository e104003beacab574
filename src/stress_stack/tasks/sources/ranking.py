"""Ranking candidates, so that the most demanding are tried first."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from stress_stack.tasks.candidate import Candidate

_BEST_SIZES = (150, 1000)
_SAME_MODULE_PENALTY = 0.15


@dataclass(frozen=True)
class Scored:
    candidate: Candidate
    score: float


@dataclass(frozen=True)
class Ranking:
    """One source's candidates, the best first."""

    candidates: Sequence[Candidate]
    is_by_size: bool


def size_score(lines: int) -> float:
    """0 for a change of a good size, and less the further it is from one."""
    least, most = _BEST_SIZES
    return -max(math.log(least / lines), 0.6 * math.log(lines / most), 0.0)


def ranked(scored: Iterable[Scored]) -> list[Candidate]:
    """Best first, but spread over modules: each loses a little to those ahead of it in its own."""
    ahead: Counter[str] = Counter()
    adjusted = []
    for entry in sorted(scored, key=lambda entry: (-entry.score, entry.candidate.id)):
        module = entry.candidate.module
        adjusted.append((entry.score - _SAME_MODULE_PENALTY * ahead[module], entry.candidate))
        ahead[module] += 1
    return [candidate for _, candidate in sorted(adjusted, key=lambda pair: -pair[0])]


def interleaved(rankings: Sequence[Ranking]) -> tuple[Candidate, ...]:
    """Large before medium before small. Scores of different sources don't compare, so within each
    of those the sources take turns.
    """
    order: list[Candidate] = []
    for label in ("large", "medium", "small"):
        lists = (
            [c for c in each.candidates if (c.size.label if each.is_by_size else "large") == label]
            for each in rankings
        )
        for turn in zip_longest(*lists):
            order += sorted(filter(None, turn), key=_place_in_turn)
    return tuple(order)


def _place_in_turn(candidate: Candidate) -> tuple[bool, int]:
    """Of two that overlap the first wins: a real change over a cut, and then the larger."""
    return candidate.change.policy.shares_base_tree, -candidate.size.lines
