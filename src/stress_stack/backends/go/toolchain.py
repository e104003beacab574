"""Go's version numbers, and where this machine has a Go."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stress_stack.backends.host_toolchains import (
    fingerprint,
    home_folder,
    host_toolchain,
    output_of,
    programs_on_path,
)
from stress_stack.domain.errors import SetupError
from stress_stack.sandbox.protocol import HostToolchain

type Version = tuple[int, ...]

OLDEST: Version = (1, 21)
PREFERRED: Version = (1, 26)
# These are hidden in the sandbox. No build needs them, and they hold copies of golang.org/x, which
# may be the project.
_UNUSED = ("src/cmd", "test", "misc")


def release(text: str) -> Version:
    """The numbers in a text such as `go1.22.3` or `1.21rc1`; empty if it has none."""
    found = re.match(r"(?:go)?(\d+(?:\.\d+){1,2})", text)
    return tuple(map(int, found[1].split("."))) if found else ()


def version_text(version: Version) -> str:
    return ".".join(map(str, version))


def find_go(least: Version, series: Version) -> HostToolchain:
    """The first Go that is at least `least`, and whose version starts with `series`."""
    others = set()
    for goroot in _installations():
        with suppress(OSError):
            name = (goroot / "VERSION").read_text(errors="replace").partition("\n")[0]
            found, program = release(name), goroot / "bin/go"
            if found >= least and found[: len(series)] == series:
                build = f"{name} {program.stat().st_size}".encode()
                return host_toolchain(
                    fingerprint("go", version_text(found), build),
                    (goroot,),
                    [(tool, goroot / "bin" / tool) for tool in ("go", "gofmt")],
                    [goroot / folder for folder in _UNUSED],
                    image=f"golang:{version_text(found)}",
                )
            others.add(found)
    has = f" It has {', '.join(map(version_text, sorted(others)))}." if others else ""
    raise SetupError(
        f"This machine has no Go {version_text(least)}{'' if series else ' or later'}.{has}",
        "Install it, use Docker, or set stages.deps.toolchain.",
    )


def _installations() -> Iterator[Path]:
    """Each GOROOT that this machine may have: the one on PATH first, and then the newest."""
    if program := next(programs_on_path("go", shims=True), None):
        goroot = program.resolve().parent.parent
        if not (goroot / "VERSION").is_file():
            # It is a version manager's shim, so ask where it leads.
            answer = output_of(program, "env", "GOROOT", variables={"GOTOOLCHAIN": "local"})
            goroot = Path("/", answer).resolve()
        yield goroot
    elsewhere = [*(home_folder() / "sdk").glob("go1*"), *Path("/usr/lib").glob("go-1*")]
    yield Path("/usr/local/go")
    yield from sorted(elsewhere, key=lambda path: release(path.name.lstrip("go-")), reverse=True)
