"""One text that is being reduced, and the edits that are tried on it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from stress_stack.hunt.reduction.search import Files, Search
from stress_stack.syntax.tree import Edit, spliced

Change = Sequence[Edit]

_CONTEXT = 3
_PLAINEST = bytes(dict.fromkeys([*b"a01", *range(ord("b"), ord("z") + 1), *range(256)]))
_RANKS = bytes.maketrans(_PLAINEST, bytes(range(256)))
_IN_WORD = re.compile(rb"\w\w").fullmatch


class Draft:
    """`render` gives all the files with this text in its place, or None for a text not to try."""

    def __init__(self, search: Search, data: bytes, render: Callable[[bytes], Files | None]):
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
        """Try each once. They come with rising places, which outlast the changes before them."""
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
