"""Makes a test program: with the probe, and with only the files of tests that are asked for."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection
from pathlib import Path

from stress_stack.runners.cache import Cache
from stress_stack.runners.start import MODULES
from stress_stack.runners.workspace import identity

from .building import Builder
from .compiling import BuildError, like
from .contents import Contents, base_name
from .naming import Naming, naming_of
from .ninja import Edge

GOOGLETEST = "GOOGLETEST"
UNITY = "UNITY"
MAIN = re.compile(r"\bmain\s*\([^;{]*\)\s*(?:try\s*)?\{")

_PROBE = f"{MODULES}/probe.c"
_CASE = re.compile(r"^[ \t]*(?:TYPED_)?TEST(?:_F|_P)?\s*\(", re.MULTILINE)
_SERVES_OTHERS = re.compile(r"\bAddGlobalTestEnvironment\b|\bmain\s*\(")


class Program:
    """A test program that has been linked."""

    def __init__(
        self, edge: Edge, framework: str, naming: Naming | None, unbuilt: dict[Edge, BuildError]
    ) -> None:
        self.path = edge.output
        self.framework = framework
        """The one whose cases the probe can follow; "" if there is none."""
        self.naming = naming
        self.unbuilt = unbuilt
        """The files of tests that it had to do without."""
        self._identity = identity(Path(self.path).stat())

    def is_intact(self) -> bool:
        return Path(self.path).exists() and identity(Path(self.path).stat()) == self._identity


def holds_cases(contents: Contents, unit: Edge) -> bool:
    return bool(_CASE.search(contents.text(unit.inputs[0])))


def link_program(builder: Builder, edge: Edge, only: Collection[str] | None) -> Program:
    """`only` are the files whose cases are needed. Raises BuildError."""
    builder.make_libraries(edge)
    contents, units = builder.contents, builder.graph.units(edge)
    optional = [
        unit
        for unit in units
        if holds_cases(contents, unit) and not _SERVES_OTHERS.search(contents.text(unit.inputs[0]))
    ]
    spare = [unit for unit in optional if only is not None and unit.inputs[0] not in only]
    if any("_P(" in contents.text(path) for path in only or ()):
        spare = [unit for unit in spare if "INSTANTIATE_" not in contents.text(unit.inputs[0])]
    unbuilt: dict[Edge, BuildError] = {}
    for unit in sorted(units, key=lambda unit: unit in optional):
        try:
            if unit not in spare:
                builder.make(unit)
        except BuildError as error:
            if unit not in optional:
                raise
            unbuilt[unit] = error
    built = [unit for unit in units if unit not in spare and unit not in unbuilt]
    try:
        framework = _link(builder, edge, built, [*spare, *unbuilt])
    except BuildError as error:
        if not spare or (unbuilt and not set(built) & set(optional)):
            raise next(iter(unbuilt.values()), error) from None
        return link_program(builder, edge, None)  # one file of tests uses another's helpers
    headers = (path for unit in built for path in builder.compiler.reads.get(unit, ()))
    return Program(edge, framework, naming_of(headers), unbuilt)


def _link(builder: Builder, edge: Edge, units: list[Edge], without: list[Edge]) -> str:
    framework, header, model = _framework(builder, edge, units)
    if model is None or (without and framework != GOOGLETEST):
        raise BuildError(f"{base_name(edge.output)} can't be linked without some of its files")
    try:
        probe = _probe(builder, model, f'-DKIT_{framework}="{header}"' if framework else "-DKIT")
    except BuildError as error:
        if without:
            raise
        print(f"The cases of {base_name(edge.output)} can't be told apart:\n{error}")
        framework, probe = "", _probe(builder, model, "-DKIT")
    wrapped = ",--wrap=UnityDefaultTestRun" if framework == UNITY else ""
    builder.link(edge, without, [probe], f"-Wl,--wrap=main{wrapped}")
    return framework


def _framework(builder: Builder, edge: Edge, units: list[Edge]) -> tuple[str, str, Edge | None]:
    """With its header, and the compilation whose flags suit that."""
    reads = builder.compiler.reads
    for unit in units:
        for path in reads.get(unit, ()):
            if path.endswith("/gtest/gtest.h"):
                return GOOGLETEST, path, unit
            if path.endswith("/unity.h") and "RUN_TEST" in builder.contents.text(unit.inputs[0]):
                # Its settings decide how its state is laid out.
                made = (e for e in builder.graph.closure([edge]) if e in reads)
                own = (e for e in made if base_name(e.inputs[0]) == "unity.c")
                return UNITY, path, next(own, unit)
    return "", "", next((unit for unit in units if unit.rule.startswith(("C_", "CXX_"))), None)


def _probe(builder: Builder, model: Edge, definition: str) -> str:
    """Programs that are compiled alike share one."""
    settings = [model.variables.get(name, "") for name in ("DEFINES", "INCLUDES", "FLAGS")]
    language = model.rule.partition("_")[0]
    output = f"{builder.graph.folder}/kit-{Cache.key(language, definition, *settings)}.o"
    if not Path(output).exists():
        builder.compiler.compile(like(model, _PROBE, output, shlex.quote(definition)))
    return output
