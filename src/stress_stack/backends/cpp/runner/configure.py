"""Runs CMake's configure step, or replays it if no file that it read has changed."""

from __future__ import annotations

import marshal
import os
import re
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stress_stack.runners.inotify import FileWatch
from stress_stack.runners.session import Session
from stress_stack.runners.workspace import identity, remove

from .build_cache import CommandCache
from .cmake import cmake_command, first_error
from .ctest import write_listing
from .source_files import SUFFIXES, SourceFiles, files_under

_MISSING = re.compile(r"CMake Error at (.+?):\d+ \(\w+\):\s+Cannot find source file:\s+(.+)")
_MOST_MISSING = 10
_MOST_KEPT = 32 * 2**20


class ConfigureError(Exception):
    """Says why CMake could not configure the project."""


def configure(session: Session, build: str) -> None:
    with _hidden(session.lookalikes, Path(session.scratch)):
        _configure(session, build)


@contextmanager
def _hidden(paths: list[str], scratch: Path) -> Iterator[None]:
    """Moves a solver's files that are named like CMake's aside, so that no glob runs them."""
    moves = [(path, str(scratch / f"hidden-{n}")) for n, path in enumerate(paths)]
    moves = [(path, shutil.move(path, away)) for path, away in moves if os.path.lexists(path)]
    try:
        yield
    finally:
        for path, away in reversed(moves):
            shutil.move(away, path)


def _configure(session: Session, build: str) -> None:
    argv = cmake_command(session.folder, build, session.request.options)
    if not session.cache.enabled:
        _run(session, argv, build)
        return
    sources = SourceFiles(session.tree)
    settings = [*argv, *session.request.options, repr(sorted(session.request.variables.items()))]
    cached = CommandCache(session, sources, *settings, *sources.paths)
    for key, _ in cached.recall():
        if kept := session.cache.read(key):
            _replay(kept)
            return
    # Reading every file once shows whether the watch sees them all. If not, nothing is cached.
    watch = FileWatch("", sources.paths)
    for path in sources.paths:
        sources.digest(path)
    is_watched = set(watch.opened()) >= {path for path in sources.paths if _is_plain(path)}
    before = _identities(session.tree)
    _run(session, argv, build)
    reads = watch.opened()
    after = _identities(session.tree)
    written = [path for path in {*before, *after} if before.get(path) != after.get(path)]
    folders = [folder for folder, _, _ in os.walk(build)]
    snapshot = marshal.dumps([_state(path) for path in (*folders, *files_under(build), *written)])
    if is_watched and len(snapshot) < _MOST_KEPT:
        session.cache.write(cached.learn(reads), zlib.compress(snapshot, 1))


def _run(session: Session, argv: list[str], build: str) -> None:
    for _ in range(_MOST_MISSING):
        ran = session.run(argv, quiet=True)
        if ran.status == 0:
            write_listing(session, build)
            return
        if not _add_missing_sources(session, ran.output):
            break
    print(ran.output)
    raise ConfigureError(
        f"CMake could not configure the project (its -D options go in "
        f"stages.container.test_options, Debian packages in stages.deps.system_packages): "
        f"{first_error(ran.output)}"
    )


def _add_missing_sources(session: Session, output: str) -> bool:
    """The CMake files are the reference's, and may name a file that a solver had no need of."""
    added = False
    for script, name in _MISSING.findall(output):
        path = Path(session.folder, script).parent.joinpath(name.strip()).resolve()
        is_code = path.name.endswith(SUFFIXES)
        if is_code and Path(session.tree) in path.parents and not os.path.lexists(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            added = True
    return added


def _is_plain(path: str) -> bool:
    return stat.S_ISREG(os.lstat(path).st_mode)


def _identities(tree: str) -> dict[str, tuple[int, int]]:
    return {path: identity(os.lstat(path)) for path in files_under(tree)}


def _state(path: str) -> tuple[str, int, bytes]:
    """The path, its mode and its content. The mode is 0 if the file is gone."""
    mode = os.lstat(path).st_mode if os.path.lexists(path) else 0
    if stat.S_ISLNK(mode):
        return path, mode, os.readlink(os.fsencode(path))
    return path, mode, Path(path).read_bytes() if stat.S_ISREG(mode) else b""


def _replay(snapshot: bytes) -> None:
    for name, mode, content in marshal.loads(zlib.decompress(snapshot)):
        path = Path(name)
        remove(name)
        (path if stat.S_ISDIR(mode) else path.parent).mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(mode):
            path.symlink_to(os.fsdecode(content))
        elif stat.S_ISREG(mode):
            path.write_bytes(content)
            path.chmod(stat.S_IMODE(mode))
