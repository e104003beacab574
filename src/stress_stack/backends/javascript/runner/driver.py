"""Runs the project's test runner, and again for what is left each time that it is brought down."""

from __future__ import annotations

import json
import os
import re
import shutil
from pathlib import Path

from stress_stack.runners.session import Ran, Session
from stress_stack.runners.start import MODULES

from .command import (
    BUILD,
    COMMAND,
    Command,
    UnrunnableError,
    hooked,
    node_parts,
    program_of,
    read_command,
    scripts_in,
)
from .ledger import Ledger, gist

LINKS = Path("/opt/env/links")
_MOST_STARTS = 25
# Workers don't inherit the descriptor, but they can open it by its name.
_WITH_CHANNEL = ("sh", "-c", 'KIT_CHANNEL=/proc/$$/fd/$KIT_EVENTS exec node "$@"', "sh")
_VARIABLES = {"NO_COLOR": "1", "BABEL_DISABLE_CACHE": "1", "TS_NODE_LOG_ERROR": "true"}
_SHARED_STATE = re.compile(
    rb"\b(vi|vitest)\s*\.\s*(?!fn\b)\w|\b(globalThis|global|window|process)\s*(\.\w|\[|as\b|[,)])"
    rb"|\b(Array|Date|Error|Function|Map|Math|Number|Object|Promise|RegExp|Set|String|console)"
    rb"(\.\w+)+\s*=[^=]|\b(expect\.(extend|add)|chai\.use)|@(vitest|jest)-environment"
)


def drive(session: Session) -> None:
    try:
        command = read_command(session.variables.pop(COMMAND, ""), session.request.options)
        _link(LINKS, Path(session.tree))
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
    """Node takes a zone that it does not know by name for UTC."""
    offset = re.fullmatch(r"[A-Z]{3,}([+-]?\d+)(:\d+)?", posix)
    return f"Etc/GMT{int(offset[1]):+}" if offset else posix


def _search_path(session: Session) -> dict[str, str]:
    folder = Path(session.folder)
    programs = (f"{place}/node_modules/.bin" for place in (folder, *list(folder.parents)[:-1]))
    return {"PATH": ":".join((*programs, session.variables["PATH"]))}


class _Suite:
    def __init__(self, session: Session, command: Command) -> None:
        self._session = session
        self._command = command
        self._ledger = Ledger(session)
        self._folder = Path(session.folder)
        # There they find the project's packages, and no runner takes them for its code.
        self._hooks = self._folder / "node_modules" / ".kit"
        self._program = ""
        self._variables = {
            **_VARIABLES,
            **({"TS_NODE_TRANSPILE_ONLY": "true"} if command.runner == "jest" else {}),
            **_search_path(session),
            **session.shifted_clock(),
            "TZ": _zone(session.request.time_zone),
            **command.variables,
            "KIT_PLAN": f"{session.scratch}/plan.json",
        }
        self._is_stateless = command.runner == "vitest" and not any(
            _SHARED_STATE.search(path.read_bytes())
            for path in scripts_in(self._folder)
            if ".config." not in path.name
        )

    def run(self) -> None:
        self._note_matchers()
        self._hooks.mkdir(parents=True, exist_ok=True)
        for script in Path(MODULES).glob("*.[cm]js"):
            shutil.copyfile(script, self._hooks / script.name)
        if self._command.runner == "node":
            self._run_each_file()
        else:
            self._program = str(program_of(self._command.runner, self._folder))
            self._persist([self._program, *hooked(self._command, self._folder, self._hooks)])
        self._ledger.close()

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
                self._ledger.planned = {f"{path}::"}
                silent = ["--test-reporter=dot", f"--test-reporter-destination={os.devnull}"]
                main = f"{self._hooks}/node_main.cjs"
                self._persist(["--enable-source-maps", *options, *silent, main, str(file)])

    def _persist(self, arguments: list[str]) -> None:
        ledger = self._ledger
        for _ in range(_MOST_STARTS):
            before = ledger.progress
            ran = self._start(arguments)
            ledger.stopped(ran)
            if ledger.planned is not None and ledger.planned <= ledger.finished:
                return
            if ledger.progress == before:
                if ran.status or ledger.planned:
                    why = "it ran out of time" if ran.timed_out else gist(ran)
                    self._session.load_error("", why or f"it ended with status {ran.status}")
                return
        self._session.note(f"The runner was brought down {_MOST_STARTS} times, and was given up.")

    def _start(self, arguments: list[str]) -> Ran:
        session, ledger, request = self._session, self._ledger, self._session.request
        plan = {
            "secret": ledger.secret,
            "tree": session.tree,
            "program": self._program,
            "paths": request.paths,
            "named": [f"{session.tree}/{path}" for path in request.named],
            "tests": request.tests,
            "cover": request.cover,
            "sources": request.sources,
            "stateless": self._is_stateless,
            "done": sorted(ledger.done),
            "finished": sorted(ledger.finished),
            "broken": sorted(ledger.broken),
        }
        Path(self._variables["KIT_PLAN"]).write_text(json.dumps(plan))
        argv = [*_WITH_CHANNEL, *arguments]
        return session.run(argv, variables=self._variables, patient=False, on_event=ledger.hear)
