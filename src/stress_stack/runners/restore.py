"""The restore rule: which files a verifier removes from a solver's tree before laying its own.

The test runner removes files by this rule. `grade` and the exports use it to tell the solver what
was discarded, and a `Layout` uses it to tell the tests' files from the project's.
"""

from __future__ import annotations

import re
from fnmatch import translate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

BYTECODE = ("__pycache__", "*.pyc", "*.pyo")
"""Every verifier removes these too, since Python would run them in place of the source."""


class RestoreRule:
    """The arguments are the fields of `Restore` in domain/files.py, which describes them."""

    def __init__(
        self,
        folders: Iterable[str] = (),
        names: Iterable[str] = (),
        settings_names: Iterable[str] = (),
        settings_folders: Iterable[str] = (),
    ) -> None:
        self._folders = frozenset(folders)
        self._settings_folders = frozenset(settings_folders)
        self._has_removed_name = _matcher(names)
        self.has_settings_name = _matcher(settings_names)

    def covering(self, path: str) -> str | None:
        """The outermost file or folder whose removal takes `path` with it, if there is one."""
        folder = ""
        for name in path.split("/"):
            place = f"{folder}/{name}" if folder else name
            if place in self._folders or self.removes_by_name(folder, name):
                return place
            folder = place
        return None

    def removes_by_name(self, folder: str, name: str) -> bool:
        """A settings file is removed only where a tool would read it. Elsewhere it is data."""
        if self._has_removed_name(name):
            return True
        if not self.has_settings_name(name):
            return False
        return not self._settings_folders.isdisjoint((folder, any_sibling(folder)))


def any_sibling(folder: str) -> str:
    """The entry of `settings_folders` that stands for `folder` and every folder beside it."""
    return folder[: folder.rfind("/") + 1] + "*"


def _matcher(globs: Iterable[str]) -> Callable[[str], object]:
    pattern = "|".join(map(translate, globs))
    return re.compile(pattern).match if pattern else lambda name: False
