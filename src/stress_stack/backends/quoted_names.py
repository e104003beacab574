"""The modules and files that a source file names, read from its text alone, in any language."""

import re
from dataclasses import dataclass

from stress_stack.domain.text import decode
from stress_stack.store.trees import by_content

type Name = tuple[str, ...]
"""A module's path or dotted name, in parts, with no suffix."""

EXPECTED = re.compile(
    r"(?i)(?<![a-z])(goldens?|expected|snap(shot)?s?|approved|baselines?|fixtures?|test[-_]?data)"
    r"(?![a-z])"
)
"""What people call a folder of expected output."""
# These are run over every version of every source file that mining reads. Each starts with a
# literal character, which lets `re` skip ahead to it: `^`, `\b` or a lookahead there would have it
# try every position. So "\n" stands for the start of a line, and `(?<!\w.)` for `\b`.
_QUOTED = re.compile(r"""["'`]([^\s"'`]{1,200}+)(?=["'`])""")
_EMBEDDED = re.compile(r"\n//go:embed +(.+)")
_PYTHON_IMPORT = re.compile(
    r"\n[ \t]*+(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([\w\s,.#]*\)|[\w., \t*]+?)"
    r"[ \t]*(?:[#;].*)?\r?$",
    re.MULTILINE,
)
_QUOTED_IMPORT = re.compile(
    r"(?:f(?<!\w.)rom\s*\(?\s*|i(?<!\w.)mport\s*\(?\s*|r(?<!\w.)equire\s*\(?\s*"
    r"""|\#[ \t]*include[ \t]*|\#\[path\s*=\s*)["'<]([^\s"'<>]+)["'>]"""
)
_GO_IMPORTS = re.compile(r"\nimport[ \t]*(\([^)]*\)|[\w.]+[ \t]+\".*)")
_RUST_USE = re.compile(r"\n[ \t]*+(?:pub\S* )?use ([^;]+);")
_RUST_PATH_REVERSED = re.compile(r"::(\w+)")
_RUST_TESTS = re.compile(r"\n#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub\S* )?mod \w+ \{")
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
    text = "\n" + decode(source)
    cut = match.start() if (match := _RUST_TESTS.search(text)) else len(text)
    return _read(text[:cut]), _read(text[cut:])


@by_content
def run_by_cmake(source: bytes) -> frozenset[str]:
    """The words with which a CMake file includes more CMake code, or starts a test."""
    calls = _CMAKE_RUNS.findall(decode(source))
    return frozenset(word for call in calls for word in re.findall(r'[^\s"]+', call))


def parts_of(path: str) -> Name:
    return tuple(part for part in _SUFFIX.sub("", path).split("/") if part not in ("", ".", ".."))


def _read(text: str) -> Mentions:
    """`text` starts with a newline, so that every line follows one."""
    imports = set(map(parts_of, _QUOTED_IMPORT.findall(text)))
    for block in _GO_IMPORTS.findall(text):
        imports.update(map(parts_of, _QUOTED.findall(block)))
    for package, names in _PYTHON_IMPORT.findall(text):
        for name in re.findall(r"(?:^|[,(])\s*([\w.*]+)", names):
            parts = tuple(filter(None, f"{package}.{name}".split(".")))
            imports.update(parts[:end] for end in range(1, len(parts) + 1))
    if "::" in text:
        imports.update((word[::-1],) for word in _RUST_PATH_REVERSED.findall(text[::-1]))
        imports.update((word,) for word in re.findall(r"\w+", " ".join(_RUST_USE.findall(text))))
    embedded = (name for names in _EMBEDDED.findall(text) for name in names.split())
    return Mentions(frozenset(imports - {()}), frozenset({*_QUOTED.findall(text), *embedded}))
