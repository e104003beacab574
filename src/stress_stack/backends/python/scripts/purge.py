"""Remove other packages' copies of the project, which would shadow the tree or give it away.

Usage: purge.py MODULES [--with-base]

MODULES lists the project's top modules and packages as paths, such as `zope/interface`.
`--with-base` also cleans the interpreter's own packages, and is meant for an image.
"""

from __future__ import annotations

import os
import re
import shutil
import site
import sys
import sysconfig
import zipfile
from collections.abc import Iterator
from pathlib import Path

VENDOR = r"_*(?:vendor(?:ed)?|bundled|extern(?:als?)?|third_?party|packages|deps)"
FORWARDER = "import importlib, sys\n\nsys.modules[__name__] = importlib.import_module({!r})\n"


def copies(folder: Path, modules: list[str]) -> Iterator[tuple[Path, str]]:
    """Each file or folder that holds one of the modules, and that module; "" for an archive."""
    names = "|".join(map(re.escape, modules))
    member = re.compile(rf"(^|/{VENDOR}/)({names})(/|\.py$)")
    for parent, _, files in os.walk(folder):
        here = Path(parent)
        if here == folder or re.fullmatch(VENDOR, here.name):
            for module in modules:
                yield from ((path, module) for path in forms_of(here / module))
        for archive in (here / name for name in files if name.endswith((".whl", ".zip", ".pyz"))):
            if holds(archive, member):
                yield archive, ""


def forms_of(module: Path) -> list[Path]:
    files = [
        path
        for folder in (module.parent, module.parent / "__pycache__")
        for path in folder.glob(f"{module.name}.*")
        if path.suffix in (".py", ".pyc", ".pyi", ".so")
    ]
    return [module, *files] if module.is_dir() else files


def remove(folder: Path, modules: list[str]) -> None:
    owners = {}
    for path, module in list(copies(folder, modules)):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        if module and "/" not in module and (path.parent / "__init__.py").is_file():
            owners[path.parent / f"{module}.py"] = module
    # A package that vendored a copy still imports it from there, and now gets the tree's.
    for path, module in owners.items():
        if path.parent != folder:
            path.write_text(FORWARDER.format(module))


def holds(archive: Path, member: re.Pattern[str]) -> bool:
    try:
        with zipfile.ZipFile(archive) as opened:
            return any(map(member.search, opened.namelist()))
    except (OSError, zipfile.BadZipFile):
        return False


def main(listing: str, *options: str) -> None:
    modules = Path(listing).read_text(encoding="utf-8").split()
    if not modules:
        return
    remove(Path(sysconfig.get_path("purelib")), modules)
    if "--with-base" in options:
        wheels = (f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled", "/usr/share/python-wheels")
        for folder in (*site.getsitepackages([sys.base_prefix]), *wheels):
            remove(Path(folder), modules)


if __name__ == "__main__":
    main(*sys.argv[1:])
