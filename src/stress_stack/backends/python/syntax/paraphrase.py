"""What may be renamed or laid out differently in a Python change without altering what it does."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.scopes import (
    BindingKind,
    PythonBinding,
    PythonScope,
    PythonScopes,
)
from stress_stack.backends.python.resolver.modules import (
    SUFFIXES,
    PythonFile,
    PythonModule,
    PythonModules,
    top_folder,
)
from stress_stack.backends.python.resolver.values import (
    Instance,
    ProjectDefinition,
    PythonValues,
    Super,
)
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import ChangedFile, Dialect, Renaming
from stress_stack.syntax.resolver import BUILTIN, Unknown
from stress_stack.syntax.tree import Edit, Parsed, parts, walk
from stress_stack.syntax.vocabulary import vocabulary

_CONDITIONS = ("if_statement", "elif_clause", "while_statement")
_READS_LOCALS = re.compile(
    r"(?<![\w.])(?:locals|exec|execfile)\b|\b(?:eval|f_locals|_getframe|currentframe)\b"
    r"|\b(?:vars|dir)\(\s*\)|\binspect\.stack\b|\bco_(?:var|free|cell)\w+|\.evaluate\("
)
# Other code can see the name of a parameter, a function, a class or an imported thing.
_FIXED = (BindingKind.PARAMETER, BindingKind.DEFINITION, BindingKind.IMPORT)
_TEST_PATH = re.compile(r"(^|/)(tests?|testing)/|(^|/)(test_[^/]*|[^/]*_test|tests?|conftest)\.py$")
_HOOKS = ("_asdict", "_replace", "_fields", "_make", "_field_defaults", "_meta")
_PLAIN_BASES = ("abc.ABC", "typing.Generic", "typing.Protocol")
_LOOKUP = re.compile(rb"attr\(|globals\(\)|vars\(|__dict__|attrgetter|methodcaller")
_START = re.compile(rb"""["'](_\w*)(?:["']\s*\+|%[s(]|\{|(?<=\w_)["'])""")
_END = re.compile(rb"""(?:\}|%s|\+\s*["']|endswith\(["'])(_\w+)["']""")


class PythonParaphraser:
    def __init__(self, dialect: Dialect, before: Files, after: Files) -> None:
        self._dialect = dialect
        self._before = before
        self._after = after

    def accepts(self, file: ChangedFile) -> bool:
        return not file.new.broken

    def vary_function(
        self, file: ChangedFile, function: Definition, previous: Node | None
    ) -> Iterator[Renaming | Edit]:
        kept = _bound_names(file.old, previous) if previous else set()
        for name, places in _renameable_locals(file.new, function.node).items():
            if name not in kept:
                yield Renaming(file.path, places, self._suffix)
        known = _lines(file.old.raw(previous) if previous else b"")
        yield from _reformatted(file.new, function.node, known, set())

    def vary_files(self, files: Sequence[ChangedFile]) -> Iterator[Renaming | tuple[str, Edit]]:
        for file in files:
            known = _lines(file.old.source[file.old.top :])
            edits = _reformatted(file.new, file.new.root, known, {"function_definition"})
            yield from ((file.path, edit) for edit in edits)
        paths = [file.path for file in files]
        names = _PrivateNames(self._dialect, self._before, self._after, paths)
        for name, places in names.renameable().items():
            suffix = self._suffix.upper() if name.isupper() else self._suffix
            yield from (Renaming(path, found, suffix) for path, found in places.items())

    @cached_property
    def _suffix(self) -> bytes:
        return _fresh_suffix(self._after)


def _fresh_suffix(files: Files) -> bytes:
    """An ending that no name in the tree has, so that a new name can't collide with one."""
    sources = [source for path, source in files.items() if path.endswith(SUFFIXES)]
    endings = (b"_alt%d" % number if number else b"_alt" for number in count())
    return next(
        ending
        for ending in endings
        if not any(
            re.search(form + rb"\b", source)
            for form in (ending, ending.upper())
            for source in sources
        )
    )


def _lines(source: bytes) -> set[bytes]:
    return {line.strip() for line in source.split(b"\n")}


def _reformatted(parsed: Parsed, root: Node, known: set[bytes], closed: set[str]) -> Iterator[Edit]:
    """Brackets or spaces that mean nothing, on each statement that starts on a new line."""
    for suite in walk(root, closed):
        if suite.type in nodes.SUITES:
            statements = parts(suite)
        else:
            statements = [suite] if suite.type == "elif_clause" else []
        for statement in statements:
            at = statement.start_byte
            if parsed.source[parsed.line_start(at) : parsed.line_end(at)].strip() not in known:
                yield from _padded(parsed, statement)


def _padded(parsed: Parsed, statement: Node) -> list[Edit]:
    kind = statement.type
    value = None
    if kind == "call":
        # Not brackets: in Python 2, `print(x)` is a statement.
        at = statement.children[-1].start_byte + 1
        return [Edit(at, at, b" ")]
    if kind in ("assignment", "augmented_assignment"):
        # Build tools read `__version__ = "1.0"` as text.
        is_metadata = nodes.is_dunder(parsed.field(statement, "left"))
        value = None if is_metadata else nodes.assigned_value(statement)
    elif kind in _CONDITIONS:
        value = statement.child_by_field_name("condition")
    elif kind in ("return_statement", "raise_statement", "assert_statement"):
        value = next(iter(parts(statement)), None)
    if value is None or (kind == "raise_statement" and value.type == "expression_list"):
        return []
    return [
        Edit(value.start_byte, value.start_byte, b"("),
        Edit(value.end_byte, value.end_byte, b")"),
    ]


def _bound_names(parsed: Parsed, function: Node) -> set[str]:
    inner = PythonScopes(parsed, function).by_node.values()
    return {name for scope in inner for name in scope.bindings}


def _renameable_locals(parsed: Parsed, function: Node) -> dict[str, list[Node]]:
    """The local variables that can be renamed, each with all the places where it is meant."""
    doc = nodes.docstring(function)
    code = parsed.between(doc.end_byte if doc else function.start_byte, function.end_byte)
    if _READS_LOCALS.search(code):
        return {}
    scopes = PythonScopes(parsed, function)
    reads: dict[tuple[PythonScope | None, str], list[Node]] = defaultdict(list)
    for node, scope in scopes.uses:
        name = parsed.text(node)
        reads[scope.owner(name), name].append(node)
    pinned = _named_in_text(parsed, function)
    pinned |= {name for each in scopes.by_node.values() if each.is_class for name in each.bindings}
    found: dict[str, list[Node]] = defaultdict(list)
    for scope in scopes.by_node.values():
        for name, bindings in scope.bindings.items():
            # A variable that nothing here reads is meant for a debugger or a test runner.
            if name in pinned or name == "_" or name.startswith("__") or not reads[scope, name]:
                continue
            if all(binding.kind not in _FIXED for binding in bindings):
                found[name] += [*reads[scope, name], *(binding.node for binding in bindings)]
    return found


def _named_in_text(parsed: Parsed, function: Node) -> set[str]:
    """Names that `f"{name=}"` prints, or that a quoted hint or a query looks up."""
    found: set[str] = set()
    for node in walk(function):
        if node.type in ("interpolation", "format_expression"):
            if any(child.type == "=" for child in node.children):
                found.update(re.findall(r"\w+", parsed.text(node)))
        elif node.type == "type":
            quoted = (each for each in walk(node) if each.type == "string")
            found.update(word for each in quoted for word in re.findall(r"\w+", parsed.text(each)))
        elif node.type == "string":
            text = parsed.text(node)
            found.update(re.findall(r"\w+" if text.startswith("`") else r"(?<=@)\w+", text))
    return found


class _PrivateNames:
    """The private names that a change brings in, and whether each can be renamed harmlessly."""

    def __init__(self, dialect: Dialect, before: Files, after: Files, paths: Sequence[str]) -> None:
        self._dialect = dialect
        self._before = before
        self._after = after
        self._paths = paths
        roots = dict.fromkeys([*(top_folder(after, path) for path in paths), "", "src"])
        self._layout = Layout(SUFFIXES, import_roots=tuple(roots))

    @cached_property
    def _resolver(self) -> PythonValues:
        return PythonValues(PythonModules(self._after, self._layout))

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
            old = vocabulary(self._dialect, self._before.get(path, b""), None).names
            found |= vocabulary(self._dialect, self._after[path], None).names - old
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
        return all(
            name not in vocabulary(self._dialect, self._before[path], None).names for path in old
        )

    def _is_safe(self, name: str, units: list[PythonFile], places: dict[str, list[Node]]) -> bool:
        if any(
            unit.parsed.broken or _may_be_looked_up(self._dialect, unit, name) for unit in units
        ):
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

    def _occurrences(self, unit: PythonFile, name: str) -> Iterator[tuple[Node, bool, bool]]:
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

    def _owns(self, unit: PythonFile, scope: PythonScope, binding: PythonBinding) -> bool:
        if imported := binding.imported:
            if imported.alias:
                return True
            module = self._resolver.modules.source_of(unit.path, imported)
            if module is None or not imported.member:
                return False
            return self._resolver.modules.child(module, imported.member) is None
        if scope.is_class:
            # A decorator may make a field of it, whose name a constructor then takes.
            is_field = binding.kind is BindingKind.ASSIGNMENT and bool(nodes.decorators(scope.node))
            return not is_field and self._is_closed(ProjectDefinition(unit, scope))
        return binding.kind is not BindingKind.PARAMETER

    def _is_ours(self, unit: PythonFile, scope: PythonScope, attribute: Node) -> bool:
        owner = self._resolver.value(unit, scope, attribute.children[0])
        if isinstance(owner, Instance | Super):
            owner = owner.of
        if isinstance(owner, PythonModule):
            name = unit.parsed.text(attribute.children[-1])
            return self._resolver.modules.child(owner, name) is None
        if isinstance(owner, ProjectDefinition):
            return not owner.scope.is_class or self._is_closed(owner)
        is_operator = nodes.is_dunder(unit.parsed.field(scope.node, "name"))
        return is_operator and unit.parsed.text(attribute.children[0]) == "other"

    def _is_closed(self, cls: ProjectDefinition) -> bool:
        """Whether no ancestor from outside the project could have a use for a private name."""
        return all(map(_is_plain, self._resolver.order(cls)))


def _is_plain(cls: ProjectDefinition | Unknown) -> bool:
    if isinstance(cls, Unknown):
        return cls.reason == BUILTIN.reason or cls.name in _PLAIN_BASES
    parsed, node = cls.unit.parsed, cls.scope.node
    bases = parsed.field(node, "superclasses")
    has_metaclass = "metaclass" in bases and "ABCMeta" not in bases
    has_magic = bool({"__getattr__", "__setattr__"} & cls.scope.bindings.keys())
    return not (has_metaclass or has_magic or _builds(parsed.raw(node), "_", shortest=1))


def _places(unit: PythonFile, name: str) -> list[Node]:
    found = []
    for match in re.finditer(name.encode() + rb"\b", unit.parsed.source):
        node = unit.parsed.root.descendant_for_byte_range(*match.span())
        if node is not None and node.type == "identifier":
            is_whole = node.start_byte == match.start()
            if is_whole or name.startswith("__"):
                found.append(node)
    return found


def _may_be_looked_up(dialect: Dialect, unit: PythonFile, name: str) -> bool:
    """Whether a string, a doctest or `f"{name=}"` has the name, or a prefix to build it from."""
    source = unit.parsed.source
    word = re.compile(rf"{name}\b")
    texts = vocabulary(dialect, source, None).texts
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
