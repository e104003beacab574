"""What Go's files import, call and embed.

Embedding a type counts as inheriting from it. Satisfying an interface does not.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tree_sitter import Node

from stress_stack.backends.go import grammar
from stress_stack.backends.go.grammar import FUNCTIONS, SPECS, is_exported, receiver_type
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.symbols import EdgeKind
from stress_stack.domain.text import decode
from stress_stack.syntax.definitions import Binding
from stress_stack.syntax.resolver import (
    BUILTIN,
    COMPUTED,
    MISSING,
    OUTSIDE,
    RECEIVER,
    Declaration,
    IndexedFile,
    Memoizing,
    Reference,
    Resolver,
    Unknown,
    inferred,
    member_of_unknown,
    only,
)
from stress_stack.syntax.tree import Parsed, child, enclosing, parts, walk

_CALLS = ("call_expression", "type_conversion_expression")
_MODULE = re.compile(r'^\s*module\s+\(?\s*"?([^\s")]+)', re.MULTILINE)
_BUILTINS = re.compile(
    r"append|cap|clear|close|complex\d*|copy|delete|imag|len|make|max|min|new|panic|print|println"
    r"|real|recover|any|bool|byte|comparable|error|float\d+|u?int\d*|uintptr|rune|string"
)
_WRAPPED = {
    "generic_type": "type",
    "type_instantiation_expression": "type",
    "unary_expression": "operand",
    "slice_expression": "operand",
}
_BARE = ("pointer_type", "parenthesized_type", "parenthesized_expression", "type_elem")
_OF_TYPE = ("composite_literal", "type_assertion_expression", "type_conversion_expression")


class GoResolver(Resolver):
    indexed = frozenset({"import_spec", "type_spec", *_CALLS})

    def __init__(self, units: Mapping[str, IndexedFile], files: Files, layout: Layout) -> None:
        self._packages = _Packages(units, files)
        self._values = _GoValues(self._packages)

    @staticmethod
    def bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
        yield from grammar.bindings(parsed, node)
        scope = None
        if node.type in ("type_spec", "type_alias"):
            scope = enclosing(node, ("block",))
        elif node.type == "type_parameter_declaration":
            scope = enclosing(node, ("function_declaration", "type_spec"))
        if scope is not None:
            names = node.children_by_field_name("name")
            yield from (Binding(name, name.start_byte, scope.end_byte) for name in names)

    def references(self, unit: IndexedFile) -> Iterator[Reference]:
        for spec in unit.nodes("import_spec"):
            package = self._packages.imported(unit, spec)
            for each in _built_files(package) if isinstance(package, _Package) else [package]:
                yield Reference(EdgeKind.IMPORTS, spec, each)
        for spec in unit.nodes("type_spec"):
            for literal in spec.children_by_field_name("type"):
                for node in self._values.embedded(Declaration(unit, literal)):
                    base = self._values.of(unit, node)
                    target = base if isinstance(base, Declaration | Unknown) else COMPUTED
                    yield Reference(EdgeKind.INHERITS, node, target, Declaration(unit, spec))
        for call in unit.nodes(*_CALLS):
            callee = call.child_by_field_name("function") or call.child_by_field_name("type")
            if callee is not None and (called := self._called(unit, callee)):
                yield Reference(
                    EdgeKind.CALLS, callee.child_by_field_name("field") or callee, called
                )

    def _called(self, unit: IndexedFile, callee: Node) -> Declaration | Unknown | None:
        """What a call leads to, or None if it is a conversion."""
        value = self._values.of(unit, callee)
        if isinstance(value, Declaration):
            if value.kind in FUNCTIONS:
                return value
            return RECEIVER if value.kind == "method_elem" else None
        return value if isinstance(value, Unknown) else COMPUTED


@dataclass(eq=False)
class _Package:
    name: str
    units: list[IndexedFile] = field(default_factory=list)
    names: dict[str, list[Declaration]] = field(default_factory=lambda: defaultdict(list))
    """A method is listed as `Type.name`. For a variable or a constant, the node is its name."""

    def find(self, name: str, asker: IndexedFile) -> Declaration | Unknown:
        """Namesakes are in files for different platforms, so the one in `asker` is meant."""
        found = self.names.get(name, [])
        if not _is_test(asker):
            found = [each for each in found if not _is_test(each.unit)]
        return only([each for each in found if each.unit is asker] or found)


class _Packages:
    """The packages of a tree, and what each file can name outside its functions."""

    def __init__(self, units: Mapping[str, IndexedFile], files: Files) -> None:
        self._folders: dict[str, dict[str, _Package]] = defaultdict(dict)
        self._modules: dict[str, list[str]] = defaultdict(list)
        self._imported: dict[IndexedFile, dict[str, list[_Package | Unknown]]] = {}
        self.of: dict[IndexedFile, _Package] = {}
        for path in files:
            folder, name = posixpath.split(path)
            if name == "go.mod" and (found := _MODULE.search(decode(files.get(path, b"")))):
                self._modules[found[1]].append(folder)
        for path, unit in units.items():
            clause = child(unit.parsed.root, "package_clause")
            name = unit.parsed.text(child(clause, "package_identifier"))
            package = self._folders[posixpath.dirname(path)].setdefault(name, _Package(name))
            package.units.append(unit)
            self.of[unit] = package
            for name, node in _declared(unit):
                package.names[name].append(Declaration(unit, node))

    def imported(self, unit: IndexedFile, spec: Node) -> _Package | Unknown:
        path = _path(unit, spec)
        module = path
        while module and module not in self._modules:
            module = module.rpartition("/")[0]
        if not module:
            return OUTSIDE
        roots = self._modules[module]
        own = [root for root in roots if not root or unit.path.startswith(f"{root}/")]
        root = max(own, key=len) if own else only(roots)
        if isinstance(root, Unknown):
            return root
        packages = self._folders.get(f"{root}{path[len(module) :]}".strip("/"), {})
        return only(p for n, p in packages.items() if n != "main" and not n.endswith("_test"))

    def find(self, unit: IndexedFile, name: str) -> Declaration | _Package | Unknown:
        imports = self._imports(unit)
        if name in imports:
            return imports[name][0]
        dotted = imports.get(".", []) if is_exported(name) else []
        for package in (self.of[unit], *dotted):
            if isinstance(package, _Package) and (found := package.find(name, unit)) != MISSING:
                return found
        return BUILTIN if _BUILTINS.fullmatch(name) else OUTSIDE if OUTSIDE in dotted else MISSING

    def _imports(self, unit: IndexedFile) -> dict[str, list[_Package | Unknown]]:
        if unit not in self._imported:
            names = self._imported[unit] = {}
            for spec in unit.nodes("import_spec"):
                package = self.imported(unit, spec)
                usual = re.sub(r"[/.]v\d+$", "", _path(unit, spec)).rpartition("/")[2]
                name = package.name if isinstance(package, _Package) else usual.rpartition("-")[2]
                names.setdefault(unit.parsed.field(spec, "name") or name, []).append(package)
        return self._imported[unit]


def _built_files(package: _Package) -> list[IndexedFile]:
    return [unit for unit in package.units if not _is_test(unit)]


def _is_test(unit: IndexedFile) -> bool:
    return unit.path.endswith("_test.go")


def _path(unit: IndexedFile, spec: Node) -> str:
    return unit.parsed.field(spec, "path").strip('"`')


def _declared(unit: IndexedFile) -> Iterator[tuple[str, Node]]:
    parsed = unit.parsed
    for node in parts(parsed.root):
        if node.type == "function_declaration":
            yield parsed.field(node, "name"), node
        elif node.type == "method_declaration":
            yield f"{receiver_type(parsed, node)}.{parsed.field(node, 'name')}", node
        elif node.type.endswith("_declaration"):
            for spec in (each for each in walk(node, SPECS) if each.type in SPECS):
                for name in spec.children_by_field_name("name"):
                    yield parsed.text(name), spec if spec.type.startswith("type") else name


@dataclass(frozen=True)
class _Instance:
    """A value of a type, or a pointer to one. The type is a declaration or a literal."""

    of: Declaration


type _Value = Declaration | _Instance | _Package | Unknown


class _GoValues(Memoizing):
    """What a Go expression stands for, as far as declarations tell."""

    def __init__(self, packages: _Packages) -> None:
        super().__init__()
        self._packages = packages

    @inferred
    def of(self, unit: IndexedFile, node: Node | None) -> _Value:
        if node is None:
            return COMPUTED
        kind, part = node.type, node.child_by_field_name
        if kind in ("identifier", "type_identifier", "package_identifier"):
            return self._named(unit, node)
        if kind in ("selector_expression", "qualified_type"):
            owner = self.of(unit, part("operand") or part("package"))
            return self._member(unit, owner, unit.parsed.text(part("field") or part("name")))
        if kind == "unary_expression" and child(node, "<-"):
            return self._element(self.of(unit, part("operand")), 1)
        if kind in _WRAPPED or kind in _BARE:
            return self.of(unit, part(_WRAPPED[kind]) if kind in _WRAPPED else _nth(parts(node), 0))
        if kind in _OF_TYPE:
            # `f[T](x)` reads like a conversion.
            return self._result(self.of(unit, part("type")), 0)
        if kind == "call_expression":
            return self._returned(unit, node, 0)
        if kind == "index_expression":
            operand = self.of(unit, part("operand"))
            return operand if isinstance(operand, Declaration) else self._element(operand, 1)
        return (
            Declaration(unit, node)
            if kind.endswith("_type") or kind == "func_literal"
            else COMPUTED
        )

    def embedded(self, literal: Declaration) -> Iterator[Node]:
        """The types that a struct or an interface embeds."""
        for each in parts(child(literal.node, "field_declaration_list") or literal.node):
            if each.type == "type_elem" and len(parts(each)) == 1:
                yield each
            elif each.type == "field_declaration" and not each.child_by_field_name("name"):
                yield from each.children_by_field_name("type")

    def _named(self, unit: IndexedFile, name: Node) -> _Value:
        local = unit.local(name)
        found = (
            Declaration(unit, local) if local else self._packages.find(unit, unit.parsed.text(name))
        )
        return self._declared(found)

    @inferred
    def _declared(self, found: _Value) -> _Value:
        if not isinstance(found, Declaration) or not found.kind.endswith("identifier"):
            return self._aliased(found)
        unit, name, outer = found.unit, found.node, found.node.parent
        if outer is None or outer.type == "type_parameter_declaration":
            return COMPUTED
        if outer.type.startswith("type_"):
            return self._aliased(Declaration(unit, outer))
        if written := outer.child_by_field_name("type"):
            is_many = outer.type.startswith("variadic")
            return _Instance(Declaration(unit, outer)) if is_many else self._instance(unit, written)
        names = outer.children_by_field_name("name") or parts(outer)
        place, given = names.index(name), outer.child_by_field_name("value")
        if outer.type == "expression_list" and outer.parent:
            given = outer.parent.child_by_field_name("right")
            if outer.parent.type == "range_clause":
                return self._element(self.of(unit, given), place)
        values = parts(given) if given and given.type == "expression_list" else []
        if len(values) == 1 and values[0].type == "call_expression":
            return self._returned(unit, values[0], place)
        value = self.of(unit, _nth(values, place))
        # A variable that holds a function may be given another.
        return (
            COMPUTED if isinstance(value, Declaration) and value.kind != "func_literal" else value
        )

    def _aliased(self, found: _Value) -> _Value:
        is_alias = isinstance(found, Declaration) and found.kind == "type_alias"
        return (
            self.of(found.unit, found.part("type"))
            if is_alias and isinstance(found, Declaration)
            else found
        )

    def _instance(self, unit: IndexedFile, written: Node | None) -> _Value:
        found = self.of(unit, written)
        return _Instance(found) if isinstance(found, Declaration) else found

    @inferred
    def _literal(self, named: _Value) -> _Value:
        """The struct, slice or other literal behind a type's name."""
        if isinstance(named, Declaration) and named.kind == "type_spec":
            return self._literal(self.of(named.unit, named.part("type")))
        return named

    def _element(self, value: _Value, place: int) -> _Value:
        """What ranging over a value gives: its key if `place` is 0, and otherwise its element."""
        literal = self._literal(value.of) if isinstance(value, _Instance) else None
        if not isinstance(literal, Declaration):
            return COMPUTED
        fields = (
            ("element", "value", "type") if place or literal.kind == "channel_type" else ("key",)
        )
        return self._instance(literal.unit, next(filter(None, map(literal.part, fields)), None))

    def _returned(self, unit: IndexedFile, call: Node, place: int) -> _Value:
        callee = self.of(unit, call.child_by_field_name("function"))
        if callee == BUILTIN:
            name = unit.parsed.field(call, "function")
            first = _nth(parts(call.child_by_field_name("arguments")), 0)
            if name in ("new", "make"):
                return self._instance(unit, first)
            return self.of(unit, first) if name == "append" else COMPUTED
        return self._result(callee, place)

    def _result(self, callee: _Value, place: int) -> _Value:
        if isinstance(callee, _Instance):
            callee = self._literal(callee.of)
        elif isinstance(callee, Declaration) and callee.kind not in (*FUNCTIONS, "method_elem"):
            return _Instance(callee)
        if not isinstance(callee, Declaration):
            return callee if isinstance(callee, Unknown) else COMPUTED
        result = callee.part("result")
        types = [result]
        if result is not None and result.type == "parameter_list":
            types = [
                each.child_by_field_name("type")
                for each in parts(result)
                for _ in range(len(each.children_by_field_name("name")) or 1)
            ]
        return self._instance(callee.unit, types[place] if place < len(types) else None)

    @inferred
    def _member(self, asker: IndexedFile, owner: _Value, name: str) -> _Value:
        """The shallowest field or method of that name."""
        if isinstance(owner, _Package):
            return self._declared(owner.find(name, asker))
        if isinstance(owner, Unknown):
            return member_of_unknown(owner)
        level: list[_Value] = [owner.of if isinstance(owner, _Instance) else owner]
        seen: set[_Value] = set()
        while level:
            seen.update(level)
            if found := [value for each in level for value in self._own(asker, each, name)]:
                return only(found)
            literals = [each for each in map(self._literal, level) if isinstance(each, Declaration)]
            below = (self.of(each.unit, n) for each in literals for n in self.embedded(each))
            level = [each for each in below if each not in seen]
        return RECEIVER if all(isinstance(each, Declaration) for each in seen) else MISSING

    def _own(self, asker: IndexedFile, named: _Value, name: str) -> Iterator[_Value]:
        if isinstance(named, Declaration) and named.symbol:
            qualified = f"{named.unit.parsed.field(named.node, 'name')}.{name}"
            if (method := self._packages.of[named.unit].find(qualified, asker)) != MISSING:
                yield method
                return
        literal = self._literal(named)
        if not isinstance(literal, Declaration):
            return
        unit, text = literal.unit, literal.unit.parsed.text
        for each in parts(child(literal.node, "field_declaration_list") or literal.node):
            written = each.child_by_field_name("type")
            names = [text(n) for n in each.children_by_field_name("name")]
            if name in (names or [text(written).partition("[")[0].rpartition(".")[2]]):
                is_method = each.type == "method_elem"
                yield Declaration(unit, each) if is_method else self._instance(unit, written)


def _nth(nodes: list[Node], place: int) -> Node | None:
    return nodes[place] if place < len(nodes) else None
