"""The environment's `go`: the real one, offline, with the lock and what is already compiled."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

from stress_stack.backends.go.runner.build_cache import BuildCache
from stress_stack.backends.go.runner.modules import Modules, read_settings
from stress_stack.backends.go.runner.toolchain import COMPILED, Toolchain

_TREE = Path("/testbed")


def main() -> None:
    settings = read_settings()
    modules = Modules(_TREE, _TREE / settings["folder"], settings["separate"])
    home = Path(tempfile.gettempdir(), f"go-{os.getuid()}")
    cache = BuildCache(str(home / "build"))
    if not home.exists():
        home.mkdir(exist_ok=True)
        cache.borrow(BuildCache(str(COMPILED)))
    toolchain = Toolchain(modules, Path(tempfile.mkdtemp(dir=home)))
    own, place = {**toolchain.variables, "GOCACHE": cache.folder}, Path.cwd()
    if _is_in_project(place, modules):
        own["GOFLAGS"] = toolchain.flags_in(modules.home_of(place))
    else:
        del own["GOWORK"]
    flags = f"{own['GOFLAGS']} {os.environ.get('GOFLAGS', '')}"
    variables = {**own, **os.environ, "GOFLAGS": flags}
    os.execve(toolchain.go, ["go", *sys.argv[1:]], variables)


def _is_in_project(place: Path, modules: Modules) -> bool:
    """Not in a module that is no part of it, such as one that a test has written."""
    for folder in (place, *place.parents):
        if folder == modules.folder or folder in modules.roots:
            return True
        if (folder / "go.mod").is_file():
            break
    return False


if __name__ == "__main__":
    main()
