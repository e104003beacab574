"""What a repository's CMake files say, read without running them."""

import re
from collections.abc import Iterator, Sequence
from posixpath import basename, join

from stress_stack.backends.build_tool import Fact, Project
from stress_stack.backends.cpp.cmake import Command, read_commands
from stress_stack.backends.cpp.facts import MANIFEST, Kind
from stress_stack.backends.cpp.libraries import debian_packages, stand_in
from stress_stack.backends.cpp.options import options_for_tests
from stress_stack.backends.licences import licence_facts
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Files, Layout, is_under

_OTHER_BUILDS = (
    ("Meson", ("meson.build",)),
    ("Bazel", ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel", "BUILD.bazel")),
    ("Autotools", ("configure.ac", "configure.in", "Makefile.am")),
    ("SCons", ("SConstruct",)),
    ("xmake", ("xmake.lua",)),
    ("Premake", ("premake5.lua",)),
    ("Make alone", ("Makefile", "GNUmakefile", "makefile")),
)
_SUBMODULE = re.compile(r"^\s*(path|url)\s*=\s*(\S+)", re.MULTILINE)


def detect(files: Files, layout: Layout) -> Project:
    top = join(layout.root, MANIFEST)
    if top not in files:
        raise _unsupported(files, layout.root)
    scripts = sorted(_scripts(files, layout), key=lambda path: (path != top, path.count("/"), path))
    commands = [command for path in scripts for command in read_commands(path, files[path])]
    names = (c.arguments[0] for c in commands if c.name == "project" and c.arguments)
    name = next((name for name in names if "$" not in name), basename(layout.root))
    facts = [Fact(Kind.NAME, name, top)] if name else []
    facts += _requirements(commands)
    facts += (Fact(Kind.TEST_OPTION, *option) for option in options_for_tests(commands))
    facts += _packages(commands, name)
    facts += _submodules(files)
    facts += licence_facts(files, layout.root)
    first = {(fact.name, fact.value): fact for fact in reversed(facts)}
    return Project(
        "cpp", name, tuple(f for f in dict.fromkeys(facts) if first[f.name, f.value] == f)
    )


def _unsupported(files: Files, root: str) -> InputError:
    builds = (build for build, names in _OTHER_BUILDS if any(join(root, n) in files for n in names))
    build = next(builds, None)
    return InputError(
        f"The project is built with {build}, and only CMake is supported for C and C++: "
        "tests are found through CTest, and rebuilt from CMake's own plan."
        if build
        else f"The project has no {MANIFEST}, and only CMake is supported for C and C++.",
        f"If it has a {MANIFEST} in another folder, name that in target.project.",
    )


def _scripts(files: Files, layout: Layout) -> Iterator[str]:
    """Not those of vendored code, whose options turn on its own tests."""
    foreign = tuple(place for place in layout.aside if basename(place).lower() != "cmake")
    for path in files:
        *folders, name = path.split("/")
        if (name == MANIFEST or name.endswith(".cmake")) and not is_under(path, foreign):
            is_inside = not layout.root or is_under(path, (layout.root,))
            if is_inside and set(layout.runner_names).isdisjoint(folders):
                yield path


def _requirements(commands: Sequence[Command]) -> Iterator[Fact]:
    for command in commands:
        said = " ".join(command.arguments)
        least = re.match(r"VERSION (\d+\.\d+)", said)
        if command.name == "cmake_minimum_required" and least:
            yield Fact(Kind.CMAKE_REQUIRED, least[1], command.path)
        if standard := re.search(r"(?:CXX_STANDARD |cxx_std_)(\d\d)\b", said):
            yield Fact(Kind.STANDARD, standard[1], command.path)


def _packages(commands: Sequence[Command], project: str) -> Iterator[Fact]:
    """An installed copy of the project itself would hold the answer to every task."""
    built = (c.arguments for c in commands if c.name == "add_library" and c.arguments)
    own = {_plain(project), *(_plain(said[0]) for said in built if "IMPORTED" not in said)}
    for command in commands:
        first, *rest = command.arguments or ("",)
        names = []
        if command.name == "find_package":
            names = [first]
        elif command.name in ("pkg_check_modules", "pkg_search_module"):
            names = [re.split("[<>=]", word)[0] for word in rest if not word.isupper()]
        elif command.name == "fetchcontent_declare" and "$" not in first:
            yield Fact(Kind.FETCHED, first.lower(), command.path)
        for name in names:
            if name and "$" not in name and _plain(name) not in own:
                yield Fact(Kind.PACKAGE, name, command.path)
                for package in debian_packages(name):
                    yield Fact(Kind.SYSTEM_PACKAGE, package, command.path)


def _plain(name: str) -> str:
    return re.sub(r"^lib|[^a-z0-9]", "", name.lower())


def _submodules(files: Files) -> Iterator[Fact]:
    """Trees hold no submodules, so an installed package must stand in."""
    for section in files.get(".gitmodules", b"").decode(errors="replace").split("[submodule"):
        said = dict(_SUBMODULE.findall(section))
        library = stand_in(basename(said.get("url", "").rstrip("/")).removesuffix(".git"))
        folder = said.get("path", "").strip("/")
        is_inside = folder and {"..", ".", ""}.isdisjoint(folder.split("/"))
        if library and is_inside and join(folder, MANIFEST) not in files:
            yield Fact(Kind.SUBMODULE, f"{library.package} {folder}", ".gitmodules")
            for package in debian_packages(library.package):
                yield Fact(Kind.SYSTEM_PACKAGE, package, ".gitmodules")
