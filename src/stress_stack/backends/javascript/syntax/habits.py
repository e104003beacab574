"""How tests are written for vitest, jest, mocha and `node --test`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.javascript.syntax.reading import FUNCTIONS, VARIABLES, bound
from stress_stack.syntax.habits import Habits
from stress_stack.syntax.tree import Parsed, child, parts

_HOLDER = re.compile(r"(?:t\.)?[fx]?(?:describe|suite|context|it|test|specify)\b")
_EACH = re.compile(r"\.(?:each|for)\b")
_RUNNERS = re.compile(r"vitest|@jest/globals|mocha|node:test")


def _inside(parsed: Parsed, node: Node) -> Node | None:
    call = parts(node)[0] if node.type == "expression_statement" and parts(node) else None
    if call is not None and call.type == "await_expression":
        call = child(call, "call_expression")
    callee = parsed.field(call, "function") if call else ""
    if call is None or not _HOLDER.match(callee) or _EACH.search(callee):
        return None
    functions = (n for n in parts(call.child_by_field_name("arguments")) if n.type in FUNCTIONS)
    return next((each.child_by_field_name("body") for each in functions), None)


def _declared(parsed: Parsed, node: Node) -> Iterator[str]:
    if node.type in VARIABLES:
        for each in parts(node):
            yield from map(parsed.text, bound(each.child_by_field_name("name")))
    elif node.type.endswith("_declaration"):
        yield from map(parsed.text, node.children_by_field_name("name"))


def _imports(parsed: Parsed, node: Node, names: set[str]) -> Iterator[str]:
    source, clause = parsed.field(node, "source"), child(node, "import_clause")
    if node.type in VARIABLES and names.intersection(_declared(parsed, node)):
        yield " ".join(parsed.text(node).split())
    elif clause is not None and not _RUNNERS.fullmatch(source[1:-1]):
        braces = child(clause, "named_imports")
        plain, named = (
            [text for text in map(parsed.text, nodes) if text.split()[-1] in names]
            for nodes in ([n for n in parts(clause) if n != braces], parts(braces))
        )
        if used := plain + [f"{{ {', '.join(named)} }}"] * bool(named):
            yield f"import {', '.join(used)} from {source};"


HABITS = Habits(
    blocks=frozenset({"statement_block"}),
    loops=frozenset({"for_statement", "for_in_statement", "while_statement"}),
    lists=frozenset({"array", "object"}),
    inside=_inside,
    declared=_declared,
    imports=_imports,
    check=(
        r"\.(?:should\b|expect\(|assert\b)|\bthrow\b"
        r"|(?<![\w$.])(?:t\.(?!test)\w+|ok|throws|rejects|match|\w*[eE]qual)\("
    ),
    whole=r"\bdone\(|\bexpect\.(?:assertions|hasAssertions)\(",
    hook=r"(?:before(?:Each|All)?|(?:vi|jest)\.(?:mock|useFakeTimers))\(",
)
