"""The modules of a tree: which file an import means, and which names each offers."""

import posixpath
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.definitions import definitions
from stress_stack.backends.python.grammar.parser import parse
from stress_stack.backends.python.grammar.scopes import BindingKind, PythonImport, PythonScopes
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.syntax.definitions import Definition, distinct_definitions
from stress_stack.syntax.tree import Parsed, walk

SUFFIXES = (".py", ".pyi")


@dataclass(frozen=True)
class PythonModule:
    path: str
    """Its file; "" for a namespace package."""
    folders: tuple[str, ...] = ()
    """Where its submodules are."""


class PythonFile:
    """One file. Its scopes and definitions are read only when they are asked for."""

    def __init__(self, path: str, parsed: Parsed) -> None:
        self.path = path
        self.parsed = parsed

    @cached_property
    def scopes(self) -> PythonScopes:
        return PythonScopes(self.parsed)

    @cached_property
    def definitions(self) -> dict[int, Definition]:
        """By the id of their nodes, in source order."""
        return {
            definition.node.id: definition
            for definition in distinct_definitions(definitions, self.parsed)
        }

    @cached_property
    def stars(self) -> list[PythonImport]:
        found = (each for each, _ in self.scopes.imports if each.member == "*")
        return sorted(found, key=lambda star: -star.node.start_byte)

    @cached_property
    def export_lists(self) -> list[Node]:
        """Each expression that goes into `__all__`."""
        found = []
        for binding in self.scopes.top.bindings.get("__all__", ()):
            statement = binding.node.parent or binding.node
            found.append(statement.child_by_field_name("right") or statement)
        if found:
            for call, _ in self.scopes.calls:
                callee = nodes.dotted(self.parsed, call.child_by_field_name("function"))
                if callee in (["__all__", "append"], ["__all__", "extend"]):
                    found += nodes.arguments(call)
        return found

    @cached_property
    def listed(self) -> frozenset[str]:
        """The names in `__all__`."""
        inner = (node for each in self.export_lists for node in walk(each))
        strings = (nodes.string_value(self.parsed, node) for node in inner if node.type == "string")
        return frozenset(name for text in strings for name in text.replace(",", " ").split())

    @cached_property
    def _lists_all(self) -> bool:
        inner = (node for each in self.export_lists for node in walk(each))
        names = {self.parsed.text(node) for node in inner if node.type == "identifier"}
        return bool(self.export_lists) and names <= {"split"}

    def exports(self, name: str) -> bool:
        """Whether `import *` would take this name, if the module has it."""
        return name in self.listed or not (self._lists_all or name.startswith("_"))

    @cached_property
    def postpones_hints(self) -> bool:
        found = ((each.origin, each.member) for each, _ in self.scopes.imports)
        return ("__future__", "annotations") in found

    def binds(self, name: str) -> bool:
        return any(
            each.kind is not BindingKind.UPDATE for each in self.scopes.top.bindings.get(name, ())
        )


@lru_cache(maxsize=24)
def _read(path: str, source: bytes) -> PythonFile:
    """It is cached because one candidate after another needs the same few files."""
    return PythonFile(path, parse(source))


class PythonModules:
    def __init__(self, files: Files, layout: Layout, known: Iterable[PythonFile] = ()) -> None:
        """The files that are `known` have been parsed already."""
        self.files = files
        self.layout = layout
        paths = (path for path in files if path.endswith(SUFFIXES))
        self._folders = {folder for path in paths for folder in parent_folders(path)}
        self._units = {unit.path: unit for unit in known}
        self._found: dict[tuple[str, int, tuple[str, ...]], PythonModule | None] = {}
        self._star_names: dict[str, dict[str, PythonModule]] = {}

    def unit(self, path: str) -> PythonFile:
        if path not in self._units:
            self._units[path] = _read(path, self.files[path])
        return self._units[path]

    def find(self, importer: str, level: int, names: tuple[str, ...]) -> PythonModule | None:
        """The module that the file `importer` means by these dots and names, if it is here."""
        key = (importer, level, names)
        if key not in self._found:
            module = self._start(importer, level, names)
            for name in names if level else names[1:]:
                module = self.child(module, name) if module else None
            self._found[key] = module
        return self._found[key]

    def source_of(self, importer: str, imported: PythonImport) -> PythonModule | None:
        return self.find(importer, imported.level, imported.module)

    def child(self, package: PythonModule, name: str) -> PythonModule | None:
        return self._within(package.folders, name)

    def star_source(self, path: str, name: str) -> PythonModule | None:
        """The module that binds a name which reaches this file through `import *`."""
        return self._starred(path).get(name)

    def _starred(self, path: str) -> dict[str, PythonModule]:
        if path in self._star_names:
            return self._star_names[path]
        found = self._star_names[path] = {}
        pending = [(path, tuple[PythonFile, ...]())]
        seen = {path}
        while pending:
            importer, passed = pending.pop()
            for star in self.unit(importer).stars:
                module = self.source_of(importer, star)
                if module is None or not module.path or module.path in seen:
                    continue
                seen.add(module.path)
                unit = self.unit(module.path)
                submodules = (name for name in unit.listed if self.child(module, name))
                for name in (*unit.scopes.top.bindings, *submodules):
                    if unit.exports(name) and all(each.exports(name) for each in passed):
                        found.setdefault(name, module)
                pending.append((module.path, (*passed, unit)))
        return found

    def _start(self, importer: str, level: int, names: tuple[str, ...]) -> PythonModule | None:
        if level:
            above = parent_folders(importer)
            return self._package(above[level - 1]) if level <= len(above) else None
        if not names:
            return None
        roots = list(self.layout.import_roots)
        if self.layout.role(importer) is not Role.SOURCE:
            # A script or a test also imports from the folder that it is run from.
            roots += [top_folder(self.files, importer), self.layout.root]
        module = self._within(roots, names[0])
        is_shadowed = module is not None and not module.path and names[0] in sys.stdlib_module_names
        return None if is_shadowed else module

    def _package(self, folder: str) -> PythonModule:
        return PythonModule(self._file(posixpath.join(folder, "__init__")), (folder,))

    def _within(self, folders: Iterable[str], name: str) -> PythonModule | None:
        portions = []
        for folder in folders:
            stem = posixpath.join(folder, name)
            if (package := self._package(stem)).path:
                return package
            if path := self._file(stem):
                return PythonModule(path)
            if stem in self._folders:
                portions.append(stem)
        return PythonModule("", tuple(dict.fromkeys(portions))) if portions else None

    def _file(self, stem: str) -> str:
        return next((stem + suffix for suffix in SUFFIXES if stem + suffix in self.files), "")


def module_at(path: str) -> PythonModule:
    folder, name = posixpath.split(path)
    return PythonModule(path, (folder,) if name.startswith("__init__.") else ())


def parent_folders(path: str) -> Sequence[str]:
    """The folders above a file, from its own up to the root, whose path is empty."""
    names = path.split("/")
    return ["/".join(names[:count]) for count in reversed(range(len(names)))]


def top_folder(files: Files, path: str) -> str:
    """The nearest folder above a file that is not a package."""
    above = parent_folders(path)
    return next((folder for folder in above if f"{folder}/__init__.py" not in files), "")
