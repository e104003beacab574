"""Which GCC, CMake and Ninja a project gets: an image's, this machine's, or conda-forge's."""

import os
import re
from dataclasses import dataclass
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
from stress_stack.backends.provided_gcc import provide_gcc
from stress_stack.domain.errors import DownloadError, SetupError, SpecError
from stress_stack.sandbox.conda_forge import provide
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest

type Version = tuple[int, ...]

_OLDEST = 9
# The image of GCC 12 is Debian 12, with CMake 3.25.
_USUAL, _NEWER = "12", "14"
_USUAL_CMAKE, _USUAL_STANDARD = (3, 25), 20
_VERSION = re.compile(r"(?P<gcc>(?P<major>\d+)(\.\d+){0,2})(\+cmake(?P<cmake>\d+(\.\d+){1,2}))?")


@dataclass(frozen=True)
class _WantedTools:
    gcc: str
    is_exact: bool
    """If not, any GCC of this machine will do."""
    least_cmake: Version
    better_cmake: Version
    """What a part of the project may need. An older CMake serves if this one can't be had."""


def choose_toolchain(project: Project | None, version: str | None) -> ToolchainRequest:
    """`version` is the spec's, or what `recorded_version` gave."""
    required = _required_cmakes(project) if project else [(), _USUAL_CMAKE]
    if version is None:
        gcc = _NEWER if project and _needs_newer(project) else _USUAL
    elif (given := _VERSION.fullmatch(version)) and int(given["major"]) >= _OLDEST:
        gcc = given["gcc"]
        required[0] = max(required[0], _numbers(given["cmake"] or ""))
    else:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, which is not GCC {_OLDEST} or later.",
            'Give a version such as "12".',
        )
    wanted = _WantedTools(gcc, version is not None, required[0], max(required))
    return ToolchainRequest(f"gcc:{gcc}", partial(_find_on_host, wanted))


def recorded_version(gcc: str, cmake: str) -> str:
    """A task is graded with no project at hand, so its version must name a `newer_cmake` too."""
    major = gcc.partition(".")[0]
    return f"{major}+cmake{cmake}" if cmake else major


def newer_cmake(project: Project) -> str:
    """The version of CMake that the project needs, if the usual image has an older one."""
    least = max(_required_cmakes(project))
    return _text(least) if least[:2] > _USUAL_CMAKE else ""


def _required_cmakes(project: Project) -> list[Version]:
    """That of the top file comes first."""
    return list(map(_numbers, project.values(CMakeFact.CMAKE_REQUIRED))) or [()]


def _needs_newer(project: Project) -> bool:
    standards = (int(value) for value in project.values(CMakeFact.STANDARD) if value != "98")
    return bool(newer_cmake(project)) or max(standards, default=0) > _USUAL_STANDARD


def _find_on_host(wanted: _WantedTools) -> HostToolchain:
    programs = {**_cmake(wanted), "ninja": _program("ninja") or provide("ninja").path / "bin/ninja"}
    compilers = _compilers(wanted.gcc if wanted.is_exact else None)
    programs |= compilers
    said = [f"{output_of(path, '--version')} {path.stat().st_size}" for path in programs.values()]
    binds = [p.parents[1] if p.parent.name == "bin" else p for p in programs.values()]
    if compilers:
        release = output_of(programs["gcc"], "-dumpfullversion")
        programs |= {"cc": programs["gcc"], "c++": programs["g++"]}
    else:
        gcc = provide_gcc(wanted.gcc)
        release, said, binds = gcc.release, [*said, gcc.build], [*binds, *gcc.binds]
        programs.update(gcc.programs)
    return host_toolchain(
        fingerprint("gcc", release, os.fsencode("".join(said))),
        binds,
        programs.items(),
        # Name only the major version: an early release's image has an old Debian, and its CMake.
        image=f"gcc:{wanted.gcc if wanted.is_exact else release.partition('.')[0]}",
    )


def _cmake(wanted: _WantedTools) -> dict[str, Path]:
    own = {name: path for name in ("cmake", "ctest") if (path := _program(name))}
    has = _numbers(output_of(own["cmake"], "--version")) if len(own) == 2 else ()
    if has and has >= wanted.better_cmake:
        return own
    least = max(wanted.better_cmake, _USUAL_CMAKE)
    try:
        # A new major release drops old policies, on which a project or its dependencies may rely.
        prefix = provide(f"cmake>={_text(least)},<{least[0] + 1}")
    except (SetupError, DownloadError):
        if has and has >= wanted.least_cmake:
            return own
        raise
    return {name: prefix.path / "bin" / name for name in ("cmake", "ctest")}


def _compilers(version: str | None) -> dict[str, Path]:
    """This machine's own; empty if it has none that fits."""
    for suffix in ("", f"-{version.partition('.')[0]}") if version else ("",):
        c, cxx = _program(f"gcc{suffix}"), _program(f"g++{suffix}")
        found = output_of(c, "-dumpfullversion") if c else ""
        is_wanted = f"{found}.".startswith(f"{version}." if version else "")
        if c and cxx and is_wanted and _numbers(found) >= (_OLDEST,):
            return {"gcc": c, "g++": cxx}
    return {}


def _numbers(text: str) -> Version:
    found = re.search(r"\d+(\.\d+)*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def _text(version: Version) -> str:
    return ".".join(map(str, version))


def _program(name: str) -> Path | None:
    """The real program on PATH. A wrapper script or ccache needs files that a sandbox hides."""
    for path in map(Path.resolve, programs_on_path(name)):
        if os.access(path, os.R_OK):
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF" and name.partition("-")[0] in path.name:
                    return path
    return None
