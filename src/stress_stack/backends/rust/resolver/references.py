"""Rust's edges. A type inherits the traits that it implements, and a trait its supertraits."""

from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from stress_stack.backends.rust import grammar
from stress_stack.backends.rust.resolver.modules import DECLARATIONS, RustModules, RustPaths
from stress_stack.backends.rust.resolver.values import RustValues, called, with_macros_as_calls
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import EdgeKind
from stress_stack.syntax.definitions import Binding, Definition
from stress_stack.syntax.resolver import (
    COMPUTED,
    MISSING,
    RECEIVER,
    Declaration,
    IndexedFile,
    Reference,
    Resolver,
    Unknown,
)
from stress_stack.syntax.tree import Parsed, parts


class RustResolver(Resolver):
    indexed = DECLARATIONS | {"impl_item", "call_expression"}

    def __init__(self, units: Mapping[str, IndexedFile], files: Files, layout: Layout) -> None:
        self._modules = RustModules(units, files)
        self._paths = RustPaths(self._modules, units.values())
        self._values = RustValues(self._paths)

    @classmethod
    def read(cls, path: str, parsed: Parsed, definitions: Sequence[Definition]) -> IndexedFile:
        return super().read(path, with_macros_as_calls(parsed), definitions)

    @staticmethod
    def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
        yield from grammar.bindings(parsed, node)
        if node.type == "type_parameters" and (owner := node.parent):
            for each in parts(node):
                name = each.child_by_field_name("name") or each.child_by_field_name("left") or each
                if name.type == "type_identifier":
                    yield Binding(name, owner.start_byte, owner.end_byte)

    def references(self, unit: IndexedFile) -> Iterator[Reference]:
        yield from self._imports(unit)
        for block in (Declaration(unit, node) for node in unit.nodes("impl_item", "trait_item")):
            is_trait = block.kind == "trait_item"
            heir = block if is_trait else self._paths.implementer(block)
            for node in parts(block.part("bounds")) + block.node.children_by_field_name("trait"):
                base = self._paths.named(unit, node)
                if node.type != "lifetime" and isinstance(heir, Declaration):
                    target = base if isinstance(base, Declaration | Unknown) else COMPUTED
                    yield Reference(EdgeKind.INHERITS, node, target, heir)
        for call in unit.nodes("call_expression"):
            callee, function = self._values.callee(unit, call), called(call) or call
            name = function.child_by_field_name("field") or function
            if isinstance(callee, Unknown) or callee.kind == "function_item":
                yield Reference(EdgeKind.CALLS, name, callee)
            elif callee.kind not in ("struct_item", "enum_variant"):
                yield Reference(EdgeKind.CALLS, name, RECEIVER)

    def _imports(self, unit: IndexedFile) -> Iterator[Reference]:
        """A file imports the module that it names, and the one that defines a re-exported name."""
        for node, file in self._modules.declared[unit]:
            yield Reference(EdgeKind.IMPORTS, node, file or MISSING)
        for use in self._modules.uses[unit]:
            scope = self._modules.around(unit, use.node)
            found = [self._paths.follow(scope, use.path, is_value) for is_value in (False, True)]
            if use.name != "*":
                found.append(self._paths.follow(scope, use.path[:-1], False))
            known = [each.unit for each in found if not isinstance(each, Unknown)]
            yield from (Reference(EdgeKind.IMPORTS, use.node, file) for file in known)
            if not known and isinstance(found[0], Unknown):
                yield Reference(EdgeKind.IMPORTS, use.node, found[0])
