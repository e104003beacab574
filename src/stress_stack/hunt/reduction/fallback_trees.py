"""Trees for a text that has no grammar: by syntax, indentation, brackets or characters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import quote
from stress_stack.hunt.generation.outline import OutlineNode
from stress_stack.syntax.tree import parse, walk

CHARACTER = rb"[\xc2-\xf4][\x80-\xbf]{1,3}|[\x00-\xff]"
TOKEN = re.compile(rb"(?:\w+|\r?\n|" + CHARACTER + rb")[ \t]*")
LINE = re.compile(rb"([ \t]*)([^\n]+\n?|\n)\s*?(?=[ \t]*\S|\Z)")

_STRING = rb"""(?P<string>"(?:[^"\\\n]|\\.)*"|(?<!\w)'(?:[^'\\\n]|\\.)*')"""
_PIECE = re.compile(_STRING + rb"|" + TOKEN.pattern)
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
_STATEMENT = re.compile(r"(statement|declaration|definition|item|block)$")
_ITEM, _GROUP = frozenset({"item"}), frozenset({"group"})
_SUFFIXES = {
    suffix: syntax
    for syntax, suffixes in {
        "bash": "sh bash",
        "c": "c",
        "cpp": "cc cpp cxx h hpp",
        "go": "go",
        "java": "java",
        "javascript": "js cjs mjs jsx",
        "python": "py pyi",
        "ruby": "rb",
        "rust": "rs",
        "tsx": "tsx",
        "typescript": "ts",
        "xml": "xml svg",
        "html": "html",
    }.items()
    for suffix in suffixes.split()
}


def syntax_for(name: str, syntax: str) -> str | None:
    if syntax == "auto":
        return _SUFFIXES.get(PurePosixPath(name).suffix[1:].lower())
    if syntax == "none":
        return None
    try:
        parse(b"", [syntax])
    except (LookupError, ValueError):
        hint = "Give auto, none, or a language of tree-sitter-language-pack, such as c or python."
        raise InputError(f"There is no syntax {quote(syntax)}.", hint) from None
    return syntax


def is_binary(data: bytes) -> bool:
    """Text in an older encoding has a few bytes that are no UTF-8, and not one in four."""
    return 4 * (len(data) - len(data.decode(errors="ignore").encode()) + data.count(0)) > len(data)


def by_syntax(data: bytes, syntax: str) -> OutlineNode:
    parsed, made = parse(data, [syntax]), dict[int, OutlineNode]()
    for node in reversed(list(walk(parsed.root))):
        children = [made.pop(child.id) for child in node.named_children]
        is_statement = _STATEMENT.search(node.type)
        kinds = frozenset({"statement" if is_statement else "expression"})
        end = min(node.end_byte, len(data))
        made[node.id] = OutlineNode(
            min(node.start_byte, end), end, children, kinds, True, () if is_statement else (b"0",)
        )
    return OutlineNode(0, len(data), made[parsed.root.id].children)


def by_indentation(data: bytes) -> OutlineNode:
    """A line holds the deeper ones after it, and the bracket that closes them."""
    opened: list[tuple[int, int, list[OutlineNode]]] = [(-1, 0, [])]

    def close(depth: int, end: int) -> None:
        while opened[-1][0] >= depth:
            _, start, children = opened.pop()
            opened[-1][2].append(OutlineNode(start, end, children))

    for line in LINE.finditer(data):
        depth = len(line[1])
        if line[2].startswith((*_CLOSERS.values(), b"</")) and len(opened) > 1:
            close(depth + 1, line.start())
        else:
            close(depth, line.start())
            opened.append((depth, line.start(), []))
    close(0, len(data))
    return OutlineNode(0, len(data), opened[0][2])


@dataclass
class _Group:
    start: int
    closer: bytes
    items: list[OutlineNode] = field(default_factory=list)
    atoms: list[OutlineNode] = field(default_factory=list)

    def end_item(self) -> list[OutlineNode]:
        if atoms := self.atoms:
            self.items.append(OutlineNode(atoms[0].start, atoms[-1].end, atoms, _ITEM))
        self.atoms = []
        return self.items


def by_brackets(data: bytes) -> OutlineNode:
    """Brackets hold items, which end at a comma, a semicolon or a line's end, and hold tokens."""
    opened = [_Group(0, b"")]
    for piece in _PIECE.finditer(data):
        (start, end), mark, group = piece.span(), piece[0].rstrip(b" \t"), opened[-1]
        if mark in _CLOSERS:
            opened.append(_Group(start, _CLOSERS[mark]))
        elif mark and mark == group.closer:
            inside = OutlineNode(group.start + 1, start, opened.pop().end_item(), _GROUP)
            opened[-1].atoms.append(OutlineNode(group.start, end, [inside], _GROUP, True, (b"0",)))
        elif piece["string"]:
            inside = flat(TOKEN.finditer(data, start + 1, end - 1), start + 1, end - 1)
            group.atoms.append(OutlineNode(start, end, [inside], substitutes=(b"0",)))
        else:
            group.atoms += [OutlineNode(start, end)] * (mark != b",")
            if mark in (b",", b";", b"\n", b"\r\n"):
                group.end_item()
    while len(opened) > 1:
        group = opened.pop()
        opened[-1].atoms.append(OutlineNode(group.start, len(data), group.end_item()))
    return OutlineNode(0, len(data), opened[0].end_item())


def by_characters(data: bytes) -> OutlineNode:
    """The characters of each token. A UTF-8 sequence is one character."""
    character = re.compile(CHARACTER)
    spans = (token.span() for token in TOKEN.finditer(data))
    tokens = [replace(flat(character.finditer(data, *s), *s), is_optional=False) for s in spans]
    return OutlineNode(0, len(data), tokens, is_optional=False)


def flat(pieces: Iterable[re.Match[bytes]], start: int, end: int) -> OutlineNode:
    return OutlineNode(start, end, [OutlineNode(*piece.span()) for piece in pieces])
