"""Looking up a name in C or C++: what each file includes, what it declares, and overloads."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from tree_sitter import Node

from stress_stack.backends.cpp import grammar
from stress_stack.syntax.resolver import (
    AMBIGUOUS,
    COMPUTED,
    MISSING,
    OUTSIDE,
    Declaration,
    IndexedFile,
    Unknown,
    memoized,
    only,
)
from stress_stack.syntax.tree import Spans, child, parts

_USUAL_ROOTS = ("", "include", "inc", "src")


class Includes:
    """The file that each `#include` names, and all that a file can see. The build is not read."""

    def __init__(self, units: Mapping[str, IndexedFile]) -> None:
        self._units = units
        self._endings: dict[str, list[str]] = defaultdict(list)
        for path in units:
            words = path.split("/")
            for start in range(len(words)):
                self._endings["/".join(words[start:])].append(path)
        self.of = {
            unit: [(node, self._find(unit, node)) for node in unit.nodes("preproc_include")]
            for unit in units.values()
        }
        self._bits = {unit: 1 << place for place, unit in enumerate(units.values())}
        self._sight = self._closure()

    def sees(self, unit: IndexedFile, other: IndexedFile) -> bool:
        return bool(self._sight[unit] & self._bits[other])

    def _find(self, unit: IndexedFile, include: Node) -> IndexedFile | Unknown:
        written = unit.parsed.field(include, "path").strip().replace("\\", "/")
        name, is_quoted = written[1:-1], written.startswith('"')
        if not written.startswith(('"', "<")):
            return COMPUTED
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(unit.path), name))
        if is_quoted and beside in self._units:
            return self._units[beside]
        paths = self._endings.get(posixpath.normpath(name), [])
        if not is_quoted and "/" not in name:
            # `<time.h>` is not the project's `compat/time.h`.
            paths = [p for p in paths if posixpath.basename(posixpath.dirname(p)) in _USUAL_ROOTS]
        near = {path: len(posixpath.commonpath([path, unit.path])) for path in paths}
        best = max(near.values(), default=0)
        found = (self._units[p] for p in paths if near[p] == best and p != unit.path)
        return only(found, MISSING if is_quoted and name.startswith(".") else OUTSIDE)

    def _closure(self) -> dict[IndexedFile, int]:
        """For each file, a bit mask of the files that it sees.

        A file is taken after those that it includes, so only cycles need another round.
        """
        below = {
            u: [f for _, f in found if isinstance(f, IndexedFile)] for u, found in self.of.items()
        }
        order: list[IndexedFile] = []
        seen: set[IndexedFile] = set()
        pending = [(unit, False) for unit in below]
        while pending:
            unit, is_done = pending.pop()
            if is_done:
                order.append(unit)
            elif unit not in seen:
                seen.add(unit)
                pending += [(unit, True), *((each, False) for each in below[unit])]
        sight, before = dict(self._bits), None
        while sight != before:
            before = dict(sight)
            for unit in order:
                for each in below[unit]:
                    sight[unit] |= sight[each]
        return sight


type Name = tuple[str, ...]

_VARIABLES = ("declaration", "field_declaration", "type_definition")


@dataclass(frozen=True, eq=False)
class CppEntity:
    """A class, an alias, a variable, or a function or its prototype."""

    item: Declaration
    sort: str
    name: Name
    public: bool
    start: int

    @property
    def scope(self) -> Name:
        return self.name[:-1]


class CppNames:
    """Every declaration outside a function, under its full name."""

    def __init__(self, units: Iterable[IndexedFile], includes: Includes) -> None:
        self._includes = includes
        self.entries: dict[Name, list[CppEntity]] = defaultdict(list)
        self.of: dict[IndexedFile, list[CppEntity]] = {}
        self.macros: dict[str, list[IndexedFile]] = defaultdict(list)
        self._spaces: dict[IndexedFile, Spans[Name]] = {}
        self._scopes: dict[IndexedFile, Spans[Name]] = {}
        declared = {unit: list(grammar.declarations(unit.parsed)) for unit in units}
        for unit, every in declared.items():
            self._spaces[unit] = _namespaces(unit)
            self.of[unit] = [e for each in every for e in self._types(unit, each)]
            self._add(self.of[unit])
            for macro in unit.nodes("preproc_function_def", "preproc_def"):
                self.macros[unit.parsed.field(macro, "name")].append(unit)
        for unit, every in declared.items():
            self.of[unit] += (rest := [e for each in every for e in self._others(unit, each)])
            self._add(rest)
            inner = (e for e in self.of[unit] if e.sort in ("class", "function"))
            self._scopes[unit] = Spans((*e.item.node.byte_range, self._inside(e)) for e in inner)

    def scope(self, unit: IndexedFile, node: Node) -> Name:
        """The class or the namespace that code here is in."""
        return self._scopes[unit].at(node.start_byte) or self._space(unit, node)

    def sees(self, unit: IndexedFile, other: IndexedFile) -> bool:
        return self._includes.sees(unit, other)

    @memoized
    def visible(self, unit: IndexedFile, name: Name) -> list[CppEntity]:
        """The declarations of a name that a file can see. A header may rely on any other header."""
        every = self.entries.get(name, [])
        found = [each for each in every if self.sees(unit, each.item.unit)]
        if not found and unit.path.endswith(grammar.HEADERS):
            return [each for each in every if each.item.unit.path.endswith(grammar.HEADERS)]
        return found

    @memoized
    def opened(self, unit: IndexedFile) -> tuple[list[Name], dict[str, Name]]:
        """The namespaces that a file is `using`, and the single names that it takes from others."""
        spaces: list[Name] = []
        names: dict[str, Name] = {}
        for node in unit.nodes("using_declaration", "namespace_alias_definition"):
            name = split(unit.parsed.text(parts(node)[-1])) if parts(node) else ()
            if re.match(r"using\s+namespace\b", unit.parsed.text(node)):
                around = self._space(unit, node)
                spaces += [(*around[:depth], *name) for depth in range(len(around) + 1)]
            elif name:
                names[unit.parsed.field(node, "name") or name[-1]] = name
        return list(dict.fromkeys(spaces)), names

    def _add(self, entries: list[CppEntity]) -> None:
        for each in entries:
            self.entries[each.name].append(each)

    def _space(self, unit: IndexedFile, node: Node) -> Name:
        return self._spaces[unit].at(node.start_byte) or ()

    def _entry(
        self, unit: IndexedFile, each: grammar.CppDeclaration, node: Node, sort: str, name: str
    ) -> CppEntity:
        own = (*split(".".join(each.owners)), *split(name))
        space = self._space(unit, node)
        if len(own) > 1 and not each.owners:
            # `Cart::total` may be written outside the namespace of `Cart`.
            around = [space[:depth] for depth in range(len(space), -1, -1)] + self.opened(unit)[0]
            space = next((s for s in around if (*s, *own[:-1]) in self.entries), space)
        start = grammar.opening(unit.parsed, each.outer)
        is_friend = each.outer.type == "friend_declaration"
        full = (*space, *(own[-1:] if is_friend else own))
        return CppEntity(Declaration(unit, node), sort, full, each.public or is_friend, start)

    def _types(self, unit: IndexedFile, each: grammar.CppDeclaration) -> Iterator[CppEntity]:
        if record := grammar.record_of(each.node):
            name = grammar.record_name(unit.parsed, each.node)
            yield self._entry(unit, each, record, "class", name)
        elif each.node.type == "alias_declaration":
            yield self._entry(unit, each, each.node, "alias", unit.parsed.field(each.node, "name"))

    def _others(self, unit: IndexedFile, each: grammar.CppDeclaration) -> Iterator[CppEntity]:
        node, parsed = each.node, unit.parsed
        if grammar.call_part(node) and node.type != "type_definition":
            yield self._entry(unit, each, node, "function", grammar.function_name(parsed, node))
        elif node.type in _VARIABLES:
            sort = "alias" if node.type == "type_definition" else "variable"
            for declarator in node.children_by_field_name("declarator"):
                name = parsed.text([declarator, *grammar.declarators(declarator)][-1])
                yield self._entry(unit, each, node, sort, name)

    def _inside(self, entry: CppEntity) -> Name:
        """The body of `TEST_F(Fixture, Name)` is in a class derived from the fixture."""
        if entry.sort == "class":
            return entry.name
        given = grammar.parameters(entry.item.node)
        if given and re.fullmatch(r"\w*TEST_[FP]|TYPED_TEST|TEST_CASE_METHOD", entry.name[-1]):
            return (*entry.scope, *split(entry.item.unit.parsed.text(given[0])))
        return entry.scope


def split(written: str) -> Name:
    return tuple(filter(None, grammar.dotted(written).split(".")))


def _namespaces(unit: IndexedFile) -> Spans[Name]:
    stack: list[tuple[int, int, Name]] = []
    spans = []
    for node in sorted(unit.nodes("namespace_definition"), key=lambda node: node.start_byte):
        while stack and stack[-1][1] <= node.start_byte:
            stack.pop()
        is_inline = node.children[0].type == "inline"
        own = () if is_inline else split(unit.parsed.field(node, "name"))
        stack.append((*node.byte_range, (*(stack[-1][2] if stack else ()), *own)))
        spans.append(stack[-1])
    return Spans(spans)


_NOISE = re.compile(r"\w+ : : |\b(?:struct|typename) |/ \* .*?\* / ?")


class Overloads:
    """Leads from a call to one definition. Overloads are told apart only by argument count."""

    def __init__(self, names: CppNames) -> None:
        self._names = names
        self._signature = cache(_signature)
        self._counts = cache(_counts)

    def chosen(self, seen: Sequence[CppEntity], count: int) -> CppEntity | Unknown:
        """The overload for `count` arguments: its definition, or else its prototype."""
        fitting = [each for each in seen if count in self._counts(each)]
        found = {self.definition(each) for each in fitting}
        if len(found) > 1 and len({self._signature(each) for each in fitting}) == 1:
            bodies = [each for each in fitting if has_body(each)]
            return only(bodies, AMBIGUOUS) if bodies else self.definition(fitting[0])
        return only(found)

    @memoized
    def definition(self, declared: CppEntity) -> CppEntity | Unknown:
        if has_body(declared):
            return declared
        unit, every = declared.item.unit, self._names.entries[declared.name]
        bodies = [each for each in every if each.sort == "function" and has_body(each)]
        bodies = [e for e in bodies if e.public or self._names.sees(e.item.unit, unit)]
        if not declared.public or "static" in grammar.specifiers(unit.parsed, declared.item.node):
            bodies = [each for each in bodies if self._names.sees(each.item.unit, unit)]
        elif declared.item.kind == "declaration" and declared.scope not in self._names.entries:
            bodies = [each for each in bodies if each.public or each.item.unit is unit]
        same = [each for each in bodies if self._signature(each) == self._signature(declared)]
        if not same:
            # The types may be spelled in two ways, unless another prototype has that spelling.
            taken = {self._signature(e) for e in every if e.sort == "function" and not has_body(e)}
            size = len(grammar.parameters(declared.item.node))
            same = [
                each
                for each in bodies
                if self._signature(each) not in taken
                and (
                    each.item.unit.path.endswith(".c")
                    or len(grammar.parameters(each.item.node)) == size
                )
            ]
        own = [each for each in same if each.item.unit is unit]
        found = only(own or same)
        return declared if found == MISSING else found


def has_body(entry: CppEntity) -> bool:
    return entry.item.symbol is not None


def _signature(entry: CppEntity) -> str:
    return _NOISE.sub("", grammar.parameter_types(entry.item.unit.parsed, entry.item.node))


def _counts(entry: CppEntity) -> range:
    """How many arguments it takes."""
    node, parsed = entry.item.node, entry.item.unit.parsed
    listed = [each for each in grammar.parameters(node) if parsed.text(each) != "void"]
    call = grammar.call_part(node)
    is_open = child(
        call and call.child_by_field_name("parameters"),
        "...",
        "variadic_parameter",
        "variadic_parameter_declaration",
    )
    needed = sum(each.type == "parameter_declaration" for each in listed)
    return range(needed, 1 << 16 if is_open else len(listed) + 1)
