"""What a Python expression stands for, as far as the code settles it."""

import builtins
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.scopes import (
    BindingKind,
    PythonBinding,
    PythonImport,
    PythonScope,
)
from stress_stack.backends.python.resolver.modules import PythonFile, PythonModule, PythonModules
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.resolver import (
    BUILTIN,
    COMPUTED,
    MISSING,
    OUTSIDE,
    RECEIVER,
    Memoizing,
    Unknown,
    inferred,
)
from stress_stack.syntax.tree import parts

BUILTINS = frozenset(dir(builtins)) - {"_"} | {
    *("unicode", "basestring", "long", "xrange", "unichr", "raw_input", "reduce", "cmp", "file"),
    *("execfile", "StandardError", "WindowsError", "__file__"),
}
_PROPERTIES = ("property", "cached_property", "cachedproperty", "abstractproperty", "setter")
_CLASS_RECEIVERS = ("__new__", "__init_subclass__", "__class_getitem__")
_TRANSPARENT_HINTS = ("Optional", "Union", "Final", "ClassVar", "Annotated")
_EMPTY_BASES = ("object", "ABC", "Generic", "Protocol")
_LITERALS = (
    nodes.STRINGS
    | nodes.COMPREHENSIONS
    | {"list", "dictionary", "set", "tuple", "integer", "float", "true", "false"}
)
# The grammar binds the star of `*a.b()` to `a` alone.
_WRAPPERS = ("parenthesized_expression", "await", "list_splat", "type")


@dataclass(frozen=True)
class ProjectDefinition:
    """A class or function of the project."""

    unit: PythonFile
    scope: PythonScope

    @property
    def definition(self) -> Definition | None:
        """Its entry in the outline, which it lacks if it is local to a function."""
        return self.unit.definitions.get(self.scope.node.id)


@dataclass(frozen=True)
class Instance:
    of: ProjectDefinition


@dataclass(frozen=True)
class Super:
    of: ProjectDefinition


type Value = PythonModule | ProjectDefinition | Instance | Super | Unknown


class PythonValues(Memoizing):
    max_depth = 40

    def __init__(self, modules: PythonModules) -> None:
        super().__init__()
        self.modules = modules
        self._known: dict[tuple[PythonFile, int], Value] = {}
        self._orders: dict[ProjectDefinition, list[ProjectDefinition | Unknown]] = {}

    def value(self, unit: PythonFile, scope: PythonScope, node: Node) -> Value:
        steps = []
        while node.type in ("attribute", "call", *_WRAPPERS) and node.named_child_count:
            if (key := (unit, node.id)) in self._known:
                value = self._known[key]
                break
            steps.append(node)
            node = (parts(node) or node.named_children)[0]
        else:
            value = self._atom(unit, scope, node)
        for step in reversed(steps):
            if step.type == "attribute":
                value = self.attribute(value, unit.parsed.field(step, "attribute"))
            elif step.type == "call":
                value = self._result(unit, scope, step, value)
            if not self.depth:
                self._known[unit, step.id] = value
        return value

    def name(self, unit: PythonFile, scope: PythonScope, name: str) -> Value:
        owner = scope.owner(name)
        if owner is not None:
            return self._variable(unit, owner, name)
        if source := self.modules.star_source(unit.path, name):
            return self._starred(source, name)
        if name in BUILTINS:
            return BUILTIN.named(name)
        outside = any(not self.modules.source_of(unit.path, star) for star in unit.stars)
        return OUTSIDE.named(name) if outside else MISSING

    def attribute(self, owner: Value, name: str) -> Value:
        found = self.member(owner, name)
        if isinstance(found, ProjectDefinition) and self.is_property(found):
            return COMPUTED if isinstance(owner, ProjectDefinition) else self._returned(found)
        return found

    def member(self, owner: Value, name: str) -> Value:
        """As `attribute`, but a property is its function and not what that returns."""
        if isinstance(owner, PythonModule):
            return self._module_member(owner, name)
        if isinstance(owner, Unknown):
            return owner.named(f"{owner.name}.{name}") if owner.is_foreign else RECEIVER
        if isinstance(owner, ProjectDefinition) and not owner.scope.is_class:
            return RECEIVER
        return self._class_member(owner, name)

    def imported(self, unit: PythonFile, imported: PythonImport) -> Value:
        """What an import binds."""
        whole = imported.member or imported.alias
        names = imported.module if whole else imported.module[:1]
        module = self.modules.find(unit.path, imported.level, names)
        if module is None:
            if imported.level or self.modules.find(unit.path, 0, names[:1]):
                return MISSING
            return OUTSIDE.named(".".join(filter(None, (*names, imported.member))))
        if not imported.member:
            return module
        if module.path == unit.path:
            return self.modules.child(module, imported.member) or MISSING
        return self.member(module, imported.member)

    def bases(self, cls: ProjectDefinition) -> list[tuple[Node, Value]]:
        found = []
        outer = cls.scope.parent or cls.scope
        for node in parts(cls.scope.node.child_by_field_name("superclasses")):
            if node.type in ("keyword_argument", "dictionary_splat"):
                continue
            named = node.named_children[0] if node.type == "subscript" else node
            base = self.value(cls.unit, outer, named)
            if base == cls:
                # `class Parser(Parser)` extends what the name meant until then.
                earlier = outer.bindings.get(cls.unit.parsed.text(named), [])
                earlier = [
                    each for each in earlier if each.node.end_byte < cls.scope.node.start_byte
                ]
                base = self._bound(cls.unit, outer, earlier[-1]) if earlier else MISSING
            found.append((node, base))
        return found

    def order(self, cls: ProjectDefinition) -> list[ProjectDefinition | Unknown]:
        """The method resolution order, as far as it can be seen."""
        if cls not in self._orders:
            if self.depth >= self.max_depth:
                return [cls, COMPUTED]
            self._orders[cls] = [cls]
            self.depth += 1
            lines: list[list[ProjectDefinition | Unknown]] = [
                self.order(base)
                if isinstance(base, ProjectDefinition) and base.scope.is_class
                else [base if isinstance(base, Unknown) else COMPUTED]
                for _, base in self.bases(cls)
            ]
            self.depth -= 1
            self._orders[cls] = [cls, *(each for each in _linearised(lines) if each != cls)]
        return self._orders[cls]

    def is_property(self, function: ProjectDefinition) -> bool:
        in_class = function.scope.parent is not None and function.scope.parent.is_class
        return in_class and any(mark in _PROPERTIES for mark in _marks(function))

    def _atom(self, unit: PythonFile, scope: PythonScope, node: Node) -> Value:
        if node.type == "identifier":
            return self.name(unit, scope, unit.parsed.text(node))
        return BUILTIN if node.type in _LITERALS else COMPUTED

    @inferred
    def _starred(self, source: PythonModule, name: str) -> Value:
        return self.member(source, name)

    @inferred
    def _variable(self, unit: PythonFile, owner: PythonScope, name: str) -> Value:
        """One value for a name that may be bound several times."""
        bindings = owner.bindings[name]
        declared = [
            each for each in bindings if each.kind in (BindingKind.DEFINITION, BindingKind.IMPORT)
        ]
        if declared and all(each.kind is not BindingKind.PARAMETER for each in bindings):
            # The other bindings are then fallbacks or wrappers, as in `f = cached(f)`.
            values = [self._bound(unit, owner, each) for each in declared]
            return min(values, key=_preference)
        hinted = [each for each in bindings if each.annotation is not None]
        telling = hinted[:1] or [
            each
            for each in bindings
            if each.kind is not BindingKind.UPDATE
            and not (each.value and each.value.type == "none")
        ]
        return _same(self._bound(unit, owner, each) for each in telling)

    def _bound(self, unit: PythonFile, owner: PythonScope, binding: PythonBinding) -> Value:
        if binding.imported is not None:
            return self.imported(unit, binding.imported)
        if binding.annotation is not None:
            hinted = self._hinted(unit, unit.scopes.around(binding), binding.annotation)
            if hinted != COMPUTED or binding.value is None:
                return hinted
        if binding.kind is BindingKind.PARAMETER:
            return self._receiver(ProjectDefinition(unit, owner), binding)
        if binding.value is None:
            return COMPUTED
        if binding.kind is BindingKind.DEFINITION:
            return ProjectDefinition(unit, unit.scopes.by_node[binding.value.id])
        value = self.value(unit, unit.scopes.around(binding), binding.value)
        if binding.kind is BindingKind.CONTEXT:
            enter = self.member(value, "__enter__")
            return self._call(enter, value) if isinstance(enter, ProjectDefinition) else COMPUTED
        return _instance(value) if binding.kind is BindingKind.HANDLER else value

    def _receiver(self, function: ProjectDefinition, parameter: PythonBinding) -> Value:
        node, outer = function.scope.node, function.scope.parent
        first = parts(node.child_by_field_name("parameters"))[:1]
        marks = _marks(function)
        if outer is None or not outer.is_class or "staticmethod" in marks:
            return COMPUTED
        if not first or first[0].start_byte != parameter.node.start_byte:
            return COMPUTED
        cls = ProjectDefinition(function.unit, outer)
        name = function.unit.parsed.field(node, "name")
        return cls if "classmethod" in marks or name in _CLASS_RECEIVERS else Instance(cls)

    def _hinted(self, unit: PythonFile, scope: PythonScope, hint: Node) -> Value:
        """An instance of the one class that a type hint allows beside None."""
        found = []
        pending = [hint]
        while pending:
            node = pending.pop()
            inner = parts(node)
            if node.type in ("type", "union_type", "binary_operator", "type_parameter"):
                pending += inner
            elif node.type in ("generic_type", "subscript"):
                head = nodes.last_name(unit.parsed, inner[0])
                kept = inner[1:] if head in _TRANSPARENT_HINTS else inner[:1]
                pending += kept
            elif node.type == "string":
                found.append(self._quoted(unit, scope, nodes.string_value(unit.parsed, node)))
            elif node.type != "none":
                found.append(self.value(unit, scope, node))
        value = _same(found)
        is_vague = isinstance(value, Unknown) and (
            value.name.startswith(("typing", "collections.abc")) or value.name in ("type", "object")
        )
        return COMPUTED if is_vague else _instance(value)

    def _quoted(self, unit: PythonFile, scope: PythonScope, hint: str) -> Value:
        first, *rest = hint.removesuffix("| None").partition("[")[0].strip().split(".")
        value = self.name(unit, scope, first)
        for name in rest:
            value = self.attribute(value, name)
        return value

    def _result(self, unit: PythonFile, scope: PythonScope, call: Node, callee: Value) -> Value:
        given = nodes.arguments(call)
        if callee == BUILTIN.named("super"):
            is_named = bool(given and nodes.dotted(unit.parsed, given[0]))
            cls = self.value(unit, scope, given[0]) if is_named else _enclosing_class(unit, scope)
            return (
                Super(cls)
                if isinstance(cls, ProjectDefinition) and cls.scope.is_class
                else COMPUTED
            )
        if callee == BUILTIN.named("type") and len(given) == 1 and given[0].type == "identifier":
            subject = self.value(unit, scope, given[0])
            return subject.of if isinstance(subject, Instance) else COMPUTED
        return self._call(callee, COMPUTED)

    def _call(self, callee: Value, receiver: Value) -> Value:
        if isinstance(callee, ProjectDefinition) and not callee.scope.is_class:
            result = self._returned(callee)
            is_self = result == Instance(
                ProjectDefinition(callee.unit, callee.scope.parent or callee.scope)
            )
            return receiver if is_self and isinstance(receiver, Instance) else result
        if isinstance(callee, Unknown):
            is_container = callee.name in ("list", "dict", "set", "tuple", "str", "frozenset")
            return BUILTIN if is_container else COMPUTED
        return _instance(callee)

    @inferred
    def _returned(self, function: ProjectDefinition) -> Value:
        unit, scope = function.unit, function.scope
        if hint := scope.node.child_by_field_name("return_type"):
            hinted = self._hinted(unit, scope.parent or scope, hint)
            if hinted != COMPUTED:
                return hinted
        results = (each for each in unit.scopes.returns.get(scope, ()) if each.type != "none")
        return _same(self.value(unit, scope, each) for each in results)

    def _module_member(self, module: PythonModule, name: str) -> Value:
        found: Value = MISSING
        if module.path:
            unit = self.modules.unit(module.path)
            if unit.binds(name):
                found = self._variable(unit, unit.scopes.top, name)
            elif (source := self.modules.star_source(module.path, name)) and source != module:
                found = self._starred(source, name)
        return (self.modules.child(module, name) or found) if isinstance(found, Unknown) else found

    @inferred
    def _class_member(self, owner: ProjectDefinition | Instance | Super, name: str) -> Value:
        cls = owner if isinstance(owner, ProjectDefinition) else owner.of
        if name == "__class__" and isinstance(owner, Instance):
            return cls
        order = self.order(cls)[1 if isinstance(owner, Super) else 0 :]
        foreign: Value = RECEIVER
        for each in order:
            if isinstance(each, Unknown):
                if each.name.rpartition(".")[2] in _EMPTY_BASES:
                    continue
                foreign = self.member(each, name)
                # An outside base is sure to have its own `__init__`, but not a mixin's methods.
                if nodes.is_dunder(name):
                    break
            elif name in each.scope.bindings:
                found = self._variable(each.unit, each.scope, name)
                if found != COMPUTED or not isinstance(owner, Instance):
                    return found
                break
        stored = self._stored(order, name) if isinstance(owner, Instance) else []
        return _same(stored) if stored else foreign

    def _stored(self, order: Sequence[ProjectDefinition | Unknown], name: str) -> list[Value]:
        """What the methods of these classes assign to `self.name`."""
        found = []
        for cls in order:
            if isinstance(cls, Unknown):
                continue
            for store in cls.unit.scopes.stores.get(name, ()):
                scope = cls.unit.scopes.around(store)
                if scope.parent is not cls.scope or store.kind is BindingKind.UPDATE:
                    continue
                is_own = self.value(cls.unit, scope, store.node.children[0]) == Instance(cls)
                if is_own and not (
                    store.value and store.value.type == "none" and not store.annotation
                ):
                    found.append(self._bound(cls.unit, scope, store))
        return found


def _marks(function: ProjectDefinition) -> list[str]:
    found = nodes.decorators(function.scope.node)
    return [nodes.last_name(function.unit.parsed, mark) for mark in found]


def _enclosing_class(unit: PythonFile, scope: PythonScope) -> Value:
    while scope.parent is not None:
        scope = scope.parent
        if scope.is_class:
            return ProjectDefinition(unit, scope)
    return COMPUTED


def _instance(value: Value) -> Value:
    if isinstance(value, ProjectDefinition) and value.scope.is_class:
        return Instance(value)
    return value.named("") if isinstance(value, Unknown) and value.is_foreign else COMPUTED


def _same(values: Iterable[Value]) -> Value:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else COMPUTED


def _preference(value: Value) -> int:
    """A sort key: the project's own before the unknown, and an implementation before overloads."""
    if isinstance(value, ProjectDefinition) and value.definition is not None:
        return int("#" in value.definition.name.rpartition(".")[2])
    return 2 if isinstance(value, Unknown) else 0


def _linearised(
    lines: list[list[ProjectDefinition | Unknown]],
) -> list[ProjectDefinition | Unknown]:
    """Python's C3 order, given each base's own. If there is none, the leftmost base goes first."""
    if len(lines) == 1:
        return lines[0]
    merged = []
    lines = [*lines, [line[0] for line in lines]]
    while lines := [line for line in lines if line]:
        heads = [line[0] for line in lines]
        free = (head for head in heads if not any(head in line[1:] for line in lines))
        chosen = next(free, heads[0])
        merged.append(chosen)
        lines = [[each for each in line if each != chosen] for line in lines]
    return merged
