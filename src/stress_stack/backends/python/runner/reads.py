"""Notices when a test reads a source file as text."""

from __future__ import annotations

from linecache import cache
from os import fsdecode
from os.path import realpath
from types import FrameType

from .origins import RUNNER, STANDARD, TESTS, Origins

_TOOLS = frozenset(
    {"_pytest", "pluggy", "py", "coverage", "hypothesis", "_hypothesis_pytestplugin"}
)


class Reads:
    def __init__(self, sources: list[str], origins: Origins) -> None:
        self._origins = origins
        self._sources = {realpath(f"{origins.tree}/{path}"): path for path in sources}
        self._names = {path.rpartition("/")[2] for path in [*sources, *self._sources]}
        self._at_import: dict[str, set[str]] = {}
        self._seen: set[str] = set()

    def opened(self, path: str | bytes, frame: FrameType) -> None:
        name = fsdecode(path)
        if name.rpartition("/")[2] not in self._names:
            return
        asker = self._asker(frame)
        source = asker and self._sources.get(realpath(name))
        if asker and source:
            self._seen.add(source)
            if asker.f_code.co_name == "<module>":
                self._at_import.setdefault(asker.f_code.co_filename, set()).add(source)

    def _asker(self, frame: FrameType | None) -> FrameType | None:
        """The frame that wanted the text.

        None if that is the import system, a warning, a tool, or the project's own traceback.
        """
        by_traceback = False
        while frame is not None:
            origin = self._origins.of_file(frame.f_code.co_filename)
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if origin != STANDARD:
                is_aside = (
                    origin == RUNNER or package in _TOOLS or (by_traceback and origin != TESTS)
                )
                return None if is_aside else frame
            by_traceback |= package == "traceback"
            if package in ("warnings", "_py_warnings") or frame.f_code.co_name == "get_code":
                return None
            frame = frame.f_back
        return None

    def begin(self) -> None:
        self._seen = set()
        # Text that is remembered would be read without opening the file.
        for file in self._sources.keys() & cache.keys():
            del cache[file]

    def by_test(self, path: str) -> list[str]:
        """The sources that were read since `begin`, or while the test's file was imported."""
        return sorted(self._seen | self._at_import.get(path, set()))
