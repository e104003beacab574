"""Every declaration outside a function, under its full name, and the look-up of names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.cpp.syntax import reading
from stress_stack.backends.cpp.syntax.graph.includes import Includes
from stress_stack.syntax.linking import Item, remembered
from stress_stack.syntax.tree import parts
from stress_stack.syntax.units import Spans, Unit

type Name = tuple[str, ...]

_VARIABLES = ("declaration", "field_declaration", "type_definition")


@dataclass(frozen=True, eq=False)
class Entry:
    """A class, an alias, a variable, or a function or its prototype."""

    item: Item
    sort: str
    name: Name
    public: bool
    start: int

    @property
    def scope(self) -> Name:
        return self.name[:-1]


class Names:
    def __init__(self, units: Iterable[Unit], includes: Includes) -> None:
        self._includes = includes
        self.entries: dict[Name, list[Entry]] = defaultdict(list)
        self.of: dict[Unit, list[Entry]] = {}
        self.macros: dict[str, list[Unit]] = defaultdict(list)
        self._spaces: dict[Unit, Spans[Name]] = {}
        self._scopes: dict[Unit, Spans[Name]] = {}
        declared = {unit: list(reading.declarations(unit.parsed)) for unit in units}
        for unit, every in declared.items():
            self._spaces[unit] = _namespaces(unit)
            self.of[unit] = [e for each in every for e in self._types(unit, each)]
            self._add(self.of[unit])
            for macro in unit.nodes("preproc_function_def", "preproc_def"):
                self.macros[unit.parsed.field(macro, "name")].append(unit)
        for unit, every in declared.items():
            self.of[unit] += (rest := [e for each in every for e in self._others(unit, each)])
            self._add(rest)
            inner = (e for e in self.of[unit] if e.sort in ("class", "function"))
            self._scopes[unit] = Spans((*e.item.node.byte_range, self._inside(e)) for e in inner)

    def scope(self, unit: Unit, node: Node) -> Name:
        """The class or the namespace that code here is in."""
        return self._scopes[unit].at(node.start_byte) or self._space(unit, node)

    def sees(self, unit: Unit, other: Unit) -> bool:
        return self._includes.sees(unit, other)

    @remembered
    def visible(self, unit: Unit, name: Name) -> list[Entry]:
        """A header may lean on what was included before it."""
        every = self.entries.get(name, [])
        found = [each for each in every if self.sees(unit, each.item.unit)]
        if not found and unit.path.endswith(reading.HEADERS):
            return [each for each in every if each.item.unit.path.endswith(reading.HEADERS)]
        return found

    @remembered
    def opened(self, unit: Unit) -> tuple[list[Name], dict[str, Name]]:
        """The namespaces that it uses, and the names that it takes from others."""
        spaces: list[Name] = []
        names: dict[str, Name] = {}
        for node in unit.nodes("using_declaration", "namespace_alias_definition"):
            name = split(unit.parsed.text(parts(node)[-1])) if parts(node) else ()
            if re.match(r"using\s+namespace\b", unit.parsed.text(node)):
                around = self._space(unit, node)
                spaces += [(*around[:depth], *name) for depth in range(len(around) + 1)]
            elif name:
                names[unit.parsed.field(node, "name") or name[-1]] = name
        return list(dict.fromkeys(spaces)), names

    def _add(self, entries: list[Entry]) -> None:
        for each in entries:
            self.entries[each.name].append(each)

    def _space(self, unit: Unit, node: Node) -> Name:
        return self._spaces[unit].at(node.start_byte) or ()

    def _entry(self, unit: Unit, each: reading.Declared, node: Node, sort: str, name: str) -> Entry:
        own = (*split(".".join(each.owners)), *split(name))
        space = self._space(unit, node)
        if len(own) > 1 and not each.owners:
            # `Cart::total` may be written outside the namespace of `Cart`.
            around = [space[:depth] for depth in range(len(space), -1, -1)] + self.opened(unit)[0]
            space = next((s for s in around if (*s, *own[:-1]) in self.entries), space)
        start = reading.opening(unit.parsed, each.outer)
        is_friend = each.outer.type == "friend_declaration"
        full = (*space, *(own[-1:] if is_friend else own))
        return Entry(Item(unit, node), sort, full, each.public or is_friend, start)

    def _types(self, unit: Unit, each: reading.Declared) -> Iterator[Entry]:
        if record := reading.record_of(each.node):
            name = reading.record_name(unit.parsed, each.node)
            yield self._entry(unit, each, record, "class", name)
        elif each.node.type == "alias_declaration":
            yield self._entry(unit, each, each.node, "alias", unit.parsed.field(each.node, "name"))

    def _others(self, unit: Unit, each: reading.Declared) -> Iterator[Entry]:
        node, parsed = each.node, unit.parsed
        if reading.call_part(node) and node.type != "type_definition":
            yield self._entry(unit, each, node, "function", reading.function_name(parsed, node))
        elif node.type in _VARIABLES:
            sort = "alias" if node.type == "type_definition" else "variable"
            for declarator in node.children_by_field_name("declarator"):
                name = parsed.text([declarator, *reading.declarators(declarator)][-1])
                yield self._entry(unit, each, node, sort, name)

    def _inside(self, entry: Entry) -> Name:
        """The body of `TEST_F(Fixture, Name)` is in a class derived from the fixture."""
        if entry.sort == "class":
            return entry.name
        given = reading.parameters(entry.item.node)
        if given and re.fullmatch(r"\w*TEST_[FP]|TYPED_TEST|TEST_CASE_METHOD", entry.name[-1]):
            return (*entry.scope, *split(entry.item.unit.parsed.text(given[0])))
        return entry.scope


def split(written: str) -> Name:
    return tuple(filter(None, reading.dotted(written).split(".")))


def _namespaces(unit: Unit) -> Spans[Name]:
    stack: list[tuple[int, int, Name]] = []
    spans = []
    for node in sorted(unit.nodes("namespace_definition"), key=lambda node: node.start_byte):
        while stack and stack[-1][1] <= node.start_byte:
            stack.pop()
        is_inline = node.children[0].type == "inline"
        own = () if is_inline else split(unit.parsed.field(node, "name"))
        stack.append((*node.byte_range, (*(stack[-1][2] if stack else ()), *own)))
        spans.append(stack[-1])
    return Spans(spans)
