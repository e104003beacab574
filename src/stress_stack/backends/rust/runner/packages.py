"""The packages under test, as cargo describes them, and the test programs that each has."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from stress_stack.runners.session import Session

from .environment import ENVIRONMENT

DOCTESTS = "stress_stack_doctests"
_LIBRARIES = {"lib", "rlib", "dylib", "cdylib", "staticlib", "proc-macro"}
_TABLE = re.compile(r"^\s*\[", re.MULTILINE)
_OWN_HARNESS = re.compile(r"^\s*harness\s*=\s*false", re.MULTILINE)
_FOR_LIBTEST = ("--skip", "--ignored", "--include-ignored")


class CargoError(Exception):
    """Cargo can't read the project."""


class CargoTarget(NamedTuple):
    """A library, program or integration test, which becomes one test program."""

    root: str
    """Its crate's first file, with which the ids of its tests begin."""
    selector: tuple[str, ...]

    @property
    def is_doctests(self) -> bool:
        return self.selector[-1] == DOCTESTS


class CargoOptions(NamedTuple):
    cargo: list[str]
    features: list[str]
    libtest: list[str]

    @classmethod
    def of(cls, given: list[str]) -> CargoOptions:
        """Sorts the request's options, and adds the features that the environment was built for."""
        options, words = cls([], [], []), iter(given)
        with suppress(OSError):
            options.features.extend((ENVIRONMENT / "features").read_text().split())
        for word in words:
            name, equals, value = word.partition("=")
            if word == "--":
                options.libtest.extend(words)
            elif name in ("--features", "-F"):
                options.features.extend(re.split(r"[ ,]+", value if equals else next(words, "")))
            elif name in _FOR_LIBTEST:
                options.libtest.extend([word, next(words, "")] if word == "--skip" else [word])
            elif word not in ("--workspace", "--all"):
                options.cargo.append(word)
        return options


class CargoPackage:
    def __init__(self, fields: dict[str, Any], tree: str, options: CargoOptions) -> None:
        self.name: str = fields["name"]
        self.version: str = fields["version"]
        self.id: str = fields["id"]
        self.manifest = os.path.relpath(fields["manifest_path"], tree)
        self.folder = self.manifest.rpartition("/")[0]
        declared: dict[str, list[str]] = fields["features"]
        own = (re.sub(rf"^{re.escape(self.name)}/", "", name) for name in options.features)
        self.chosen = sorted(declared.keys() & own)
        start = list(declared) if "--all-features" in options.cargo else self.chosen
        start = start if "--no-default-features" in options.cargo else [*start, "default"]
        self.features = _closure(start, declared)
        self.targets: list[CargoTarget] = []
        self.library: tuple[str, str] | None = None
        """The name and first file of a library whose documentation is tested."""
        self.programs: list[str] = []
        text = Path(fields["manifest_path"]).read_text(errors="replace")
        self._own_harnesses = [table for table in _TABLE.split(text) if _OWN_HARNESS.search(table)]
        for target in fields["targets"]:
            if self.features.issuperset(target.get("required-features", ())):
                self._add(target, os.path.relpath(target["src_path"], tree))

    def _add(self, target: dict[str, Any], root: str) -> None:
        kind, name = target["kind"][0], target["name"]
        if kind == "bin":
            self.programs.append(name)
        # A test with its own harness reports only by its exit status, which any code can forge.
        named = re.compile(rf"""(?m)^\s*name\s*=\s*["']{re.escape(name)}["']""")
        tables = (table for table in self._own_harnesses if re.match(rf"\[\s*{kind}\b", table))
        if (
            target["test"]
            and not any(map(named.search, tables))
            and kind in {*_LIBRARIES, "bin", "test"}
        ):
            self.targets.append(
                CargoTarget(root, ("--lib",) if kind in _LIBRARIES else (f"--{kind}", name))
            )
        if target["doctest"] and kind in _LIBRARIES:
            self.library = (name.replace("-", "_"), root)

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}".lstrip("/")


def read_packages(session: Session, options: CargoOptions) -> tuple[str, list[CargoPackage]]:
    """The workspace's folder, and its members inside the request's folder."""
    command = ["cargo", "metadata", "--offline", "--no-deps", "--format-version", "1"]
    ran = session.run(command, quiet=True)
    documents = [line for line in ran.output.split("\n") if line.startswith('{"packages"')]
    if ran.status or not documents:
        raise CargoError(ran.output)
    described = json.loads(documents[-1])
    members = (
        p for p in described["packages"] if p["manifest_path"].startswith(session.folder + "/")
    )
    return described["workspace_root"], [CargoPackage(p, session.tree, options) for p in members]


def _closure(start: list[str], declared: dict[str, list[str]]) -> set[str]:
    enabled: set[str] = set()
    waiting = list(start)
    while waiting:
        name = waiting.pop().partition("/")[0]
        if name in declared and name not in enabled:
            enabled.add(name)
            waiting += declared[name]
    return enabled
