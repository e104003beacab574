"""The code graph's view: a search over files and symbols, and a page for each of them."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from flask import Flask, Response, abort, request

from stress_stack.dashboard.pages import PAGE_ROWS, page, paginate, results
from stress_stack.dashboard.state import graph_file
from stress_stack.domain.files import Role
from stress_stack.domain.symbols import Edge, EdgeKind, SourceFile, Symbol
from stress_stack.knowledge.index.database import INDEX_FILE, Index
from stress_stack.knowledge.index.queries import (
    CONSTRUCTORS,
    covering_tests,
    is_measured,
    possible_callers,
)
from stress_stack.store.records import require_record


@dataclass(eq=False)
class GraphNode:
    """A file or a symbol."""

    id: str
    name: str
    path: str
    kind: str
    is_test: bool
    symbol: Symbol | None = None
    members: list["GraphNode"] = field(default_factory=list, repr=False)
    users: dict["GraphNode", EdgeKind] = field(default_factory=dict, repr=False)
    """What calls, imports or inherits from it."""
    uses: dict["GraphNode", EdgeKind] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class _Document:
    files: tuple[SourceFile, ...]
    symbols: tuple[Symbol, ...]
    edges: tuple[Edge, ...]


class CodeGraph:
    """repo_graph.json, held so that it can be searched and walked."""

    def __init__(self, document: _Document) -> None:
        self.files, self.symbols = len(document.files), len(document.symbols)
        self.edges = len(document.edges)
        tests = {file.path for file in document.files if file.role is Role.TEST}
        self.nodes = {
            file.path: GraphNode(
                file.path, file.path.rpartition("/")[2], file.path, "file", file.path in tests
            )
            for file in document.files
        } | {
            each.id: GraphNode(
                each.id, each.shown_name, each.path, each.kind, each.path in tests, each
            )
            for each in document.symbols
        }
        for edge in document.edges:
            source, target = self.nodes.get(edge.source), self.nodes.get(edge.target)
            if source and target and edge.kind is EdgeKind.CONTAINS:
                source.members.append(target)
            elif source and target:
                source.uses[target] = target.users[source] = edge.kind
                if edge.kind is EdgeKind.CALLS:
                    ids = (f"{target.id}.{name}" for name in CONSTRUCTORS)
                    for constructor in filter(None, map(self.nodes.get, ids)):
                        constructor.users[source] = edge.kind
        own = {file.path for file in document.files if file.role is Role.SOURCE}
        ranked = sorted(self.nodes.values(), key=lambda n: (n.path not in own, -len(n.users), n.id))
        self._ranked = [(_text_of(node).lower(), node) for node in ranked]

    def search(self, query: str) -> list[GraphNode]:
        """Those whose path and name hold every word: the best named first, then the most used."""
        words, found = query.lower().split(), self._ranked
        for word in words:
            found = [pair for pair in found if word in pair[0]]

        def remoteness(node: GraphNode) -> tuple[bool, bool]:
            name = node.name.lower()
            return words[-1] not in (name, name.rpartition(".")[2]), words[-1] not in name

        nodes = [node for _, node in found]
        return sorted(nodes, key=remoteness) if words else nodes


@dataclass(frozen=True)
class _Indexed:
    """What the index knows of a node, and the graph does not."""

    possible_users: dict[GraphNode, list[int]] | None
    """Each with the lines of its calls. None if the index is too old to have them."""
    tests: list[str] | None
    """None if coverage did not measure it."""


def register(app: Flask) -> None:
    app.get("/graph")(graph)


def graph() -> Response:
    own, asked = results(), request.args
    code = own.read(graph_file(own.paths), _read_graph)
    if code is None or "id" not in asked:
        shown = paginate(code.search(asked.get("q", "")) if code else [], PAGE_ROWS)
        return page("graph", "graph", code=code, list_page=shown, chosen=asked)
    node = code.nodes.get(asked["id"]) or abort(404, f"The graph has no {asked['id']}.")
    entries = own.shipped.tasks if own.shipped else ()
    return page(
        "node",
        "graph",
        title=node.name,
        node=node,
        tasks=[entry.id for entry in entries if node.id in (entry.module, entry.provenance.symbol)],
        indexed=_indexed(code, node),
    )


def _text_of(node: GraphNode) -> str:
    """Its id, and what its row shows."""
    return f"{node.id} {node.name} {node.path}:{node.symbol.start}" if node.symbol else node.id


def _read_graph(path: Path) -> CodeGraph:
    return CodeGraph(require_record(path, _Document))


def _indexed(code: CodeGraph, node: GraphNode) -> _Indexed | None:
    """None if the working folder has no index."""
    workspace = results().paths.workspace
    if workspace is None or not (path := workspace / "knowledge" / INDEX_FILE).is_file():
        return None
    with closing(Index(path)) as index:
        calls = possible_callers(index, node.id, members=False)
        tests = covering_tests(index, node.id) if is_measured(index, node.id) else None
    if calls is None:
        return _Indexed(None, tests)
    lines: dict[GraphNode, list[int]] = {}
    for call in calls:
        if (caller := code.nodes.get(call.caller)) and caller not in node.users:
            lines.setdefault(caller, []).append(call.line)
    return _Indexed(lines, tests)
