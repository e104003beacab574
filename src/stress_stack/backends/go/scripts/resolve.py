"""Completes go.mod and go.sum in the tree, and finds what its tests need. It has the network.

Usage: resolve TREE OUT REQUEST, where REQUEST is the JSON of `_Request` in lock.py.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from stress_stack.backends.go.runner.modules import Modules, content, directives
from stress_stack.backends.go.runner.toolchain import find_goroot

from .downloads import download_variables

# From 1.17 on, go.mod lists all that is needed, and the rest of the graph is not fetched.
_NEW_MODULE = "module {}\n\ngo 1.17\n"
_FIELDS = "ImportPath,Standard,Module,CgoFiles,Error"
_MOST_PASSES = 4


class GoError(Exception):
    """What `go` said as it failed."""


def main(top: str, out: str, text: str) -> None:
    tree, request = Path(top), json.loads(text)
    modules = Modules(tree, tree / request["folder"], request["separate"])
    os.environ.update(download_variables(), GOWORK=str(modules.work or "off"), CGO_ENABLED="1")
    homes = {}
    # Completing one module's go.mod may change what another, which requires it, needs.
    for number in range(_MOST_PASSES if len(modules.homes) > 1 else 1):
        before = [content(home / "go.mod") for home in modules.homes]
        for home in modules.homes:
            folder = home.relative_to(tree).as_posix()
            try:
                found = _resolve(modules, home, request, is_first=not number)
            except GoError as error:
                found = {"problem": str(error)}
            homes["" if folder == "." else folder] = found
        if before == [content(home / "go.mod") for home in modules.homes]:
            break
    os.chdir("/")
    version = _go("env", "GOVERSION").split()[0][len("go") :]
    Path(out, "resolution.json").write_text(json.dumps({"version": version, "homes": homes}))
    for name in ("go.mod", "go.sum", "go.work", "go.work.sum"):
        for file in tree.rglob(name):
            copy = Path(out, "locked", file.relative_to(tree))
            if file.is_file() and not {"testdata", "vendor"} & set(file.relative_to(tree).parts):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(file.read_bytes())


def _resolve(
    modules: Modules, home: Path, request: dict[str, Any], is_first: bool
) -> dict[str, Any]:
    os.chdir(home)
    is_vendored = modules.is_vendored(home)
    mode = "vendor" if is_vendored else "readonly" if modules.work else "mod"
    os.environ["GOFLAGS"] = f"-mod={mode} -modcacherw -buildvcs=false"
    if is_first and mode == "mod":
        if not Path("go.mod").exists():
            Path("go.mod").write_text(_NEW_MODULE.format(request["module"]))
        _use_siblings({name: modules.tree / at for name, at in request["siblings"].items()}, home)
    if request["extra"] and mode == "mod":
        _go("get", *request["extra"])
    patterns = [f"{root}/..." for root in (modules.roots if modules.work else [home])]
    options = ("-e", "-deps", "-test", f"-tags={request['tags']}", f"-json={_FIELDS}")
    packages = _values(_go("list", *options, *patterns))
    fetched = []
    if not is_vendored:
        _go("mod", "graph", check=False)
        fetched = _values(_go("mod", "download", "-json", check=False))
    found = [package for package in packages if "Error" not in package]
    outside = [package for package in found if _is_outside(package, is_vendored)]
    needed = [each["Module"].get("Replace", each["Module"]) for each in outside if "Module" in each]
    return {
        "modules": sorted(
            {f"{m['Path']}@{m['Version']}" for m in fetched + needed if "Error" not in m}
        ),
        "packages": sorted({package["ImportPath"].split()[0] for package in outside}),
        "cgo": any("CgoFiles" in package and "Standard" not in package for package in found),
        "vendored": is_vendored,
        "unresolved": {
            package["ImportPath"]: package["Error"]["Err"]
            for package in packages
            if "Error" in package and "Module" not in package and "Standard" not in package
        },
    }


def _use_siblings(siblings: dict[str, Path], home: Path) -> None:
    """A sibling's release would hide a change to the sibling, and might hold a task's answer."""
    replaced = directives(content(home / "go.mod"), "replace")
    local = {
        words[0] for words in replaced if words[-1].startswith(("./", "../")) or words[-1] == ".."
    }
    edits = [
        f"-replace={name}=./{os.path.relpath(folder, home)}"
        for name, folder in sorted(siblings.items())
        if folder != home and name not in local
    ]
    if edits:
        _go("mod", "edit", *edits)


def _is_outside(package: dict[str, Any], is_vendored: bool) -> bool:
    """Whether the package comes from outside the tree, and so can be compiled without it."""
    module = package.get("Module", {})
    is_fetched = "Version" in module.get("Replace", module) and not is_vendored
    return "Standard" in package or is_fetched


def _go(*arguments: str, check: bool = True) -> str:
    command = [str(find_goroot() / "bin/go"), *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, errors="replace")
    said = [line for line in ran.stderr.splitlines() if not line.startswith("go: downloading")]
    if check and ran.returncode:
        raise GoError("\n".join(said[-8:]) or f"go {arguments[0]} ended with {ran.returncode}")
    return ran.stdout


def _values(text: str) -> list[dict[str, Any]]:
    """Go prints one indented JSON object after another."""
    values: list[dict[str, Any]] = json.loads("[" + text.replace("\n}\n{", "\n},\n{") + "]")
    return values


if __name__ == "__main__":
    main(*sys.argv[1:])
