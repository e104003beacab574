"""What an expression in a script stands for, as far as declarations and annotations tell."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from tree_sitter import Node

from stress_stack.backends.javascript.grammar import CLASSES, FUNCTIONS
from stress_stack.backends.javascript.resolver.modules import (
    Script,
    Specifiers,
    plain,
    written_members,
)
from stress_stack.syntax.resolver import (
    COMPUTED,
    MISSING,
    OUTSIDE,
    RECEIVER,
    Declaration,
    IndexedFile,
    Memoizing,
    Unknown,
    inferred,
    member_of_unknown,
    only,
)
from stress_stack.syntax.tree import child, enclosing, parts, walk

_NAMES = ("identifier", "type_identifier", "shorthand_property_identifier")
_THINGS = FUNCTIONS | CLASSES | {"object", "internal_module"}
_BARE = ("await_expression", "non_null_expression", "type_annotation", "parenthesized_type")
_STATEMENTS = ("import_statement", "export_statement", "import_require_clause")
_ABSENT = ("null", "undefined")


@dataclass(frozen=True)
class ObjectOf:
    of: Declaration


type Value = Declaration | ObjectOf | IndexedFile | Unknown


class JavaScriptValues(Memoizing):
    def __init__(self, specifiers: Specifiers) -> None:
        super().__init__()
        self._find = cache(specifiers.find)
        self._script = cache(Script)
        self._written = cache(written_members)

    def module(self, unit: IndexedFile, source: Node | None) -> IndexedFile | Unknown:
        if source is None or source.type != "string":
            return COMPUTED
        return self._find(unit, unit.parsed.text(source)[1:-1])

    def loaded(self, unit: IndexedFile, call: Node) -> IndexedFile | Unknown | None:
        """The module, if this is `require(...)` or `import(...)`."""
        function = call.child_by_field_name("function")
        if function is None or unit.parsed.text(function) not in ("require", "import"):
            return None
        return self.module(unit, next(iter(parts(call.child_by_field_name("arguments"))), None))

    @inferred
    def of(self, unit: IndexedFile, node: Node | None) -> Value:
        if (node := plain(node)) is None:
            return COMPUTED
        kind, part = node.type, node.child_by_field_name
        if kind in _NAMES:
            local = unit.local(node)
            is_own = unit.parsed.text(node) == "exports"
            return self._declared(unit, local) if local else unit if is_own else OUTSIDE
        if kind in _THINGS:
            return Declaration(unit, node)
        if kind in _BARE:
            return self.of(unit, next(iter(parts(node)), None))
        if kind in ("member_expression", "nested_type_identifier"):
            if node.end_byte - node.start_byte < 16 and unit.parsed.text(node) == "module.exports":
                return unit
            owner = self.of(unit, part("object") or part("module"))
            return self.member(owner, unit.parsed.text(part("property") or part("name")))
        if kind in ("this", "super", "this_type"):
            return self._this(unit, node)
        if kind == "new_expression":
            return _instance(self.callable(self.of(unit, part("constructor"))))
        if kind == "call_expression":
            return self.loaded(unit, node) or self._result(self.of(unit, part("function")))
        if kind in ("export_specifier", "import_specifier", "namespace_export"):
            return self._imported(unit, node)
        return self._type(unit, node)

    @inferred
    def callable(self, value: Value) -> Value:
        """A CommonJS module is whatever it exports."""
        if isinstance(value, IndexedFile):
            return self.callable(self._one(value, self._script(value).whole))
        return value

    @inferred
    def member(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Unknown):
            return member_of_unknown(owner)
        if isinstance(owner, IndexedFile):
            return self._exported(owner, name)
        item, is_instance = (owner.of, True) if isinstance(owner, ObjectOf) else (owner, False)
        if name == "prototype" and not is_instance:
            return ObjectOf(item)
        unit = item.unit
        written = self._written(item).get((is_instance, name), [])
        if typed := [each for each in written if each.type == "type_annotation"]:
            return _instance(self.of(unit, typed[0]))
        if found := written + self._script(unit).members.get((item.node, is_instance, name), []):
            if getter := next((each for each in found if child(each, "get")), None):
                return self._result(Declaration(unit, getter))
            # `this.run = this.run.bind(this)` leaves the method what it was.
            return self._one(unit, [n for n in found if n.type == "method_definition"] or found)
        if is_instance and (
            shared := self._script(unit).members.get((item.node, False, "prototype"))
        ):
            return self.member(self._one(unit, shared), name)
        base = self.base(item)
        return self.member(_instance(base) if is_instance else base, name)

    def base(self, item: Declaration) -> Value:
        written = extended(item.node)
        return self.callable(self.of(item.unit, written)) if written else RECEIVER

    def _one(self, unit: IndexedFile, nodes: Iterable[Node | None]) -> Value:
        return only(self.of(unit, node) for node in nodes)

    def _exported(self, unit: IndexedFile, name: str) -> Value:
        script = self._script(unit)
        if script.exports.get(name):
            return self._one(unit, script.exports[name])
        if script.whole:
            return self.member(self._one(unit, script.whole), name)
        stars = script.exports.get("*", []) if name != "default" else []
        found = [
            self.member(self.module(unit, n.child_by_field_name("source")), name) for n in stars
        ]
        known = [each for each in found if not isinstance(each, Unknown)]
        return only(known, OUTSIDE if OUTSIDE in found else MISSING)

    def _imported(self, unit: IndexedFile, node: Node) -> Value:
        statement = node if node.type in _STATEMENTS else enclosing(node, _STATEMENTS)
        source = statement.child_by_field_name("source") if statement else None
        if source is None:
            return self.of(unit, node.child_by_field_name("name"))
        module = self.module(unit, source)
        if isinstance(module, Unknown) or node.type.startswith(("namespace", "import_require")):
            return module
        name = unit.parsed.field(node, "name") or "default"
        is_whole = name == "default" and not self._script(module).exports.get(name)
        return module if is_whole else self.member(module, name)

    @inferred
    def _declared(self, unit: IndexedFile, name: Node) -> Value:
        outer = name.parent
        if outer is None:
            return COMPUTED
        kind, part = outer.type, outer.child_by_field_name
        if kind.startswith("import_") or kind == "namespace_import":
            return self._imported(unit, outer)
        if kind in _THINGS and name == part("name"):
            return Declaration(unit, outer)
        if kind in ("pair_pattern", "object_pattern"):
            pattern = outer if kind == "object_pattern" else outer.parent
            key = unit.parsed.text(part("key") or name)
            return self.member(self._declared(unit, pattern), key) if pattern else COMPUTED
        given = [part("value")] if kind == "variable_declarator" else []
        given += self._script(unit).assigned.get(name, []) if given else []
        value = self._one(unit, [n for n in given if n and n.type not in _ABSENT])
        if isinstance(value, Unknown) and (written := part("type")):
            return _instance(self.of(unit, written))
        return COMPUTED if value == MISSING and not part("value") else value

    def _this(self, unit: IndexedFile, node: Node) -> Value:
        found = self._script(unit).this(node)
        if found is None or found[0].type not in _THINGS:
            return RECEIVER
        owner: Value = Declaration(unit, found[0])
        if node.type == "super":
            owner = self.base(Declaration(unit, found[0]))
        return _instance(owner) if found[1] and node.type != "this_type" else owner

    def _type(self, unit: IndexedFile, node: Node) -> Value:
        """A promise counts as what it gives."""
        if node.type == "union_type":
            return self._one(unit, (n for n in parts(node) if unit.parsed.text(n) not in _ABSENT))
        if node.type != "generic_type":
            return COMPUTED
        if unit.parsed.field(node, "name") in ("Promise", "Readonly"):
            return self._one(unit, parts(node.child_by_field_name("type_arguments")))
        return self.of(unit, node.child_by_field_name("name"))

    @inferred
    def _result(self, callee: Value) -> Value:
        function = self.callable(callee)
        if not isinstance(function, Declaration) or function.kind not in FUNCTIONS:
            return COMPUTED
        if written := function.part("return_type"):
            return _instance(self.of(function.unit, written))
        body = function.part("body")
        if body is None or body.type != "statement_block":
            return self.of(function.unit, body)
        returns = (n for n in walk(body, FUNCTIONS) if n.type == "return_statement")
        found = self._one(function.unit, (value for each in returns for value in parts(each)))
        return COMPUTED if isinstance(found, Unknown) else found


def extended(node: Node) -> Node | None:
    heritage = child(node, "class_heritage")
    first = next(iter(parts(child(heritage, "extends_clause") or heritage)), None)
    return None if first is None or first.type == "implements_clause" else first


def _instance(value: Value) -> Value:
    if isinstance(value, Declaration):
        return ObjectOf(value)
    return value if value == OUTSIDE else COMPUTED
