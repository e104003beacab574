"""The tree of modules in each Rust crate, and what a path such as `crate::cart::Cart` names."""

import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

from tree_sitter import Node

from stress_stack.backends.rust.grammar import TYPES, attributes
from stress_stack.domain.files import Files
from stress_stack.domain.text import decode
from stress_stack.syntax.resolver import (
    COMPUTED,
    MISSING,
    OUTSIDE,
    Declaration,
    IndexedFile,
    Memoizing,
    Unknown,
    inferred,
    member_of_unknown,
    only,
)
from stress_stack.syntax.tree import Spans, child, enclosing, parts

DECLARATIONS = TYPES | {"function_item", "type_item", "const_item", "static_item", "mod_item"}
DECLARATIONS |= {"use_declaration", "extern_crate_declaration"}
_ROOT = re.compile(r"(?:^|/)(?:lib|main|build|(?:tests|examples|benches|bin)/(?!mod\.)[^/]+)\.rs$")
_PATH = re.compile(r'#\[\s*path\s*=\s*"([^"]+)"')


@dataclass(frozen=True)
class RustUse:
    path: tuple[str, ...]
    name: str
    """What it is called here; `*` for a glob."""
    node: Node


@dataclass(eq=False)
class ModuleScope:
    """A module, or a block that declares items."""

    unit: IndexedFile
    parent: "ModuleScope | None"
    folder: str
    """The folder that holds the files of its submodules."""
    is_block: bool = False
    names: dict[str, list[tuple["Declaration | ModuleScope | RustUse", bool]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """What each name may mean here, and whether that is `pub`."""

    def lineage(self) -> Iterator["ModuleScope"]:
        module: ModuleScope | None = self
        while module is not None:
            yield module
            module = module.parent


class RustModules:
    def __init__(self, units: Mapping[str, IndexedFile], files: Files) -> None:
        self._units = units
        self._files: dict[IndexedFile, ModuleScope] = {}
        self._spans: dict[IndexedFile, Spans[ModuleScope]] = {}
        self._by_folder: dict[str, ModuleScope] = {}
        self.uses: dict[IndexedFile, list[RustUse]] = defaultdict(list)
        self.declared: dict[IndexedFile, list[tuple[Node, IndexedFile | None]]] = defaultdict(list)
        """Each `mod name;`, with its file."""
        libraries = [(name, path) for name, path in _libraries(files) if path in units]
        roots = [path for _, path in libraries]
        rest = sorted(units, key=lambda path: (path.removesuffix("/mod.rs").count("/"), path))
        for path in (*roots, *filter(_ROOT.search, rest)):
            self._read(units[path], None, posixpath.dirname(path))
        for path in rest:
            self._adopt(units[path])
        self.crates: dict[str, list[ModuleScope]] = defaultdict(list)
        for name, path in libraries:
            self.crates[name].append(self._files[units[path]])

    def around(self, unit: IndexedFile, node: Node) -> ModuleScope:
        return self._spans[unit].at(node.start_byte) or self._files[unit]

    def _adopt(self, unit: IndexedFile) -> None:
        """Place a file that no `mod` names by its path, since a macro may declare it."""
        if unit not in self._files:
            folder = _folder(unit.path)
            above, name = posixpath.split(folder)
            parent = self._by_folder.get(above)
            module = self._read(unit, parent, folder)
            if parent is not None and name not in parent.names:
                parent.names[name].append((module, True))

    def _read(self, unit: IndexedFile, parent: ModuleScope | None, folder: str) -> ModuleScope:
        pending: list[ModuleScope] = []
        top = self._open(unit, parent, folder, pending)
        while pending:
            self._fill(pending.pop(), pending)
        return top

    def _open(
        self, unit: IndexedFile, parent: ModuleScope | None, folder: str, pending: list[ModuleScope]
    ) -> ModuleScope:
        if unit not in self._files:
            self._files[unit] = ModuleScope(unit, parent, folder)
            self._by_folder.setdefault(folder, self._files[unit])
            pending.append(self._files[unit])
        return self._files[unit]

    def _fill(self, top: ModuleScope, pending: list[ModuleScope]) -> None:
        unit = top.unit
        spans: list[tuple[int, int, ModuleScope]] = []
        stack = [(unit.parsed.root, top)]
        for node in sorted(unit.nodes(*DECLARATIONS), key=lambda node: node.start_byte):
            while len(stack) > 1 and stack[-1][0].end_byte <= node.start_byte:
                stack.pop()
            holder, (block, module) = node.parent, stack[-1]
            if holder is not None and holder != block:
                if holder.type != "block":
                    continue
                module = ModuleScope(unit, module, module.folder, is_block=True)
                stack.append((holder, module))
                spans.append((*holder.byte_range, module))
            name, is_public = (
                unit.parsed.field(node, "name"),
                bool(child(node, "visibility_modifier")),
            )
            meaning: Declaration | ModuleScope | None = Declaration(unit, node)
            if node.type in ("use_declaration", "extern_crate_declaration"):
                for use in _uses(unit, node.child_by_field_name("argument") or node, ()):
                    self.uses[unit].append(use)
                    module.names[use.name].append((use, is_public))
                continue
            if node.type == "mod_item" and (body := node.child_by_field_name("body")):
                meaning = ModuleScope(unit, module, posixpath.join(module.folder, name))
                stack.append((body, meaning))
                spans.append((*body.byte_range, meaning))
            elif node.type == "mod_item":
                meaning = self._outlined(module, node, module is top, pending)
            if meaning is not None:
                module.names[name].append((meaning, is_public))
        self._spans[unit] = Spans(spans)

    def _outlined(
        self, parent: ModuleScope, node: Node, is_top: bool, pending: list[ModuleScope]
    ) -> ModuleScope | None:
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


def segments(unit: IndexedFile, path: Node | None) -> tuple[str, ...]:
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


def _uses(unit: IndexedFile, tree: Node, above: tuple[str, ...]) -> Iterator[RustUse]:
    pending = [(tree, above)]
    while pending:
        node, above = pending.pop()
        part, alias = node.child_by_field_name, unit.parsed.field(node, "alias")
        if node.type in ("use_list", "scoped_use_list"):
            inner = (*above, *segments(unit, part("path")))
            pending += [(each, inner) for each in parts(part("list") or node)]
        elif node.type == "use_wildcard":
            yield RustUse((*above, *segments(unit, next(iter(parts(node)), None))), "*", node)
        elif node.type == "extern_crate_declaration":
            name = unit.parsed.field(node, "name")
            yield RustUse(("crate",) if name == "self" else ("", name), alias or name, node)
        elif path := (*above, *segments(unit, part("path") if alias else node)):
            path = path[:-1] if path[-1] == "self" and len(path) > 1 else path
            yield RustUse(path, alias or path[-1], node)


def _folder(path: str) -> str:
    return path.removesuffix(".rs").removesuffix("/mod")


def _libraries(files: Files) -> Iterator[tuple[str, str]]:
    """Each library's name in code, with its root file."""
    for path in sorted(path for path in files if posixpath.basename(path) == "Cargo.toml"):
        try:
            manifest = tomllib.loads(decode(files.get(path, b"")))
        except (tomllib.TOMLDecodeError, RecursionError):
            continue
        package, library = manifest.get("package"), manifest.get("lib", {})
        if isinstance(package, dict) and isinstance(library, dict):
            root = posixpath.join(posixpath.dirname(path), str(library.get("path", "src/lib.rs")))
            name = str(library.get("name", package.get("name")))
            yield name.replace("-", "_"), posixpath.normpath(root)


type Named = Declaration | ModuleScope | Unknown

_VALUES = ("function_item", "const_item", "static_item")


class RustPaths(Memoizing):
    """A module and a function may share a name, so each look-up says which of them it wants."""

    def __init__(self, modules: RustModules, units: Iterable[IndexedFile]) -> None:
        super().__init__()
        self._modules = modules
        self._units = units
        self._members = cache(_members)

    def named(self, unit: IndexedFile, path: Node | None, is_value: bool = False) -> Named:
        names = segments(unit, path)
        if path is None or not names:
            return COMPUTED
        if names[0] == "Self":
            return self._below(self.self_type(unit, path), names[1:], is_value)
        first = path
        while inner := first.child_by_field_name("path"):
            first = inner
        if (local := unit.local(first)) and local.type == "type_identifier":
            return COMPUTED
        return self.follow(self._modules.around(unit, path), names, is_value)

    def self_type(self, unit: IndexedFile, inside: Node) -> Named:
        owner = enclosing(inside, ("impl_item", "trait_item", "struct_item", "enum_item"))
        if owner is None:
            return COMPUTED
        return (
            self.implementer(Declaration(unit, owner))
            if owner.type == "impl_item"
            else Declaration(unit, owner)
        )

    @inferred
    def implementer(self, block: Declaration) -> Named:
        written = block.part("type")
        while written is not None and written.type == "reference_type":
            written = written.child_by_field_name("type")
        return self.unaliased(self.named(block.unit, written))

    @inferred
    def unaliased(self, found: Named) -> Named:
        if isinstance(found, Declaration) and found.kind == "type_item":
            return self.unaliased(self.named(found.unit, found.part("type")))
        return found

    @inferred
    def follow(self, scope: ModuleScope, names: tuple[str, ...], is_value: bool) -> Named:
        if not names:
            return MISSING
        first, rest = names[0], names[1:]
        modules = [each for each in scope.lineage() if not each.is_block]
        if first in ("crate", "self", "super"):
            start = modules[-1 if first == "crate" else 0]
            return self._below(start, names if first == "super" else rest, is_value)
        if not first and rest:
            return self._below(self._crate(rest[0]), rest[1:], is_value)
        for each in scope.lineage():
            # `use name;` brings in a crate, not itself.
            if (found := self._inside(each, first, is_value and not rest)) not in (
                MISSING,
                COMPUTED,
            ):
                return self._below(found, rest, is_value)
            if not each.is_block:
                break
        found = self._crate(first) if rest or not is_value else OUTSIDE
        if (
            found == OUTSIDE
            and rest
            and isinstance(old := self._inside(modules[-1], first, False), ModuleScope)
        ):
            found = old  # before the 2018 edition, a `use` began at the crate's root
        return self._below(found, rest, is_value)

    @inferred
    def function(self, owner: Declaration, name: str) -> Declaration | Unknown:
        """A type's function of this name: its own, or else from a trait's `impl` or default."""
        if owner.kind == "trait_item":
            return only(self._members(owner).get(name, ()), OUTSIDE)
        blocks = self._blocks.get(owner, [])
        own = [
            each for b in blocks if not b.part("trait") for each in self._members(b).get(name, ())
        ]
        given = [each for b in blocks for each in self._members(b).get(name, ())]
        traits = (self.named(b.unit, b.part("trait")) for b in blocks)
        usual = (
            each
            for t in traits
            if isinstance(t, Declaration)
            for each in self._members(t).get(name, ())
        )
        return only(own or given or usual, OUTSIDE)

    @cached_property
    def _blocks(self) -> dict[Named, list[Declaration]]:
        blocks = defaultdict(list)
        for unit in self._units:
            for block in (Declaration(unit, node) for node in unit.nodes("impl_item")):
                blocks[self.implementer(block)].append(block)
        return blocks

    def _crate(self, name: str) -> ModuleScope | Unknown:
        return only(self._modules.crates.get(name, ()), OUTSIDE)

    def _below(self, found: Named, names: tuple[str, ...], is_value: bool) -> Named:
        for place, name in enumerate(names, 1):
            wants_value = is_value and place == len(names)
            found = self.unaliased(found)
            if isinstance(found, Unknown):
                return member_of_unknown(found)
            if isinstance(found, ModuleScope) and name == "super":
                found = next(
                    (m for m in found.lineage() if m is not found and not m.is_block), MISSING
                )
            elif isinstance(found, ModuleScope):
                found = self._inside(found, name, wants_value)
            elif found.kind == "enum_item" and name in self._members(found):
                found = self._members(found)[name][0]
            else:
                found = self.function(found, name) if wants_value else COMPUTED
        return found

    @inferred
    def _inside(self, module: ModuleScope, name: str, is_value: bool) -> Named:
        """A name in a module. What it declares or imports by name hides what its globs bring."""
        level, seen, family = [module], {module}, set(module.lineage())
        while level:
            found = [
                meaning
                for each in level
                for entry, is_public in each.names.get(name, ())
                if is_public or each in family
                if (meaning := self._meaning(each, entry, is_value)) != MISSING
            ]
            if found:
                return only([each for each in found if not isinstance(each, Unknown)] or found)
            globbed = [
                self.follow(each, glob.path, False)
                for each in level
                for glob, is_public in each.names.get("*", ())
                if isinstance(glob, RustUse) and (is_public or each in family)
                if glob.path[:1] != (name,)
            ]
            level = [
                m for m in dict.fromkeys(globbed) if isinstance(m, ModuleScope) and m not in seen
            ]
            seen.update(level)
        return MISSING

    def _meaning(
        self, module: ModuleScope, entry: Declaration | ModuleScope | RustUse, is_value: bool
    ) -> Named:
        if isinstance(entry, RustUse):
            return self.follow(module, entry.path, is_value)
        kind = entry.kind if isinstance(entry, Declaration) else ""
        return entry if kind == "struct_item" or (kind in _VALUES) == is_value else MISSING


def _members(holder: Declaration) -> dict[str, list[Declaration]]:
    """The functions of an `impl` or a trait, or the variants of an enum."""
    found: dict[str, list[Declaration]] = {}
    for node in parts(holder.part("body")):
        if node.type.startswith(("function", "enum_variant")):
            name = holder.unit.parsed.field(node, "name")
            found.setdefault(name, []).append(Declaration(holder.unit, node))
    return found
