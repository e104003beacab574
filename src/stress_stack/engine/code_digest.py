"""A digest of the code that decides a result, so that no result outlives a change to that code."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

_OWN = __name__.partition(".")[0]
_OWN_ROOT = str(Path(__file__).parents[2])
# Parsing every file would slow each `plan` down. The source is formatted, so a pattern will do.
_IMPORT = re.compile(rb"\n *(?:from (\.*)([\w.]*) import (\([^)]*\)|.*)|import ([\w.]+))")
# A new grammar can give other symbols and mutants, so these count as code.
_LIBRARIES = {
    "pygments": "pygments",
    "tree_sitter": "tree-sitter",
    "tree_sitter_language_pack": "tree-sitter-language-pack",
}


# A file, as the folder that holds its top package and its path from there. Every `plan` visits
# hundreds, and making a Path for each would cost more than reading it.
type _File = tuple[str, str]


@cache
def code_digest(*names: str) -> str:
    """Covers these modules and all that they import of stress-stack and of their own package.

    A package stands for every file below it, data included. No time and no path of this machine
    goes into the digest, so every copy of one release gives the same.
    """
    waiting = [file for name in names for file in _files_of(name)]
    parts: dict[str, bytes] = {}
    while waiting:
        root, path = waiting.pop()
        if path not in parts:
            parts[path], imported = _read(root, path)
            waiting += imported
    return hashlib.sha256(b"".join(parts[path] for path in sorted(parts))).hexdigest()


@cache
def _files_of(name: str) -> tuple[_File, ...]:
    root, path = _OWN_ROOT, name.replace(".", "/")
    if name.partition(".")[0] != _OWN:
        file = Path(sys.modules[name].__file__ or "")
        if file.name != "__init__.py" and not str(file).endswith(f"/{path}.py"):
            return ((str(file.parent), file.name),)  # It was loaded by its path, as a script is.
        root = str(file.parents[name.count(".") + (file.name == "__init__.py")])
    if "__init__.py" not in _listing(root, path):
        return ((root, f"{path}.py"),)
    return tuple((root, file) for file in _below(root, path))


def _below(root: str, folder: str) -> Iterator[str]:
    """It leaves out the files that a checkout has and a wheel does not."""
    for name, is_folder in _listing(root, folder).items():
        if name not in ("__pycache__", "BUILD") and not name.startswith("."):
            yield from _below(root, f"{folder}/{name}") if is_folder else (f"{folder}/{name}",)


@cache
def _read(root: str, path: str) -> tuple[bytes, tuple[_File, ...]]:
    """The file's own digest, and the files that it imports."""
    with open(f"{root}/{path}", "rb") as file:  # noqa: PTH123
        content = file.read()
    digest = hashlib.sha256(b"%s\0%s" % (path.encode(), content))
    package = path.split("/")[:-1]
    roots = {path.partition("/")[0]: root, _OWN: _OWN_ROOT}
    imported: list[_File] = []
    for choices in _imports(content, package) if path.endswith(".py") else ():
        top = choices[0].partition("/")[0]
        if top in _LIBRARIES:
            digest.update(_version(_LIBRARIES[top]))
        elif top in roots:
            imported += _first(roots[top], choices)
    return digest.digest(), tuple(imported)


def _imports(source: bytes, package: list[str]) -> Iterator[tuple[str, ...]]:
    """For each imported name, the modules that it may be or be in, as paths with no suffix."""
    for dots, module, names, whole in _IMPORT.findall(b"\n" + source):
        base = package[: len(package) + 1 - len(dots)] if dots else []
        path = "/".join([*base, *filter(None, (whole or module).decode().split("."))])
        if whole:
            yield (path,)
        for name in re.findall(r"(?:^|[(,])\s*(\w+)", names.decode()):
            yield f"{path}/{name}", path


@cache
def _first(root: str, modules: tuple[str, ...]) -> tuple[_File, ...]:
    """The first of these modules that exists, if any does."""
    for module in modules:
        folder, _, name = module.rpartition("/")
        if f"{name}.py" in _listing(root, folder):
            return ((root, f"{module}.py"),)
        if _listing(root, folder).get(name) and "__init__.py" in _listing(root, module):
            return ((root, f"{module}/__init__.py"),)
    return ()


@cache
def _listing(root: str, folder: str) -> dict[str, bool]:
    """Whether each entry is a folder. Unlike a test for one name, this never ignores case."""
    try:
        with os.scandir(f"{root}/{folder}") as entries:
            return {entry.name: entry.is_dir() for entry in entries}
    except (FileNotFoundError, NotADirectoryError):
        return {}


@cache
def _version(library: str) -> bytes:
    return version(library).encode()
