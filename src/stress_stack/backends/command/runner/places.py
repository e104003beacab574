"""Finding the file and the line of a test from its name, since result files seldom give them."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from stress_stack.runners.session import Session

from .result_files import Case

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*|\d+")
# A title in quotes, or the name in a definition.
_NAME = re.compile(
    r"""(["'`])((?:\\.|(?!\1).)+)\1"""
    r"|\b(?:def|defp|sub|function|fun|func|fn|proc|void|test|subtest|deftest)\s+(?:\w+[.:])?([\w.?!-]+)"
    r"|^\s*(?:\w+[.:])?([\w-]+)\s*(?:\(\)\s*\{|=\s*function)"
)
_PARAMETERS = re.compile(r"(?<=\S)(?:\[.*\]|\(.*\)| with data set .*)$")
_LARGEST_FILE = 2**21
_FILLER = frozenset({"test", "tests", "spec", "t"})


class _Place(NamedTuple):
    path: str
    line: int
    around: frozenset[str]
    """The words of its file's path, and of the lines that open the blocks around it."""


class TestPlaces:
    """It reads the files before the tests run, so what they write there misleads nothing."""

    def __init__(self, session: Session) -> None:
        self._tree, request = Path(session.tree), session.request
        self._fallback = next(iter(request.paths), request.folder)
        self._files = sorted({path for top in request.paths for path in self._below(top)})
        self._named: dict[tuple[str, ...], list[_Place]] = defaultdict(list)
        self._sources = frozenset(request.sources)
        for path in self._files:
            self._read(path)

    def of(self, case: Case, namesakes: int) -> tuple[str, int]:
        """`namesakes` counts the earlier tests with the same group and name."""
        stated = self._stated_file(case)
        if stated and (case.name == case.file or stated in self._sources):
            return stated, 0
        for name in dict.fromkeys((case.name, _PARAMETERS.sub("", case.name))):
            for title in _titles(name):
                found = [p for p in self._named.get(title, ()) if stated in ("", p.path)]
                if found:
                    said = set(_words(f"{case.group} {case.name}"))
                    best = max(len(said & place.around) for place in found)
                    found = [place for place in found if len(said & place.around) == best]
                    place = found[min(namesakes, len(found) - 1)]
                    return place.path, place.line
        return stated or self._file_named_like(case), 0

    @staticmethod
    def failure_line(path: str, details: str) -> int:
        name = re.escape(os.path.basename(path))  # noqa: PTH119
        found = re.search(rf"(?<![\w.-]){name}(?::|,? line )(\d+)", details)
        return int(found[1]) if found else 0

    def _stated_file(self, case: Case) -> str:
        """A framework gives a path from some folder or other, so its end is compared."""
        for given in filter(None, (case.file, case.group)):
            given = os.path.normpath(given.replace(f"{self._tree}/", ""))
            for path in (*self._files, *self._sources) if "." in given else ():
                if f"/{path}".endswith(f"/{given}"):
                    return path
        return ""

    def _file_named_like(self, case: Case) -> str:
        """For a program that is one test. With no such file, a folder of tests stands in."""
        name, said = _words(case.name), set(_words(f"{case.group} {case.name}"))

        def likeness(path: str) -> tuple[int, bool, int]:
            stem = set(_words(Path(path).stem)) - _FILLER
            return len(stem) * (stem <= said), not stem.isdisjoint(name[-1:]), -len(path)

        best = max(self._files, key=likeness, default="")
        return best if best and (likeness(best)[0] or len(self._files) == 1) else self._fallback

    def _below(self, top: str) -> list[str]:
        place = self._tree / top
        files = [Path(parent, name) for parent, _, names in os.walk(place) for name in names]
        return [
            str(file.relative_to(self._tree))
            for file in (*files, place)
            if file.is_file() and not file.is_symlink() and file.stat().st_size <= _LARGEST_FILE
        ]

    def _read(self, path: str) -> None:
        text = (self._tree / path).read_bytes().decode(errors="replace")
        opened: list[tuple[int, frozenset[str]]] = [(-1, frozenset(_words(path)))]
        for number, line in enumerate([] if "\0" in text else text.split("\n"), 1):
            if indent := len(line) - len(line.lstrip()) + 1 if line.strip() else 0:
                while opened[-1][0] >= indent:
                    opened.pop()
                around = opened[-1][1]
                for found in _NAME.finditer(line[:500]):
                    title = _words(found[2] or found[3] or found[4])
                    self._named[title].append(_Place(path, number, around))
                opened.append((indent, around.union(_words(line[:200]))))


def _titles(name: str) -> list[tuple[str, ...]]:
    """A name is often the titles of its groups and then its own, so each ending is tried."""
    whole, parts = _words(name), re.split(r" [>›] |::", name)  # noqa: RUF001
    endings = [whole[start:] for start in range(1, len(whole) - 1)]
    return [
        each
        for each in (whole, *map(_words, parts[::-1]), *endings)
        if each and not "".join(each).isdigit()
    ]


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(text))
