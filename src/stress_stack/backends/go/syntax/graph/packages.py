"""The packages of a tree, and what a file can name outside its functions."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tree_sitter import Node

from stress_stack.backends.go.syntax.reading import is_exported, receiver_type
from stress_stack.domain.files import Files
from stress_stack.syntax.linking import (
    BUILTIN,
    MISSING,
    OUTSIDE,
    Item,
    Unknown,
    only,
    text_of,
)
from stress_stack.syntax.tree import child, parts, walk
from stress_stack.syntax.units import Unit

_MODULE = re.compile(r'^\s*module\s+\(?\s*"?([^\s")]+)', re.MULTILINE)
_SPECS = ("type_spec", "type_alias", "var_spec", "const_spec")
_BUILTINS = re.compile(
    r"append|cap|clear|close|complex\d*|copy|delete|imag|len|make|max|min|new|panic|print|println"
    r"|real|recover|any|bool|byte|comparable|error|float\d+|u?int\d*|uintptr|rune|string"
)


@dataclass(eq=False)
class Package:
    name: str
    units: list[Unit] = field(default_factory=list)
    names: dict[str, list[Item]] = field(default_factory=lambda: defaultdict(list))
    """A method is under `Type.name`. A variable or a constant is its name's node."""

    def find(self, name: str, asker: Unit) -> Item | Unknown:
        """Namesakes are in files for different platforms, of which the asker's own is built."""
        found = self.names.get(name, [])
        if not _is_test(asker):
            found = [each for each in found if not _is_test(each.unit)]
        return only([each for each in found if each.unit is asker] or found)


class Packages:
    def __init__(self, units: Mapping[str, Unit], files: Files) -> None:
        self._folders: dict[str, dict[str, Package]] = defaultdict(dict)
        self._modules: dict[str, list[str]] = defaultdict(list)
        self._imported: dict[Unit, dict[str, list[Package | Unknown]]] = {}
        self.of: dict[Unit, Package] = {}
        for path in files:
            folder, name = posixpath.split(path)
            if name == "go.mod" and (found := _MODULE.search(text_of(files, path))):
                self._modules[found[1]].append(folder)
        for path, unit in units.items():
            clause = child(unit.parsed.root, "package_clause")
            name = unit.parsed.text(child(clause, "package_identifier"))
            package = self._folders[posixpath.dirname(path)].setdefault(name, Package(name))
            package.units.append(unit)
            self.of[unit] = package
            for name, node in _declared(unit):
                package.names[name].append(Item(unit, node))

    def imported(self, unit: Unit, spec: Node) -> Package | Unknown:
        path = _path(unit, spec)
        module = path
        while module and module not in self._modules:
            module = module.rpartition("/")[0]
        if not module:
            return OUTSIDE
        roots = self._modules[module]
        own = [root for root in roots if not root or unit.path.startswith(f"{root}/")]
        root = max(own, key=len) if own else only(roots)
        if isinstance(root, Unknown):
            return root
        packages = self._folders.get(f"{root}{path[len(module) :]}".strip("/"), {})
        return only(p for n, p in packages.items() if n != "main" and not n.endswith("_test"))

    def find(self, unit: Unit, name: str) -> Item | Package | Unknown:
        imports = self._imports(unit)
        if name in imports:
            return imports[name][0]
        dotted = imports.get(".", []) if is_exported(name) else []
        for package in (self.of[unit], *dotted):
            if isinstance(package, Package) and (found := package.find(name, unit)) != MISSING:
                return found
        return BUILTIN if _BUILTINS.fullmatch(name) else OUTSIDE if OUTSIDE in dotted else MISSING

    def _imports(self, unit: Unit) -> dict[str, list[Package | Unknown]]:
        if unit not in self._imported:
            names = self._imported[unit] = {}
            for spec in unit.nodes("import_spec"):
                package = self.imported(unit, spec)
                usual = re.sub(r"[/.]v\d+$", "", _path(unit, spec)).rpartition("/")[2]
                name = package.name if isinstance(package, Package) else usual.rpartition("-")[2]
                names.setdefault(unit.parsed.field(spec, "name") or name, []).append(package)
        return self._imported[unit]


def built_files(package: Package) -> list[Unit]:
    return [unit for unit in package.units if not _is_test(unit)]


def _is_test(unit: Unit) -> bool:
    return unit.path.endswith("_test.go")


def _path(unit: Unit, spec: Node) -> str:
    return unit.parsed.field(spec, "path").strip('"`')


def _declared(unit: Unit) -> Iterator[tuple[str, Node]]:
    parsed = unit.parsed
    for node in parts(parsed.root):
        if node.type == "function_declaration":
            yield parsed.field(node, "name"), node
        elif node.type == "method_declaration":
            yield f"{receiver_type(parsed, node)}.{parsed.field(node, 'name')}", node
        elif node.type.endswith("_declaration"):
            for spec in (each for each in walk(node, _SPECS) if each.type in _SPECS):
                for name in spec.children_by_field_name("name"):
                    yield parsed.text(name), spec if spec.type.startswith("type") else name
