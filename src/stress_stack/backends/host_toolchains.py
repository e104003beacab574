"""Finding a toolchain on this machine, for a sandbox that has no image."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from uv import find_uv_bin

from stress_stack.sandbox.protocol import HostToolchain

_ANSWER_SECONDS = 30


def host_toolchain(
    fingerprint: str,
    binds: Iterable[Path],
    programs: Iterable[tuple[str, Path]],
    masks: Iterable[Path] = (),
    installers: Iterable[tuple[str, Path]] = (),
    *,
    image: str,
) -> HostToolchain:
    """Adds the Python that runs stress-stack, without its packages: the test runner needs one."""
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    return HostToolchain(
        fingerprint,
        tuple(dict.fromkeys((*binds, Path(sys.base_prefix).resolve()))),
        tuple(masks),
        (*programs, ("python3", python)),
        # With uv, `stages.deps.install` can give that Python its pip.
        tuple(({"uv": Path(find_uv_bin())} | dict(installers)).items()),
        image,
    )


def fingerprint(name: str, version: str, build: bytes) -> str:
    """Names a toolchain in cache keys. `build` tells two builds of the same version apart."""
    return f"{name}-{version}-{hashlib.sha256(build).hexdigest()[:16]}"


def programs_on_path(name: str, *, shims: bool = False) -> Iterator[Path]:
    """Each program of this name on PATH, in order.

    Relative entries are skipped, since they would reach into the repository. So are a version
    manager's shims by default, since what they start depends on the current folder.
    """
    for folder in map(Path, os.get_exec_path()):
        is_wanted = folder.is_absolute() and (shims or folder.name != "shims")
        if is_wanted and os.access(folder / name, os.X_OK) and not (folder / name).is_dir():
            yield folder / name


def output_of(program: Path, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
    """What the program prints when run outside the repository; "" if it can't run, or hangs."""
    try:
        answer = subprocess.run(
            [program, *arguments],
            cwd="/",
            env={**os.environ, **(variables or {})},
            capture_output=True,
            timeout=_ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(answer.stdout).strip()


def home_folder() -> Path:
    """Where version managers install. Unlike `Path.home`, it does not raise if there is none."""
    return Path(os.path.expanduser("~"))  # noqa: PTH111
