"""A CPython on this machine, for a sandbox that has no image."""

import ast
import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from uv import find_uv_bin

from stress_stack.domain.errors import SetupError
from stress_stack.sandbox.protocol import HostToolchain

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
# An earlier release has images only on a Debian whose packages are no longer kept up.
_FIRST_ON_BOOKWORM = {"3.8": 17, "3.9": 17, "3.10": 12, "3.11": 4}


def find_python(version: str, variant: str = "-slim") -> HostToolchain:
    """`version` is such as 3.12 or 3.12.1, and `variant` ends the name of its image."""
    for candidate in _candidates(".".join(version.split(".")[:2])):
        if found := _examine(candidate, version, variant):
            return found
    raise SetupError(
        f"This machine has no CPython {version}.",
        f"Install it (`uv python install {version}`), use Docker, or set stages.deps.toolchain.",
    )


def _candidates(series: str) -> Iterator[Path]:
    name = f"python{series}"
    yield from Path(sys.base_prefix, "bin").glob(name)
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises when there is none)
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    for versions in (
        Path(os.environ.get("PYENV_ROOT") or home / ".pyenv", "versions"),
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"),
    ):
        yield from sorted(versions.glob(f"*/bin/{name}"), key=_numbers, reverse=True)
    for folder in map(Path, os.get_exec_path()):
        # A relative entry would reach into the repository, and a shim's answer follows the folder.
        if folder.is_absolute() and folder.name != "shims" and os.access(folder / name, os.X_OK):
            yield folder / name


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path.parts[-3])]


def _examine(candidate: Path, version: str, variant: str) -> HostToolchain | None:
    try:
        command = [str(candidate), "-I", "-S", "-c", _QUESTION]
        printed = subprocess.run(command, capture_output=True, timeout=30).stdout
        answer = ast.literal_eval(printed.decode())
    except (OSError, ValueError, SyntaxError, subprocess.TimeoutExpired):
        return None
    if answer["name"] != "cpython" or not f"{answer['version']}.".startswith(f"{version}."):
        return None
    program, prefix = Path(answer["program"]).resolve(), Path(answer["prefix"]).resolve()
    identity = f"{answer['build']} {program.stat().st_size}".encode()
    series, _, patch = answer["version"].rpartition(".")
    has_image = int(patch) >= _FIRST_ON_BOOKWORM.get(series, 0)
    return HostToolchain(
        fingerprint=f"cpython-{answer['version']}-{hashlib.sha256(identity).hexdigest()[:16]}",
        binds=(prefix,),
        masks=tuple(path for path in map(Path, answer["packages"]) if path.is_dir()),
        programs=tuple((name, program) for name in ("python", "python3", f"python{series}")),
        installers=(("uv", Path(find_uv_bin())),),
        image=f"python:{answer['version'] if has_image else series}{variant}",
    )
