"""The environment variables that tests and services run with."""

from __future__ import annotations

import os

from .request import Request

_DROPPED_PREFIXES = ("PYTHON", "PYTEST", "PY_", "COVERAGE_", "COV_CORE_", "LC_", "KIT_", "GITHUB_")
_DROPPED = frozenset(
    {
        *("CI", "BUILD_NUMBER", "LANGUAGE", "OLDPWD", "_", "_ARGCOMPLETE"),
        *("COLUMNS", "LINES", "TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CLICOLOR_FORCE"),
    }
)


def variables(request: Request, folder: str, scratch: str, *programs: str) -> dict[str, str]:
    """`programs` are folders to search before the system's."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in _DROPPED and not name.startswith(_DROPPED_PREFIXES)
    }
    search = ["/opt/project/bin", "/opt/env/bin", *programs]
    search += kept.get("PATH", "/usr/local/bin:/usr/bin:/bin").split(":")
    home = kept.get("HOME", "")
    return {
        **kept,
        "PATH": ":".join(dict.fromkeys(filter(os.path.isabs, search))),
        "HOME": home if os.access(home, os.W_OK) else scratch,
        "PWD": folder,
        "LANG": "C.UTF-8",
        "LC_ALL": "C.UTF-8",
        **request.variables,
        "TZ": request.time_zone,
    }
