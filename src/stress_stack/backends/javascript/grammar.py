"""Parsing JavaScript and TypeScript, and reading their definitions, local names and type hints."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.definitions import Binding, Definition, doc_above
from stress_stack.syntax.scopes import is_name
from stress_stack.syntax.tree import Parsed, child, enclosing, parser, parts, walk

FUNCTIONS = frozenset(
    {"function_declaration", "generator_function_declaration", "method_definition"}
    | {"function_expression", "generator_function", "arrow_function"}
)
VARIABLES = ("lexical_declaration", "variable_declaration")
HINTS = frozenset(
    {"type_annotation", "type_arguments", "type_parameters", "type_predicate_annotation"}
    | {"asserts_annotation", "interface_declaration", "type_alias_declaration"}
    | {"function_signature", "method_signature", "ambient_declaration", "implements_clause"}
)
_BLOCKS = FUNCTIONS | {"statement_block", "for_statement", "switch_body"}


# TypeScript's grammar reads nearly all JavaScript too, and trying it first keeps the trees alike.
parse = parser("typescript", "tsx", "javascript")
CLASSES = frozenset({"class_declaration", "abstract_class_declaration", "class"})
EXPORTS = re.compile(r"(?:module\.)?exports\b\.?")
_SUITE = re.compile(r"[fx]?(?:describe|suite|context)\b")
_TEST = re.compile(r"[fx]?(?:it|test|specify)\b")
_SIGNATURES = ("function_signature", "method_signature")


def is_typed(path: str) -> bool:
    return path.endswith((".ts", ".mts", ".cts", ".tsx"))


def unwrapped(node: Node | None) -> Node | None:
    wrappers = ("parenthesized_expression", "as_expression", "satisfies_expression")
    while node is not None and node.type in wrappers and parts(node):
        node = parts(node)[0]
    return node


def parameters(function: Node) -> list[Node]:
    single = function.child_by_field_name("parameter")
    return [single] if single else parts(function.child_by_field_name("parameters"))


def bound(pattern: Node | None) -> Iterator[Node]:
    if pattern is None:
        return
    kind = pattern.type
    if kind in ("identifier", "shorthand_property_identifier_pattern"):
        yield pattern
    elif kind in ("object_pattern", "array_pattern", "rest_pattern"):
        for each in parts(pattern):
            yield from bound(each)
    elif kind == "pair_pattern":
        yield from bound(pattern.child_by_field_name("value"))
    elif kind.endswith(("assignment_pattern", "_parameter")):
        yield from bound(
            pattern.child_by_field_name("left") or pattern.child_by_field_name("pattern")
        )


def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
    kind = node.type
    if kind in FUNCTIONS or kind == "catch_clause":
        for name in (name for each in parameters(node) for name in bound(each)):
            yield Binding(name, node.start_byte, node.end_byte, kind != "catch_clause")
    elif kind in VARIABLES or (kind == "for_in_statement" and node.child_by_field_name("kind")):
        is_loop = kind == "for_in_statement"
        scope = node if is_loop else enclosing(node, _BLOCKS)
        if child(node, "var"):
            scope = enclosing(node, FUNCTIONS)
        patterns = [each.child_by_field_name("name") for each in parts(node)]
        for pattern in [node.child_by_field_name("left")] if is_loop else patterns:
            if scope is not None:
                yield from (Binding(n, scope.start_byte, scope.end_byte) for n in bound(pattern))


def is_member(parsed: Parsed, name: Node) -> bool:
    """`<div>` is no variable."""
    outer = name.parent
    is_tag = outer is not None and outer.type.startswith("jsx") and outer.type.endswith("element")
    return is_tag and parsed.text(name)[:1].islower()


def is_import(parsed: Parsed, node: Node) -> bool:
    if node.type == "export_statement":
        return bool(node.child_by_field_name("source") or child(node, "export_clause"))
    if node.type in VARIABLES:
        values = [parsed.field(each, "value") for each in parts(node)]
        return all(value.startswith("require(") for value in values)
    return node.type == "import_statement"


def is_hint(parsed: Parsed, node: Node) -> bool:
    if node.type in ("export_statement", "import_statement"):
        declared = node.child_by_field_name("declaration")
        return child(node, "type") is not None or (declared is not None and declared.type in HINTS)
    return node.type in HINTS


def definitions(parsed: Parsed) -> Iterator[Definition]:
    return _Reader(parsed).block(parsed.root, "")


def exported_names(parsed: Parsed) -> set[str]:
    """The names that are exported by a statement other than their declaration."""
    names = set()
    for node in walk(parsed.root, CLASSES | {"function_declaration", "method_definition"}):
        value = None
        if node.type == "export_statement" and not node.child_by_field_name("source"):
            value = node.child_by_field_name("value") or child(node, "export_clause", "identifier")
        elif node.type == "assignment_expression" and EXPORTS.match(parsed.field(node, "left")):
            value = node.child_by_field_name("right")
        if value is not None and value.type not in FUNCTIONS | CLASSES:
            names |= {parsed.text(n) for n in walk(value, FUNCTIONS) if is_name(n)}
    return names


class _Reader:
    def __init__(self, parsed: Parsed) -> None:
        self._parsed = parsed
        self._exported = exported_names(parsed)

    def block(self, block: Node | None, prefix: str) -> Iterator[Definition]:
        for statement in parts(block):
            node, is_exported = statement, statement.type == "export_statement"
            if is_exported or statement.type == "expression_statement":
                node = unwrapped((parts(statement) or [statement])[-1]) or statement
            for name, value, first in self._named(node, statement):
                public = is_exported or bool(EXPORTS.match(name))
                name = EXPORTS.sub("", name, count=1) if EXPORTS.match(name) else name
                public = public or name.partition(".")[0] in self._exported
                if not name and value.type != "object":
                    name = self._parsed.field(value, "name") or "default"
                yield from self._value(prefix + name, value, first, public, "." in name)
            if node.type in ("internal_module", "module"):
                inner = f"{prefix}{self._parsed.field(node, 'name')}."
                yield from self.block(node.child_by_field_name("body"), inner)
            elif node.type in ("call_expression", "unary_expression"):
                yield from self._call(node, statement, prefix)

    def _named(self, node: Node, statement: Node) -> Iterator[tuple[str, Node, Node]]:
        """Each name with its value, and the node that its definition begins with."""
        parsed = self._parsed
        if node.type in VARIABLES:
            for place, each in enumerate(parts(node)):
                name, value = parsed.field(each, "name"), each.child_by_field_name("value")
                if (value := unwrapped(value)) and not name.startswith(("{", "[")):
                    yield name, value, each if place else statement
        elif node.type == "assignment_expression":
            name, value = parsed.field(node, "left"), unwrapped(node.child_by_field_name("right"))
            while value is not None and value.type == "assignment_expression":
                value = unwrapped(value.child_by_field_name("right"))
            if value is not None and re.fullmatch(r"[\w$.]+", name):
                yield re.sub(r"\.prototype\b", "", name), value, statement
        elif node.type in FUNCTIONS | CLASSES or node.type == "object":
            yield parsed.field(node, "name"), node, statement

    def _value(
        self, name: str, node: Node, first: Node, public: bool, is_member: bool
    ) -> Iterator[Definition]:
        body = node.child_by_field_name("body")
        public = public and not name.rpartition(".")[2].startswith("_")
        if node.type in FUNCTIONS or node.type in CLASSES:
            kind = SymbolKind.METHOD if is_member else SymbolKind.FUNCTION
            kind = SymbolKind.CLASS if node.type in CLASSES else kind
            mark = "setter" if child(node, "set") else "static" if child(node, "static") else ""
            start, doc = self._opening(first)
            yield Definition(name, kind, node, start, body, doc, public, mark)
        if node.type in CLASSES or node.type == "object":
            yield from self._members(body or node, name, public)
        elif node.type == "call_expression":
            yield from self._wrapped(node, f"{name}.")

    def _members(self, body: Node, owner: str, public: bool) -> Iterator[Definition]:
        parsed = self._parsed
        for member in parts(body):
            key = next(
                filter(None, (parsed.field(member, f) for f in ("name", "key", "property"))), ""
            )
            value = member if member.type in FUNCTIONS else member.child_by_field_name("value")
            access = parsed.text(child(member, "accessibility_modifier"))
            is_open = public and not key.startswith("#") and access != "private"
            own = _label(key.strip("\"'[]").replace("#", "_"))
            if own and (value := unwrapped(value)):
                name = f"{owner}.{own}" if owner else own
                yield from self._value(name, value, member, is_open, bool(owner))

    def _call(self, call: Node, statement: Node, prefix: str) -> Iterator[Definition]:
        """The definitions in a call. A test counts as a function, named by its title."""
        parsed = self._parsed
        callee, arguments = parsed.field(call, "function"), call.child_by_field_name("arguments")
        given = parts(arguments)
        function = next((each for each in given if each.type in FUNCTIONS), None)
        if (
            function is None
            or function == given[0]
            or not (_SUITE.match(callee) or _TEST.match(callee))
        ):
            yield from self._wrapped(call, prefix)
            return
        name = prefix + (_label(parsed.text(given[0]).strip("\"'`")) or "test")
        body = function.child_by_field_name("body")
        kind = SymbolKind.CLASS if _SUITE.match(callee) else SymbolKind.FUNCTION
        yield Definition(name, kind, call, statement.start_byte, body, "", False, is_test=True)
        if kind is SymbolKind.CLASS:
            yield from self.block(body, f"{name}.")

    def _wrapped(self, call: Node, prefix: str) -> Iterator[Definition]:
        """A module may be one function that is called at once, or handed to a loader."""
        call = unwrapped(call.child_by_field_name("argument")) or call
        callee = unwrapped(call.child_by_field_name("function"))
        if callee is not None and callee.type == "member_expression":
            callee = unwrapped(callee.child_by_field_name("object"))
        if callee is not None and (
            callee.type in FUNCTIONS or self._parsed.text(callee) == "define"
        ):
            for each in map(unwrapped, [callee, *parts(call.child_by_field_name("arguments"))]):
                if each is not None and each.type in FUNCTIONS:
                    yield from self.block(each.child_by_field_name("body"), prefix)

    def _opening(self, first: Node) -> tuple[int, str]:
        """Its start, decorators included, and its docs, which may be above its overloads."""
        while (before := first.prev_named_sibling) and before.type == "decorator":
            first = before
        start, doc = first.start_byte, doc_above(self._parsed, first.start_byte)
        while not doc and (before := first.prev_named_sibling):
            if (before.child_by_field_name("declaration") or before).type not in _SIGNATURES:
                break
            first, doc = before, doc_above(self._parsed, before.start_byte)
        return start, doc


def _label(text: str) -> str:
    return " ".join(re.sub(r"[.#]|::", " ", text).split())[:80]
