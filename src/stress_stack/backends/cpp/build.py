"""CMake as a build tool, and an estimate of what a change costs to rebuild."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from posixpath import basename, join

from stress_stack.backends.build_tool import (
    BuildTool,
    CommonFact,
    Lock,
    LockContext,
    LockRequest,
    Project,
)
from stress_stack.backends.cpp.cmake_language import MANIFEST
from stress_stack.backends.cpp.detection import read_project
from stress_stack.backends.cpp.layout import find_layout, included_by, project_folder
from stress_stack.backends.cpp.lock import Dependencies, lock_dependencies
from stress_stack.backends.cpp.runner.source_files import SUFFIXES, UNITS
from stress_stack.backends.cpp.toolchain import choose_toolchain, newer_cmake
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree

_OTHER_BUILDS = (
    ("Meson", ("meson.build",)),
    ("Bazel", ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel", "BUILD.bazel")),
    ("Autotools", ("configure.ac", "configure.in", "Makefile.am")),
    ("SCons", ("SConstruct",)),
    ("xmake", ("xmake.lua",)),
    ("Premake", ("premake5.lua",)),
    ("Make alone", ("Makefile", "GNUmakefile", "makefile")),
)
# Seconds to compile one file, and for each byte of it. A C++ test also parses its framework.
_C, _CXX, _CXX_TEST = 0.2, 0.8, 3.0
_PER_BYTE = 2e-5


class CMake(BuildTool):
    locks_by_date = False

    def layout(self, files: Files, root: str | None = None) -> Layout:
        return find_layout(files, project_folder(files) if root is None else root)

    def detect(self, files: Files, layout: Layout) -> Project:
        if join(layout.root, MANIFEST) not in files:
            raise _unsupported(files, layout.root)
        return read_project(files, layout)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        return choose_toolchain(project, version)

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        dependencies = Dependencies(
            tuple(sorted({*request.system_packages, *request.extra})),
            tuple(sorted(project.values(CommonFact.SYSTEM_PACKAGE))),
            fetches=any(
                b"fetchcontent" in tree[path].lower()
                for path in tree
                if path.endswith((MANIFEST, ".cmake"))
            ),
            cmake=newer_cmake(project),
        )
        return lock_dependencies(context, tree, layout, project, dependencies)

    def rebuild_costs(self, files: Files, layout: Layout) -> Mapping[str, float]:
        """A file costs as much as the compilations that include it, directly or not."""
        roles = {path: layout.role(path) for path in files if path.endswith(SUFFIXES)}
        code = [path for path, role in roles.items() if role in (Role.SOURCE, Role.TEST)]
        named: dict[str, list[str]] = {}
        for path in code:
            named.setdefault(basename(path), []).append(path)
        includes = {
            path: [
                other
                for name in included_by(files[path])
                for other in named.get(basename(name), ())
                if f"/{other}".endswith(f"/{name}")
            ]
            for path in code
        }
        costs: Counter[str] = Counter()
        for unit in (path for path in code if path.endswith(UNITS)):
            fixed = _CXX_TEST if roles[unit] is Role.TEST else _CXX
            seconds = _C if unit.endswith(".c") else fixed + _PER_BYTE * len(files[unit])
            for path in _included_files(unit, includes):
                costs[path] += round(seconds * 10)
        return {path: tenths / 10 for path, tenths in costs.items() if roles[path] is Role.SOURCE}

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        if not (folder / "CMakeLists.txt").exists():
            return ()
        build = "cmake -S . -B build && cmake --build build"
        return (f"{build} && ctest --test-dir build --no-tests=error",)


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


def _included_files(unit: str, includes: dict[str, list[str]]) -> set[str]:
    found, waiting = {unit}, [unit]
    while waiting:
        new = set(includes[waiting.pop()]) - found
        found |= new
        waiting += new
    return found
