"""Reading Python's syntax trees: statements, names, string values and excerpts of code.

Nothing here recurses, because code may nest without limit.
"""

import codecs
import re
from contextlib import suppress

from tree_sitter import Node

from stress_stack.syntax.tree import LAYOUT, Parsed, parts, walk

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
_ESCAPE = re.compile(
    r"""\\(?:[\n\\'"abfnrtv]|[0-3]?[0-7]{1,2}|x\w\w|u\w{4}|U\w{8}|N\{[-\w ]+\})""", re.ASCII
)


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
    """Whether a statement is a bare string, which is documentation wherever it stands."""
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


def string_pieces(parsed: Parsed, literal: Node) -> list[str]:
    """The text around each interpolation. Adjacent literals are joined, as Python joins them."""
    literal = unwrapped(literal)
    found = [""]
    for string in parts(literal) if literal.type == "concatenated_string" else [literal]:
        if string.child_count < 2:
            continue
        opening, closing = string.children[0], string.children[-1]
        letters = string_prefix(parsed, string)
        at = opening.end_byte
        for child in string.children:
            if child.type == "interpolation":
                found[-1] += _value(parsed.between(at, child.start_byte), letters)
                found.append("")
                at = child.end_byte
        # The closing token of a raw string takes in the backslashes before it.
        quotes = len(parsed.raw(closing)) - len(parsed.raw(closing).rstrip(b"'\"`"))
        quotes = min(quotes, len(parsed.raw(opening)) - len(letters))
        found[-1] += _value(parsed.between(at, closing.end_byte - quotes), letters)
    return found


def string_value(parsed: Parsed, literal: Node) -> str:
    return "".join(string_pieces(parsed, literal))


def string_prefix(parsed: Parsed, string: Node) -> str:
    """The letters before the opening quote, in lower case."""
    return parsed.text(string.child(0)).rstrip("'\"`").lower()


def _value(text: str, letters: str) -> str:
    text = text.replace("\r\n", "\n")
    if "f" in letters or "t" in letters:
        text = text.replace("{{", "{").replace("}}", "}")
    if "r" in letters or "\\" not in text:
        return text
    return _ESCAPE.sub(lambda escape: _unescaped(escape[0], "b" in letters), text)


def _unescaped(escape: str, in_bytes: bool) -> str:
    if not (in_bytes and escape[1] in "uUN"):
        # A lone surrogate stays an escape: as a character it could not be written out.
        with suppress(UnicodeError):
            return codecs.decode(escape, "unicode_escape").encode().decode()
    return escape


def excerpt(parsed: Parsed, node: Node, end: int, indent: str = "") -> str:
    """The text of `node` up to `end`, without comments and moved to `indent`.

    The later lines of a string stay exactly as they are.
    """
    in_string: set[int] = set()
    comments: dict[int, int] = {}
    for inner in walk(node, {"string"}):
        if inner.start_byte >= end:
            break
        if inner.type == "string":
            in_string.update(parsed.lines(inner)[1:])
        elif inner.type == "comment":
            comments[parsed.line(inner.start_byte)] = inner.start_byte
    margin = parsed.indent(node.start_byte)
    lines = []
    for number in range(parsed.line(node.start_byte), parsed.line(end - 1) + 1):
        start = max(node.start_byte, parsed.line_starts[number - 1])
        text = parsed.between(start, min(end, comments.get(number, parsed.line_end(start))))
        if number + 1 not in in_string:
            text = text.rstrip()
        if number in in_string:
            lines.append(text)
        elif text:
            lines.append(indent + text.removeprefix(margin))
    return "\n".join(lines)
