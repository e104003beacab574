"""Links a test program: with the probe, and with only the test files that are asked for."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.cache import Cache
from stress_stack.runners.start import MODULES
from stress_stack.runners.workspace import identity

from .build_graph import BuildEdge
from .builder import CompileError, GraphBuilder, compilation_like
from .source_files import SourceFiles, base_name

GOOGLETEST = "GOOGLETEST"
UNITY = "UNITY"
MAIN = re.compile(r"\bmain\s*\([^;{]*\)\s*(?:try\s*)?\{")

_PROBE = f"{MODULES}/probe.c"
_CASE = re.compile(r"^[ \t]*(?:TYPED_)?TEST(?:_F|_P)?\s*\(", re.MULTILINE)
_SERVES_OTHERS = re.compile(r"\bAddGlobalTestEnvironment\b|\bmain\s*\(")


class CaseNaming(NamedTuple):
    """How a Catch2 or doctest program lists its cases, and is told to run one."""

    listing: tuple[str, ...]
    option: str
    special: str
    """The characters that mean something in a name, unless they are escaped."""
    nothing_ran: str


_DOCTEST = CaseNaming(("--list-test-cases",), "--test-case=", r"[,\\]", r"test cases: +0 \|")
_CATCH_2 = CaseNaming(
    ("--list-test-names-only",), "", r"[][,\\\"]|^~", "No tests ran|No test cases matched"
)
_CATCH_3 = _CATCH_2._replace(listing=("--list-tests", "--verbosity", "quiet"))
_BY_HEADER = {
    "doctest.h": _DOCTEST,
    "catch.hpp": _CATCH_2,
    "catch_test_macros.hpp": _CATCH_3,
    "catch_amalgamated.hpp": _CATCH_3,
}


class TestProgram:
    """A test program that has been linked."""

    def __init__(
        self,
        edge: BuildEdge,
        framework: str,
        naming: CaseNaming | None,
        unbuilt: dict[BuildEdge, CompileError],
    ) -> None:
        self.path = edge.output
        self.framework = framework
        """The framework whose cases the probe can follow; "" if there is none."""
        self.naming = naming
        self.unbuilt = unbuilt
        """The test files that did not compile, and were left out."""
        self._identity = identity(Path(self.path).stat())

    def is_intact(self) -> bool:
        return Path(self.path).exists() and identity(Path(self.path).stat()) == self._identity


def holds_cases(sources: SourceFiles, unit: BuildEdge) -> bool:
    return bool(_CASE.search(sources.text(unit.inputs[0])))


def link_program(
    builder: GraphBuilder, edge: BuildEdge, only: Collection[str] | None
) -> TestProgram:
    """`only` are the files whose cases are needed. Raises CompileError."""
    builder.make_libraries(edge)
    sources, units = builder.sources, builder.graph.units(edge)
    optional = [
        unit
        for unit in units
        if holds_cases(sources, unit) and not _SERVES_OTHERS.search(sources.text(unit.inputs[0]))
    ]
    spare = [unit for unit in optional if only is not None and unit.inputs[0] not in only]
    if any("_P(" in sources.text(path) for path in only or ()):
        spare = [unit for unit in spare if "INSTANTIATE_" not in sources.text(unit.inputs[0])]
    unbuilt: dict[BuildEdge, CompileError] = {}
    for unit in sorted(units, key=lambda unit: unit in optional):
        try:
            if unit not in spare:
                builder.make(unit)
        except CompileError as error:
            if unit not in optional:
                raise
            unbuilt[unit] = error
    built = [unit for unit in units if unit not in spare and unit not in unbuilt]
    try:
        framework = _link(builder, edge, built, [*spare, *unbuilt])
    except CompileError as error:
        if not spare or (unbuilt and not set(built) & set(optional)):
            raise next(iter(unbuilt.values()), error) from None
        return link_program(builder, edge, None)  # one file of tests uses another's helpers
    headers = (path for unit in built for path in builder.compiler.reads.get(unit, ()))
    return TestProgram(edge, framework, _naming_of(headers), unbuilt)


def _link(
    builder: GraphBuilder, edge: BuildEdge, units: list[BuildEdge], without: list[BuildEdge]
) -> str:
    framework, header, model = _framework(builder, edge, units)
    if model is None or (without and framework != GOOGLETEST):
        raise CompileError(f"{base_name(edge.output)} can't be linked without some of its files")
    try:
        probe = _probe(
            builder,
            model,
            f'-DTEST_RUNNER_{framework}="{header}"' if framework else "-DTEST_RUNNER",
        )
    except CompileError as error:
        if without:
            raise
        print(f"The cases of {base_name(edge.output)} can't be told apart:\n{error}")
        framework, probe = "", _probe(builder, model, "-DTEST_RUNNER")
    wrapped = ",--wrap=UnityDefaultTestRun" if framework == UNITY else ""
    builder.link(edge, without, [probe], f"-Wl,--wrap=main{wrapped}")
    return framework


def _framework(
    builder: GraphBuilder, edge: BuildEdge, units: list[BuildEdge]
) -> tuple[str, str, BuildEdge | None]:
    """The program's framework, its header, and a compilation whose flags suit that header."""
    reads = builder.compiler.reads
    for unit in units:
        for path in reads.get(unit, ()):
            if path.endswith("/gtest/gtest.h"):
                return GOOGLETEST, path, unit
            if path.endswith("/unity.h") and "RUN_TEST" in builder.sources.text(unit.inputs[0]):
                # The flags that Unity itself was compiled with decide the layout of its state.
                made = (e for e in builder.graph.closure([edge]) if e in reads)
                own = (e for e in made if base_name(e.inputs[0]) == "unity.c")
                return UNITY, path, next(own, unit)
    return "", "", next((unit for unit in units if unit.rule.startswith(("C_", "CXX_"))), None)


def _probe(builder: GraphBuilder, model: BuildEdge, definition: str) -> str:
    """The probe's object file. Programs that are compiled alike share one."""
    settings = [model.variables.get(name, "") for name in ("DEFINES", "INCLUDES", "FLAGS")]
    language = model.rule.partition("_")[0]
    output = f"{builder.graph.folder}/probe-{Cache.key(language, definition, *settings)}.o"
    if not Path(output).exists():
        builder.compiler.compile(compilation_like(model, _PROBE, output, shlex.quote(definition)))
    return output


def _naming_of(headers: Iterable[str]) -> CaseNaming | None:
    return next((_BY_HEADER[name] for name in map(base_name, headers) if name in _BY_HEADER), None)
