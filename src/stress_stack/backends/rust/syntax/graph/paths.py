"""What a Rust path names, and the functions that a type has."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from tree_sitter import Node

from stress_stack.backends.rust.syntax.graph.modules import Module, Modules, Use, segments
from stress_stack.syntax.linking import (
    COMPUTED,
    MISSING,
    OUTSIDE,
    Item,
    Resolver,
    Unknown,
    member_of_unknown,
    only,
    settled,
)
from stress_stack.syntax.tree import enclosing, parts
from stress_stack.syntax.units import Unit

type Named = Item | Module | Unknown

_VALUES = ("function_item", "const_item", "static_item")


class Paths(Resolver):
    """A module and a function may share a name, so each question says which sort it wants."""

    def __init__(self, modules: Modules, units: Iterable[Unit]) -> None:
        super().__init__()
        self._modules = modules
        self._units = units
        self._members = cache(_members)

    def named(self, unit: Unit, path: Node | None, is_value: bool = False) -> Named:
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

    def self_type(self, unit: Unit, inside: Node) -> Named:
        owner = enclosing(inside, ("impl_item", "trait_item", "struct_item", "enum_item"))
        if owner is None:
            return COMPUTED
        return (
            self.implementer(Item(unit, owner)) if owner.type == "impl_item" else Item(unit, owner)
        )

    @settled
    def implementer(self, block: Item) -> Named:
        written = block.part("type")
        while written is not None and written.type == "reference_type":
            written = written.child_by_field_name("type")
        return self.unaliased(self.named(block.unit, written))

    @settled
    def unaliased(self, found: Named) -> Named:
        if isinstance(found, Item) and found.kind == "type_item":
            return self.unaliased(self.named(found.unit, found.part("type")))
        return found

    @settled
    def follow(self, scope: Module, names: tuple[str, ...], is_value: bool) -> Named:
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
            and isinstance(old := self._inside(modules[-1], first, False), Module)
        ):
            found = old  # before the 2018 edition, a `use` began at the crate's root
        return self._below(found, rest, is_value)

    @settled
    def function(self, owner: Item, name: str) -> Item | Unknown:
        """The type's own comes first, then one of a trait's, then a trait's default."""
        if owner.kind == "trait_item":
            return only(self._members(owner).get(name, ()), OUTSIDE)
        blocks = self._blocks.get(owner, [])
        own = [
            each for b in blocks if not b.part("trait") for each in self._members(b).get(name, ())
        ]
        given = [each for b in blocks for each in self._members(b).get(name, ())]
        traits = (self.named(b.unit, b.part("trait")) for b in blocks)
        usual = (
            each for t in traits if isinstance(t, Item) for each in self._members(t).get(name, ())
        )
        return only(own or given or usual, OUTSIDE)

    @cached_property
    def _blocks(self) -> dict[Named, list[Item]]:
        blocks = defaultdict(list)
        for unit in self._units:
            for block in (Item(unit, node) for node in unit.nodes("impl_item")):
                blocks[self.implementer(block)].append(block)
        return blocks

    def _crate(self, name: str) -> Module | Unknown:
        return only(self._modules.crates.get(name, ()), OUTSIDE)

    def _below(self, found: Named, names: tuple[str, ...], is_value: bool) -> Named:
        for place, name in enumerate(names, 1):
            wants_value = is_value and place == len(names)
            found = self.unaliased(found)
            if isinstance(found, Unknown):
                return member_of_unknown(found)
            if isinstance(found, Module) and name == "super":
                found = next(
                    (m for m in found.lineage() if m is not found and not m.is_block), MISSING
                )
            elif isinstance(found, Module):
                found = self._inside(found, name, wants_value)
            elif found.kind == "enum_item" and name in self._members(found):
                found = self._members(found)[name][0]
            else:
                found = self.function(found, name) if wants_value else COMPUTED
        return found

    @settled
    def _inside(self, module: Module, name: str, is_value: bool) -> Named:
        """What it declares or names comes before what its globs bring."""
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
                if isinstance(glob, Use) and (is_public or each in family)
                if glob.path[:1] != (name,)
            ]
            level = [m for m in dict.fromkeys(globbed) if isinstance(m, Module) and m not in seen]
            seen.update(level)
        return MISSING

    def _meaning(self, module: Module, entry: Item | Module | Use, is_value: bool) -> Named:
        if isinstance(entry, Use):
            return self.follow(module, entry.path, is_value)
        kind = entry.kind if isinstance(entry, Item) else ""
        return entry if kind == "struct_item" or (kind in _VALUES) == is_value else MISSING


def _members(holder: Item) -> dict[str, list[Item]]:
    """The functions of an `impl` or a trait, or the variants of an enum."""
    found: dict[str, list[Item]] = {}
    for node in parts(holder.part("body")):
        if node.type.startswith(("function", "enum_variant")):
            name = holder.unit.parsed.field(node, "name")
            found.setdefault(name, []).append(Item(holder.unit, node))
    return found
