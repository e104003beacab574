"""Declaring a change's new public names in the tree before it, so that its tests load.

Python compiles nothing ahead of time, so only what the tests import is needed. That is found by
following their imports, and not by the engine's comparison of declarations.
"""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.parser import parse
from stress_stack.backends.python.grammar.scopes import (
    BindingKind,
    PythonBinding,
    PythonImport,
    PythonScopes,
)
from stress_stack.backends.python.resolver.modules import (
    SUFFIXES,
    PythonFile,
    PythonModule,
    PythonModules,
    module_at,
    parent_folders,
)
from stress_stack.backends.python.resolver.values import (
    BUILTINS,
    ProjectDefinition,
    PythonValues,
    Value,
)
from stress_stack.backends.python.scaffold_stubs import StubWriter, placeholder
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.symbols import Symbol
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.protocol import Scaffold
from stress_stack.syntax.resolver import BUILTIN, Unknown
from stress_stack.syntax.tree import Edit, ancestors, parts, spliced, walk

_MAX_CHAIN = 30
_POSTPONE_HINTS = b"from __future__ import annotations\n"
_RUNS_CODE = nodes.COMPREHENSIONS | {"call", "lambda", "named_expression", "interpolation"}


def scaffold(
    dialect: Dialect, before: Files, after: Files, layout: Layout, tests: Sequence[str]
) -> Scaffold:
    builder = _ScaffoldBuilder(PythonModules(before, layout), PythonModules(after, layout))
    for requirement in _requirements(builder.resolver, tests):
        builder.meet(requirement)
    edits = {path: added.applied() for path, added in sorted(builder.additions.items())}
    return Scaffold(
        edits={path: text for path, text in edits.items() if text != before.get(path)},
        symbols=tuple(sorted(builder.symbols, key=lambda symbol: (symbol.path, symbol.start))),
    )


@dataclass(frozen=True)
class _Requirement:
    """Something that the tests must find in the project in order to load."""

    module: PythonModule
    name: str = ""
    """Empty when it is the module itself that is needed."""
    by_star: bool = False


@dataclass
class _Additions:
    """What is added to one module."""

    unit: PythonFile
    imports: list[str] = field(default_factory=list)
    declarations: list[str] = field(default_factory=list)
    exports: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """All that the imports and declarations bind."""

    def applied(self) -> bytes:
        """New code goes last, where all of the module's names exist and no line number moves."""
        parsed = self.unit.parsed
        blocks = [*(["\n".join(self.imports)] if self.imports else []), *self.declarations]
        edits = self._listing()
        if self.exports and not edits:
            blocks.append(f"__all__ = list(__all__) + {self.exports!r}")
        if blocks:
            last = parts(parsed.root)[-1:]
            guards = [each for each in last if nodes.is_main_guard(parsed, each)]
            at = parsed.line_start(guards[-1].start_byte) if guards else len(parsed.source)
            at = at if at > parsed.top else len(parsed.source)
            above = parsed.source[:at].replace(b"\r", b"")
            breaks = len(above) - len(above.rstrip(b"\n"))
            text = "\n" * (3 - breaks if above else 0) + "\n\n\n".join(blocks) + "\n"
            edits.append(Edit(at, at, self._encoded(text + "\n\n" * (at < len(parsed.source)))))
        return spliced(parsed.source, edits)

    def _listing(self) -> list[Edit]:
        """The new names, put into a literal `__all__`."""
        lists = self.unit.export_lists
        if not self.exports or len(lists) != 1 or lists[0].type not in ("list", "tuple"):
            return []
        parsed, items = self.unit.parsed, parts(lists[0])
        if not items:
            return []
        last = items[-1]
        quote = "'" if parsed.text(last).endswith("'") else '"'
        gap = "\n" + parsed.indent(last.start_byte) if parsed.begins_line(last.start_byte) else " "
        text = "".join(f",{gap}{quote}{name}{quote}" for name in self.exports)
        return [Edit(last.end_byte, last.end_byte, self._encoded(text))]

    def _encoded(self, text: str) -> bytes:
        return self.unit.parsed.encode(text, "backslashreplace")


class _ScaffoldBuilder:
    def __init__(self, before: PythonModules, after: PythonModules) -> None:
        self.before = before
        self.after = after
        self.resolver = PythonValues(after)
        self.additions: dict[str, _Additions] = {}
        self.symbols: set[Symbol] = set()
        self._under_way: list[tuple[str, str]] = []

    def meet(self, requirement: _Requirement) -> None:
        path = requirement.module.path
        if not path:
            for folder in requirement.module.folders:
                self._create_packages(f"{folder}/")
        elif self._open(path) and requirement.name:
            self._provide(path, requirement.name)
            if requirement.by_star:
                self._export(path, requirement.name)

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
            self.additions[home] = _Additions(PythonFile(home, parse(source)))
        return not self.additions[home].unit.parsed.broken

    def _may_create(self, path: str) -> bool:
        if self.after.layout.role(path) is not Role.SOURCE:
            return False
        if nodes.is_private(posixpath.basename(path).removesuffix(".py")):
            return False
        for folder in parent_folders(path)[:-1]:
            marker = f"{folder}/__init__.py"
            is_new = marker in self.after.files and marker not in self.before.files
            # A new package would hide the module that it replaces.
            hides = f"{folder}.py" in self.before.files
            if is_new and (hides or nodes.is_private(posixpath.basename(folder))):
                return False
        return True

    def _create_packages(self, path: str) -> None:
        for folder in parent_folders(path)[:-1]:
            marker = f"{folder}/__init__.py"
            if marker in self.after.files and self._home(marker) not in self.before.files:
                self.additions.setdefault(marker, _Additions(PythonFile(marker, parse(b""))))

    def _added(self, path: str) -> _Additions:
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

    def _star_for(self, unit: PythonFile, name: str) -> PythonImport | None:
        for star in unit.stars:
            module = self.after.source_of(unit.path, star)
            if module is not None and module.path:
                source = self.after.unit(module.path)
                has = source.binds(name) or self.after.star_source(module.path, name)
                if has and source.exports(name):
                    return PythonImport(star.level, star.module, name, "", star.node)
        return None

    def _export(self, path: str, name: str) -> None:
        added = self._added(path)
        is_listed = name in added.unit.listed or name in added.exports
        if added.unit.export_lists and name in added.names and not is_listed:
            added.exports.append(name)

    def _forward(self, unit: PythonFile, name: str, imported: PythonImport) -> bool:
        """Re-export a stub from where the change defines the name, if that is safe."""
        module = self.after.source_of(unit.path, imported)
        value = self.resolver.imported(unit, imported)
        if isinstance(value, PythonModule):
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

    def _declare(self, unit: PythonFile, name: str, bindings: list[PythonBinding]) -> None:
        value = self.resolver.name(unit, unit.scopes.top, name)
        is_alias = bool(bindings) and bindings[0].kind is BindingKind.ASSIGNMENT
        if not isinstance(value, ProjectDefinition) or value.definition is None:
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
            text = re.sub(r"(?<=\bdef )\w+|(?<=\bclass )\w+", name, text, count=1)
            if own == name:
                declared = [node, *(writer.members(node) if value.scope.is_class else [])]
                self.symbols.update(
                    origin.definitions[each.id].symbol(origin.path, origin.parsed)
                    for each in declared
                )
        self._added(unit.path).declarations.append(text)

    def _loads(self, unit: PythonFile, origin: PythonFile, code: Node) -> bool:
        """Whether an expression written in `origin` is sure to evaluate in the old `unit`."""
        inner = list(walk(code))
        if any(node.type in _RUNS_CODE for node in inner):
            return False
        # An old class may lack the member, and an old table the key.
        reaches_in = any(node.type in ("attribute", "subscript", "generic_type") for node in inner)
        for name in PythonScopes(origin.parsed, code).free_names():
            value = self.resolver.name(origin, origin.scopes.top, name)
            if name in BUILTINS and value == BUILTIN.named(name):
                continue
            if origin is not unit or not self._had(unit.path, name):
                return False
            if reaches_in and not (isinstance(value, Unknown) and _is_standard(value.name)):
                return False
        return True

    def _bases(self, unit: PythonFile, cls: ProjectDefinition) -> list[str]:
        """Those that the old tree can offer. Any other gives way to its nearest builtin base."""
        kept, fallbacks = [], []
        for node, base in self.resolver.bases(cls):
            named = node.named_children[0] if node.type == "subscript" else node
            names = nodes.dotted(cls.unit.parsed, named)
            if isinstance(base, Unknown) and base.name.endswith((".Generic", ".Protocol")):
                continue
            if isinstance(base, Unknown) and base.reason == BUILTIN.reason and len(names) == 1:
                kept.append(base.name)
            elif names and cls.unit is unit and self._reach(unit, names, base):
                kept.append(".".join(names))
            elif isinstance(base, ProjectDefinition) and base.scope.is_class:
                above = (each for each in self.resolver.order(base) if isinstance(each, Unknown))
                fallbacks += [each.name for each in above if each.reason == BUILTIN.reason][:1]
        extra = [
            name for name in fallbacks if name.isidentifier() and name not in (*kept, "object")
        ]
        return [*(name for name in kept if name != "object"), *extra[:1]] if extra else kept

    def _reach(self, unit: PythonFile, names: list[str], base: Value) -> bool:
        """Make a base class available under the name that the change uses for it."""
        if isinstance(base, ProjectDefinition):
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


def _live_bindings(unit: PythonFile, name: str) -> list[PythonBinding]:
    """The bindings of a module's name that importing it makes, and does not delete again."""
    found: list[PythonBinding] = []
    for binding in unit.scopes.top.bindings.get(name, ()):
        above = list(ancestors(binding.node))
        if any(node.type == "delete_statement" for node in above[:2]):
            found.clear()
        elif binding.kind is not BindingKind.UPDATE and not any(
            inner.type == "block"
            and (
                nodes.is_for_type_checkers(unit.parsed, outer)
                or nodes.is_main_guard(unit.parsed, outer)
            )
            for inner, outer in pairwise(above)
        ):
            found.append(binding)
    return found


def _requirements(resolver: PythonValues, tests: Sequence[str]) -> Iterator[_Requirement]:
    """What the tests need, with the test modules that they import and their `conftest.py` files."""
    modules = resolver.modules
    configs = [posixpath.join(up, "conftest.py") for test in tests for up in parent_folders(test)]
    pending = list(dict.fromkeys([*tests, *configs]))
    seen = set(pending)
    for path in pending:
        if path not in modules.files or not path.endswith(SUFFIXES):
            continue
        for requirement in _of_file(resolver, modules.unit(path)):
            target = requirement.module.path
            if not target or modules.layout.role(target) not in (Role.TEST, Role.RUNNER):
                yield requirement
            elif target not in seen:
                seen.add(target)
                pending.append(target)


def _of_file(resolver: PythonValues, unit: PythonFile) -> Iterator[_Requirement]:
    in_order = sorted(unit.scopes.imports, key=lambda entry: entry[0].node.start_byte)
    for imported, _ in in_order:
        module = resolver.modules.source_of(unit.path, imported)
        if module is None:
            continue
        yield _Requirement(module)
        if imported.member == "*":
            used = sorted(unit.scopes.free_names())
            source = resolver.modules.unit(module.path) if module.path else None
            yield from (
                _Requirement(module, name, True) for name in used if source and source.exports(name)
            )
        elif imported.member:
            yield _Requirement(module, imported.member)
            if child := resolver.modules.child(module, imported.member):
                yield _Requirement(child)
    for attribute, scope in sorted(unit.scopes.attributes, key=lambda entry: entry[0].end_byte):
        # `module.name` is an import by other means, even inside a test's body.
        owner = resolver.value(unit, scope, attribute.children[0])
        if isinstance(owner, PythonModule):
            yield _Requirement(owner, unit.parsed.field(attribute, "attribute"))
