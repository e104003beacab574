"""Which Go a project gets, and where this machine has it."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.go.facts import Kind
from stress_stack.backends.host_toolchains import host_toolchain
from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest

type Version = tuple[int, ...]

OLDEST: Version = (1, 21)
_PREFERRED: Version = (1, 26)
# Nothing builds with these, and they hold copies of golang.org/x, which may be the project.
_UNUSED = ("src/cmd", "test", "misc")


def toolchain_request(project: Project | None, version: str | None) -> ToolchainRequest:
    project = project or Project("go", "", ())
    if version is None:
        least = max([OLDEST, *map(release, project.values(Kind.GO_VERSION))])
        series = max([_PREFERRED, least, *map(release, project.values(Kind.TOOLCHAIN))])[:2]
        return ToolchainRequest(f"golang:{_shown(series)}", partial(_find_go, least, ()))
    if not re.fullmatch(r"(go)?1\.\d+(\.\d+)?", version) or release(version) < OLDEST:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, which is not Go {_shown(OLDEST)} or later.",
            f'Give a version such as "{_shown(_PREFERRED)}".',
        )
    exact = release(version)
    return ToolchainRequest(f"golang:{_shown(exact)}", partial(_find_go, exact, exact))


def release(text: str) -> Version:
    """Of `go1.22.3` or `1.21rc1`; empty if it names none."""
    found = re.match(r"(?:go)?(\d+(?:\.\d+){1,2})", text)
    return tuple(map(int, found[1].split("."))) if found else ()


def _shown(version: Version) -> str:
    return ".".join(map(str, version))


def _find_go(least: Version, series: Version) -> HostToolchain:
    others = set()
    for goroot in _installations():
        with suppress(OSError):
            name = (goroot / "VERSION").read_text(errors="replace").partition("\n")[0]
            found, program = release(name), goroot / "bin/go"
            if found >= least and found[: len(series)] == series:
                identity = hashlib.sha256(f"{name} {program.stat().st_size}".encode()).hexdigest()
                return host_toolchain(
                    f"go-{_shown(found)}-{identity[:16]}",
                    (goroot,),
                    [(tool, goroot / "bin" / tool) for tool in ("go", "gofmt")],
                    [goroot / folder for folder in _UNUSED],
                    image=f"golang:{_shown(found)}",
                )
            others.add(found)
    has = f" It has {', '.join(map(_shown, sorted(others)))}." if others else ""
    raise SetupError(
        f"This machine has no Go {_shown(least)}{'' if series else ' or later'}.{has}",
        "Install it, use Docker, or set stages.deps.toolchain.",
    )


def _installations() -> Iterator[Path]:
    """The one on PATH first, and then the newest."""
    # A relative entry would reach into the repository.
    search = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    if program := shutil.which("go", path=search):
        goroot = Path(program).resolve().parent.parent
        yield goroot if (goroot / "VERSION").is_file() else _asked(program)
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path.home raises when there is none)
    elsewhere = [*(home / "sdk").glob("go1*"), *Path("/usr/lib").glob("go-1*")]
    yield Path("/usr/local/go")
    yield from sorted(elsewhere, key=lambda path: release(path.name.lstrip("go-")), reverse=True)


def _asked(shim: str) -> Path:
    """Where a version manager's stand-in for `go` leads."""
    try:
        answer = subprocess.run(
            [shim, "env", "GOROOT"],
            cwd="/",
            env={**os.environ, "GOTOOLCHAIN": "local"},
            capture_output=True,
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired):
        return Path(shim)
    return Path("/", os.fsdecode(answer.stdout.strip())).resolve()
