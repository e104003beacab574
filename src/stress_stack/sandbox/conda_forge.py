"""Toolchains and programs that this machine lacks, locked and installed from conda-forge.

It needs no root, and runs nothing of what it installs. Each set of packages is installed once, in
the user's cache, and keeps its versions for as long as it is there.
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from stress_stack.domain.errors import DownloadError, SetupError
from stress_stack.sandbox.scratch import discard
from stress_stack.sandbox.user_cache import provided_packages, shared_downloads
from stress_stack.store.atomic import write_atomically
from stress_stack.store.locks import hold

if TYPE_CHECKING:
    from rattler import RepoDataRecord

MIRROR_VARIABLE = "CONDA_CHANNEL_ALIAS"
# A stranger's spec or task may name packages, so neither a channel nor an address is allowed.
_SPEC = re.compile(r"[a-z0-9_][\w.+-]*([ =<>!~][\w.*,=<>!~|+ ]*|\[[\w.+=,\"!-]*\])?", re.ASCII)
_SUBDIRS = {"linux/amd64": "linux-64", "linux/arm64": "linux-aarch64"}
# What a lock for an image may assume. It holds for Debian 10 and later.
_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}
_leases: dict[Path, BinaryIO] = {}


@dataclass(frozen=True)
class Prefix:
    """A folder with `bin/`, `lib/` and so on."""

    path: Path
    pins: tuple[str, ...]
    """Each package in it, with its version, build and hash."""

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256("\n".join(self.pins).encode()).hexdigest()[:16]

    @property
    def versions(self) -> dict[str, str]:
        return {pin.partition("[")[0]: pin.split('"')[1].removeprefix("==") for pin in self.pins}


def provide(*specs: str, mounted_at: str | None = None) -> Prefix:
    """Install packages such as `nodejs=22`, or find them installed.

    They work at the folder's own path, or else only where it is `mounted_at`.
    """
    name = "\n".join((os.uname().machine, mounted_at or "", *sorted(specs)))
    home = provided_packages() / hashlib.sha256(name.encode()).hexdigest()[:16]
    files, seal = home / "files", home / "pins"
    if home not in _leases:
        # `cache prune` leaves alone what a running process has a lease on.
        _leases[home] = hold(home.with_suffix(".lease"), shared=True)
    with hold(home.with_suffix(".lock")):
        if not (seal.is_file() and files.is_dir()):
            discard(home)
            records = _with_rattler(specs, lambda: _install(specs, files, mounted_at))
            write_atomically(seal, "\n".join(_pins(records)).encode())
        seal.touch()  # `cache prune` goes by this time
        return Prefix(files, tuple(seal.read_text().splitlines()))


def solve(specs: Sequence[str], platform: str) -> tuple[str, ...]:
    """Pins for these packages and all that they need, on a platform such as `linux/amd64`."""
    if platform not in _SUBDIRS:
        raise SetupError(f"conda-forge has no {_named(specs)} for {platform}.")
    return _pins(_with_rattler(specs, lambda: _solve(specs, _SUBDIRS[platform])))


def is_spec(text: str) -> bool:
    return _SPEC.fullmatch(text) is not None


def package_name(spec: str) -> str:
    return re.split(r"[ =<>!~\[]", spec)[0]


def _with_rattler[T](specs: Sequence[str], work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    # Both are slow to import, and most runs download nothing.
    import asyncio

    from rattler import exceptions

    if odd := [spec for spec in specs if not is_spec(spec)]:
        raise SetupError(f"{odd[0]!r} is not a package's name and version, such as nodejs=22.")
    try:
        with hold(shared_downloads().with_suffix(".lock"), shared=True):
            return asyncio.run(work())
    except (exceptions.SolverError, exceptions.InvalidMatchSpecError) as error:
        raise SetupError(
            f"conda-forge can't provide {_named(specs)}: {_brief(error)}",
            "Ask for another version, or install it on this machine.",
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError) as error:
        raise DownloadError(
            f"{_named(specs)} could not be downloaded from conda-forge: {_brief(error)}",
            f"Check the network and run again. To use a mirror, set {MIRROR_VARIABLE}.",
        ) from error


async def _solve(specs: Sequence[str], subdir: str | None) -> list["RepoDataRecord"]:
    import rattler

    mirror = os.environ.get(MIRROR_VARIABLE)
    config = rattler.ChannelConfig(mirror.rstrip("/") + "/") if mirror else rattler.ChannelConfig()
    build = rattler.BuildString("0")
    assumed = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), build)
        for name, version in _SYSTEM.items()
    ]
    return await rattler.solve(
        [rattler.Channel("conda-forge", config)],
        specs,
        rattler.Gateway(cache_dir=_downloads() / "index"),
        platforms=[rattler.Subdir(subdir), "noarch"] if subdir else None,
        virtual_packages=assumed if subdir else rattler.VirtualPackage.detect(),
    )


async def _install(
    specs: Sequence[str], prefix: Path, mounted_at: str | None
) -> list["RepoDataRecord"]:
    import rattler

    records = await _solve(specs, None)
    megabytes = sum(record.size or 0 for record in records) / 1e6
    logging.getLogger(__name__).info(
        "Installing %s from conda-forge, once: %.0f MB to download.", _named(specs), megabytes
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=_downloads() / "packages",
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=mounted_at,
    )
    # A sandbox can read these, and a mirror's address in them may hold a password.
    for path in prefix.glob("conda-meta/*.json"):
        package = json.loads(path.read_bytes())
        path.write_text(json.dumps({key: package[key] for key in ("name", "version", "files")}))
    return records


def _downloads() -> Path:
    folder = shared_downloads() / "conda-forge"
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()  # `cache prune` goes by this time
    return folder


def _pins(records: Sequence["RepoDataRecord"]) -> tuple[str, ...]:
    """They hold no address, so they can be checked in, and installed from any mirror."""
    return tuple(
        sorted(
            f'{record.name.normalized}[version="=={record.version}",build={record.build}'
            + (f",sha256={record.sha256.hex()}]" if record.sha256 else "]")
            for record in records
        )
    )


def _named(specs: Sequence[str]) -> str:
    asked = [spec for spec in specs if "[" not in spec]
    return ", ".join(asked) or f"{len(specs)} locked packages"


def _brief(error: Exception) -> str:
    """On one line, and without addresses, since a mirror's may hold a password."""
    return " ".join(re.sub(r"\w+://\S+", "", str(error)).split())[:300]
