"""Temporary folders that are removed even if their owner is killed."""

import os
import secrets
import subprocess
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from stress_stack.domain.errors import CancelledError
from stress_stack.store.atomic import remove
from stress_stack.store.locks import hold, try_lock


def stop_if_cancelled(cancel: Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError("The run was cancelled.")


class Scratch:
    """A folder that lasts as long as this object. Making one sweeps up those of dead owners."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / secrets.token_hex(6)
        with hold(parent / "lock"):
            for other in parent.iterdir():
                _sweep(other)
            self.path.mkdir(mode=0o700)
            lease = os.open(self.path, os.O_RDONLY)
            try_lock(lease)  # It is free, since others look for folders only under our lock.
        weakref.finalize(self, _release, self.path, lease, os.getpid())

    def new_folder(self) -> Path:
        folder = self.path / secrets.token_hex(6)
        folder.mkdir()
        folder.chmod(0o755)
        return folder

    @contextmanager
    def folder(self) -> Iterator[Path]:
        folder = self.new_folder()
        try:
            yield folder
        finally:
            discard(folder)


def discard(path: Path) -> None:
    try:
        remove(path)
    except (RecursionError, OSError):
        # A process can nest folders deeper than Python is able to walk.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, "--", path], capture_output=True, check=False)


def _sweep(folder: Path) -> None:
    with suppress(OSError):
        lease = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if try_lock(lease):
                discard(folder)
        finally:
            os.close(lease)


def _release(folder: Path, lease: int, owner: int) -> None:
    if os.getpid() == owner:
        discard(folder)
    os.close(lease)
