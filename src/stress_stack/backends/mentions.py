"""The modules and files that a source file names, read from its text alone, in any language."""

import re
from dataclasses import dataclass

from stress_stack.store.trees import by_content

type Name = tuple[str, ...]
"""A module's path or dotted name, in parts, with no suffix."""

EXPECTED = re.compile(
    r"(?i)(?<![a-z])(goldens?|expected|snap(shot)?s?|approved|baselines?|fixtures?|test[-_]?data)"
    r"(?![a-z])"
)
"""What people call a folder of expected output."""
_QUOTED = re.compile(r"""(?=["'`]([^\s"'`]{1,200})["'`])""")
_EMBEDDED = re.compile(r"^//go:embed +(.+)", re.MULTILINE)
_PYTHON_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([\w\s,.#]*\)|[\w., \t*]+?)"
    r"[ \t]*(?:[#;].*)?\r?$",
    re.MULTILINE,
)
_QUOTED_IMPORT = re.compile(
    r"""(?:\b(?:from|import|require)\s*\(?\s*|\#[ \t]*include[ \t]*|\#\[path\s*=\s*)"""
    r"""["'<]([^\s"'<>]+)["'>]"""
)
_GO_IMPORTS = re.compile(r"^import[ \t]*(\([^)]*\)|[\w.]+[ \t]+\".*)", re.MULTILINE)
_RUST_PATH = re.compile(r"\b(\w+)(?=::)|^[ \t]*(?:pub\S* )?use ([^;]+);", re.MULTILINE)
_RUST_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub\S* )?mod \w+ \{", re.MULTILINE)
_CMAKE_RUNS = re.compile(r"^[ \t]*(?:include|add_test)[ \t]*\(([^)]*)\)", re.I | re.MULTILINE)
_SUFFIX = re.compile(r"\.([cm]?[jt]sx?|py|rs|h|hh|hpp|hxx|c|cc|cpp)$")


@dataclass(frozen=True)
class Mentions:
    imports: frozenset[Name]
    strings: frozenset[str]
    """Its quoted texts that have no space, and so may be paths."""


@by_content
def mentions(source: bytes) -> tuple[Mentions, Mentions]:
    """Those of its code, and those of a module of tests at its end, as Rust has."""
    text = source.decode(errors="replace")
    cut = match.start() if (match := _RUST_TESTS.search(text)) else len(text)
    return _read(text[:cut]), _read(text[cut:])


@by_content
def run_by_cmake(source: bytes) -> frozenset[str]:
    """The words with which a CMake file includes more CMake code, or starts a test."""
    calls = _CMAKE_RUNS.findall(source.decode(errors="replace"))
    return frozenset(word for call in calls for word in re.findall(r'[^\s"]+', call))


def parts_of(path: str) -> Name:
    return tuple(part for part in _SUFFIX.sub("", path).split("/") if part not in ("", ".", ".."))


def _read(text: str) -> Mentions:
    imports = set(map(parts_of, _QUOTED_IMPORT.findall(text)))
    for block in _GO_IMPORTS.findall(text):
        imports.update(map(parts_of, _QUOTED.findall(block)))
    for package, names in _PYTHON_IMPORT.findall(text):
        for name in re.findall(r"(?:^|[,(])\s*([\w.*]+)", names):
            parts = tuple(filter(None, f"{package}.{name}".split(".")))
            imports.update(parts[:end] for end in range(1, len(parts) + 1))
    for name, used in _RUST_PATH.findall(text) if "::" in text else ():
        imports.update((word,) for word in re.findall(r"\w+", name or used))
    embedded = (name for names in _EMBEDDED.findall(text) for name in names.split())
    return Mentions(frozenset(imports - {()}), frozenset({*_QUOTED.findall(text), *embedded}))
