"""What a Go expression stands for, as far as declarations tell."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.go.syntax.graph.packages import Package, Packages
from stress_stack.syntax.linking import (
    BUILTIN,
    COMPUTED,
    MISSING,
    RECEIVER,
    Item,
    Resolver,
    Unknown,
    member_of_unknown,
    only,
    settled,
)
from stress_stack.syntax.tree import child, parts
from stress_stack.syntax.units import Unit

FUNCTIONS = ("function_declaration", "method_declaration", "func_literal")
_WRAPPED = {
    "generic_type": "type",
    "type_instantiation_expression": "type",
    "unary_expression": "operand",
    "slice_expression": "operand",
}
_BARE = ("pointer_type", "parenthesized_type", "parenthesized_expression", "type_elem")
_OF_TYPE = ("composite_literal", "type_assertion_expression", "type_conversion_expression")


@dataclass(frozen=True)
class Instance:
    """A value of a type, or a pointer to one. The type is a declaration or a literal."""

    of: Item


type Value = Item | Instance | Package | Unknown


class Values(Resolver):
    def __init__(self, packages: Packages) -> None:
        super().__init__()
        self._packages = packages

    @settled
    def of(self, unit: Unit, node: Node | None) -> Value:
        if node is None:
            return COMPUTED
        kind, part = node.type, node.child_by_field_name
        if kind in ("identifier", "type_identifier", "package_identifier"):
            return self._named(unit, node)
        if kind in ("selector_expression", "qualified_type"):
            owner = self.of(unit, part("operand") or part("package"))
            return self._member(unit, owner, unit.parsed.text(part("field") or part("name")))
        if kind == "unary_expression" and child(node, "<-"):
            return self._element(self.of(unit, part("operand")), 1)
        if kind in _WRAPPED or kind in _BARE:
            return self.of(unit, part(_WRAPPED[kind]) if kind in _WRAPPED else _nth(parts(node), 0))
        if kind in _OF_TYPE:
            # `f[T](x)` reads like a conversion.
            return self._result(self.of(unit, part("type")), 0)
        if kind == "call_expression":
            return self._returned(unit, node, 0)
        if kind == "index_expression":
            operand = self.of(unit, part("operand"))
            return operand if isinstance(operand, Item) else self._element(operand, 1)
        return Item(unit, node) if kind.endswith("_type") or kind == "func_literal" else COMPUTED

    def embedded(self, literal: Item) -> Iterator[Node]:
        """The types that a struct or an interface embeds."""
        for each in parts(child(literal.node, "field_declaration_list") or literal.node):
            if each.type == "type_elem" and len(parts(each)) == 1:
                yield each
            elif each.type == "field_declaration" and not each.child_by_field_name("name"):
                yield from each.children_by_field_name("type")

    def _named(self, unit: Unit, name: Node) -> Value:
        local = unit.local(name)
        found = Item(unit, local) if local else self._packages.find(unit, unit.parsed.text(name))
        return self._declared(found)

    @settled
    def _declared(self, found: Value) -> Value:
        if not isinstance(found, Item) or not found.kind.endswith("identifier"):
            return self._aliased(found)
        unit, name, outer = found.unit, found.node, found.node.parent
        if outer is None or outer.type == "type_parameter_declaration":
            return COMPUTED
        if outer.type.startswith("type_"):
            return self._aliased(Item(unit, outer))
        if written := outer.child_by_field_name("type"):
            is_many = outer.type.startswith("variadic")
            return Instance(Item(unit, outer)) if is_many else self._instance(unit, written)
        names = outer.children_by_field_name("name") or parts(outer)
        place, given = names.index(name), outer.child_by_field_name("value")
        if outer.type == "expression_list" and outer.parent:
            given = outer.parent.child_by_field_name("right")
            if outer.parent.type == "range_clause":
                return self._element(self.of(unit, given), place)
        values = parts(given) if given and given.type == "expression_list" else []
        if len(values) == 1 and values[0].type == "call_expression":
            return self._returned(unit, values[0], place)
        value = self.of(unit, _nth(values, place))
        # A variable that holds a function may be given another.
        return COMPUTED if isinstance(value, Item) and value.kind != "func_literal" else value

    def _aliased(self, found: Value) -> Value:
        is_alias = isinstance(found, Item) and found.kind == "type_alias"
        return (
            self.of(found.unit, found.part("type"))
            if is_alias and isinstance(found, Item)
            else found
        )

    def _instance(self, unit: Unit, written: Node | None) -> Value:
        found = self.of(unit, written)
        return Instance(found) if isinstance(found, Item) else found

    @settled
    def _literal(self, named: Value) -> Value:
        """The struct, slice or other literal behind a type's name."""
        if isinstance(named, Item) and named.kind == "type_spec":
            return self._literal(self.of(named.unit, named.part("type")))
        return named

    def _element(self, value: Value, place: int) -> Value:
        """Place 0 is the key."""
        literal = self._literal(value.of) if isinstance(value, Instance) else None
        if not isinstance(literal, Item):
            return COMPUTED
        fields = (
            ("element", "value", "type") if place or literal.kind == "channel_type" else ("key",)
        )
        return self._instance(literal.unit, next(filter(None, map(literal.part, fields)), None))

    def _returned(self, unit: Unit, call: Node, place: int) -> Value:
        callee = self.of(unit, call.child_by_field_name("function"))
        if callee == BUILTIN:
            name = unit.parsed.field(call, "function")
            first = _nth(parts(call.child_by_field_name("arguments")), 0)
            if name in ("new", "make"):
                return self._instance(unit, first)
            return self.of(unit, first) if name == "append" else COMPUTED
        return self._result(callee, place)

    def _result(self, callee: Value, place: int) -> Value:
        if isinstance(callee, Instance):
            callee = self._literal(callee.of)
        elif isinstance(callee, Item) and callee.kind not in (*FUNCTIONS, "method_elem"):
            return Instance(callee)
        if not isinstance(callee, Item):
            return callee if isinstance(callee, Unknown) else COMPUTED
        result = callee.part("result")
        types = [result]
        if result is not None and result.type == "parameter_list":
            types = [
                each.child_by_field_name("type")
                for each in parts(result)
                for _ in range(len(each.children_by_field_name("name")) or 1)
            ]
        return self._instance(callee.unit, types[place] if place < len(types) else None)

    @settled
    def _member(self, asker: Unit, owner: Value, name: str) -> Value:
        """The shallowest field or method of that name."""
        if isinstance(owner, Package):
            return self._declared(owner.find(name, asker))
        if isinstance(owner, Unknown):
            return member_of_unknown(owner)
        level: list[Value] = [owner.of if isinstance(owner, Instance) else owner]
        seen: set[Value] = set()
        while level:
            seen.update(level)
            if found := [value for each in level for value in self._own(asker, each, name)]:
                return only(found)
            literals = [each for each in map(self._literal, level) if isinstance(each, Item)]
            below = (self.of(each.unit, n) for each in literals for n in self.embedded(each))
            level = [each for each in below if each not in seen]
        return RECEIVER if all(isinstance(each, Item) for each in seen) else MISSING

    def _own(self, asker: Unit, named: Value, name: str) -> Iterator[Value]:
        if isinstance(named, Item) and named.symbol:
            qualified = f"{named.unit.parsed.field(named.node, 'name')}.{name}"
            if (method := self._packages.of[named.unit].find(qualified, asker)) != MISSING:
                yield method
                return
        literal = self._literal(named)
        if not isinstance(literal, Item):
            return
        unit, text = literal.unit, literal.unit.parsed.text
        for each in parts(child(literal.node, "field_declaration_list") or literal.node):
            written = each.child_by_field_name("type")
            names = [text(n) for n in each.children_by_field_name("name")]
            if name in (names or [text(written).partition("[")[0].rpartition(".")[2]]):
                is_method = each.type == "method_elem"
                yield Item(unit, each) if is_method else self._instance(unit, written)


def _nth(nodes: list[Node], place: int) -> Node | None:
    return nodes[place] if place < len(nodes) else None
