"""The part of this machine that bubblewrap shows: the system's programs, and one toolchain."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stress_stack.domain.errors import SetupError
from stress_stack.sandbox.protocol import HostToolchain

TOOLCHAIN_PROGRAMS = "/opt/toolchain/bin"

_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
_SYSTEM = (
    *(f"/usr/{name}" for name in (*_PROGRAM_FOLDERS, "libexec", "include", "share")),
    *(f"/{name}" for name in _PROGRAM_FOLDERS),
)
_CONFIGURATION = (
    "alternatives",
    "ca-certificates/extracted",
    "crypto-policies",
    "fonts",
    "java*",
    "ld.so.cache",
    "mime.types",
    "os-release",
    "pki/ca-trust/extracted",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
)
PYTHON_PACKAGES = frozenset({"site-packages", "dist-packages"})
_SYSTEM_PACKAGES = PYTHON_PACKAGES | {
    "_bundled",
    "_vendor",
    "gocode",
    "google-cloud-cli",
    "google-cloud-sdk",
    "node_modules",
    "python-wheels",
    "third_party",
}
_WITHOUT_PACKAGES = frozenset(
    {"bin", "sbin", "include", "doc", "man", "locale", "icons", "zoneinfo", "modules", "firmware"}
)
_SEARCH_DEPTH = 5


@dataclass(frozen=True)
class HostView:
    """Arguments for bwrap."""

    mounts: tuple[str, ...]
    installers: tuple[str, ...]

    @classmethod
    def of(cls, toolchain: HostToolchain, hidden: tuple[Path, ...]) -> "HostView":
        private = {path.resolve() for path in (*hidden, *_homes())}
        system = [Path(path) for path in _SYSTEM if Path(path).exists()]
        links = [path for path in system if path.is_symlink()]
        shown = [path for path in system if path not in links]
        packages = {found for path in shown for found in _search(path, _SYSTEM_PACKAGES)}
        # A toolchain in /usr is there already; binding all of /usr would add /usr/local and src.
        own = [path for path in toolchain.binds if path not in (Path("/"), Path("/usr"), *system)]
        for path in own:
            _check_bind(path, private)
            packages.update(_search(path.resolve(), PYTHON_PACKAGES))
        shown += [*own, *(path for name in _CONFIGURATION for path in Path("/etc").glob(name))]
        shown = [path for path in shown if path.exists()]
        unseen = private | packages | {path.resolve() for path in toolchain.masks}

        mounts = [word for path in links for word in ("--symlink", str(path.readlink()), str(path))]
        mounts += _layers(set(shown), _places(unseen, shown))
        for name, path in toolchain.programs:
            mounts += ["--symlink", str(path), f"{TOOLCHAIN_PROGRAMS}/{name}"]
        installers = [
            word
            for name, path in toolchain.installers
            for word in ("--ro-bind", str(path), f"{TOOLCHAIN_PROGRAMS}/{name}")
        ]
        return cls(tuple(mounts), tuple(installers))


def _homes() -> list[Path]:
    """Accounts for services have homes such as `/` and /usr/sbin, with nothing private in them."""
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises when there is none)
    return [] if home in ("~", "/", "/usr", *_SYSTEM) else [Path(home)]


def _check_bind(path: Path, private: set[Path]) -> None:
    if path.resolve() in private:
        raise SetupError(
            f"The toolchain is installed directly in {path}, which a sandbox must not see.",
            "Install it in a folder of its own, or use Docker.",
        )


def _places(unseen: set[Path], shown: list[Path]) -> set[Path]:
    """Where each of `unseen` would appear. A bind's path may lead through links."""
    real = {bind: bind.resolve() for bind in shown}
    return {
        bind / path.relative_to(real[bind])
        for path in unseen
        if path.exists()
        for bind in shown
        if path != real[bind] and path.is_relative_to(real[bind])
    }


def _layers(binds: set[Path], masks: set[Path]) -> list[str]:
    """Outer paths go first, so that a mask covers its bind and a bind shows through a mask."""
    arguments: list[str] = []
    sealing: list[str] = []
    visible: dict[Path, bool] = {}
    for path in sorted(binds | masks):
        around = next((visible[parent] for parent in path.parents if parent in visible), False)
        visible[path] = path in binds
        if visible[path] == around:
            continue
        if path in binds:
            arguments += ["--ro-bind", str(path), str(path)]
        elif path.is_dir():
            arguments += ["--tmpfs", str(path)]
            sealing += ["--remount-ro", str(path)]
        else:
            arguments += ["--ro-bind", os.devnull, str(path)]
    return arguments + sealing


@cache
def _search(root: Path, names: frozenset[str]) -> tuple[Path, ...]:
    if root.name in _WITHOUT_PACKAGES:
        return ()
    return tuple(map(Path, _folders_named(str(root), names, _SEARCH_DEPTH)))


def _folders_named(root: str, names: frozenset[str], depth: int) -> Iterator[str]:
    try:
        with os.scandir(root) as children:
            folders = [child for child in children if child.is_dir(follow_symlinks=False)]
    except OSError:
        return
    for folder in folders:
        if folder.name in names:
            yield folder.path
        elif depth > 1 and folder.name not in _WITHOUT_PACKAGES:
            yield from _folders_named(folder.path, names, depth - 1)
