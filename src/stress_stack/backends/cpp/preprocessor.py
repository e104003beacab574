"""Hiding from the parser what only the preprocessor of C and C++ understands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    rb"(?P<comment>//(?:\\\r?\n|[^\n])*|/\*.*?\*/|\A\xef\xbb\xbf)"
    rb"|(?P<directive>(?:^|(?<=\xbb\xbf))[ \t]*\#"
    rb"(?:\\\r?\n|/\*.*?\*/|\"(?:\\.|[^\"\\\n])*\"|//[^\n]*|[^\n])*)"
    rb"|(?:u8|[uUL])?R\"(?P<edge>[^\s()\\]{0,16})\(.*?\)(?P=edge)\""
    rb"|\"(?:\\\r\n|\\.|[^\"\\\n])*\"|\d[\w.']*|'(?:\\.|[^'\\\n])*'|\w+|::|->|\S",
    re.DOTALL | re.MULTILINE,
)
_DIRECTIVE = re.compile(rb"\s*#\s*(\w*)\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class Token:
    text: bytes
    start: int
    end: int

    @property
    def directive(self) -> tuple[bytes, bytes]:
        """A directive's first word and the rest of it. Both are empty for any other token."""
        found = _DIRECTIVE.match(self.text) if self.text[:1] in b"# \t" else None
        return (found[1], found[2].strip()) if found else (b"", b"")


@dataclass
class _Branch:
    opening: Token
    tokens: list[Token] = field(default_factory=list)


def masked(source: bytes) -> bytes:
    """A copy with conditionals and decorating macros blanked out. Every offset is kept."""
    every = tokens(source)
    kept = _flattened(every)
    code = [token for token in kept if not token.directive[0]]
    shown = {token.start for token in kept} - {token.start for token in _decorations(code)}
    shown -= {token.start for token in _misread_tokens(code)}
    text = bytearray(source)
    for token in every:
        if token.start not in shown:
            text[token.start : token.end] = re.sub(rb"[^\r\n]", b" ", token.text)
        elif token.directive[0] == b"define":
            # The grammar stumbles over comments inside a macro.
            plain = re.sub(rb"/\*.*?\*/(?=.*\S)", lambda m: b" " * len(m[0]), token.text)
            text[token.start : token.end] = plain
    return bytes(text)


def tokens(source: bytes) -> list[Token]:
    """The tokens of a file, without comments. A whole directive is one token."""
    found = _TOKEN.finditer(source)
    return [Token(each[0], each.start(), each.end()) for each in found if not each["comment"]]


def _flattened(every: list[Token]) -> list[Token]:
    """The tokens without `#if` lines. All branches stay if they can follow each other; else one."""
    top: list[Token] = []
    open_groups: list[list[_Branch]] = []
    for token in every:
        word = token.directive[0]
        if word.startswith(b"if"):
            open_groups.append([_Branch(token)])
        elif word.startswith(b"el") and open_groups:
            open_groups[-1].append(_Branch(token))
        else:
            kept = [token]
            if word == b"endif":
                kept = _kept(open_groups.pop()) if open_groups else []
            (open_groups[-1][-1].tokens if open_groups else top).extend(kept)
    return top + [token for group in open_groups for token in _kept(group)]


def _kept(group: list[_Branch]) -> list[Token]:
    live = [each for each in group if not re.match(rb"0\b(?!\s*\|)", each.opening.directive[1])]
    if not all(_is_whole(branch.tokens) for branch in live):
        live = live[:1]
    return [token for branch in live for token in branch.tokens]


def _is_whole(branch: list[Token]) -> bool:
    code = [token.text for token in branch if not token.directive[0]]
    is_closed = code.count(b"{") == code.count(b"}") and code.count(b"(") == code.count(b")")
    return not code or (is_closed and code[-1] in (b";", b"}", b",") and code[0] != b"else")


_MACRO = re.compile(rb"_*[A-Z][A-Z0-9]*_\w*|[A-Z][A-Z0-9]{2,}|__(?:cdecl|stdcall|extension__)")
_WORD = re.compile(rb"[A-Za-z_]\w*")
_RECORDS = (b"class", b"struct", b"union")
_QUALIFIERS = {b"const", b"volatile", b"static", b"inline", b"extern", b"constexpr", b"virtual"}
_QUALIFIERS |= {b"typedef", b"friend", b"explicit", b"mutable", b"typename", b"enum", *_RECORDS}
_OPENERS = {b"namespace", b"template", b"using", b"typedef", b"public", b"private", b"protected"}
_OPENERS |= {*_RECORDS, b"enum", b"explicit", b"virtual", b"~", b"}", b""}
_TRAILERS = (b"{", b";", b":", b"=", b"override", b"final", b"->")


def _misread_tokens(code: list[Token]) -> Iterator[Token]:
    """What the grammar fails on: the macro in `(CDECL *name)(`, and the star in `T* = 0`."""
    words = [token.text for token in code]
    for at in (at for at in range(2, len(words) - 3) if words[at] == b"*"):
        is_pointer = words[at - 2] == b"(" and words[at + 2 : at + 4] == [b")", b"("]
        if is_pointer and _MACRO.fullmatch(words[at - 1]):
            yield code[at - 1]
        elif words[at + 1] == b"=" and code[at].end < code[at + 1].start:
            yield code[at]


def _decorations(code: list[Token]) -> Iterator[Token]:
    """Macros in the heads of declarations, outside all functions."""
    words = [token.text for token in code] + [b""] * 4
    head: list[bytes] = []
    at = 0
    while at < len(code):
        word, end = words[at], at + 1
        is_value = b"=" in head and b"operator" not in head
        if _MACRO.fullmatch(word) and not is_value and head[-1:] != [b"operator"]:
            hidden = _hidden(words, at, head)
            yield from (code[place] for place in hidden if place < len(code))
            if hidden:
                head += [words[n] for n in range(at, hidden[-1]) if n not in hidden]
                at = hidden[-1] + 1
                continue
        if word == b"(" or (word == b"{" and not _opens_scope(head)):
            end = _after_group(words, at)
        is_label = word == b":" and head[-1:] in ([b"public"], [b"private"], [b"protected"])
        if word == b"<" and head[-1:] == [b"template"]:
            head, end = [], _after_group(words, at)
        else:
            head = [] if is_label or word in (b";", b"{", b"}") else [*head, words[end - 1]]
        at = end


def _hidden(words: list[bytes], at: int, head: list[bytes]) -> list[int]:
    """The places of the words to hide for the macro at `at`. `head` is the declaration so far."""
    end = _after_group(words, at + 1) if words[at + 1] == b"(" else at + 1
    whole, after = list(range(at, end)), words[end]
    is_word = _WORD.fullmatch(after) is not None
    if b")" in head:
        is_trailing = b":" not in head and head[-1] != b"->"
        return whole if is_trailing and (after in _TRAILERS or is_word) else []
    if head[-1:] and head[-1] in _RECORDS:
        is_defined = words[end + 1] in (b"{", b":", b"final", b"<") or _MACRO.fullmatch(after)
        return whole if is_word and after != b"final" and is_defined else []
    is_alone = after in _OPENERS or (after == b";" and b"_" in words[at])
    if words[end + 1] == b"(" and _MACRO.fullmatch(after):
        is_alone = _is_typed(words, _after_group(words, end + 1))
    if (not head and is_alone) or _is_typed(words, end):
        return whole
    if not is_word or after in _QUALIFIERS:
        return []
    if end > at + 1:
        if _MACRO.fullmatch(after) and words[end + 1] == b"(":
            return whole
        return [at, at + 1, end - 1] if _WORD.fullmatch(words[at + 2]) else whole
    is_after_type = any(word not in _QUALIFIERS and not word.startswith(b'"') for word in head)
    return whole if is_after_type and head[-1] not in (b"::", b",", b"<", b":") else []


def _is_typed(words: list[bytes], at: int) -> bool:
    """Whether a type and a name follow, so that what came before is neither."""
    while words[at] in _QUALIFIERS:
        at += 1
    at += words[at] == b"::"
    while _WORD.fullmatch(words[at]) and words[at] != b"operator":
        at = _after_group(words, at + 1) if words[at + 1] == b"<" else at + 1
        if words[at] != b"::":
            return words[at] in (b"*", b"&") or _WORD.fullmatch(words[at]) is not None
        at += 1
    return False


def _opens_scope(head: list[bytes]) -> bool:
    is_scope = not {b"namespace", b"extern", *_RECORDS}.isdisjoint(head)
    return is_scope and {b")", b"=", b"enum"}.isdisjoint(head)


def _after_group(words: list[bytes], at: int) -> int:
    opener = words[at]
    closer, depth = {b"(": b")", b"{": b"}", b"<": b">"}[opener], 0
    for place in range(at, len(words) - 4):
        depth += (words[place] == opener) - (words[place] == closer)
        if not depth:
            return place + 1
        if opener == b"<" and words[place] == b";":
            break
    return at + 1
