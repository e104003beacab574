"""C and C++ as tokens and preprocessor conditionals, before any parsing."""

import re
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
        """Its word and the rest, or two blanks if this is no directive."""
        found = _DIRECTIVE.match(self.text) if self.text[:1] in b"# \t" else None
        return (found[1], found[2].strip()) if found else (b"", b"")


@dataclass
class Branch:
    opening: Token
    tokens: list[Token] = field(default_factory=list)


def tokens(source: bytes) -> list[Token]:
    """Without comments. A directive is one token."""
    found = _TOKEN.finditer(source)
    return [Token(each[0], each.start(), each.end()) for each in found if not each["comment"]]


def flattened(every: list[Token]) -> list[Token]:
    """Without conditionals. All branches stay where they can follow each other, or else one."""
    top: list[Token] = []
    open_groups: list[list[Branch]] = []
    for token in every:
        word = token.directive[0]
        if word.startswith(b"if"):
            open_groups.append([Branch(token)])
        elif word.startswith(b"el") and open_groups:
            open_groups[-1].append(Branch(token))
        else:
            kept = [token]
            if word == b"endif":
                kept = _kept(open_groups.pop()) if open_groups else []
            (open_groups[-1][-1].tokens if open_groups else top).extend(kept)
    return top + [token for group in open_groups for token in _kept(group)]


def _kept(group: list[Branch]) -> list[Token]:
    live = [each for each in group if not re.match(rb"0\b(?!\s*\|)", each.opening.directive[1])]
    if not all(_is_whole(branch.tokens) for branch in live):
        live = live[:1]
    return [token for branch in live for token in branch.tokens]


def _is_whole(branch: list[Token]) -> bool:
    code = [token.text for token in branch if not token.directive[0]]
    is_closed = code.count(b"{") == code.count(b"}") and code.count(b"(") == code.count(b")")
    return not code or (is_closed and code[-1] in (b";", b"}", b",") and code[0] != b"else")
