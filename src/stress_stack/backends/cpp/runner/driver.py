"""Configure with CMake, build what the request needs, and run CTest's tests case by case."""

from __future__ import annotations

from pathlib import Path

from stress_stack.runners.session import Session
from stress_stack.runners.workspace import remove

from .building import Builder
from .cases import CaseRun
from .choosing import Choice
from .compiling import BuildError
from .configure import ConfigureError, configure
from .contents import Contents
from .guards import inspect_build
from .invocation import first_error
from .linking import GOOGLETEST, Program, link_program
from .listing import Entry, ask_ctest
from .meter import Meter
from .naming import named_cases
from .ninja import Edge, Graph
from .tools import stamp
from .whole import run_whole

_SHOWN_OUTPUT = 6000


def drive(session: Session) -> None:
    for name in [name for name in session.variables if name.startswith("GTEST_")]:
        del session.variables[name]
    stamp(session.variables["PATH"])  # a missing tool is no verdict
    # Objects hold their own paths, so the folder must be the same from run to run.
    build = f"{Path(session.scratch).parent}/build-{session.cache.key(session.tree)[:8]}"
    remove(build)
    Path(build).mkdir(0o700)
    try:
        configure(session, build)
        _Suite(session, Graph(build)).run()
    except ConfigureError as error:
        session.load_error("", str(error))
    finally:
        remove(build)


class _Suite:
    def __init__(self, session: Session, graph: Graph) -> None:
        self._session, self._graph = session, graph
        self._contents = contents = Contents(session.tree)
        self._choice = Choice(session, graph, contents)
        self._meter = Meter(session, graph, contents, self._choice.units)
        self._builder = Builder(session, graph, contents, self._meter.measures)
        self._programs: dict[Edge, Program] = {}

    def run(self) -> None:
        request, entries = self._session.request, self._choice.entries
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
            reads, units = self._builder.compiler.reads, self._choice.units
            inspect_build(self._session, self._contents, reads, units)
        for entry in built:
            self._test(entry)

    def _build(self, entry: Entry) -> bool:
        try:
            for edge in self._choice.needs(entry):
                self._builder.make(edge)
            if entry.program and entry.program not in self._programs:
                program = link_program(self._builder, entry.program, self._choice.only)
                self._programs[entry.program] = program
                for unit, error in program.unbuilt.items():
                    self._unbuilt([self._contents.inside(unit.inputs[0])], error)
        except BuildError as error:
            self._unbuilt(self._choice.files(entry), error)
            return False
        self._meter.learn(self._builder.measured)
        return True

    def _unbuilt(self, paths: list[str], error: BuildError) -> None:
        print(str(error)[:_SHOWN_OUTPUT])
        for path in filter(None, paths):
            self._session.load_error(path, first_error(str(error)))

    def _test(self, entry: Entry) -> None:
        session, contents, meter = self._session, self._contents, self._meter
        program = self._programs[entry.program] if entry.program else None
        files = self._choice.files(entry) or [contents.inside(entry.declared_in)]
        if program and not program.is_intact():
            session.tamper(f"the program of {entry.name} was replaced")
            return
        entries = self._discovered(entry, files[0]) if entry.discovers else [entry]
        if entries and program and program.framework and not entries[0].is_judged_whole:
            if entry.discovers and program.framework == GOOGLETEST:
                entries[0].filters = []
            if CaseRun(session, contents, meter, entries[0], program).run(files[0]):
                return
        if program and program.naming and not (entry.discovers or entry.is_judged_whole):
            # Its own arguments may pick cases too, and would add to each name.
            cases = [] if entry.argv[1:] else named_cases(session, entry, program.naming)
            entries = cases or entries
        for each in entries:
            if not each.case or session.wants(each.name):
                run_whole(session, contents, meter, each, files)

    def _discovered(self, entry: Entry, path: str) -> list[Entry]:
        listed = (Entry(test, self._graph) for test in ask_ctest(self._session, self._graph.folder))
        found = [each for each in listed if each.argv and each.program is entry.program]
        for each in found:
            each.prefix, each.case = entry.prefix, each.name
            each.name = f"{entry.prefix}::{each.name}"
        if not found:
            self._session.load_error(path, f"CTest found no test in {entry.prefix}")
        return found
