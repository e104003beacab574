"""Recognising a fix's code in other text: a file, a statement or a commit message."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath

from stress_stack.domain.text import decode
from stress_stack.tasks.code_change import FileFix, Fix, lines_at

_TOKEN = re.compile(r"\w+|[^\w\s]")
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_VERSION = re.compile(rb"(?i)[\w .$]*version\w*\W+v?\d+\.\d+")
_PHRASE = 5
_SHORT_LINE = 6
_LONG_LINE = 20
_LEAST_LONG_LINES = 3
_COPIED_SHARE = 0.8
_LANDMARKS = 12
_COMMENTS = (b"//", b"# ", b"* ")


class LeakMatcher:
    """It looks for the lines that a fix adds to bodies and modules. Signatures are no secret."""

    def __init__(self, fix: Fix) -> None:
        self._fix = fix

    @cached_property
    def lines(self) -> frozenset[bytes]:
        return frozenset(line for file in self._fix.files for line in self._new_lines(file))

    @cached_property
    def sought(self) -> frozenset[bytes]:
        """`lines`, and some by which to know another release of a fixed file."""
        return self.lines.union(*map(_landmarks, self._fix.files))

    def is_copied_in(self, path: str, found: Collection[bytes]) -> bool:
        """Whether a file in which these of `sought` were found gives the fix away.

        Any file does with most of the long lines, if there are several. A namesake of a fixed file,
        which may be another release of it, does with most of that file's, however few; but short
        lines alone are in any `lib.rs` or `index.js`, so it must share a long one too.
        """
        for file in self._fix.files:
            is_namesake = path != file.path and _same_name(path, file.path)
            new = self._new_lines(file) if is_namesake else set()
            # Any other project may have a file that gives the same version number.
            if _mostly(new, found, least=1) and not all(map(_VERSION.match, new)):
                long = {line for line in new if len(line) >= _LONG_LINE} | _landmarks(file)
                if not long or not long.isdisjoint(found):
                    return True
        return _mostly({n for n in self.lines if len(n) >= _LONG_LINE}, found, _LEAST_LONG_LINES)

    def functions_copied_in(self, found: Collection[bytes]) -> list[str]:
        """The ids of the functions that a file with these of `sought` gives away."""
        return [
            name
            for name, new in self._by_function.items()
            if _mostly(new, found, _LEAST_LONG_LINES)
        ]

    def functions_with_twins(self) -> list[str]:
        """The ids of those whose code their own file already holds, in a part that stays."""
        found = []
        for file in self._fix.files:
            staying = set(range(1, file.before.count(b"\n") + 2)) - file.removed
            present = {line.strip().lstrip(b"/!#* \t") for line in lines_at(file.before, staying)}
            for function in file.functions:
                lines = _long(lines_at(file.after, file.added_in(function)))
                found += [function.id] if _mostly(lines, present, _LEAST_LONG_LINES) else []
        return found

    def twin_in_fixed_file(self) -> str | None:
        """A fixed file that already holds the new code, in a comment or a place that stays."""
        for file in self._fix.files:
            untouched = set(range(1, file.before.count(b"\n") + 2)) - file.removed
            present = {line.strip() for line in lines_at(file.before, untouched)}
            added = {line for line in self._added(file) if len(line) >= _LONG_LINE}
            if len(added) * 2 >= len(self.lines) and _mostly(added, present, _LEAST_LONG_LINES):
                return file.path
            comments = {line.lstrip(b"/!#* \t") for line in present if line.startswith(_COMMENTS)}
            if _mostly(self._added(file), comments, _LEAST_LONG_LINES):
                return file.path
        return None

    def is_quoted_in(self, prose: str) -> bool:
        """Whether prose has even a phrase of the new code."""
        tokens = _TOKEN.findall(prose)
        runs = (_runs(tokens, length) for length in range(3, _PHRASE + 1))
        return any(not self._phrases.isdisjoint(found) for found in runs)

    def line_in(self, text: str) -> str | None:
        return next(self.lines_in(text), None)

    def lines_in(self, text: str) -> Iterator[str]:
        """The whole lines of the new code that `text` has, however they are spaced."""
        squeezed = "".join(text.split())
        for raw in sorted(self.lines):
            line = decode(raw)
            is_code = len(_TOKEN.findall(_QUOTED.sub("", line))) > _PHRASE
            if is_code and "".join(line.split()) in squeezed:
                yield line

    @cached_property
    def _by_function(self) -> dict[str, set[bytes]]:
        """A line that the fix moves from one file to another is no secret."""
        files = self._fix.files
        new = self.lines - {
            n.strip() for file in files for n in lines_at(file.before, file.removed)
        }
        return {
            function.id: set(new) & _long(lines_at(file.after, file.added_in(function)))
            for file in files
            for function in file.functions
        }

    @cached_property
    def _phrases(self) -> set[tuple[str, ...]]:
        phrases: set[tuple[str, ...]] = set()
        for file in self._fix.files:
            known = _runs(_TOKEN.findall(decode(file.before)), _PHRASE)
            for line in self._new_lines(file):
                text = decode(line)
                if len(_TOKEN.findall(_QUOTED.sub("", text))) < 3:  # a message, on its own line
                    continue
                tokens = _TOKEN.findall(text)
                phrases |= _runs(tokens, min(_PHRASE, max(len(tokens), 3))) - known
        # Words alone are the text of a message, which the author may well repeat.
        return {phrase for phrase in phrases if re.search(r"[-+*/%<>=(\[&|^~]", "".join(phrase))}

    def _added(self, file: FileFix) -> set[bytes]:
        headers = {n for symbol in file.new_symbols for n in range(symbol.start, symbol.body_start)}
        return {line.strip() for line in lines_at(file.after, file.added - headers)}

    def _new_lines(self, file: FileFix) -> set[bytes]:
        old = {line.strip() for line in file.before.split(b"\n")}
        return {line for line in self._added(file) - old if len(line) >= _SHORT_LINE}


def _long(lines: Iterable[bytes]) -> set[bytes]:
    return {line for line in map(bytes.strip, lines) if len(line) >= _LONG_LINE}


def _landmarks(file: FileFix) -> set[bytes]:
    """The file's longest lines. Another release of it has some, and an unrelated file none."""
    lines = {line.strip() for line in file.new_code.split(b"\n")}
    coded = (n for n in lines if len(n) >= _LONG_LINE and (n[:1].isalpha() or n[:1] == b"_"))
    return set(sorted(coded, key=lambda line: (-len(line), line))[:_LANDMARKS])


def _runs(tokens: list[str], length: int) -> set[tuple[str, ...]]:
    return {tuple(tokens[at : at + length]) for at in range(len(tokens) - length + 1)}


def _mostly(wanted: set[bytes], found: Collection[bytes], least: int) -> bool:
    return len(wanted) >= least and sum(line in found for line in wanted) >= _COPIED_SHARE * len(
        wanted
    )


def _same_name(one: str, other: str) -> bool:
    """A name such as `__init__.py` says nothing alone, so there the folder's must match too."""
    depth = 2 if PurePosixPath(other).stem.startswith("__") else 1
    return one.split("/")[-depth:] == other.split("/")[-depth:]
