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
LIBRARIES = {"lib", "rlib", "dylib", "cdylib", "staticlib", "proc-macro"}
_TABLE = re.compile(r"^\s*\[", re.MULTILINE)
_OWN_HARNESS = re.compile(r"^\s*harness\s*=\s*false", re.MULTILINE)
_MEMBERS = re.compile(
    rb"^([ \t]*(?:workspace\.)?(default-)?members\s*=\s*)\[(?:#.*|[^\]#])*\]", re.MULTILINE
)
_LISTING_HARNESSES = re.compile(r"libtest|datatest-stable|test-r")
_FOR_LIBTEST = ("--skip", "--ignored", "--include-ignored")


class CargoError(Exception):
    """Cargo can't read the project."""


class CargoTarget(NamedTuple):
    """A library, program or integration test, which becomes one test program."""

    root: str
    """Its crate's first file, with which the ids of its tests begin."""
    selector: tuple[str, ...]
    has_own_harness: bool = False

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
    def __init__(
        self,
        fields: dict[str, Any],
        tree: str,
        options: CargoOptions,
        members: list[dict[str, Any]],
    ) -> None:
        self.name: str = fields["name"]
        self.variables = _variables(fields)
        self.id: str = fields["id"]
        self.manifest = os.path.relpath(fields["manifest_path"], tree)
        self.folder = self.manifest.rpartition("/")[0]
        declared: dict[str, list[str]] = fields["features"]
        own = {re.sub(rf"^{re.escape(self.name)}/", "", name) for name in options.features}
        self.chosen = sorted(declared.keys() & own)
        qualified = {n.partition("/")[2] for n in options.features if n.startswith(f"{self.name}/")}
        self.of_dependencies = sorted(n for n in qualified if _is_dependencys(n, fields, members))
        """The features that it needs of its dependencies, as `dependency/name`."""
        self.may_list = any(_LISTING_HARNESSES.match(d["name"]) for d in fields["dependencies"])
        """Whether a harness of its own may answer to libtest's options."""
        start = list(declared) if "--all-features" in options.cargo else self.chosen
        start = start if "--no-default-features" in options.cargo else [*start, "default"]
        self.features = feature_closure(start, declared)
        self.targets: list[CargoTarget] = []
        self.library: tuple[str, str] | None = None
        """The name and first file of a library whose documentation is tested."""
        self.programs: list[str] = []
        self.examples: list[str] = []
        text = Path(fields["manifest_path"]).read_text(errors="replace")
        self._own_harnesses = [table for table in _TABLE.split(text) if _OWN_HARNESS.search(table)]
        for target in fields["targets"]:
            if self.features.issuperset(target.get("required-features", ())):
                self._add(target, os.path.relpath(target["src_path"], tree))

    def _add(self, target: dict[str, Any], root: str) -> None:
        kind, name = target["kind"][0], target["name"]
        if kind == "bin":
            self.programs.append(name)
        if kind == "example":
            self.examples.append(name)
        named = re.compile(rf"""(?m)^\s*name\s*=\s*["']{re.escape(name)}["']""")
        heading = "lib" if kind in LIBRARIES else rf"\[\s*{kind}"
        tables = (table for table in self._own_harnesses if re.match(rf"\s*{heading}\b", table))
        has_own_harness = any(kind in LIBRARIES or named.search(table) for table in tables)
        if target["test"]:
            selector = ("--lib",) if kind in LIBRARIES else (f"--{kind}", name)
            self.targets.append(CargoTarget(root, selector, has_own_harness))
        if target["doctest"] and kind in LIBRARIES:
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
    return described["workspace_root"], [
        CargoPackage(p, session.tree, options, described["packages"]) for p in members
    ]


def with_members(manifest: bytes, folders: list[str]) -> bytes:
    """A workspace's manifest, with just these members."""
    names = json.dumps(folders, ensure_ascii=False).encode()
    return _MEMBERS.sub(lambda found: b"" if found[2] else found[1] + names, manifest)


def _variables(fields: dict[str, Any]) -> dict[str, str]:
    """Those about the package that cargo gives to its tests."""
    numbers, _, pre = fields["version"].partition("+")[0].partition("-")
    texts = ("name", "version", "description", "homepage", "repository", "license", "rust_version")
    values = {
        **{key: fields.get(key) or "" for key in texts},
        **dict(zip(("version_major", "version_minor", "version_patch"), numbers.split("."))),
        "version_pre": pre,
        "authors": ":".join(fields["authors"]),
    }
    return {
        **{f"CARGO_PKG_{key.upper()}": value for key, value in values.items()},
        "CARGO_MANIFEST_PATH": fields["manifest_path"],
        "CARGO_MANIFEST_DIR": str(Path(fields["manifest_path"]).parent),
    }


def _is_dependencys(feature: str, fields: dict[str, Any], members: list[dict[str, Any]]) -> bool:
    """An old commit may lack the dependency, or have it as a member that lacks the feature."""
    key, _, name = feature.partition("/")
    crates = {d["name"] for d in fields["dependencies"] if (d.get("rename") or d["name"]) == key}
    return bool(name and crates) and all(
        name in m["features"] for m in members if m["name"] in crates
    )


def feature_closure(start: list[str], declared: dict[str, list[str]]) -> set[str]:
    enabled: set[str] = set()
    waiting = list(start)
    while waiting:
        name = waiting.pop().partition("/")[0]
        if name in declared and name not in enabled:
            enabled.add(name)
            waiting += declared[name]
    return enabled
