"""Which GCC a project gets: the official image's, or this machine's."""

import hashlib
import os
import re
import subprocess
from functools import partial
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.cpp.facts import Kind
from stress_stack.backends.hosts import host_toolchain
from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest

OLDEST = 9
# The image of GCC 12 is Debian 12, with CMake 3.25.
_USUAL, _NEWER = "12", "14"
_USUAL_CMAKE, _USUAL_STANDARD = (3, 25), 20
_BUILDERS = {"cmake": "cmake", "ctest": "cmake", "ninja": "ninja-build"}


def toolchain_request(project: Project | None, version: str | None) -> ToolchainRequest:
    given = re.fullmatch(r"(\d+)(\.\d+){0,2}", version or _USUAL)
    if not given or int(given[1]) < OLDEST:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, which is not GCC {OLDEST} or later.",
            'Give a version such as "12".',
        )
    image = version or (_NEWER if project and _needs_newer(project) else _USUAL)
    return ToolchainRequest(f"gcc:{image}", partial(_find_on_host, version))


def newer_cmake(project: Project) -> str:
    """The version of CMake that the project needs, if the usual image has an older one."""
    cmakes = (tuple(map(int, v.split("."))) for v in project.values(Kind.CMAKE_REQUIRED))
    least = max(cmakes, default=(0,))
    return ".".join(map(str, least)) if least > _USUAL_CMAKE else ""


def _needs_newer(project: Project) -> bool:
    standards = (int(value) for value in project.values(Kind.STANDARD) if value != "98")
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
    said = [f"{_answer(path, '--version')} {path.stat().st_size}" for path in programs.values()]
    digest = hashlib.sha256("".join(said).encode()).hexdigest()[:16]
    release = _answer(programs["gcc"], "-dumpfullversion")
    return host_toolchain(
        f"gcc-{release}-{digest}",
        dict.fromkeys(p.parents[1] if p.parent.name == "bin" else p for p in programs.values()),
        {**programs, "cc": programs["gcc"], "c++": programs["g++"]}.items(),
        # The image of an early release in a series stays on the Debian of its day, and its CMake.
        image=f"gcc:{version or release.partition('.')[0]}",
    )


def _compilers(version: str | None) -> dict[str, Path]:
    for suffix in ("", f"-{version.partition('.')[0]}") if version else ("",):
        c, cxx = _program(f"gcc{suffix}"), _program(f"g++{suffix}")
        found = _answer(c, "-dumpfullversion") if c else ""
        if c and cxx and found and f"{found}.".startswith(f"{version}." if version else ""):
            return {"gcc": c, "g++": cxx}
    raise SetupError(
        f"This machine has no GCC{f' {version}' if version else ''} with both gcc and g++.",
        "Install it (`apt-get install g++`), use Docker, or set stages.deps.toolchain.",
    )


def _program(name: str) -> Path | None:
    """The program itself: a wrapper script or ccache would need more than a sandbox shows."""
    for folder in map(Path, os.get_exec_path()):
        path = (folder / name).resolve()
        if folder.is_absolute() and path.is_file() and os.access(path, os.X_OK | os.R_OK):
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF" and name.partition("-")[0] in path.name:
                    return path
    return None


def _answer(program: Path, question: str) -> str:
    try:
        ran = subprocess.run([program, question], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return ran.stdout.strip()
