"""Reducing along a tree, from the top: drop halves of lists, and put parts for their wholes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stress_stack.hunt.generation.trees import Node
from stress_stack.hunt.reduction.draft import Change, Draft
from stress_stack.syntax.tree import Edit

_MOST_HEIRS = 4
_COMMA_AFTER = re.compile(rb"\s*,[ \t]*")
_COMMA_BEFORE = re.compile(rb",\s*\Z")
_CLOSER = re.compile(rb"\s*[])}]")
_GAP = 200


@dataclass(eq=False)
class _Run:
    nodes: Sequence[Node]
    """Neighbours."""
    other_half: "_Run | None" = None
    """Of a run that could not go: if either half can, the other is needed."""
    is_needed: bool = False


class Pruner:
    """With `is_text`, it minds the commas of lists and the gaps between words."""

    def __init__(self, draft: Draft, *, is_text: bool = True) -> None:
        self._draft, self._is_text = draft, is_text
        self._made: list[Edit] = []

    def prune(self, root: Node) -> None:
        """Level by level, and each from the end: what is used comes before its uses."""
        level = [_Run([root])]
        while level:
            at = 0
            while found := self._draft.first(
                ((index, heir), change)
                for index in range(at, len(level))
                for heir, change in self._moves(level[index])
            ):
                (at, heir), change = found
                self._made += reversed(change)
                if not heir and (other := level[at].other_half):
                    other.is_needed = True
                level[at] = _Run([heir] if heir else [], is_needed=True)
            level = [part for run in level for part in self._parts(run)]

    def _parts(self, run: _Run) -> list[_Run]:
        nodes = run.nodes[0].children if len(run.nodes) == 1 else run.nodes
        if not all(node.is_optional for node in nodes):
            return [_Run(group) for group in _by_optionality(nodes)][::-1]
        if len(run.nodes) == 1:
            return [_Run(nodes)] if nodes else []
        left = _Run(nodes[: len(nodes) // 2])
        return [_Run(nodes[len(nodes) // 2 :], left), left] if nodes else []

    def _moves(self, run: _Run) -> Iterator[tuple[Node | None, Change]]:
        """Each with the node that is left in the run's place."""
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
                    yield Node(0, 0, is_optional=False), [edit]
            for heir in _heirs(node):
                inner = self._now(heir.start), self._now(heir.end)
                edits = [draft.cut(start, inner[0]), draft.cut(inner[1], end)]
                yield heir, [edit for edit in edits if edit.start < edit.end]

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


def _by_optionality(nodes: Sequence[Node]) -> list[list[Node]]:
    """Optional neighbours together, and every other node alone."""
    groups: list[list[Node]] = []
    for node in nodes:
        if groups and node.is_optional and groups[-1][-1].is_optional:
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _heirs(node: Node) -> list[Node]:
    """Parts that could stand in for it: far down a long chain first, then the nearest."""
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
        is_heir = bool(inner.kinds & node.kinds) and _size(inner) < _size(node)
        nearest += [inner] * is_heir
        # What is between two brackets is no obstacle to the brackets within.
        if not is_heir or node.children == [inner]:
            pending += inner.children
    leaps = [chain[len(chain) // part] for part in (2, 4) if len(chain) >= 2 * part]
    return leaps + sorted(nearest, key=_size, reverse=True)[:_MOST_HEIRS]


def _size(node: Node) -> int:
    return node.end - node.start
