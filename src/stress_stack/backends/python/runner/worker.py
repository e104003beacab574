"""The process that runs pytest, and with it the code under test."""

# Paths are plain strings here, as in sys.path.
# ruff: noqa: PTH118, PTH120
from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

from stress_stack.runners.start import MODULES, PACKAGE, RunnerFinder

from .channel import connect
from .search_path import SearchPath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .channel import Plan, Send


def main(arguments: list[str]) -> int:
    plan, send = connect(int(arguments[0]))
    send("hello", os.getpid())
    _forget_start(plan["scratch"], plan["python_path"])
    leave, streams = os._exit, (sys.stdout, sys.stderr)
    try:
        _run(plan, send)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        from_tree = str(error).replace(f"{plan['tree']}/", "")
        send("stopped", f"{type(error).__name__}: {from_tree}"[:1000])
    try:
        for stream in streams:
            stream.flush()
    finally:
        send("done")
        # No exit handler of the project's is run, and no thread of its is waited for.
        leave(0)


def _forget_start(scratch: str, python_path: str) -> None:
    sys.path[:] = [entry for entry in sys.path if entry not in (MODULES, scratch)]
    sys.modules.pop("sitecustomize", None)
    del os.environ["KIT_CACHE"], os.environ["KIT_NEW_CACHE"], os.environ["PYTHONPATH"]
    if python_path:
        os.environ["PYTHONPATH"] = python_path
        sys.path[:0] = map(os.path.abspath, python_path.split(":"))


def _run(plan: Plan, send: Send) -> None:
    search_path = SearchPath(plan["tree"])

    # Nothing more may be imported until the tree is off the path, and pytest comes after the
    # changes that it must see.
    import gc

    from .determinism import hide_time_zone, pin_listing_order, shift_clock
    from .hidden_values import HiddenValues
    from .loader import Loader
    from .origins import Origins

    # Importing pytest makes many objects and no garbage.
    gc.disable()
    pin_listing_order()
    origins = Origins(plan["tree"])
    hidden = HiddenValues(plan, origins)
    loader = Loader(origins, hidden, send)
    if os.environ["TZ"] != "UTC" and PathFinder.find_spec("django"):
        hide_time_zone()
    travels = plan["days_ahead"] and PathFinder.find_spec("_time_machine")
    if plan["days_ahead"] and not travels:
        shift_clock(plan["days_ahead"])
    coverage = None
    if plan["cover"]:
        from .line_coverage import LineCoverage

        coverage = LineCoverage(plan, send)
    calls = None
    if plan["recorded"]:
        from .call_recorder import CallRecorder

        calls = CallRecorder(plan, send)

    import pytest

    from .configuration import Configuration
    from .guard import Guard
    from .password_hashing import CheapPasswords
    from .reads import Reads
    from .recorder import Recorder
    from .selection import Selection

    loader.load_tests()
    hidden.cover_ids()
    reads = Reads(plan["sources"], origins)
    guard = Guard(plan["targets"], origins, loader, reads, send)
    configuration = Configuration(plan, search_path)
    recorder = Recorder(origins, guard, reads, coverage, calls, send)
    plugins = [configuration, Selection(plan, origins, loader, guard, send), recorder]
    plugins.append(CheapPasswords(origins))
    if travels:
        from .time_travel import TimeTravel

        plugins.append(TimeTravel(plan["days_ahead"]))
    arguments = configuration.arguments()
    if plan["django_command"]:
        from .django_command import OPTIONS, DjangoCommand

        plugins.append(DjangoCommand(plan["django_command"], origins, send))
        arguments += OPTIONS
    guard.arm(plugins, plan["watchful"])
    sys.meta_path.remove(RunnerFinder)
    for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE]:
        del sys.modules[name]
    # Applications tell by this name that they are being tested.
    sys.argv[:] = [os.path.join(os.path.dirname(sys.executable), "pytest")]
    search_path.admit_tree()
    # Later garbage collections skip frozen objects, and `gc.get_objects` does not show them.
    gc.freeze()
    gc.enable()
    try:
        pytest.main(arguments, plugins=plugins)
    finally:
        if coverage:
            coverage.flush("")
