"""The edges of JavaScript and TypeScript. `new` and a JSX element call their class or function."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from stress_stack.backends.javascript.grammar import CLASSES, FUNCTIONS
from stress_stack.backends.javascript.resolver.modules import Specifiers, script_bindings
from stress_stack.backends.javascript.resolver.values import (
    JavaScriptValues,
    ObjectOf,
    Value,
    extended,
)
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import EdgeKind
from stress_stack.syntax.definitions import Binding
from stress_stack.syntax.resolver import (
    COMPUTED,
    Declaration,
    IndexedFile,
    Reference,
    Resolver,
    Unknown,
)
from stress_stack.syntax.tree import Parsed

_IMPORTS = ("import_statement", "export_statement", "import_require_clause")
_CALLEES = {
    "call_expression": "function",
    "new_expression": "constructor",
    "jsx_opening_element": "name",
    "jsx_self_closing_element": "name",
}


class JavaScriptResolver(Resolver):
    indexed = CLASSES | {*_IMPORTS, *_CALLEES, "assignment_expression", "import_specifier"}

    def __init__(self, units: Mapping[str, IndexedFile], files: Files, layout: Layout) -> None:
        self._values = JavaScriptValues(Specifiers(units, files))

    @staticmethod
    def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
        return script_bindings(parsed, node)

    def references(self, unit: IndexedFile) -> Iterator[Reference]:
        values = self._values
        for statement in unit.nodes(*_IMPORTS):
            for source in statement.children_by_field_name("source"):
                yield Reference(EdgeKind.IMPORTS, source, values.module(unit, source))
        for specifier in unit.nodes("import_specifier"):
            # A re-exported name is imported from the file that defines it, too.
            if isinstance(found := values.of(unit, specifier), Declaration):
                yield Reference(EdgeKind.IMPORTS, specifier, found.unit)
        for node in unit.nodes(*CLASSES):
            if written := extended(node):
                heir = Declaration(unit, node)
                yield Reference(EdgeKind.INHERITS, written, _target(values.base(heir)), heir)
        for call in unit.nodes(*_CALLEES):
            callee = call.child_by_field_name(_CALLEES[call.type])
            if module := values.loaded(unit, call):
                yield Reference(EdgeKind.IMPORTS, call, module)
            elif callee and not (call.type[:3] == "jsx" and unit.parsed.text(callee).islower()):
                name = callee.child_by_field_name("property") or callee
                yield Reference(EdgeKind.CALLS, name, self._called(unit, callee))

    def _called(self, unit: IndexedFile, callee: Node) -> Declaration | Unknown:
        value = self._values.callable(self._values.of(unit, callee))
        if isinstance(value, Unknown) and unit.parsed.field(callee, "property") in (
            "call",
            "apply",
        ):
            value = self._values.of(unit, callee.child_by_field_name("object"))
        return _target(
            value.of if callee.type == "super" and isinstance(value, ObjectOf) else value
        )


def _target(value: Value) -> Declaration | Unknown:
    if isinstance(value, Declaration) and (value.kind in FUNCTIONS or value.kind in CLASSES):
        return value
    return value if isinstance(value, Unknown) else COMPUTED
