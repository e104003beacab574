"""A place where a fault could go, and what can be told about the code there."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.syntax.dialect import Binding, Dialect
from stress_stack.syntax.scopes import is_declared, is_name, scopes
from stress_stack.syntax.tree import Parsed, ancestors, enclosing, holds, parts, walk

NUMBERS = frozenset({"int_literal", "integer_literal", "number", "number_literal", "float_literal"})
ASSIGNMENTS = frozenset(
    {"assignment_statement", "assignment_expression", "augmented_assignment_expression"}
    | {"compound_assignment_expr"}
)
STEPS = frozenset({"inc_statement", "dec_statement", "update_expression"})
LOOPS = frozenset(
    {"for_statement", "for_in_statement", "for_range_loop", "for_expression", "do_statement"}
    | {"while_statement", "while_expression", "loop_expression"}
)
_BRIEF = 50
_COUNT = re.compile(r"(?:len|cap|sizeof|strlen|u?int\d*|float\d+)\(.*|.*\.(?:len|size|length)\W*")
_NUMERIC = re.compile(r"\b(?:u?int\w*|float\d*|double|long|size_t|[iuf](?:\d+|size)|number)\b")


@dataclass(frozen=True)
class Fault:
    start: int
    end: int
    replacement: str
    description: str
    at: int
    """The offset whose line it is on."""


@dataclass(frozen=True)
class Site:
    dialect: Dialect
    path: str
    parsed: Parsed
    node: Node
    parent: Node

    def text(self, node: Node | None = None) -> str:
        return self.parsed.text(node or self.node)

    def become(self, node: Node, replacement: str, description: str = "") -> Fault:
        told = description or f"`{brief(self.text(node))}` became `{brief(replacement)}`"
        return Fault(node.start_byte, node.end_byte, replacement, told, node.start_byte)

    def is_number(self, node: Node, depth: int = 4) -> bool:
        """Whether it is plainly one. There are no types here, only what the text shows."""
        if node.type in NUMBERS or _COUNT.fullmatch(self.text(node)):
            return True
        if not depth:
            return False
        if node.type in ("binary_expression", "parenthesized_expression"):
            is_product = self.parsed.field(node, "operator") in ("*", "/", "%", "<<", ">>")
            return is_product or any(self.is_number(each, depth - 1) for each in parts(node))
        binding = scopes(self.dialect, self.parsed).bindings.get(node.start_byte)
        for outer in list(ancestors(binding.node))[:2] if binding and is_name(node) else ():
            if kind := self.parsed.field(outer, "type"):
                return bool(_NUMERIC.search(kind)) and not re.search(r"[*\[<]", self.text(outer))
            value = outer.child_by_field_name("value") or outer.child_by_field_name("right")
            if value is not None and outer.type != "init_declarator":
                value = parts(value)[0] if value.type == "expression_list" else value
                return self.is_number(value, depth - 1)
        return False

    def steers_loop(self) -> bool:
        """Whether a loop might never end without it, so that a verdict took the whole limit."""
        loop = enclosing(self.node, LOOPS)
        if loop is None or is_bounded(loop):
            return False
        body = loop.child_by_field_name("body") or loop
        if not holds(body, self.node):
            return True
        head = self.text(loop).replace(self.text(body), "")
        if re.search(r"\+\+|--|[-+]=", head):
            return False
        names = set(re.findall(r"\w+", head)) - {"for", "while", "loop", "do", "true", "1"}
        target = re.split(r"[(=]", self.text())[0]
        return not names or not names.isdisjoint(re.findall(r"\w+", target))

    def orphans(self, gone: Node) -> bool:
        """Whether some variable, import or helper has no other use, which compilers refuse."""
        known = scopes(self.dialect, self.parsed)
        for name in filter(is_name, walk(gone)):
            binding = known.bindings.get(name.start_byte)
            if binding is not None:
                rest = [n for n in known.uses[binding] if not holds(gone, n) and not is_written(n)]
                if not holds(gone, binding.node) and (not rest or self._freezes(gone, binding)):
                    return True
            elif name.type in ("identifier", "package_identifier"):
                rest = [n for n in known.free[self.text(name)] if not holds(gone, n)]
                is_package = name.parent and name.parent.type.startswith(
                    ("selector", "qualified_t")
                )
                if all(map(self._is_introduced, rest)) and (rest or is_package):
                    return True
        return False

    def _freezes(self, gone: Node, binding: Binding) -> bool:
        """Whether a variable that is declared mutable would seem to be changed no more."""
        sibling = binding.node.prev_sibling
        if sibling is None or sibling.type != "mutable_specifier":
            return False
        uses = scopes(self.dialect, self.parsed).uses[binding]
        changes = [use for use in uses if self._changes(use)]
        return bool(changes) and all(holds(gone, use) for use in changes)

    def _changes(self, name: Node) -> bool:
        outer = enclosing(name, ("expression_statement", "block"))
        opens_statement = outer is not None and outer.start_byte == name.start_byte
        return opens_statement or is_written(name) or self.text(name.parent).startswith("&mut")

    def _is_introduced(self, name: Node) -> bool:
        is_imported = enclosing(name, ("import_statement", "import_spec", "use_declaration"))
        return is_imported is not None or is_declared(self.dialect, name)


def is_bounded(loop: Node) -> bool:
    is_range = any(each.type == "range_clause" for each in loop.children)
    return is_range or loop.type in ("for_in_statement", "for_range_loop", "for_expression")


def is_written(name: Node) -> bool:
    target = name.parent if name.parent and name.parent.type == "expression_list" else name
    outer = target.parent
    if outer is None:
        return False
    is_target = outer.type in ASSIGNMENTS and outer.child_by_field_name("left") == target
    return is_target or outer.type in ("inc_statement", "dec_statement")


def callee(parsed: Parsed, node: Node) -> str:
    """What a call calls, as written; "" if this is no call."""
    return parsed.field(node, "function") if node.type == "call_expression" else ""


def brief(code: str) -> str:
    text = " ".join(code.split())
    return text if len(text) <= _BRIEF else f"{text[: _BRIEF - 1]}…"
