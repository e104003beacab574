"""The packages that a request asks for, and the tests in each."""

from __future__ import annotations

import posixpath
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.request import Request

from .modules import Modules


class Package(NamedTuple):
    folder: str
    """From the tree's root."""
    files: list[str]
    """The names of its test files that are wanted."""
    chosen: list[str]
    """What to run: such names, and `name::TestFunction`."""

    @property
    def paths(self) -> list[str]:
        return [posixpath.join(self.folder, name) for name in self.files]


def remove_strange_tests(modules: Modules, request: Request) -> None:
    """A solver's own test file could bring a TestMain, or a name that the real ones have too."""
    if request.restores:
        for file in modules.test_files():
            if not _is_under(file.relative_to(modules.tree).as_posix(), request.restore_folders):
                file.unlink()


def wanted_packages(modules: Modules, request: Request) -> list[Package]:
    functions: dict[str, set[str]] = {}
    for test in request.tests or ():
        path, separator, name = test.partition("_test.go::")
        functions.setdefault(path + separator[:-2], set()).add(name.partition("/")[0])
    packages: dict[str, Package] = {}
    for file in modules.test_files():
        path = file.relative_to(modules.tree).as_posix()
        if request.paths and not _is_under(path, request.paths):
            continue
        if request.tests is None:
            chosen = [file.name]
        elif not (chosen := [f"{file.name}::{name}" for name in functions.get(path, ())]):
            continue
        folder = posixpath.dirname(path)
        package = packages.setdefault(folder, Package(folder, [], []))
        package.files.append(file.name)
        package.chosen.extend(chosen)
    return list(packages.values())


def _is_under(path: str, places: list[str]) -> bool:
    return path in places or any(
        ("" if parent == Path() else parent.as_posix()) in places for parent in Path(path).parents
    )
