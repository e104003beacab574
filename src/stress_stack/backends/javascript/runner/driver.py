"""The entry of JavaScript's test runner: links the packages, and runs each test command."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from stress_stack.runners.processes import Command
from stress_stack.runners.session import Session
from stress_stack.runners.start import MODULES
from stress_stack.runners.supervisor import Supervisor

from .builds import Builds
from .command import (
    BUILD,
    COMMAND,
    TestCommand,
    UnrunnableError,
    hooked,
    named_places,
    node_parts,
    programs_of,
    read_commands,
    scripts_in,
)
from .framework import NodeTests, SuiteState
from .line_coverage import LineCoverage
from .packages import Package

_LINKS = "/opt/env/links"
_VARIABLES = {"BABEL_DISABLE_CACHE": "1", "TS_NODE_LOG_ERROR": "true"}
_SHARED_STATE = re.compile(
    rb"\b(vi|vitest)\s*\.\s*(?!fn\b)\w|\b(globalThis|global|window|process)\s*(\.\w|\[|as\b|[,)])"
    rb"|\b(Array|Date|Error|Function|Map|Math|Number|Object|Promise|RegExp|Set|String|console)"
    rb"(\.\w+)+\s*=[^=]|\b(expect\.(extend|add)|chai\.use)|@(vitest|jest)-environment"
)


def drive(session: Session) -> None:
    try:
        commands = read_commands(session.variables.pop(COMMAND, ""), session.request.options)
    except UnrunnableError as error:
        session.load_error("", str(error))
        return
    if Path(_LINKS).is_dir():
        _link(_LINKS, session.tree)
    _set_up(session)
    _note_matchers(session)
    state = SuiteState(LineCoverage(session), Builds(session))
    suites = [_Suite(session, command, state, len(commands) == 1) for command in commands]
    asked = _asked_paths(session)
    # A command may also run tests that lie outside its folder.
    strays = [path for path in asked if not any(suite.holds(path) for suite in suites)]
    for suite in suites:
        left = [path for path in asked if not state.has_run(path)]
        own = [path for path in left if suite.holds(path) or path in strays]
        if own or not asked:
            suite.run(own)
    state.coverage.add_unloaded_files()


def _asked_paths(session: Session) -> list[str]:
    """Nothing stands for the whole suite."""
    request = session.request
    if request.paths and "" not in request.paths:
        return request.paths
    return sorted({test.partition("::")[0] for test in request.tests or ()})


def _link(links: str, place: str) -> None:
    """Give the tree a `node_modules` that it can write to, of links into the environment."""
    for link in list(os.scandir(links)):
        target = Path(place, link.name)
        if link.is_symlink():
            if not os.path.lexists(target):
                target.symlink_to(os.readlink(link))
        elif not target.is_symlink() and not target.is_file():
            target.mkdir(exist_ok=True)
            _link(link.path, str(target))


def _set_up(session: Session) -> None:
    """tsc fails on a type error and still writes its output, so the tests are tried anyway."""
    if script := session.variables.pop(BUILD, ""):
        variables = Package(Path(session.folder)).variables("pretest", session.variables["PATH"])
        if status := session.run(["sh", "-c", script], variables=variables).status:
            session.note(f"{BUILD} ended with status {status}.")


def _note_matchers(session: Session) -> None:
    """`expect` lets an object with this method decide whether it equals anything."""
    for path in session.request.sources:
        file = Path(session.tree, path)
        if file.is_file() and b"asymmetricMatch" in file.read_bytes():
            session.alter(f"{path} names asymmetricMatch")


def _zone(posix: str) -> str:
    """A name that Node knows for the zone. It would take a POSIX value for UTC."""
    offset = re.fullmatch(r"[A-Z]{3,}([+-]?\d+)(:\d+)?", posix)
    return f"Etc/GMT{int(offset[1]):+}" if offset else posix


class _Suite:
    """The tests of one command."""

    def __init__(
        self, session: Session, command: TestCommand, state: SuiteState, is_alone: bool
    ) -> None:
        self._session, self._command, self._state = session, command, state
        self._tree = Path(session.tree)
        self._folder = Path(os.path.normpath(Path(session.folder, command.folder)))
        self._place = (
            "" if self._folder == self._tree else os.path.relpath(self._folder, self._tree)
        )
        # One member's failure to start is not that of the whole run.
        self._blamed = "" if is_alone else self._place or "."
        # There the hooks find the project's packages, and no framework takes them for its code.
        self._hooks = self._folder / "node_modules" / ".test-runner"

    def holds(self, path: str) -> bool:
        return _is_within(path, self._place) or _is_within(self._place, path)

    def run(self, asked: list[str]) -> None:
        try:
            self._run(asked)
        except UnrunnableError as error:
            self._session.load_error(self._blamed, str(error))

    def _run(self, asked: list[str]) -> None:
        command, folder = self._command, self._folder
        if not (folder.is_dir() and self._tree in (folder, *folder.parents)):
            raise UnrunnableError(f"the tree has no folder {self._place}")
        places = [self._tree / path for path in asked]
        self._state.builds.before_start(Package(folder), [*named_places(command, folder), *places])
        self._hooks.mkdir(parents=True, exist_ok=True)
        for script in Path(MODULES).glob("*.[cm]js"):
            shutil.copyfile(script, self._hooks / script.name)
        if command.framework == "node":
            self._run_each_file(asked)
        else:
            starter, program = programs_of(command, folder)
            arguments = hooked(command, folder, self._hooks, places)
            self._supervise([str(starter), *arguments], asked, str(program))

    def _named(self) -> list[Path]:
        return [self._tree / path for path in self._session.request.named if self.holds(path)]

    def _run_each_file(self, asked: list[str]) -> None:
        options, files = node_parts(self._command, self._folder)
        for file in sorted({*files, *self._named()}):
            path = os.path.relpath(file, self._tree)
            is_asked = any(_is_within(path, place) for place in asked or [""])
            if is_asked and not self._state.has_run(path):
                silent = ["--test-reporter=dot", f"--test-reporter-destination={os.devnull}"]
                main = f"{self._hooks}/node_main.cjs"
                arguments = ["--enable-source-maps", *options, *silent, main, str(file)]
                self._supervise(arguments, asked, units={f"{path}::"})

    def _supervise(
        self,
        arguments: list[str],
        asked: list[str],
        program: str = "",
        units: set[str] | None = None,
    ) -> None:
        session, request = self._session, self._session.request
        plan: dict[str, object] = {
            "tree": session.tree,
            "program": program,
            "paths": asked,
            "named": [str(path) for path in self._named()],
            "tests": request.tests,
            "cover": request.cover,
            "sources": request.sources,
            "hidden": request.hidden,
            "stateless": self._is_stateless(),
        }
        supervisor = Supervisor(session)
        node = Command(self._command.argv(arguments), str(self._folder), self._variables())
        tests = NodeTests(supervisor, node, plan, self._state, units)
        tests.files = (self._blamed,)
        session.report(supervisor.run(tests))

    def _variables(self) -> dict[str, str]:
        session, command = self._session, self._command
        return {
            **_VARIABLES,
            **({"TS_NODE_TRANSPILE_ONLY": "true"} if command.framework == "jest" else {}),
            **Package(self._folder).variables("test", session.variables["PATH"]),
            **session.shifted_clock(),
            "TZ": _zone(session.request.time_zone),
            **command.variables,
        }

    def _is_stateless(self) -> bool:
        """Whether vitest's files may share a worker, since none seems to change global state."""
        return self._command.framework == "vitest" and not any(
            _SHARED_STATE.search(path.read_bytes())
            for path in scripts_in(self._folder)
            if ".config." not in path.name
        )


def _is_within(path: str, place: str) -> bool:
    return not place or f"{path}/".startswith(f"{place}/")
