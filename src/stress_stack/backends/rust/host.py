"""A Rust toolchain on this machine, for a sandbox that has no image."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stress_stack.backends.hosts import host_toolchain
from stress_stack.domain.errors import SetupError
from stress_stack.sandbox.protocol import HostToolchain

OLDEST_MINOR = 74
NIGHTLY_IMAGE = "rustlang/rust:nightly-slim"
_PROGRAMS = ("cargo", "rustc", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver")
# They hold copies of the crates that Rust itself uses, and one of those may be the project.
_COPIES = ("share/doc/rust", "lib/rustlib/src", "lib/rustlib/rustc-src")


@dataclass(frozen=True)
class Wish:
    version: str = ""
    is_exact: bool = False
    least: int = OLDEST_MINOR
    nightly: bool = False


@dataclass(frozen=True)
class _Rust:
    prefix: Path
    release: str
    build: str

    def has(self, version: str) -> bool:
        return f"{self.release.partition('-')[0]}.".startswith(f"{version}.")

    def suits(self, wish: Wish) -> bool:
        if wish.is_exact:
            return self.has(wish.version)
        is_recent = int(self.release.split(".")[1]) >= wish.least
        return is_recent and ("nightly" in self.release) == wish.nightly


def image_of(release: str) -> str:
    return NIGHTLY_IMAGE if "nightly" in release else f"rust:{release.partition('-')[0]}-slim"


def find_rust(wish: Wish) -> HostToolchain:
    found = None
    for rust in filter(None, map(_examine, dict.fromkeys(_compilers()))):
        if rust.suits(wish) and (not wish.version or rust.has(wish.version)):
            return _toolchain(rust)
        found = found or (rust if rust.suits(wish) else None)
    if found:
        return _toolchain(found)
    name = "nightly" if wish.nightly else wish.version or "stable"
    wanted = name if wish.is_exact or wish.nightly else f"1.{wish.least} or later"
    raise SetupError(
        f"This machine has no Rust {wanted}.",
        f"Run `rustup toolchain install {name}`, use Docker, or set stages.deps.toolchain.",
    )


def _compilers() -> Iterator[Path]:
    """Rustup's own, its default first, and then any other on PATH. Never one of its proxies."""
    home = Path(os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup"))  # noqa: PTH111
    settings = home / "settings.toml"
    text = settings.read_text(errors="replace") if os.access(settings, os.R_OK) else ""
    for default in re.findall(r'^default_toolchain = "([\w.-]+)"', text, re.MULTILINE):
        yield from home.glob(f"toolchains/{default}*/bin/rustc")
    yield from sorted(home.glob("toolchains/*/bin/rustc"), reverse=True)
    for folder in map(Path, os.get_exec_path()):
        is_proxy = os.access(folder / "rustup", os.X_OK) or folder.name == "shims"
        if folder.is_absolute() and not is_proxy and os.access(folder / "rustc", os.X_OK):
            yield (folder / "rustc").resolve()


def _examine(compiler: Path) -> _Rust | None:
    try:
        said = subprocess.run([compiler, "-vV"], capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    release = re.search(r"^release: (1\.\d+\.\S+)", said, re.MULTILINE)
    if not release or not compiler.with_name("cargo").exists():
        return None
    return _Rust(compiler.resolve().parents[1], release[1], said)


def _toolchain(rust: _Rust) -> HostToolchain:
    programs = {name: rust.prefix / "bin" / name for name in _PROGRAMS}
    programs = {name: path for name, path in programs.items() if path.exists()}
    identity = hashlib.sha256(" ".join([rust.build, *programs]).encode()).hexdigest()[:16]
    masks = [rust.prefix / place for place in (*_COPIES, "share/cargo/registry")]
    return host_toolchain(
        f"rust-{rust.release}-{identity}",
        [rust.prefix],
        programs.items(),
        filter(Path.is_dir, masks),
        image=image_of(rust.release),
    )
