"""The CMake options that turn a project's tests on."""

import re
from collections.abc import Iterator, Sequence

from stress_stack.backends.cpp.cmake import Command

_ON = frozenset({"ON", "TRUE", "YES", "Y", "1"})
_TESTS = re.compile(
    r"(?i)(?:^|_)(?:(?:BUILD|ENABLE|WITH)_?)?(?:UNIT_?|SELF_?)?TEST(?:S|ING)?"
    r"(?:_?(?:BUILD|ENABLED?))?$|(?-i:[a-z]Test(?:s|ing)?$)"
)
_WITHOUT = re.compile(r"(?i)(?:^|_)(?:NO|SKIP|DISABLE|WITHOUT|EXCLUDE)_")
_EXTRA = re.compile(r"(?i)BENCH|FUZZ|(?:^|_)DOC(?:S|UMENTATION)?(?:$|_)|DOXYGEN")
_SPECIAL = re.compile(
    r"(?i)VALGRIND|MEMCHECK|SANITI|[AMT]SAN|UBSAN|COVERAGE|PERF|CUDA|GPU|MPI\b|INSTALL|PACKAG"
    r"|SLOW|LONG|LARGE|STRESS|NETWORK|ONLINE|SYSTEM|EXTERNAL|TIDY|LINT|FORMAT|EXAMPLE|SAMPLE"
    r"|PEDANTIC|WERROR|MODULE|ONLY"
)
_REGISTERS = frozenset(
    {"add_test", "gtest_add_tests", "gtest_discover_tests", "catch_discover_tests"}
)
_NEEDS_MORE = frozenset(
    {"find_package", "find_library", "pkg_check_modules", "enable_language", "fetchcontent_declare"}
)


def options_for_tests(commands: Sequence[Command]) -> Iterator[tuple[str, str]]:
    """Each as an argument for `cmake`, with the file that declares it."""
    guarding = {name for c in commands if _leads_to_tests(c) for name in c.guards}
    demanding = {name for c in commands if c.name in _NEEDS_MORE for name in c.guards}
    for name, (default, path) in _declared(commands).items():
        if _EXTRA.search(name):
            wanted = False if default in _ON and not _WITHOUT.search(name) else None
        elif _SPECIAL.search(name):
            wanted = None
        elif _TESTS.search(name):
            wanted = not _WITHOUT.search(name)
        else:
            # A part of the project that has tests of its own, and needs nothing else.
            is_part = name in guarding - demanding and not _WITHOUT.search(name)
            wanted = True if is_part and default not in _ON else None
        if wanted is not None:
            yield f"-D{name}={'ON' if wanted else 'OFF'}", path


def _declared(commands: Sequence[Command]) -> dict[str, tuple[str, str]]:
    """Each option's default and file."""
    projects = (c.arguments[0] for c in commands if c.name == "project" and c.arguments)
    project = next(projects, "")
    found: dict[str, tuple[str, str]] = {}
    for command in commands:
        name, *rest = command.arguments or ("",)
        if command.name.endswith("option"):
            default = rest[1] if len(rest) > 1 else "OFF"
        elif command.name == "set" and rest[1:3] == ["CACHE", "BOOL"] and "FORCE" not in rest:
            default = rest[0]
        else:
            continue
        name = name.replace("${PROJECT_NAME}", project)
        if re.fullmatch(r"[\w-]+", name):
            found.setdefault(name, (default.upper(), command.path))
    return found


def _leads_to_tests(command: Command) -> bool:
    if command.name == "add_subdirectory":
        return bool(re.search(r"(?i)(^|/)(unit_?)?tests?/?$", "".join(command.arguments[:1])))
    return command.name in _REGISTERS
