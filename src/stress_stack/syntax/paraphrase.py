"""Another correct solution: the same code under other names, laid out otherwise."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Node

from stress_stack.domain.files import Files
from stress_stack.domain.symbols import SymbolKind
from stress_stack.syntax.definitions import Definition
from stress_stack.syntax.dialect import ChangedFile, Dialect, Paraphraser, Renaming
from stress_stack.syntax.scopes import is_name, scopes
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed, holds, spliced, walk

_WORD = re.compile(rb"[\w$\x80-\xff]+")
_MACRO = re.compile(rb"^[ \t]*#[ \t]*define\b(?:\\\r?\n|.)*", re.MULTILINE)
_MEMBERS = ("field_identifier", "property_identifier")
# A function or class takes the name of the variable that it is first given to.
_SELF_NAMING = ("arrow_function", "function_expression", "generator_function", "class")


def paraphrase(
    dialect: Dialect, before: Files, after: Files, paths: Sequence[str]
) -> dict[str, bytes]:
    paraphraser = (dialect.paraphraser or _BlockScopeParaphraser)(dialect, before, after)
    changed = (
        ChangedFile(path, dialect.parse(before.get(path, b"")), dialect.parse(after[path]))
        for path in dict.fromkeys(paths)
        if path.endswith(dialect.suffixes) and path in after and after[path] != before.get(path)
    )
    files = list(filter(paraphraser.accepts, changed))
    suffixes: dict[str, dict[int, bytes]] = defaultdict(dict)
    layout: dict[str, list[Edit]] = defaultdict(list)
    for variation in _variations(dialect, paraphraser, files):
        if isinstance(variation, Renaming):
            suffixes[variation.path] |= {n.end_byte: variation.suffix for n in variation.places}
        else:
            layout[variation[0]].append(variation[1])
    edited = {}
    for path in sorted({*suffixes, *layout}):
        # The suffixes come first, so that a bracket after a name goes after its suffix too.
        edits = [*(Edit(at, at, suffix) for at, suffix in suffixes[path].items()), *layout[path]]
        if edits:
            edited[path] = spliced(after[path], edits)
    return edited


def _variations(
    dialect: Dialect, paraphraser: Paraphraser, files: Sequence[ChangedFile]
) -> Iterator[Renaming | tuple[str, Edit]]:
    for file in files:
        earlier = {each.name: each.node for each in dialect.definitions(file.old)}
        for function in dialect.functions(file.new):
            previous = earlier.get(function.name)
            if previous is None or file.old.raw(previous) != file.new.raw(function.node):
                for each in paraphraser.vary_function(file, function, previous):
                    yield each if isinstance(each, Renaming) else (file.path, each)
    if files:
        yield from paraphraser.vary_files(files)


class _BlockScopeParaphraser:
    """For a language whose local names are those that `Dialect.bindings` gives."""

    def __init__(self, dialect: Dialect, before: Files, after: Files) -> None:
        self._dialect = dialect
        self._after = after

    def accepts(self, file: ChangedFile) -> bool:
        return True

    def vary_function(
        self, file: ChangedFile, function: Definition, previous: Node | None
    ) -> Iterator[Renaming | Edit]:
        text, old = file.new.raw(function.node), self._dialect.functions(file.old)
        if function.node.has_error or any(file.old.raw(each.node) == text for each in old):
            return
        for name, places in _locals(self._dialect, file.new, function.node).items():
            if name not in self._macro_words:
                yield _renaming(file, name, places)
        yield from _shifted(file.new, function)

    def vary_files(self, files: Sequence[ChangedFile]) -> Iterator[Renaming]:
        for file in files:
            others = [source for path, source in self._code.items() if path != file.path]
            for name, places in _private_functions(self._dialect, file.new):
                word = re.compile(rb"\b%s\b" % re.escape(name))
                if not any(map(word.search, [file.old.source, *others])):
                    yield _renaming(file, name, places)

    @cached_property
    def _code(self) -> dict[str, bytes]:
        suffixes = self._dialect.suffixes
        return {path: self._after[path] for path in self._after if path.endswith(suffixes)}

    @cached_property
    def _macro_words(self) -> set[bytes]:
        """A C macro may name its caller's variables, which must then keep their names."""
        macros = (found for source in self._code.values() for found in _MACRO.findall(source))
        return {word for macro in macros for word in _WORD.findall(macro)}


def _locals(dialect: Dialect, parsed: Parsed, function: Node) -> dict[bytes, list[Node]]:
    """The places of each local whose every appearance in the function is understood."""
    if re.search(rb"\beval\s*\(|\bwith\s*\(|\bmacro_rules!", parsed.raw(function)):
        return {}
    bindings = scopes(dialect, parsed).bindings
    places: dict[bytes, list[Node]] = defaultdict(list)
    doubtful = {b"_"}
    for node in filter(is_name, walk(function)):
        binding = bindings.get(node.start_byte)
        if binding and holds(function, binding.node) and not binding.is_parameter:
            places[parsed.raw(node)].append(node)
        elif node.type not in _MEMBERS:
            doubtful.add(parsed.raw(node))
    doubtful |= _unparsed_words(dialect, parsed, function)
    return {
        name: nodes
        for name, nodes in places.items()
        if name not in doubtful and all(_is_plain(parsed, node) for node in nodes)
    }


def _private_functions(dialect: Dialect, parsed: Parsed) -> Iterator[tuple[bytes, list[Node]]]:
    """Each private function whose every appearance in the file is understood, with its places."""
    free = scopes(dialect, parsed).free
    doubtful = _unparsed_words(dialect, parsed, parsed.root)
    private = {
        each.name
        for each in dialect.definitions(parsed)
        if each.kind is SymbolKind.FUNCTION and not each.public and not each.is_test
    }
    for name in sorted(private.intersection(free) - {"main", "init"}):
        places, word = free[name], name.encode(parsed.encoding)
        is_plain = all(
            node.type == "identifier" and not dialect.is_member(parsed, node) for node in places
        )
        is_linked = re.search(rb"no_mangle|//(?:export|go:linkname) ", parsed.source)
        if is_plain and not is_linked and word not in doubtful:
            yield word, places


def _is_plain(parsed: Parsed, name: Node) -> bool:
    """Whether the name is only a variable here, and not also a field's or a function's name."""
    outer = name.parent or name
    if name.type.startswith("shorthand") or outer.type.startswith("shorthand"):
        return False
    if outer.type == "token_tree":
        # In a macro it may be a field or a named argument.
        after = parsed.source[name.end_byte : name.end_byte + 40].lstrip()
        return not parsed.raw(outer).startswith(b"{") and not re.match(rb":|=(?!=)", after)
    value = outer.child_by_field_name("value") if outer.type == "variable_declarator" else None
    return value is None or value.type not in _SELF_NAMING


def _unparsed_words(dialect: Dialect, parsed: Parsed, scope: Node) -> set[bytes]:
    """The words in format fields, such as `{width}`, and in text hidden from the parser."""
    text = bytearray(parsed.raw(scope))
    for node in walk(scope, COMMENTS):
        is_fixed = node.type in dialect.strings and not re.search(rb"\{.*\}", parsed.raw(node))
        if is_name(node) or node.type in COMMENTS or is_fixed:
            start, end = node.start_byte - scope.start_byte, node.end_byte - scope.start_byte
            text[start:end] = b" " * (end - start)
    return set(re.findall(rb"\w+", bytes(text)))


def _renaming(file: ChangedFile, name: bytes, places: list[Node]) -> Renaming:
    suffix = b"2"
    while name + suffix in file.new.source:
        suffix += b"0"
    return Renaming(file.path, places, suffix)


def _shifted(parsed: Parsed, function: Definition) -> list[Edit]:
    """A space before the body and before each statement that begins a line."""
    body = function.body or function.node
    starts = {
        node.start_byte
        for node in walk(body, ("token_tree",))
        if node == body
        or (
            node.type.endswith(("_statement", "_declaration"))
            and parsed.begins_line(node.start_byte)
        )
    }
    return [Edit(start, start, b" ") for start in sorted(starts)]
