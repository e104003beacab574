"""Choosing the few cases, and the few checks in each, that kill the most mutants."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stress_stack.backends.python.testgen.cases import cases
from stress_stack.backends.python.testgen.jobs import RAISES, Case, Inputs, Observation, observe
from stress_stack.backends.python.testgen.style import new_path
from stress_stack.backends.test_writer import DraftTest, FunctionUnderTest, WriterContext
from stress_stack.domain.files import Digest
from stress_stack.domain.symbols import Symbol
from stress_stack.store.values import encode, get_value

_SHORT = re.compile(r"-?\d{1,6}|None|True|False")
_EMPTY = {"[]": "an empty list", "''": "an empty string", "{}": "an empty dict"}


@dataclass(frozen=True)
class Body:
    setup: str
    call: str
    raises: str
    checks: tuple[str, ...]


def draft(
    bench: WriterContext, targets: Sequence[FunctionUnderTest], inputs: Digest
) -> list[DraftTest]:
    known = get_value(bench.tree.objects, inputs, dict[str, Inputs])
    tried = [cases(known.get(t.symbol.id, Inputs()), _code(bench, t.symbol)) for t in targets]
    drafts: list[DraftTest] = []
    for target, own, seen in zip(targets, tried, observe(bench, targets, tried), strict=False):
        mutants, path = list(target.mutants), new_path(bench, target)
        for observation, kills in _cover(seen, own):
            case = own[observation.case]
            body = Body(case.setup, case.call, observation.raises, _checks(observation, kills))
            name = _name(target.symbol, body, case.label, {earlier.name for earlier in drafts})
            killed = tuple(mutants[number] for number in kills)
            drafts.append(DraftTest(target.symbol, path, name, killed, encode(body).decode()))
    return drafts


def _code(bench: WriterContext, symbol: Symbol) -> str:
    lines = bench.tree[symbol.path].splitlines()[symbol.body_start - 1 : symbol.end]
    return b"\n".join(lines).decode(errors="replace")


def _cover(
    observations: list[Observation], tried: list[Case]
) -> Iterator[tuple[Observation, list[int]]]:
    left = {number for observation in observations for number in observation.kills}

    def merit(observation: Observation) -> tuple[int, int, int]:
        case = tried[observation.case]
        size = len(case.setup + case.call + "".join(observation.checks[:1]))
        return len(left & observation.kills.keys()), -(size // 80), -observation.case

    while left:
        best = max(observations, key=merit)
        kills = sorted(left & best.kills.keys())
        left -= set(kills)
        yield best, kills


def _checks(observation: Observation, kills: list[int]) -> tuple[str, ...]:
    """The first check of a result says what the test is about. A message is pinned only at need."""
    chosen = set() if observation.raises else set(observation.checks[:1])
    for number in kills:
        failed = observation.kills[number]
        if RAISES not in failed and chosen.isdisjoint(failed):
            chosen.add(failed[0])
    return tuple(check for check in observation.checks if check in chosen)


def _name(symbol: Symbol, body: Body, label: str, taken: set[str]) -> str:
    words = f"test {symbol.shown_name} {_outcome(body)} {label}"
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", words).lower()
    name = stem = "_".join(re.findall(r"[a-z0-9]+", words))
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_case_{number}"
    return name


def _outcome(body: Body) -> str:
    if body.raises:
        return f"raises {re.findall(r'\w+', body.raises)[-1]}"
    check = ast.parse(body.checks[-1], mode="eval").body
    assert isinstance(check, ast.Compare)
    subject, value = ast.unparse(check.left), ast.unparse(check.comparators[0])
    names = re.findall(r"\w+", subject)
    if "result" not in names:
        return f"updates {'its state' if names[-1] == 'subject' else names[-1]}"
    if names[-1] != "result":
        return f"sets {names[-1]}"
    if subject != "result":
        return "yields" if "list" in names else "result"
    if _SHORT.fullmatch(value):
        return f"returns {value.replace('-', 'minus ')}"
    return f"returns {_EMPTY[value]}" if value in _EMPTY else "result"
