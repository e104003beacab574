"""The symbol graph of a tree: what contains, imports, calls and extends what."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.definitions import as_symbol
from stress_stack.backends.python.syntax.modules import Module, Modules, Unit
from stress_stack.backends.python.syntax.resolver import Resolver
from stress_stack.backends.python.syntax.values import (
    COMPUTED,
    LOCAL,
    MISSING,
    OUTSIDE,
    Defined,
    Instance,
    Super,
    Unknown,
    Value,
)
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import Edge, EdgeKind, Graph, SourceFile, Symbol

type _Reference = tuple[EdgeKind, Node, Value]


def graph(files: Files, layout: Layout) -> Graph:
    modules = Modules(files, layout)
    resolver = Resolver(modules)
    listed: list[SourceFile] = []
    symbols: list[Symbol] = []
    edges: set[Edge] = set()
    unresolved: Counter[str] = Counter()
    for path in modules.paths:
        unit = modules.unit(path)
        source = unit.parsed.source
        lines = source.count(b"\n") + (source[-1:] not in b"\n")
        listed.append(SourceFile(path, "python", layout.role(path), lines))
        own = [as_symbol(path, unit.parsed, each) for each in unit.definitions.values()]
        symbols += own
        edges.update(Edge(EdgeKind.CONTAINS, _container(each), each.id, each.start) for each in own)
        if unit.parsed.broken:
            unresolved["file with a syntax error"] += 1
        holders = _Holders(unit)
        for kind, node, value in _references(resolver, unit):
            target = _target(kind, value)
            if isinstance(target, Unknown):
                unresolved[target.reason] += 1
            elif target != path:
                holder = path if kind is EdgeKind.IMPORTS else holders.at(node.start_byte)
                edges.add(Edge(kind, holder, target, unit.parsed.line(node.start_byte)))
    ordered = sorted(edges, key=lambda edge: (edge.source, edge.line, edge.kind, edge.target))
    return Graph(tuple(listed), tuple(symbols), tuple(ordered), tuple(sorted(unresolved.items())))


class _Holders:
    """The innermost symbol around each offset of a file, or else the file."""

    def __init__(self, unit: Unit) -> None:
        self._path = unit.path
        self._definitions = list(unit.definitions.values())
        self._starts = [each.start for each in self._definitions]
        self._ends = {each.name: each.node.end_byte for each in self._definitions}

    def at(self, offset: int) -> str:
        index = bisect_right(self._starts, offset)
        name = self._definitions[index - 1].name if index else ""
        while name and self._ends[name] <= offset:
            name = name.rpartition(".")[0]
        return f"{self._path}::{name}" if name else self._path


def _container(symbol: Symbol) -> str:
    owner = symbol.name.rpartition(".")[0]
    return f"{symbol.path}::{owner}" if owner else symbol.path


def _target(kind: EdgeKind, value: Value) -> str | Unknown:
    if isinstance(value, Defined):
        return f"{value.unit.path}::{value.definition.name}" if value.definition else LOCAL
    if isinstance(value, Module) and kind is EdgeKind.IMPORTS:
        return value.path or Unknown("namespace package")
    return value if isinstance(value, Unknown) else COMPUTED


def _references(resolver: Resolver, unit: Unit) -> Iterator[_Reference]:
    yield from _imports(resolver, unit)
    yield from _calls(resolver, unit)
    for definition in unit.definitions.values():
        scope = unit.scopes.by_node.get(definition.node.id)
        if scope is not None and scope.is_class:
            for node, base in resolver.bases(Defined(unit, scope)):
                is_function = isinstance(base, Defined) and not base.scope.is_class
                yield EdgeKind.INHERITS, node, COMPUTED if is_function else base


def _imports(resolver: Resolver, unit: Unit) -> Iterator[_Reference]:
    """A file imports the module that it names, and the one where a re-exported name is defined."""
    modules = resolver.modules
    for imported, _ in unit.scopes.imports:
        module = modules.source_of(unit.path, imported)
        if module is None:
            is_ours = imported.level or modules.find(unit.path, 0, imported.module[:1])
            yield EdgeKind.IMPORTS, imported.node, MISSING if is_ours else Unknown(OUTSIDE)
            continue
        value = resolver.imported(unit, imported) if imported.member not in ("", "*") else module
        if isinstance(value, Defined):
            yield EdgeKind.IMPORTS, imported.node, Module(value.unit.path)
        yield EdgeKind.IMPORTS, imported.node, value if isinstance(value, Module) else module


def _calls(resolver: Resolver, unit: Unit) -> Iterator[_Reference]:
    for call, scope in unit.scopes.calls:
        for callee in nodes.parts(call)[:1]:
            value = resolver.value(unit, scope, callee)
            if isinstance(value, Instance):
                value = resolver.member(value, "__call__")
            # In a chain of calls over several lines, each is on the line of its own name.
            yield EdgeKind.CALLS, callee.child_by_field_name("attribute") or callee, value
    for attribute, scope in unit.scopes.attributes:
        owner = resolver.value(unit, scope, attribute.children[0])
        if isinstance(owner, Instance | Super):
            member = resolver.member(owner, unit.parsed.field(attribute, "attribute"))
            if isinstance(member, Defined) and resolver.is_property(member):
                yield EdgeKind.CALLS, attribute.children[-1], member
