"""The symbol graph, held so that it can be searched and walked."""

from dataclasses import dataclass, field
from pathlib import Path

from stress_stack.domain.files import Role
from stress_stack.domain.symbols import Edge, EdgeKind, SourceFile, Symbol
from stress_stack.knowledge.index.questions import CONSTRUCTORS
from stress_stack.tasks.task import read_document


@dataclass(eq=False)
class Node:
    """A file or a symbol."""

    id: str
    name: str
    path: str
    kind: str
    is_test: bool
    symbol: Symbol | None = None
    members: list["Node"] = field(default_factory=list, repr=False)
    users: dict["Node", EdgeKind] = field(default_factory=dict, repr=False)
    """What calls, imports or inherits from it."""
    uses: dict["Node", EdgeKind] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class _Document:
    files: tuple[SourceFile, ...]
    symbols: tuple[Symbol, ...]
    edges: tuple[Edge, ...]


class CodeGraph:
    def __init__(self, document: _Document) -> None:
        self.files, self.symbols = len(document.files), len(document.symbols)
        self.edges = len(document.edges)
        tests = {file.path for file in document.files if file.role is Role.TEST}
        self.nodes = {
            file.path: Node(
                file.path, file.path.rpartition("/")[2], file.path, "file", file.path in tests
            )
            for file in document.files
        } | {
            each.id: Node(each.id, each.shown_name, each.path, each.kind, each.path in tests, each)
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

    def search(self, query: str) -> list[Node]:
        """Those whose path and name hold every word: the best named first, then the most used."""
        words, found = query.lower().split(), self._ranked
        for word in words:
            found = [pair for pair in found if word in pair[0]]

        def remoteness(node: Node) -> tuple[bool, bool]:
            name = node.name.lower()
            return words[-1] not in (name, name.rpartition(".")[2]), words[-1] not in name

        nodes = [node for _, node in found]
        return sorted(nodes, key=remoteness) if words else nodes


def _text_of(node: Node) -> str:
    """Its id, and what its row shows."""
    return f"{node.id} {node.name} {node.path}:{node.symbol.start}" if node.symbol else node.id


def read_graph(path: Path) -> CodeGraph:
    return CodeGraph(read_document(path, _Document))
