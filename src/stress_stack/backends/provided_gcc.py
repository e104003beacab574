"""A GCC from conda-forge: for C and C++, and for the linking and cgo of other languages."""

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import DownloadError, SetupError
from stress_stack.sandbox.conda_forge import provide
from stress_stack.store.atomic import write_atomically

SYSTEM = Path("/usr")
"""A sandbox shows this folder's programs, headers and libraries."""

_COMPILERS = {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++"}
_BINARY_TOOLS = ("ar", "as", "ld", "nm", "objcopy", "objdump", "ranlib", "readelf", "strip")
_FOR_OTHER_LANGUAGES = "14"


@dataclass(frozen=True)
class ProvidedGcc:
    """What to add to a host toolchain. By default, nothing."""

    binds: tuple[Path, ...] = ()
    programs: tuple[tuple[str, Path], ...] = ()
    release: str = ""
    build: str = ""
    """Tells it from other builds, for a fingerprint."""


def provide_gcc(version: str) -> ProvidedGcc:
    machine = os.uname().machine
    package = f"gxx_impl_linux-{'64' if machine == 'x86_64' else machine}"
    prefix, target = provide(f"{package}={version}"), f"{machine}-conda-linux-gnu"
    options = _system_options(machine)
    # They lie beside the prefix, so that they are pruned with it.
    launchers = prefix.path.with_name("system-launchers" if options else "launchers")
    programs = {name: prefix.path / "bin" / f"{target}-{name}" for name in _BINARY_TOOLS}
    for name, compiler in _COMPILERS.items():
        command = shlex.join([str(prefix.path / "bin" / f"{target}-{compiler}"), *options])
        programs[name] = _script(launchers / name, f'#!/bin/sh\nexec {command} "$@"\n')
    return ProvidedGcc(
        (prefix.path, launchers),
        tuple(programs.items()),
        prefix.versions[package],
        " ".join([prefix.fingerprint, *options]),
    )


def gcc_if_missing() -> ProvidedGcc:
    """For a language that may need a C compiler. If none can be had, the build says so."""
    if not (SYSTEM / "bin/cc").exists():
        with suppress(SetupError, DownloadError):
            return provide_gcc(_FOR_OTHER_LANGUAGES)
    return ProvidedGcc()


def _system_options(machine: str) -> list[str]:
    """It comes with a libc of its own, beside which it would find none of the system's packages."""
    if not (SYSTEM / "include/stdio.h").exists():
        return []
    options = ["--sysroot=/"]
    # Debian keeps a part of its headers and libraries where only its own GCC looks.
    headers, libraries = (SYSTEM / kind / f"{machine}-linux-gnu" for kind in ("include", "lib"))
    if headers.is_dir():
        options += ["-idirafter", str(headers), f"-B{libraries}", f"-Wl,-rpath-link,{libraries}"]
    return options


def _script(path: Path, text: str) -> Path:
    content = os.fsencode(text)
    if not (path.exists() and path.read_bytes() == content):
        write_atomically(path, content, mode=0o755)
    return path
