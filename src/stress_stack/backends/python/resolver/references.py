"""Python's imports, calls and base classes. Reading a property counts as calling it."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from stress_stack.backends.python.resolver.modules import PythonFile, PythonModule, PythonModules
from stress_stack.backends.python.resolver.values import (
    Instance,
    ProjectDefinition,
    PythonValues,
    Super,
    Value,
)
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import EdgeKind
from stress_stack.syntax.resolver import (
    COMPUTED,
    MISSING,
    OUTSIDE,
    Declaration,
    IndexedFile,
    Reference,
    Resolver,
    Unknown,
)
from stress_stack.syntax.tree import parts

_NAMESPACE = Unknown("namespace package")


class PythonResolver(Resolver):
    def __init__(self, units: Mapping[str, IndexedFile], files: Files, layout: Layout) -> None:
        self._units = units
        known = (PythonFile(path, unit.parsed) for path, unit in units.items())
        self._modules = PythonModules(files, layout, known)
        self._values = PythonValues(self._modules)

    def references(self, unit: IndexedFile) -> Iterator[Reference]:
        file = self._modules.unit(unit.path)
        for node, module in self._imports(file):
            if isinstance(module, Unknown):
                yield Reference(EdgeKind.IMPORTS, node, module)
            else:
                yield Reference(EdgeKind.IMPORTS, node, self._units.get(module.path, _NAMESPACE))
        for node, value in self._calls(file):
            yield Reference(EdgeKind.CALLS, node, self._target(value))
        for definition in file.definitions.values():
            scope = file.scopes.by_node.get(definition.node.id)
            if scope is not None and scope.is_class:
                for node, base in self._values.bases(ProjectDefinition(file, scope)):
                    is_function = isinstance(base, ProjectDefinition) and not base.scope.is_class
                    target = COMPUTED if is_function else self._target(base)
                    yield Reference(EdgeKind.INHERITS, node, target)

    def _target(self, value: Value) -> Declaration | Unknown:
        if isinstance(value, ProjectDefinition):
            return Declaration(self._units[value.unit.path], value.scope.node)
        return value if isinstance(value, Unknown) else COMPUTED

    def _imports(self, file: PythonFile) -> Iterator[tuple[Node, PythonModule | Unknown]]:
        """A file imports the module that it names, and the one that defines a re-exported name."""
        for imported, _ in file.scopes.imports:
            module = self._modules.source_of(file.path, imported)
            if module is None:
                is_ours = imported.level or self._modules.find(file.path, 0, imported.module[:1])
                yield imported.node, MISSING if is_ours else OUTSIDE
                continue
            is_named = imported.member not in ("", "*")
            value = self._values.imported(file, imported) if is_named else module
            if isinstance(value, ProjectDefinition):
                yield imported.node, PythonModule(value.unit.path)
            yield imported.node, value if isinstance(value, PythonModule) else module

    def _calls(self, file: PythonFile) -> Iterator[tuple[Node, Value]]:
        values = self._values
        for call, scope in file.scopes.calls:
            for callee in parts(call)[:1]:
                value = values.value(file, scope, callee)
                if isinstance(value, Instance):
                    value = values.member(value, "__call__")
                # In a chain of calls over several lines, each is on the line of its own name.
                yield callee.child_by_field_name("attribute") or callee, value
        for attribute, scope in file.scopes.attributes:
            owner = values.value(file, scope, attribute.children[0])
            if isinstance(owner, Instance | Super):
                member = values.member(owner, file.parsed.field(attribute, "attribute"))
                if isinstance(member, ProjectDefinition) and values.is_property(member):
                    yield attribute.children[-1], member
