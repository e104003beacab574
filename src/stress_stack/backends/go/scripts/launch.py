"""The environment's `go`: the real one, offline, with the lock and what is already compiled."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path

from stress_stack.backends.go.runner.build_cache import BuildCache
from stress_stack.backends.go.runner.modules import Modules
from stress_stack.backends.go.runner.toolchain import COMPILED, SETTINGS, Toolchain

_TREE = Path("/testbed")


def main() -> None:
    folder = _TREE / json.loads(SETTINGS.read_text())["folder"]
    home = Path(tempfile.gettempdir(), f"go-{os.getuid()}")
    cache = BuildCache(str(home / "build"))
    if not home.exists():
        home.mkdir(exist_ok=True)
        cache.borrow(BuildCache(str(COMPILED)))
    toolchain = Toolchain(Modules(_TREE, folder), Path(tempfile.mkdtemp(dir=home)))
    variables = {**toolchain.variables, "GOCACHE": cache.folder, **os.environ}
    variables["GOFLAGS"] = f"{toolchain.variables['GOFLAGS']} {os.environ.get('GOFLAGS', '')}"
    if not _is_in_project(Path.cwd(), folder):
        variables.pop("GOWORK")
        variables["GOFLAGS"] = variables["GOFLAGS"].replace("-mod=vendor", "", 1)
    os.execve(toolchain.go, ["go", *sys.argv[1:]], variables)


def _is_in_project(place: Path, folder: Path) -> bool:
    return folder in (place, *place.parents)


if __name__ == "__main__":
    main()
