"""How `go` is started, so that every build can use what the environment compiled."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from .modules import ENVIRONMENT, SETTINGS, Modules, content, read_settings
from .overlay import PATCHES, patch_package

COMPILED = ENVIRONMENT / "compiled"
"""A build cache with the standard library and the dependencies."""
DEPENDENCIES = ENVIRONMENT / "modules"
_UNFIT = ENVIRONMENT / "unfit-patches.txt"
"""The packages whose patches matched this Go's source, but did not compile."""


def find_goroot() -> Path:
    """It skips the environment's own `go`, which only starts the real one."""
    search = os.pathsep.join(path for path in os.get_exec_path() if path != f"{ENVIRONMENT}/bin")
    program = shutil.which("go", path=search)
    if program is None:
        raise FileNotFoundError("there is no `go` on PATH")
    goroot = Path(program).resolve().parent.parent
    if (goroot / "src/testing").is_dir():
        return goroot
    answer = subprocess.run([program, "env", "GOROOT"], capture_output=True, text=True, cwd="/")
    return Path(answer.stdout.strip())


class Toolchain:
    """The real `go`, with the variables and the overlay for a build. Its files go in `scratch`."""

    def __init__(self, modules: Modules, scratch: Path) -> None:
        self.goroot = find_goroot()
        self.go = str(self.goroot / "bin/go")
        self._overlay = scratch / "overlay.json"
        self._replacements: dict[str, str] = {}
        unfit = content(_UNFIT).decode().split()
        patches = {name: patch_package(name, self.goroot, scratch) for name in PATCHES}
        self.patches = {name: own for name, own in patches.items() if own and name not in unfit}
        """For each patched package of the standard library, the files that replace its own."""
        self.replace(modules.stand_ins(scratch))
        self._modules = modules
        self.variables = {
            "GOFLAGS": f"-overlay={self._overlay} -buildvcs=false -gcflags=all=-dwarf=false",
            "GOWORK": str(modules.work or "off"),
            "GO111MODULE": "on",
            "GOENV": "off",
            "GOTOOLCHAIN": "local",
            "GOPROXY": "off",
            "GOSUMDB": "off",
            # These are Go's usual ones, but conda-forge's build has no default.
            "CC": os.environ.get("CC", "gcc"),
            "CXX": os.environ.get("CXX", "g++"),
        }
        if settings := read_settings():
            self.variables["GOMODCACHE"] = str(DEPENDENCIES)
            self.variables["CGO_ENABLED"] = str(int(settings["cgo"]))

    def flags_in(self, home: Path) -> str:
        """GOFLAGS for a build of the project's own, which starts in one of its modules' homes."""
        mode = "vendor" if self._modules.is_vendored(home) else "readonly"
        return f"{self.variables['GOFLAGS']} -mod={mode}"

    def replace(self, files: dict[str, str]) -> None:
        """Build as if each of these paths held the file that it is mapped to."""
        self._replacements.update(files)
        library = {path: copy for files in self.patches.values() for path, copy in files.items()}
        self._overlay.write_text(json.dumps({"Replace": {**library, **self._replacements}}))

    def settle_patches(self, variables: dict[str, str]) -> None:
        """Drop each patch that does not compile, now and for later runs in this environment.

        A release can keep the lines that a patch looks for, and still rename what it uses.
        """
        # It builds outside the tree, or a solution could break the build to be rid of the hooks.
        outside = {**variables, "GOFLAGS": self.variables["GOFLAGS"], "GOWORK": "off", "PWD": "/"}
        for package in list(self.patches):
            if subprocess.run([self.go, "build", package], cwd="/", env=outside).returncode:
                del self.patches[package]
                self.replace({})
                if SETTINGS.exists():
                    with suppress(OSError), _UNFIT.open("a") as record:
                        print(package, file=record)


def without_telemetry(scratch: Path) -> dict[str, str]:
    """With telemetry on, each new home makes `go` start a second process, to tidy its counters."""
    mode = scratch / "configuration/go/telemetry/mode"
    mode.parent.mkdir(parents=True, exist_ok=True)
    mode.write_text("off")
    return {"XDG_CONFIG_HOME": str(scratch / "configuration")}
