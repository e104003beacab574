"""Which source files are opened, by any process."""

from __future__ import annotations

import ctypes
import os
import struct
from contextlib import suppress

_IN_OPEN = 0x20
_EVENT = struct.Struct("iIII")


class Watch:
    def __init__(self, tree: str, paths: list[str]) -> None:
        libc = ctypes.CDLL(None)
        self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.works = self._descriptor >= 0
        self._paths = {
            libc.inotify_add_watch(self._descriptor, os.fsencode(f"{tree}/{path}"), _IN_OPEN): path
            for path in paths
        }
        self._paths.pop(-1, None)

    def opened(self) -> list[str]:
        """Since the last call."""
        found: set[int] = set()
        with suppress(BlockingIOError):
            while self.works:
                # The events of a watched file carry no name, so all have one size.
                events = os.read(self._descriptor, _EVENT.size * 4096)
                found.update(event[0] for event in _EVENT.iter_unpack(events))
        return sorted(self._paths[watch] for watch in found if watch in self._paths)
