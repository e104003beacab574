"""Imports pytest once, and forks each run from there. The project is never imported here."""

# Paths are plain strings here, as in sys.path.
from __future__ import annotations

import gc
import os
import sys
from functools import partial
from importlib import import_module

from stress_stack.runners.serving import serve
from stress_stack.runners.start import MODULES, PACKAGE

from . import supervisor, worker
from .listing import pin_listing_order

_WORKER_MODULES = ("configuration", "guard", "loading", "origins", "reads", "recorder", "selection")
# The supervisor or pytest would import these in every run.
_STANDARD = ("ctypes", "faulthandler", "importlib.metadata", "pdb")


def main(arguments: list[str]) -> int:
    tree = os.path.realpath(arguments[0])
    pin_listing_order()
    is_warm = _preload(tree)
    # A collection would make each fork copy every page.
    gc.freeze()
    return serve(tree, partial(supervisor.main, forked=_work if is_warm else None))


def _preload(tree: str) -> bool:
    """False if pytest needs the project, as it does pluggy: each worker must then start anew."""
    whole = list(sys.path)
    sys.path[:] = [
        entry
        for entry in whole
        if entry != MODULES and not f"{os.path.realpath(entry)}/".startswith(f"{tree}/")
    ]
    try:
        import_module("pytest")
        for name in import_module("_pytest.config").default_plugins:
            import_module(f"_pytest.{name}")
        for name in _STANDARD:
            import_module(name)
        for name in _WORKER_MODULES:
            import_module(f"{PACKAGE}.{name}")
    except ImportError:
        return False
    finally:
        sys.path[:] = whole
    return True


def _work(arguments: list[str]) -> int:
    # The tree has been replaced since these listed it.
    sys.path_importer_cache.clear()
    return worker.main(arguments)
