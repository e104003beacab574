"""The dialect for Java: stub bodies, what may be mutated, and how JUnit's tests are written."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tree_sitter import Node

from stress_stack.backends.java.scaffold import NUMBERS, RULES, TYPES, imported_name, zero
from stress_stack.domain.symbols import ChoiceKind
from stress_stack.syntax.bodies import TrivialBody, by_return_type, without_unused_imports
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import (
    Dialect,
    Mutations,
    MutationSite,
    SourceFault,
    Stubs,
    TestIdioms,
    numbered_name,
)
from stress_stack.syntax.engine import SyntaxEngine
from stress_stack.syntax.queries import Queries
from stress_stack.syntax.scaffold import copy_declarations
from stress_stack.syntax.tree import Edit, Parsed, child, enclosing, parser, parts, walk

_QUERIES = Queries(Path(__file__).with_name("queries"))
_FIXED = frozenset(
    {"modifiers", "switch_label", "throw_statement", "assert_statement", "static_initializer"}
)
_UNSEEN = re.compile(r"(?i:log(?:ger)?)\.|System\.(?:out|err)\.|new StringBu\w+\(\d+\)$")
_LAST_COMMA = re.compile(rb",(?=(?:\s|//.*\n)*\))")
_ROWS = re.compile(r"(?:Stream\.of|List\.of|Arrays\.asList)$")


def syntax() -> SyntaxEngine:
    return SyntaxEngine(JAVA)


def _opening(parsed: Parsed, function: Definition) -> list[str]:
    """A constructor can't do without its call of `super` or `this`."""
    call = child(function.body, "explicit_constructor_invocation")
    return [parsed.text(call)] if call else []


def _failing(path: str, parsed: Parsed, function: Definition) -> list[str]:
    # It is an Error, since tests often expect an UnsupportedOperationException or catch any other.
    return [*_opening(parsed, function), 'throw new InternalError("not implemented");']


def _trivial(path: str, parsed: Parsed, function: Definition) -> dict[TrivialBody, list[str]]:
    kind = parsed.field(function.node, "type")
    if kind in ("", "void"):
        # A constructor that did nothing would leave final fields without values.
        return {TrivialBody.ZERO: []} if kind else {}
    values = {TrivialBody.ZERO: zero(kind)}
    if kind in NUMBERS or kind == "boolean":
        values[TrivialBody.ONE] = "true" if kind == "boolean" else "1"
    for each in reversed(parts(function.node.child_by_field_name("parameters"))):
        if parsed.field(each, "type") == kind:
            values[TrivialBody.ECHO] = parsed.field(each, "name")
    return {way: [f"return {value};"] for way, value in values.items()}


def _settle(path: str, before: Parsed, after: Parsed) -> Iterator[Edit]:
    """A list of arguments that has lost its last row must lose the comma before that too."""
    yield from without_unused_imports(imported_name, before, after)
    for comma in _LAST_COMMA.finditer(after.source) if after.broken else ():
        node = after.root.descendant_for_byte_range(*comma.span())
        if node is not None and node.type == ",":
            yield Edit(*comma.span(), b"")


def _is_fixed(parsed: Parsed, node: Node) -> bool:
    is_call = node.type in ("method_invocation", "object_creation_expression")
    return node.type in _FIXED or (is_call and _UNSEEN.match(parsed.text(node)) is not None)


def _emptied(path: str, parsed: Parsed, node: Node) -> Iterator[tuple[Node, str]]:
    if node.type == "return_statement" and parts(node):
        function = enclosing(node, ("method_declaration", "lambda_expression"))
        if function is not None and (kind := parsed.field(function, "type")):
            yield parts(node)[0], zero(kind)


def _other_exception(site: MutationSite) -> Iterator[tuple[ChoiceKind, SourceFault]]:
    kind = site.node.child_by_field_name("type") if site.parent.type == "throw_statement" else None
    if kind is not None and site.node.type == "object_creation_expression":
        other = "Error" if site.text(kind) == "RuntimeException" else "RuntimeException"
        yield ChoiceKind.ERROR, site.become(kind, other)


def _is_member(parsed: Parsed, name: Node) -> bool:
    outer = name.parent or name
    if outer.type == "method_reference":
        return name != outer.children[0]
    fields = {"method_invocation": "name", "field_access": "field"}
    return outer.type in fields and outer.child_by_field_name(fields[outer.type]) == name


def _inside(parsed: Parsed, node: Node) -> Node | None:
    is_holder = node.type in ("class_declaration", "method_declaration")
    return node.child_by_field_name("body") if is_holder else None


def _declared(parsed: Parsed, node: Node) -> list[str]:
    if node.type in (*TYPES, "method_declaration"):
        return [parsed.field(node, "name")]
    return [parsed.field(each, "name") for each in node.children_by_field_name("declarator")]


def _imports(parsed: Parsed, node: Node, names: set[str]) -> Iterator[str]:
    if node.type == "package_declaration" or imported_name(parsed, node) in (*names, "*"):
        yield parsed.text(node)


def _parameter_table(parsed: Parsed, test: Node) -> Node | None:
    """The rows in an annotation such as `@CsvSource`, or in a `@MethodSource` method."""
    for annotation in parts(child(test, "modifiers")):
        name = parsed.field(annotation, "name")
        if name == "MethodSource":
            wanted = re.findall(r'"(\w+)"', parsed.text(annotation)) or [parsed.field(test, "name")]
            for method in parts(test.parent):
                if method != test and [parsed.field(method, "name")] == wanted:
                    lists = (node for node in walk(method) if node.type == "argument_list")
                    return next((n for n in lists if _is_list_of_rows(parsed, n)), None)
        elif name in ("CsvSource", "ValueSource"):
            arrays = (n for n in walk(annotation) if n.type == "element_value_array_initializer")
            return next(arrays, None)
    return None


def _is_list_of_rows(parsed: Parsed, arguments: Node) -> bool:
    called = parsed.between((arguments.parent or arguments).start_byte, arguments.start_byte)
    return _ROWS.match(called) is not None


def _has_cells(parsed: Parsed, piece: Node) -> bool:
    annotation = enclosing(piece, ("annotation",))
    return annotation is not None and parsed.field(annotation, "name") == "CsvSource"


def _needs_header(parsed: Parsed, test: Node) -> bool:
    header = parsed.text(child(test, "modifiers"))
    return bool(parts(test.child_by_field_name("parameters"))) or "expected" in header


JAVA = Dialect(
    name="java",
    suffixes=(".java",),
    parse=parser("java"),
    read_definitions=_QUERIES.definitions,
    bindings=_QUERIES.bindings,
    calls=_QUERIES.calls,
    stubs=Stubs(_failing, by_return_type(_trivial), _settle),
    mutations=Mutations(
        is_fixed=_is_fixed,
        emptied=_emptied,
        opposites=(
            *(("min", "max"), ("floor", "ceil"), ("startsWith", "endsWith")),
            *(("toLowerCase", "toUpperCase"), ("indexOf", "lastIndexOf"), ("isBefore", "isAfter")),
        ),
        numbers=frozenset({"decimal_integer_literal", "decimal_floating_point_literal"}),
        calls=frozenset({"method_invocation"}),
        collection_loops=frozenset({"enhanced_for_statement"}),
    ),
    strings=frozenset({"string_literal"}),
    # Methods are left out, since a test often has the name of the method that it calls.
    declarers=frozenset({*TYPES, "variable_declarator", "enum_constant"}),
    is_import=lambda parsed, node: node.type in ("import_declaration", "package_declaration"),
    is_member=_is_member,
    choices=_other_exception,
    idioms=TestIdioms(
        blocks=frozenset({"block"}),
        loops=frozenset({"for_statement", "enhanced_for_statement", "while_statement"}),
        groups=frozenset({"class_declaration"}),
        lists=frozenset({"array_initializer"}),
        inside=_inside,
        declared=_declared,
        imports=_imports,
        check=r"\bfail\(|^assert\b|\.(?:assert|verify|andExpect)\w*\(",
        set_up=r"@(?:Before\w*|(?:Class)?Rule)\b|(?:@Override\s+)?(?:\w+ )?void setUp\(",
        renamed=numbered_name,
        parameter_table=_parameter_table,
        has_cells=_has_cells,
        needs_header=_needs_header,
    ),
    scaffold=partial(copy_declarations, RULES),
)
