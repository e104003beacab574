"""The programs that the kit builds with."""

from __future__ import annotations

import os
import shutil
from functools import lru_cache
from pathlib import Path

from stress_stack.runners.request import RunnerError

LOCK = "dependencies.lock"

_TOOLS = ("cmake", "ctest", "ninja", "gcc", "g++")


@lru_cache(maxsize=1)
def stamp(search_path: str) -> str:
    """Stands for the tools and the dependencies, in every key of the cache."""
    lock = Path("/opt/env", LOCK)
    parts = [lock.read_text() if lock.exists() else ""]
    for tool in _TOOLS:
        if not (path := shutil.which(tool, path=search_path)):
            raise RunnerError(f"{tool} is not installed")
        parts.append(f"{os.path.realpath(path)} {Path(path).stat().st_size}")
    return "\n".join(parts)
