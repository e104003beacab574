"""The entry of Python's test runner, for `run.sh` and for `serve.sh`."""

# Importing pathlib would be a large part of the runner's start-up time.
# ruff: noqa: PTH113, PTH120
from __future__ import annotations

import os
import sys

from stress_stack.runners.processes import Command
from stress_stack.runners.request import Request
from stress_stack.runners.session import Session
from stress_stack.runners.start import MODULES, PACKAGE
from stress_stack.runners.supervisor import Supervisor, run_timed
from stress_stack.runners.variables import variables

from .framework import Pytest
from .parts import BUILD, suite_parts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from stress_stack.runners.processes import Entry

_WORKER_MODULES = ("configuration", "guard", "loader", "origins", "reads", "recorder", "selection")
# The runner or pytest would import these in every run.
_STANDARD = ("ctypes", "faulthandler", "importlib.metadata", "pdb")


def prepare(session: Session) -> None:
    session.variables = python_variables(session.request, session.folder, session.scratch)


def drive(session: Session, forked: Entry | None = None) -> None:
    request = session.request
    if (request.hash_seed, request.time_zone, request.days_ahead) != (0, "UTC", 0):
        forked = None  # These are fixed when a process starts.
    with session.hidden_tests:
        if build := request.variables.get(BUILD):
            ended = run_timed(session, Command(["sh", "-c", build]))
            if ended.timed_out:
                session.load_error("", f"`{build}` took too long", timed_out=True)
            elif ended.status:
                # Most tests may not need what it makes.
                session.note(f"`{build}` ended with status {ended.status}.")
        for part in suite_parts(request, session.tree):
            supervisor = Supervisor(session)
            session.report(supervisor.run(Pytest(supervisor, part, forked)))


def preload(tree: str) -> Callable[[Session], None] | None:
    """Import pytest once, so that each worker can be forked. The project is never imported here."""
    # `run.sh` needs none of these, and start-up time counts.
    import gc

    from . import worker
    from .determinism import pin_listing_order

    def work(arguments: list[str]) -> int:
        # The tree has been replaced since the importers listed it.
        sys.path_importer_cache.clear()
        return worker.main(arguments)

    pin_listing_order()
    is_loaded = _import_pytest(tree)
    # A garbage collection would make each fork copy every page.
    gc.freeze()
    return (lambda session: drive(session, work)) if is_loaded else None


def python_variables(request: Request, folder: str, scratch: str) -> dict[str, str]:
    """The environment variables that Python's tests run with."""
    return {
        **variables(request, folder, scratch, os.path.dirname(sys.executable)),
        "TZ": _named_zone(request.time_zone),
        "PYTHONHASHSEED": str(request.hash_seed),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONNOUSERSITE": "1",
    }


def _named_zone(zone: str) -> str:
    """Libraries look TZ up in the time zone database, which has no "JST-9"."""
    hours = zone.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ").partition(":")[0]
    named = f"Etc/GMT{hours}"
    return named if hours and os.path.isfile(f"/usr/share/zoneinfo/{named}") else zone


def _import_pytest(tree: str) -> bool:
    """False if pytest needs the project, as it does pluggy: each worker must then start anew."""
    whole = list(sys.path)
    sys.path[:] = [
        entry
        for entry in whole
        if entry != MODULES and not f"{os.path.realpath(entry)}/".startswith(f"{tree}/")
    ]
    try:
        __import__("pytest")
        for name in sys.modules["_pytest.config"].default_plugins:
            __import__(f"_pytest.{name}")
        for name in _STANDARD:
            __import__(name)
        for name in _WORKER_MODULES:
            __import__(f"{PACKAGE}.{name}")
    except ImportError:
        return False
    finally:
        sys.path[:] = whole
    return True
