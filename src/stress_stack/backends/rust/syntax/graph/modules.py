"""The tree of modules in each crate, and the names that each declares or brings in."""

import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tree_sitter import Node

from stress_stack.backends.rust.syntax.reading import TYPES, attributes
from stress_stack.domain.files import Files
from stress_stack.syntax.linking import Item, text_of
from stress_stack.syntax.tree import child, parts
from stress_stack.syntax.units import Spans, Unit

DECLARATIONS = TYPES | {"function_item", "type_item", "const_item", "static_item", "mod_item"}
DECLARATIONS |= {"use_declaration", "extern_crate_declaration"}
_ROOT = re.compile(r"(?:^|/)(?:lib|main|build|(?:tests|examples|benches|bin)/(?!mod\.)[^/]+)\.rs$")
_PATH = re.compile(r'#\[\s*path\s*=\s*"([^"]+)"')


@dataclass(frozen=True)
class Use:
    path: tuple[str, ...]
    name: str
    """What it is called here; `*` for a glob."""
    node: Node


@dataclass(eq=False)
class Module:
    """Or a block that declares items."""

    unit: Unit
    parent: "Module | None"
    folder: str
    """Where the files of its modules are."""
    is_block: bool = False
    names: dict[str, list[tuple["Item | Module | Use", bool]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """Each meaning, and whether it is `pub`."""

    def lineage(self) -> Iterator["Module"]:
        module: Module | None = self
        while module is not None:
            yield module
            module = module.parent


class Modules:
    def __init__(self, units: Mapping[str, Unit], files: Files) -> None:
        self._units = units
        self._files: dict[Unit, Module] = {}
        self._spans: dict[Unit, Spans[Module]] = {}
        self._by_folder: dict[str, Module] = {}
        self.uses: dict[Unit, list[Use]] = defaultdict(list)
        self.declared: dict[Unit, list[tuple[Node, Unit | None]]] = defaultdict(list)
        """Each `mod name;`, with its file."""
        libraries = [(name, path) for name, path in _libraries(files) if path in units]
        roots = [path for _, path in libraries]
        rest = sorted(units, key=lambda path: (path.removesuffix("/mod.rs").count("/"), path))
        for path in (*roots, *filter(_ROOT.search, rest)):
            self._read(units[path], None, posixpath.dirname(path))
        for path in rest:
            self._adopt(units[path])
        self.crates: dict[str, list[Module]] = defaultdict(list)
        for name, path in libraries:
            self.crates[name].append(self._files[units[path]])

    def around(self, unit: Unit, node: Node) -> Module:
        return self._spans[unit].at(node.start_byte) or self._files[unit]

    def _adopt(self, unit: Unit) -> None:
        """A macro may declare it, and then it is where its path says."""
        if unit not in self._files:
            folder = _folder(unit.path)
            above, name = posixpath.split(folder)
            parent = self._by_folder.get(above)
            module = self._read(unit, parent, folder)
            if parent is not None and name not in parent.names:
                parent.names[name].append((module, True))

    def _read(self, unit: Unit, parent: Module | None, folder: str) -> Module:
        pending: list[Module] = []
        top = self._open(unit, parent, folder, pending)
        while pending:
            self._fill(pending.pop(), pending)
        return top

    def _open(
        self, unit: Unit, parent: Module | None, folder: str, pending: list[Module]
    ) -> Module:
        if unit not in self._files:
            self._files[unit] = Module(unit, parent, folder)
            self._by_folder.setdefault(folder, self._files[unit])
            pending.append(self._files[unit])
        return self._files[unit]

    def _fill(self, top: Module, pending: list[Module]) -> None:
        unit = top.unit
        spans: list[tuple[int, int, Module]] = []
        stack = [(unit.parsed.root, top)]
        for node in sorted(unit.nodes(*DECLARATIONS), key=lambda node: node.start_byte):
            while len(stack) > 1 and stack[-1][0].end_byte <= node.start_byte:
                stack.pop()
            holder, (block, module) = node.parent, stack[-1]
            if holder is not None and holder != block:
                if holder.type != "block":
                    continue
                module = Module(unit, module, module.folder, is_block=True)
                stack.append((holder, module))
                spans.append((*holder.byte_range, module))
            name, is_public = (
                unit.parsed.field(node, "name"),
                bool(child(node, "visibility_modifier")),
            )
            meaning: Item | Module | None = Item(unit, node)
            if node.type in ("use_declaration", "extern_crate_declaration"):
                for use in _uses(unit, node.child_by_field_name("argument") or node, ()):
                    self.uses[unit].append(use)
                    module.names[use.name].append((use, is_public))
                continue
            if node.type == "mod_item" and (body := node.child_by_field_name("body")):
                meaning = Module(unit, module, posixpath.join(module.folder, name))
                stack.append((body, meaning))
                spans.append((*body.byte_range, meaning))
            elif node.type == "mod_item":
                meaning = self._outlined(module, node, module is top, pending)
            if meaning is not None:
                module.names[name].append((meaning, is_public))
        self._spans[unit] = Spans(spans)

    def _outlined(
        self, parent: Module, node: Node, is_top: bool, pending: list[Module]
    ) -> Module | None:
        unit = parent.unit
        stem = posixpath.join(parent.folder, unit.parsed.field(node, "name").removeprefix("r#"))
        paths, folder = [f"{stem}.rs", f"{stem}/mod.rs"], stem
        if given := _PATH.search("".join(map(unit.parsed.text, attributes(node)))):
            base = posixpath.dirname(unit.path) if is_top else parent.folder
            paths = [posixpath.normpath(posixpath.join(base, given[1]))]
            folder = posixpath.dirname(paths[0])
        found = next((self._units[path] for path in paths if path in self._units), None)
        self.declared[unit].append((node, found))
        return self._open(found, parent, folder, pending) if found else None


def segments(unit: Unit, path: Node | None) -> tuple[str, ...]:
    """A path's names, without their type arguments. A leading `::` gives an empty one."""
    names = []
    while path is not None:
        if path.type.startswith("scoped_"):
            names.append(unit.parsed.field(path, "name"))
            path = path.child_by_field_name("path")
            names += [""] * (path is None)
        elif path.type.startswith("generic_"):
            path = path.child_by_field_name("type") or path.child_by_field_name("function")
        else:
            names.append(unit.parsed.text(path))
            break
    return tuple(reversed(names))


def _uses(unit: Unit, tree: Node, above: tuple[str, ...]) -> Iterator[Use]:
    pending = [(tree, above)]
    while pending:
        node, above = pending.pop()
        part, alias = node.child_by_field_name, unit.parsed.field(node, "alias")
        if node.type in ("use_list", "scoped_use_list"):
            inner = (*above, *segments(unit, part("path")))
            pending += [(each, inner) for each in parts(part("list") or node)]
        elif node.type == "use_wildcard":
            yield Use((*above, *segments(unit, next(iter(parts(node)), None))), "*", node)
        elif node.type == "extern_crate_declaration":
            name = unit.parsed.field(node, "name")
            yield Use(("crate",) if name == "self" else ("", name), alias or name, node)
        elif path := (*above, *segments(unit, part("path") if alias else node)):
            path = path[:-1] if path[-1] == "self" and len(path) > 1 else path
            yield Use(path, alias or path[-1], node)


def _folder(path: str) -> str:
    return path.removesuffix(".rs").removesuffix("/mod")


def _libraries(files: Files) -> Iterator[tuple[str, str]]:
    """Each library's name in code, with its root file."""
    for path in sorted(path for path in files if posixpath.basename(path) == "Cargo.toml"):
        try:
            manifest = tomllib.loads(text_of(files, path))
        except (tomllib.TOMLDecodeError, RecursionError):
            continue
        package, library = manifest.get("package"), manifest.get("lib", {})
        if isinstance(package, dict) and isinstance(library, dict):
            root = posixpath.join(posixpath.dirname(path), str(library.get("path", "src/lib.rs")))
            name = str(library.get("name", package.get("name")))
            yield name.replace("-", "_"), posixpath.normpath(root)
