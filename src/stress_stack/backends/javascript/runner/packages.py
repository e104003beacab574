"""The packages of the tree that is tested, and what a package manager gives their scripts."""

from __future__ import annotations

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Iterator

_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_ENTRY_FIELDS = ("main", "module", "exports", "bin")


class Package:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            fields = json.loads((folder / "package.json").read_bytes())
        except (OSError, ValueError):
            fields = {}
        self.fields: dict[str, Any] = fields if isinstance(fields, dict) else {}
        self.name = str(self.fields.get("name", ""))
        self.scripts = {name: str(text) for name, text in self._table("scripts").items()}
        self.needs = sorted({name for section in _SECTIONS for name in self._table(section)})

    @cached_property
    def entries(self) -> list[Path]:
        """The files that its manifest offers to others."""
        texts = _strings([self.fields.get(field) for field in _ENTRY_FIELDS])
        return [Path(os.path.normpath(self.folder / text)) for text in texts]

    def variables(self, script: str, search_path: str) -> dict[str, str]:
        places = (self.folder, *list(self.folder.parents)[:-1])
        return {
            "PATH": ":".join((*(f"{place}/node_modules/.bin" for place in places), search_path)),
            "INIT_CWD": str(self.folder),
            "npm_lifecycle_event": script,
            "npm_package_json": str(self.folder / "package.json"),
            "npm_package_name": self.name,
            "npm_package_version": str(self.fields.get("version", "")),
        }

    def _table(self, key: str) -> dict[str, Any]:
        found = self.fields.get(key)
        return found if isinstance(found, dict) else {}


def files_in(folder: Path) -> Iterator[Path]:
    """In order, and without what is installed."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in ("node_modules", ".git"))
        yield from (Path(parent, name) for name in sorted(names))


def packages_in(tree: Path) -> list[Package]:
    """The outer ones first. A package.json with no name or scripts only sets a folder's options."""
    folders = [path.parent for path in files_in(tree) if path.name == "package.json"]
    found = map(Package, sorted(folders, key=lambda folder: len(folder.parts)))
    return [package for package in found if package.name or package.scripts]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
