"""Prepares a tree for a test run, and finds out afterwards which of its files have changed.

The tree may be a solver's, so no link in it is ever followed.
"""

# Importing pathlib would be a large part of the supervisor's start.
# ruff: noqa: PTH101, PTH102, PTH106, PTH108, PTH109, PTH112, PTH114, PTH123, PTH208, PTH211
from __future__ import annotations

import os
import re
import stat
from _blake2 import blake2b

from .request import Request, RunnerError
from .restore import BYTECODE, RestoreRule
from .start import VERIFIER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

TREE = "/testbed"
GENERATED = "/opt/project/tree"
FILES = f"{VERIFIER}/files"
_CODE = (
    *(".py", ".rs", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx"),
)
_DEFINITION = (
    r"\b(?:def|class|fn|macro_rules!|function|define|undef|as)\s+(NAME)\b"
    r"|\b(NAME)['\"]?\]?\s*(?:=(?!=)|:\s*(?:\(|function\b|lambda\b))"
    r"|setattr\(.{0,80}['\"](NAME)['\"]"
)


def find_tree(given: str | None, request: Request) -> str:
    if given is not None:
        if not os.path.isdir(given):
            raise RunnerError(f"{given} is not a folder")
        return os.path.realpath(given)
    if os.path.isdir(TREE):
        return os.path.realpath(TREE)
    if request.sources and all(map(os.path.lexists, request.sources)):
        return os.getcwd()
    raise RunnerError(
        f"there is no {TREE}, and the current folder lacks the request's sources. "
        "Name the tree: sh run.sh TREE"
    )


class Workspace:
    """A tree with the verifier's files in place, and a record of it before any of its code ran."""

    def __init__(self, tree: str, request: Request) -> None:
        self.tree = tree
        self.folder = f"{tree}/{request.folder}".rstrip("/")
        for folder in request.restore_folders:
            remove_folder(tree, folder)
        self.lookalikes: list[str] = []
        """Files that are named like settings, in folders where no tool should read them."""
        self._remove_by_name(request)
        self._laid = _lay(FILES, tree)
        for path in _lay(GENERATED, tree):
            self._laid.pop(path, None)
        self.redefinitions = self._redefinitions(request.assertions) if request.assertions else []
        """The solver's own definitions of assertion helpers, which could replace the real ones."""
        self._identities = {
            path: identity(entry.stat(follow_symlinks=False))
            for path, entry in _walk(tree)
            if path.endswith(".py") or path in self._laid
        }

    def _remove_by_name(self, request: Request) -> None:
        # A stale __pycache__ would mislead any run, even one that restores nothing.
        names = [*request.restore_names, *BYTECODE] if request.restores else []
        rule = RestoreRule((), names, request.settings_names, request.settings_folders)
        for path, entry in _walk(self.tree):
            folder = path.rpartition("/")[0]
            if entry.name == "__pycache__" or rule.removes_by_name(folder, entry.name):
                remove(entry.path)
            elif rule.has_settings_name(entry.name):
                self.lookalikes.append(entry.path)

    def _redefinitions(self, names: list[str]) -> list[str]:
        definition = re.compile(_DEFINITION.replace("NAME", "|".join(map(re.escape, names))))
        found = []
        for path, entry in _walk(self.tree):
            if path.endswith(_CODE) and path not in self._laid and entry.is_file():
                with open(entry.path, encoding="latin-1") as file:
                    defined = {"".join(groups) for groups in definition.findall(file.read())}
                found += [f"{path} defines {name}, which the tests judge with" for name in defined]
        return found

    def had(self, path: str, found: tuple[int, int]) -> bool:
        """Whether the file had this `identity` when the tree was prepared."""
        return self._identities.get(path) == found

    def overwrite(self, path: str, content: bytes) -> None:
        """A write of the runner's own. The file keeps its time, or cargo would build it again."""
        place = f"{self.tree}/{path}"
        try:
            before = os.lstat(place)
            with open(place, "wb") as file:
                file.write(content)
            os.utime(place, ns=(before.st_atime_ns, before.st_mtime_ns))
            self._identities[path] = identity(os.lstat(place))
        except OSError:
            return

    def rewritten(self) -> list[str]:
        """The verifier's own files that now hold something else."""
        return [path for path in sorted(self._laid) if not self._is_as_laid(path)]

    def _is_as_laid(self, path: str) -> bool:
        try:
            now = os.lstat(f"{self.tree}/{path}")
            return self.had(path, identity(now)) or (
                not stat.S_ISFIFO(now.st_mode)
                and _digest(_content(f"{self.tree}/{path}")) == self._laid[path]
            )
        except OSError:
            return False


def identity(status: os.stat_result) -> tuple[int, int]:
    """Changes whenever a file does: unlike the other times, ctime can't be set back."""
    return status.st_size, status.st_ctime_ns


def remove(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not _is_folder(path):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        remove(f"{path}/{name}")
    os.rmdir(path)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _content(path: str) -> bytes | str:
    if os.path.islink(path):
        return os.readlink(path)
    with open(path, "rb") as file:
        return file.read()


def _digest(content: bytes | str) -> bytes | str:
    return content if isinstance(content, str) else blake2b(content).digest()


def _walk(root: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every entry by its path from `root`, parents first. The caller may remove it."""
    folders = [""]
    while folders:
        prefix = folders.pop()
        try:
            entries = list(os.scandir(f"{root}/{prefix}"))
        except OSError:
            continue
        for entry in entries:
            if entry.path == VERIFIER or prefix + entry.name == ".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{prefix}{entry.name}/")
            yield prefix + entry.name, entry


def remove_folder(tree: str, folder: str) -> None:
    """If a link lies on the way to the folder, that link is removed in its place."""
    path = tree
    for part in folder.split("/"):
        path = f"{path}/{part}"
        if os.path.islink(path):
            break
    remove(path)


def _lay(layer: str, tree: str) -> dict[str, bytes | str]:
    """Copy the folder `layer` over the tree, and give a digest of each file and link copied."""
    laid = {}
    for path, entry in _walk(layer):
        target = f"{tree}/{path}"
        if entry.is_dir(follow_symlinks=False):
            if not _is_folder(target):
                remove(target)
                os.mkdir(target)
            continue
        remove(target)
        content = _content(entry.path)
        if isinstance(content, str):
            os.symlink(content, target)
        else:
            with open(target, "wb") as file:
                file.write(content)
            # The layer may be a read-only copy.
            os.chmod(target, stat.S_IMODE(entry.stat().st_mode) | stat.S_IWUSR)
        laid[path] = _digest(content)
    return laid
