"""Which Go a project gets: an image's, this machine's or conda-forge's."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stress_stack.backends.host_toolchains import (
    fingerprint,
    home_folder,
    host_toolchain,
    output_of,
    programs_on_path,
)
from stress_stack.backends.provided_gcc import gcc_if_missing
from stress_stack.domain.errors import DownloadError, SetupError, SpecError
from stress_stack.sandbox.conda_forge import provide
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest

type Version = tuple[int, ...]

OLDEST: Version = (1, 21)
PREFERRED: Version = (1, 26)
# These are hidden in the sandbox. No build needs them, and some are copies of golang.org/x, which
# may be the project. The rest of src/cmd stays, since `go tool` compiles most tools from it.
_UNUSED = (
    *("test", "misc", "src/cmd/compile", "src/cmd/go", "src/cmd/link"),
    *(f"src/cmd/vendor/golang.org/x/{name}" for name in ("build", "mod", "sync", "text", "tools")),
)


def release(text: str) -> Version:
    """The numbers in a text such as `go1.22.3` or `1.21rc1`; empty if it has none."""
    found = re.match(r"(?:go)?(\d+(?:\.\d+){1,2})", text)
    return tuple(map(int, found[1].split("."))) if found else ()


def version_text(version: Version) -> str:
    return ".".join(map(str, version))


def exact_toolchain(version: str) -> ToolchainRequest:
    """The version that the spec names."""
    exact = release(version)
    if not re.fullmatch(r"(go)?1\.\d+(\.\d+)?", version) or exact < OLDEST:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, "
            f"which is not Go {version_text(OLDEST)} or later.",
            f'Give a version such as "{version_text(PREFERRED)}".',
        )
    wanted = _WantedGo(exact, exact, is_exact=True)
    return ToolchainRequest(f"golang:{version_text(exact)}", partial(_find_on_host, (wanted,)))


def suitable_toolchain(oldest_versions: Sequence[str], pins: Sequence[str]) -> ToolchainRequest:
    """For modules with these `go` and `toolchain` lines.

    Any later Go builds them too, so it serves if the pinned one can't be had. And one module that
    needs a Go which can't be had must not cost the others their tests.
    """
    needs = sorted({max(OLDEST, release(v)) for v in oldest_versions} or {OLDEST}, reverse=True)
    wanted = [_WantedGo(least, max(least[:2], PREFERRED)) for least in needs]
    pin = max(map(release, pins), default=())
    if pin >= needs[0]:
        wanted[:0] = (_WantedGo(least, pin[:2], is_exact=True) for least in (pin, needs[0]))
    image = f"golang:{version_text(wanted[0].series)}"
    return ToolchainRequest(image, partial(_find_on_host, tuple(dict.fromkeys(wanted))))


@dataclass(frozen=True)
class _WantedGo:
    least: Version
    series: Version
    """The start of the version that is provided."""
    is_exact: bool = False
    """If not, a Go of this machine may be of any series."""

    def is_met_by(self, found: Version) -> bool:
        is_in_series = found[: len(self.series)] == self.series
        return found >= self.least and (is_in_series or not self.is_exact)

    def provided(self) -> Path:
        """This build brings no C compiler, and still does cgo with any that `CC` names."""
        versions = f"{version_text(self.series)}.*"
        if self.least > self.series:
            versions += f",>={version_text(self.least)}"
        return provide(f"go-nocgo {versions}").path / "go"


def _find_on_host(choices: tuple[_WantedGo, ...]) -> HostToolchain:
    """The first of the choices that this machine has, or can be given."""
    wanted, *others = choices
    for goroot in _installations():
        with suppress(OSError):
            if wanted.is_met_by(release(_name_of(goroot))):
                return _host_toolchain(goroot)
    try:
        return _host_toolchain(wanted.provided())
    except (SetupError, DownloadError):
        if not others:
            raise
    return _find_on_host(tuple(others))


def _name_of(goroot: Path) -> str:
    return (goroot / "VERSION").read_text(errors="replace").partition("\n")[0]


def _host_toolchain(goroot: Path) -> HostToolchain:
    name, size = _name_of(goroot), (goroot / "bin/go").stat().st_size
    version, gcc = version_text(release(name)), gcc_if_missing()
    return host_toolchain(
        fingerprint("go", version, f"{name} {size} {gcc.build}".encode()),
        (goroot, *gcc.binds),
        [*((tool, goroot / "bin" / tool) for tool in ("go", "gofmt")), *gcc.programs],
        [goroot / folder for folder in _UNUSED],
        image=f"golang:{version}",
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
