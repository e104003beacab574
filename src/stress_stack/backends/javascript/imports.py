"""What a file imports, by a quick look at its text."""

import posixpath
import re
from collections.abc import Container, Iterator

from stress_stack.backends.javascript import SUFFIXES

_SPECIFIER = re.compile(rb"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"]([^'"\n]{1,200})['"]""")


def specifiers(content: bytes) -> list[str]:
    return [found.decode(errors="replace") for found in _SPECIFIER.findall(content)]


def local_imports(path: str, content: bytes) -> Iterator[str]:
    """From the tree's root, as they are written: with or without a suffix."""
    for specifier in specifiers(content):
        if specifier.startswith("."):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), specifier))
            yield "" if target == "." else target


def resolved(target: str, files: Container[str]) -> str | None:
    """TypeScript names a `.ts` file by the suffix of its output."""
    stem = re.sub(r"\.[cm]?jsx?$", "", target)
    guesses = (f"{base}{s}" for base in (stem, posixpath.join(target, "index")) for s in SUFFIXES)
    return next((path for path in (target, *guesses, f"{target}.json") if path in files), None)
