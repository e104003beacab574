"""Sees which files are read while tests run, by any process. It needs Linux."""

from __future__ import annotations

import ctypes
import os
import struct
from contextlib import suppress

_OPENED = 0x20  # IN_OPEN
_READ = 0x10  # IN_CLOSE_NOWRITE
_WRITTEN = 0x8 | 0x80  # IN_CLOSE_WRITE and IN_MOVED_TO
_EVENT = struct.Struct("iIII")


class FolderWatch:
    """Sees which of the files that some folders held at the start are read."""

    def __init__(self, tree: str, folders: list[str]) -> None:
        libc = ctypes.CDLL(None)
        self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {}
        self._files: set[str] = set()
        self.paths: set[str] = set()
        self.works = True
        for folder in folders:
            place, prefix = f"{tree}/{folder}", f"{folder}/".lstrip("/")
            with suppress(OSError), os.scandir(place) as entries:
                self._files.update(prefix + entry.name for entry in entries if entry.is_file())
                watch = libc.inotify_add_watch(
                    self._descriptor, os.fsencode(place), _READ | _WRITTEN
                )
                self._folders[watch] = prefix
                self.works = self.works and watch >= 0

    def take(self, counts: bool) -> None:
        """Call it often, since the kernel's queue is short. What a build read should not count."""
        with suppress(BlockingIOError):
            while self._descriptor >= 0:
                events, at = os.read(self._descriptor, 2**16), 0
                while counts and at < len(events):
                    watch, kind, _, size = _EVENT.unpack_from(events, at)
                    at += _EVENT.size + size
                    name = os.fsdecode(events[at - size : at].rstrip(b"\0"))
                    path = self._folders.get(watch, "") + name
                    if kind & _WRITTEN:  # What a test reads back is its own output.
                        self._files.discard(path)
                    elif path in self._files:
                        self.paths.add(path)


class FileWatch:
    """Sees which of some files are opened."""

    def __init__(self, tree: str, paths: list[str]) -> None:
        libc = ctypes.CDLL(None)
        self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.works = self._descriptor >= 0
        self._paths = {
            libc.inotify_add_watch(self._descriptor, os.fsencode(f"{tree}/{path}"), _OPENED): path
            for path in paths
        }
        self._paths.pop(-1, None)

    def opened(self) -> list[str]:
        """The paths that were opened since the last call."""
        found: set[int] = set()
        with suppress(BlockingIOError):
            while self.works:
                # The events of a watched file carry no name, so all have one size.
                events = os.read(self._descriptor, _EVENT.size * 4096)
                found.update(event[0] for event in _EVENT.iter_unpack(events))
        return sorted(self._paths[watch] for watch in found if watch in self._paths)
