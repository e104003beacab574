"""JavaScript and TypeScript bodies that fail, or do no work."""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.javascript.syntax.reading import FUNCTIONS, bound, is_typed, parameters
from stress_stack.syntax.dialect import Definition, Stubs, Way
from stress_stack.syntax.scopes import is_name
from stress_stack.syntax.tree import Edit, Parsed, child, parts, walk

THROW = 'throw new Error("not implemented");'
_UNCHECKED = "// @ts-nocheck"
_ZEROS = {"string": '""', "number": "0", "boolean": "false"}


def result_type(parsed: Parsed, function: Node) -> str:
    kind = re.sub(r"^:\s*(?:Promise<(.*)>)?", r"\1", parsed.field(function, "return_type"))
    return "boolean" if " is " in kind else kind


def zero(kind: str) -> str:
    return "[]" if kind.endswith("[]") else _ZEROS.get(kind, "undefined")


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    node = function.node
    if not is_typed(path):
        return [THROW]
    if not node.child_by_field_name("return_type") and _returns_value(node):
        # Were it only to throw, its type would be inferred as void, and its callers refused.
        return [*_mentions(parsed, node), f"return ((): any => {{ {THROW} }})();"]
    return [*_mentions(parsed, node), THROW]


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[Way, list[str]]:
    node = function.node
    lead = _mentions(parsed, node) if is_typed(path) else []
    if parsed.field(node, "name") == "constructor":
        statements = (parsed.text(each) for each in parts(function.body))
        return {Way.ZERO: [*(text for text in statements if text.startswith("super(")), *lead]}
    if not _returns_value(node):
        return {Way.ZERO: lead}
    kind = result_type(parsed, node)
    values = {Way.ZERO: zero(kind)}
    if kind in ("", "boolean", "number"):
        values[Way.ONE] = "1" if kind == "number" else "true"
    names = [parsed.text(name) for each in parameters(node) for name in bound(each)]
    if names and kind != "boolean":
        values[Way.ECHO] = names[0]
    cast = " as any" * is_typed(path)
    return {way: [*lead, f"return {value}{cast};"] for way, value in values.items()}


def _returns_value(function: Node) -> bool:
    body = function.child_by_field_name("body")
    if body is None or child(function, "set"):
        return False
    inside = walk(body, FUNCTIONS)
    returns = (node for node in inside if node.type == "return_statement" and parts(node))
    return body.type != "statement_block" or any(returns)


def _mentions(parsed: Parsed, function: Node) -> list[str]:
    """For `noUnusedParameters`."""
    names = [parsed.text(name) for each in parameters(function) for name in bound(each)]
    return [f"void [{', '.join(names)}];"] if names else []


def _settle(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    """For `noUnusedLocals`, without pointing at the helpers and imports that fell idle."""
    if not is_typed(path) or _UNCHECKED.encode() in after.source:
        return
    old, new = _counts(before), _counts(after)
    idle = any(old[name] > new[name] == 1 for name in _unexported(after))
    if idle or before.source.count(b"super(") > after.source.count(b"super("):
        at = after.next_line(0) if after.source.startswith(b"#!", after.top) else after.top
        yield Edit(at, at, after.encode(f"{_UNCHECKED}\n"))


def _counts(parsed: Parsed) -> Counter[str]:
    return Counter(parsed.text(node) for node in walk(parsed.root) if is_name(node))


def _unexported(parsed: Parsed) -> Iterator[str]:
    for node in walk(parsed.root, ("statement_block",)):
        outer = node.parent
        is_private = parsed.text(child(node, "accessibility_modifier")) == "private"
        if node.type == "import_clause":
            yield from (parsed.text(name) for name in walk(node) if is_name(name))
        elif is_private or parsed.field(node, "name").startswith("#"):
            yield parsed.field(node, "name") or parsed.field(node, "pattern")
        elif outer is not None and outer.type == "program":
            named = [node, *parts(node)] if node.type.endswith("declaration") else []
            yield from (parsed.field(each, "name") for each in named)


STUBS = Stubs(_failing, _trivial, _settle, "  ")
