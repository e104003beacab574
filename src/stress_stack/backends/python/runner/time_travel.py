"""Moves the calendar forward with time-machine, where the project's tests have that library.

It rewrites the clock's built-in functions in memory, so it would crash on the runner's stand-ins.
"""

from __future__ import annotations

import time
from importlib import import_module

import pytest


class TimeTravel:
    def __init__(self, days: int) -> None:
        self._days = days

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        """It is a plugin too, and pytest warns of one that was imported before it started."""
        import_module("time_machine").travel(time.time() + self._days * 86400, tick=True).start()
