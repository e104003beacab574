"""The symbol graph of a tree: what contains, imports, calls and extends what."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from tree_sitter import Node

from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.symbols import Edge, EdgeKind, Graph, SourceFile, Symbol
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.resolver import LOCAL, IndexedFile, Reference, Resolver, Unknown, only
from stress_stack.syntax.tree import parts

_TOO_DEEP = "file nested too deeply"


def graph(dialect: Dialect, files: Files, layout: Layout) -> Graph:
    read = dialect.resolver.read if dialect.resolver else IndexedFile
    listed: list[SourceFile] = []
    units: dict[str, IndexedFile] = {}
    unresolved: Counter[str] = Counter()
    for path in sorted(path for path in files if path.endswith(dialect.suffixes)):
        source, role = files[path], layout.role(path)
        lines = source.count(b"\n") + (source[-1:] not in b"\n")
        listed.append(SourceFile(path, dialect.name, role, lines))
        parsed = dialect.parse(source)
        if parsed.broken:
            unresolved["file with a syntax error"] += 1
        try:
            # Every function of a source file is offered for cutting, so its tests must be left out.
            every = dialect.definitions(parsed)
            own = [each for each in every if not (each.is_test and role is Role.SOURCE)]
            units[path] = read(path, parsed, own)
        except RecursionError:
            unresolved[_TOO_DEEP] += 1
    resolver = (
        dialect.resolver(units, files, layout) if dialect.resolver else _CallsByName(dialect, units)
    )
    symbols: list[Symbol] = []
    edges: set[Edge] = set()
    for unit in units.values():
        symbols += (resolver.completed(unit, span) for span in unit.symbols)
        edges.update(_containment(unit))
        for found in _links(resolver, unit):
            if isinstance(found, Unknown):
                unresolved[found.reason] += 1
            else:
                edges.add(found)
    ordered = sorted(edges, key=lambda edge: (edge.source, edge.line, edge.kind, edge.target))
    return Graph(tuple(listed), tuple(symbols), tuple(ordered), tuple(sorted(unresolved.items())))


class _CallsByName(Resolver):
    """For a dialect with no resolver: a call leads to the only definition that has its name.

    Of several, those that take as many arguments come first, then those in the caller's own file,
    and then those of a class that it names. Nothing is known of receivers, so a call of a
    library's method is linked to the project's if they share a name.
    """

    def __init__(self, dialect: Dialect, units: Mapping[str, IndexedFile]) -> None:
        self._calls = dialect.calls
        self._declared: dict[str, list[Symbol]] = defaultdict(list)
        self._arities: dict[Symbol, int | None] = {}
        for unit in units.values():
            for span, symbol in unit.symbols.items():
                node = unit.parsed.root.descendant_for_byte_range(*span)
                self._arities[symbol] = _count(node, "parameters")
                *owners, name = symbol.shown_name.split(".")
                # A constructor has the name of its class, which is then what a call leads to.
                if owners[-1:] != [name]:
                    self._declared[name].append(symbol)

    def references(self, unit: IndexedFile) -> Iterator[Reference]:
        words = set(re.findall(r"\w+", unit.parsed.text(unit.parsed.root)))
        for name in self._calls(unit.parsed):
            found = self._declared.get(unit.parsed.text(name), [])
            arity = _count(name.parent, "arguments")
            found = [each for each in found if self._arities[each] == arity] or found
            found = [each for each in found if each.path == unit.path] or found
            found = [each for each in found if each.name.partition(".")[0] in words] or found
            yield Reference(EdgeKind.CALLS, name, only(found))


def _count(node: Node | None, field: str) -> int | None:
    listing = node.child_by_field_name(field) if node else None
    return len(parts(listing)) if listing else None


def _containment(unit: IndexedFile) -> Iterator[Edge]:
    ids = {symbol.name: symbol.id for symbol in unit.symbols.values()}
    for symbol in unit.symbols.values():
        holder = ids.get(symbol.name.rpartition(".")[0], unit.path)
        yield Edge(EdgeKind.CONTAINS, holder, symbol.id, symbol.start)


def _links(resolver: Resolver, unit: IndexedFile) -> Iterator[Edge | Unknown]:
    try:
        for each in resolver.references(unit):
            target, line = each.target, unit.parsed.line(each.node.start_byte)
            if isinstance(target, Unknown):
                yield target
            elif isinstance(target, IndexedFile):
                if target is not unit:
                    yield Edge(each.kind, unit.path, target.path, line)
            elif (symbol := target if isinstance(target, Symbol) else target.symbol) is None:
                yield LOCAL
            elif each.heir is None:
                yield Edge(each.kind, unit.holder(each.node), symbol.id, line)
            elif heir := each.heir.symbol:
                line = line if each.heir.unit is unit else heir.start
                yield Edge(each.kind, heir.id, symbol.id, line)
            else:
                yield LOCAL
    except RecursionError:
        yield Unknown(_TOO_DEEP)
