"""Carries out a request: configures with CMake, builds what it needs, and runs the tests."""

from __future__ import annotations

from pathlib import Path

from stress_stack.runners.session import Session
from stress_stack.runners.workspace import remove

from .build_cache import toolchain_key
from .build_graph import BuildEdge, BuildGraph
from .builder import CompileError, GraphBuilder
from .cmake import first_error
from .configure import ConfigureError, configure
from .ctest import CTestEntry, TestSelection, ask_ctest
from .ctest_command import named_cases, run_command
from .framework_cases import run_cases
from .line_coverage import LineCoverage
from .programs import GOOGLETEST, TestProgram, link_program
from .source_files import SourceFiles
from .tampering import check_compiled_sources

_SHOWN_OUTPUT = 6000


def drive(session: Session) -> None:
    for name in [name for name in session.variables if name.startswith("GTEST_")]:
        del session.variables[name]
    toolchain_key(session.variables["PATH"])  # raises if a tool is missing, which is no verdict
    # Objects hold their own paths, so the folder must be the same from run to run.
    build = f"{Path(session.scratch).parent}/build-{session.cache.key(session.tree)[:8]}"
    remove(build)
    Path(build).mkdir(0o700)
    try:
        configure(session, build)
        _Suite(session, BuildGraph(build)).run()
    except ConfigureError as error:
        session.load_error("", str(error))
    finally:
        remove(build)


class _Suite:
    def __init__(self, session: Session, graph: BuildGraph) -> None:
        self._session, self._graph = session, graph
        self._sources = sources = SourceFiles(session.tree)
        self._selection = TestSelection(session, graph, sources)
        self._coverage = LineCoverage(session, graph, sources, self._selection.units)
        self._builder = GraphBuilder(session, graph, sources, self._coverage.measures)
        self._programs: dict[BuildEdge, TestProgram] = {}

    def run(self) -> None:
        request, entries = self._session.request, self._selection.entries
        self._builder.make_data()
        if request.fail_fast and not request.restores:
            for entry in entries:
                if self._build(entry):
                    self._test(entry)
                elif request.required:
                    return
            return
        # A solver's code must not run while there is still something to compile.
        built = [entry for entry in entries if self._build(entry)]
        if request.restores:
            reads, units = self._builder.compiler.reads, self._selection.units
            check_compiled_sources(self._session, self._sources, reads, units)
        for path in request.hidden:
            self._sources.text(f"{self._session.tree}/{path}")  # It is remembered for later.
        with self._session.hidden_tests:
            for entry in built:
                self._test(entry)

    def _build(self, entry: CTestEntry) -> bool:
        try:
            for edge in self._selection.needs(entry):
                self._builder.make(edge)
            if entry.program and entry.program not in self._programs:
                program = link_program(self._builder, entry.program, self._selection.only)
                self._programs[entry.program] = program
                for unit, error in program.unbuilt.items():
                    self._unbuilt([self._sources.from_root(unit.inputs[0])], error)
        except CompileError as error:
            self._unbuilt(self._selection.files(entry), error)
            return False
        self._coverage.learn(self._builder.measured)
        return True

    def _unbuilt(self, paths: list[str], error: CompileError) -> None:
        print(str(error)[:_SHOWN_OUTPUT])
        for path in filter(None, paths):
            self._session.load_error(path, first_error(str(error)))

    def _test(self, entry: CTestEntry) -> None:
        session, sources, coverage = self._session, self._sources, self._coverage
        program = self._programs[entry.program] if entry.program else None
        files = self._selection.files(entry) or [sources.from_root(entry.declared_in)]
        if program and not program.is_intact():
            session.tamper(f"the program of {entry.name} was replaced")
            return
        entries = self._discovered(entry, files[0]) if entry.discovers else [entry]
        if entries and program and program.framework and not entries[0].is_judged_by_ctest:
            if entry.discovers and program.framework == GOOGLETEST:
                entries[0].filters = []
            if run_cases(session, sources, coverage, entries[0], program, files[0]):
                return
        if program and program.naming and not (entry.discovers or entry.is_judged_by_ctest):
            # A command with arguments stays one test: they may pick cases of their own.
            cases = [] if entry.argv[1:] else named_cases(session, entry, program.naming)
            entries = cases or entries
        for each in entries:
            if not each.case or session.wants(each.name):
                run_command(session, sources, coverage, each, files)

    def _discovered(self, entry: CTestEntry, path: str) -> list[CTestEntry]:
        listed = (
            CTestEntry(test, self._graph) for test in ask_ctest(self._session, self._graph.folder)
        )
        found = [each for each in listed if each.argv and each.program is entry.program]
        for each in found:
            each.prefix, each.case = entry.prefix, each.name
            each.name = f"{entry.prefix}::{each.name}"
        if not found:
            self._session.load_error(path, f"CTest found no test in {entry.prefix}")
        return found
