"""What the scripts in the sandbox are asked, and what they answer."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stress_stack.backends.linter import UnsupportedError
from stress_stack.backends.python.locking.recipes import PYTHON
from stress_stack.backends.python.syntax.parsing import parse
from stress_stack.backends.python.testgen.facade import PACKAGE
from stress_stack.backends.test_writer import (
    TOOLS,
    FunctionUnderTest,
    MutantStatus,
    Screening,
    WriterContext,
)
from stress_stack.domain.files import Layout, is_under
from stress_stack.domain.symbols import Mutant, Symbol, SymbolKind
from stress_stack.sandbox.process import TREE
from stress_stack.store.values import encode, put_value, typed

RAISES = "raises"
_START = (
    f"import sys; sys.path.append({TOOLS!r}); "
    f"from {PACKAGE}.scripts.testgen_start import main; sys.exit(main(sys.argv[1]))"
)


@dataclass(frozen=True)
class Inputs:
    """Programs whose last line is a call. `_ref(module, name)` stands for an import."""

    direct: tuple[str, ...] = ()
    indirect: tuple[str, ...] = ()
    """Calls to something else, which went on to call the function."""
    made_up: tuple[str, ...] = ()
    options: tuple[tuple[str, str], ...] = ()
    """Optional parameters, each with a value to try."""


@dataclass(frozen=True)
class Case:
    setup: str
    call: str
    watched: tuple[str, ...]
    """The variables that the call may change."""
    label: str
    """What sets it apart, for the test's name."""


@dataclass(frozen=True)
class Observation:
    case: int
    raises: str
    checks: tuple[str, ...]
    """Comparisons that hold, of `result`, `error` or a watched variable."""
    kills: dict[int, tuple[str, ...]]
    """For a mutant, the checks that it fails; RAISES if no test would get as far as those."""


@dataclass(frozen=True)
class _Screened:
    fates: tuple[tuple[MutantStatus, ...], ...]
    inputs: dict[str, Inputs]


def screen(bench: WriterContext, targets: Sequence[FunctionUnderTest]) -> Screening:
    tests = {test for target in targets for test in target.tests} or set(list(bench.test_files)[:1])
    job = {
        "targets": [_described(bench, target) for target in targets],
        "files": sorted({f"{TREE}/{bench.test_files[test]}" for test in tests}),
        "options": bench.request.options,
        "patience": bench.request.test_timeout,
    }
    answer = _ask(bench, "screen", job, _Screened)
    mutants = [mutant for target in targets for mutant in target.mutants]
    fates = [fate for fates in answer.fates for fate in fates]
    inputs = put_value(bench.tree.objects, answer.inputs)
    return Screening(dict(zip(mutants, fates, strict=False)), inputs)


def observe(
    bench: WriterContext, targets: Sequence[FunctionUnderTest], cases: Sequence[Sequence[Case]]
) -> list[list[Observation]]:
    """For each target, the cases that tell it from some mutant."""
    described = [
        {**_described(bench, target), "cases": own}
        for target, own in zip(targets, cases, strict=True)
    ]
    return _ask(bench, "observe", {"targets": described}, list[list[Observation]])


def module_name(path: str, layout: Layout) -> str:
    roots = [root for root in layout.import_roots if is_under(path, (root,))]
    inner = path.removeprefix(max(roots, key=len, default="")).lstrip("/")
    return inner.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _ask[T](bench: WriterContext, name: str, job: Mapping[str, object], kind: type[T]) -> T:
    sources = [f"{TREE}/{path}" for path in bench.request.sources]
    files = {"job.json": encode({**job, "sources": sources}), "request.json": encode(bench.request)}
    outputs = bench.run((PYTHON, "-I", "-S", "-B", "-c", _START, name), files)
    try:
        return typed(kind, json.loads(outputs["answer.json"]))
    except (KeyError, ValueError) as error:
        raise UnsupportedError("the project's code ended its run with no answer.") from error


def _described(bench: WriterContext, target: FunctionUnderTest) -> dict[str, object]:
    symbol, source = target.symbol, bench.tree[target.symbol.path]
    encoding = parse(source).encoding
    return {
        "id": symbol.id,
        "file": f"{TREE}/{symbol.path}",
        "module": module_name(symbol.path, bench.layout),
        "name": symbol.shown_name.rpartition(".")[2],
        "line": symbol.start,
        "tests": target.tests,
        "mutants": [
            {"text": _alone(source, symbol, mutant).decode(encoding, "replace"), "tests": tests}
            for mutant, tests in target.mutants.items()
        ],
    }


def _alone(source: bytes, symbol: Symbol, mutant: Mutant) -> bytes:
    """Just the mutated function, which is quick to compile, at its lines and in its class."""
    after = len(source.splitlines()) - symbol.end
    lines = mutant.apply(source).removeprefix(b"\xef\xbb\xbf").splitlines()
    own = lines[symbol.start - 1 : len(lines) - after]
    before = [b""] * (symbol.start - 1)
    if symbol.kind is SymbolKind.METHOD:
        before[-1:] = [f"class {symbol.shown_name.split('.')[-2]}:".encode()]
    elif own[0][:1].isspace():
        before[-1:] = [b"if True:"]
    return b"\n".join([*before, *own, b""])
