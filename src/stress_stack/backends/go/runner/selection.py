"""What a request asks for in Go's terms: the packages, their tests, and `go test`'s options."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.request import Request

from .modules import Modules

# The options of `go test`, each with whether it takes a value.
_BUILD = {
    **dict.fromkeys(("tags", "ldflags", "gcflags", "asmflags", "mod", "pgo"), True),
    **dict.fromkeys(("race", "msan", "asan", "trimpath"), False),
}
_RUN = {"run": True, "skip": True, "parallel": True, "short": False, "v": False}
_WITHOUT_EFFECT = {
    **dict.fromkeys(("count", "timeout", "shuffle", "cpu", "p", "vet", "bench", "benchtime"), True),
    **dict.fromkeys(("covermode", "coverpkg", "coverprofile", "fuzz", "fuzztime"), True),
    **dict.fromkeys(("cover", "json", "failfast", "benchmem"), False),
}
_TAKES_VALUE = {**_BUILD, **_RUN, **_WITHOUT_EFFECT}


class Package(NamedTuple):
    folder: str
    """Its path from the tree's root."""
    files: list[str]
    """The names of its test files that are wanted."""
    chosen: list[str]
    """What to run: a file's name for all of its tests, or `name::TestFunction` for one."""

    @property
    def paths(self) -> list[str]:
        return [posixpath.join(self.folder, name) for name in self.files]


class Options(NamedTuple):
    build: list[str]
    run: list[str]


def remove_solvers_tests(modules: Modules, request: Request) -> None:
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


def sort_options(given: Iterable[str]) -> Options:
    """Split them between the build and the test binary, which gets any unknown one."""
    options = Options([], [])
    words = iter(given)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        name = name[len("test.") :] if name.startswith("test.") else name
        if word == "-args":
            options.run.extend(words)
        elif not word.startswith("-") or name not in _TAKES_VALUE:
            options.run.extend([] if word == "./..." else [word])
        else:
            if _TAKES_VALUE[name] and not equals:
                equals, value = "=", next(words, "")
            if name in _BUILD:
                options.build.append(f"-{name}{equals}{value}")
            elif name in _RUN:
                options.run.append(f"-test.{name}{equals}{value}")
    return options


def _is_under(path: str, places: list[str]) -> bool:
    return path in places or any(
        ("" if parent == Path() else parent.as_posix()) in places for parent in Path(path).parents
    )
