"""Copying objects between stores that share no disk. Only what the receiver lacks is sent."""

from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter
from itertools import batched
from typing import Protocol

from stress_stack.domain.files import Digest
from stress_stack.store.objects import ObjectKind, Objects
from stress_stack.store.trees import parse_tree

type ObjectBatch = list[tuple[ObjectKind, bytes]]

_BATCH_BYTES = 8 * 2**20
_BATCH_OBJECTS = 2000


class ObjectStore(Protocol):
    def lacking(self, digests: Sequence[Digest]) -> list[Digest]: ...

    def read(self, digests: Sequence[Digest]) -> ObjectBatch:
        """The first of them, and as many more as make a batch."""

    def write(self, batch: ObjectBatch) -> None: ...


class LocalObjects:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def lacking(self, digests: Sequence[Digest]) -> list[Digest]:
        return [digest for digest in digests if not self._objects.has(digest)]

    def read(self, digests: Sequence[Digest]) -> ObjectBatch:
        batch, size = [], 0
        for digest in digests:
            batch.append(found := self._objects.read(digest))
            if (size := size + len(found[1])) >= _BATCH_BYTES:
                break
        return batch

    def write(self, batch: ObjectBatch) -> None:
        for kind, content in batch:
            self._objects.put(content, kind)


def copy(source: ObjectStore, receiver: ObjectStore, roots: Collection[Digest]) -> int:
    """The roots and all below them; it gives the bytes sent.

    A store that has a tree has all that is in it. So the search stops there, and trees go last.
    """
    trees: dict[Digest, bytes] = {}
    seen, level, sent = set(roots), sorted(roots), 0
    while level and (wanted := receiver.lacking(level)):
        level = []
        while wanted:
            batch = source.read(wanted[:_BATCH_OBJECTS])
            for digest, (kind, content) in zip(wanted, batch, strict=False):
                sent += len(content)
                if kind == "tree":
                    trees[digest] = content
                    level += (new := _children(content) - seen)
                    seen |= new
            if blobs := [found for found in batch if found[0] == "blob"]:
                receiver.write(blobs)
            wanted = wanted[len(batch) :]
    order = TopologicalSorter({d: _children(raw) & trees.keys() for d, raw in trees.items()})
    for some in batched(order.static_order(), _BATCH_OBJECTS):
        receiver.write([("tree", trees[digest]) for digest in some])
    return sent


def _children(tree: bytes) -> set[Digest]:
    return {Digest(child) for _, _, child in parse_tree(tree)}
