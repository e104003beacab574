"""Finding the results that nobody has asked for lately, and the objects that only they need."""

from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

from stress_stack.domain.errors import CorruptObjectError
from stress_stack.domain.files import Digest
from stress_stack.store.objects import Objects
from stress_stack.store.store import Store
from stress_stack.store.trees import Mode, parse_tree
from stress_stack.store.values import digests_in


@dataclass(frozen=True)
class Garbage:
    """To be deleted in this order, which leaves a sound store wherever it is interrupted."""

    results: list[Path]
    objects: list[Path]


def garbage(store: Store, since: float) -> Garbage:
    """What was last used before `since`, in seconds of the epoch."""
    objects = store.objects
    results = list(store.root.glob("results/??/.draft-*"))
    needed: set[Digest] = set()
    for key in store.results:
        path = store.results.path(key)
        held = store.results.objects_of(key) if path.stat().st_mtime >= since else None
        if held is None:
            results.append(path)
        needed.update(held or ())
    needed.update(d for d in objects if objects.path(d).stat().st_mtime >= since)
    unneeded = set(objects) - _reachable(objects, needed)
    order = TopologicalSorter({d: _children(objects, d) & unneeded for d in unneeded})
    parents_first = [objects.path(digest) for digest in order.static_order()][::-1]
    return Garbage(results, [*objects.git_dir.glob("objects/??/.draft-*"), *parents_first])


def _reachable(objects: Objects, roots: Iterable[Digest]) -> set[Digest]:
    """Raises CorruptObjectError if a tree among them can't be read."""
    found = set(roots)
    unread = list(found)
    while unread:
        kind, raw = objects.read(unread.pop())
        if kind == "tree":
            children = [(mode, Digest(child)) for mode, _, child in parse_tree(raw)]
            unread += {child for mode, child in children if mode == Mode.FOLDER} - found
            found.update(child for _, child in children)
        else:
            more = set(filter(objects.has, digests_in(raw) - found))
            unread += more
            found |= more
    return found


def _children(objects: Objects, digest: Digest) -> set[Digest]:
    try:
        kind, raw = objects.read(digest)
    except CorruptObjectError:
        return set()
    return {Digest(child) for _, _, child in parse_tree(raw)} if kind == "tree" else set()
