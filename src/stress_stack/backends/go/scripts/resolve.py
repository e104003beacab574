"""Completes go.mod and go.sum in the tree, and finds what its tests need. It has the network.

Usage: resolve TREE OUT FOLDER MODULE_PATH TAGS [MODULE@VERSION...]
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from stress_stack.backends.go.runner.modules import Modules
from stress_stack.backends.go.runner.toolchain import find_goroot

from .downloads import download_variables

# From 1.17 on, go.mod lists all that is needed, and the rest of the graph is not fetched.
_NEW_MODULE = "module {}\n\ngo 1.17\n"
_FIELDS = "ImportPath,Standard,Module,CgoFiles,Error"


def main(top: str, out: str, folder: str, module_path: str, tags: str, *extra: str) -> None:
    tree = Path(top)
    modules = Modules(tree, tree / folder)
    os.chdir(modules.folder)
    if not modules.work and not Path("go.mod").exists():
        Path("go.mod").write_text(_NEW_MODULE.format(module_path))
    mode = "vendor" if modules.is_vendored else "readonly" if modules.work else "mod"
    os.environ.update(
        download_variables(),
        GOFLAGS=f"-mod={mode} -modcacherw -buildvcs=false",
        GOWORK=str(modules.work or "off"),
        CGO_ENABLED="1",
    )
    if extra:
        _go("get", *extra)
    patterns = [f"{root}/..." for root in modules.roots]
    packages = _values(
        _go("list", "-e", "-deps", "-test", f"-tags={tags}", f"-json={_FIELDS}", *patterns)
    )
    fetched = []
    if not modules.is_vendored:
        _go("mod", "graph", check=False)
        fetched = _values(_go("mod", "download", "-json", check=False))
    found = [package for package in packages if "Error" not in package]
    outside = [package for package in found if _is_outside(package, modules.is_vendored)]
    needed = [each["Module"].get("Replace", each["Module"]) for each in outside if "Module" in each]
    answer = {
        "version": _go("env", "GOVERSION").split()[0][len("go") :],
        "modules": sorted(
            {f"{m['Path']}@{m['Version']}" for m in fetched + needed if "Error" not in m}
        ),
        "packages": sorted({package["ImportPath"].split()[0] for package in outside}),
        "cgo": any("CgoFiles" in package and "Standard" not in package for package in found),
        "vendored": modules.is_vendored,
        "unresolved": {
            package["ImportPath"]: package["Error"]["Err"]
            for package in packages
            if "Error" in package and "Module" not in package and "Standard" not in package
        },
    }
    Path(out, "resolution.json").write_text(json.dumps(answer))
    for name in ("go.mod", "go.sum", "go.work", "go.work.sum"):
        for file in tree.rglob(name):
            copy = Path(out, "locked", file.relative_to(tree))
            if file.is_file() and not {"testdata", "vendor"} & set(file.relative_to(tree).parts):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(file.read_bytes())


def _is_outside(package: dict[str, Any], is_vendored: bool) -> bool:
    """Whether the package comes from outside the tree, and so can be compiled without it."""
    module = package.get("Module", {})
    is_fetched = "Version" in module.get("Replace", module) and not is_vendored
    return "Standard" in package or is_fetched


def _go(*arguments: str, check: bool = True) -> str:
    command = [str(find_goroot() / "bin/go"), *arguments]
    ran = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if check and ran.returncode:
        sys.exit(1)
    return ran.stdout


def _values(text: str) -> list[dict[str, Any]]:
    """Go prints one indented JSON object after another."""
    values: list[dict[str, Any]] = json.loads("[" + text.replace("\n}\n{", "\n},\n{") + "]")
    return values


if __name__ == "__main__":
    main(*sys.argv[1:])
