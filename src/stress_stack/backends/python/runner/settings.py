"""The environment variables that Python's tests run with."""

# Importing pathlib would be a large part of the supervisor's start.
# ruff: noqa: PTH120
from __future__ import annotations

import os
import sys

from stress_stack.runners.request import Request
from stress_stack.runners.variables import variables


def python_variables(request: Request, folder: str, scratch: str) -> dict[str, str]:
    return {
        **variables(request, folder, scratch, os.path.dirname(sys.executable)),
        "PYTHONHASHSEED": str(request.hash_seed),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONNOUSERSITE": "1",
    }
