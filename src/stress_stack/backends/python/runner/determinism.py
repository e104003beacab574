"""Replaces what would make tests differ from machine to machine: folder order and the date.

No file system promises an order of listing, and tests that are made from data files get their
ids, or their outcomes, from that order.
"""

from __future__ import annotations

import gc
import os
import time
from operator import attrgetter
from typing import Any, Callable, Iterator


def pin_listing_order() -> None:
    """Make `os.listdir` and `os.scandir` list by name."""
    usual_names, usual_entries = os.listdir, os.scandir
    if isinstance(usual_names, _BuiltIn):
        return

    def scandir(path: Any = None) -> _Entries:
        with usual_entries(path) as entries:
            return _Entries(sorted(entries, key=attrgetter("name")))

    def listdir(path: Any = None) -> list[Any]:
        return sorted(usual_names(path))

    pinned = {f.__name__: _BuiltIn("os", f.__name__, f) for f in (listdir, scandir)}
    vars(os).update(pinned)
    os.supports_fd.update(pinned.values())


def hide_time_zone() -> None:
    """The process stays in its zone, but `os.environ` shows TZ as it is in every other run.

    Django's settings often take their zone from there. Such a project is in UTC on any machine.
    """
    vars(os.environ)["_data"][b"TZ"] = b"UTC"


def shift_clock(days: int) -> None:
    """Move the calendar forward for this process."""
    import datetime  # Few runs need it this early, and start-up time counts.

    real = dict(vars(time))
    seconds = days * 86400

    def now() -> float:
        return float(real["time"]() + seconds)

    def by_default_now(name: str) -> Callable[..., object]:
        return lambda moment=None: real[name](now() if moment is None else moment)

    def by_clock(name: str, shift: int) -> Callable[..., object]:
        return lambda clock: real[name](clock) + (shift if clock == time.CLOCK_REALTIME else 0)

    shifted: dict[str, Callable[..., object]] = {
        "time": now,
        "time_ns": lambda: real["time_ns"]() + seconds * 10**9,
        "clock_gettime": by_clock("clock_gettime", seconds),
        "clock_gettime_ns": by_clock("clock_gettime_ns", seconds * 10**9),
        "asctime": lambda *moment: real["asctime"](*moment or [time.localtime()]),
        "strftime": lambda form, *moment: real["strftime"](form, *moment or [time.localtime()]),
        **{name: by_default_now(name) for name in ("localtime", "gmtime", "ctime")},
    }
    vars(time).update(
        {name: _BuiltIn("time", name, function) for name, function in shifted.items()}
    )

    utcnow = vars(datetime.datetime)["utcnow"]
    _set_class_method(datetime.date, "today", lambda cls: cls.fromtimestamp(time.time()))
    _set_class_method(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(now(), tz))
    _set_class_method(
        datetime.datetime, "utcnow", lambda cls: utcnow(cls) + datetime.timedelta(days)
    )


def _set_class_method(kind: type, name: str, function: Callable[..., Any]) -> None:
    """Edits the built-in class itself: a subclass would show in `type`, `repr` and pickles."""
    import ctypes

    function.__name__ = name
    gc.get_referents(vars(kind))[0][name] = classmethod(function)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


class _BuiltIn:
    """Stands in for a built-in function. Like one, it does not become a method in a class."""

    def __init__(self, module: str, name: str, function: Callable[..., object]) -> None:
        self.__name__ = self.__qualname__ = name
        self.__module__ = module
        self._function = function

    def __call__(self, *arguments: object, **named: object) -> object:
        return self._function(*arguments, **named)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<built-in function {self.__name__}>"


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
