"""Which files of a CMake project are its source, its tests, its settings, or vendored."""

import glob
import re
from collections import Counter
from collections.abc import Iterator
from posixpath import basename, dirname

from stress_stack.backends.cpp.cmake_language import MANIFEST
from stress_stack.backends.cpp.runner.source_files import SUFFIXES, UNITS
from stress_stack.domain.files import Files, Layout, folders_above, is_under
from stress_stack.domain.text import decode

_SETTINGS = (MANIFEST, "*.cmake", "*.cmake.in", "CMake*Presets.json", "CMakeCache.txt")
_BUILT_FROM = (*SUFFIXES, MANIFEST, ".cmake", ".cmake.in")
_TEST_FOLDER = re.compile(r"(?i)(\w+[-_])?(unit|self)?tests?|tests?[-_]?(suite|data|cases)|testing")
_TEST_FILE = re.compile(r"(?i:(.*[-_.])?(unit)?tests?([-_.].*|\d*))|.*[a-z]Tests?|[Tt]est[A-Z].*")
_HOLDS_TESTS = re.compile(
    rb"^[ \t]*(\w*TEST\w*|SCENARIO)[ \t]*\(|^[\w \t]*\bmain\s*\(", re.MULTILINE
)
_ASIDE = re.compile(
    r"(?i)examples?|samples?|demos?|docs?|bench(marks?|es)?|fuzz(ing|ers?)?|cmake|scripts"
    r"|single[-_]?(include|header)"
)
_VENDORED = re.compile(r"(?i)(third|3rd)[-_]?party|vendor(ed)?|extern(als?)?|_?deps|subprojects")
_FRAMEWORK_FILE = re.compile(
    r"g(test|mock)\.h|unity(\.c|_internals\.h)|doctest\.h|catch(_amalgamated|_all)?\.[ch]pp"
    r"|(greatest|minunit|munit|acutest|utest|cmocka)\.[ch]"
)
_FRAMEWORK_FOLDER = re.compile(
    r"(?i)(google(test|mock)|gtest|gmock|unity|doctest|catch2?|munit|cmocka)([-_.]?v?\d[\w.-]*)?"
)
_INCLUDE = re.compile(rb"""^[ \t]*\#[ \t]*include[ \t]*["<]([^">\n]+)""", re.MULTILINE)
_OTHER_BUILDS = ("meson.build", "configure.ac", "Makefile", "GNUmakefile", "makefile")
_DEEPEST_PROJECT = 3


def find_layout(files: Files, root: str) -> Layout:
    inside = [path for path in files if not root or is_under(path, (root,))]
    code = [path for path in inside if path.endswith(SUFFIXES)]
    frameworks = _frameworks(code, root)
    aside = _outermost(code, root, _VENDORED) | _outermost(code, root, _ASIDE, depth=1)
    aside |= (
        {_first_apart(p, root) for p in files if p.endswith(SUFFIXES)} - {root} if root else set()
    )
    candidates = {
        folder
        for folder in _outermost(inside, root, _TEST_FOLDER)
        if not is_under(folder, tuple(aside))
    }
    rest = [path for path in code if not is_under(path, (*aside, *candidates))]
    tests = [path for path in rest if _is_test(path, files)]
    own = [p for p in rest if p not in tests and frameworks.isdisjoint(p.split("/"))]
    nested = {folder for folder in candidates if dirname(folder) != root}
    included = {name for path in own for name in included_by(files[path])} if nested else set()
    shipped = {folder for folder in nested if _is_shipped(folder, code, included)}
    return Layout(
        SUFFIXES,
        root,
        import_roots=(root,),
        test_folders=tuple(sorted(candidates - shipped)),
        test_files=tuple(sorted(tests)),
        runner_names=tuple(sorted(map(glob.escape, frameworks))),
        aside=tuple(sorted(aside)),
        settings_names=_SETTINGS,
        settings_folders=tuple(sorted(folders_above(p for p in files if p.endswith(_BUILT_FROM)))),
    )


def included_by(source: bytes) -> Iterator[str]:
    """The name in each `#include`, without a leading `./` or `../`."""
    for name in _INCLUDE.findall(source):
        yield re.sub(r"^(\.\.?/)+", "", decode(name))


def project_folder(files: Files) -> str:
    """The top if it has a CMake file; else the folder with one that holds the most code.

    If the top has another build, a CMake file for a small part of the code is not the project's.
    """
    if MANIFEST in files:
        return ""
    folders = [
        dirname(path)
        for path in files
        if basename(path) == MANIFEST
        and path.count("/") <= _DEEPEST_PROJECT
        and not any(
            kind.fullmatch(part)
            for part in path.split("/")
            for kind in (_VENDORED, _ASIDE, _TEST_FOLDER, _FRAMEWORK_FOLDER)
        )
    ]
    code = [path for path in files if path.endswith(SUFFIXES)]
    sizes = Counter(f for f in sorted(folders) for path in code if is_under(path, (f,)))
    folder, size = sizes.most_common(1)[0] if sizes else ("", 0)
    return "" if 2 * size < len(code) and any(name in files for name in _OTHER_BUILDS) else folder


def _outermost(paths: list[str], root: str, name: re.Pattern[str], depth: int = 99) -> set[str]:
    skipped = root.count("/") + 1 if root else 0
    found = set()
    for folder in set(map(dirname, paths)):
        parts = folder.split("/")
        places = range(skipped, min(len(parts), skipped + depth))
        if (at := next((at for at in places if name.fullmatch(parts[at])), None)) is not None:
            found.add("/".join(parts[: at + 1]))
    return found


def _first_apart(path: str, root: str) -> str:
    """The outermost part of `path` that does not lead to the project's folder."""
    parts = path.split("/")
    leading = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
    return next(place for place in leading if place == root or not is_under(root, (place,)))


def _frameworks(code: list[str], root: str) -> set[str]:
    """The names of vendored test frameworks' folders and files, unless one is the project."""
    names = set()
    for path in code:
        *folders, name = path.removeprefix(f"{root}/").split("/")
        if _FRAMEWORK_FILE.fullmatch(name):
            folder = next(filter(_FRAMEWORK_FOLDER.fullmatch, folders), None)
            is_foreign = any(k.fullmatch(f) for f in folders for k in (_VENDORED, _TEST_FOLDER))
            if is_foreign or (folder and folders[0] not in ("src", "include")):
                names.add(folder or name)
    return names


def _is_test(path: str, files: Files) -> bool:
    stem = basename(path).rpartition(".")[0]
    is_named = path.endswith(UNITS) and _TEST_FILE.fullmatch(stem)
    return bool(is_named and _HOLDS_TESTS.search(files[path]))


def _is_shipped(folder: str, code: list[str], included: set[str]) -> bool:
    """Whether a folder named like tests is source, such as helpers for its users' tests."""
    if "include" in folder.split("/")[:-1]:
        return True
    name = f"{basename(folder)}/"
    held = [path for path in code if is_under(path, (folder,))]
    return any(f"/{p}".endswith(f"/{each}") for each in included if name in each for p in held)
