"""Reading definitions, local names and calls with a back end's tree-sitter query files.

`definitions.scm` marks each definition as `@function` or `@class`, with its `@name`. Any pattern
that marks the same node may add:

    @body      if that is not its `body` field
    @owner     a node whose first type name owns it, as a Go method's receiver does
    @start     where it begins, if that is before the node itself
    @mark      what tells it from a namesake, such as its parameters
    @private   on any node, if it is no part of the project's interface
    @test      on any node, if it is a test

`locals.scm` marks each name that is declared as `@local` or `@parameter`. The name can be seen in
the node marked `@within`, or else from the end of its `@declaration` to the end of the innermost
`@scope` around that.

`calls.scm` marks the name of whatever is called as `@call`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from tree_sitter import Language, Node, Query, QueryCursor

from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.definitions import Binding, Definition, doc_above
from stress_stack.syntax.tree import Parsed, Spans, holds, walk


@dataclass(frozen=True, eq=False)
class Queries:
    """A folder of query files. Each is compiled when it is first used."""

    folder: Path

    def definitions(self, parsed: Parsed) -> Iterator[Definition]:
        """Those that are not local to a function, each named after the classes around it."""
        marked: dict[Node, dict[str, Node]] = defaultdict(dict)
        for match in self.matches("definitions", parsed):
            marked[match.get("class") or match["function"]].update(match)
        around: list[Definition] = []
        for node in sorted(marked, key=lambda node: (node.start_byte, -node.end_byte)):
            while around and not holds(around[-1].node, node):
                around.pop()
            outer = around[-1] if around else None
            is_local = outer is not None and outer.kind is not SymbolKind.CLASS
            if parsed.text(marked[node].get("name")) and not is_local:
                around.append(_definition(parsed, node, marked[node], outer))
                yield around[-1]

    def bindings(self, parsed: Parsed, node: Node) -> Sequence[Binding]:
        """The local names that are children of this node."""
        return _bindings(self, parsed).get(node.id, ())

    def calls(self, parsed: Parsed) -> list[Node]:
        return self.captures("calls", "call", parsed)

    def captures(self, file: str, capture: str, parsed: Parsed) -> list[Node]:
        """The nodes that the query `file` marks as `@capture`, in no particular order."""
        return self._cursor(file, parsed).captures(parsed.root).get(capture, [])

    def matches(self, file: str, parsed: Parsed) -> Iterator[dict[str, Node]]:
        """Each match of a pattern in the query `file`, as its nodes by capture name."""
        for _, captures in self._cursor(file, parsed).matches(parsed.root):
            yield {name: nodes[0] for name, nodes in captures.items()}

    def _cursor(self, file: str, parsed: Parsed) -> QueryCursor:
        return QueryCursor(_compiled(self.folder / f"{file}.scm", parsed.tree.language))


@cache
def _compiled(path: Path, grammar: Language) -> Query:
    return Query(grammar, path.read_text(encoding="utf-8"))


def _definition(
    parsed: Parsed, node: Node, marks: dict[str, Node], outer: Definition | None
) -> Definition:
    owner = first_type_name(parsed, marks.get("owner")) or (outer.name if outer else "")
    name, start = parsed.text(marks["name"]), marks.get("start", node).start_byte
    function = SymbolKind.METHOD if owner else SymbolKind.FUNCTION
    return Definition(
        name=f"{owner}.{name}" if owner else name,
        kind=SymbolKind.CLASS if "class" in marks else function,
        node=node,
        start=start,
        body=marks.get("body") or node.child_by_field_name("body"),
        doc=doc_above(parsed, start),
        public="private" not in marks and (outer is None or outer.public),
        mark=parsed.text(marks.get("mark")),
        is_test="test" in marks,
    )


def first_type_name(parsed: Parsed, node: Node | None) -> str:
    names = (each for each in walk(node) if each.type == "type_identifier") if node else iter(())
    return parsed.text(next(names, None))


@lru_cache(maxsize=8)
def _bindings(queries: Queries, parsed: Parsed) -> dict[int, list[Binding]]:
    """By the id of each name's parent."""
    matches = list(queries.matches("locals", parsed))
    nodes = (match["scope"] for match in matches if "scope" in match)
    scopes = Spans((*node.byte_range, node.end_byte) for node in nodes)
    found: dict[int, list[Binding]] = defaultdict(list)
    for match in matches:
        name = match.get("local") or match.get("parameter")
        if name is None or (parent := name.parent) is None:
            continue
        is_parameter, declaration = "parameter" in match, match.get("declaration", name)
        if within := match.get("within"):
            found[parent.id].append(Binding(name, *within.byte_range, is_parameter))
        elif end := scopes.at(declaration.start_byte):
            found[parent.id].append(Binding(name, declaration.end_byte, end, is_parameter))
    return found
