"""Which file an import names, and what each script declares, exports and assigns."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tree_sitter import Node

from stress_stack.backends.javascript import grammar
from stress_stack.backends.javascript.grammar import CLASSES, FUNCTIONS, VARIABLES, bound, unwrapped
from stress_stack.domain.files import Files
from stress_stack.domain.text import decode
from stress_stack.syntax.definitions import Binding
from stress_stack.syntax.resolver import (
    MISSING,
    OUTSIDE,
    Declaration,
    IndexedFile,
    Unknown,
    memoized,
)
from stress_stack.syntax.tree import Parsed, child, enclosing, parts, walk

_NOT_JSON = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*")|,(?=\s*[}\]])')
_TYPED = (".ts", ".tsx")
_PLAIN = (".js", ".jsx", ".mjs", ".cjs")
_COMPILED = {".js": _TYPED, ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}
_BUILT = re.compile(r"^(?:\./)?(?:dist|lib|build|out)/(?:(?:esm?|cjs)/)?(.*?)(?:\.d)?\.\w+$")
_MOST_EXTENDED = 8
_HOISTED = (CLASSES - {"class"}) | {"function_declaration", "generator_function_declaration"}
_HOISTED |= {"interface_declaration", "type_alias_declaration", "internal_module"}
_OF_THIS = (FUNCTIONS - {"arrow_function"}) | {"public_field_definition", "field_definition"}


class Specifiers:
    """Finds an import's file by its path, by `tsconfig.json`, or by a package of the tree."""

    def __init__(self, units: Mapping[str, IndexedFile], files: Files) -> None:
        self._units = units
        self._files = files
        self._packages: dict[str, list[str]] = defaultdict(list)
        for path in files:
            if posixpath.basename(path) == "package.json":
                self._packages[str(self._document(path).get("name"))].append(
                    posixpath.dirname(path)
                )

    def find(self, unit: IndexedFile, specifier: str) -> IndexedFile | Unknown:
        folder, is_typed = posixpath.dirname(unit.path), unit.path.endswith(("ts", "tsx"))
        is_relative = specifier.partition("/")[0] in (".", "..")
        places = [f"{folder or '.'}/{specifier}"] if is_relative else self._bare(folder, specifier)
        for place in places:
            for path in self._spellings(place, is_typed):
                if found := self._units.get(posixpath.normpath(path)):
                    return found
        if not is_relative:
            return OUTSIDE
        is_data = posixpath.normpath(posixpath.join(folder, specifier)) in self._files
        return Unknown("not a script") if is_data else MISSING

    def _spellings(self, place: str, is_typed: bool) -> Iterator[str]:
        endings = (*_TYPED, *_PLAIN, ".d.ts") if is_typed else (*_PLAIN, *_TYPED)
        for each in (place, *self._entries(posixpath.normpath(place), ".")):
            stem, suffix = posixpath.splitext(each)
            sources = [stem + ending for ending in _COMPILED.get(suffix, ())]
            yield from (*sources, each) if is_typed else (each, *sources)
            yield from (each + ending for ending in endings)
            if each != place:
                yield from (f"{each}/index{ending}" for ending in endings)
        yield from (f"{place}/index{ending}" for ending in endings)

    def _bare(self, folder: str, specifier: str) -> Iterator[str]:
        if config := self._nearest(folder, "tsconfig.json", "jsconfig.json"):
            base_home, base = self._option(config, "baseUrl")
            home, paths = self._option(config, "paths")
            root = posixpath.join(base_home, base) if isinstance(base, str) else home
            yield from (posixpath.join(root, each) for each in _mapped(paths, specifier))
            if isinstance(base, str):
                yield posixpath.join(root, specifier)
        if specifier.startswith("#") and (manifest := self._nearest(folder, "package.json")):
            targets = _mapped(self._document(manifest).get("imports"), specifier)
            yield from (posixpath.join(posixpath.dirname(manifest), each) for each in targets)
        words = specifier.split("/")
        length = 1 + specifier.startswith("@")
        homes, rest = self._packages.get("/".join(words[:length]), []), words[length:]
        if len(homes) == 1:
            yield from self._entries(homes[0], "/".join([".", *rest]))
            yield posixpath.join(homes[0] or ".", *rest)

    def _entries(self, home: str, subpath: str) -> Iterator[str]:
        """A package's entry files. Built files are seldom in the tree, so `src` is tried too."""
        manifest = self._document(posixpath.normpath(posixpath.join(home, "package.json")))
        exports = manifest.get("exports")
        if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
            exports = {".": [exports, *map(manifest.get, ("source", "main", "module"))]}
        for target in _mapped(exports, subpath):
            yield posixpath.join(home, target)
            yield posixpath.join(home, _BUILT.sub(r"src/\1", target))

    def _nearest(self, folder: str, *names: str) -> str | None:
        while True:
            for path in (posixpath.join(folder, name) for name in names):
                if path in self._files:
                    return path
            if not folder:
                return None
            folder = posixpath.dirname(folder)

    def _option(self, config: str, name: str) -> tuple[str, object]:
        """A compiler option, after the folder of the file that sets it."""
        pending = [config]
        for _ in range(_MOST_EXTENDED):
            if not pending:
                break
            document, home = self._document(pending[-1]), posixpath.dirname(pending.pop())
            options = document.get("compilerOptions")
            if isinstance(options, dict) and name in options:
                return home, options[name]
            for base in _strings(document.get("extends")):
                pending.append(
                    posixpath.normpath(posixpath.join(home, base.removesuffix(".json") + ".json"))
                )
        return "", None

    @memoized
    def _document(self, path: str) -> dict[str, Any]:
        text = _NOT_JSON.sub(lambda found: found[1] or "", decode(self._files.get(path, b"")))
        try:
            document = json.loads(_LAST_COMMA.sub(lambda found: found[1] or "", text))
        except (ValueError, RecursionError):
            return {}
        return document if isinstance(document, dict) else {}


def _mapped(table: object, name: str) -> list[str]:
    """The targets of the exact key, or else of the pattern with the longest start."""
    if not isinstance(table, dict):
        return []
    if name in table:
        return list(_strings(table[name]))
    for key in sorted(table, key=lambda key: -key.find("*")):
        start, star, end = key.partition("*")
        if star and name.startswith(start) and name[len(start) :].endswith(end):
            middle = name[len(start) :].removesuffix(end)
            return [target.replace("*", middle) for target in _strings(table[key])]
    return []


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([each for key, each in value.items() if key != "types"])
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)


class Script:
    """What one script exports and assigns, before any name is followed."""

    def __init__(self, unit: IndexedFile) -> None:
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


def written_members(owner: Declaration) -> dict[tuple[bool, str], list[Node]]:
    """The members in a class's or an object's text, by whether instances have them and by name."""
    parsed, found = owner.unit.parsed, defaultdict[tuple[bool, str], list[Node]](list)
    for member in parts(owner.part("body") or owner.node) if owner.kind not in FUNCTIONS else ():
        each = member.child_by_field_name("declaration") or member
        part = each.child_by_field_name
        key = parsed.text(part("name") or part("key") or part("property")).strip("\"'")
        if key == "constructor":
            for field in grammar.parameters(each):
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


def script_bindings(parsed: Parsed, node: Node) -> Iterator[Binding]:
    """The dialect's locals, with functions, classes, imports and the file's own variables."""
    found = list(grammar.bindings(parsed, node))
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
