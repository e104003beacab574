"""The tests that CTest knows, which of them a request needs, and the files they are in."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from stress_stack.runners.session import Session

from .build_graph import BuildEdge, BuildGraph
from .cmake import split_options
from .programs import MAIN, holds_cases
from .source_files import SourceFiles, base_name

_LISTING = "listed-tests.json"
_NOT_BUILT = re.compile(r"(.+)_NOT_BUILT(?:-\w+)?")
_FILTER = "--gtest_filter="
_BY_OUTPUT = ("WILL_FAIL", "PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION")
_TEST_NAME = re.compile(r"(?i)(?<![a-z])(?:unit)?(?:test|spec|check)|(?-i:[a-z]Test)")
_CMAKE = ("CMakeLists.txt", ".cmake")


class CTestEntry:
    """A test of CTest's: one command, which may hold many cases."""

    def __init__(self, fields: dict[str, Any], graph: BuildGraph) -> None:
        self.name: str = fields["name"]
        self.properties = {p["name"]: p["value"] for p in fields.get("properties", [])}
        self.folder: str = self.properties.get("WORKING_DIRECTORY", graph.folder)
        self.argv: list[str] = list(fields.get("command", []))
        self.declared_in: str = fields.get("file", "")
        self.program: BuildEdge | None = None
        """What links the program, if the command is one that the build makes."""
        self.discovers = "command" not in fields and bool(_NOT_BUILT.fullmatch(self.name))
        """It stands for tests that CTest learns of once the program is built."""
        if self.discovers:
            self.program = _program_named(graph, _NOT_BUILT.sub(r"\1", self.name))
        elif self.argv:
            maker = graph.makers.get(os.path.normpath(Path(self.folder, self.argv[0])))
            self.program = maker if maker and maker.makes_program else None
        self.prefix = base_name(self.program.output) if self.program else self.name
        """What the ids of its cases start with."""
        self.case = ""
        """The one case of a program that it runs, if it is known to."""
        self.filters = [word[len(_FILTER) :] for word in self.argv if word.startswith(_FILTER)]

    @property
    def variables(self) -> dict[str, str]:
        pairs = (entry.partition("=") for entry in self.properties.get("ENVIRONMENT", []))
        return {name: value for name, _, value in pairs}

    @property
    def arguments(self) -> list[str]:
        """Its arguments, apart from those with which CTest would pick GoogleTest's cases."""
        picking = (_FILTER, "--gtest_also_run_disabled_tests", "--gtest_output")
        return [word for word in self.argv[1:] if not word.startswith(picking)]

    @property
    def is_judged_by_ctest(self) -> bool:
        """Whether its properties judge the command as a whole, so that cases don't count."""
        return any(self.properties.get(name) for name in _BY_OUTPUT)


def write_listing(session: Session, build: str) -> None:
    """CTest gives a test's command only if its program exists, so each gets a stand-in."""
    graph = BuildGraph(build)
    later = {CTestEntry(fields, graph).program for fields in ask_ctest(session, build)}
    stand_ins = [Path(e.output) for e in graph.edges if e.makes_program and e not in later]
    for path in stand_ins:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755)
    Path(build, _LISTING).write_text(json.dumps(ask_ctest(session, build)))
    for path in stand_ins:
        path.unlink()


def read_listing(graph: BuildGraph) -> list[CTestEntry]:
    """Entries that each pick some cases of one GoogleTest program become one."""
    entries: dict[object, CTestEntry] = {}
    for fields in json.loads(Path(graph.folder, _LISTING).read_text()):
        entry = CTestEntry(fields, graph)
        key: object = entry
        if entry.properties.get("DISABLED") or not (entry.argv or entry.program):
            continue
        if entry.filters and "-" not in entry.filters[0] and not entry.is_judged_by_ctest:
            key = (entry.program, entry.folder, repr([entry.arguments, entry.variables]))
        if entries.setdefault(key, entry) is not entry:
            entries[key].filters += entry.filters
    return _named_apart(list(entries.values()), graph)


def ask_ctest(session: Session, build: str) -> list[dict[str, Any]]:
    """Asks in each outermost folder that has tests, since that may not be the top one."""
    options = split_options(session.request.options)[1]
    tests = []
    for folder, below, names in os.walk(build):
        below.sort()
        if "CTestTestfile.cmake" in names:
            below.clear()
            ran = session.run(["ctest", "--show-only=json-v1", *options], folder, quiet=True)
            if (start := ran.output.find("{\n")) < 0:
                session.load_error("", f"CTest could not list the tests: {ran.output[-400:]}")
                continue
            document = json.JSONDecoder().raw_decode(ran.output, start)[0]
            trace = document["backtraceGraph"]
            for test in document["tests"]:
                if "backtrace" in test:
                    test["file"] = trace["files"][trace["nodes"][test["backtrace"]]["file"]]
                tests.append(test)
    return tests


class TestSelection:
    def __init__(self, session: Session, graph: BuildGraph, sources: SourceFiles) -> None:
        self._session, self._graph, self._sources = session, graph, sources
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
            if self.only is None or unit.inputs[0] in self.only or not holds_cases(sources, unit)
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
        return {path for path in units if self._is_asked_for(self._sources.from_root(path))}

    def files(self, entry: CTestEntry) -> list[str]:
        """The test's own files, from the tree's root, with the one that has `main` first."""
        sources = self._sources
        units = self._graph.units(entry.program) if entry.program else []
        given = [os.path.normpath(Path(entry.folder, word)) for word in entry.argv]
        paths = [unit.inputs[0] for unit in units] + [p for p in given if Path(p).is_file()]
        inside = [path for path in map(sources.from_root, dict.fromkeys(paths)) if path]
        tests = [path for path in inside if _TEST_NAME.search(path)] or inside
        return sorted(tests, key=lambda p: not MAIN.search(sources.text(f"{sources.tree}/{p}")))

    def needs(self, entry: CTestEntry) -> list[BuildEdge]:
        """What else to build: a test may start a program that it does not declare."""
        graph = self._graph
        units = graph.units(entry.program) if entry.program else []
        words = [*entry.argv[1:], *entry.variables.values()]
        said = " ".join(words + [unit.variables.get("DEFINES", "") for unit in units])
        linked = [edge for edge in graph.edges if edge.links and edge is not entry.program]
        named = [edge for edge in linked if edge.output in said]
        everything = graph.makers.get(f"{graph.folder}/all")
        return named if named or entry.program or not everything else [everything]

    def _unlisted(self) -> list[CTestEntry]:
        """With no test known to CTest, the programs that hold GoogleTest's cases are the tests."""
        return [
            CTestEntry({"name": base_name(edge.output), "command": [edge.output]}, self._graph)
            for edge in self._graph.edges
            if edge.makes_program
            and any(holds_cases(self._sources, unit) for unit in self._graph.units(edge))
        ]

    def _counts(self, entry: CTestEntry) -> bool:
        """Leaves out tests of the build itself and of dependencies, which judge no change."""
        has_files = any(not path.endswith(_CMAKE) for path in self.files(entry))
        return has_files or bool(_fixtures(entry, "SETUP") | _fixtures(entry, "CLEANUP"))

    def _is_wanted(self, entry: CTestEntry) -> bool:
        tests = self._session.request.tests
        if tests is None:
            return any(map(self._is_asked_for, self.files(entry)))
        start = f"{entry.prefix}::"
        return any(test == entry.name or test.startswith(start) for test in tests)

    def _is_asked_for(self, path: str) -> bool:
        return not self._places or f"{path}/".startswith(tuple(self._places))


def _program_named(graph: BuildGraph, target: str) -> BuildEdge | None:
    programs = (edge for edge in graph.edges if edge.makes_program)
    return next(
        (e for e in programs if base_name(e.variables["OBJECT_DIR"]) == f"{target}.dir"), None
    )


def _named_apart(entries: list[CTestEntry], graph: BuildGraph) -> list[CTestEntry]:
    names = Counter(entry.name for entry in entries)
    prefixes = Counter(entry.prefix for entry in entries)
    for entry in entries:
        if names[entry.name] > 1:
            entry.name = f"{os.path.relpath(entry.folder, graph.folder)}/{entry.name}"
        if prefixes[entry.prefix] > 1:
            entry.prefix = entry.name
    return entries


def _fixtures(entry: CTestEntry, kind: str) -> set[str]:
    return set(entry.properties.get(f"FIXTURES_{kind}", ()))
