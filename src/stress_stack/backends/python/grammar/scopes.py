"""Where each name of a file is imported, bound and used, by Python's own scoping rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.syntax.tree import Parsed, parts, walk


@dataclass(frozen=True)
class PythonImport:
    level: int
    """The number of leading dots."""
    module: tuple[str, ...]
    member: str
    """What is taken from the module: a name, `*`, or "" for a plain `import`."""
    alias: str
    node: Node
    """The identifier that it binds, or the `*`."""

    @property
    def origin(self) -> str:
        return "." * self.level + ".".join(self.module)

    @property
    def item(self) -> str:
        """What follows the word `import`."""
        name = self.member or self.origin
        return f"{name} as {self.alias}" if self.alias else name

    @property
    def statement(self) -> str:
        return f"from {self.origin} import {self.item}" if self.member else f"import {self.item}"


def imports_of(parsed: Parsed, statement: Node) -> list[PythonImport]:
    origin = statement.child_by_field_name("module_name")
    written = "".join(parsed.text(origin).replace("\\", "").split())
    if statement.type == "future_import_statement":
        written = "__future__"
    level = len(written) - len(written.lstrip("."))
    module = tuple(filter(None, written.split(".")))
    stars = (child for child in statement.children if child.type == "wildcard_import")
    found = [PythonImport(level, module, "*", "", star) for star in stars]
    for item in statement.children_by_field_name("name"):
        alias = item.child_by_field_name("alias")
        names = parts(item.child_by_field_name("name") or item)
        if not names:
            continue
        path = tuple(map(parsed.text, names))
        target = (level, module, path[0]) if written else (0, path, "")
        found.append(PythonImport(*target, parsed.text(alias), alias or names[0]))
    return found


class BindingKind(Enum):
    PARAMETER = auto()
    DEFINITION = auto()
    IMPORT = auto()
    ASSIGNMENT = auto()
    CONTEXT = auto()  # `with value as name`
    HANDLER = auto()  # `except value as name`
    UPDATE = auto()  # `+=` and `del`, which need the name to be bound already
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class PythonBinding:
    kind: BindingKind
    node: Node
    within: Node
    """Its scope's node. Holding the scope would make a cycle that keeps the tree in memory."""
    value: Node | None = None
    """What is assigned, entered or caught; for a definition, the definition."""
    annotation: Node | None = None
    imported: PythonImport | None = None


@dataclass(eq=False)
class PythonScope:
    node: Node
    parent: "PythonScope | None"
    bindings: dict[str, list[PythonBinding]] = field(default_factory=dict)
    declared: dict[str, str] = field(default_factory=dict)
    """For each name in a `global` or `nonlocal` statement, that statement's type."""

    @property
    def is_class(self) -> bool:
        return self.node.type == "class_definition"

    @property
    def runs_on_import(self) -> bool:
        scope: PythonScope | None = self
        while scope is not None and scope.node.type not in ("function_definition", "lambda"):
            scope = scope.parent
        return scope is None

    def owner(self, name: str) -> "PythonScope | None":
        """The scope whose variable this name is; None for a builtin or an unknown name."""
        scope: PythonScope | None = self
        is_global = False
        while scope is not None:
            if scope.parent is None or not (is_global or (scope.is_class and scope is not self)):
                is_global = scope.declared.get(name) == "global_statement"
                if name in scope.bindings:
                    return scope
            scope = scope.parent
        return None


type Placed = tuple[Node, PythonScope]

_TARGET_GROUPS = frozenset(
    {"pattern_list", "tuple_pattern", "list_pattern", "tuple", "list", "expression_list"}
    | {"list_splat_pattern", "dictionary_splat_pattern", "list_splat", "as_pattern_target"}
    | {"parenthesized_expression"}
)


class PythonScopes:
    """The result of one pass over `root`, which is taken to be a module."""

    def __init__(self, parsed: Parsed, root: Node | None = None) -> None:
        self.parsed = parsed
        root = root or parsed.root
        self.top = PythonScope(parsed.root, None)
        self.by_node: dict[int, PythonScope] = {}
        self.uses: list[Placed] = []
        self.calls: list[Placed] = []
        """Calls, and decorators, which are called without brackets."""
        self.attributes: list[Placed] = []
        """Those that are read."""
        self.stores: dict[str, list[PythonBinding]] = defaultdict(list)
        """Assignments to attributes, by the attribute's name."""
        self.imports: list[tuple[PythonImport, PythonScope]] = []
        self.returns: dict[PythonScope, list[Node]] = defaultdict(list)
        self._bound: list[tuple[PythonBinding, PythonScope]] = []
        self._pending: list[Placed] = [(root, self.top)]
        while self._pending:
            node, scope = self._pending.pop()
            if node.type == "identifier":
                self.uses.append((node, scope))
            elif visit := _VISITS.get(node.type):
                visit(self, node, scope)
            else:
                self._read(node.named_children, scope)
        self._settle()

    def around(self, binding: PythonBinding) -> PythonScope:
        """Where its value and annotation are evaluated."""
        return self.by_node.get(binding.within.id, self.top)

    def free_names(self) -> set[str]:
        """The names that are read and bound nowhere in the code."""
        used = ((self.parsed.text(node), scope) for node, scope in self.uses)
        return {name for name, scope in used if scope.owner(name) is None}

    def _settle(self) -> None:
        """Give each binding its scope. That comes last, as `global` holds for a whole scope."""
        self._bound.sort(key=lambda entry: entry[0].node.start_byte)
        shared = []
        for binding, scope in self._bound:
            name = self.parsed.text(binding.node)
            if name in scope.declared:
                shared.append((name, binding, scope))
            else:
                scope.bindings.setdefault(name, []).append(binding)
        for name, binding, scope in shared:
            (scope.owner(name) or self.top).bindings.setdefault(name, []).append(binding)

    def _read(self, found: Iterable[Node | None], scope: PythonScope) -> None:
        self._pending += [(node, scope) for node in found if node is not None]

    def _bind(
        self,
        target: Node,
        scope: PythonScope,
        kind: BindingKind,
        value: Node | None = None,
        annotation: Node | None = None,
    ) -> None:
        pending = [target]
        while pending:
            node = pending.pop()
            whole = node is target
            binding = PythonBinding(kind, node, scope.node, value if whole else None, annotation)
            if node.type == "identifier":
                self._bound.append((binding, scope))
            elif node.type in _TARGET_GROUPS:
                pending += node.named_children
            elif node.type == "attribute":
                self.stores[self.parsed.field(node, "attribute")].append(binding)
                self._read([node.child_by_field_name("object")], scope)
            else:
                self._read([node], scope)

    def _open(self, node: Node, parent: PythonScope) -> PythonScope:
        scope = self.by_node[node.id] = PythonScope(node, parent)
        return scope

    def _definition(self, node: Node, scope: PythonScope) -> None:
        get = node.child_by_field_name
        inner = self._open(node, scope)
        if name := get("name"):
            self._bind(name, scope, BindingKind.DEFINITION, node)
        self._read([get("superclasses"), get("return_type"), get("type_parameters")], scope)
        self._read([get("body")], inner)
        for parameter in parts(get("parameters")):
            hint, default = map(parameter.child_by_field_name, ("type", "value"))
            self._read([hint, default], scope)
            target = parameter
            if hint or default:
                target = parameter.named_children[0]
            for name in walk(target):
                if name.type == "identifier":
                    own = hint if name is target else None
                    self._bound.append(
                        (PythonBinding(BindingKind.PARAMETER, name, scope.node, None, own), inner)
                    )

    def _comprehension(self, node: Node, scope: PythonScope) -> None:
        inner = self._open(node, scope)
        outer = scope
        for child in node.named_children:
            if child.type == "for_in_clause":
                for target in child.children_by_field_name("left"):
                    self._bind(target, inner, BindingKind.OTHER)
                self._read(child.children_by_field_name("right"), outer)
                outer = inner
            else:
                self._read([child], inner)

    def _assignment(self, node: Node, scope: PythonScope) -> None:
        target, hint, value = map(node.child_by_field_name, ("left", "type", "right"))
        self._read([hint, value], scope)
        if target is not None:
            self._bind(target, scope, BindingKind.ASSIGNMENT, nodes.assigned_value(node), hint)

    def _update(self, node: Node, scope: PythonScope) -> None:
        target, *rest = node.named_children or [node]
        if target is not node:
            self._bind(target, scope, BindingKind.UPDATE)
            self._read([target, *rest], scope)

    def _walrus(self, node: Node, scope: PythonScope) -> None:
        name, value = node.named_children[0], node.child_by_field_name("value")
        self._read([value], scope)
        home = scope
        while home.parent is not None and home.node.type in nodes.COMPREHENSIONS:
            home = home.parent
        self._bound.append((PythonBinding(BindingKind.ASSIGNMENT, name, scope.node, value), home))

    def _loop(self, node: Node, scope: PythonScope) -> None:
        target = node.child_by_field_name("left")
        if target is not None:
            self._bind(target, scope, BindingKind.OTHER)
        self._read([child for child in node.named_children if child != target], scope)

    def _alias(self, node: Node, scope: PythonScope) -> None:
        value, alias = node.named_children[0], node.child_by_field_name("alias")
        self._read([value], scope)
        is_handler = node.parent is not None and node.parent.type == "except_clause"
        for target in parts(alias):
            self._bind(
                target, scope, BindingKind.HANDLER if is_handler else BindingKind.CONTEXT, value
            )

    def _pattern(self, node: Node, scope: PythonScope) -> None:
        pending = [(node, "")]
        while pending:
            current, within = pending.pop()
            inner = parts(current)
            if current.type == "identifier":
                self._bind(current, scope, BindingKind.OTHER)
            elif current.type == "dotted_name" and (len(inner) > 1 or within == "class_pattern"):
                self._read(inner[:1], scope)
            else:
                kept = inner[1:] if current.type == "keyword_pattern" else inner
                pending += [(child, current.type) for child in kept]

    def _import(self, node: Node, scope: PythonScope) -> None:
        for each in imports_of(self.parsed, node):
            self.imports.append((each, scope))
            if each.member != "*":
                binding = PythonBinding(BindingKind.IMPORT, each.node, scope.node, imported=each)
                self._bound.append((binding, scope))

    def _declaration(self, node: Node, scope: PythonScope) -> None:
        self._read(parts(node), scope)
        if scope is not self.top:
            scope.declared.update({self.parsed.text(name): node.type for name in parts(node)})

    def _type_alias(self, node: Node, scope: PythonScope) -> None:
        name = next((each for each in walk(node) if each.type == "identifier"), None)
        if name is not None:
            self._bind(name, scope, BindingKind.DEFINITION)
        self._read(node.named_children, scope)

    def _attribute(self, node: Node, scope: PythonScope) -> None:
        if node.type == "attribute":
            self.attributes.append((node, scope))
        self._read(node.named_children[:1], scope)

    def _keyword(self, node: Node, scope: PythonScope) -> None:
        self._read([node.child_by_field_name("value")], scope)

    def _call(self, node: Node, scope: PythonScope) -> None:
        self.calls.append((node, scope))
        self._read(node.named_children, scope)

    def _return(self, node: Node, scope: PythonScope) -> None:
        self.returns[scope] += parts(node)
        self._read(node.named_children, scope)


_VISITS: dict[str, Callable[[PythonScopes, Node, PythonScope], None]] = {
    **dict.fromkeys((*nodes.DEFINITIONS, "lambda"), PythonScopes._definition),
    **dict.fromkeys(nodes.COMPREHENSIONS, PythonScopes._comprehension),
    **dict.fromkeys(nodes.IMPORTS, PythonScopes._import),
    "assignment": PythonScopes._assignment,
    "augmented_assignment": PythonScopes._update,
    "delete_statement": PythonScopes._update,
    "named_expression": PythonScopes._walrus,
    "for_statement": PythonScopes._loop,
    "as_pattern": PythonScopes._alias,
    "case_pattern": PythonScopes._pattern,
    "global_statement": PythonScopes._declaration,
    "nonlocal_statement": PythonScopes._declaration,
    "type_alias_statement": PythonScopes._type_alias,
    "attribute": PythonScopes._attribute,
    "member_type": PythonScopes._attribute,
    "keyword_argument": PythonScopes._keyword,
    "call": PythonScopes._call,
    "decorator": PythonScopes._call,
    "return_statement": PythonScopes._return,
}
