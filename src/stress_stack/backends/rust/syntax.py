"""The dialect for Rust: stub bodies, what may be mutated, and how tests are written."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.rust import grammar
from stress_stack.backends.rust.grammar import attributes, bound, constant, test_spans, type_name
from stress_stack.backends.rust.resolver.references import RustResolver
from stress_stack.backends.rust.scaffold import scaffold
from stress_stack.syntax.bodies import TrivialBody, by_return_type
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import Dialect, Mutations, Stubs, TestIdioms, numbered_name
from stress_stack.syntax.engine import SyntaxEngine
from stress_stack.syntax.mutation_rules import callee
from stress_stack.syntax.scopes import is_name
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed, child, enclosing, parts, walk

_ALLOWANCE = "#![allow(unused)]"
_ITERATOR = re.compile(r"Iterator\s*<\s*Item\s*=")
_FIXED = {"macro_invocation", "macro_definition", "attribute_item", "inner_attribute_item"}
_FIXED |= {"type_arguments", "type_parameters", "enum_item", "extern_modifier"}
_UNSEEN = re.compile(r"[.:](?:with_capacity|reserve(?:_exact)?)$")
_LIBRARY = re.compile(rb"(?<!test\]\n)(?<!test\]\r\n)^pub\b|#\[cfg\(test\)\]", re.MULTILINE)


def syntax() -> SyntaxEngine:
    return SyntaxEngine(RUST)


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    """The compiler must still find a type for each `impl Trait` that the function returns."""
    result = function.node.child_by_field_name("return_type")
    if result is None or not any(node.type == "abstract_type" for node in walk(result)):
        return ["todo!()"]
    return [f"let value: {_concrete(parsed, result)} = todo!();", "value"]


def _concrete(parsed: Parsed, kind: Node) -> str:
    """A type with each `impl Trait` in it replaced by some type that implements the trait."""
    is_opaque = kind.type == "bounded_type" and parsed.text(kind).startswith("impl")
    if kind.type != "abstract_type" and not is_opaque:
        text, at = "", kind.start_byte
        for each in kind.named_children:
            text += parsed.between(at, each.start_byte) + _concrete(parsed, each)
            at = each.end_byte
        return " ".join((text + parsed.between(at, kind.end_byte)).split())
    bounds = " ".join(parsed.text(kind).removeprefix("impl").split())
    if _ITERATOR.search(bounds):
        item = next(node for node in walk(kind) if node.type == "type_binding")
        root = "std" if re.search(rb"\bstd::", parsed.source) else "core"
        return f"{root}::iter::Empty<{_concrete(parsed, parts(item)[-1])}>"
    if call := next((node for node in walk(kind) if node.type == "function_type"), None):
        return re.sub(r"^Fn\w*| ?\+.*", lambda m: "fn" * m[0].startswith("F"), parsed.text(call))
    if re.match(r"(?:\w+::)*(?:Display|Debug|ToString|AsRef<str>|Into<String>)", bounds):
        return "&'static str"
    boxed = f"Box<dyn {bounds}>"
    return f"std::pin::Pin<{boxed}>" if "Future" in bounds else boxed


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[TrivialBody, list[str]]:
    result = function.node.child_by_field_name("return_type")
    zero, one = constant(parsed, result), constant(parsed, result, one=True)
    ways = {TrivialBody.ZERO: zero, TrivialBody.ONE: one if one != zero else None}
    for each in reversed(parts(function.node.child_by_field_name("parameters"))):
        name, kind = parsed.field(each, "pattern"), parsed.field(each, "type")
        if each.type == "self_parameter":
            name, kind = "self", re.sub(r"^mut ", "", parsed.text(each)).replace("self", "Self")
        if kind == parsed.text(result) and name.isidentifier() and name != "_":
            ways[TrivialBody.ECHO] = name
    return {way: [] if value == "()" else [value] for way, value in ways.items() if value}


def _settle(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    """Allow unused code in the whole file, so that nothing points at the helpers of the answer."""
    if _ALLOWANCE.encode() in after.source:
        return
    at = after.top
    for node in after.root.children:
        if node.type in ("inner_attribute_item", "shebang") or child(
            node, "inner_doc_comment_marker"
        ):
            at = node.end_byte
            rest = after.source[at : after.next_line(at - 1)]
            at += len(rest) if not rest.strip() or rest.strip().startswith(b"//") else 0
        elif node.type not in COMMENTS:
            break
    yield Edit(at, at, after.encode(f"{_ALLOWANCE}\n"))


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    kind, outer = node.type, node.parent
    if kind in _FIXED or kind.endswith("_type") or outer is None:
        return True
    # A match must stay exhaustive, an array keep its length, and `pair.0` its type.
    for holder, field in (("array_expression", "length"), ("field_expression", "field")):
        if outer.type == holder and outer.child_by_field_name(field) == node:
            return True
    if outer.type == "type_cast_expression" and parsed.field(outer, "type").startswith("*"):
        return True
    if outer.type == "match_pattern":
        return outer.child_by_field_name("condition") != node
    is_pattern = kind.endswith("_pattern") and kind != "match_pattern"
    return is_pattern or _UNSEEN.search(callee(parsed, node)) is not None


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    is_body = node.type == "block" and node.parent and node.parent.type == "function_item"
    if not is_body and node.type != "return_expression":
        return
    function = enclosing(node, ("function_item", "closure_expression", "async_block"))
    result = function.child_by_field_name("return_type") if function else None
    zero = constant(parsed, result) if result else None
    for value in parts(node)[-1:]:
        is_value = value.type.endswith(("expression", "identifier"))
        if zero and is_value and not parsed.text(value).endswith(("::new()", "::default()")):
            yield value, zero


def _inside(parsed: Parsed, node: Node) -> Node | None:
    is_local = node.parent is not None and node.parent.type == "block"
    is_holder = node.type in ("function_item", "mod_item") and not is_local
    return node.child_by_field_name("body") if is_holder else None


def _declared(parsed: Parsed, node: Node) -> Iterator[str]:
    if node.type == "let_declaration" and (pattern := node.child_by_field_name("pattern")):
        yield from map(parsed.text, bound(parsed, pattern))
    elif node.type == "impl_item":
        yield type_name(parsed, node.child_by_field_name("type"))
    elif node.type.endswith(("_item", "macro_definition")) and node.type != "mod_item":
        yield from map(parsed.text, node.children_by_field_name("name"))


def _imports(parsed: Parsed, node: Node, names: set[str]) -> Iterator[str]:
    text = " ".join(parsed.text(node).split())
    if node.type == "use_declaration" and _is_support(parsed, node) and text != "use super::*;":
        last = {parsed.text(n) for n in walk(node) if is_name(n) and not _is_path(n)}
        if "*" in text or last & names:
            yield text


def _is_path(name: Node) -> bool:
    """Whether `::` follows it."""
    outer = name.parent if name.next_sibling is None and name.parent else name
    return any(n.next_sibling and n.next_sibling.type == "::" for n in (name, outer))


def _is_support(parsed: Parsed, node: Node) -> bool:
    is_within = any(start <= node.start_byte < end for start, end in test_spans(parsed))
    return is_within or not _LIBRARY.search(parsed.source)


def _remark(parsed: Parsed, test: Node) -> str:
    marks = (" ".join(parsed.text(each).split()) for each in attributes(test))
    return "\n".join(
        f"// under {m}" for m in marks if re.match(r"#\[(?:should_panic|(?:test_)?case)", m)
    )


_STUBS = Stubs(failing=_failing, trivial=by_return_type(_trivial), settle=_settle)


_MUTATIONS = Mutations(
    is_fixed=_is_fixed,
    emptied=_emptied,
    opposites=(
        *(("starts_with", "ends_with"), ("trim_start", "trim_end"), ("min", "max"), ("any", "all")),
        *(("is_some", "is_none"), ("is_ok", "is_err"), ("floor", "ceil")),
        *(("saturating_add", "saturating_sub"), ("checked_add", "checked_sub")),
        *(("to_lowercase", "to_uppercase"), ("strip_prefix", "strip_suffix")),
    ),
)


_IDIOMS = TestIdioms(
    blocks=frozenset({"block"}),
    loops=frozenset({"for_expression", "while_expression"}),
    groups=frozenset({"mod_item"}),
    lists=frozenset({"array_expression", "token_tree"}),
    inside=_inside,
    declared=_declared,
    imports=_imports,
    is_support=_is_support,
    check=r"\b(?:panic|unreachable|assert\w*)!|\.(?:unwrap_err|expect_err|assert\w*)\(.*\);\s*$",
    mutable_argument="&mut ",
    remark=_remark,
    renamed=numbered_name,
)


RUST = Dialect(
    name="rust",
    suffixes=(".rs",),
    parse=grammar.parse,
    read_definitions=grammar.definitions,
    bindings=grammar.bindings,
    stubs=_STUBS,
    mutations=_MUTATIONS,
    strings=frozenset({"string_literal", "raw_string_literal"}),
    declarers=grammar.TYPES
    | {"function_item", "function_signature_item", "const_item", "static_item", "type_item"}
    | {"field_declaration", "enum_variant", "mod_item", "macro_definition"},
    is_import=grammar.is_import,
    is_member=grammar.is_member,
    is_hint=grammar.is_hint,
    test_spans=grammar.test_spans,
    idioms=_IDIOMS,
    resolver=RustResolver,
    scaffold=scaffold,
)
