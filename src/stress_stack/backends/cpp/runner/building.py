"""Builds what one test needs, and no more."""

from __future__ import annotations

import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Callable

from stress_stack.runners.session import Session

from .additions import Additions
from .compiling import BuildError, Compiler
from .contents import Contents
from .ninja import Edge, Graph, quoted

_DISCOVERY_LIMIT = re.compile(r"(TEST_DISCOVERY_TIMEOUT=)\d+")
_DUMPING = "-Wl,-u,__gcov_dump,-u,__gcov_reset"


class Builder:
    def __init__(
        self, session: Session, graph: Graph, contents: Contents, measured: Callable[[Edge], bool]
    ) -> None:
        self.graph, self.contents = graph, contents
        self.compiler = Compiler(session, graph, contents)
        self.measured: list[Edge] = []
        self._is_measured = measured
        self._counts = bool(session.request.cover)
        has_gold = shutil.which("ld.gold", path=session.variables["PATH"])
        self._linkers = ["-fuse-ld=gold", ""] if has_gold else [""]
        self._additions = Additions(graph, contents, self.compiler)
        self._errors: dict[Edge, BuildError | None] = {}

    def make(self, edge: Edge) -> None:
        """Each edge runs once, and fails alike for all that need it."""
        if edge not in self._errors:
            self._errors[edge] = None
            try:
                for earlier in self.graph.before(edge):
                    self.make(earlier)
                self._run(edge)
            except BuildError as error:
                self._errors[edge] = error
        if failure := self._errors[edge]:
            raise failure

    def make_libraries(self, program: Edge) -> None:
        """All that it needs but its own objects."""
        units = self.graph.units(program)
        for edge in self.graph.before(program):
            if edge not in units:
                self.make(edge)

    def make_data(self) -> None:
        """Run the default targets that compile nothing, such as those that copy test data."""
        everything = self.graph.makers.get(f"{self.graph.folder}/all")
        for edge in self.graph.closure([everything] if everything else []):
            is_custom = edge.rule == "CUSTOM_COMMAND"
            if is_custom and not any(e.compiles for e in self.graph.closure([edge])):
                with suppress(BuildError):
                    self.make(edge)

    def link(
        self,
        edge: Edge,
        without: Collection[Edge] = (),
        first: Sequence[str] = (),
        flags: str = "",
    ) -> None:
        """Less the objects of `without`, and after the objects `first`."""
        left_out = {unit.output for unit in without}
        objects = [*first, *(path for path in edge.inputs if path not in left_out)]
        flags = f"{edge.variables.get('LINK_FLAGS', '')} {flags}"
        if self._counts:
            # The probe must get the program's own copy of these, and not a library's.
            flags += f" --coverage {_DUMPING if edge.makes_program else ''}"
        # What a library lacks must come to light here, for `additions` to look for it.
        attempts = [f"{linker} -Wl,-z,defs" for linker in self._linkers[:1]] + self._linkers[-1:]
        for attempt in attempts:
            try:
                self._link(edge, objects, f"{attempt} {flags}")
            except BuildError:
                if attempt is attempts[-1]:
                    raise
            else:
                self._errors[edge] = None
                return

    def _link(self, edge: Edge, objects: list[str], flags: str) -> None:
        added: list[str] = []
        while True:
            changes = {
                "in": quoted(objects + added),
                "LINK_FLAGS": flags,
                "POST_BUILD": _DISCOVERY_LIMIT.sub(r"\g<1>600", edge.variables["POST_BUILD"]),
            }
            try:
                return self.compiler.shell(edge, changes)
            except BuildError as error:
                more = self._additions.defining(str(error), edge, added)
                if not more:
                    raise
                added += more

    def _run(self, edge: Edge) -> None:
        if edge.compiles:
            # Without its precompiled form, a header is read as text, and so is in the cache's keys.
            if not edge.output.endswith(".gch"):
                measured = self._is_measured(edge)
                self.compiler.compile(edge, measured)
                self.measured += [edge] * measured
        elif edge.links:
            self.link(edge)
        elif edge.rule not in ("phony", "RERUN_CMAKE", "VERIFY_GLOBS"):
            self.compiler.shell(edge, {})
