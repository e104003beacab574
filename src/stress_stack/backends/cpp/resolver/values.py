"""What a name or an expression of C or C++ stands for, as far as declarations tell."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.cpp.resolver.names import CppEntity, CppNames, Name, Overloads, split
from stress_stack.syntax.resolver import (
    COMPUTED,
    MACRO,
    OUTSIDE,
    RECEIVER,
    IndexedFile,
    Memoizing,
    Unknown,
    inferred,
    member_of_unknown,
    only,
)
from stress_stack.syntax.tree import ancestors, child, parts

_NAMES = ("identifier", "qualified_identifier", "template_function")
_POINTERS = ("unique_ptr", "shared_ptr", "optional", "make_unique", "make_shared")
_BARE = ("parenthesized_expression", "pointer_expression")
_CASTS = ("static_cast", "dynamic_cast", "const_cast", "reinterpret_cast")


@dataclass(frozen=True)
class Pointer:
    """A smart pointer, which has methods of its own. A plain one counts as what it points to."""

    to: "Type"


type Type = CppEntity | Pointer | Unknown


class CppValues(Memoizing):
    def __init__(self, names: CppNames, overloads: Overloads) -> None:
        super().__init__()
        self._names = names
        self._overloads = overloads

    @inferred
    def callee(self, unit: IndexedFile, call: Node) -> CppEntity | Unknown:
        function = call.child_by_field_name("function")
        count = len(parts(call.child_by_field_name("arguments")))
        if function is not None and function.type == "field_expression":
            found = self._reached(unit, function)
        elif function is None or function.type not in _NAMES or unit.local(function):
            return COMPUTED
        else:
            written = unit.parsed.text(function)
            if any(self._names.sees(unit, each) for each in self._names.macros.get(written, ())):
                return MACRO
            scope = () if written.startswith("::") else self._names.scope(unit, call)
            found = self._find(unit, scope, split(written))
        if isinstance(found, Unknown):
            return found
        if functions := [each for each in found if each.sort == "function"]:
            return self._overloads.chosen(functions, count)
        made = self._class(found)
        return made if isinstance(made, CppEntity) else COMPUTED

    def constructor(self, unit: IndexedFile, made: CppEntity, count: int) -> CppEntity | Unknown:
        seen = self._names.visible(unit, (*made.name, made.name[-1]))
        return self._overloads.chosen([each for each in seen if each.sort == "function"], count)

    def bases(self, record: CppEntity) -> Iterator[tuple[Node, Type]]:
        for node in parts(child(record.item.node, "base_class_clause")):
            if node.type != "access_specifier":
                yield node, self.written(record.item.unit, node, record.scope)

    @inferred
    def written(self, unit: IndexedFile, node: Node | None, scope: Name | None = None) -> Type:
        """The class that a type names."""
        while node is not None and node.type in ("type_descriptor", "struct_specifier"):
            node = node.child_by_field_name("type") or node.child_by_field_name("name")
        if node is None or unit.local(node):
            return COMPUTED
        name = split(unit.parsed.text(node))
        scope = self._names.scope(unit, node) if scope is None else scope
        found = self._find(unit, scope, name, wants_type=True)
        if isinstance(found, Unknown) and name and name[-1] in _POINTERS:
            return Pointer(self.written(unit, _argument(node), scope))
        return found if isinstance(found, Unknown) else self._class(found)

    def _class(self, found: list[CppEntity]) -> Type:
        if classes := [each for each in found if each.sort == "class"]:
            return only(classes)
        return only((self._declared(each) for each in found if each.sort == "alias"), COMPUTED)

    def _declared(self, entry: CppEntity) -> Type:
        return self.written(entry.item.unit, entry.item.part("type"), entry.scope)

    @inferred
    def _find(
        self, unit: IndexedFile, scope: Name, name: Name, wants_type: bool = False
    ) -> list[CppEntity] | Unknown:
        spaces, taken = self._names.opened(unit)
        tries = [(scope[:depth], name) for depth in range(len(scope), -1, -1)]
        if name and name[0] in taken:
            tries.insert(-1, ((), (*taken[name[0]], *name[1:])))
        for outer, rest in (*tries, *((space, name) for space in spaces)) if name else ():
            found = self._member(unit, (*outer, *rest[:-1]), rest[-1])
            if isinstance(found, list) and found:
                # A class's own name means the class, not its constructors.
                found = [each for each in found if each.name[-2:-1] != each.name[-1:]]
                if found := [e for e in found if not wants_type or e.sort in ("class", "alias")]:
                    return found
        return OUTSIDE

    @inferred
    def _member(self, unit: IndexedFile, owner: Name, name: str) -> list[CppEntity] | Unknown:
        if found := self._names.visible(unit, (*owner, name)):
            return found
        named = [e for e in self._names.visible(unit, owner) if e.sort in ("class", "alias")]
        if isinstance(record := self._class(named), CppEntity):
            bases = [base for _, base in self.bases(record)] if record.name == owner else [record]
            for base in bases:
                inherited = (
                    self._member(unit, base.name, name) if isinstance(base, CppEntity) else []
                )
                if isinstance(inherited, list) and inherited:
                    return inherited
        return []

    def _reached(self, unit: IndexedFile, access: Node) -> list[CppEntity] | Unknown:
        owner = self._type_of(unit, access.child_by_field_name("argument"))
        if isinstance(owner, Pointer):
            owner = owner.to if child(access, "->") else OUTSIDE
        if not isinstance(owner, CppEntity):
            return member_of_unknown(owner)
        name = split(unit.parsed.field(access, "field").removeprefix("template "))
        return (self._member(unit, owner.name, name[0]) if len(name) == 1 else []) or RECEIVER

    @inferred
    def _type_of(self, unit: IndexedFile, node: Node | None) -> Type:
        if node is None:
            return COMPUTED
        kind, part = node.type, node.child_by_field_name
        if kind == "this":
            return self._class(self._names.visible(unit, self._names.scope(unit, node)))
        if kind in _BARE:
            inner = self._type_of(unit, next(iter(parts(node)), None))
            return inner.to if isinstance(inner, Pointer) and child(node, "*") else inner
        if kind in ("new_expression", "cast_expression", "compound_literal_expression"):
            return self.written(unit, part("type"))
        if kind == "call_expression":
            return self._returned(unit, node)
        if kind == "identifier" and (local := unit.local(node)):
            return self._local(unit, local)
        found: list[CppEntity] | Unknown = COMPUTED
        if kind == "field_expression":
            found = self._reached(unit, node)
        elif kind in _NAMES:
            found = self._find(unit, self._names.scope(unit, node), split(unit.parsed.text(node)))
        if isinstance(found, Unknown):
            return found
        return only((self._declared(each) for each in found if each.sort == "variable"), COMPUTED)

    def _returned(self, unit: IndexedFile, call: Node) -> Type:
        callee, function = self.callee(unit, call), call.child_by_field_name("function")
        if isinstance(callee, CppEntity):
            return callee if callee.sort == "class" else self._declared(callee)
        if function is None or function.type not in _NAMES:
            return COMPUTED
        name = "".join(split(unit.parsed.text(function))[-1:])
        given = self.written(unit, _argument(function))
        return given if name in _CASTS else Pointer(given) if name in _POINTERS else COMPUTED

    def _local(self, unit: IndexedFile, name: Node) -> Type:
        value = None
        for outer in ancestors(name):
            value = outer.child_by_field_name("value") or value
            if written := outer.child_by_field_name("type"):
                is_deduced = written.type in ("placeholder_type_specifier", "auto")
                return self._type_of(unit, value) if is_deduced else self.written(unit, written)
            if not outer.type.endswith("declarator") or outer.type.startswith("structured"):
                break
        return COMPUTED


def _argument(template: Node) -> Node | None:
    node: Node | None = template
    while node is not None and node.type == "qualified_identifier":
        node = node.child_by_field_name("name")
    return next(iter(parts(node.child_by_field_name("arguments"))), None) if node else None
