"""Files outside the test folders that the tests judge with, such as their expected output.

A solver that could rewrite one would pass with no fix, so it belongs to the verifier. The project's
own data stays the solver's. A run shows what is read, and the code's text shows by whom.
"""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from posixpath import basename, dirname

from stress_stack.backends.quoted_names import EXPECTED, mentions, run_by_cmake
from stress_stack.domain.files import Files, Layout, Role, folders_above
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.store.trees import Tree

# Frameworks find these folders by convention, so the project's code need not name them.
_CONVENTIONAL = re.compile(r"templates?|views|static|public|assets|locales?|translations|resources")
_PROGRAMS = (".vue", ".svelte", ".astro", ".sh", ".bash", ".pyx", ".c", ".h", ".js", ".py", ".wasm")
_SEPARATOR = re.compile(r"[/\\]+")


class _NamedPaths:
    """The paths, and the parts of paths, that some files quote."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self.words: set[str] = set()

    def add(self, file: str, strings: Iterable[str], root: str) -> None:
        for text in strings:
            self.words.update(_SEPARATOR.split(text))
            if "." in text or "/" in text:
                inner = re.sub(r"^(\$\{\w+\}|\{\w*\}|%s)?/", "", text)
                homes = {"", root, dirname(file)}
                self.paths.update(posixpath.normpath(posixpath.join(h, inner)) for h in homes)


class Ownership:
    """Tells the tests' data from the project's own."""

    def __init__(self, tree: Files, layout: Layout) -> None:
        self._tree = tree
        self._layout = layout

    def claimed(self, opened: Collection[str], among: Iterable[str] | None = None) -> set[str]:
        """The tests' own, of the files that were `opened`, or that a compiler may have embedded."""
        layout = self._layout
        paths = (p for p in (self._tree if among is None else among) if p in self._tree)
        free = (path for path in paths if layout.role(path) in (Role.OTHER, Role.DOCS))
        read = (path for path in free if path in opened or self._is_named_by_tests(path))
        return set(filter(self._belongs_to_tests, read))

    def _is_named_by_tests(self, path: str) -> bool:
        if self._layout.role(path) is Role.DOCS:
            return False  # Tests often quote "README.md" merely as an example of a name.
        tests = self._named[0]
        folders = filter(EXPECTED.fullmatch, path.split("/")[:-1])
        return path in tests.paths or not tests.words.isdisjoint(folders)

    def _belongs_to_tests(self, path: str) -> bool:
        tests, product = self._named
        package = dirname(path)
        while package not in self._packages:
            package = dirname(package)
        is_inside = package not in ("", self._layout.root)
        name = basename(path)
        inner = path.removeprefix(package).lstrip("/")
        if not product.paths.isdisjoint((path, path.removesuffix(".json"))):
            return False
        if path.endswith((*_PROGRAMS, *self._layout.source_suffixes)):
            is_expected = name in tests.words or bool(EXPECTED.search(dirname(inner)))
            return is_expected and not is_inside and name not in product.words
        for word in inner.split("/"):
            if (word in tests.words) != (word in product.words):
                return word in tests.words
            if word not in tests.words and (is_inside or _CONVENTIONAL.fullmatch(word)):
                # The tests never name this folder, so it was the project's code that opened it.
                return bool(EXPECTED.search(inner)) and name not in product.words
        if name in product.words:
            return False
        return not is_inside or bool(EXPECTED.search(inner))

    @cached_property
    def _packages(self) -> set[str]:
        role = self._layout.role
        return folders_above(path for path in self._tree if role(path) is Role.SOURCE)

    @cached_property
    def _named(self) -> tuple[_NamedPaths, _NamedPaths]:
        """What the tests name, and what the project's code does."""
        layout, tests, product = self._layout, _NamedPaths(), _NamedPaths()
        for path in self._tree:
            role = layout.role(path)
            is_code = path.endswith(layout.source_suffixes)
            if role is Role.SOURCE or path in layout.generated:
                code, inline = mentions(self._tree, path)
                product.add(path, code.strings, layout.root)
                tests.add(path, inline.strings, layout.root)
            elif role in (Role.TEST, Role.RUNNER) and is_code:
                strings = (text for part in mentions(self._tree, path) for text in part.strings)
                tests.add(path, strings, layout.root)
            elif role in (Role.TEST, Role.RUNNER) and path.endswith(("CMakeLists.txt", ".cmake")):
                tests.add(path, run_by_cmake(self._tree, path), layout.root)
        return tests, product


def opened_by_tests(report: RunReport) -> frozenset[str]:
    """Not the documents that tests were collected from, which a solver may still edit."""
    return frozenset(report.opened) - {result.path for result in report.results}


def with_test_data(layout: Layout, claimed: set[str], before: Tree, after: Tree) -> Layout:
    """Files that the change deletes beside those count too, since a test may find a stale one."""
    homes = {dirname(path) for path in claimed} - {"", layout.root}
    gone = (path for path in before.entries.keys() - after.entries.keys() if dirname(path) in homes)
    stale = (path for path in gone if layout.role(path) in (Role.OTHER, Role.DOCS))
    return replace(layout, test_data=tuple(sorted({*layout.test_data, *claimed, *stale})))
