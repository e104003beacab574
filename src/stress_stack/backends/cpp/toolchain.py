"""Which GCC a project gets: the official image's, or this machine's."""

import os
import re
from functools import partial
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.cpp.detection import CMakeFact
from stress_stack.backends.host_toolchains import (
    fingerprint,
    host_toolchain,
    output_of,
    programs_on_path,
)
from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest

_OLDEST = 9
# The image of GCC 12 is Debian 12, with CMake 3.25.
_USUAL, _NEWER = "12", "14"
_USUAL_CMAKE, _USUAL_STANDARD = (3, 25), 20
_BUILDERS = {"cmake": "cmake", "ctest": "cmake", "ninja": "ninja-build"}


def exact_toolchain(version: str) -> ToolchainRequest:
    """The version that the spec names."""
    given = re.fullmatch(r"(\d+)(\.\d+){0,2}", version)
    if not given or int(given[1]) < _OLDEST:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, which is not GCC {_OLDEST} or later.",
            'Give a version such as "12".',
        )
    return ToolchainRequest(f"gcc:{version}", partial(_find_on_host, version))


def suitable_toolchain(project: Project | None) -> ToolchainRequest:
    image = _NEWER if project and _needs_newer(project) else _USUAL
    return ToolchainRequest(f"gcc:{image}", partial(_find_on_host, None))


def newer_cmake(project: Project) -> str:
    """The version of CMake that the project needs, if the usual image has an older one."""
    cmakes = (tuple(map(int, v.split("."))) for v in project.values(CMakeFact.CMAKE_REQUIRED))
    least = max(cmakes, default=(0,))
    return ".".join(map(str, least)) if least > _USUAL_CMAKE else ""


def _needs_newer(project: Project) -> bool:
    standards = (int(value) for value in project.values(CMakeFact.STANDARD) if value != "98")
    return bool(newer_cmake(project)) or max(standards, default=0) > _USUAL_STANDARD


def _find_on_host(version: str | None) -> HostToolchain:
    programs = _compilers(version)
    for name, package in _BUILDERS.items():
        if not (found := _program(name)):
            raise SetupError(
                f"This machine has no {name}, which C and C++ projects are built with.",
                f"Install it (`apt-get install {package}`), or use Docker.",
            )
        programs[name] = found
    said = [f"{output_of(path, '--version')} {path.stat().st_size}" for path in programs.values()]
    release = output_of(programs["gcc"], "-dumpfullversion")
    return host_toolchain(
        fingerprint("gcc", release, os.fsencode("".join(said))),
        dict.fromkeys(p.parents[1] if p.parent.name == "bin" else p for p in programs.values()),
        {**programs, "cc": programs["gcc"], "c++": programs["g++"]}.items(),
        # Name only the major version: an early release's image has an old Debian, and its CMake.
        image=f"gcc:{version or release.partition('.')[0]}",
    )


def _compilers(version: str | None) -> dict[str, Path]:
    for suffix in ("", f"-{version.partition('.')[0]}") if version else ("",):
        c, cxx = _program(f"gcc{suffix}"), _program(f"g++{suffix}")
        found = output_of(c, "-dumpfullversion") if c else ""
        if c and cxx and found and f"{found}.".startswith(f"{version}." if version else ""):
            return {"gcc": c, "g++": cxx}
    raise SetupError(
        f"This machine has no GCC{f' {version}' if version else ''} with both gcc and g++.",
        "Install it (`apt-get install g++`), use Docker, or set stages.deps.toolchain.",
    )


def _program(name: str) -> Path | None:
    """The real program on PATH. A wrapper script or ccache needs files that a sandbox hides."""
    for path in map(Path.resolve, programs_on_path(name)):
        if os.access(path, os.R_OK):
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF" and name.partition("-")[0] in path.name:
                    return path
    return None
