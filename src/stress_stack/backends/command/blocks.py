"""A file in any language as nested blocks, read from its indentation.

Pygments tells comments, strings and numbers from the rest. Nothing else is known of the language.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename

from stress_stack.domain.symbols import LiteralValue, Span

IN_STRING = "\1"
"""What stands in `Text.masked` for each character of a string."""
# A line that starts so goes on with the block before it, though it is no deeper.
_GOES_ON = re.compile(
    r"[})\]{.]|(?:end\w*|fi|done|esac|else|elsif|elif|elseif|rescue|ensure|when|catch|finally|do|then)\b"
)
_ATTRIBUTE = re.compile(r"@[\w.]+(?:\(.*\))?|#?\[.*\]")
_QUOTED = re.compile(r"""(["'`])((?:\\.|(?!\1).)*)\1""", re.DOTALL)
_DEEPEST = 60


@dataclass(frozen=True)
class Block:
    """A statement with all that is indented below it. Lines count from 1."""

    first: int
    header: int
    """Its first line after any attributes."""
    last: int
    children: tuple["Block", ...]

    @property
    def lines(self) -> range:
        return range(self.first, self.last + 1)

    def walk(self) -> Iterator["Block"]:
        for child in self.children:
            yield child
            yield from child.walk()

    def around(self, line: int) -> list["Block"]:
        """The blocks inside this one that hold a line, from the outermost."""
        child = next((each for each in self.children if line in each.lines), None)
        return [child, *child.around(line)] if child else []


@dataclass(frozen=True, eq=False)
class Text:
    source: bytes
    masked: str
    """A character for each byte. Comments are spaces there, and strings are `IN_STRING`."""
    values: tuple[LiteralValue, ...]

    @cached_property
    def starts(self) -> list[int]:
        """The offset of each line, and then one past the end."""
        return [0, *accumulate(len(line) + 1 for line in self.source.split(b"\n"))]

    @cached_property
    def root(self) -> Block:
        count = len(self.starts) - 1
        code = [number for number in range(1, count + 1) if self.code(number)]
        return Block(1, 1, count, self._blocks(code, 0))

    def code(self, first: int, last: int | None = None) -> str:
        """The masked text of these lines."""
        return self.masked[slice(*self.span(first, last or first))].strip()

    def span(self, first: int, last: int) -> Span:
        return self.starts[first - 1], min(self.starts[last], len(self.source))

    def values_in(self, first: int, last: int) -> tuple[LiteralValue, ...]:
        start, end = self.span(first, last)
        return tuple(value for value in self.values if start <= value.span[0] < end)

    def _indent(self, number: int) -> float:
        start, end = self.span(number, number)
        if (
            self.masked[start]
            == IN_STRING
            in (self.masked[max(start - 1, 0) : start], self.masked[end - 1])
        ):
            return float("inf")
        line = self.source[start:end].expandtabs()
        return len(line) - len(line.lstrip(b" \xef\xbb\xbf"))

    def _goes_on(self, previous: int, number: int) -> bool:
        code = self.code(number)
        is_own_block = code.startswith("{") and self.code(previous).endswith((";", "}"))
        return _GOES_ON.match(code) is not None and not is_own_block

    def _blocks(self, numbers: list[int], depth: int) -> tuple[Block, ...]:
        found, at = [], 0
        while at < len(numbers) and depth < _DEEPEST:
            first, indent = numbers[at], self._indent(numbers[at])
            while at + 1 < len(numbers) and _ATTRIBUTE.fullmatch(self.code(numbers[at])):
                if self._indent(numbers[at + 1]) != indent:
                    break
                at += 1
            header, inner = numbers[at], []
            at += 1
            while at < len(numbers):
                own = self._indent(numbers[at])
                if own < indent or (own == indent and not self._goes_on(*numbers[at - 1 : at + 1])):
                    break
                inner += [numbers[at]] * (own > indent)
                at += 1
            found.append(Block(first, header, numbers[at - 1], self._blocks(inner, depth + 1)))
        return tuple(found)


@lru_cache(maxsize=64)
def read_text(language: str, source: bytes) -> Text:
    # Latin-1 keeps each offset that of a byte.
    plain = source.decode("latin-1")
    masked = list(re.sub("^\xef\xbb\xbf", "   ", plain))
    values = []
    for start, end, kind in _tokens(language, "".join(masked)):
        token = plain[start:end]
        if re.match(r"Comment(?!\.Preproc)|String\.Doc", kind):
            masked[start:end] = re.sub(r"[^\n]", " ", token)
        elif kind.startswith("String") and kind != "String.Symbol":
            masked[start:end] = IN_STRING * len(token)
        elif kind.startswith("Number"):
            values.append(LiteralValue((start, end), token, is_number=True))
    text = "".join(masked)
    values += _strings(source, plain, text)
    return Text(source, text, tuple(sorted(values, key=lambda value: value.span)))


def _tokens(language: str, text: str) -> Iterator[tuple[int, int, str]]:
    """The offsets and the kind of each token. The lexers expect Unix line ends."""
    unix = text.replace("\r\n", "\n")
    returns = [found.start() - count for count, found in enumerate(re.finditer("\r\n", text))]
    for start, kind, token in _lexer(language).get_tokens_unprocessed(unix):
        if unix.startswith(token, start):
            first, last = (at + bisect_left(returns, at) for at in (start, start + len(token)))
            yield first, last, str(kind).removeprefix("Token.").removeprefix("Literal.")


def _strings(source: bytes, plain: str, masked: str) -> Iterator[LiteralValue]:
    """The text between quotes. Patterns, here documents and templates with code are left out."""
    for run in re.finditer(f"{IN_STRING}+", masked):
        if (found := _QUOTED.fullmatch(plain, *run.span())) and found[2]:
            start, end = found.span(2)
            yield LiteralValue((start, end), source[start:end].decode(errors="replace"), False)


@lru_cache(maxsize=8)
def _lexer(language: str) -> Lexer:
    if not language.startswith("."):
        return find_lexer_class_by_name(language)(startinline=True)
    # An unknown language most likely writes comments, strings and numbers as Python does.
    return (find_lexer_class_for_filename(f"a{language}") or find_lexer_class_by_name("python"))()
