"""The reduction passes, and the text that they work on.

`TreePruner` follows a tree from the top: it drops halves of lists, and puts parts in place of their
wholes. The functions after it follow no tree. Each yields changes with their place in the text, for
`TextDraft.sweep`.
"""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from stress_stack.hunt.generation.outline import OutlineNode
from stress_stack.hunt.reduction.fallback_trees import CHARACTER, LINE, TOKEN
from stress_stack.hunt.reduction.search import Files, OracleSearch
from stress_stack.syntax.tree import Edit, spliced

Change = Sequence[Edit]

_CONTEXT = 3
_PLAINEST = bytes(dict.fromkeys([*b"a01", *range(ord("b"), ord("z") + 1), *range(256)]))
_RANKS = bytes.maketrans(_PLAINEST, bytes(range(256)))
_IN_WORD = re.compile(rb"\w\w").fullmatch

_MOST_REPLACEMENTS = 4
_COMMA_AFTER = re.compile(rb"\s*,[ \t]*")
_COMMA_BEFORE = re.compile(rb",\s*\Z")
_CLOSER = re.compile(rb"\s*[])}]")
_GAP = 200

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


class TextDraft:
    """One text that is being reduced.

    `render` gives all the files with a new text in its place, or None for a text not to try.
    """

    def __init__(self, search: OracleSearch, data: bytes, render: Callable[[bytes], Files | None]):
        self.data = data
        self.is_thorough = False
        """Until it is set, an edit is skipped if it once failed in the same surroundings."""
        self._search, self._render = search, render
        self._failed: set[int] = set()

    def first[T](self, changes: Iterable[tuple[T, Change]]) -> tuple[T, Change] | None:
        """Make the first change that keeps the failure, and is shorter or else plainer."""
        tried: dict[int, int] = {}

        def candidates() -> Iterator[tuple[tuple[int, T, Change, bytes], Files]]:
            for number, (tag, change) in enumerate(changes):
                self._search.check_time()
                mark = self._mark(change)
                tried.setdefault(mark, number)
                if self.is_thorough or mark not in self._failed:
                    data = spliced(self.data, change)
                    if self._is_better(data) and (files := self._render(data)) is not None:
                        yield (number, tag, change, data), files

        found = self._search.first(candidates())
        self._failed.update(mark for mark, at in tried.items() if not found or at < found[0])
        if not found:
            return None
        _, tag, change, self.data = found
        return tag, change

    def sweep(self, changes: Callable[[bytes], Iterable[tuple[int, Change]]]) -> None:
        """Try each change once. After a success the list is made anew, and resumed at its place."""
        place = None
        while found := self.first(
            (at, change) for at, change in changes(self.data) if place is None or at >= place
        ):
            place = found[0]

    def cut(self, start: int, end: int, text: bytes = b"") -> Edit:
        """An edit that runs no two words together."""
        before, after = self.data[max(start - 1, 0) : start], self.data[end : end + 1]
        if text and _IN_WORD(text[-1:] + after):
            text += b" "
        return Edit(start, end, b" " + text if _IN_WORD(before + (text or after)[:1]) else text)

    def _is_better(self, data: bytes) -> bool:
        if len(data) != len(self.data):
            return len(data) < len(self.data)
        return data.translate(_RANKS) < self.data.translate(_RANKS)

    def _mark(self, change: Change) -> int:
        data = self.data
        sides = (
            (data[max(e.start - _CONTEXT, 0) : e.start], data[e.end : e.end + _CONTEXT])
            for e in change
        )
        return hash((*sides, *((data[e.start : e.end], e.text) for e in change)))


@dataclass(eq=False)
class _Siblings:
    nodes: Sequence[OutlineNode]
    """Adjacent children of one node."""
    other_half: "_Siblings | None" = None
    """The two halves could not be removed together, so if this one can, the other is needed."""
    is_needed: bool = False


class TreePruner:
    """With `is_text`, it minds the commas of lists and the gaps between words."""

    def __init__(self, draft: TextDraft, *, is_text: bool = True) -> None:
        self._draft, self._is_text = draft, is_text
        self._made: list[Edit] = []

    def prune(self, root: OutlineNode) -> None:
        """Go level by level, each from its end, so that uses are removed before definitions."""
        level = [_Siblings([root])]
        while level:
            at = 0
            while found := self._draft.first(
                ((index, replacement), change)
                for index in range(at, len(level))
                for replacement, change in self._moves(level[index])
            ):
                (at, replacement), change = found
                self._made += reversed(change)
                if not replacement and (other := level[at].other_half):
                    other.is_needed = True
                level[at] = _Siblings([replacement] if replacement else [], is_needed=True)
            level = [part for run in level for part in self._parts(run)]

    def _parts(self, run: _Siblings) -> list[_Siblings]:
        nodes = run.nodes[0].children if len(run.nodes) == 1 else run.nodes
        if not all(node.is_optional for node in nodes):
            return [_Siblings(group) for group in _by_optionality(nodes)][::-1]
        if len(run.nodes) == 1:
            return [_Siblings(nodes)] if nodes else []
        left = _Siblings(nodes[: len(nodes) // 2])
        return [_Siblings(nodes[len(nodes) // 2 :], left), left] if nodes else []

    def _moves(self, run: _Siblings) -> Iterator[tuple[OutlineNode | None, Change]]:
        """The changes to try on these nodes, each with the node that is left in their place."""
        if not run.nodes:
            return
        draft, node = self._draft, run.nodes[0]
        start, end = self._now(node.start), self._now(run.nodes[-1].end)
        is_listed = self._is_text and node.children and _COMMA_AFTER.match(draft.data, end)
        if not run.is_needed and (node.is_optional or is_listed):
            yield None, [self._removal(start, end)]
        if len(run.nodes) == 1:
            for edit in (draft.cut(start, end, text) for text in node.substitutes):
                if len(edit.text) < end - start:
                    yield OutlineNode(0, 0, is_optional=False), [edit]
            for replacement in _replacements(node):
                inner = self._now(replacement.start), self._now(replacement.end)
                edits = [draft.cut(start, inner[0]), draft.cut(inner[1], end)]
                yield replacement, [edit for edit in edits if edit.start < edit.end]

    def _removal(self, start: int, end: int) -> Edit:
        data = self._draft.data
        if not self._is_text:
            return Edit(start, end, b"")
        if not data[start:end].strip().startswith(b",") and data[end - 1 : end] != b",":
            before = _COMMA_BEFORE.search(data, max(start - _GAP, 0), start)
            opens = before or data[max(start - _GAP, 0) : start].rstrip()[-1:] in b"([{"
            if opens and (after := _COMMA_AFTER.match(data, end)):
                end = after.end()
            elif before and _CLOSER.match(data, end):
                start = before.start()
        return self._draft.cut(start, end)

    def _now(self, offset: int) -> int:
        """Where a place in the tree's text has moved to."""
        for edit in self._made:
            if offset > edit.start:
                offset = max(offset - edit.end, 0) + edit.start + len(edit.text)
        return offset


def _by_optionality(nodes: Sequence[OutlineNode]) -> list[list[OutlineNode]]:
    """Group adjacent optional nodes together, and leave every other node alone."""
    groups: list[list[OutlineNode]] = []
    for node in nodes:
        if groups and node.is_optional and groups[-1][-1].is_optional:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _replacements(node: OutlineNode) -> list[OutlineNode]:
    """The parts that could replace a node: those far down a long chain, then the nearest."""
    if not node.kinds:
        return []
    chain, inner = [], node
    while inner.children:
        inner = max(inner.children, key=_size)
        if inner.kinds & node.kinds and _size(inner) < _size(node):
            chain.append(inner)
    nearest, pending = [], list(node.children)
    while pending:
        inner = pending.pop()
        can_replace = bool(inner.kinds & node.kinds) and _size(inner) < _size(node)
        nearest += [inner] * can_replace
        # What is between two brackets is no obstacle to the brackets within.
        if not can_replace or node.children == [inner]:
            pending += inner.children
    leaps = [chain[len(chain) // part] for part in (2, 4) if len(chain) >= 2 * part]
    return leaps + sorted(nearest, key=_size, reverse=True)[:_MOST_REPLACEMENTS]


def _size(node: OutlineNode) -> int:
    return node.end - node.start


def drop_spaces(data: bytes) -> Changes:
    """White space goes everywhere at once, from the boldest way to the most careful."""
    for place, (pattern, text) in enumerate(_SPACING):
        yield place, [Edit(*found.span(), text) for found in re.finditer(pattern, data)]
    lines = list(LINE.finditer(data))
    depths = sorted({0, *(len(line[1]) for line in lines)})
    yield len(_SPACING), [Edit(*line.span(1), b" " * depths.index(len(line[1]))) for line in lines]


def drop_block_heads(data: bytes) -> Changes:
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


def rename_words(data: bytes) -> Changes:
    """A word becomes one digit or unused letter, wherever it is."""
    places = _places(_WORD, data)
    unused = (bytes([letter]) for letter in string.ascii_letters.encode())
    letter = next((letter for letter in unused if letter not in places), b"_")
    for word, spans in places.items():
        for text in (b"0", b"1") if word[:1].isdigit() else (letter, b"0") * (len(word) > 1):
            yield spans[0][0], [Edit(*span, text) for span in spans]


def drop_columns(data: bytes) -> Changes:
    """The same item goes from all lists of one length, as a parameter goes with its arguments."""
    tables = defaultdict(list)
    for found in _LIST.finditer(data):
        commas = [comma.start() for comma in _COMMA.finditer(data, *found.span())]
        tables[len(commas)].append([found.start(), *commas, found.end() - 1])
    for width, rows in sorted(tables.items()):
        for at in range(width + 1) if width and rows[1:] else ():
            shift = at < width  # The comma after it goes too, or else the one before.
            yield width, [Edit(row[at] + shift, row[at + 1] + shift, b"") for row in rows]


def plain_words(data: bytes) -> Changes:
    """In a short text, write `a` or `0` wherever they will do, so that one cause gives one text."""
    if len(data) <= _FEW_BYTES:
        for found in re.finditer(rb"\w", data):
            for text in (b"a", b"0") if not found[0].isalpha() else (b"a", found[0].lower()):
                yield found.start(), [Edit(*found.span(), text)]


def plain_characters(data: bytes) -> Changes:
    """A character of several bytes becomes a letter, and a long escape a short one."""
    for found in re.finditer(rb"[\xc2-\xf4][\x80-\xbf]{1,3}|\\[uUx][0-9a-fA-F]{2,8}", data):
        for text in (b"a", rb"\n") if found[0].startswith(b"\\") else (b"a",):
            yield found.start(), [Edit(*found.span(), text)]


def drop_repeated_tokens(data: bytes) -> Changes:
    """A token goes wherever it is."""
    for spans in _places(re.compile(rb"\w+|[^\w\x80-\xff]"), data).values():
        if len(spans) > 1:
            yield spans[0][0], [Edit(*span, b"") for span in spans]


def drop_token_runs(data: bytes) -> Changes:
    """A few adjacent tokens go, wherever they begin."""
    spans = [token.span() for token in TOKEN.finditer(data)]
    for at, (start, _) in enumerate(spans):
        for _, end in spans[at : at + _WIDEST]:
            yield start, [Edit(start, end, b"")]


def drop_ends(data: bytes) -> Changes:
    """Everything before or after a token goes."""
    for token in TOKEN.finditer(data):
        yield 0, [Edit(0, token.start(), b"")]
        yield 0, [Edit(token.end(), len(data), b"")]


def drop_pairs(data: bytes) -> Changes:
    """In a short text, a balanced run of tokens goes, or two equal tokens, or a bracket pair."""
    spans = [token.span() for token in TOKEN.finditer(data)]
    for one, other in combinations(spans if len(spans) <= _FEW_TOKENS else (), 2):
        run = data[one[0] : other[1]]
        if all(run.count(pair[0]) == run.count(pair[1]) for pair in (b"()", b"[]", b"{}")):
            yield one[0], [Edit(one[0], other[1], b"")]
        opener, closer = (data[start:end].strip() for start, end in (one, other))
        if closer == opener.translate(_MIRROR):
            yield one[0], [Edit(*one, b""), Edit(*other, b"")]


def drop_characters(data: bytes) -> Changes:
    for found in re.finditer(CHARACTER, data):
        yield found.start(), [Edit(*found.span(), b"")]


def _places(pattern: re.Pattern[bytes], data: bytes) -> dict[bytes, list[tuple[int, int]]]:
    places = defaultdict(list)
    for found in pattern.finditer(data):
        places[found[0]].append(found.span())
    return places
