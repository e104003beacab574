"""Parsing Rust, and reading its definitions, test-only items, local names and types."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node

from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.definitions import Binding, Definition, prose
from stress_stack.syntax.tree import COMMENTS, Parsed, child, enclosing, parser, parts, walk

TYPES = frozenset({"struct_item", "enum_item", "union_item", "trait_item"})
_FOR_TESTS = re.compile(
    r"#!?\[(?:(?:\w+::)*(?:test|bench|rstest|test_case|quickcheck)\b"
    r"|cfg\((?:test\)|all\((?:[^()]*,)?test[,)]|all\(.*\),test\)\)))"
)
_DOC = re.compile(r"///(?!/)|/\*\*(?![*/])")
_CONDITIONAL = frozenset({"if_expression", "while_expression", "match_arm"})
_INTEGER = re.compile(r"[iu](?:\d+|size)")
_DEFAULTED = ("String", "Vec", "VecDeque", "HashMap", "HashSet", "BTreeMap", "BTreeSet", "PathBuf")


parse = parser("rust")


def preamble(item: Node) -> list[Node]:
    """The attributes and comments before an item, in order."""
    found = []
    before = item.prev_sibling
    while before is not None and (before.type == "attribute_item" or before.type in COMMENTS):
        found.append(before)
        before = before.prev_sibling
    return found[::-1]


def attributes(item: Node) -> list[Node]:
    return [node for node in preamble(item) if node.type == "attribute_item"]


def type_name(parsed: Parsed, node: Node | None) -> str:
    """A type's name, without its path, its arguments or a reference."""
    while node is not None and (
        inner := node.child_by_field_name("type") or node.child_by_field_name("name")
    ):
        node = inner
    return re.sub(r"\W+", "_", parsed.text(node)).strip("_") or "unit"


def definitions(parsed: Parsed) -> Iterator[Definition]:
    return _definitions(parsed, parsed.root, "", None)


def _definitions(
    parsed: Parsed, block: Node, prefix: str, owner: Node | None
) -> Iterator[Definition]:
    for node in parts(block):
        name, body = prefix + parsed.field(node, "name"), node.child_by_field_name("body")
        if node.type == "function_item":
            kind = SymbolKind.METHOD if owner else SymbolKind.FUNCTION
            yield _definition(parsed, node, name, kind, owner)
        elif node.type in TYPES:
            yield _definition(parsed, node, name, SymbolKind.CLASS, None)
        if body is not None and node.type in ("mod_item", "trait_item", "impl_item"):
            if node.type == "impl_item":
                name = prefix + type_name(parsed, node.child_by_field_name("type"))
            yield from _definitions(
                parsed, body, f"{name}.", None if node.type == "mod_item" else node
            )


def _definition(
    parsed: Parsed, node: Node, name: str, kind: SymbolKind, owner: Node | None
) -> Definition:
    trait = parsed.field(owner, "trait") if owner else ""
    visible = owner if owner and owner.type == "trait_item" else node
    body = node.child_by_field_name("body")
    return Definition(
        name,
        kind,
        node,
        [*attributes(node), node][0].start_byte,
        body if body and parsed.raw(body).startswith(b"{") else None,
        prose([text for each in preamble(node) if _DOC.match(text := parsed.text(each))]),
        bool(trait) or parsed.text(child(visible, "visibility_modifier")) == "pub",
        re.sub(r"\w+::", "", trait),
        any(start <= node.start_byte < end for start, end in test_spans(parsed)),
    )


@lru_cache(maxsize=64)
def test_spans(parsed: Parsed) -> tuple[tuple[int, int], ...]:
    spans: list[tuple[int, int]] = []
    for node in walk(parsed.root, ("token_tree",)):
        if not node.type.endswith("attribute_item") or (spans and node.start_byte < spans[-1][1]):
            continue
        if _FOR_TESTS.match("".join(parsed.text(node).split())):
            item = node.parent if node.type.startswith("inner") else node
            while item is not None and (item.type == "attribute_item" or item.type in COMMENTS):
                item = item.next_named_sibling
            if item is not None:
                spans.append(([*attributes(item), item][0].start_byte, item.end_byte))
    return tuple(spans)


def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
    kind, body = node.type, None
    if kind in ("function_item", "closure_expression", "for_expression"):
        body = node.child_by_field_name("body")
    if body is not None:
        listed = parts(node.child_by_field_name("parameters")) or [node]
        for each in listed if listed != [node] or kind == "for_expression" else ():
            for name in bound(parsed, each.child_by_field_name("pattern") or each):
                yield Binding(name, body.start_byte, body.end_byte, kind == "function_item")
    elif kind in ("let_declaration", "let_condition", "match_pattern"):
        scope = node.parent if kind == "let_declaration" else enclosing(node, _CONDITIONAL)
        pattern = (
            node.children[0] if kind == "match_pattern" else node.child_by_field_name("pattern")
        )
        if scope is not None and pattern is not None:
            end = (scope.child_by_field_name("consequence") or scope).end_byte
            start = pattern.end_byte if kind == "match_pattern" else node.end_byte
            yield from (Binding(name, start, end) for name in bound(parsed, pattern))


def bound(parsed: Parsed, pattern: Node) -> Iterator[Node]:
    """The names that a pattern binds. One that begins with a capital is a constant or a variant."""
    for node in walk(
        pattern, ("scoped_identifier", "macro_invocation", "lifetime", "attribute_item")
    ):
        is_name = node.type in ("identifier", "shorthand_field_identifier")
        if is_name and not parsed.text(node)[:1].isupper():
            yield node


def is_member(parsed: Parsed, name: Node) -> bool:
    outer = name.parent
    if outer is None:
        return False
    if outer.type != "token_tree":
        is_macro = outer.type == "macro_invocation"
        return is_macro or outer.type.startswith(("scoped_", "lifetime", "label", "attribute"))
    # A macro's arguments are bare tokens.
    before = parsed.source[max(0, name.start_byte - 80) : name.start_byte].rstrip()
    is_reached = before.endswith((b".", b"::", b"'")) and not before.endswith(b"..")
    return is_reached or bool(
        re.match(rb"::|!(?!=)", parsed.source[name.end_byte : name.end_byte + 2])
    )


def is_import(parsed: Parsed, node: Node) -> bool:
    kind = node.type
    if kind == "inner_attribute_item":
        return parsed.raw(node).startswith((b"#![allow", b"#![doc"))
    is_outside = kind == "mod_item" and node.child_by_field_name("body") is None
    return is_outside or kind in ("use_declaration", "extern_crate_declaration")


def is_hint(parsed: Parsed, node: Node) -> bool:
    hints = (b"allow", b"doc", b"inline", b"must_use", b"warn", b"expect", b"rustfmt")
    return node.type.endswith("attribute_item") and parsed.raw(node).lstrip(b"#![").startswith(
        hints
    )


def constant(parsed: Parsed, kind: Node | None, one: bool = False) -> str | None:
    """The zero of a type, or its one, as an expression. None if the type's name does not tell."""
    if kind is None or kind.type == "unit_type":
        return "()"
    text, name = parsed.text(kind), type_name(parsed, kind)
    if kind.type == "primitive_type":
        digit = str(int(one))
        plain = {"bool": str(one).lower(), "char": f"'{digit}'", "f32": f"{digit}.0"}
        return digit if _INTEGER.fullmatch(text) else plain.get(text.replace("f64", "f32"))
    if kind.type == "reference_type":
        is_slice = re.search(r"\[[^;]*\]$", text) and not child(kind, "mutable_specifier")
        return '""' if name == "str" and "[" not in text else "&[]" if is_slice else None
    if kind.type == "tuple_type":
        values = [constant(parsed, each, one) for each in parts(kind)]
        return f"({', '.join(map(str, values))},)" if all(values) else None
    return _named_constant(parsed, kind, name, one)


def _named_constant(parsed: Parsed, kind: Node, name: str, one: bool) -> str | None:
    if not kind.type.endswith(("generic_type", "type_identifier")):
        return None
    arguments = [
        n for n in parts(kind.child_by_field_name("type_arguments")) if n.type != "lifetime"
    ]
    if name == "Result" and (arguments or parsed.text(kind).endswith("fmt::Result")):
        inner = constant(parsed, arguments[0] if arguments else None, one)
        return inner and f"Ok({inner})"
    if name == "Option":
        inner = constant(parsed, arguments[0], one) if one and arguments else None
        return f"Some({inner})" if inner else "None"
    if name == "Ordering":
        return f"{parsed.text(kind)}::{'Greater' if one else 'Equal'}"
    is_text = name == "Cow" and [parsed.text(each) for each in arguments] == ["str"]
    return "Default::default()" if is_text or name in _DEFAULTED else None
