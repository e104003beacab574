"""Telling tests from source.

Grading puts the task's own tests in place of a solver's, so source that is taken for a test would
bring the answer with it. Where in doubt, a file is source.
"""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from posixpath import basename, dirname

from stress_stack.backends.python.documents import Documents, join
from stress_stack.backends.python.layout.listing import Listing
from stress_stack.backends.python.layout.roots import (
    TEST_FOLDER,
    VENDOR_FOLDER,
    is_namesake,
)
from stress_stack.domain.files import is_under

_UNITTEST_FILE = re.compile(r"(test.*|.*_tests?|.*Tests?|unittests?)\.py")
_PLURAL_FILE = re.compile(r"(tests(_.*)?|.*_tests)\.py")
_PLUMBING = ("__init__.py", "conftest.py")


class Suite:
    def __init__(self, listing: Listing, documents: Documents, aside: tuple[str, ...]) -> None:
        self._listing = listing
        self._documents = documents
        self._aside = aside
        self._root = documents.root
        self._own_patterns = documents.pytest_words("python_files")
        self._patterns = self._own_patterns or ["test_*.py", "*_test.py"]
        self._testpaths = tuple(map(documents.path, documents.pytest_words("testpaths")))

    @cached_property
    def folders(self) -> tuple[str, ...]:
        found = self._folders_in(self._root)
        if self._root and not found:
            found = [name for name in ("test", "tests") if self._listing.under(name)]
        return tuple(found)

    @cached_property
    def files(self) -> tuple[str, ...]:
        return tuple(
            path
            for path in self._listing.under(self._root)
            if (self._is_collected(path) or self._is_named_for_unittest(path))
            and basename(path) not in _PLUMBING
            and not is_under(path, self.folders)
            and self._listing.traits(path).has_tests
            and not self._is_product(path)
        )

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """Empty wherever pytest, left to itself, finds the project's tests and no others."""
        if any(map(self._is_collected, self._under(self._testpaths))):
            return ()
        strays = [path for path in self.files if self._is_stray(path)]
        places = [folder for folder in self.folders if not self._is_stray(folder)]
        places += [path for path in self.files if path not in strays]
        tests = self._under(tuple(places))
        if overlooked := [path for path in tests if self._is_overlooked(path, tests)]:
            # File by file, because pytest drops a file that is given along with its folder.
            return tuple(sorted({*overlooked, *filter(self._is_collected, tests)}))
        has_strays = any(
            self._is_collected(path) or basename(path) == "conftest.py"
            for path in self._under(self._aside)
            if self._is_within(path) and dirname(path) != self._root and path not in tests
        )
        if has_strays or not all(map(self._is_within, places)):
            return tuple(sorted(places))
        return ()

    def _under(self, places: tuple[str, ...]) -> list[str]:
        return [path for path in self._listing.modules if "" in places or is_under(path, places)]

    def _is_within(self, path: str) -> bool:
        return not self._root or is_under(path, (self._root,))

    def _is_stray(self, path: str) -> bool:
        """A test of an example, a script or a vendored copy."""
        return self._is_within(path) and is_under(dirname(path), self._aside)

    def _is_collected(self, path: str) -> bool:
        name = basename(path)
        return any(
            fnmatchcase(path, f"*{pattern}") if "/" in pattern else fnmatchcase(name, pattern)
            for pattern in self._patterns
        )

    def _is_named_for_unittest(self, path: str) -> bool:
        """In a package, a name such as testing.py or testcases.py is that of a public module."""
        names = _PLURAL_FILE if self._listing.is_package(dirname(path)) else _UNITTEST_FILE
        return bool(names.fullmatch(basename(path)))

    def _is_overlooked(self, path: str, tests: list[str]) -> bool:
        """A unittest module, which pytest can run but wouldn't look at."""
        if self._own_patterns or self._is_collected(path) or basename(path) == "conftest.py":
            return False
        likely = _UNITTEST_FILE.fullmatch(basename(path)) or not any(map(self._is_collected, tests))
        return bool(likely) and self._listing.traits(path).has_tests

    def _folders_in(self, parent: str) -> list[str]:
        found = []
        for folder in self._listing.folders_in(parent):
            name = basename(folder)
            if not (name.startswith(".") or VENDOR_FOLDER.fullmatch(name)):
                found += [folder] if self._holds_only_tests(folder) else self._folders_in(folder)
        return found

    def _holds_only_tests(self, folder: str) -> bool:
        name = basename(folder).lower()
        if not TEST_FOLDER.fullmatch(name) and folder not in self._testpaths:
            return False
        modules = [path for path in self._listing.under(folder) if basename(path) not in _PLUMBING]
        tests = [path for path in modules if self._is_collected(path)]
        at_top = dirname(folder) == self._root
        if name == "tests" or (name == "test" and at_top):
            return at_top or not self._is_product(folder)
        if name != "test" and not is_under(folder, self._aside):
            # Nothing but its name says that this folder isn't code, and that is too little.
            subjects = (join(dirname(path), _subject(basename(path))) for path in tests)
            if 2 * len(tests) <= len(modules) or set(subjects) & (set(modules) - set(tests)):
                return False
        if self._listing.is_package(dirname(folder)):
            tests = [path for path in tests if "/tests/" not in path.removeprefix(folder)]
        return bool(tests) and not self._is_product(folder)

    def _is_product(self, place: str) -> bool:
        """Whether the project is named after this file or folder, or its code imports it."""
        if is_under(place, self._aside):
            return False
        if is_namesake(self._documents, place):
            return True
        word = basename(place).removesuffix(".py")
        return any(
            self._listing.imports(importer, place)
            for importer in self._importers.get(word, ())
            if not is_under(importer, (place,))
        )

    @cached_property
    def _importers(self) -> dict[str, set[str]]:
        """The files that are surely code, by each word in the names that they import."""
        found: dict[str, set[str]] = {}
        for path in self._listing.under(self._root):
            *folders, name = path.removeprefix(self._root).split("/")
            if (
                name != "conftest.py"
                and not _UNITTEST_FILE.fullmatch(name)
                and not {"test", "tests"} & set(folders)
                and not is_under(path, self._aside)
                and not self._listing.traits(path).has_tests
            ):
                for imported in self._listing.traits(path).imports:
                    for word in imported.split("."):
                        found.setdefault(word, set()).add(path)
        return found


def _subject(test_name: str) -> str:
    return test_name.removeprefix("test_").replace("_test.py", ".py")
