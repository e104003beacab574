"""A digest of the code that decides a result, so that no result outlives a change to that code."""

import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_OWN = __name__.partition(".")[0]
_OWN_FOLDER = Path(__file__).parents[1]
# Parsing every file would slow each `plan` down. The source is formatted, so a pattern will do.
_IMPORT = re.compile(
    rb"^ *(?:from (\.*)([\w.]*) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE
)
# A new grammar can give other symbols and mutants, so these count as code.
_LIBRARIES = {
    "tree_sitter": "tree-sitter",
    "tree_sitter_language_pack": "tree-sitter-language-pack",
}


@cache
def code_digest(*names: str) -> str:
    """Covers these modules and all that they import of stress-stack and of their own package.

    A package stands for every file below it, data included. No path or time goes into the digest,
    so every copy of one release gives the same.
    """
    waiting = [file for name in names for file in _files_of(name)]
    parts: dict[str, bytes] = {}
    while waiting:
        label, path = waiting.pop()
        if label not in parts:
            parts[label], imported = _read(label, path)
            waiting += imported
    return hashlib.sha256(b"".join(parts[label] for label in sorted(parts))).hexdigest()


def _files_of(name: str) -> list[tuple[str, Path]]:
    """Each file with its label: its path from the folder that holds its top package."""
    label = name.replace(".", "/")
    top, _, rest = label.partition("/")
    if top == _OWN:
        path = _OWN_FOLDER / rest
    else:
        path = Path(sys.modules[name].__file__ or "").with_suffix("")
        path = path.parent if path.name == "__init__" else path
    if not (path / "__init__.py").is_file():
        return [(f"{label}.py", path.with_suffix(".py"))]
    below = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
    return [(f"{label}/{file}", path / file) for file in below if _is_installed(file)]


def _is_installed(file: Path) -> bool:
    """A checkout has files that a wheel does not."""
    return not any(part in ("__pycache__", "BUILD") or part[0] == "." for part in file.parts)


@cache
def _read(label: str, path: Path) -> tuple[bytes, tuple[tuple[str, Path], ...]]:
    """The file's own digest, and the files that it imports."""
    content = path.read_bytes()
    digest = hashlib.sha256(b"%s\0%s" % (label.encode(), content))
    package = label.split("/")[:-1]
    roots = {_OWN: _OWN_FOLDER.parent}
    if package:
        roots[package[0]] = path.parents[len(package)]
    imported = []
    for choices in _imports(content, package) if path.suffix == ".py" else ():
        top = choices[0].partition("/")[0]
        if top in _LIBRARIES:
            from importlib.metadata import version

            digest.update(version(_LIBRARIES[top]).encode())
        elif top in roots:
            imported += [(found, roots[top] / found) for found in _first(roots[top], choices)]
    return digest.digest(), tuple(imported)


def _imports(source: bytes, package: list[str]) -> Iterator[tuple[str, ...]]:
    """For each imported name, the modules that it may be or be in, as paths with no suffix."""
    for dots, module, names, whole in _IMPORT.findall(source):
        base = package[: len(package) + 1 - len(dots)] if dots else []
        path = "/".join([*base, *filter(None, (whole or module).decode().split("."))])
        if whole:
            yield (path,)
        for name in re.findall(r"(?:^|[(,])\s*(\w+)", names.decode()):
            yield f"{path}/{name}", path


def _first(root: Path, modules: tuple[str, ...]) -> list[str]:
    files = (module + ending for module in modules for ending in (".py", "/__init__.py"))
    return next(([file] for file in files if _exists(root, file)), [])


def _exists(root: Path, file: str) -> bool:
    folder, _, name = file.rpartition("/")
    return name in _listing(root, folder)


@cache
def _listing(root: Path, folder: str) -> frozenset[str]:
    """By listing, since `Store` must not be taken for `store.py` where case is ignored."""
    path = root / folder
    return frozenset(entry.name for entry in path.iterdir()) if path.is_dir() else frozenset()
