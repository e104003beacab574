"""Parsing C and C++, and reading their declarations and local names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.cpp.preprocessor import masked
from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.definitions import Binding, Definition, doc_above
from stress_stack.syntax.tree import Parsed, child, enclosing, parser, parts, walk

HEADERS = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inl", ".ipp", ".tpp")
RECORDS = frozenset({"class_specifier", "struct_specifier", "union_specifier"})
_WRAPPERS = ("template_declaration", "friend_declaration")
_SCOPES = frozenset(
    {"compound_statement", "for_statement", "if_statement", "while_statement", "switch_statement"}
)
_LEAD = re.compile(rb"[ \t]*+(?:\w++(?:\([^()\n]*\)|\()?[ \t]*+)*")
_PLUS_PLUS = re.compile(rb"\b(?:namespace\s+\w*\s*\{|template\s*<|class\s+\w+\s*[:{]|std::)")
parse = parser("cpp", "c", mask=masked)


@dataclass(frozen=True)
class CppDeclaration:
    """One declaration outside all functions."""

    node: Node
    outer: Node
    """The declaration with its `template` or `friend` head."""
    owners: tuple[str, ...]
    """The classes that it is written in."""
    public: bool


def declarations(parsed: Parsed) -> Iterator[CppDeclaration]:
    return _declarations(parsed, parsed.root, (), True, True)


def _declarations(
    parsed: Parsed, block: Node, owners: tuple[str, ...], visible: bool, is_open: bool
) -> Iterator[CppDeclaration]:
    for outer in parts(block):
        node = outer
        while node.type in _WRAPPERS and parts(node):
            node = parts(node)[-1]
        body = node.child_by_field_name("body")
        if node.type == "access_specifier":
            is_open = parsed.text(node) != "private"
        elif node.type in ("namespace_definition", "linkage_specification") and body:
            name = parsed.field(node, "name") or parsed.field(node, "value")
            inner = body if body.type == "declaration_list" else node
            yield from _declarations(parsed, inner, owners, visible and bool(name), True)
        elif node.type == "ERROR":
            yield from _declarations(parsed, node, owners, visible, is_open)
        else:
            is_static = not owners and "static" in specifiers(parsed, node)
            yield CppDeclaration(node, outer, owners, visible and is_open and not is_static)
            if (record := record_of(node)) and (members := record.child_by_field_name("body")):
                inside = (*owners, record_name(parsed, node))
                is_struct = record.type != "class_specifier"
                yield from _declarations(parsed, members, inside, visible and is_open, is_struct)


def record_of(node: Node) -> Node | None:
    """The class or struct that a declaration defines."""
    record = node if node.type in RECORDS else node.child_by_field_name("type")
    is_record = record is not None and record.type in RECORDS
    return record if record and is_record and record.child_by_field_name("body") else None


def record_name(parsed: Parsed, node: Node) -> str:
    own = parsed.field(record_of(node) or node, "name")
    return dotted(own or parsed.text(declared_name(node))) or "unnamed"


def specifiers(parsed: Parsed, node: Node) -> set[str]:
    kinds = ("storage_class_specifier", "type_qualifier", "virtual")
    return {parsed.text(each) for each in node.children if each.type in kinds}


def declarators(node: Node) -> Iterator[Node]:
    """The nested declarators of a declaration, from the outermost down to the name."""
    inner = node.child_by_field_name("declarator") if not node.type.endswith("declarator") else node
    while inner is not None:
        yield inner
        if not inner.type.endswith("declarator") or inner.type.startswith("structured"):
            return
        below = inner.child_by_field_name("declarator")
        is_bare = inner.type.startswith(("reference", "parenthesized", "attributed", "variadic"))
        inner = below or (next(iter(parts(inner)), None) if is_bare else None)


def declared_name(node: Node) -> Node | None:
    last = [None, *declarators(node)][-1]
    return None if last is None or last.type.endswith("declarator") else last


def call_part(node: Node) -> Node | None:
    """The declarator that has the parameters, if this declares a function."""
    chain = list(declarators(node))
    if len(chain) > 1 and chain[-2].type == "function_declarator":
        return chain[-2]
    cast = chain[-1] if chain else None
    while cast is not None and cast.type == "qualified_identifier":
        cast = cast.child_by_field_name("name")
    if cast is None or cast.type != "operator_cast":
        return None
    return next((n for n in walk(cast) if n.type == "abstract_function_declarator"), None)


def parameters(node: Node) -> list[Node]:
    call = call_part(node)
    return parts(call.child_by_field_name("parameters")) if call else []


def parameter_types(parsed: Parsed, node: Node) -> str:
    """The parameters without names or defaults, so the same for a function and its prototype."""
    kinds = []
    for each in parameters(node):
        name, sign = declared_name(each), child(each, "=")
        end = sign.start_byte if sign else each.end_byte
        kinds.append(parsed.between(each.start_byte, name.start_byte if name else end))
    text = ",".join(kinds) + " const" * bool(child(call_part(node), "type_qualifier"))
    return " ".join(re.findall(r"\w+|\S", text)).replace("void", "", text.strip() == "void")


def function_name(parsed: Parsed, node: Node) -> str:
    name = parsed.text(declared_name(node))
    owner, word, sign = re.split(r"(\boperator\b|$)", name, maxsplit=1)
    sign = "".join(re.sub(r"(?<=.)\(.*", "", sign.strip(), flags=re.DOTALL).split())
    return dotted(owner) + word + " " * sign[:1].isalpha() + sign.replace("::", "_")


def dotted(name: str) -> str:
    while (plain := re.sub(r"<[^<>]*>", "", name)) != name:
        name = plain
    return "".join(name.split()).removeprefix("::").replace("::", ".")


def opening(parsed: Parsed, node: Node) -> int:
    """Where a declaration begins, with the macros before it that the parser did not see."""
    margin = parsed.line_start(node.start_byte)
    if _LEAD.fullmatch(parsed.source, margin, node.start_byte):
        return margin + len(parsed.indent(node.start_byte))
    return node.start_byte


def definitions(parsed: Parsed) -> Iterator[Definition]:
    every = list(declarations(parsed))
    prototypes = {
        (each.owners, function_name(parsed, each.node)): each
        for each in reversed(every)
        if each.node.type != "function_definition" and call_part(each.node)
    }
    for each in every:
        node, start = each.node, opening(parsed, each.outer)
        body = node.child_by_field_name("body") or child(node, "try_statement")
        if record := record_of(node):
            name, doc = (
                ".".join([*each.owners, record_name(parsed, node)]),
                doc_above(parsed, start),
            )
            body = record.child_by_field_name("body")
            yield Definition(name, SymbolKind.CLASS, record, start, body, doc, each.public)
        elif node.type == "function_definition" and body and call_part(node):
            name = ".".join([*each.owners, function_name(parsed, node)])
            *owners, last = name.split(".")
            first = prototypes.get((tuple(owners), last), each)
            doc = doc_above(parsed, start) or doc_above(parsed, opening(parsed, first.outer))
            is_test = _is_macro_call(parsed, each)
            if is_test:
                words = (re.sub(r"\W+", "_", parsed.text(n)).strip("_") for n in parameters(node))
                name = ".".join(filter(None, words)) or name
            kind = SymbolKind.METHOD if owners else SymbolKind.FUNCTION
            public, mark = each.public and first.public, parameter_types(parsed, node)
            yield Definition(name, kind, node, start, body, doc, public, mark, is_test)


def _is_macro_call(parsed: Parsed, each: CppDeclaration) -> bool:
    """Whether this function is really a macro with a body, such as `TEST(Suite, Name) { ... }`."""
    is_untyped = not each.owners and each.node.child_by_field_name("type") is None
    return is_untyped and bool(re.fullmatch(r"[A-Z_0-9]+", function_name(parsed, each.node)))


def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
    kind = node.type
    if kind in ("function_definition", "lambda_expression", "catch_clause"):
        holder = node.child_by_field_name("declarator") or node
        listed = parameters(node) or parts(holder.child_by_field_name("parameters"))
        for name in filter(None, map(declared_name, listed)):
            yield Binding(name, name.end_byte, node.end_byte, kind == "function_definition")
    elif kind in ("declaration", "for_range_loop") and "extern" not in specifiers(parsed, node):
        scope = node if kind == "for_range_loop" else enclosing(node, _SCOPES)
        for each in node.children_by_field_name("declarator") if scope else ():
            last = [each, *declarators(each)][-1]
            for name in parts(last) if last.type.startswith("structured") else [last]:
                if scope and name.type == "identifier":
                    start = (scope.child_by_field_name("right") or name).end_byte
                    yield Binding(name, start, scope.end_byte)


def is_member(parsed: Parsed, name: Node) -> bool:
    return name.parent is not None and name.parent.type == "qualified_identifier"


def is_import(parsed: Parsed, node: Node) -> bool:
    is_pragma = node.type == "preproc_call" and b"pragma" in parsed.raw(node)[:12]
    return is_pragma or node.type in ("preproc_include", "using_declaration")


def is_plain_c(path: str, parsed: Parsed) -> bool:
    return path.endswith(".c") or (path.endswith(".h") and not _PLUS_PLUS.search(parsed.source))
