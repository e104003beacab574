"""Fills the environment from the recipe in the current folder, which has none of the project."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from stress_stack.backends.go.runner.build_cache import BuildCache
from stress_stack.backends.go.runner.modules import (
    ENVIRONMENT,
    LOCKED,
    SETTINGS,
    Modules,
    read_settings,
)
from stress_stack.backends.go.runner.toolchain import COMPILED, DEPENDENCIES, Toolchain

from .downloads import download_variables

_LAUNCHER = f"""\
#!/bin/sh
exec python3 -I -S -B -c 'import sys; sys.path[:0] = ["{ENVIRONMENT}"]
from installer.launch import main; main()' "$@"
"""
# What Go keeps beside a compiled package. Without them, `go vet` would compile it again.
_COMPANIONS = (b"srcfiles", b"stdout")


def main() -> None:
    recipe, scratch = Path.cwd(), Path(tempfile.mkdtemp())
    shutil.copytree(recipe / "locked", LOCKED)
    shutil.copytree(recipe / "installer", ENVIRONMENT / "installer")
    shutil.copy(recipe / "settings.json", SETTINGS)
    settings = read_settings()
    tree = Path(shutil.copytree(recipe / "locked", scratch / "tree"))
    modules = Modules(tree, tree / settings["folder"], settings["separate"])
    toolchain, shared = Toolchain(modules, scratch), download_variables()
    offline = {**os.environ, **shared, **toolchain.variables, "GOGC": "400"}
    DEPENDENCIES.mkdir()
    toolchain.settle_patches(offline)
    for folder, needs in json.loads((recipe / "needs.json").read_text()).items():
        # The recipe has no vendor folder, so only the standard library can be compiled for one.
        os.chdir(_bare_module(scratch) if needs["vendored"] else tree / folder)
        work = {"GOWORK": "off" if needs["vendored"] else toolchain.variables["GOWORK"]}
        _fetch(toolchain.go, needs["modules"], {**os.environ, **shared, **work})
        _compile(toolchain.go, needs["packages"], settings["tags"], {**offline, **work})
    launcher = ENVIRONMENT / "bin/go"
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(_LAUNCHER)
    launcher.chmod(0o755)


def _bare_module(scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "go.mod").write_text("module bare\n")
    return folder


def _fetch(go: str, modules: list[str], variables: dict[str, str]) -> None:
    """Download to the shared cache, then copy only these modules from it to the environment.

    The shared cache can't be used as it is: it may hold the project's own releases.
    """
    if not modules:
        return
    variables = {**variables, "GOFLAGS": "-modcacherw"}
    from_cache = {
        **variables,
        "GOMODCACHE": str(DEPENDENCIES),
        "GOPROXY": Path(variables["GOMODCACHE"], "cache/download").as_uri(),
        "GONOPROXY": "none",
        "GOSUMDB": "off",
    }
    for each in (variables, from_cache):
        if subprocess.run([go, "mod", "download", *modules], env=each).returncode:
            sys.exit(1)
        # This fetches the go.mod files of the whole graph, which a build may ask for.
        subprocess.run([go, "mod", "graph"], env=each, stdout=subprocess.DEVNULL)


def _compile(go: str, packages: list[str], tags: str, variables: dict[str, str]) -> None:
    """Fill the build cache. A package that imports the project is left for each run to compile."""
    command = [go, "list", "-e", "-deps", "-export", f"-tags={tags}", "-f={{.Export}}", *packages]
    listed = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True)
    outputs = {Path(line).name for line in listed.stdout.splitlines() if line}
    if subprocess.run([go, "build", "testing"], env=variables).returncode:
        sys.exit("Go's testing package could not be compiled.")
    shared, own = BuildCache(variables["GOCACHE"]), BuildCache(str(COMPILED))
    for action in shared.names():
        if action.endswith("-a") and shared.output_of(action) in outputs:
            for name in (action, *(_companion(action, kind) for kind in _COMPANIONS)):
                if output := shared.output_of(name):
                    own.write(name, shared.read(name))
                    own.write(output, shared.read(output))
    # This adds Go's index of the packages' files, and whatever was trimmed meanwhile.
    subprocess.run(command, env={**variables, "GOCACHE": own.folder}, stdout=subprocess.DEVNULL)


def _companion(action: str, kind: bytes) -> str:
    return hashlib.sha256(b"subkey:" + bytes.fromhex(action[:-2]) + kind).hexdigest() + "-a"


if __name__ == "__main__":
    main()
