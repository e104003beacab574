"""The project layer: what installing the project would add to its tree, and none of its source."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from posixpath import basename, dirname

from stress_stack.backends.config_files import join, string, table
from stress_stack.backends.python.detection.facts import PythonFact
from stress_stack.backends.python.lock.recipes import PYTHON
from stress_stack.backends.python.lock.wheel import Package, Wheel
from stress_stack.backends.python.project_files import ProjectFiles
from stress_stack.backends.recipes import line_list
from stress_stack.domain.files import Files, Layout, Role, is_under
from stress_stack.sandbox.process import TREE
from stress_stack.store.objects import digest_of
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
_TRANSLATORS = (b"__pyx_", b"__mypyc", b"CPyDef_", b"Nuitka")
_DISTINCTIVE_LENGTH = 20


def project_layer(packages: Sequence[Package], tree: Tree, layout: Layout, version: str) -> Tree:
    # The empty sitecustomize comes first on the path, so that a tree can't supply one.
    content: dict[str, Edit] = {_PATHS: _paths(layout), "site/sitecustomize.py": b""}
    for package in packages:
        content |= _installed(package.build.wheel, tree, package.layout, version)
        pins = "build" if package is packages[0] else join("build", package.project.name)
        content |= {f"{pins}/{path}": text for path, text in package.build.locks.items()}
    for prepared in packages[0].project.values(PythonFact.PREPARED_FILE):
        path, _, original = prepared.partition("=")
        content[f"tree/{path}"] = tree[original] if original else b""
    return Tree.of(tree.objects, content)


def installed_modules(package: Package, tree: Tree) -> set[str]:
    """Its top modules that an installed copy would have too."""
    modules, wheel = own_modules(tree, package.layout), package.build.wheel
    if not wheel:
        return modules
    shipped = {path.removesuffix(".py") for path in wheel.files}
    return {name for name in modules if {name, f"{name}/__init__"} & shipped}


def _installed(wheel: Wheel | None, tree: Tree, layout: Layout, version: str) -> dict[str, Edit]:
    content: dict[str, Edit] = {}
    folder, info = _built_info(wheel) if wheel else _declared_info(tree, layout, version)
    if info:
        tops = sorted({module.partition("/")[0] for module in own_modules(tree, layout)})
        info |= {"INSTALLER": b"stress-stack\n", "top_level.txt": line_list(tops)}
        info["RECORD"] = line_list(f"{folder}/{name},," for name in sorted([*info, "RECORD"]))
        content |= {f"site/{folder}/{name}": text for name, text in info.items()}
    programs = dict(_console_scripts(info.get("entry_points.txt", b"").decode(errors="replace")))
    if wheel:
        generated = _BuildOutputs(wheel, tree, layout)
        content |= {f"tree/{path}": text for path, text in generated.files().items()}
        programs |= dict(_plain_scripts(wheel, tree, generated))
    for name, text in programs.items():
        content[f"bin/{name}"] = Entry(Mode.EXECUTABLE, tree.objects.put(text))
    return content


def fit_layer(layer: Tree, layout: Layout) -> Tree:
    """Move the layer's files, and its import path, to the import roots of this layout."""
    old = [line.removeprefix(TREE).strip("/") for line in layer[_PATHS].decode().splitlines()]
    edits: dict[str, Edit] = {_PATHS: _paths(layout)}
    arrivals: dict[str, Edit] = {}
    for path, entry in layer.folder("tree").entries.items():
        roots = [root for root in old if not root or is_under(path, (root,))]
        root = max(roots, key=len, default=None)
        if root is not None and root not in layout.import_roots:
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


class _BuildOutputs:
    """The files that the build added to the wheel, except those made from the project's Python."""

    def __init__(self, wheel: Wheel, tree: Tree, layout: Layout) -> None:
        self._wheel = wheel
        self._tree = tree
        self._layout = layout
        self._sources = [path for path in tree if layout.is_own_code(path)]

    def files(self) -> dict[str, bytes]:
        """The files, by their paths in the repository."""
        found = {}
        for name in self._wheel.files:
            if name.partition("/")[0].endswith((".dist-info", ".data")):
                continue
            if any(join(root, name) in self._tree.entries for root in self._layout.import_roots):
                continue
            path = join(self._root_of(name), name)
            if self._layout.role(path) is Role.RUNNER:
                continue
            if not self.is_derived(path, self._wheel.files[name]):
                found[path] = self._wheel.files[name]
        return found

    def is_derived(self, path: str, content: bytes) -> bool:
        """Whether it was made from the project's Python.

        Such a file would give the answer away, and be used in place of a solver's edit.
        """
        stem = join(dirname(path), basename(path).partition(".")[0])
        if "__mypyc" in path or f"{stem}.py" in self._tree:
            return True
        if b"\0" in content:
            return any(mark in content for mark in _TRANSLATORS) and any(
                basename(source).encode() + b"\0" in content
                for source in self._sources
                if basename(source) != "__init__.py"
            )
        if digest_of(content) in self._source_digests:
            return True
        lines = _distinctive_lines(content)
        shared = len(lines & self._source_lines)
        return shared > 10 or 2 * shared > len(lines)

    def _root_of(self, name: str) -> str:
        top = name.partition("/")[0]
        for root in self._layout.import_roots:
            if any(path.startswith(f"{join(root, top)}/") for path in self._tree):
                return root
        return self._layout.import_roots[0]

    @cached_property
    def _source_digests(self) -> set[str]:
        return {self._tree.entries[path].digest for path in self._sources if self._tree[path]}

    @cached_property
    def _source_lines(self) -> set[bytes]:
        return {line for path in self._sources for line in _distinctive_lines(self._tree[path])}


def _paths(layout: Layout) -> bytes:
    return line_list(join(TREE, root) for root in layout.import_roots)


def _built_info(wheel: Wheel) -> tuple[str, dict[str, bytes]]:
    # The description is the README, which may tell of a change that a task is yet to make.
    headers = (f"{key}: {value}" for key, value in wheel.metadata.items() if key != "Description")
    info = {"METADATA": line_list(headers)}
    if entry_points := wheel.files.get(f"{wheel.info}/entry_points.txt"):
        info["entry_points.txt"] = entry_points
    return wheel.info, info


def _declared_info(tree: Tree, layout: Layout, version: str) -> tuple[str, dict[str, bytes]]:
    """The .dist-info folder's name and files, as far as they can be told without a build."""
    config = ProjectFiles(tree, layout.root)
    name, project = config.name[0], table(config.pyproject, "project")
    if not name:
        return "", {}
    stated = string(project, "version") or string(config.setup_py, "version")
    version = stated if re.fullmatch(r"\d[\w.]*", stated) else version
    info = {
        "METADATA": line_list(["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"])
    }
    groups = {**table(project, "entry-points"), "console_scripts": table(project, "scripts")}
    lines = []
    for group, entries in groups.items():
        if table(entries):
            lines += [f"[{group}]", *(f"{key} = {string(entries, key)}" for key in table(entries))]
    if lines:
        info["entry_points.txt"] = line_list(lines)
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


def _plain_scripts(
    wheel: Wheel, tree: Tree, generated: _BuildOutputs
) -> Iterator[tuple[str, bytes]]:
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
                line_list(
                    ["#!/bin/sh", f'exec {shlex.join([*program, f"{TREE}/{original}"])} "$@"']
                ),
            )
        elif not generated.is_derived(path, content):
            yield name, re.sub(rb"\A#!pythonw?\b", f"#!{PYTHON}".encode(), content)


def _distinctive_lines(content: bytes) -> set[bytes]:
    """Cython quotes its source in C comments, so a leading star is ignored."""
    lines = (line.strip(b" \t*") for line in content.splitlines())
    return {
        line
        for line in lines
        if len(line) >= _DISTINCTIVE_LENGTH and not re.match(rb"#|from |import ", line)
    }
