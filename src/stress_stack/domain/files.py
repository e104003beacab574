"""A repository's files, and the role of each: source, test, runner settings, docs or other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from posixpath import dirname
from typing import NewType

from stress_stack.runners.restore import RestoreRule, any_sibling

Digest = NewType("Digest", str)
"""The id of a blob or a tree in the store."""

type Files = Mapping[str, bytes]
"""The regular files of a tree, by POSIX path from its root."""


class Role(StrEnum):
    SOURCE = "source"  # the project's own code: what a fix changes
    TEST = "test"  # tests and their data
    RUNNER = "runner"  # settings of the test framework or the build tool
    DOCS = "docs"
    OTHER = "other"


INLINE_TESTS = ".inline-tests"
"""Where a verifier lays the tests that belong inside source files, for its runner to put back."""

_DOC_SUFFIXES = (".md", ".rst", ".adoc")
_CHANGELOG_NAMES = ("change", "history", "news")
_DOC_NAMES = ("readme", *_CHANGELOG_NAMES)


@dataclass(frozen=True)
class Restore:
    """What a verifier removes from a solver's tree, before it lays its own `files/` over it.

    A shipped task carries one: a field may be added with a default, but never renamed.
    runners/restore.py has the rule that reads it.
    """

    folders: tuple[str, ...]
    names: tuple[str, ...]
    """Glob patterns for a file or folder name, at any depth."""
    settings_names: tuple[str, ...] = ()
    """Glob patterns for a name that is removed only in `settings_folders`."""
    settings_folders: tuple[str, ...] = ()
    """One that ends in `*` stands for every folder in that parent folder."""
    assertions: tuple[str, ...] = ()
    """Functions of the tests' helpers. A solver's file that defines one is an alteration."""

    def covers(self, path: str) -> bool:
        return self._rule.covering(path) is not None

    @cached_property
    def _rule(self) -> RestoreRule:
        return RestoreRule(self.folders, self.names, self.settings_names, self.settings_folders)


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
    """Glob patterns. A path has the role RUNNER if any one of its parts matches."""
    aside: tuple[str, ...] = ()
    """Files and folders whose code is not the project's: examples, scripts, vendored copies."""
    runner_paths: tuple[str, ...] = ()
    """Files and folders that have the role RUNNER at just these paths. They need not exist."""
    settings_names: tuple[str, ...] = ()
    """Like `runner_names`, but only in `settings_folders`. Elsewhere such a file is just data."""
    settings_folders: tuple[str, ...] = ()
    """Where the runner and the build tool look for their settings."""
    test_data: tuple[str, ...] = ()
    """Files outside the test folders that the tests judge with, such as expected output."""
    generated: tuple[str, ...] = ()
    """Code that a program wrote, and that nobody should be asked to write by hand."""
    assertions: tuple[str, ...] = ()
    """The assertion functions that test helpers outside the test folders define."""

    def role(self, path: str) -> Role:
        if self._runner_files.covers(path):
            return Role.RUNNER
        if path in self._loose_tests or is_under(path, self.test_folders):
            return Role.TEST
        if path.endswith(self.source_suffixes):
            is_foreign = path in self._generated or is_under(path, self.aside)
            return Role.OTHER if is_foreign else Role.SOURCE
        name = path.rpartition("/")[2].lower()
        if name.endswith(_DOC_SUFFIXES) or name.startswith(_DOC_NAMES):
            return Role.DOCS
        return Role.OTHER

    def is_own_code(self, path: str) -> bool:
        """Whether it is part of what the project installs, whoever wrote it."""
        return self.role(path) is Role.SOURCE or path in self._generated

    def restore(self, *more: str) -> Restore:
        """The rule that removes all that belongs to the verifier, and the folders `more`."""
        places = self.test_folders + self.test_files + self.test_data + self.runner_paths + more
        settings = self.settings_names, self.settings_folders
        return Restore(places, self.runner_names, *settings, self.assertions)

    @cached_property
    def _runner_files(self) -> Restore:
        names = self.runner_names, self.settings_names
        return Restore(self.runner_paths, *names, self.settings_folders)

    @cached_property
    def _loose_tests(self) -> frozenset[str]:
        return frozenset(self.test_files + self.test_data)

    @cached_property
    def _generated(self) -> frozenset[str]:
        return frozenset(self.generated)


def is_changelog(path: str) -> bool:
    """Or one of the notes that a changelog is put together from, as in `changelog.d/`."""
    return any(
        name.lstrip(".").startswith((*_CHANGELOG_NAMES, "release"))
        for name in path.lower().split("/")
    )


def folders_above(paths: Iterable[str]) -> set[str]:
    """Every folder that leads to one of `paths`, the root included."""
    found = {""}
    for path in paths:
        while (path := dirname(path)) not in found:
            found.add(path)
    return found


def outermost(paths: Iterable[str], others: Iterable[str]) -> list[str]:
    """`paths`, with a folder in place of its files where it holds none of `others`."""
    taken, found = folders_above(others), set()
    for path in paths:
        while dirname(path) not in taken:
            path = dirname(path)
        found.add(path)
    return sorted(found)


def folders_beside(members: Iterable[str]) -> set[str]:
    """Entries for `settings_folders`, since a member's new sibling may join its workspace."""
    return {any_sibling(member) for member in members if member}


def is_under(path: str, places: tuple[str, ...]) -> bool:
    """Whether `path` is one of `places`, or lies inside one."""
    return f"{path}/".startswith(_prefixes(places))


@lru_cache(maxsize=256)
def _prefixes(places: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{place}/" for place in places)
