"""Which of CTest's tests a request needs, and which files they are written in."""

from __future__ import annotations

import os
import re
from pathlib import Path

from stress_stack.runners.session import Session

from .contents import Contents, base_name
from .linking import MAIN, holds_cases
from .listing import Entry, read_listing
from .ninja import Edge, Graph

_TEST_NAME = re.compile(r"(?i)(?<![a-z])(?:unit)?(?:test|spec|check)|(?-i:[a-z]Test)")
_CMAKE = ("CMakeLists.txt", ".cmake")


class Choice:
    def __init__(self, session: Session, graph: Graph, contents: Contents) -> None:
        self._session, self._graph, self._contents = session, graph, contents
        self._places = [f"{path}/" if path else "" for path in session.request.paths]
        known = [entry for entry in read_listing(graph) or self._unlisted() if self._counts(entry)]
        wanted = [entry for entry in known if self._is_wanted(entry)]
        fixtures = {name for entry in wanted for name in _fixtures(entry, "REQUIRED")}
        first = [entry for entry in known if fixtures & _fixtures(entry, "SETUP")]
        last = [entry for entry in known if fixtures & _fixtures(entry, "CLEANUP")]
        self.entries = list(dict.fromkeys(first + [e for e in wanted if e not in last] + last))
        self.units = [
            unit
            for program in dict.fromkeys(entry.program for entry in self.entries if entry.program)
            for unit in graph.units(program)
            if self.only is None or unit.inputs[0] in self.only or not holds_cases(contents, unit)
        ]
        """The compilations of the test programs' own files."""

    @property
    def only(self) -> set[str] | None:
        """The files whose cases are needed; None if that can't be told."""
        units = {edge.inputs[0] for edge in self._graph.edges if edge.compiles}
        named = {f"{self._session.tree}/{path}" for path in self._session.request.paths}
        has_header = any(Path(path).is_file() for path in named - units)
        if not named or (has_header and self._session.request.tests is not None):
            return None
        return {path for path in units if self._is_asked_for(self._contents.inside(path))}

    def files(self, entry: Entry) -> list[str]:
        """Those that make the test what it is, from the tree's root, with the likeliest first."""
        contents = self._contents
        units = self._graph.units(entry.program) if entry.program else []
        given = [os.path.normpath(Path(entry.folder, word)) for word in entry.argv]
        paths = [unit.inputs[0] for unit in units] + [p for p in given if Path(p).is_file()]
        inside = [path for path in map(contents.inside, dict.fromkeys(paths)) if path]
        tests = [path for path in inside if _TEST_NAME.search(path)] or inside
        return sorted(tests, key=lambda p: not MAIN.search(contents.text(f"{contents.tree}/{p}")))

    def needs(self, entry: Entry) -> list[Edge]:
        """What else to build: a test may start a program that it does not declare."""
        graph = self._graph
        units = graph.units(entry.program) if entry.program else []
        words = [*entry.argv[1:], *entry.variables.values()]
        said = " ".join(words + [unit.variables.get("DEFINES", "") for unit in units])
        linked = [edge for edge in graph.edges if edge.links and edge is not entry.program]
        named = [edge for edge in linked if edge.output in said]
        everything = graph.makers.get(f"{graph.folder}/all")
        return named if named or entry.program or not everything else [everything]

    def _unlisted(self) -> list[Entry]:
        """With no test known to CTest, the programs that hold GoogleTest's cases are the tests."""
        return [
            Entry({"name": base_name(edge.output), "command": [edge.output]}, self._graph)
            for edge in self._graph.edges
            if edge.makes_program
            and any(holds_cases(self._contents, unit) for unit in self._graph.units(edge))
        ]

    def _counts(self, entry: Entry) -> bool:
        """A test of the build itself, or a dependency's own, can judge no change."""
        has_files = any(not path.endswith(_CMAKE) for path in self.files(entry))
        return has_files or bool(_fixtures(entry, "SETUP") | _fixtures(entry, "CLEANUP"))

    def _is_wanted(self, entry: Entry) -> bool:
        tests = self._session.request.tests
        if tests is None:
            return any(map(self._is_asked_for, self.files(entry)))
        start = f"{entry.prefix}::"
        return any(test == entry.name or test.startswith(start) for test in tests)

    def _is_asked_for(self, path: str) -> bool:
        return not self._places or f"{path}/".startswith(tuple(self._places))


def _fixtures(entry: Entry, kind: str) -> set[str]:
    return set(entry.properties.get(f"FIXTURES_{kind}", ()))
