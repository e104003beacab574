"""How often `eval`'s 95% intervals hold the truth, for simulated contenders on three repositories.

    python benchmarks/intervals.py

An attempt succeeds if the sum of five normal terms is above zero: the contender's skill, the
repository's ease, how well that repository suits the contender, the task's ease, and luck. A true
solve rate is the mean over all such repositories, and not only the three that were drawn.
"""

import math
import operator
import random
from collections import Counter
from itertools import product
from statistics import NormalDist

from stress_stack.evaluation import statistics

RUNS = 2000
SIZES = ((10, 10, 10), (5, 20, 60), (60, 60, 60))
SPREADS = ((0, 0), (1.2, 0), (0.7, 0.7))
"""The standard deviations of a repository's ease, and of how it suits a contender."""
SKILLS, TASK_SPREAD = (-1.5, -1.5, 0.5), 1.5


def drawn(rng: random.Random, sizes, ease: float, suit: float) -> list[list[list[bool]]]:
    """Each contender's results, by repository."""
    results = [[] for _ in SKILLS]
    for size in sizes:
        level = rng.gauss(0, ease)
        tasks = [rng.gauss(level, TASK_SPREAD) for _ in range(size)]
        for skill, own in zip(SKILLS, results, strict=True):
            here = rng.gauss(skill, suit)
            own.append([rng.gauss(here + task, 1) > 0 for task in tasks])
    return results


def gaps(one, other) -> list[list[int]]:
    return [list(map(operator.sub, a, b)) for a, b in zip(one, other, strict=True)]


def shares(sizes, ease: float, suit: float, runs: int) -> dict[str, float]:
    rng, found = random.Random(19), Counter()
    low, _, high = map(NormalDist(0, math.hypot(ease, suit, TASK_SPREAD, 1)).cdf, SKILLS)
    for _ in range(runs):
        weak, twin, strong = drawn(rng, sizes, ease, suit)
        for name, true, estimate in (
            ("weak held", low, statistics.rate(weak)),
            ("strong held", high, statistics.rate(strong)),
            ("gap held", high - low, statistics.difference(gaps(strong, weak))),
        ):
            found[name] += estimate.low <= true <= estimate.high
        for name, other in (("equals apart", twin), ("unequals apart", strong)):
            found[name] += statistics.p_value(gaps(other, weak)) < statistics.LEVEL
    return {name: count / runs for name, count in found.items()}


if __name__ == "__main__":
    for sizes, spreads in product(SIZES, SPREADS):
        figures = ", ".join(
            f"{n} {share:.1%}" for n, share in shares(sizes, *spreads, RUNS).items()
        )
        print(f"tasks {sizes}, spreads {spreads}: {figures}", flush=True)
