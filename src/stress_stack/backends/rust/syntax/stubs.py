"""Rust bodies that fail, or do no work."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.rust.syntax.reading import type_name
from stress_stack.syntax.dialect import Definition, Stubs, Way
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed, child, parts, walk

_ALLOWANCE = "#![allow(unused)]"
_INTEGER = re.compile(r"[iu](?:\d+|size)")
_DEFAULTED = ("String", "Vec", "VecDeque", "HashMap", "HashSet", "BTreeMap", "BTreeSet", "PathBuf")
_ITERATOR = re.compile(r"Iterator\s*<\s*Item\s*=")


def constant(parsed: Parsed, kind: Node | None, one: bool = False) -> str | None:
    """The zero of a type, or its one. None if the type's name does not tell."""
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


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    """The compiler must still find a type for each `impl Trait` that the function returns."""
    result = function.node.child_by_field_name("return_type")
    if result is None or not any(node.type == "abstract_type" for node in walk(result)):
        return ["todo!()"]
    return [f"let value: {_concrete(parsed, result)} = todo!();", "value"]


def _concrete(parsed: Parsed, kind: Node) -> str:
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


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[Way, list[str]]:
    result = function.node.child_by_field_name("return_type")
    zero, one = constant(parsed, result), constant(parsed, result, one=True)
    ways = {Way.ZERO: zero, Way.ONE: one if one != zero else None}
    for each in reversed(parts(function.node.child_by_field_name("parameters"))):
        name, kind = parsed.field(each, "pattern"), parsed.field(each, "type")
        if each.type == "self_parameter":
            name, kind = "self", re.sub(r"^mut ", "", parsed.text(each)).replace("self", "Self")
        if kind == parsed.text(result) and name.isidentifier() and name != "_":
            ways[Way.ECHO] = name
    return {way: [] if value == "()" else [value] for way, value in ways.items() if value}


def _settle(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    """One allowance for the file names none of the helpers and imports that fell idle."""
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


STUBS = Stubs(_failing, _trivial, _settle)
