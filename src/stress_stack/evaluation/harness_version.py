"""Which release of a harness is installed, for the record of each attempt."""

import json
import os
import re
import subprocess
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

_SECONDS = 30


def version_of(program: Path, is_built_in: bool) -> str | None:
    """Its package's, or else what it prints. Only a built-in one is known to take `--version`."""
    real = program.resolve()
    return (
        _of_npm_package(real)
        or _of_python_package(real)
        or (is_built_in and _printed(real))
        or None
    )


def _of_npm_package(program: Path) -> str | None:
    for folder in (folder for folder in program.parents if "node_modules" in folder.parent.parts):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return str(json.loads((folder / "package.json").read_bytes())["version"])
    return None


def _of_python_package(program: Path) -> str | None:
    folders = [str(path) for path in program.parent.parent.glob("lib/python*/site-packages")]
    for package in distributions(path=folders):
        if package.entry_points.select(group="console_scripts", name=program.name):
            return package.version
    return None


def _printed(program: Path) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.check_output(
            [program, "--version"],
            cwd="/",
            env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_SECONDS,
        )
        if found := re.search(rb"\d+\.\d+[\w.+-]*", printed):
            return found[0].decode()
    return None
