"""Protected paths: the files that a change may not edit, delete or add."""

import os
import posixpath
import re
import tempfile
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from stress_stack.agents.checkout import open_checkout
from stress_stack.domain.globs import matches_or_contains
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.atomic import write_atomically
from stress_stack.store.git import git
from stress_stack.store.worktrees import (
    ABSENT,
    FILE,
    LINK,
    SUBMODULE,
    Difference,
    files_at,
    ignored_in,
    read_at,
)
from stress_stack.workflow.base_branch import BaseBranch


@dataclass(frozen=True)
class Protection:
    folder: str
    """The spec's folder from the root, ending in a slash. The globs start there."""
    globs: tuple[str, ...]
    additions: tuple[str, ...]
    linked: tuple[tuple[str, str], ...] = ()
    """The target of each protected link, paired with the link.

    An edit to the target edits the link.
    """
    unused: tuple[str, ...] = ()
    """The globs that match nothing on the base."""

    @classmethod
    def of(cls, rules: LoadedSpec, root: Path, commit: str) -> "Protection":
        gate = rules.spec.gate
        folder = "".join(f"{part}/" for part in rules.folder.relative_to(root).parts)
        plain = cls(folder, gate.protected, gate.allow_additions)
        listing = os.fsdecode(git(root, "ls-tree", "-r", "-z", commit)).split("\0")[:-1]
        entries = {path: row.split() for row, _, path in (e.partition("\t") for e in listing)}
        links = {path: row[2] for path, row in entries.items() if row[0] == LINK}
        linked: dict[str, str] = {}
        waiting = [path for path in links if plain.guard(path, may_be_folder=True)]
        while waiting:
            link = waiting.pop()
            target = os.fsdecode(git(root, "cat-file", "blob", links[link]))
            target = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
            if target not in linked and not f"{link}/".startswith(f"{target}/"):
                linked[target] = link
                waiting += [path for path in links if f"{path}/".startswith(f"{target}/")]
        inside = [_folded(path.removeprefix(folder)) for path in entries if path.startswith(folder)]
        unused = [g for g in plain.globs if not any(covers(_folded(g), p) for p in inside)]
        return cls(folder, plain.globs, plain.additions, tuple(linked.items()), tuple(unused))

    def guard(self, path: str, may_be_folder: bool = False) -> str | None:
        """What protects `path`, if anything does."""
        for target, link in self.linked:
            if f"{path}/".startswith(f"{target}/"):
                return f"the link {link}"
        # Where the file system ignores case, Tests/x lands in tests/.
        folded, folder = _folded(path), _folded(self.folder)
        if not folded.startswith(folder):
            return None
        inner = folded.removeprefix(folder)
        for glob in self.globs:
            stands_in = may_be_folder and _tidy(_folded(glob)).startswith(f"{inner}/")
            if stands_in or covers(_folded(glob), inner):
                return f"`{glob}`"
        return None

    def breaches(self, changes: Iterable[Difference]) -> dict[str, str]:
        """The reason why each forbidden change is forbidden, by path."""
        found = {}
        for change in changes:
            # What a link or a submodule holds can be changed later, from elsewhere.
            is_indirect = not {LINK, SUBMODULE}.isdisjoint((change.old_mode, change.new_mode))
            guard = self.guard(change.path, may_be_folder=is_indirect)
            is_new_file = change.old_mode == ABSENT and not is_indirect
            if guard and not (is_new_file and self._welcomes(change.path)):
                found[change.path] = f"{change.verb}, though {guard} protects it"
        return found

    def concealed(self, root: Path, base: BaseBranch) -> list[Difference]:
        """Protected files that git ignores, by a rule that the base lacks."""
        listing = git(root, "ls-files", "-oiz", "--exclude-standard", "--directory")
        # A tool's cache is a dot-folder that ignores itself.
        ignored = [
            path
            for path in os.fsdecode(listing).split("\0")[:-1]
            if self.guard(path) and not re.search(r"(^|/)\.[^/]*/", path)
        ]
        known = _ignored_at(root, base.fork, ignored) if ignored else set()
        return [Difference(path, ABSENT, FILE, False) for path in ignored if path not in known]

    def may_reach(self, glob: str) -> bool:
        """False if `glob` surely matches nothing that is protected."""
        places = [self.folder + fixed_folder(each) for each in self.globs]
        places += [target for target, _ in self.linked]
        own, *theirs = (
            _folded(place).rstrip("/") + "/" if place else ""
            for place in (self.folder + fixed_folder(glob), *places)
        )
        return any(own.startswith(place) or place.startswith(own) for place in theirs)

    def _welcomes(self, path: str) -> bool:
        return any(covers(glob, path.removeprefix(self.folder)) for glob in self.additions)


def _ignored_at(root: Path, commit: str, paths: list[str]) -> set[str]:
    with tempfile.TemporaryDirectory(prefix="stress-stack-ignore-") as folder:
        for name in files_at(root, commit):
            if posixpath.basename(name) == ".gitignore" and ".." not in name.split("/"):
                write_atomically(Path(folder, name), read_at(root, commit, name) or b"")
        places = {"GIT_DIR": str(open_checkout(root).git_folder), "GIT_WORK_TREE": folder}
        return ignored_in(Path(folder), paths, places)


def covers(glob: str, path: str) -> bool:
    """Whether `glob` matches `path` or a folder above it."""
    return matches_or_contains(_tidy(glob), path)


def fixed_folder(glob: str) -> str:
    """The deepest path that contains every match of `glob`. It is "" for the spec's own folder."""
    parts = takewhile(lambda part: not re.search(r"[*?\[]|^\.$", part), _tidy(glob).split("/"))
    return "/".join(parts)


def _tidy(glob: str) -> str:
    return posixpath.normpath(glob.strip().replace("\\", "/").lstrip("/"))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
