"""The real agents, installed from pinned packages into a cache of the tests' own.

mini.lock leaves out `datasets` and `boto3`, which a run never imports:

    uv pip compile - --excludes FILE --generate-hashes --no-header --no-annotate
    npm install --package-lock-only --omit-lockfile-registry-resolved

Then drop the `funding` entries of each package-lock.json: no lock holds an address.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from stress_stack.sandbox.conda_forge import provide

_PINS = Path(__file__).with_name("agent_packages")


@cache
def mini() -> Path:
    """Its program, in a venv's bin/."""

    def install(folder: Path) -> None:
        uv = (sys.executable, "-m", "uv", "--quiet")
        _run(*uv, "venv", "--clear", "--python", Path(sys.executable).resolve(), folder)
        pinned = ("--no-deps", "--require-hashes", "-r", _PINS / "mini.lock")
        _run(*uv, "pip", "install", "--python", folder, *pinned)

    return _installed("mini", "mini.lock", install) / "bin/mini"


@cache
def node() -> Path:
    """One that is new enough for all of them. Its folder must lead PATH."""
    return provide("nodejs=22").path / "bin/node"


@cache
def from_npm(name: str) -> Path:
    """The program of claude, codex or pi, in node_modules/.bin/."""

    def install(folder: Path) -> None:
        shutil.copytree(_PINS / name, folder, dirs_exist_ok=True)
        quietly = ("--no-audit", "--no-fund", "--no-update-notifier")
        path = f"PATH={node().parent}:{os.environ['PATH']}"
        _run("env", path, "npm", "ci", "--ignore-scripts", *quietly, cwd=folder)
        # It puts this platform's program in place.
        for script in folder.glob("node_modules/@anthropic-ai/claude-code/install.cjs"):
            _run(node(), script)

    return _installed(name, f"{name}/package-lock.json", install) / "node_modules/.bin" / name


def _installed(name: str, lock_name: str, install: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256((_PINS / lock_name).read_bytes()).hexdigest()[:12]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = home / "stress-stack-tests" / f"{name}-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            install(folder)
            (folder / "complete").touch()
    return folder


def _run(*command, cwd=None) -> None:
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
