"""Tells whether code belongs to Python, a library, the test runner, a test or the project."""

# Paths are plain strings here, as in code objects.
# ruff: noqa: PTH120
from __future__ import annotations

import os
import sys
from functools import partial
from types import CodeType, FrameType, FunctionType, MethodType

from stress_stack.runners.start import MODULES

from .search_path import is_installed

STANDARD, LIBRARY, RUNNER, TESTS, PROJECT = (
    "Python",
    "a library",
    "the test runner",
    "a test",
    "the project",
)


class Origins:
    """It must be made before the tree is on `sys.path`, or it takes the tree for a library."""

    def __init__(self, tree: str) -> None:
        self.tree = tree
        self._standard = (f"{os.path.dirname(os.__file__)}/", "<frozen ")
        self._installed = tuple(f"{entry}/" for entry in sys.path if is_installed(entry))
        self._libraries = tuple(f"{entry}/" for entry in sys.path if entry.strip("/"))
        self._known: dict[str, str] = {}

    def relative(self, path: object) -> str:
        name = str(path)
        return "" if name == self.tree else name.replace(f"{self.tree}/", "", 1)

    def is_in_tree(self, path: str) -> bool:
        return path.startswith(f"{self.tree}/") and not path.startswith(self._installed)

    def add_tests(self, path: str) -> None:
        self._known[path] = TESTS

    def of_file(self, path: str) -> str:
        origin = self._known.get(path)
        if origin is None:
            origin = self._known[path] = self._classify(path)
        return origin

    def _classify(self, path: str) -> str:
        if path.startswith(f"{MODULES}/"):
            return RUNNER
        if self.is_in_tree(path):
            return PROJECT
        if path.startswith(self._standard) and not path.startswith(self._installed):
            return STANDARD
        return LIBRARY if path.startswith(self._libraries) else PROJECT

    def of_value(self, value: object) -> str:
        """A value with no code of its own, such as a constant, is taken for the project's."""
        code = code_of(value)
        if code is not None:
            return self.of_file(code.co_filename)
        kind = value if issubclass(type(value), type) else type(value)
        file = getattr(sys.modules.get(str(kind.__module__)), "__file__", None)
        return self.of_file(file) if isinstance(file, str) else PROJECT

    def asker(self, frame: FrameType | None) -> FrameType | None:
        """The nearest frame that isn't the standard library's."""
        while frame is not None and self.of_file(frame.f_code.co_filename) == STANDARD:
            frame = frame.f_back
        return frame

    def of_asker(self, frame: FrameType | None) -> str:
        asker = self.asker(frame)
        return STANDARD if asker is None else self.of_file(asker.f_code.co_filename)


def function_of(value: object) -> object:
    """Unwraps methods and the like. It goes by exact types, so that no project code runs."""
    for _ in range(8):
        kind = type(value)
        if kind in (MethodType, classmethod, staticmethod):
            value = value.__func__  # type: ignore[attr-defined]
        elif kind is property:
            value = value.fget  # type: ignore[attr-defined]
        elif kind is partial:
            value = value.func  # type: ignore[attr-defined]
        else:
            break
    return value


def code_of(value: object) -> CodeType | None:
    function = function_of(value)
    return function.__code__ if type(function) is FunctionType else None
