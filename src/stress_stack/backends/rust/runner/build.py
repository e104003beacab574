"""Compiling test programs with cargo."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from stress_stack.runners.session import Session

from .packages import Options, Package, Unit
from .sources import Sources
from .target import Target, digests

# The environment's dependencies were compiled with these too.
PROFILE = {"CARGO_PROFILE_DEV_DEBUG": "0", "CARGO_PROFILE_TEST_DEBUG": "0"}
_READ_ONLY = re.compile("Read-only file system|Permission denied|is not writeable")
_LARGEST_KEPT = 16 * 2**20


class Problem(NamedTuple):
    path: str
    line: int
    message: str


class Built(NamedTuple):
    program: str | None
    problems: list[Problem]


class Builder:
    def __init__(
        self, session: Session, sources: Sources, options: Options, workspace: str
    ) -> None:
        self._workspace = workspace
        self._session, self._sources, self._options = session, sources, options
        self.target = Target(session)
        self.executables: dict[str, str] = {}
        """Every program that was built, with its target's name."""
        flags = (
            ["-Cstrip=debuginfo"]
            if self.target.lasts
            else ["-Cstrip=none", "-Cdebuginfo=line-tables-only"]
        )
        self._variables = {
            **PROFILE,
            "CARGO_TARGET_DIR": str(self.target.folder),
            "CARGO_BUILD_BUILD_DIR": str(self.target.folder),
            "CARGO_INCREMENTAL": str(int(self.target.lasts)),
            "RUSTC_WORKSPACE_WRAPPER": str(self.target.wrapper),
            "KIT_RUSTC_FLAGS": " ".join(flags + ["-Cinstrument-coverage"] * self._covers),
        }
        self._is_afresh = False

    @property
    def _covers(self) -> bool:
        return bool(self._session.request.cover)

    def build(self, package: Package, units: list[Unit]) -> dict[Unit, Built]:
        """One that doesn't compile costs only its own tests."""
        built: dict[Unit, Built] = {}
        with self._sources.applied():
            keys = self._keys(package, units)
            for unit, key in keys.items():
                if program := self._session.cache.get(key):
                    built[unit] = Built(program, [])
                elif known := self._session.cache.read(f"{key}-errors"):
                    built[unit] = Built(None, [Problem(*fields) for fields in json.loads(known)])
            while waiting := [unit for unit in units if unit not in built]:
                self.target.prepare()
                built.update(self._compile(package, waiting))
        for unit, key in keys.items():
            self._keep(key, *built[unit])
        return built

    def _keys(self, package: Package, units: list[Unit]) -> dict[Unit, str]:
        """None for a package with programs of its own, which its tests may start."""
        session = self._session
        if not session.cache.enabled or self.target.lasts or self._covers or package.programs:
            return {}
        inputs = ascii((list(digests(session.tree)), session.request.variables, self._options[:2]))
        return {unit: session.cache.key("rust", inputs, unit.root) for unit in units}

    def _keep(self, key: str, program: str | None, problems: list[Problem]) -> None:
        if any(problem.line for problem in problems):
            self._session.cache.write(f"{key}-errors", json.dumps(problems).encode())
        if program and not self._session.cache.get(key):
            content = Path(program).read_bytes()
            if len(content) <= _LARGEST_KEPT and os.fsencode(self.target.home) not in content:
                self._session.cache.put(key, program)

    def _compile(self, package: Package, units: list[Unit]) -> dict[Unit, Built]:
        """The fate of at least one of them, since cargo stops at the first that fails."""
        command = ["cargo", "test", "--no-run", "--offline", "--ignore-rust-version"]
        command += ["--message-format=json", "--color=never", *self._options.cargo]
        command += ["--manifest-path", f"{self._session.tree}/{package.manifest}"]
        command += ["--package", package.id if " " not in package.id else package.name]
        command += [f"--features={name}" for name in package.chosen]
        command += [word for unit in units for word in unit.selector]
        log = _Log(self._session.tree, self._workspace)
        ran = self._session.run(command, variables=self._variables, on_line=log.read, quiet=True)
        self.executables.update(log.executables)
        if ran.status and not self._is_afresh and _READ_ONLY.search(ran.output):
            # Cargo wants to compile a dependency again, and can't where it lies.
            self._is_afresh = True
            self.target.start_afresh()
            return self._compile(package, units)
        fates = {u: Built(log.tests[u.root], []) for u in units if u.root in log.tests}
        for unit in units:
            if unit not in fates and unit.root in log.problems:
                fates[unit] = Built(None, log.problems[unit.root])
        if fates:
            return fates
        problems = [problem for found in log.problems.values() for problem in found]
        cause = problems or [Problem(package.manifest, 0, log.complaint())]
        return dict.fromkeys(units, Built(None, cause))


class _Log:
    """What cargo says, by the first file of the crate that it is about."""

    def __init__(self, tree: str, workspace: str) -> None:
        self._tree, self._workspace = tree, workspace
        self.tests: dict[str, str] = {}
        self.executables: dict[str, str] = {}
        self.problems: dict[str, list[Problem]] = {}
        self._said: list[str] = []

    def read(self, line: str) -> None:
        try:
            message = json.loads(line) if line.startswith('{"reason"') else None
        except ValueError:
            message = None
        if message is None:
            self._said.append(line)
            print(line)
        elif "target" in message:
            self._note(message, os.path.relpath(message["target"]["src_path"], self._tree))

    def _note(self, message: dict[str, Any], root: str) -> None:
        if program := message.get("executable"):
            self.executables[program] = message["target"]["name"]
            if message["profile"]["test"]:
                self.tests[root] = program
        elif message.get("message", {}).get("level", "").startswith("error"):
            print(message["message"]["rendered"])
            self.problems.setdefault(root, []).append(self._problem(message["message"], root))

    def _problem(self, diagnostic: dict[str, Any], root: str) -> Problem:
        for span in (span for span in diagnostic["spans"] if span["is_primary"]):
            while span["expansion"]:
                span = span["expansion"]["span"]
            path = os.path.relpath(Path(self._workspace, span["file_name"]), self._tree)
            return Problem(path, span["line_start"], diagnostic["message"])
        return Problem(root, 0, diagnostic["message"])

    def complaint(self) -> str:
        text = "\n".join(self._said)
        return text[max(text.find("error"), 0) :]
