"""Changes that follow no tree. Each gives its place, as `Draft.sweep` needs."""

import re
import string
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from stress_stack.hunt.reduction.draft import Change
from stress_stack.hunt.reduction.outlines import CHARACTER, LINE, TOKEN
from stress_stack.syntax.tree import Edit

Changes = Iterator[tuple[int, Change]]

_WORD = re.compile(rb"\w+")
_LIST = re.compile(rb"[(\[{][^][(){}]*[])}]")
_COMMA = re.compile(rb",")
_SPACING = (
    (rb"\s+", b""),
    (rb"(?<!\w)\s+|\s+(?!\w)", b""),
    (rb"(?m)^[ \t]*\r?\n|[ \t\r]+$", b""),
    (rb"(?<=[^\w\s])[ \t]+|(?<=\w)[ \t]+(?![\w \t])", b""),
    (rb"(?<=\S)[ \t]{2,}", b" "),
)
_MIRROR = bytes.maketrans(b"([{<", b")]}>")
_WIDEST = 4
_FEW_TOKENS = 16
_FEW_BYTES = 48


def spacing(data: bytes) -> Changes:
    """All at once, from the boldest way to the most careful."""
    for place, (pattern, text) in enumerate(_SPACING):
        yield place, [Edit(*found.span(), text) for found in re.finditer(pattern, data)]
    lines = list(LINE.finditer(data))
    depths = sorted({0, *(len(line[1]) for line in lines)})
    yield len(_SPACING), [Edit(*line.span(1), b" " * depths.index(len(line[1]))) for line in lines]


def unindenting(data: bytes) -> Changes:
    """A line goes, and the deeper ones after it move out to its depth."""
    lines = list(LINE.finditer(data))
    for at, head in enumerate(lines):
        depth, change = len(head[1]), [Edit(*head.span(), b"")]
        for line in (lines[after] for after in range(at + 1, len(lines))):
            if len(line[1]) <= depth:
                break
            step = min(len(line[1]), len(lines[at + 1][1])) - depth
            change.append(Edit(line.start(), line.start() + step, b""))
        yield head.start(), change


def renaming(data: bytes) -> Changes:
    """A word becomes one digit or unused letter, wherever it is."""
    places = _places(_WORD, data)
    unused = (bytes([letter]) for letter in string.ascii_letters.encode())
    letter = next((letter for letter in unused if letter not in places), b"_")
    for word, spans in places.items():
        for text in (b"0", b"1") if word[:1].isdigit() else (letter, b"0") * (len(word) > 1):
            yield spans[0][0], [Edit(*span, text) for span in spans]


def columns(data: bytes) -> Changes:
    """The same item of all lists of one length, as a parameter goes with its arguments."""
    tables = defaultdict(list)
    for found in _LIST.finditer(data):
        commas = [comma.start() for comma in _COMMA.finditer(data, *found.span())]
        tables[len(commas)].append([found.start(), *commas, found.end() - 1])
    for width, rows in sorted(tables.items()):
        for at in range(width + 1) if width and rows[1:] else ():
            shift = at < width  # the comma after it goes too, or else the one before
            yield width, [Edit(row[at] + shift, row[at + 1] + shift, b"") for row in rows]


def plain_words(data: bytes) -> Changes:
    """In a short text, `a` or `0` wherever any will do, so that one cause gives one text."""
    if len(data) <= _FEW_BYTES:
        for found in re.finditer(rb"\w", data):
            for text in (b"a", b"0") if not found[0].isalpha() else (b"a", found[0].lower()):
                yield found.start(), [Edit(*found.span(), text)]


def plain_characters(data: bytes) -> Changes:
    """Letters for the characters that take several bytes; or for a long escape, a short one."""
    for found in re.finditer(rb"[\xc2-\xf4][\x80-\xbf]{1,3}|\\[uUx][0-9a-fA-F]{2,8}", data):
        for text in (b"a", rb"\n") if found[0].startswith(b"\\") else (b"a",):
            yield found.start(), [Edit(*found.span(), text)]


def repeats(data: bytes) -> Changes:
    """A token goes wherever it is."""
    for spans in _places(re.compile(rb"\w+|[^\w\x80-\xff]"), data).values():
        if len(spans) > 1:
            yield spans[0][0], [Edit(*span, b"") for span in spans]


def windows(data: bytes) -> Changes:
    """Runs of tokens, wherever they begin."""
    spans = [token.span() for token in TOKEN.finditer(data)]
    for at, (start, _) in enumerate(spans):
        for _, end in spans[at : at + _WIDEST]:
            yield start, [Edit(start, end, b"")]


def ends(data: bytes) -> Changes:
    """All before or after a token."""
    for token in TOKEN.finditer(data):
        yield 0, [Edit(0, token.start(), b"")]
        yield 0, [Edit(token.end(), len(data), b"")]


def pairs(data: bytes) -> Changes:
    """In a short text, any run of tokens with balanced brackets; and two twins or brackets."""
    spans = [token.span() for token in TOKEN.finditer(data)]
    for one, other in combinations(spans if len(spans) <= _FEW_TOKENS else (), 2):
        run = data[one[0] : other[1]]
        if all(run.count(pair[0]) == run.count(pair[1]) for pair in (b"()", b"[]", b"{}")):
            yield one[0], [Edit(one[0], other[1], b"")]
        opener, closer = (data[start:end].strip() for start, end in (one, other))
        if closer == opener.translate(_MIRROR):
            yield one[0], [Edit(*one, b""), Edit(*other, b"")]


def characters(data: bytes) -> Changes:
    for found in re.finditer(CHARACTER, data):
        yield found.start(), [Edit(*found.span(), b"")]


def _places(pattern: re.Pattern[bytes], data: bytes) -> dict[bytes, list[tuple[int, int]]]:
    places = defaultdict(list)
    for found in pattern.finditer(data):
        places[found[0]].append(found.span())
    return places
