"""The project layer: what installing the project would add, and none of its source."""

import re
import shlex
from collections.abc import Iterable, Iterator
from posixpath import basename

from stress_stack.backends.python.documents import Documents, join, string, table
from stress_stack.backends.python.locking.generated import Generated
from stress_stack.backends.python.locking.recipes import PYTHON
from stress_stack.backends.python.locking.wheel import Wheel
from stress_stack.domain.files import Files, Layout, is_under
from stress_stack.sandbox.process import TREE
from stress_stack.store.trees import Edit, Entry, Mode, Tree

_PATHS = "site/project.pth"
_ENTRY_POINT = re.compile(r"(\w[\w.+-]*)\s*=\s*([\w.]+)\s*:\s*([\w.]+)\s*(\[.*\])?")
_NAMESPACE = re.compile(rb"extend_path|declare_namespace")
_CONSOLE_SCRIPT = """\
#!{python}
import sys

from {module} import {first}

if __name__ == "__main__":
    sys.exit({function}())
"""


def project_layer(wheel: Wheel | None, tree: Tree, layout: Layout, version: str) -> Tree:
    # The empty sitecustomize comes first on the path, so that a tree can't supply one.
    content: dict[str, Edit] = {_PATHS: _paths(layout), "site/sitecustomize.py": b""}
    folder, info = _built_info(wheel) if wheel else _declared_info(tree, layout, version)
    if info:
        tops = sorted({module.partition("/")[0] for module in own_modules(tree, layout)})
        info |= {"INSTALLER": b"stress-stack\n", "top_level.txt": _lines(tops)}
        info["RECORD"] = _lines(f"{folder}/{name},," for name in sorted([*info, "RECORD"]))
        content |= {f"site/{folder}/{name}": text for name, text in info.items()}
    programs = dict(_console_scripts(info.get("entry_points.txt", b"").decode(errors="replace")))
    if wheel:
        generated = Generated(wheel, tree, layout)
        content |= {f"tree/{path}": text for path, text in generated.files().items()}
        programs |= dict(_plain_scripts(wheel, tree, generated))
    for name, text in programs.items():
        content[f"bin/{name}"] = Entry(Mode.EXECUTABLE, tree.objects.put(text))
    return Tree.of(tree.objects, content)


def fit_layer(layer: Tree, layout: Layout) -> Tree:
    old = [line.removeprefix(TREE).strip("/") for line in layer[_PATHS].decode().splitlines()]
    edits: dict[str, Edit] = {_PATHS: _paths(layout)}
    arrivals: dict[str, Edit] = {}
    for path, entry in layer.folder("tree").entries.items():
        root = max((root for root in old if not root or is_under(path, (root,))), key=len)
        if root not in layout.import_roots:
            edits[f"tree/{path}"] = None
            inner = path.removeprefix(root).lstrip("/")
            arrivals[f"tree/{join(layout.import_roots[0], inner)}"] = entry
    return layer.edit(edits | arrivals)


def own_modules(tree: Files, layout: Layout) -> set[str]:
    """The project's top modules and packages as paths, from inside any shared namespace."""
    found = set()
    for path in tree:
        roots = [root for root in layout.import_roots if not root or is_under(path, (root,))]
        if not layout.is_own_code(path) or not roots:
            continue
        root = max(roots, key=len)
        parts = path.removeprefix(root).lstrip("/").removesuffix(".py").split("/")
        for depth in range(1, len(parts) + 1):
            module = "/".join(parts[:depth])
            marker = join(root, module, "__init__.py")
            if depth == len(parts) or (marker in tree and not _NAMESPACE.search(tree[marker])):
                if all(part.isidentifier() and part[:2] != "__" for part in parts[:depth]):
                    found.add(module)
                break
    return found


def _paths(layout: Layout) -> bytes:
    return _lines(join(TREE, root) for root in layout.import_roots)


def _lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _built_info(wheel: Wheel) -> tuple[str, dict[str, bytes]]:
    # The description is the README, which may tell of a change that a task is yet to make.
    headers = (f"{key}: {value}" for key, value in wheel.metadata.items() if key != "Description")
    info = {"METADATA": _lines(headers)}
    if entry_points := wheel.files.get(f"{wheel.info}/entry_points.txt"):
        info["entry_points.txt"] = entry_points
    return wheel.info, info


def _declared_info(tree: Tree, layout: Layout, version: str) -> tuple[str, dict[str, bytes]]:
    """As much as can be told without a build."""
    documents = Documents(tree, layout.root)
    name, project = documents.name[0], table(documents.pyproject, "project")
    if not name:
        return "", {}
    stated = string(project, "version") or string(documents.setup_py, "version")
    version = stated if re.fullmatch(r"\d[\w.]*", stated) else version
    info = {"METADATA": _lines(["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"])}
    groups = {**table(project, "entry-points"), "console_scripts": table(project, "scripts")}
    lines = []
    for group, entries in groups.items():
        if table(entries):
            lines += [f"[{group}]", *(f"{key} = {string(entries, key)}" for key in table(entries))]
    if lines:
        info["entry_points.txt"] = _lines(lines)
    return f"{re.sub(r'[-.]', '_', name)}-{version}.dist-info", info


def _console_scripts(entry_points: str) -> Iterator[tuple[str, bytes]]:
    section = ""
    for line in map(str.strip, entry_points.splitlines()):
        section = line if line.startswith("[") else section
        entry = _ENTRY_POINT.fullmatch(line)
        if entry and section in ("[console_scripts]", "[gui_scripts]"):
            name, module, function, _ = entry.groups()
            first = function.partition(".")[0]
            text = _CONSOLE_SCRIPT.format(
                python=PYTHON, module=module, first=first, function=function
            )
            yield name, text.encode()


def _plain_scripts(wheel: Wheel, tree: Tree, generated: Generated) -> Iterator[tuple[str, bytes]]:
    """A script that the wheel copied from the tree is run from the tree."""
    for path, content in wheel.files.items():
        if not re.fullmatch(r"[^/]+\.data/scripts/[^/]+", path):
            continue
        name, (first_line, _, body) = basename(path), content.partition(b"\n")
        originals = (
            original
            for original in tree
            if basename(original) == name and tree[original].partition(b"\n")[2] == body
        )
        if original := next(originals, None):
            words = first_line[2:].decode(errors="replace").split() if content[:2] == b"#!" else []
            program = [PYTHON] if b"python" in first_line else words or ["sh"]
            yield (
                name,
                _lines(["#!/bin/sh", f'exec {shlex.join([*program, f"{TREE}/{original}"])} "$@"']),
            )
        elif not generated.is_derived(path, content):
            yield name, re.sub(rb"\A#!pythonw?\b", f"#!{PYTHON}".encode(), content)
