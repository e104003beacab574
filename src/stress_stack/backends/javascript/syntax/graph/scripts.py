"""What one script declares, exports and assigns, before any name is followed."""

from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from stress_stack.backends.javascript.syntax import reading
from stress_stack.backends.javascript.syntax.definitions import CLASSES
from stress_stack.backends.javascript.syntax.reading import FUNCTIONS, VARIABLES, bound, unwrapped
from stress_stack.syntax.dialect import Binding
from stress_stack.syntax.linking import Item
from stress_stack.syntax.tree import Parsed, child, enclosing, parts, walk
from stress_stack.syntax.units import Unit

_HOISTED = (CLASSES - {"class"}) | {"function_declaration", "generator_function_declaration"}
_HOISTED |= {"interface_declaration", "type_alias_declaration", "internal_module"}
_OF_THIS = (FUNCTIONS - {"arrow_function"}) | {"public_field_definition", "field_definition"}


class Script:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.exports: dict[str, list[Node]] = defaultdict(list)
        """Values, names and specifiers. `*` has those that export all of another module."""
        self.whole: list[Node] = []
        """What `module.exports` is set to."""
        self.assigned: dict[Node, list[Node]] = defaultdict(list)
        """By a variable's declaration, the values that it is given later."""
        self.members: dict[tuple[Node, bool, str], list[Node]] = defaultdict(list)
        """By a function, class or object; whether they are its instances'; and the name."""
        for statement in parts(unit.parsed.root):
            if statement.type == "export_statement":
                self._export(statement)
        for node in unit.nodes("assignment_expression"):
            left, right = node.child_by_field_name("left"), node.child_by_field_name("right")
            if left is not None and right is not None and right.type not in ("null", "undefined"):
                self._assign(left, right)

    def this(self, node: Node) -> tuple[Node, bool] | None:
        """The class, function or object that `this` belongs to, and whether it is an instance."""
        function = enclosing(node, _OF_THIS)
        outer = function.parent if function else None
        if function is None or outer is None:
            return None
        if outer.type == "class_body" and outer.parent:
            return outer.parent, not child(function, "static")
        if outer.type in ("object", "pair"):
            return (outer if outer.type == "object" else outer.parent or outer), False
        left = outer.child_by_field_name("left") if outer.type == "assignment_expression" else None
        if left and (owner := left.child_by_field_name("object")) and owner.type != "this":
            return self._owner(owner)
        is_constructor = self._unit.parsed.field(function, "name")[:1].isupper()
        return (function, True) if is_constructor else None

    def _export(self, statement: Node) -> None:
        parsed = self._unit.parsed
        declared = statement.child_by_field_name("declaration")
        if child(statement, "default"):
            self.exports["default"] += parts(statement)[-1:]
        elif child(statement, "="):
            self.whole += parts(statement)[-1:]
        elif declared is not None:
            for name in _declared(declared):
                self.exports[parsed.text(name)].append(name)
        elif space := child(statement, "namespace_export"):
            self.exports[parsed.text(space).split()[-1]].append(space)
        elif child(statement, "*"):
            self.exports["*"].append(statement)
        for each in parts(child(statement, "export_clause")):
            self.exports[parsed.field(each, "alias") or parsed.field(each, "name")].append(each)

    def _assign(self, left: Node, right: Node) -> None:
        parsed, owner = self._unit.parsed, left.child_by_field_name("object")
        if left.type == "identifier" and (declared := self._unit.local(left)):
            self.assigned[declared].append(right)
        elif parsed.text(left) == "module.exports":
            self.whole.append(right)
        elif left.type == "member_expression" and owner is not None:
            name = parsed.field(left, "property")
            if parsed.text(owner) in ("exports", "module.exports"):
                # Compilers begin with `exports.name = void 0`.
                self.exports[name] += [] if parsed.text(right).endswith("void 0") else [right]
            elif found := self.this(owner) if owner.type == "this" else self._owner(owner):
                self.members[*found, name].append(right)

    def _owner(self, node: Node) -> tuple[Node, bool] | None:
        is_prototype = self._unit.parsed.field(node, "property") == "prototype"
        name = node.child_by_field_name("object") if is_prototype else node
        declared = self._unit.local(name) if name and name.type == "identifier" else None
        value = declared.parent if declared else None
        if value is not None and value.type == "variable_declarator":
            value = plain(value.child_by_field_name("value"))
        return (value, is_prototype) if value else None


def written_members(owner: Item) -> dict[tuple[bool, str], list[Node]]:
    """The values and types in its own text, by whether they are its instances' and by name."""
    parsed, found = owner.unit.parsed, defaultdict[tuple[bool, str], list[Node]](list)
    for member in parts(owner.part("body") or owner.node) if owner.kind not in FUNCTIONS else ():
        each = member.child_by_field_name("declaration") or member
        part = each.child_by_field_name
        key = parsed.text(part("name") or part("key") or part("property")).strip("\"'")
        if key == "constructor":
            for field in reading.parameters(each):
                if child(field, "accessibility_modifier", "readonly"):
                    written = field.children_by_field_name("type")
                    found[True, parsed.field(field, "pattern")] += written
        elif each.type == "shorthand_property_identifier":
            found[False, parsed.text(each)].append(each)
        elif value := each if part("body") else plain(part("value")) or part("type"):
            # An object may be the prototype of others.
            sides = [not child(each, "static")] if owner.kind in CLASSES else [True, False]
            for is_instance in sides:
                found[is_instance, key].append(value)
    return found


def plain(node: Node | None) -> Node | None:
    """The value itself, out of brackets and chains of assignments."""
    while (node := unwrapped(node)) and node.type == "assignment_expression":
        node = node.child_by_field_name("right")
    return node


def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
    """The dialect's locals, with functions, classes, imports and the file's own variables."""
    found = list(reading.bindings(parsed, node))
    kind, scope = node.type, None
    names: list[Node] = []
    if kind in _HOISTED or (kind in VARIABLES and not found):
        names = list(_declared(node))
        scope = enclosing(node, ("statement_block", "program")) if kind in _HOISTED else None
    elif kind in ("function_expression", "class", "type_parameter"):
        names = node.children_by_field_name("name")
        scope = node.parent.parent if kind == "type_parameter" and node.parent else node
    elif kind in ("import_clause", "import_require_clause"):
        listed = (
            each
            for each in walk(node, ("import_specifier",))
            if "identifier" in each.type or "specifier" in each.type
        )
        names = [parts(each)[-1] if parts(each) else each for each in listed]
    start, end = (scope or parsed.root).byte_range
    yield from (Binding(name, start, end) for name in names)
    yield from found


def _declared(node: Node) -> Iterator[Node]:
    if node.type in VARIABLES:
        for each in parts(node):
            yield from bound(each.child_by_field_name("name"))
    elif node.type != "function_signature":
        yield from node.children_by_field_name("name")
