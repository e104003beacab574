"""Builds a package of the tree when the tests turn out to lack something that it generates.

Whether they do can't be read from a manifest: many projects map their packages to the source, and
building those would only slow every run down. So an error that names such a file starts the build.
"""

from __future__ import annotations

import os
import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Iterable, NamedTuple

from stress_stack.runners.session import Session

from .build_outputs import BuildOutputs
from .packages import Package, packages_in

_LACKING = re.compile(
    r"(?i)(cannot|could not|can't|couldn't|failed to|unable to) (find|resolve|locate|load|read)"
    r"|not found|ENOENT|is missing|does(n't| not) exist"
)
_WORD = re.compile(r"[\w@.~+/-]*[\w/]")
_SPECIFIER = re.compile(r"""(?:(?<!\w)['"`]|\burl |\bPreset )([\w@.~+/-]+)""")
_SUFFIXES = ("", ".js", ".cjs", ".mjs", ".ts", ".tsx", ".json")
_OUTPUT_FOLDERS = ("dist", "lib", "build", "out", "cjs", "esm")
_BEFORE_TESTS = "pretest"
_BUILDERS = ("build", "compile", _BEFORE_TESTS, "prepare", "prepack")
_GENERATORS = (_BEFORE_TESTS, "generate", "codegen", "prebuild", "postinstall", "prepare")
_TESTS = re.compile(r"\b(_?mocha|jest|vitest|(test|spec|unit|coverage)s?)(\s|$|:)|--test\b")
_CALLS_SCRIPT = re.compile(r"\s*(?:npm|pnpm|yarn) (?:run(?:-script)? )?(?:-\S+ )*(\S+)")
_CHECKS = re.compile(r"(?i)lint|prettier|format|check|noEmit|docker|husky|\b(xo|standard|tsd)\b")


class Need(NamedTuple):
    """A package, the scripts to try in turn, and the files of which one of them should make any."""

    package: Package
    scripts: tuple[str, ...]
    paths: tuple[Path, ...]


class Builds:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._tree = Path(session.tree)
        self._tried: set[tuple[Path, str]] = set()

    def need_in(self, message: str, importer: Path) -> Need | None:
        """What would mend this error, if it has not been tried. `importer` is a file or folder."""
        if not _LACKING.search(message):
            return None
        words = _WORD.findall(message.replace("file://", " "))
        folder = importer if importer.is_dir() else importer.parent
        home = self._owner(importer)
        starts = (self._tree, home.folder if home else folder)
        named = (start / word for word in words if word[0] != "." for start in starts)
        # Node and jest name the file whose import failed, and it need not be the test's.
        folder = next((path.parent for path in named if self._is_own_file(path)), folder)
        needs = [self._for_specifier(text, folder) for text in _SPECIFIER.findall(message)]
        for word in (word for word in words if "/" in word):
            is_import = word.startswith(("./", "../"))
            needs += [
                self._for_file(start / word) for start in (folder, starts[1])[1 - is_import :]
            ]
        return next(filter(None, needs), None)

    def before_start(self, package: Package, places: Iterable[Path]) -> None:
        """Build what a command names. A program of the package would fail with no telling error."""
        needs = [self._for_file(place) for place in places if not place.exists()]
        if "bin" in package.fields and _steps(package, _BEFORE_TESTS):
            needs.append(self._untried(package, (_BEFORE_TESTS,), ()))
        for need in filter(None, needs):
            self.meet(need)

    def meet(self, need: Need) -> None:
        siblings = [self._for_specifier(name, self._tree) for name in need.package.needs]
        # Marking them first ends a cycle of packages that need each other.
        scripts = [s for s in need.scripts if (need.package.folder, s) not in self._tried]
        self._tried.update((need.package.folder, script) for script in scripts)
        for sibling in filter(None, siblings if scripts else ()):
            self.meet(sibling)
        for index, script in enumerate(scripts):
            self._run(need.package, script)
            if any(map(_exists, need.paths)):
                self._tried -= {(need.package.folder, rest) for rest in scripts[index + 1 :]}
                break

    @cached_property
    def _packages(self) -> list[Package]:
        return packages_in(self._tree)

    def _is_own_file(self, path: Path) -> bool:
        return self._tree in path.parents and path.name != "package.json" and os.path.isfile(path)  # noqa: PTH113

    def _owner(self, path: Path) -> Package | None:
        holders = (p for p in reversed(self._packages) if p.folder in (path, *path.parents))
        return next(holders, None)

    def _for_specifier(self, specifier: str, folder: Path) -> Need | None:
        """An import of a package of the tree, by its name or by the path of its folder."""
        if specifier.startswith((".", "/")):
            place = Path(os.path.realpath(folder / specifier))
            package, inside = next((p for p in self._packages if p.folder == place), None), ""
        else:
            name = "/".join(specifier.split("/")[: 1 + specifier.startswith("@")])
            package = next((each for each in self._packages if each.name == name), None)
            inside = specifier[len(name) + 1 :]
        if package is None:
            return None
        if inside and (need := self._for_file(package.folder / inside)):
            return need
        absent = [path for path in package.entries if "*" not in str(path) and not _exists(path)]
        return self._to_build(package, tuple(absent)) if absent else None

    def _for_file(self, path: Path) -> Need | None:
        path = Path(os.path.realpath(path))
        if self._tree not in path.parents or "node_modules" in path.parts or _exists(path):
            return None
        package = self._owner(path)
        if package is None:
            return None
        first = next(
            place for place in (*reversed(path.parents), path) if not os.path.lexists(place)
        )
        is_output = first.parent == package.folder and first.name in _OUTPUT_FOLDERS
        if is_output or any(first in (e, e.with_suffix(""), *e.parents) for e in package.entries):
            return self._to_build(package, (first,))
        return self._untried(package, _GENERATORS, (first,)) if self._is_ignored(first) else None

    def _to_build(self, package: Package, paths: tuple[Path, ...]) -> Need | None:
        """Some workspaces build all their members from the top."""
        if not any(_steps(package, script) for script in _BUILDERS):
            package = self._owner(package.folder.parent) or package
        return self._untried(package, _BUILDERS, paths)

    def _untried(
        self, package: Package, scripts: tuple[str, ...], paths: tuple[Path, ...]
    ) -> Need | None:
        present = [script for script in scripts if _steps(package, script)]
        if not present or (package.folder, present[0]) in self._tried:
            return None
        return Need(package, tuple(present), paths)

    def _is_ignored(self, path: Path) -> bool:
        """Whether git would ignore it, as it does generated files. Only last names are compared."""
        names = [path.name + suffix for suffix in _SUFFIXES] + [f"{path.stem}.ts"]
        for folder in path.parents:
            file = folder / ".gitignore"
            if self._tree in file.parents and file.is_file():
                for line in file.read_text(errors="replace").splitlines():
                    pattern = line.strip().rstrip("/*").rpartition("/")[2]
                    if line[:1] not in "#!" and any(fnmatchcase(n, pattern) for n in names):
                        return True
        return False

    def _run(self, package: Package, script: str) -> None:
        """tsc fails on a type error and still writes its output, so every step is run."""
        session, steps = self._session, _steps(package, script)
        what = f"the {script} script of {package.name or package.folder.relative_to(self._tree)}"
        print(f"Running {what}.")
        if session.request.hidden:
            # A build can read the hidden tests, so a solution may start only the reference's.
            session.alter(f"{what} was needed")
        variables = {**package.variables(script, session.variables["PATH"]), "CI": "true"}

        def build() -> None:
            for step in steps:
                session.run(["sh", "-c", step], str(package.folder), variables)

        BuildOutputs(session, self._packages, package).make(steps, build)


def _steps(package: Package, script: str) -> list[str]:
    """The commands of a script. Those before the tests include the start of the test script."""
    if script != _BEFORE_TESTS:
        text = package.scripts.get(script, "")
        if not text or (script in ("prepare", "postinstall") and _CHECKS.search(text)):
            return [step for step in text.split("&&") if step and not _CHECKS.search(step)]
        steps = (package.scripts.get(f"{when}{script}", "") for when in ("pre", "", "post"))
        return [step for step in steps if step]
    before = (*package.scripts.get(script, "").split("&&"), *_before_tests(package, "test"))
    return [step for step in before if step.strip() and not _CHECKS.search(step)]


def _before_tests(package: Package, script: str, depth: int = 3) -> list[str]:
    """The steps of a test script that come before its tests, which may be in another script."""
    own = package.scripts.get(script, "").split("&&")
    end = next((index for index, step in enumerate(own) if _TESTS.search(step)), 0)
    called = _CALLS_SCRIPT.match(own[end])
    if not (called and depth):
        return own[:end]
    first = package.scripts.get(f"pre{called[1]}", "").split("&&")
    return [*own[:end], *first, *_before_tests(package, called[1], depth - 1)]


def _exists(path: Path) -> bool:
    return any(os.path.lexists(f"{path}{suffix}") for suffix in _SUFFIXES)
