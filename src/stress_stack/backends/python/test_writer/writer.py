"""The test writer for Python. It chooses the few cases and checks that kill the most mutants."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files

from stress_stack.backends.linter import UnsupportedError
from stress_stack.backends.python import LANGUAGE
from stress_stack.backends.python.test_writer.cases import cases
from stress_stack.backends.python.test_writer.files import new_path, write_files
from stress_stack.backends.python.test_writer.jobs import (
    PACKAGE,
    RAISES,
    CallCase,
    CaseObservation,
    KnownCalls,
    TestBody,
    observe,
    screen,
)
from stress_stack.backends.runner_files import MODULES, relocated
from stress_stack.backends.test_writer import DraftTest, FunctionUnderTest, Screening, TargetSuite
from stress_stack.domain.files import Digest, Files
from stress_stack.domain.symbols import Symbol
from stress_stack.store.values import encode, get_value

_SHORT = re.compile(r"-?\d{1,6}|None|True|False")
_EMPTY = {"[]": "an empty list", "''": "an empty string", "{}": "an empty dict"}


class PythonTestWriter:
    def tools(self) -> Files:
        modules = {
            f"{PACKAGE}/runner/{path.removeprefix(MODULES)}": text
            for path, text in LANGUAGE.runner.files().items()
            if path.startswith(MODULES)
        }
        modules |= {
            f"{PACKAGE}/scripts/{entry.name}": relocated(entry.read_bytes(), "..runner.")
            for entry in files("stress_stack.backends.python.scripts").iterdir()
            if entry.name.startswith("testgen_")
        }
        return {f"{PACKAGE}/__init__.py": b"", f"{PACKAGE}/scripts/__init__.py": b"", **modules}

    def screen(self, suite: TargetSuite, functions: Sequence[FunctionUnderTest]) -> Screening:
        return screen(suite, functions)

    def draft(
        self, suite: TargetSuite, functions: Sequence[FunctionUnderTest], inputs: Digest
    ) -> list[DraftTest]:
        with _reading_recorded_code():
            return _draft(suite, functions, inputs)

    def write(self, suite: TargetSuite, drafts: Sequence[DraftTest]) -> dict[str, bytes]:
        with _reading_recorded_code():
            return write_files(suite, drafts)


@contextmanager
def _reading_recorded_code() -> Iterator[None]:
    """Recorded code may not parse, since it comes from the project's own `repr`."""
    try:
        yield
    except (SyntaxError, ValueError, RecursionError, OverflowError) as error:
        raise UnsupportedError(f"a recorded call can't be rewritten ({error}).") from error


def _draft(
    suite: TargetSuite, functions: Sequence[FunctionUnderTest], inputs: Digest
) -> list[DraftTest]:
    known = get_value(suite.tree.objects, inputs, dict[str, KnownCalls])
    tried = [cases(known.get(f.symbol.id, KnownCalls()), _code(suite, f.symbol)) for f in functions]
    drafts: list[DraftTest] = []
    for function, own, seen in zip(
        functions, tried, observe(suite, functions, tried), strict=False
    ):
        mutants, path = list(function.mutants), new_path(suite, function)
        for observation, kills in _cover(seen, own):
            case = own[observation.case]
            body = TestBody(case.setup, case.call, observation.raises, _checks(observation, kills))
            name = _name(function.symbol, body, case.label, {earlier.name for earlier in drafts})
            killed = tuple(mutants[number] for number in kills)
            drafts.append(DraftTest(function.symbol, path, name, killed, encode(body).decode()))
    return drafts


def _code(suite: TargetSuite, symbol: Symbol) -> str:
    lines = suite.tree[symbol.path].splitlines()[symbol.body_start - 1 : symbol.end]
    return b"\n".join(lines).decode(errors="replace")


def _cover(
    observations: list[CaseObservation], tried: list[CallCase]
) -> Iterator[tuple[CaseObservation, list[int]]]:
    """A few cases, chosen greedily, that kill every mutant that any does; each with its kills."""
    left = {number for observation in observations for number in observation.kills}

    def merit(observation: CaseObservation) -> tuple[int, int, int]:
        case = tried[observation.case]
        size = len(case.setup + case.call + "".join(observation.checks[:1]))
        return len(left & observation.kills.keys()), -(size // 80), -observation.case

    while left:
        best = max(observations, key=merit)
        kills = sorted(left & best.kills.keys())
        left -= set(kills)
        yield best, kills


def _checks(observation: CaseObservation, kills: list[int]) -> tuple[str, ...]:
    """The checks that the kills need.

    A result's first check is always kept, since it says what the test is about. An error's message
    is pinned only if a kill needs it.
    """
    chosen = set() if observation.raises else set(observation.checks[:1])
    for number in kills:
        failed = observation.kills[number]
        if RAISES not in failed and chosen.isdisjoint(failed):
            chosen.add(failed[0])
    return tuple(check for check in observation.checks if check in chosen)


def _name(symbol: Symbol, body: TestBody, label: str, taken: set[str]) -> str:
    words = f"test {symbol.shown_name} {_outcome(body)} {label}"
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", words).lower()
    name = stem = "_".join(re.findall(r"[a-z0-9]+", words))
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_case_{number}"
    return name


def _outcome(body: TestBody) -> str:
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
