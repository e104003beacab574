"""What a repository's CMake files declare: its requirements, packages and test options."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from posixpath import basename, join

from stress_stack.backends.build_tool import CommonFact, Fact, Project
from stress_stack.backends.cpp.cmake_language import MANIFEST, CMakeCommand, read_commands
from stress_stack.backends.cpp.libraries import debian_packages, stand_in
from stress_stack.backends.licences import licence_facts
from stress_stack.domain.files import Files, Layout, is_under
from stress_stack.domain.text import decode

_SUBMODULE = re.compile(r"^\s*(path|url)\s*=\s*(\S+)", re.MULTILINE)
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


class CMakeFact(StrEnum):
    CMAKE_REQUIRED = "cmake_required"
    STANDARD = "cxx_standard"
    PACKAGE = "package"  # as find_package or pkg-config names it
    FETCHED = "fetched"
    SUBMODULE = "submodule"  # the library that stands in for it, a space, and its folder


def read_project(files: Files, layout: Layout) -> Project:
    top = join(layout.root, MANIFEST)
    scripts = sorted(_scripts(files, layout), key=lambda path: (path != top, path.count("/"), path))
    commands = [command for path in scripts for command in read_commands(path, files[path])]
    names = (c.arguments[0] for c in commands if c.name == "project" and c.arguments)
    name = next((name for name in names if "$" not in name), basename(layout.root))
    facts = [Fact(CommonFact.NAME, name, top)] if name else []
    facts += _requirements(commands)
    facts += (Fact(CommonFact.TEST_OPTION, *option) for option in _test_options(commands))
    facts += _packages(commands, name)
    facts += _submodules(files)
    facts += licence_facts(files, layout.root)
    first = {(fact.name, fact.value): fact for fact in reversed(facts)}
    return Project(
        "cpp", name, tuple(f for f in dict.fromkeys(facts) if first[f.name, f.value] == f)
    )


def _scripts(files: Files, layout: Layout) -> Iterator[str]:
    """The project's CMake files. Vendored ones are left out: their options turn on their tests."""
    foreign = tuple(place for place in layout.aside if basename(place).lower() != "cmake")
    for path in files:
        *folders, name = path.split("/")
        if (name == MANIFEST or name.endswith(".cmake")) and not is_under(path, foreign):
            is_inside = not layout.root or is_under(path, (layout.root,))
            if is_inside and set(layout.runner_names).isdisjoint(folders):
                yield path


def _requirements(commands: Sequence[CMakeCommand]) -> Iterator[Fact]:
    for command in commands:
        said = " ".join(command.arguments)
        least = re.match(r"VERSION (\d+\.\d+(?:\.[1-9]\d*)?)", said)
        if command.name == "cmake_minimum_required" and least:
            yield Fact(CMakeFact.CMAKE_REQUIRED, least[1], command.path)
        if standard := re.search(r"(?:CXX_STANDARD |cxx_std_)(\d\d)\b", said):
            yield Fact(CMakeFact.STANDARD, standard[1], command.path)


def _packages(commands: Sequence[CMakeCommand], project: str) -> Iterator[Fact]:
    """Leaves out the project itself: an installed copy would hold the answer to every task."""
    built = (c.arguments for c in commands if c.name == "add_library" and c.arguments)
    own = {
        _normalised(project),
        *(_normalised(said[0]) for said in built if "IMPORTED" not in said),
    }
    for command in commands:
        first, *rest = command.arguments or ("",)
        names = []
        if command.name == "find_package":
            names = [first]
        elif command.name in ("pkg_check_modules", "pkg_search_module"):
            names = [re.split("[<>=]", word)[0] for word in rest if not word.isupper()]
        elif command.name == "fetchcontent_declare" and "$" not in first:
            yield Fact(CMakeFact.FETCHED, first.lower(), command.path)
        for name in names:
            if name and "$" not in name and _normalised(name) not in own:
                yield Fact(CMakeFact.PACKAGE, name, command.path)
                for package in debian_packages(name):
                    yield Fact(CommonFact.SYSTEM_PACKAGE, package, command.path)


def _normalised(name: str) -> str:
    return re.sub(r"^lib|[^a-z0-9]", "", name.lower())


def _submodules(files: Files) -> Iterator[Fact]:
    """Trees hold no submodules, so an installed package must stand in."""
    for section in decode(files.get(".gitmodules", b"")).split("[submodule"):
        said = dict(_SUBMODULE.findall(section))
        library = stand_in(basename(said.get("url", "").rstrip("/")).removesuffix(".git"))
        folder = said.get("path", "").strip("/")
        is_inside = folder and {"..", ".", ""}.isdisjoint(folder.split("/"))
        if library and is_inside and join(folder, MANIFEST) not in files:
            yield Fact(CMakeFact.SUBMODULE, f"{library.package} {folder}", ".gitmodules")
            for package in debian_packages(library.package):
                yield Fact(CommonFact.SYSTEM_PACKAGE, package, ".gitmodules")


def _test_options(commands: Sequence[CMakeCommand]) -> Iterator[tuple[str, str]]:
    """The `-D` options that turn the tests on, each with the file that declares it."""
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
            # Turn on an optional part of the project if it has tests and needs no other package.
            is_part = name in guarding - demanding and not _WITHOUT.search(name)
            wanted = True if is_part and default not in _ON else None
        if wanted is not None:
            yield f"-D{name}={'ON' if wanted else 'OFF'}", path


def _declared(commands: Sequence[CMakeCommand]) -> dict[str, tuple[str, str]]:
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


def _leads_to_tests(command: CMakeCommand) -> bool:
    if command.name == "add_subdirectory":
        return bool(re.search(r"(?i)(^|/)(unit_?)?tests?/?$", "".join(command.arguments[:1])))
    return command.name in _REGISTERS
