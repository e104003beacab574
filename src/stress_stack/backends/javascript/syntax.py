"""The dialect for JavaScript and TypeScript: stub bodies, what may be mutated, and tests.

Tests may be written for Vitest, Jest, Mocha or `node --test`.
"""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.javascript import grammar
from stress_stack.backends.javascript.grammar import (
    CLASSES,
    FUNCTIONS,
    VARIABLES,
    bound,
    definitions,
    is_typed,
    parameters,
)
from stress_stack.backends.javascript.resolver.references import JavaScriptResolver
from stress_stack.backends.javascript.scaffold import scaffold
from stress_stack.domain.symbols import ChoiceKind
from stress_stack.syntax.bodies import TrivialBody, by_return_type
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import (
    Dialect,
    Mutations,
    MutationSite,
    SourceFault,
    Stubs,
    TestIdioms,
)
from stress_stack.syntax.engine import SyntaxEngine
from stress_stack.syntax.mutation_rules import callee
from stress_stack.syntax.scopes import is_name
from stress_stack.syntax.tree import Edit, Parsed, child, enclosing, parts, walk

_THROW = 'throw new Error("not implemented");'
_UNCHECKED = "// @ts-nocheck"
_ZEROS = {"string": '""', "number": "0", "boolean": "false"}
_GUARD = re.compile(r"\b(?:typeof|instanceof|isArray)\b|= (?:null|undefined)\b")
_DEFAULTS = ("string", "number", "array", "object")
_UNSEEN = re.compile(r"(?:console|logger|log)\.\w+|debug|assert(?:\.\w+)?|require|import")
_HOLDER = re.compile(r"(?:t\.)?[fx]?(?:describe|suite|context|it|test|specify)\b")
_EACH = re.compile(r"\.(?:each|for)\b")
_FRAMEWORKS = re.compile(r"vitest|@jest/globals|mocha|node:test")


def syntax() -> SyntaxEngine:
    return SyntaxEngine(JAVASCRIPT)


def _result_type(parsed: Parsed, function: Node) -> str:
    kind = re.sub(r"^:\s*(?:Promise<(.*)>)?", r"\1", parsed.field(function, "return_type"))
    return "boolean" if " is " in kind else kind


def _zero(kind: str) -> str:
    return "[]" if kind.endswith("[]") else _ZEROS.get(kind, "undefined")


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    node = function.node
    if not is_typed(path):
        return [_THROW]
    if not node.child_by_field_name("return_type") and _returns_value(node):
        # Were it only to throw, its type would be inferred as void, and its callers refused.
        return [*_mentions(parsed, node), f"return ((): any => {{ {_THROW} }})();"]
    return [*_mentions(parsed, node), _THROW]


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[TrivialBody, list[str]]:
    node = function.node
    lead = _mentions(parsed, node) if is_typed(path) else []
    if parsed.field(node, "name") == "constructor":
        statements = (parsed.text(each) for each in parts(function.body))
        return {
            TrivialBody.ZERO: [*(text for text in statements if text.startswith("super(")), *lead]
        }
    if not _returns_value(node):
        return {TrivialBody.ZERO: lead}
    kind = _result_type(parsed, node)
    values = {TrivialBody.ZERO: _zero(kind)}
    if kind in ("", "boolean", "number"):
        values[TrivialBody.ONE] = "1" if kind == "number" else "true"
    names = [parsed.text(name) for each in parameters(node) for name in bound(each)]
    if names and kind != "boolean":
        values[TrivialBody.ECHO] = names[0]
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
    """A statement that uses every parameter, which `noUnusedParameters` demands."""
    names = [parsed.text(name) for each in parameters(function) for name in bound(each)]
    return [f"void [{', '.join(names)}];"] if names else []


def _settle(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    """Turn off type checks if `noUnusedLocals` would fail.

    That is done for the whole file, so that nothing points at the helpers of the answer.
    """
    if not is_typed(path) or _UNCHECKED.encode() in after.source:
        return
    old, new = _counts(before), _counts(after)
    has_unused = any(old[name] > new[name] == 1 for name in _unexported(after))
    if has_unused or before.source.count(b"super(") > after.source.count(b"super("):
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


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    kind = node.type
    if kind.endswith("_type") or kind in ("throw_statement", "decorator", "enum_declaration"):
        return True
    return _UNSEEN.fullmatch(callee(parsed, node)) is not None


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    function = enclosing(node, FUNCTIONS) if node.type == "return_statement" else None
    if function is not None:
        value = _zero(_result_type(parsed, function))
        if value != "undefined" or not is_typed(path):
            yield from ((each, value) for each in parts(node))


def _narrows_type(path: str, parsed: Parsed, node: Node) -> bool:
    """Whether TypeScript relies on this condition or statement to know a type."""
    if not is_typed(path):
        return False
    if node.type == "expression_statement" and re.match(r"this\.#?\w+ =", parsed.text(node)):
        return parsed.field(enclosing(node, FUNCTIONS) or node, "name") == "constructor"
    test = node.child_by_field_name("condition") or node
    if test == node and node.type not in ("binary_expression", "unary_expression"):
        return False
    right = node.child_by_field_name("right")
    is_default = parsed.field(node, "operator") == "||" and right and right.type in _DEFAULTS
    return bool(is_default or _GUARD.search(parsed.text(test)))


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
    elif clause is not None and not _FRAMEWORKS.fullmatch(source[1:-1]):
        braces = child(clause, "named_imports")
        plain, named = (
            [text for text in map(parsed.text, nodes) if text.split()[-1] in names]
            for nodes in ([n for n in parts(clause) if n != braces], parts(braces))
        )
        if used := plain + [f"{{ {', '.join(named)} }}"] * bool(named):
            yield f"import {', '.join(used)} from {source};"


def _renamed(parsed: Parsed, test: Node, number: int) -> Iterator[Edit]:
    """A loop may make several tests, and each needs a new title."""
    for call in (node for node in walk(test) if node.type == "call_expression"):
        given = parts(call.child_by_field_name("arguments"))
        has_body = any(each.type in FUNCTIONS for each in given[1:])
        if has_body and _HOLDER.match(parsed.field(call, "function")):
            title, ending = given[0], b" (derived %d)" % number
            if title.type in ("string", "template_string"):
                yield Edit(title.end_byte - 1, title.end_byte - 1, ending)
            else:
                yield Edit(title.end_byte, title.end_byte, b' + "%s"' % ending)


def _choices(site: MutationSite) -> Iterator[tuple[ChoiceKind, SourceFault]]:
    node = site.node
    if node.type == "new_expression" and site.parent.type == "throw_statement":
        kind = node.child_by_field_name("constructor")
        if kind and site.text(kind) != "Error":
            yield ChoiceKind.ERROR, site.become(kind, "Error")
    elif node.type == "for_in_statement" and child(node, "of"):
        if items := node.child_by_field_name("right"):
            yield ChoiceKind.ORDER, site.become(items, f"[...{site.text(items)}].reverse()")
    elif re.search(r"\.(?:sort|toSorted)$", callee(site.parsed, node)):
        yield ChoiceKind.ORDER, site.become(node, f"{site.text()}.reverse()")


_STUBS = Stubs(failing=_failing, trivial=by_return_type(_trivial), settle=_settle, step="  ")


_MUTATIONS = Mutations(
    is_fixed=_is_fixed,
    emptied=_emptied,
    opposites=(
        *(("startsWith", "endsWith"), ("trimStart", "trimEnd"), ("padStart", "padEnd")),
        *(("toLowerCase", "toUpperCase"), ("some", "every"), ("min", "max"), ("floor", "ceil")),
    ),
    is_spared=_narrows_type,
)


_IDIOMS = TestIdioms(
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
    indivisible=r"\bdone\(|\bexpect\.(?:assertions|hasAssertions)\(",
    set_up=r"(?:before(?:Each|All)?|(?:vi|jest)\.(?:mock|useFakeTimers))\(",
    renamed=_renamed,
    has_free_blocks=True,
)


JAVASCRIPT = Dialect(
    name="javascript",
    suffixes=(".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
    parse=grammar.parse,
    read_definitions=definitions,
    bindings=grammar.bindings,
    stubs=_STUBS,
    mutations=_MUTATIONS,
    strings=frozenset({"string", "template_string"}),
    declarers=CLASSES
    | {"function_declaration", "generator_function_declaration", "variable_declarator"}
    | {"interface_declaration", "type_alias_declaration", "enum_declaration"},
    is_import=grammar.is_import,
    optional_semicolons=True,
    variables=frozenset(
        {"identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern"}
    ),
    is_member=grammar.is_member,
    is_hint=grammar.is_hint,
    choices=_choices,
    idioms=_IDIOMS,
    resolver=JavaScriptResolver,
    scaffold=scaffold,
)
