"""The files of a recipe: the same for every commit that imports the same from outside."""

import json
from collections.abc import Iterable
from importlib.resources import files

from stress_stack.domain.files import Files

_KIT, _SCRIPTS = "stress_stack.backends.go.runner", "stress_stack.backends.go.scripts"
# The environment is compiled by the kit's own code, or no run could use what it holds.
_FROM_KIT = (
    "build_cache.py",
    "directives.py",
    "hooks.go",
    "modules.py",
    "overlay.py",
    "toolchain.py",
)
_INSTALL = b"""\
#!/bin/sh
set -eu
cd "$(dirname "$0")"
python3 -B -m installer.install
"""


def installer(*scripts: str) -> dict[str, bytes]:
    """A package with these scripts, and what they import."""
    places = dict.fromkeys(_FROM_KIT, _KIT)
    places |= dict.fromkeys(("__init__.py", "downloads.py", *scripts), _SCRIPTS)
    contents = {name: (files(package) / name).read_bytes() for name, package in places.items()}
    return {
        f"installer/{name}": text.replace(f"from {_KIT}.".encode(), b"from .")
        for name, text in contents.items()
    }


def bare_recipe(tools: str) -> dict[str, bytes]:
    return {"tools.sh": tools.encode(), "install.sh": b""}


def shipped_recipe(
    tools: str,
    locked: Files,
    modules: Iterable[str],
    packages: Iterable[str],
    settings: dict[str, object],
) -> dict[str, bytes]:
    return {
        **installer("install.py", "launch.py"),
        **{f"locked/{path}": locked[path] for path in locked},
        "tools.sh": tools.encode(),
        "install.sh": _INSTALL,
        "modules.txt": "".join(f"{module}\n" for module in modules).encode(),
        "packages.txt": "".join(f"{package}\n" for package in packages).encode(),
        "settings.json": json.dumps({"format_version": 1, **settings}, indent=2).encode() + b"\n",
    }
