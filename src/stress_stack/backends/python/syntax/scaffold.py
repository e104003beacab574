"""Declaring a change's new public names in the tree before it, so that its tests load."""

import posixpath
import re
import sys
from collections.abc import Sequence
from itertools import pairwise

from tree_sitter import Node

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.additions import Additions
from stress_stack.backends.python.syntax.definitions import as_symbol
from stress_stack.backends.python.syntax.demands import Demand, demands
from stress_stack.backends.python.syntax.imports import Import
from stress_stack.backends.python.syntax.modules import (
    Module,
    Modules,
    Unit,
    folders_above,
    module_at,
)
from stress_stack.backends.python.syntax.resolver import BUILTINS, Resolver
from stress_stack.backends.python.syntax.scopes import Binding, How, Scopes
from stress_stack.backends.python.syntax.stubs import StubWriter, placeholder
from stress_stack.backends.python.syntax.values import BUILTIN, Defined, Unknown, Value
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.symbols import Symbol
from stress_stack.syntax.protocol import Scaffold

_MAX_CHAIN = 30
_POSTPONE_HINTS = b"from __future__ import annotations\n"
_RUNS_CODE = nodes.COMPREHENSIONS | {"call", "lambda", "named_expression", "interpolation"}


def scaffold(before: Files, after: Files, layout: Layout, tests: Sequence[str]) -> Scaffold:
    builder = _Builder(Modules(before, layout), Modules(after, layout))
    for demand in demands(builder.resolver, tests):
        builder.meet(demand)
    edits = {path: added.applied() for path, added in sorted(builder.additions.items())}
    return Scaffold(
        edits={path: text for path, text in edits.items() if text != before.get(path)},
        symbols=tuple(sorted(builder.symbols, key=lambda symbol: (symbol.path, symbol.start))),
    )


class _Builder:
    def __init__(self, before: Modules, after: Modules) -> None:
        self.before = before
        self.after = after
        self.resolver = Resolver(after)
        self.additions: dict[str, Additions] = {}
        self.symbols: set[Symbol] = set()
        self._under_way: list[tuple[str, str]] = []

    def meet(self, demand: Demand) -> None:
        path = demand.module.path
        if not path:
            for folder in demand.module.folders:
                self._create_packages(f"{folder}/")
        elif self._open(path) and demand.name:
            self._provide(path, demand.name)
            if demand.by_star:
                self._export(path, demand.name)

    def _home(self, path: str) -> str:
        """The file that is this module before the change, which may turn it into a package."""
        stem = path.removesuffix(".py").removesuffix("/__init__")
        forms = (path, f"{stem}.py", f"{stem}/__init__.py")
        return next((form for form in forms if form in self.before.files), path)

    def _open(self, path: str) -> bool:
        """Make sure that a module exists, unless it is new and private."""
        home = self._home(path)
        if home not in self.additions:
            if home not in self.before.files:
                if not self._may_create(path):
                    return False
                self._create_packages(path)
            source = self.before.files.get(home)
            if source is None:
                source = _POSTPONE_HINTS if self.after.unit(path).postpones_hints else b""
            self.additions[home] = Additions(Unit(home, source))
        return not self.additions[home].unit.parsed.broken

    def _may_create(self, path: str) -> bool:
        if self.after.layout.role(path) is not Role.SOURCE:
            return False
        if nodes.is_private(posixpath.basename(path).removesuffix(".py")):
            return False
        for folder in folders_above(path)[:-1]:
            marker = f"{folder}/__init__.py"
            is_new = marker in self.after.files and marker not in self.before.files
            # A new package would hide the module that it replaces.
            hides = f"{folder}.py" in self.before.files
            if is_new and (hides or nodes.is_private(posixpath.basename(folder))):
                return False
        return True

    def _create_packages(self, path: str) -> None:
        for folder in folders_above(path)[:-1]:
            marker = f"{folder}/__init__.py"
            if marker in self.after.files and self._home(marker) not in self.before.files:
                self.additions.setdefault(marker, Additions(Unit(marker, b"")))

    def _added(self, path: str) -> Additions:
        return self.additions[self._home(path)]

    def _had(self, path: str, name: str) -> bool:
        home = self._home(path)
        if home not in self.before.files:
            return False
        unit = self.before.unit(home)
        return bool(_live_bindings(unit, name) or self.before.star_source(home, name))

    def _has(self, path: str, name: str) -> bool:
        return self._had(path, name) or name in self._added(path).names

    def _provide(self, path: str, name: str) -> bool:
        """Make a module offer a name as it does after the change; whether it now does."""
        if self._has(path, name):
            return True
        is_circular = (path, name) in self._under_way or len(self._under_way) > _MAX_CHAIN
        if nodes.is_private(name) or is_circular:
            return False
        unit = self.after.unit(path)
        bindings = _live_bindings(unit, name)
        source = None if bindings else self.after.star_source(path, name)
        if not bindings and source is None:
            return False
        self._under_way.append((path, name))
        imported = bindings[0].imported if bindings else self._star_for(unit, name)
        if imported is None or not self._forward(unit, name, imported):
            self._declare(unit, name, bindings)
        self._under_way.pop()
        self._added(path).names.add(name)
        if name in unit.listed:
            self._export(path, name)
        return True

    def _star_for(self, unit: Unit, name: str) -> Import | None:
        for star in unit.stars:
            module = self.after.source_of(unit.path, star)
            if module is not None and module.path:
                source = self.after.unit(module.path)
                has = source.binds(name) or self.after.star_source(module.path, name)
                if has and source.exports(name):
                    return Import(star.level, star.module, name, "", star.node)
        return None

    def _export(self, path: str, name: str) -> None:
        added = self._added(path)
        is_listed = name in added.unit.listed or name in added.exports
        if added.unit.export_lists and name in added.names and not is_listed:
            added.exports.append(name)

    def _forward(self, unit: Unit, name: str, imported: Import) -> bool:
        """Re-export a stub from where the change defines the name, if that is safe."""
        module = self.after.source_of(unit.path, imported)
        value = self.resolver.imported(unit, imported)
        if isinstance(value, Module):
            ready = bool(value.path) and self._open(value.path)
        else:
            # To re-export what already works would be to make the change.
            if module is None or not module.path or self._had(module.path, imported.member):
                return False
            if not self._can_import(unit.path, module.path) or not self._open(module.path):
                return False
            ready = self._provide(module.path, imported.member)
        if ready:
            self._added(unit.path).imports.append(imported.statement)
        return ready

    def _can_import(self, importer: str, target: str) -> bool:
        """Whether a new import at the end of `importer` can't meet a half-loaded `target`."""
        if self._home(importer) != importer:
            return False
        if any(target.startswith(f"{folder}/") for folder in module_at(importer).folders):
            return True
        pending = [self._home(target)]
        seen = set(pending)
        for path in pending:
            if path not in self.before.files:
                continue
            for imported, scope in self.before.unit(path).scopes.imports:
                module = self.before.source_of(path, imported)
                if module is not None and scope.runs_on_import:
                    child = self.before.child(module, imported.member)
                    fresh = {each.path for each in (module, child) if each} - seen
                    seen |= fresh
                    pending += fresh
        return importer not in seen

    def _declare(self, unit: Unit, name: str, bindings: list[Binding]) -> None:
        value = self.resolver.name(unit, unit.scopes.top, name)
        is_alias = bool(bindings) and bindings[0].how is How.ASSIGNMENT
        if not isinstance(value, Defined) or value.definition is None:
            text = f"{name} = {placeholder(bindings[0].value if is_alias else None)}"
        else:
            node, origin = value.scope.node, value.unit
            writer = StubWriter(
                origin, self._added(unit.path).unit, lambda code: self._loads(unit, origin, code)
            )
            if value.scope.is_class:
                text = writer.cls(node, self._bases(unit, value))
            else:
                text = writer.function(node)
            own = origin.parsed.field(node, "name")
            text = re.sub(r"(?<=def )\w+|(?<=class )\w+", name, text, count=1)
            if own == name:
                declared = [node, *(writer.members(node) if value.scope.is_class else [])]
                self.symbols.update(
                    as_symbol(origin.path, origin.parsed, origin.definitions[each.id])
                    for each in declared
                )
        self._added(unit.path).declarations.append(text)

    def _loads(self, unit: Unit, origin: Unit, code: Node) -> bool:
        """Whether an expression written in `origin` is sure to evaluate in the old `unit`."""
        inner = list(nodes.walk(code))
        if any(node.type in _RUNS_CODE for node in inner):
            return False
        # An old class may lack the member, and an old table the key.
        reaches_in = any(node.type in ("attribute", "subscript", "generic_type") for node in inner)
        for name in Scopes(origin.parsed, code).free_names():
            value = self.resolver.name(origin, origin.scopes.top, name)
            if name in BUILTINS and value == Unknown(BUILTIN, name):
                continue
            if origin is not unit or not self._had(unit.path, name):
                return False
            if reaches_in and not (isinstance(value, Unknown) and _is_standard(value.name)):
                return False
        return True

    def _bases(self, unit: Unit, cls: Defined) -> list[str]:
        """Those that can be had; for any other, its nearest builtin ancestor."""
        kept, fallbacks = [], []
        for node, base in self.resolver.bases(cls):
            named = node.named_children[0] if node.type == "subscript" else node
            names = nodes.dotted(cls.unit.parsed, named)
            if isinstance(base, Unknown) and base.name.endswith((".Generic", ".Protocol")):
                continue
            if isinstance(base, Unknown) and base.reason == BUILTIN and len(names) == 1:
                kept.append(base.name)
            elif names and cls.unit is unit and self._reach(unit, names, base):
                kept.append(".".join(names))
            elif isinstance(base, Defined) and base.scope.is_class:
                above = (each for each in self.resolver.order(base) if isinstance(each, Unknown))
                fallbacks += [each.name for each in above if each.reason == BUILTIN][:1]
        extra = [
            name for name in fallbacks if name.isidentifier() and name not in (*kept, "object")
        ]
        return [*(name for name in kept if name != "object"), *extra[:1]] if extra else kept

    def _reach(self, unit: Unit, names: list[str], base: Value) -> bool:
        """Make a base class available under the name that the change uses for it."""
        if isinstance(base, Defined):
            own = base.unit.parsed.field(base.scope.node, "name")
            if not self._had(base.unit.path, own):
                return len(names) == 1 and self._provide(unit.path, names[0])
        if self._has(unit.path, names[0]):
            return True
        imported = next((each.imported for each in _live_bindings(unit, names[0])), None)
        if imported is None:
            return False
        module = self.after.source_of(unit.path, imported)
        if module is None:
            is_safe = not imported.level and _is_standard(imported.origin)
        else:
            is_safe = self._had(module.path, imported.member) and len(names) == 1
            is_safe = is_safe and self._can_import(unit.path, module.path)
        if is_safe:
            self._added(unit.path).imports.append(imported.statement)
            self._added(unit.path).names.add(names[0])
        return is_safe


def _is_standard(dotted: str) -> bool:
    return dotted.partition(".")[0] in sys.stdlib_module_names


def _live_bindings(unit: Unit, name: str) -> list[Binding]:
    """The bindings of a module's name that importing it makes, and does not delete again."""
    found: list[Binding] = []
    for binding in unit.scopes.top.bindings.get(name, ()):
        above = list(nodes.ancestors(binding.node))
        if any(node.type == "delete_statement" for node in above[:2]):
            found.clear()
        elif binding.how is not How.UPDATE and not any(
            inner.type == "block"
            and (
                nodes.is_for_type_checkers(unit.parsed, outer)
                or nodes.is_main_guard(unit.parsed, outer)
            )
            for inner, outer in pairwise(above)
        ):
            found.append(binding)
    return found
