"""Locks between threads and processes. The kernel frees one when its holder dies."""

import fcntl
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import IO, Any, BinaryIO

from stress_stack.domain.errors import CancelledError


def hold(
    path: Path,
    *,
    shared: bool = False,
    waiting: Callable[[], None] = lambda: None,
    cancel: Event | None = None,
) -> BinaryIO:
    """Locks `path` until the returned file is closed. The file can be read and appended to.

    `waiting` is called once if someone else has the lock. If it raises, nothing is waited for.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a+b")
    try:
        if not try_lock(file, shared=shared):
            waiting()
            while not try_lock(file, shared=shared):
                if (cancel or Event()).wait(0.1):
                    raise CancelledError("Interrupted.")
    except BaseException:
        file.close()
        raise
    return file


def hold_or_raise(path: Path, refusal: Callable[[], Exception]) -> BinaryIO:
    """Like `hold`, but raises what `refusal` returns if someone else has the lock."""

    def refuse() -> None:
        raise refusal()

    return hold(path, waiting=refuse)


def try_lock(file: IO[Any] | int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
