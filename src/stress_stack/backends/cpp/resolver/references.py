"""The edges of C and C++. A call leads to the definition, wherever its prototype is."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tree_sitter import Node

from stress_stack.backends.cpp import grammar
from stress_stack.backends.cpp.resolver.names import (
    CppEntity,
    CppNames,
    Includes,
    Overloads,
    has_body,
)
from stress_stack.backends.cpp.resolver.values import CppValues
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import EdgeKind, Symbol
from stress_stack.syntax.definitions import Binding, doc_above
from stress_stack.syntax.resolver import (
    COMPUTED,
    MISSING,
    Declaration,
    IndexedFile,
    Reference,
    Resolver,
    Unknown,
)
from stress_stack.syntax.tree import Parsed, enclosing, parts


class CppResolver(Resolver):
    indexed = frozenset(
        {"preproc_include", "preproc_def", "preproc_function_def", "namespace_definition"}
        | {"using_declaration", "namespace_alias_definition"}
        | {"call_expression", "new_expression", "declaration"}
    )

    def __init__(self, units: Mapping[str, IndexedFile], files: Files, layout: Layout) -> None:
        self._includes = Includes(units)
        self._names = CppNames(units.values(), self._includes)
        overloads = Overloads(self._names)
        self._values = CppValues(self._names, overloads)
        self._prototypes: dict[tuple[IndexedFile, tuple[int, int]], CppEntity] = {}
        for each in (entry for entries in self._names.of.values() for entry in entries):
            if each.sort == "function" and each.item.unit.path.endswith(grammar.HEADERS):
                body = overloads.definition(each)
                if isinstance(body, CppEntity) and body.item.unit is not each.item.unit:
                    self._prototypes.setdefault((body.item.unit, body.item.node.byte_range), each)

    @staticmethod
    def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
        yield from grammar.bindings(parsed, node)
        if node.type == "template_declaration":
            for each in parts(node.child_by_field_name("parameters")):
                names = [name for name in parts(each) if name.type == "type_identifier"]
                if "type_parameter" in each.type and names:
                    yield Binding(names[0], node.start_byte, node.end_byte)

    def completed(self, unit: IndexedFile, span: tuple[int, int]) -> Symbol:
        symbol = unit.symbols[span]
        if (prototype := self._prototypes.get((unit, span))) is None:
            return symbol
        doc = doc_above(prototype.item.unit.parsed, prototype.start) or symbol.doc
        return replace(symbol, doc=doc, public=symbol.public and prototype.public)

    def references(self, unit: IndexedFile) -> Iterator[Reference]:
        for node, file in self._includes.of[unit]:
            yield Reference(EdgeKind.IMPORTS, node, file)
        for record in (each for each in self._names.of[unit] if each.sort == "class"):
            for node, base in self._values.bases(record):
                yield Reference(EdgeKind.INHERITS, node, _target(base), record.item)
        for node in unit.nodes("call_expression", "new_expression", "declaration"):
            if node.type == "call_expression":
                function = node.child_by_field_name("function") or node
                called = self._made(unit, self._values.callee(unit, node), node)
                yield Reference(
                    EdgeKind.CALLS, function.child_by_field_name("field") or function, called
                )
            else:
                yield from self._constructions(unit, node)

    def _constructions(self, unit: IndexedFile, node: Node) -> Iterator[Reference]:
        """The calls of a written constructor in `new Cart(1)`, `Cart cart(1)` and `Cart cart`."""
        made = self._values.written(unit, node.child_by_field_name("type"))
        if not isinstance(made, CppEntity) or not enclosing(node, ("compound_statement",)):
            return
        for each in node.children_by_field_name("declarator") or [node]:
            value, inner = each.child_by_field_name("value"), each.child_by_field_name("declarator")
            is_plain = inner is not None and inner.type == "identifier"
            is_given = each.type == "function_declarator" or (
                value and value.type == "argument_list"
            )
            if each.type in ("identifier", "new_expression") or (is_plain and is_given):
                found = self._values.constructor(unit, made, _count(each))
                if found != MISSING:
                    yield Reference(EdgeKind.CALLS, each, _target(found))

    def _made(
        self, unit: IndexedFile, callee: CppEntity | Unknown, call: Node
    ) -> Declaration | Unknown:
        if isinstance(callee, CppEntity) and callee.sort == "class":
            return _target(self._values.constructor(unit, callee, _count(call)))
        return _target(callee)


def _count(node: Node) -> int:
    lists = map(node.child_by_field_name, ("arguments", "value", "parameters"))
    return len(parts(next(filter(None, lists), None)))


def _target(found: object) -> Declaration | Unknown:
    if isinstance(found, CppEntity):
        return found.item if has_body(found) else MISSING
    return found if isinstance(found, Unknown) else COMPUTED
