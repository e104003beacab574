"""Which Rust a project gets: an official image, or a toolchain on this machine."""

import os
import re
from collections.abc import Iterator, Sequence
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
from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.domain.text import decode
from stress_stack.sandbox.protocol import HostToolchain, ToolchainRequest

OLDEST_MINOR = 74

_PREFERRED_MINOR = 95
_RELEASE = re.compile(r"1\.(\d{1,4})(\.\d+)?")
_NIGHTLY_IMAGE = "rustlang/rust:nightly-slim"
_PROGRAMS = ("cargo", "rustc", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver")
# These folders are masked: they hold copies of the crates that Rust itself uses,
# and one of those may be the project.
_COPIES = ("share/doc/rust", "lib/rustlib/src", "lib/rustlib/rustc-src")


def exact_toolchain(version: str) -> ToolchainRequest:
    """The version that the spec names."""
    if version == "nightly":
        return ToolchainRequest(_NIGHTLY_IMAGE, partial(_find_on_host, _WantedRust(nightly=True)))
    given = _RELEASE.fullmatch(version)
    if not given or int(given[1]) < OLDEST_MINOR:
        raise SpecError(
            f"stages.deps.toolchain is {version!r}, which is not Rust 1.{OLDEST_MINOR} or later.",
            f'Give a version such as "1.{_PREFERRED_MINOR}", or "nightly".',
        )
    return ToolchainRequest(
        _image_of(version), partial(_find_on_host, _WantedRust(version, is_exact=True))
    )


def suitable_toolchain(pin: str, oldest_versions: Sequence[str]) -> ToolchainRequest:
    """For a project with this `rust-toolchain` channel, if any, and these `rust-version`s.

    A later stable Rust compiles what an earlier one did, so a pin is only a preference.
    """
    if pin.startswith("nightly"):
        return exact_toolchain("nightly")
    stated = (_RELEASE.match(version) for version in (*oldest_versions, pin))
    least = max([OLDEST_MINOR, *(int(found[1]) for found in stated if found)])
    pinned = _RELEASE.match(pin)
    version = pinned[0] if pinned and int(pinned[1]) >= least else ""
    image = _image_of(version or f"1.{max(least, _PREFERRED_MINOR)}")
    return ToolchainRequest(image, partial(_find_on_host, _WantedRust(version, least=least)))


@dataclass(frozen=True)
class _WantedRust:
    version: str = ""
    is_exact: bool = False
    least: int = OLDEST_MINOR
    nightly: bool = False


@dataclass(frozen=True)
class _InstalledRust:
    prefix: Path
    release: str
    build: str

    def has(self, version: str) -> bool:
        return f"{self.release.partition('-')[0]}.".startswith(f"{version}.")

    def suits(self, wanted: _WantedRust) -> bool:
        if wanted.is_exact:
            return self.has(wanted.version)
        is_recent = int(self.release.split(".")[1]) >= wanted.least
        return is_recent and ("nightly" in self.release) == wanted.nightly


def _image_of(release: str) -> str:
    return _NIGHTLY_IMAGE if "nightly" in release else f"rust:{release.partition('-')[0]}-slim"


def _find_on_host(wanted: _WantedRust) -> HostToolchain:
    found = None
    for rust in filter(None, map(_examine, dict.fromkeys(_compilers()))):
        if rust.suits(wanted) and (not wanted.version or rust.has(wanted.version)):
            return _host_toolchain(rust)
        found = found or (rust if rust.suits(wanted) else None)
    if found:
        return _host_toolchain(found)
    name = "nightly" if wanted.nightly else wanted.version or "stable"
    described = name if wanted.is_exact or wanted.nightly else f"1.{wanted.least} or later"
    raise SetupError(
        f"This machine has no Rust {described}.",
        f"Run `rustup toolchain install {name}`, use Docker, or set stages.deps.toolchain.",
    )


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
    described = " ".join([rust.build, *programs, *llvm_tools])
    masks = [rust.prefix / place for place in (*_COPIES, "share/cargo/registry")]
    return host_toolchain(
        fingerprint("rust", rust.release, os.fsencode(described)),
        [rust.prefix],
        programs.items(),
        filter(Path.is_dir, masks),
        image=_image_of(rust.release),
    )
