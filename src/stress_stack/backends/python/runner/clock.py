"""Moves the calendar forward for this process."""

from __future__ import annotations

import ctypes
import datetime
import gc
import time
from typing import Any, Callable

from .stand_in import StandIn


def shift_clock(days: int) -> None:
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
    vars(time).update({name: StandIn("time", name, function) for name, function in shifted.items()})

    utcnow = vars(datetime.datetime)["utcnow"]
    _set(datetime.date, "today", lambda cls: cls.fromtimestamp(time.time()))
    _set(datetime.datetime, "now", lambda cls, tz=None: cls.fromtimestamp(now(), tz))
    _set(datetime.datetime, "utcnow", lambda cls: utcnow(cls) + datetime.timedelta(days))


def _set(kind: type, name: str, function: Callable[..., Any]) -> None:
    """Edits the built-in class itself: a subclass would show in `type`, `repr` and pickles."""
    function.__name__ = name
    gc.get_referents(vars(kind))[0][name] = classmethod(function)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
