"""Which Rust a project gets: an official image's, this machine's, or conda-forge's."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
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
from stress_stack.domain.text import decode
from stress_stack.sandbox.conda_forge import provide
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest

OLDEST_MINOR = 74

_PREFERRED_MINOR = 95
_RELEASE = re.compile(r"1\.(\d{1,4})(\.\d+)?")
_NIGHTLY = re.compile(r"nightly(-[\w.-]+)?")
_NIGHTLY_IMAGE = "rustlang/rust:nightly-slim"
_PROGRAMS = ("cargo", "rustc", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver")
# These folders are masked: they hold copies of the crates that Rust itself uses,
# and one of those may be the project.
_COPIES = ("share/doc/rust", "lib/rustlib/src", "lib/rustlib/rustc-src")


def exact_toolchain(version: str) -> ToolchainRequest:
    """The version that the spec names."""
    if _NIGHTLY.fullmatch(version):
        return ToolchainRequest(_NIGHTLY_IMAGE, partial(_find_nightly, version, None))
    given = _RELEASE.fullmatch(version)
    if not given or int(given[1]) < OLDEST_MINOR:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, which is not Rust 1.{OLDEST_MINOR} or later.",
            f'Give a version such as "1.{_PREFERRED_MINOR}", or "nightly".',
        )
    return ToolchainRequest(_image_of(version), partial(_find_exact, version))


def suitable_toolchain(
    pin: str, oldest_versions: Sequence[str], needs_nightly: bool
) -> ToolchainRequest:
    """For a project with this `rust-toolchain` channel, if any, and these `rust-version`s."""
    stated = (_RELEASE.match(version) for version in (*oldest_versions, pin))
    least = max([OLDEST_MINOR, *(int(found[1]) for found in stated if found)])
    if _NIGHTLY.fullmatch(pin):
        instead = None if needs_nightly else least
        return ToolchainRequest(_NIGHTLY_IMAGE, partial(_find_nightly, pin, instead))
    pinned = _RELEASE.match(pin)
    version = pinned[0] if pinned and int(pinned[1]) >= least else ""
    image = _image_of(version or _usual(least))
    return ToolchainRequest(image, partial(_find_stable, version, least))


def recorded_version(release: str) -> str:
    """A task is graded by its version's first two numbers, which must still show a nightly."""
    return f"nightly-{release.partition('-')[0]}" if "nightly" in release else release


@dataclass(frozen=True)
class _InstalledRust:
    prefix: Path
    release: str
    build: str

    @property
    def is_nightly(self) -> bool:
        return "nightly" in self.release

    @property
    def minor(self) -> int:
        return int(self.release.split(".")[1])

    def has(self, version: str) -> bool:
        return f"{self.release.partition('-')[0]}.".startswith(f"{version}.")


def _usual(least: int) -> str:
    return f"1.{max(least, _PREFERRED_MINOR)}"


def _image_of(release: str) -> str:
    return _NIGHTLY_IMAGE if "nightly" in release else f"rust:{release.partition('-')[0]}-slim"


def _find_exact(version: str) -> HostToolchain:
    own = sorted((rust for rust in _installed() if rust.has(version)), key=attrgetter("is_nightly"))
    return _host_toolchain(own[0] if own else _provided(version))


def _find_stable(pin: str, least: int) -> HostToolchain:
    """A later Rust compiles what an earlier one did, so it serves if the pin can't be had."""
    if pin:
        with suppress(SetupError, DownloadError):
            return _find_exact(pin)
    fitting = (rust for rust in _installed() if rust.minor >= least and not rust.is_nightly)
    return _host_toolchain(next(fitting, None) or _provided(_usual(least)))


def _find_nightly(channel: str, least_stable: int | None) -> HostToolchain:
    """With `least_stable`, the project uses nothing unstable, and a stable Rust will do."""
    nightlies = [rust for rust in _installed() if rust.is_nightly and rust.minor >= OLDEST_MINOR]
    release = channel.removeprefix("nightly-")
    named = [r for r in nightlies if r.prefix.name.startswith(f"{channel}-") or r.has(release)]
    if nightlies:
        return _host_toolchain((named or nightlies)[0])
    if least_stable is not None:
        return _find_stable("", least_stable)
    installable = "nightly" if _RELEASE.fullmatch(release) else channel
    raise SetupError(
        "This needs a nightly Rust. This machine has none, and conda-forge has only stable ones.",
        f"Run `rustup toolchain install {installable}`, or use Docker. To try a stable Rust, set "
        f'stages.deps.toolchain to "1.{_PREFERRED_MINOR}".',
    )


def _provided(version: str) -> _InstalledRust:
    prefix = provide(f"rust={version}").path
    if rust := _examine(prefix / "bin/rustc"):
        return rust
    raise SetupError(
        f"conda-forge's Rust {version} does not run on this machine.",
        f"Run `rustup toolchain install {version}`, or use Docker.",
    )


def _installed() -> Iterator[_InstalledRust]:
    return filter(None, map(_examine, dict.fromkeys(_compilers())))


def _compilers() -> Iterator[Path]:
    """Rustup's compilers, its default first, and then any on PATH that is not a proxy."""
    home = Path(os.environ.get("RUSTUP_HOME") or home_folder() / ".rustup")
    settings = home / "settings.toml"
    text = decode(settings.read_bytes()) if os.access(settings, os.R_OK) else ""
    for default in re.findall(r'^default_toolchain = "([\w.-]+)"', text, re.MULTILINE):
        yield from home.glob(f"toolchains/{default}*/bin/rustc")
    yield from sorted(home.glob("toolchains/*/bin/rustc"), reverse=True)
    for compiler in programs_on_path("rustc"):
        if not os.access(compiler.with_name("rustup"), os.X_OK):
            yield compiler.resolve()


def _examine(compiler: Path) -> _InstalledRust | None:
    said = output_of(compiler, "-vV")
    release = re.search(r"^release: (1\.\d+\.\S+)", said, re.MULTILINE)
    if not release or not compiler.with_name("cargo").exists():
        return None
    return _InstalledRust(compiler.resolve().parents[1], release[1], said)


def _host_toolchain(rust: _InstalledRust) -> HostToolchain:
    programs = {name: rust.prefix / "bin" / name for name in _PROGRAMS}
    programs = {name: path for name, path in programs.items() if path.exists()}
    # The test runner may read coverage with LLVM's tools, so installing them changes results.
    llvm_tools = [path.name for path in rust.prefix.glob("lib/rustlib/*/bin/llvm-cov")]
    gcc = gcc_if_missing()  # Cargo links with `cc`.
    described = " ".join([rust.build, *programs, *llvm_tools, gcc.build])
    masks = [rust.prefix / place for place in (*_COPIES, "share/cargo/registry")]
    return host_toolchain(
        fingerprint("rust", rust.release, os.fsencode(described)),
        [rust.prefix, *gcc.binds],
        [*programs.items(), *gcc.programs],
        filter(Path.is_dir, masks),
        image=_image_of(rust.release),
    )
