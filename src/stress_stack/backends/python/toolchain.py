"""Which version of Python suits a project, and where to get it."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from stress_stack.backends.build_tool import Project
from stress_stack.backends.host_toolchains import (
    fingerprint,
    home_folder,
    output_of,
    programs_on_path,
)
from stress_stack.backends.python.detection.facts import PythonFact
from stress_stack.domain.errors import DownloadError, InputError, SetupError
from stress_stack.sandbox import conda_forge
from stress_stack.sandbox.protocol import HostToolchain

OLDEST_MINOR = 8
PREFERRED_MINOR = 12
_MINORS = range(OLDEST_MINOR, 20)
_QUESTION = """
import site, sys, sysconfig
stdlib = sysconfig.get_path("stdlib")
print(ascii({
    "name": sys.implementation.name + sys.abiflags,
    "version": "%d.%d.%d" % sys.version_info[:3],
    "build": sys.version,
    "program": getattr(sys, "_base_executable", sys.executable),
    "prefix": sys.base_prefix,
    "packages": site.getsitepackages([sys.base_prefix]) + [stdlib + "/ensurepip/_bundled"],
}))
"""
# Images of earlier releases exist only on a Debian whose packages are no longer served.
_FIRST_ON_BOOKWORM = {"3.8": 17, "3.9": 17, "3.10": 12, "3.11": 4}


def suitable_minor(project: Project) -> int:
    limits = [fact for fact in project.facts if fact.name == PythonFact.PYTHON_REQUIRES]
    wanted = SpecifierSet(",".join(fact.value for fact in limits))
    allowed = [
        minor for minor in _MINORS if any(f"3.{minor}.{patch}" in wanted for patch in range(30))
    ]
    if not allowed:
        said = " and ".join(f"{fact.value} ({fact.origin})" for fact in limits)
        raise InputError(
            f"The project needs Python {said}; only 3.{OLDEST_MINOR} and later are supported.",
            "Set stages.deps.toolchain to try one of those anyway.",
        )

    def minors(kind: PythonFact) -> list[int]:
        return [minor for version in project.values(kind) if (minor := int(version[2:])) in allowed]

    used, pinned = minors(PythonFact.PYTHON_USED), minors(PythonFact.PYTHON_PINNED)
    if PREFERRED_MINOR in used:
        return PREFERRED_MINOR
    if known := [minor for minor in pinned if minor in used or not used][:1] or used:
        return min(known, key=lambda minor: (abs(minor - PREFERRED_MINOR), -minor))
    tested = [int(version[2:]) for version in project.values(PythonFact.PYTHON_TESTED)]
    # With no stated limit, a project that is only ever run on newer Pythons may need one.
    aim = PREFERRED_MINOR if limits else max(PREFERRED_MINOR, min(tested, default=0))
    return min(allowed, key=lambda minor: abs(minor - aim))


def find_python(version: str, variant: str = "-slim") -> HostToolchain:
    """A CPython of a version such as 3.12 or 3.12.1. `variant` ends the name of its image.

    It is this machine's own, or else conda-forge's.
    """
    series = ".".join(version.split(".")[:2])
    for candidate in _candidates(series):
        if found := _examine(candidate, version, variant):
            return found
    cure = f"Install it (`uv python install {version}`), use Docker, or set stages.deps.toolchain."
    try:
        # Some releases also have a build with no global lock, for which few packages have wheels.
        abi = f"python_abi {series}.* *_cp{series.replace('.', '')}"
        prefix = conda_forge.provide(f"python={version}", abi)
    except SetupError as error:
        raise SetupError(f"This machine has no CPython {version}. {error.cause}", cure) from error
    found = _examine(prefix.path / f"bin/python{series}", version, variant)
    if found is None:
        # After a SetupError, an old commit would be judged on another Python, and for good.
        raise DownloadError(f"conda-forge's CPython {version} did not start on this machine.", cure)
    return replace(
        found,
        fingerprint=fingerprint("cpython", prefix.versions["python"], prefix.fingerprint.encode()),
    )


def _candidates(series: str) -> Iterator[Path]:
    name = f"python{series}"
    yield from Path(sys.base_prefix, "bin").glob(name)
    home = home_folder()
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    for versions in (
        Path(os.environ.get("PYENV_ROOT") or home / ".pyenv", "versions"),
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"),
    ):
        yield from sorted(versions.glob(f"*/bin/{name}"), key=_numbers, reverse=True)
    yield from programs_on_path(name)


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path.parts[-3])]


def _examine(candidate: Path, version: str, variant: str) -> HostToolchain | None:
    try:
        answer = ast.literal_eval(output_of(candidate, "-I", "-S", "-c", _QUESTION))
    except (ValueError, SyntaxError):
        return None
    if answer["name"] != "cpython" or not f"{answer['version']}.".startswith(f"{version}."):
        return None
    program, prefix = Path(answer["program"]).resolve(), Path(answer["prefix"]).resolve()
    identity = f"{answer['build']} {program.stat().st_size}".encode()
    series, _, patch = answer["version"].rpartition(".")
    has_image = int(patch) >= _FIRST_ON_BOOKWORM.get(series, 0)
    return HostToolchain(
        fingerprint=fingerprint("cpython", answer["version"], identity),
        binds=(prefix,),
        masks=tuple(path for path in map(Path, answer["packages"]) if path.is_dir()),
        programs=tuple((name, program) for name in ("python", "python3", f"python{series}")),
        installers=(("uv", Path(find_uv_bin())),),
        image=f"python:{answer['version'] if has_image else series}{variant}",
    )
