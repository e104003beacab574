"""Keeps the tree from standing in for the standard library, pytest or a plugin."""

# Paths are plain strings here, as in sys.path.
# ruff: noqa: PTH109, PTH119
from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# The project may be one of these. It is then absent from the environment, and found in the tree.
_RUNNER_NEEDS = frozenset(
    {
        *("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", "attr"),
        *("more_itertools", "pyparsing", "six", "toml", "coverage"),
        *(("exceptiongroup", "tomli", "typing_extensions") if sys.version_info < (3, 11) else ()),
    }
)


def is_installed(entry: str) -> bool:
    return os.path.basename(entry) in ("site-packages", "dist-packages")


class SearchPath:
    """Opens `sys.path` to the tree in three steps: not at all, at its end, and as usual."""

    def __init__(self, tree: str) -> None:
        self._tree = tree
        self._folder = os.getcwd()
        self._roots = [entry for entry in sys.path if self._is_in_tree(entry)]
        self._outside = [entry for entry in sys.path if entry not in self._roots]
        self._whole = list(sys.path)
        sys.path[:] = self._outside
        sys.meta_path.append(self)

    def _is_in_tree(self, entry: str) -> bool:
        inside = f"{os.path.realpath(entry)}/".startswith(f"{self._tree}/")
        return inside and not (is_installed(entry) and entry.startswith(sys.prefix))

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _RUNNER_NEEDS:
            return None
        return PathFinder.find_spec(name, [*self._roots, self._folder])

    def admit_tree(self) -> None:
        """Let plugins import the project. The tree's own package metadata stays hidden."""
        from importlib import metadata

        sys.meta_path.remove(self)
        sys.path[:] = dict.fromkeys([*self._outside, *self._roots, self._folder])
        self._distributions = metadata.distributions

        def installed(**filters: Any) -> Iterator[metadata.Distribution]:
            for found in self._distributions(**filters):
                if not self._is_in_tree(str(found.locate_file(""))):
                    yield found

        metadata.distributions = installed

    def open(self) -> None:
        """Set the path of `python -m pytest`, but with the standard library first."""
        from importlib import metadata

        metadata.distributions = self._distributions
        usual = [entry for entry in self._whole if entry != self._folder]
        first = next((n for n, entry in enumerate(usual) if is_installed(entry)), len(usual))
        usual.insert(first, self._folder)
        before = [*self._whole, self._folder]
        # What pytest's `pythonpath` setting has put in front stays there.
        added = sys.path[: sys.path.index(self._outside[0])]
        sys.path[:] = [*added, *usual, *(e for e in sys.path if e not in before + added)]
