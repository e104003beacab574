"""The jobs that the scripts in the sandbox are given, and their answers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stress_stack.backends.linter import UnsupportedError
from stress_stack.backends.python.grammar.parser import parse
from stress_stack.backends.python.layout import module_name
from stress_stack.backends.python.lock.recipes import PYTHON
from stress_stack.backends.test_writer import (
    TOOLS,
    FunctionUnderTest,
    MutantStatus,
    Screening,
    TargetSuite,
)
from stress_stack.domain.symbols import Mutant, Symbol, SymbolKind
from stress_stack.sandbox.process import TREE
from stress_stack.store.values import encode, put_value, typed

PACKAGE = "_testgen"
"""The package in which the scripts are laid out in the sandbox."""
RAISES = "raises"
_START = (
    f"import sys; sys.path.append({TOOLS!r}); "
    f"from {PACKAGE}.scripts.testgen_start import main; sys.exit(main(sys.argv[1]))"
)


@dataclass(frozen=True)
class KnownCalls:
    """Small programs whose last line is a call. `_ref(module, name)` stands for an import."""

    direct: tuple[str, ...] = ()
    indirect: tuple[str, ...] = ()
    """Calls to something else, which went on to call the function."""
    made_up: tuple[str, ...] = ()
    options: tuple[tuple[str, str], ...] = ()
    """Optional parameters, each with a value to try."""


@dataclass(frozen=True)
class CallCase:
    setup: str
    call: str
    watched: tuple[str, ...]
    """The variables that the call may change."""
    label: str
    """What sets it apart from the other cases, for the test's name."""


@dataclass(frozen=True)
class CaseObservation:
    case: int
    raises: str
    checks: tuple[str, ...]
    """Comparisons that hold, of `result`, `error` or a watched variable."""
    kills: dict[int, tuple[str, ...]]
    """The checks that each mutant fails. RAISES means that a test would fail before its checks."""


@dataclass(frozen=True)
class _Screened:
    statuses: tuple[tuple[MutantStatus, ...], ...]
    inputs: dict[str, KnownCalls]


@dataclass(frozen=True)
class TestBody:
    """What `DraftTest.body` holds, as JSON."""

    setup: str
    call: str
    raises: str
    checks: tuple[str, ...]


def screen(suite: TargetSuite, functions: Sequence[FunctionUnderTest]) -> Screening:
    tests = {test for function in functions for test in function.tests}
    # With no file to collect, pytest would collect the whole suite.
    tests = tests or set(list(suite.test_files)[:1])
    job = {
        "functions": [_described(suite, function) for function in functions],
        "files": sorted({f"{TREE}/{suite.test_files[test]}" for test in tests}),
        "options": suite.request.options,
        "test_timeout": suite.request.test_timeout,
    }
    answer = _ask(suite, "screen", job, _Screened)
    mutants = [mutant for function in functions for mutant in function.mutants]
    statuses = [status for own in answer.statuses for status in own]
    inputs = put_value(suite.tree.objects, answer.inputs)
    return Screening(dict(zip(mutants, statuses, strict=False)), inputs)


def observe(
    suite: TargetSuite, functions: Sequence[FunctionUnderTest], cases: Sequence[Sequence[CallCase]]
) -> list[list[CaseObservation]]:
    """For each function, the cases that tell it from some mutant."""
    described = [
        {**_described(suite, function), "cases": own}
        for function, own in zip(functions, cases, strict=True)
    ]
    return _ask(suite, "observe", {"functions": described}, list[list[CaseObservation]])


def _ask[T](suite: TargetSuite, name: str, job: Mapping[str, object], kind: type[T]) -> T:
    sources = [f"{TREE}/{path}" for path in suite.request.sources]
    files = {"job.json": encode({**job, "sources": sources}), "request.json": encode(suite.request)}
    outputs = suite.run((PYTHON, "-I", "-S", "-B", "-c", _START, name), files)
    try:
        return typed(kind, json.loads(outputs["answer.json"]))
    except (KeyError, ValueError) as error:
        raise UnsupportedError("the project's code ended its run with no answer.") from error


def _described(suite: TargetSuite, function: FunctionUnderTest) -> dict[str, object]:
    symbol, source = function.symbol, suite.tree[function.symbol.path]
    encoding = parse(source).encoding
    return {
        "id": symbol.id,
        "file": f"{TREE}/{symbol.path}",
        "module": module_name(symbol.path, suite.layout),
        "name": symbol.shown_name.rpartition(".")[2],
        "line": symbol.start,
        "tests": function.tests,
        "mutants": [
            {"text": _alone(source, symbol, mutant).decode(encoding, "replace"), "tests": tests}
            for mutant, tests in function.mutants.items()
        ],
    }


def _alone(source: bytes, symbol: Symbol, mutant: Mutant) -> bytes:
    """Only the mutated function, which is quick to compile, at its own lines and in its class."""
    after = len(source.splitlines()) - symbol.end
    lines = mutant.apply(source).removeprefix(b"\xef\xbb\xbf").splitlines()
    own = lines[symbol.start - 1 : len(lines) - after]
    before = [b""] * (symbol.start - 1)
    if symbol.kind is SymbolKind.METHOD:
        before[-1:] = [f"class {symbol.shown_name.split('.')[-2]}:".encode()]
    elif own[0][:1].isspace():
        before[-1:] = [b"if True:"]
    return b"\n".join([*before, *own, b""])
