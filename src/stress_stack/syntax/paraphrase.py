"""Another correct solution: the same code under other names, laid out otherwise."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from stress_stack.domain.files import Files
from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.dialect import Definition, Dialect
from stress_stack.syntax.outline import definitions, functions
from stress_stack.syntax.scopes import is_name, scopes
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed, holds, spliced, walk

_WORD = re.compile(rb"[\w$\x80-\xff]+")
_MACRO = re.compile(rb"^[ \t]*#[ \t]*define\b(?:\\\r?\n|.)*", re.MULTILINE)
_MEMBERS = ("field_identifier", "property_identifier")
# A function or class takes the name of the variable that it is first given to.
_SELF_NAMING = ("arrow_function", "function_expression", "generator_function", "class")


def paraphrase(
    dialect: Dialect, before: Files, after: Files, paths: Sequence[str]
) -> dict[str, bytes]:
    own = [path for path in paths if path in after and path.endswith(dialect.suffixes)]
    code = {path: after[path] for path in after if path.endswith(dialect.suffixes)} if own else {}
    # A macro may reach for its caller's variables.
    macros = (found for source in code.values() for found in _MACRO.findall(source))
    pinned = {word for macro in macros for word in _WORD.findall(macro)}
    reworded = {}
    for path in own:
        parsed, old = dialect.parse(after[path]), dialect.parse(before.get(path, b""))
        known = {old.raw(each.node) for each in functions(dialect, old)}
        edits = []
        for function in functions(dialect, parsed):
            if parsed.raw(function.node) not in known and not function.node.has_error:
                for name, places in _locals(dialect, parsed, function.node).items():
                    edits += [] if name in pinned else _renamed(parsed, name, places)
                edits += _shifted(parsed, function)
        for name, places in _new_helpers(dialect, parsed):
            elsewhere = [old.source, *(source for other, source in code.items() if other != path)]
            if not any(re.search(rb"\b%s\b" % re.escape(name), source) for source in elsewhere):
                edits += _renamed(parsed, name, places)
        if edits:
            reworded[path] = spliced(parsed.source, edits)
    return reworded


def _locals(dialect: Dialect, parsed: Parsed, function: Node) -> dict[bytes, list[Node]]:
    """Only the names whose every appearance in the function is understood."""
    if re.search(rb"\beval\s*\(|\bwith\s*\(|\bmacro_rules!", parsed.raw(function)):
        return {}
    bindings = scopes(dialect, parsed).bindings
    places: dict[bytes, list[Node]] = defaultdict(list)
    doubtful = {b"_"}
    for node in filter(is_name, walk(function)):
        binding = bindings.get(node.start_byte)
        if binding and holds(function, binding.node) and not binding.is_parameter:
            places[parsed.raw(node)].append(node)
        elif node.type not in _MEMBERS:
            doubtful.add(parsed.raw(node))
    doubtful |= _unparsed_words(dialect, parsed, function)
    return {
        name: nodes
        for name, nodes in places.items()
        if name not in doubtful and all(_is_plain(parsed, node) for node in nodes)
    }


def _new_helpers(dialect: Dialect, parsed: Parsed) -> Iterator[tuple[bytes, list[Node]]]:
    free = scopes(dialect, parsed).free
    doubtful = _unparsed_words(dialect, parsed, parsed.root)
    private = {
        each.name
        for each in definitions(dialect, parsed)
        if each.kind is SymbolKind.FUNCTION and not each.public and not each.is_test
    }
    for name in sorted(private.intersection(free) - {"main", "init"}):
        places, word = free[name], name.encode(parsed.encoding)
        is_plain = all(
            node.type == "identifier" and not dialect.is_member(parsed, node) for node in places
        )
        is_linked = re.search(rb"no_mangle|//(?:export|go:linkname) ", parsed.source)
        if is_plain and not is_linked and word not in doubtful:
            yield word, places


def _is_plain(parsed: Parsed, name: Node) -> bool:
    outer = name.parent or name
    if name.type.startswith("shorthand") or outer.type.startswith("shorthand"):
        return False
    if outer.type == "token_tree":
        # In a macro it may be a field or a named argument.
        after = parsed.source[name.end_byte : name.end_byte + 40].lstrip()
        return not parsed.raw(outer).startswith(b"{") and not re.match(rb":|=(?!=)", after)
    value = outer.child_by_field_name("value") if outer.type == "variable_declarator" else None
    return value is None or value.type not in _SELF_NAMING


def _unparsed_words(dialect: Dialect, parsed: Parsed, scope: Node) -> set[bytes]:
    """Those in a string's fields, as in `"{width}"`, and in what was hidden from the parser."""
    text = bytearray(parsed.raw(scope))
    for node in walk(scope, COMMENTS):
        is_fixed = node.type in dialect.strings and not re.search(rb"\{.*\}", parsed.raw(node))
        if is_name(node) or node.type in COMMENTS or is_fixed:
            start, end = node.start_byte - scope.start_byte, node.end_byte - scope.start_byte
            text[start:end] = b" " * (end - start)
    return set(re.findall(rb"\w+", bytes(text)))


def _renamed(parsed: Parsed, name: bytes, places: list[Node]) -> list[Edit]:
    new = name + b"2"
    while new in parsed.source:
        new += b"0"
    return [Edit(node.start_byte, node.end_byte, new) for node in places]


def _shifted(parsed: Parsed, function: Definition) -> list[Edit]:
    body = function.body or function.node
    starts = {
        node.start_byte
        for node in walk(body, ("token_tree",))
        if node == body
        or (
            node.type.endswith(("_statement", "_declaration"))
            and parsed.begins_line(node.start_byte)
        )
    }
    return [Edit(start, start, b" ") for start in sorted(starts)]
