"""The entry of JavaScript's test runner: links the packages, builds, and runs the test command."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from stress_stack.runners.processes import Command
from stress_stack.runners.session import Session
from stress_stack.runners.start import MODULES
from stress_stack.runners.supervisor import Supervisor

from .command import (
    BUILD,
    COMMAND,
    TestCommand,
    UnrunnableError,
    hooked,
    node_parts,
    program_of,
    read_command,
    scripts_in,
)
from .framework import NodeTests
from .line_coverage import LineCoverage

_LINKS = Path("/opt/env/links")
_VARIABLES = {"NO_COLOR": "1", "BABEL_DISABLE_CACHE": "1", "TS_NODE_LOG_ERROR": "true"}
_SHARED_STATE = re.compile(
    rb"\b(vi|vitest)\s*\.\s*(?!fn\b)\w|\b(globalThis|global|window|process)\s*(\.\w|\[|as\b|[,)])"
    rb"|\b(Array|Date|Error|Function|Map|Math|Number|Object|Promise|RegExp|Set|String|console)"
    rb"(\.\w+)+\s*=[^=]|\b(expect\.(extend|add)|chai\.use)|@(vitest|jest)-environment"
)


def drive(session: Session) -> None:
    try:
        command = read_command(session.variables.pop(COMMAND, ""), session.request.options)
        _link(_LINKS, Path(session.tree))
        _build(session)
        _Suite(session, command).run()
    except UnrunnableError as error:
        session.load_error("", str(error))


def _link(links: Path, place: Path) -> None:
    """Give the tree a `node_modules` that it can write to, of links into the environment."""
    for link in links.iterdir() if links.is_dir() else ():
        target = place / link.name
        if link.is_symlink():
            if not os.path.lexists(target):
                target.symlink_to(os.readlink(link))
        elif not target.is_symlink() and not target.is_file():
            target.mkdir(exist_ok=True)
            _link(link, target)


def _build(session: Session) -> None:
    """tsc fails on a type error and still writes its output, so the tests are tried anyway."""
    if script := session.variables.pop(BUILD, ""):
        ran = session.run(["sh", "-c", script], variables=_search_path(session))
        if ran.status:
            session.note(f"The build before the tests ended with status {ran.status}.")


def _zone(posix: str) -> str:
    """A name that Node knows for the zone. It would take a POSIX value for UTC."""
    offset = re.fullmatch(r"[A-Z]{3,}([+-]?\d+)(:\d+)?", posix)
    return f"Etc/GMT{int(offset[1]):+}" if offset else posix


def _search_path(session: Session) -> dict[str, str]:
    folder = Path(session.folder)
    programs = (f"{place}/node_modules/.bin" for place in (folder, *list(folder.parents)[:-1]))
    return {"PATH": ":".join((*programs, session.variables["PATH"]))}


class _Suite:
    def __init__(self, session: Session, command: TestCommand) -> None:
        self._session = session
        self._command = command
        self._coverage = LineCoverage(session)
        self._folder = Path(session.folder)
        # There the hooks find the project's packages, and no framework takes them for its code.
        self._hooks = self._folder / "node_modules" / ".test-runner"
        self._variables = {
            **_VARIABLES,
            **({"TS_NODE_TRANSPILE_ONLY": "true"} if command.framework == "jest" else {}),
            **_search_path(session),
            **session.shifted_clock(),
            "TZ": _zone(session.request.time_zone),
            **command.variables,
        }

    def run(self) -> None:
        self._note_matchers()
        self._hooks.mkdir(parents=True, exist_ok=True)
        for script in Path(MODULES).glob("*.[cm]js"):
            shutil.copyfile(script, self._hooks / script.name)
        if self._command.framework == "node":
            self._run_each_file()
        else:
            program = str(program_of(self._command.framework, self._folder))
            self._supervise([program, *hooked(self._command, self._folder, self._hooks)], program)
        self._coverage.add_unloaded_files()

    def _note_matchers(self) -> None:
        """`expect` lets an object with this method decide whether it equals anything."""
        for path in self._session.request.sources:
            file = Path(self._session.tree, path)
            if file.is_file() and b"asymmetricMatch" in file.read_bytes():
                self._session.alter(f"{path} names asymmetricMatch")

    def _run_each_file(self) -> None:
        options, files = node_parts(self._command, self._folder)
        request, tree = self._session.request, Path(self._session.tree)
        for file in sorted({*files, *(tree / path for path in request.named)}):
            path = os.path.relpath(file, tree)
            if any(f"{path}/".startswith(f"{p}/".lstrip("/")) for p in request.paths or [""]):
                silent = ["--test-reporter=dot", f"--test-reporter-destination={os.devnull}"]
                main = f"{self._hooks}/node_main.cjs"
                arguments = ["--enable-source-maps", *options, *silent, main, str(file)]
                self._supervise(arguments, units={f"{path}::"})

    def _supervise(
        self, arguments: list[str], program: str = "", units: set[str] | None = None
    ) -> None:
        session, request = self._session, self._session.request
        plan: dict[str, object] = {
            "tree": session.tree,
            "program": program,
            "paths": request.paths,
            "named": [f"{session.tree}/{path}" for path in request.named],
            "tests": request.tests,
            "cover": request.cover,
            "sources": request.sources,
            "hidden": request.hidden,
            "stateless": self._is_stateless(),
        }
        supervisor, node = Supervisor(session), Command(arguments, variables=self._variables)
        session.report(supervisor.run(NodeTests(supervisor, node, plan, self._coverage, units)))

    def _is_stateless(self) -> bool:
        """Whether vitest's files may share a worker, since none seems to change global state."""
        return self._command.framework == "vitest" and not any(
            _SHARED_STATE.search(path.read_bytes())
            for path in scripts_in(self._folder)
            if ".config." not in path.name
        )
