"""The symbol graph of a tree: what contains, imports, calls and extends what."""

from collections import Counter
from collections.abc import Iterator

from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.symbols import Edge, EdgeKind, Graph, SourceFile, Symbol
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.linking import LOCAL, Linker, Unknown
from stress_stack.syntax.outline import as_symbol, definitions
from stress_stack.syntax.units import Unit

_TOO_DEEP = "file nested too deeply"


def graph(dialect: Dialect, files: Files, layout: Layout) -> Graph:
    linking = dialect.linker or Linker
    listed: list[SourceFile] = []
    units: dict[str, Unit] = {}
    unresolved: Counter[str] = Counter()
    for path in sorted(path for path in files if path.endswith(dialect.suffixes)):
        source, role = files[path], layout.role(path)
        lines = source.count(b"\n") + (source[-1:] not in b"\n")
        listed.append(SourceFile(path, dialect.name, role, lines))
        parsed = dialect.parse(source)
        if parsed.broken:
            unresolved["file with a syntax error"] += 1
        try:
            own = {
                each.node.byte_range: as_symbol(path, parsed, each)
                for each in definitions(dialect, parsed)
                # Every function of a source file is offered for cutting.
                if not (each.is_test and role is Role.SOURCE)
            }
            units[path] = Unit(path, linking.reread(parsed), own, linking.bindings, linking.kept)
        except RecursionError:
            unresolved[_TOO_DEEP] += 1
    linker = linking(units, files)
    symbols: list[Symbol] = []
    edges: set[Edge] = set()
    for unit in units.values():
        symbols += (linker.completed(unit, span) for span in unit.symbols)
        edges.update(_containment(unit))
        for found in _links(linker, unit):
            if isinstance(found, Unknown):
                unresolved[found.reason] += 1
            else:
                edges.add(found)
    ordered = sorted(edges, key=lambda edge: (edge.source, edge.line, edge.kind, edge.target))
    return Graph(tuple(listed), tuple(symbols), tuple(ordered), tuple(sorted(unresolved.items())))


def _containment(unit: Unit) -> Iterator[Edge]:
    ids = {symbol.name: symbol.id for symbol in unit.symbols.values()}
    for symbol in unit.symbols.values():
        holder = ids.get(symbol.name.rpartition(".")[0], unit.path)
        yield Edge(EdgeKind.CONTAINS, holder, symbol.id, symbol.start)


def _links(linker: Linker, unit: Unit) -> Iterator[Edge | Unknown]:
    try:
        for each in linker.references(unit):
            target, line = each.target, unit.parsed.line(each.node.start_byte)
            if isinstance(target, Unknown):
                yield target
            elif isinstance(target, Unit):
                if target is not unit:
                    yield Edge(each.kind, unit.path, target.path, line)
            elif target.symbol is None:
                yield LOCAL
            elif each.heir is None:
                yield Edge(each.kind, unit.holder(each.node), target.symbol.id, line)
            elif heir := each.heir.symbol:
                line = line if each.heir.unit is unit else heir.start
                yield Edge(each.kind, heir.id, target.symbol.id, line)
            else:
                yield LOCAL
    except RecursionError:
        yield Unknown(_TOO_DEEP)
