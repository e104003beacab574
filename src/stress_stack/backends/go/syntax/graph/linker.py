"""Go's edges. Embedding counts as inheriting; satisfying an interface does not."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from stress_stack.backends.go.syntax import reading
from stress_stack.backends.go.syntax.graph.packages import Package, Packages, built_files
from stress_stack.backends.go.syntax.graph.values import FUNCTIONS, Values
from stress_stack.domain.files import Files
from stress_stack.domain.symbols import EdgeKind
from stress_stack.syntax.dialect import Binding
from stress_stack.syntax.linking import (
    COMPUTED,
    RECEIVER,
    Item,
    Linker,
    Reference,
    Unknown,
)
from stress_stack.syntax.tree import Parsed, enclosing
from stress_stack.syntax.units import Unit

_CALLS = ("call_expression", "type_conversion_expression")


class GoLinker(Linker):
    kept = frozenset({"import_spec", "type_spec", *_CALLS})

    def __init__(self, units: Mapping[str, Unit], files: Files) -> None:
        self._packages = Packages(units, files)
        self._values = Values(self._packages)

    @staticmethod
    def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
        yield from reading.bindings(parsed, node)
        scope = None
        if node.type in ("type_spec", "type_alias"):
            scope = enclosing(node, ("block",))
        elif node.type == "type_parameter_declaration":
            scope = enclosing(node, ("function_declaration", "type_spec"))
        if scope is not None:
            names = node.children_by_field_name("name")
            yield from (Binding(name, name.start_byte, scope.end_byte) for name in names)

    def references(self, unit: Unit) -> Iterator[Reference]:
        for spec in unit.nodes("import_spec"):
            package = self._packages.imported(unit, spec)
            for each in built_files(package) if isinstance(package, Package) else [package]:
                yield Reference(EdgeKind.IMPORTS, spec, each)
        for spec in unit.nodes("type_spec"):
            for literal in spec.children_by_field_name("type"):
                for node in self._values.embedded(Item(unit, literal)):
                    base = self._values.of(unit, node)
                    target = base if isinstance(base, Item | Unknown) else COMPUTED
                    yield Reference(EdgeKind.INHERITS, node, target, Item(unit, spec))
        for call in unit.nodes(*_CALLS):
            callee = call.child_by_field_name("function") or call.child_by_field_name("type")
            if callee is not None and (called := self._called(unit, callee)):
                yield Reference(
                    EdgeKind.CALLS, callee.child_by_field_name("field") or callee, called
                )

    def _called(self, unit: Unit, callee: Node) -> Item | Unknown | None:
        """None for a conversion."""
        value = self._values.of(unit, callee)
        if isinstance(value, Item):
            return (
                value
                if value.kind in FUNCTIONS
                else RECEIVER
                if value.kind == "method_elem"
                else None
            )
        return value if isinstance(value, Unknown) else COMPUTED
