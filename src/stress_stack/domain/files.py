"""Files by content, and the part that each plays in a repository."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import translate
from functools import cached_property, lru_cache
from typing import NewType

Digest = NewType("Digest", str)
"""The id of a blob or a tree in the store."""

type Files = Mapping[str, bytes]
"""The regular files of a tree, by POSIX path from its root."""


class Role(StrEnum):
    SOURCE = "source"  # the project's own code: what a fix changes
    TEST = "test"  # tests and their data
    RUNNER = "runner"  # whatever steers the test runner
    DOCS = "docs"
    OTHER = "other"


INLINE_TESTS = ".inline-tests"
"""Where a verifier lays the tests that belong inside source files, for its kit to put in place."""

_DOC_SUFFIXES = (".md", ".rst", ".adoc")
_DOC_NAMES = ("readme", "change", "history", "news")


@dataclass(frozen=True)
class Layout:
    """Where one tree keeps its code and its tests. Plain data, so that a verifier can carry it."""

    source_suffixes: tuple[str, ...]
    root: str = ""
    """The project's folder, where its tests are run. Every other path is from the tree's root."""
    suite_paths: tuple[str, ...] = ()
    """Where the runner must be told to look for tests. Empty: it finds them by itself."""
    import_roots: tuple[str, ...] = ("",)
    """The folders that the project's code is imported from; "" is the root."""
    test_folders: tuple[str, ...] = ()
    """Folders that hold nothing but tests and their data."""
    test_files: tuple[str, ...] = ()
    """Tests that sit outside those folders."""
    runner_names: tuple[str, ...] = ()
    """Glob patterns. A path steers the runner if any one of its parts matches."""
    aside: tuple[str, ...] = ()
    """Files and folders whose code is not the project's: examples, scripts, vendored copies."""
    runner_paths: tuple[str, ...] = ()
    """Files and folders that steer the runner only where they are. They need not exist."""

    def role(self, path: str) -> Role:
        parts = path.split("/")
        if any(map(self._steers, parts)) or is_under(path, self.runner_paths):
            return Role.RUNNER
        if path in self._loose_tests or is_under(path, self.test_folders):
            return Role.TEST
        if path.endswith(self.source_suffixes):
            return Role.OTHER if is_under(path, self.aside) else Role.SOURCE
        name = parts[-1].lower()
        if name.endswith(_DOC_SUFFIXES) or name.startswith(_DOC_NAMES):
            return Role.DOCS
        return Role.OTHER

    @cached_property
    def _steers(self) -> Callable[[str], object]:
        return re.compile("|".join(map(translate, self.runner_names)) or "(?!)").match

    @cached_property
    def _loose_tests(self) -> frozenset[str]:
        return frozenset(self.test_files)


def is_under(path: str, places: tuple[str, ...]) -> bool:
    """Whether `path` is one of `places`, or lies inside one."""
    return f"{path}/".startswith(_prefixes(places))


@lru_cache(maxsize=256)
def _prefixes(places: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{place}/" for place in places)
