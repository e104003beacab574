"""The type of a Rust expression, as far as declarations tell, also in the arguments of macros."""

import re
from dataclasses import dataclass, replace

from tree_sitter import Node

from stress_stack.backends.rust.resolver.modules import RustPaths, segments
from stress_stack.syntax import tree
from stress_stack.syntax.resolver import (
    COMPUTED,
    MACRO,
    OUTSIDE,
    RECEIVER,
    Declaration,
    IndexedFile,
    Memoizing,
    Unknown,
    inferred,
    member_of_unknown,
)
from stress_stack.syntax.tree import Parsed, child, enclosing, parts, walk

_POINTERS = ("Box", "Rc", "Arc")
_MAYBE, _MANY = "maybe", "many"
_CONTAINERS = {"Option": _MAYBE, "Result": _MAYBE, "Vec": _MANY, "VecDeque": _MANY}
_UNWRAPPING = ("unwrap", "expect", "unwrap_or", "unwrap_or_else", "unwrap_or_default")
_SAME_CONTENT = (
    *("as_ref", "as_mut", "ok", "ok_or", "ok_or_else", "map_err", "take", "rev"),
    *("iter", "iter_mut", "into_iter", "clone", "to_owned", "as_slice"),
)
_ONE_ELEMENT = ("first", "last", "next", "pop", "last_mut")
_BARE = ("parenthesized_expression", "unary_expression", "await_expression")
_QUOTING = re.compile(rb"stringify|\w*quote\w*|cfg")


@dataclass(frozen=True)
class _Container:
    """An option, a result or a sequence."""

    sort: str
    content: "Type"


type Type = Declaration | _Container | Unknown


class RustValues(Memoizing):
    def __init__(self, paths: RustPaths) -> None:
        super().__init__()
        self._paths = paths

    @inferred
    def callee(self, unit: IndexedFile, call: Node) -> Declaration | Unknown:
        function = called(call)
        if function is None or _is_macro(unit.parsed, call):
            return MACRO
        if function.type == "field_expression":
            owner = self.type_of(unit, function.child_by_field_name("value"))
            if not isinstance(owner, Declaration):
                return OUTSIDE if isinstance(owner, _Container) else member_of_unknown(owner)
            found = self._paths.function(owner, unit.parsed.field(function, "field"))
            is_method = isinstance(found, Unknown) or _takes_self(found)
            return found if is_method else OUTSIDE
        if not function.type.endswith("identifier") or unit.local(function):
            return COMPUTED
        named = self._paths.named(unit, function, is_value=True)
        if isinstance(named, Declaration) and function.type == "scoped_identifier":
            path = function.child_by_field_name("path")
            owner_named = self._paths.named(unit, path)
            if isinstance(owner_named, Declaration) and owner_named.kind == "trait_item":
                return named if unit.parsed.text(path) == "Self" else RECEIVER
        return named if isinstance(named, Declaration | Unknown) else COMPUTED

    @inferred
    def type_of(self, unit: IndexedFile, node: Node | None) -> Type:
        if node is None:
            return COMPUTED
        kind, part = node.type, node.child_by_field_name
        first = next(iter(parts(node)), None)
        if kind == "self":
            return _as_type(self._paths.self_type(unit, node))
        if kind == "identifier" and (local := unit.local(node)):
            return self._bound(unit, local)
        if kind in ("identifier", "scoped_identifier"):
            return self._made(self._paths.named(unit, node, is_value=True))
        if kind == "struct_expression":
            return self._made(self._paths.unaliased(self._paths.named(unit, part("name"))))
        if kind == "reference_expression" or kind in _BARE:
            return self.type_of(unit, part("value") or first)
        if kind in ("try_expression", "index_expression"):
            whole = self.type_of(unit, first)
            is_slice = child(node, "range_expression") is not None
            return whole if is_slice and isinstance(whole, _Container) else _content(whole)
        if kind == "array_expression":
            return _Container(_MANY, self.type_of(unit, first))
        if kind == "field_expression":
            return self._field(self.type_of(unit, part("value")), unit.parsed.field(node, "field"))
        return self._returned(unit, node) if kind == "call_expression" else COMPUTED

    @inferred
    def _written(self, unit: IndexedFile, node: Node | None) -> Type:
        if node is None:
            return COMPUTED
        if node.type == "reference_type":
            return self._written(unit, node.child_by_field_name("type"))
        if node.type == "array_type":
            return _Container(_MANY, self._written(unit, node.child_by_field_name("element")))
        if not node.type.endswith(("identifier", "generic_type")):
            return OUTSIDE if node.type == "primitive_type" else COMPUTED
        found, name = self._paths.unaliased(self._paths.named(unit, node)), segments(unit, node)[-1]
        given = [
            n for n in parts(node.child_by_field_name("type_arguments")) if n.type != "lifetime"
        ]
        if found == OUTSIDE and given and name in (*_POINTERS, *_CONTAINERS):
            content = self._written(unit, given[0])
            return content if name in _POINTERS else _Container(_CONTAINERS[name], content)
        return _as_type(found)

    def _made(self, found: object) -> Type:
        """The type of what a constant, a variant, a constructor or a function gives."""
        if not isinstance(found, Declaration):
            return COMPUTED
        if found.kind == "enum_variant":
            return _as_type(self._paths.self_type(found.unit, found.node))
        if found.kind == "struct_item":
            return found
        made = self._written(found.unit, found.part("return_type") or found.part("type"))
        # In a trait, `Self` is whichever type the function was called on.
        return COMPUTED if isinstance(made, Declaration) and made.kind == "trait_item" else made

    def _returned(self, unit: IndexedFile, call: Node) -> Type:
        callee, function = self.callee(unit, call), called(call)
        if isinstance(callee, Declaration) or function is None:
            return self._made(callee)
        if function.type == "field_expression":
            owner = self.type_of(unit, function.child_by_field_name("value"))
            name = unit.parsed.field(function, "field")
            if not isinstance(owner, _Container):
                return owner if name in ("clone", "to_owned") else COMPUTED
            if name in _UNWRAPPING or name in _ONE_ELEMENT:
                return owner.content if name in _UNWRAPPING else _Container(_MAYBE, owner.content)
            return owner if name in _SAME_CONTENT else COMPUTED
        *owners, name = segments(unit, function)
        if name in ("default", "from") and owners:
            return self._written(unit, function.child_by_field_name("path"))
        first = next(iter(parts(call.child_by_field_name("arguments"))), None)
        is_boxed = name == "new" and bool(owners) and owners[-1] in _POINTERS
        return self.type_of(unit, first) if is_boxed else COMPUTED

    def _field(self, owner: Type, name: str) -> Type:
        if not isinstance(owner, Declaration) or (body := owner.part("body")) is None:
            return COMPUTED
        placed = enumerate(body.children_by_field_name("type"))
        fields: dict[str, Node | None] = {str(place): node for place, node in placed}
        for each in parts(body):
            fields[owner.unit.parsed.field(each, "name")] = each.child_by_field_name("type")
        return self._written(owner.unit, fields.get(name))

    @inferred
    def _bound(self, unit: IndexedFile, pattern: Node) -> Type:
        outer = pattern.parent
        if outer is None:
            return COMPUTED
        kind, part = outer.type, outer.child_by_field_name
        if kind in ("parameter", "let_declaration", "let_condition"):
            written = self._written(unit, part("type"))
            return written if part("type") else self.type_of(unit, part("value"))
        if kind == "for_expression":
            return _content(self.type_of(unit, part("value")))
        if kind in ("mut_pattern", "ref_pattern", "reference_pattern"):
            return self._bound(unit, outer)
        if kind == "tuple_struct_pattern" and unit.parsed.field(outer, "type") in ("Some", "Ok"):
            return _content(self._bound(unit, outer))
        if kind == "match_pattern" and (match := enclosing(outer, ("match_expression",))):
            return self.type_of(unit, match.child_by_field_name("value"))
        return COMPUTED


def called(call: Node) -> Node | None:
    function = call.child_by_field_name("function")
    is_generic = function is not None and function.type == "generic_function"
    return function.child_by_field_name("function") if function and is_generic else function


def _takes_self(function: Declaration) -> bool:
    first = parts(function.part("parameters"))[:1]
    return any(child(each, "self") for each in first)


def _content(whole: Type) -> Type:
    return whole.content if isinstance(whole, _Container) else COMPUTED


def _as_type(found: object) -> Type:
    return found if isinstance(found, Declaration | Unknown) else COMPUTED


def with_macros_as_calls(parsed: Parsed) -> Parsed:
    """The tree of a copy in which `name!(...)` is a call, and `name![...]` an array."""
    text = bytearray(parsed.source)
    for node in walk(parsed.root, ("macro_invocation", "macro_definition")):
        if node.type != "macro_invocation" or not enclosing(node, ("block",)):
            continue
        marks = _marks(parsed, node)
        for tried in filter(None, (marks, marks[:1])):
            copy = bytearray(parsed.raw(node))
            for start, end in tried:
                copy[start - node.start_byte : end - node.start_byte] = b" " * (end - start)
            if not tree.parse(b"fn f() { %b; }" % bytes(copy), ("rust",)).broken:
                text[node.start_byte : node.end_byte] = copy
                break
    if text == parsed.source:
        return parsed
    return replace(parsed, tree=tree.parse(bytes(text), ("rust",)).tree)


def _is_macro(parsed: Parsed, call: Node) -> bool:
    name = call.child_by_field_name("function")
    return name is not None and parsed.source[name.end_byte : name.end_byte + 1] == b"!"


def _marks(parsed: Parsed, invocation: Node) -> list[tuple[int, int]]:
    """The spans to blank: this macro's `!` first, and then those of the macros inside it."""
    marks = []
    for node in walk(invocation):
        row = node.children if node == invocation or node.type == "token_tree" else []
        for name, bang, group in zip(row, row[1:], row[2:], strict=False):
            if bang.type != "!" or not name.type.endswith("identifier") or child(group, "{"):
                continue
            if group.type == "token_tree" and not _QUOTING.fullmatch(parsed.raw(name)):
                marks.append(((name if child(group, "[") else bang).start_byte, bang.end_byte))
                if parsed.raw(name).endswith(b"matches") and (comma := child(group, ",")):
                    marks.append((comma.start_byte, group.end_byte - 1))  # a pattern
        if not marks:
            break
    return marks
