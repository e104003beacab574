"""The tests that CTest knows."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from stress_stack.runners.session import Session

from .contents import base_name
from .invocation import split_options
from .ninja import Edge, Graph

_LISTING = "kit-tests.json"
_NOT_BUILT = re.compile(r"(.+)_NOT_BUILT(?:-\w+)?")
_FILTER = "--gtest_filter="
_BY_OUTPUT = ("WILL_FAIL", "PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION")


class Entry:
    """A test of CTest's: one command, which may hold many cases."""

    def __init__(self, fields: dict[str, Any], graph: Graph) -> None:
        self.name: str = fields["name"]
        self.properties = {p["name"]: p["value"] for p in fields.get("properties", [])}
        self.folder: str = self.properties.get("WORKING_DIRECTORY", graph.folder)
        self.argv: list[str] = list(fields.get("command", []))
        self.declared_in: str = fields.get("file", "")
        self.program: Edge | None = None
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
        """Less those with which CTest would pick GoogleTest's cases."""
        picking = (_FILTER, "--gtest_also_run_disabled_tests", "--gtest_output")
        return [word for word in self.argv[1:] if not word.startswith(picking)]

    @property
    def is_judged_whole(self) -> bool:
        return any(self.properties.get(name) for name in _BY_OUTPUT)


def write_listing(session: Session, build: str) -> None:
    """CTest gives a test's command only if its program exists, so each gets a stand-in."""
    graph = Graph(build)
    later = {Entry(fields, graph).program for fields in ask_ctest(session, build)}
    stand_ins = [Path(e.output) for e in graph.edges if e.makes_program and e not in later]
    for path in stand_ins:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755)
    Path(build, _LISTING).write_text(json.dumps(ask_ctest(session, build)))
    for path in stand_ins:
        path.unlink()


def read_listing(graph: Graph) -> list[Entry]:
    """Entries that each pick some cases of one GoogleTest program become one."""
    entries: dict[object, Entry] = {}
    for fields in json.loads(Path(graph.folder, _LISTING).read_text()):
        entry = Entry(fields, graph)
        key: object = entry
        if entry.properties.get("DISABLED") or not (entry.argv or entry.program):
            continue
        if entry.filters and "-" not in entry.filters[0] and not entry.is_judged_whole:
            key = (entry.program, entry.folder, repr([entry.arguments, entry.variables]))
        if entries.setdefault(key, entry) is not entry:
            entries[key].filters += entry.filters
    return _named_apart(list(entries.values()), graph)


def ask_ctest(session: Session, build: str) -> list[dict[str, Any]]:
    """A project may enable testing in a folder below its top."""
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


def _program_named(graph: Graph, target: str) -> Edge | None:
    programs = (edge for edge in graph.edges if edge.makes_program)
    return next(
        (e for e in programs if base_name(e.variables["OBJECT_DIR"]) == f"{target}.dir"), None
    )


def _named_apart(entries: list[Entry], graph: Graph) -> list[Entry]:
    names = Counter(entry.name for entry in entries)
    prefixes = Counter(entry.prefix for entry in entries)
    for entry in entries:
        if names[entry.name] > 1:
            entry.name = f"{os.path.relpath(entry.folder, graph.folder)}/{entry.name}"
        if prefixes[entry.prefix] > 1:
            entry.prefix = entry.name
    return entries
