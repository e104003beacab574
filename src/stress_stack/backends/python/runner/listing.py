"""Lists folders in the order of their names, which no file system promises.

Tests that are made from data files get their ids, or their outcomes, from that order.
"""

from __future__ import annotations

import os
from operator import attrgetter
from typing import Any, Iterator

from .stand_in import StandIn


class _Entries:
    def __init__(self, entries: list[os.DirEntry[Any]]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[os.DirEntry[Any]]:
        return self

    def __next__(self) -> os.DirEntry[Any]:
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


def pin_listing_order() -> None:
    usual_names, usual_entries = os.listdir, os.scandir
    if isinstance(usual_names, StandIn):
        return

    def scandir(path: Any = None) -> _Entries:
        with usual_entries(path) as entries:
            return _Entries(sorted(entries, key=attrgetter("name")))

    def listdir(path: Any = None) -> list[Any]:
        return sorted(usual_names(path))

    pinned = {f.__name__: StandIn("os", f.__name__, f) for f in (listdir, scandir)}
    vars(os).update(pinned)
    os.supports_fd.update(pinned.values())
