"""Inputs and characters per CPU second, beside Hypothesis's `from_lark` on the same grammars.

Usage: generation.py [SECONDS]

Each gets so many CPU seconds for each grammar, from its first input on, so loading is not timed.
Hypothesis only generates: it has no database and shrinks nothing.
"""

import sys
import time
from contextlib import suppress
from itertools import count

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.extra.lark import from_lark
from lark import Lark

from stress_stack.hunt.generation.generator import PROFILES, generate
from stress_stack.hunt.generation.grammar import SHIPPED, load_grammar
from stress_stack.spec.files import shipped_grammar


def ours(name, collect):
    grammar = load_grammar(name)
    for seed in count():
        collect(generate(grammar, seed, PROFILES["full"]).text)


def hypothesis(name, collect):
    @settings(
        max_examples=10**6,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(from_lark(Lark(shipped_grammar(name).read_text(encoding="utf-8"))))
    def run(text):
        collect(text)

    run()


def rates(tool, name, seconds):
    texts, times = [], []

    def collect(text):
        texts.append(text)
        times.append(time.process_time())
        if times[-1] - times[0] > seconds:
            # The one exception that Hypothesis lets through at once.
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        tool(name, collect)
    amounts = len(texts), len(set(texts)), sum(map(len, texts))
    return [amount / (times[-1] - times[0]) for amount in amounts]


def main(seconds=3):
    print("| Grammar | Inputs | Distinct inputs | Characters |\n|---|---|---|---|")
    for name in SHIPPED:
        both = (rates(tool, name, float(seconds)) for tool in (ours, hypothesis))
        pairs = zip(*both, strict=True)
        cells = " | ".join(f"{we:,.0f} to {they:,.0f} ({we / they:.0f}x)" for we, they in pairs)
        print(f"| `{name}` | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
