"""CMake's command line and errors. Locking and linting start CMake in the same way."""

from __future__ import annotations

import re
from collections.abc import Sequence

LOCK = "dependencies.lock"
"""The file in the environment that lists the project's dependencies."""

_SETTINGS = (
    "CMAKE_BUILD_TYPE=Debug",  # any other would define NDEBUG, and so turn `assert` off
    "CMAKE_C_COMPILER=gcc",
    "CMAKE_CXX_COMPILER=g++",
    "CMAKE_CXX_SCAN_FOR_MODULES=OFF",
    "CMAKE_POLICY_VERSION_MINIMUM=3.5",
    "BUILD_TESTING=ON",
    "FETCHCONTENT_FULLY_DISCONNECTED=ON",
)


def cmake_command(folder: str, build: str, options: Sequence[str]) -> list[str]:
    return [
        *("cmake", "-S", folder, "-B", build, "-G", "Ninja", "-Wno-dev", "--no-warn-unused-cli"),
        *(f"-D{setting}" for setting in _SETTINGS),
        *split_options(options)[0],
    ]


def split_options(options: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options for `cmake`, and those for `ctest`."""
    cmake: list[str] = []
    ctest: list[str] = []
    for previous, option in zip(["", *options], options):
        (cmake if option.startswith("-D") or previous == "-D" else ctest).append(option)
    return cmake, ctest


def first_error(output: str) -> str:
    """The first error of CMake, the compiler or the linker, on one line."""
    found = re.search(r"CMake Error.*(?:\n(?: .*)?)*", output) or re.search(
        r".*(?:error:|undefined reference|multiple definition).*", output
    )
    return " ".join((found[0] if found else output[-400:]).split())[:600]
