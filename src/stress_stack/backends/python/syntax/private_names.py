"""The private names that a change brings in, where renaming them is sure to be harmless."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.modules import SUFFIXES, Module, Modules, Unit, top_folder
from stress_stack.backends.python.syntax.resolver import Resolver
from stress_stack.backends.python.syntax.scopes import Binding, How, Scope
from stress_stack.backends.python.syntax.values import BUILTIN, Defined, Instance, Super, Unknown
from stress_stack.backends.python.syntax.vocabulary import vocabulary
from stress_stack.domain.files import Files, Layout, Role

_TEST_PATH = re.compile(r"(^|/)(tests?|testing)/|(^|/)(test_[^/]*|[^/]*_test|tests?|conftest)\.py$")
_HOOKS = ("_asdict", "_replace", "_fields", "_make", "_field_defaults", "_meta")
_PLAIN_BASES = ("abc.ABC", "typing.Generic", "typing.Protocol")
_LOOKUP = re.compile(rb"attr\(|globals\(\)|vars\(|__dict__|attrgetter|methodcaller")
_START = re.compile(rb"""["'](_\w*)(?:["']\s*\+|%[s(]|\{|(?<=\w_)["'])""")
_END = re.compile(rb"""(?:\}|%s|\+\s*["']|endswith\(["'])(_\w+)["']""")


class PrivateNames:
    def __init__(self, before: Files, after: Files, paths: Sequence[str]) -> None:
        self._before = before
        self._after = after
        self._paths = paths
        roots = dict.fromkeys([*(top_folder(after, path) for path in paths), "", "src"])
        self._layout = Layout(SUFFIXES, import_roots=tuple(roots))

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(Modules(self._after, self._layout))

    @cached_property
    def _reflective(self) -> list[bytes]:
        """The source files that may put names together."""
        return [
            source
            for path, source in self._after.items()
            if path.endswith(SUFFIXES) and not self._is_test(path)
            if _LOOKUP.search(source) and (_START.search(source) or _END.search(source))
        ]

    def renameable(self) -> dict[str, dict[str, list[Node]]]:
        """For each name, its places in each source file."""
        found = {}
        for name in sorted(self._candidates()):
            holders = self._holders(self._after, name)
            if not self._is_new(name) or not all(path.endswith(SUFFIXES) for path in holders):
                continue
            units = [self._resolver.modules.unit(path) for path in holders]
            places = {unit.path: _places(unit, name) for unit in units}
            if self._is_safe(name, units, places):
                found[name] = places
        return found

    def _candidates(self) -> set[str]:
        found: set[str] = set()
        for path in self._paths:
            old = vocabulary(self._before.get(path, b""), None).names
            found |= vocabulary(self._after[path], None).names - old
        # Names that end in an underscore are hooks by convention: `_repr_html_`, `_missing_`.
        return {
            name
            for name in found
            if name.startswith("_") and not name.endswith("_") and name.isascii()
        } - set(_HOOKS)

    def _is_test(self, path: str) -> bool:
        return path not in self._paths and bool(_TEST_PATH.search(path))

    def _holders(self, files: Files, name: str) -> list[str]:
        """The files with this word in them, apart from tests and documents."""
        needle = name.encode()
        # A name with two underscores may also be reached as `_Owner__name`.
        word = re.compile((b"" if name.startswith("__") else rb"\b") + needle + rb"\b")
        return [
            path
            for path, source in sorted(files.items())
            if needle in source and word.search(source)
            if not self._is_test(path) and self._layout.role(path) is not Role.DOCS
        ]

    def _is_new(self, name: str) -> bool:
        old = [path for path in self._holders(self._before, name) if path.endswith(SUFFIXES)]
        return all(name not in vocabulary(self._before[path], None).names for path in old)

    def _is_safe(self, name: str, units: list[Unit], places: dict[str, list[Node]]) -> bool:
        if any(unit.parsed.broken or _may_be_looked_up(unit, name) for unit in units):
            return False
        if any(_builds(source, name, shortest=2) for source in self._reflective):
            return False
        defined = used = 0
        for unit in units:
            accounted = set()
            for node, is_definition, is_safe in self._occurrences(unit, name):
                if not is_safe:
                    return False
                accounted.add(node.start_byte)
                defined += is_definition
                used += not is_definition
            # What is left is a keyword argument, a module's name or the like.
            if accounted != {node.start_byte for node in places[unit.path]}:
                return False
        # What nothing in the project uses is there for something outside it.
        return defined > 0 and used > 0

    def _occurrences(self, unit: Unit, name: str) -> Iterator[tuple[Node, bool, bool]]:
        """Each place that is understood: whether it defines the name, and whether it is ours."""
        scopes, text = unit.scopes, unit.parsed.text
        for scope in (scopes.top, *scopes.by_node.values()):
            for binding in scope.bindings.get(name, ()):
                yield binding.node, binding.imported is None, self._owns(unit, scope, binding)
        for imported, _ in scopes.imports:
            if imported.member == name and imported.alias and imported.node.parent:
                is_ours = self._resolver.modules.source_of(unit.path, imported) is not None
                yield imported.node.parent.children[0], False, is_ours
        for node, scope in scopes.uses:
            if text(node) == name:
                known = scope.owner(name) or self._resolver.modules.star_source(unit.path, name)
                yield node, False, bool(known)
        for store in scopes.stores.get(name, ()):
            is_ours = self._is_ours(unit, scopes.around(store), store.node)
            yield store.node.children[-1], True, is_ours
        for node, scope in scopes.attributes:
            if text(node.children[-1]) == name:
                yield node.children[-1], False, self._is_ours(unit, scope, node)

    def _owns(self, unit: Unit, scope: Scope, binding: Binding) -> bool:
        if imported := binding.imported:
            if imported.alias:
                return True
            module = self._resolver.modules.source_of(unit.path, imported)
            if module is None or not imported.member:
                return False
            return self._resolver.modules.child(module, imported.member) is None
        if scope.is_class:
            # A decorator may make a field of it, whose name a constructor then takes.
            is_field = binding.how is How.ASSIGNMENT and bool(nodes.decorators(scope.node))
            return not is_field and self._is_closed(Defined(unit, scope))
        return binding.how is not How.PARAMETER

    def _is_ours(self, unit: Unit, scope: Scope, attribute: Node) -> bool:
        owner = self._resolver.value(unit, scope, attribute.children[0])
        if isinstance(owner, Instance | Super):
            owner = owner.of
        if isinstance(owner, Module):
            name = unit.parsed.text(attribute.children[-1])
            return self._resolver.modules.child(owner, name) is None
        if isinstance(owner, Defined):
            return not owner.scope.is_class or self._is_closed(owner)
        is_operator = nodes.is_dunder(unit.parsed.field(scope.node, "name"))
        return is_operator and unit.parsed.text(attribute.children[0]) == "other"

    def _is_closed(self, cls: Defined) -> bool:
        """Whether no ancestor from outside the project could have a use for a private name."""
        return all(map(_is_plain, self._resolver.order(cls)))


def _is_plain(cls: Defined | Unknown) -> bool:
    if isinstance(cls, Unknown):
        return cls.reason == BUILTIN or cls.name in _PLAIN_BASES
    parsed, node = cls.unit.parsed, cls.scope.node
    bases = parsed.field(node, "superclasses")
    has_metaclass = "metaclass" in bases and "ABCMeta" not in bases
    has_magic = bool({"__getattr__", "__setattr__"} & cls.scope.bindings.keys())
    return not (has_metaclass or has_magic or _builds(parsed.raw(node), "_", shortest=1))


def _places(unit: Unit, name: str) -> list[Node]:
    found = []
    for match in re.finditer(name.encode() + rb"\b", unit.parsed.source):
        node = unit.parsed.root.descendant_for_byte_range(*match.span())
        if node is not None and node.type == "identifier":
            is_whole = node.start_byte == match.start()
            if is_whole or name.startswith("__"):
                found.append(node)
    return found


def _may_be_looked_up(unit: Unit, name: str) -> bool:
    """Whether a string, a doctest or `f"{name=}"` has the name, or a prefix to build it from."""
    source = unit.parsed.source
    word = re.compile(rf"{name}\b")
    texts = vocabulary(source, None).texts
    if any(word.search(text) for text in texts):
        return True
    in_doctest = rb"^[ \t]*(>>>|\.\.\.) .*" + name.encode()
    echoed = rb"\{[^{}\n]*" + name.encode() + rb"\b[^{}\n]*=\s*[}!:]"
    if re.search(in_doctest + b"|" + echoed, source, re.MULTILINE):
        return True
    return _builds(source, name, shortest=1)


def _builds(source: bytes, name: str, shortest: int) -> bool:
    """Whether code may look this name up from pieces, as `getattr(self, "_on_" + kind)` does."""
    if not _LOOKUP.search(source):
        return False
    starts = tuple(start for start in _START.findall(source) if len(start) >= shortest)
    return name.encode().startswith(starts) or name.encode().endswith(tuple(_END.findall(source)))
