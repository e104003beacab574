"""The graph stage: files, symbols and the edges between them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stress_stack.backends.language import language, plugins_of
from stress_stack.backends.language_choice import layout_or_bare
from stress_stack.domain.files import Digest, Layout
from stress_stack.domain.symbols import EdgeKind, Graph, Symbol
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.store.values import get_value, put_value, readable

GRAPH_FILE = "repo_graph.json"


@dataclass(frozen=True)
class StoredGraph:
    digest: Digest
    files: int
    symbols: int
    edges: int

    def load(self, objects: Objects) -> Graph:
        return get_value(objects, self.digest, Graph)

    def document(self, objects: Objects) -> bytes:
        graph = self.load(objects)
        return readable(
            {
                "format_version": 1,
                "files": graph.files,
                "symbols": [{"id": symbol.id, **vars(symbol)} for symbol in graph.symbols],
                "edges": graph.edges,
                "unresolved": dict(graph.unresolved),
            }
        )


@dataclass(frozen=True)
class ExtractGraph(Step[StoredGraph]):
    kind = "graph"

    language: str
    tree: Digest
    layout: Layout
    others: tuple[str, ...]
    """The tree's other languages."""

    @property
    def plugins(self) -> tuple[str, ...]:
        return plugins_of(self.language, *self.others)

    def run(self, context: Context) -> StoredGraph:
        tree = Tree(context.objects, self.tree)
        parts = [language(self.language).syntax.graph(tree, self.layout)]
        for other in map(language, self.others):
            context.say(f"reading the {other.name} files")
            parts.append(other.syntax.graph(tree, layout_or_bare(other, tree)))
        graph = _joined(parts)
        digest = put_value(context.objects, graph)
        return StoredGraph(digest, len(graph.files), len(graph.symbols), len(graph.edges))


def call_neighbours(graph: Graph, ignored_files: frozenset[str]) -> dict[str, set[str]]:
    """For each symbol, those that it calls or is called by."""
    neighbours: dict[str, set[str]] = defaultdict(set)
    for edge in graph.edges:
        if edge.kind is EdgeKind.CALLS and edge.source.partition("::")[0] not in ignored_files:
            neighbours[edge.source].add(edge.target)
            neighbours[edge.target].add(edge.source)
    return dict(neighbours)


def symbols_by_line(symbols: Iterable[Symbol], bodies_only: bool = False) -> dict[int, str]:
    """The id of the innermost symbol at each line of one file."""
    return {
        line: symbol.id
        for symbol in sorted(symbols, key=lambda symbol: (symbol.start, -symbol.end))
        for line in range(symbol.body_start if bodies_only else symbol.start, symbol.end + 1)
    }


def _joined(parts: Sequence[Graph]) -> Graph:
    unresolved = sum((Counter(dict(part.unresolved)) for part in parts), Counter[str]())
    return Graph(
        tuple(file for part in parts for file in part.files),
        tuple(symbol for part in parts for symbol in part.symbols),
        tuple(edge for part in parts for edge in part.edges),
        tuple(sorted(unresolved.items())),
    )
