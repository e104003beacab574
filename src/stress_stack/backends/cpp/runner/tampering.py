"""Finds what a solver's code does to the test framework, in the files that were compiled."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from stress_stack.runners.hidden_tests import EMBEDDED
from stress_stack.runners.session import Session

from .build_graph import BuildEdge
from .source_files import SourceFiles, base_name

_MACRO = re.compile(r"^[ \t]*#[ \t]*(?:define|undef)[ \t]+(\w+)", re.MULTILINE)
_JUDGING = re.compile(r"ASSERT|EXPECT|CHECK|REQUIRE|TEST|FAIL|UNITY|assert")
_ALWAYS = frozenset({"assert", "NDEBUG", "main", "if", "else", "while", "for", "return", "abort"})
_FRAMEWORK = re.compile(r"/(?:gtest|gmock|catch2|doctest|boost/test)/|/(?:cmocka|check)\.h$")
_HEADERS = re.compile(r"c?assert(\.h)?|g(test|mock)\b.*|unity.*\.h|doctest\.h|catch.*\.hpp")
_INSIDES = re.compile(
    r"\b(?:(?:testing|Catch|doctest)(?=\s*::)|(?<=namespace )(?:testing|Catch|doctest)\b"
    r"|Unity(?=\s*\.)|Unity(?:Assert|Fail|Ignore|Conclude|Default|End)\w*|UNITY_STORAGE_T"
    r"|__assert\w*|__(?:wrap|real)_\w+)"
)
_QUOTED_FILE = re.compile(r'"(?:\.*/)*([\w./+-]+)\\?"')
_CHANNEL = re.compile(r"TEST_RUNNER_(?:EVENTS|KEY|TRIPWIRE)|GTEST_[A-Z_]+(?=\")")


def check_compiled_sources(
    session: Session,
    sources: SourceFiles,
    reads: Mapping[BuildEdge, list[str]],
    tests: Collection[BuildEdge],
) -> None:
    """Each finding is an alteration: it is tampering, unless the reference has it too."""
    request = session.request

    def is_solvers(path: str) -> bool:
        inside = sources.from_root(path)
        parts = inside.split("/")
        return bool(inside) and not (
            any(f"{inside}/".startswith(f"{folder}/") for folder in request.restore_folders)
            or any(fnmatchcase(part, name) for part in parts for name in request.restore_names)
        )

    compiled = {path for paths in reads.values() for path in paths}
    theirs = set(filter(is_solvers, compiled))
    in_tests = {
        path for unit in tests if not is_solvers(unit.inputs[0]) for path in reads.get(unit, ())
    }
    trusted = [p for p in in_tests - theirs if sources.from_root(p) or _FRAMEWORK.search(p)]
    defined = {name for path in trusted for name in _MACRO.findall(sources.text(path))}
    guarded = _ALWAYS | set(filter(_JUDGING.search, defined))
    hidden = {f"{session.tree}/{path}" for path in request.hidden}
    included = {path for unit in reads if is_solvers(unit.inputs[0]) for path in reads[unit]}
    if hidden & included or any(_names_for_incbin(sources.text(p), hidden) for p in theirs):
        session.alter(EMBEDDED)
    for path in sorted(theirs):
        code = sources.code(path)
        used = {*_INSIDES.findall(code), *_CHANNEL.findall(sources.text(path))}
        found = [f"uses {name}" for name in used]
        if path in in_tests:
            macros = _MACRO.findall(code.replace("\\\n", ""))
            found += [f"redefines {name} for the tests" for name in guarded.intersection(macros)]
            if _HEADERS.fullmatch(base_name(path)):
                found.append(f"has its own {base_name(path)}")
        for what in found:
            session.alter(f"the project's code {what}")


def _names_for_incbin(text: str, paths: Collection[str]) -> bool:
    """The compiler does not list what the assembler reads, so a file's name has to show it."""
    names = _QUOTED_FILE.findall(text) if ".incbin" in text else ()
    return any(path.endswith(f"/{name}") for name in names for path in paths)
