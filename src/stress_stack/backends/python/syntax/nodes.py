"""Finding one's way in a syntax tree. Nothing recurses: code may nest without limit."""

from collections.abc import Collection, Iterator

from tree_sitter import Node

from stress_stack.backends.python.syntax.parsing import Parsed

LAYOUT = frozenset({"comment", "line_continuation"})
STRINGS = frozenset({"string", "concatenated_string"})
IMPORTS = frozenset({"import_statement", "import_from_statement", "future_import_statement"})
DEFINITIONS = frozenset({"function_definition", "class_definition"})
COMPREHENSIONS = frozenset(
    {"list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression"}
)
CLAUSES = frozenset(
    {"elif_clause", "else_clause", "except_clause", "finally_clause", "case_clause"}
)
BRANCHING = CLAUSES | {
    "if_statement",
    "for_statement",
    "while_statement",
    "try_statement",
    "with_statement",
    "match_statement",
}
COMPOUND = BRANCHING | DEFINITIONS | {"decorated_definition"}
SUITES = frozenset({"module", "block"})


def parts(node: Node | None) -> list[Node]:
    """The children that are neither punctuation nor comments."""
    return [child for child in node.named_children if child.type not in LAYOUT] if node else []


def walk(node: Node, closed: Collection[str] = ()) -> Iterator[Node]:
    """`node` and all below it in source order. Nodes of a `closed` type are not entered."""
    yield node
    pending = node.named_children[::-1]
    while pending:
        current = pending.pop()
        yield current
        if current.type not in closed:
            pending += current.named_children[::-1]


def ancestors(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def unwrapped(node: Node) -> Node:
    while node.type == "parenthesized_expression" and len(inner := parts(node)) == 1:
        node = inner[0]
    return node


def undecorated(node: Node) -> Node:
    if node.type == "decorated_definition":
        return node.child_by_field_name("definition") or node
    return node


def decorators(definition: Node) -> list[Node]:
    """The expressions after each `@`."""
    outer = definition.parent
    if outer is None or outer.type != "decorated_definition":
        return []
    return [each for line in parts(outer) if line.type == "decorator" for each in parts(line)]


def body_of(node: Node) -> list[Node]:
    """The statements in the first block of a compound statement or clause."""
    return parts(next((child for child in node.children if child.type == "block"), None))


def header_end(node: Node) -> int:
    return next((child.end_byte for child in node.children if child.type == ":"), node.end_byte)


def code_end(node: Node) -> int:
    """Where the last token ends. A block's own end takes in the comments after it."""
    while node.type in COMPOUND or node.type == "block":
        inner = [child for child in node.children if child.type not in LAYOUT]
        inner = [child for child in inner if child.end_byte > child.start_byte]
        if not inner:
            break
        node = inner[-1]
    return node.end_byte


def is_prose(statement: Node) -> bool:
    """Whether a statement is a bare string: documentation, wherever it stands."""
    statement = unwrapped(statement)
    return statement.type in STRINGS and all(
        node.type != "interpolation" for node in walk(statement, {"string_content"})
    )


def docstring(definition: Node) -> Node | None:
    body = body_of(definition)
    return body[0] if body and is_prose(body[0]) else None


def dotted(parsed: Parsed, node: Node | None) -> list[str]:
    """The names in `a.b.c`; none for any other expression."""
    names = []
    while node is not None and node.type == "attribute":
        names.append(parsed.field(node, "attribute"))
        node = node.child_by_field_name("object")
    if node is None or node.type != "identifier":
        return []
    return [parsed.text(node), *reversed(names)]


def last_name(parsed: Parsed, node: Node | None) -> str:
    """The `c` of `a.b.c`, `c(...)` or `c[...]`."""
    while node is not None and node.type in ("call", "subscript"):
        node = node.child(0)
    if node is not None and node.type == "attribute":
        return parsed.field(node, "attribute")
    return parsed.text(node) if node is not None and node.type == "identifier" else ""


def arguments(call: Node) -> list[Node]:
    given = call.child_by_field_name("arguments")
    return [given] if given is not None and given.type != "argument_list" else parts(given)


def assigned_value(assignment: Node) -> Node | None:
    """The `v` of `a = b = v`."""
    value = assignment.child_by_field_name("right")
    while value is not None and value.type == "assignment":
        value = value.child_by_field_name("right")
    return value


def parameter_name(parameter: Node) -> Node | None:
    """None for the bare `*` and `/`."""
    return next((node for node in walk(parameter) if node.type == "identifier"), None)


def parameter_names(parsed: Parsed, function: Node) -> list[str]:
    names = map(parameter_name, parts(function.child_by_field_name("parameters")))
    return [parsed.text(name) for name in names if name is not None]


def is_generator(function: Node) -> bool:
    return any(node.type == "yield" for node in walk(function, DEFINITIONS | {"lambda"}))


def is_for_type_checkers(parsed: Parsed, node: Node) -> bool:
    """Whether this is an `if TYPE_CHECKING:`."""
    if node.type != "if_statement":
        return False
    return last_name(parsed, node.child_by_field_name("condition")) in ("TYPE_CHECKING", "MYPY")


def is_main_guard(parsed: Parsed, node: Node) -> bool:
    condition = parsed.field(node, "condition") if node.type == "if_statement" else ""
    return "__name__" in condition and "__main__" in condition


def is_dunder(name: str) -> bool:
    return len(name) > 4 and name.startswith("__") and name.endswith("__")


def is_private(name: str) -> bool:
    return name.startswith("_") and not is_dunder(name)
