"""What stress-stack keeps on this machine: its size, and pruning it."""

import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from stress_stack.domain.errors import CorruptObjectError, InputError
from stress_stack.engine.events import Watcher
from stress_stack.environment.target import store_of, workspace_of
from stress_stack.sandbox.scratch import discard
from stress_stack.sandbox.user_cache import provided_packages, shared_downloads
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.targets import targets_of
from stress_stack.store.garbage import garbage
from stress_stack.store.locks import hold, try_lock
from stress_stack.store.store import Store, located, user_store
from stress_stack.store.trees import discard_damaged

_DOOMED = ".pruned"
_HEX = "[0-9a-f]"
# Each match goes whole or not at all: half of an installer's cache is a broken one.
_UNITS = {
    "environments": f"sandboxes/environments/{_HEX * 32}",
    "downloads": "sandboxes/downloads/*",
    "mirrors": f"mirrors/{_HEX * 16}",
    "scratch": f"sandboxes/scratch/{_HEX * 12}",
}


@dataclass(frozen=True)
class CacheUsage:
    place: str
    kind: str
    entries: int
    bytes: int


def measure(loaded: LoadedSpec) -> list[CacheUsage]:
    parts = []
    for store in _stores(loaded):
        units = {kind: store.root.glob(pattern) for kind, pattern in _UNITS.items()}
        results = map(store.results.path, store.results)
        found = {"results": results, "objects": map(store.objects.path, store.objects), **units}
        parts += [_part(store.root, kind, paths) for kind, paths in found.items()]
    shared = shared_downloads()
    parts.append(_part(shared, "downloads", shared.glob("*")))
    parts.append(_part(provided_packages(), "toolchains", provided_packages().glob(_HEX * 16)))
    return [part for part in parts if part.entries]


def prune(loaded: LoadedSpec, seconds: int, dry_run: bool, watcher: Watcher) -> list[CacheUsage]:
    """Remove what has not been used for that long, once no run is using its store."""
    since = time.time() - seconds if seconds else math.inf
    parts = []
    for store in _stores(loaded):
        with store.alone(partial(watcher.note, f"Waiting for the runs that use {store.root}.")):
            watcher.working("prune", str(store.root))
            for kind, paths in _unused(store, since, dry_run).items():
                parts.append(_part(store.root, kind, paths))
                _remove(() if dry_run else paths)
    shared = shared_downloads()
    if _older(shared.glob("*"), since):
        waiting = partial(watcher.note, f"Waiting for the installs that use {shared}.")
        with hold(shared.with_suffix(".lock"), waiting=waiting):
            paths = _older(shared.glob("*"), since)
            parts.append(_part(shared, "downloads", paths))
            _remove(() if dry_run else paths)
    parts.append(_prune_toolchains(since, dry_run))
    return [part for part in parts if part.entries]


def _prune_toolchains(since: float, dry_run: bool) -> CacheUsage:
    """One that a running process uses is left."""
    with ExitStack() as leases:
        unused = [
            path
            for path in _older(provided_packages().glob(_HEX * 16), since)
            if try_lock(leases.enter_context(path.with_suffix(".lease").open("a")))
        ]
        part = _part(provided_packages(), "toolchains", unused)
        _remove(() if dry_run else unused)
    return part


def _stores(loaded: LoadedSpec) -> Iterator[Store]:
    """Those that exist, each once."""
    openers = {located(user_store()): Store.of_user}
    for spec in targets_of(loaded).values() or [loaded]:
        # Outside any repository there are still the user's own caches to show.
        with suppress(InputError):
            root = located(workspace_of(replace(spec, listed_as="")) / "store")
            openers.setdefault(root, partial(store_of, spec))
    for root, opener in openers.items():
        if (root / "objects.git").is_dir():
            with closing(opener()) as store:
                yield store


def _unused(store: Store, since: float, dry_run: bool) -> dict[str, list[Path]]:
    try:
        found = garbage(store, since)
    except CorruptObjectError:
        if dry_run:
            raise
        discard_damaged(store.objects)
        found = garbage(store, since)
    units = {
        # With no run left, all scratch is that of one which died.
        kind: _older(store.root.glob(pattern), math.inf if kind == "scratch" else since)
        for kind, pattern in _UNITS.items()
    }
    return {"results": found.results, "objects": found.objects, **units}


def _older(paths: Iterable[Path], since: float) -> list[Path]:
    def used(path: Path) -> float:
        return max(status.st_mtime for status in _statuses(path))

    return [path for path in paths if path.exists() and used(path) < since]


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir():
            # One name for each folder, so that the next prune clears what a killed one left.
            discard(doomed := path.with_name(_DOOMED))
            path.rename(doomed)
            discard(doomed)
        else:
            path.unlink(missing_ok=True)


def _part(place: Path, kind: str, paths: Iterable[Path]) -> CacheUsage:
    entries = size = 0
    for path in paths:
        entries += 1
        size += sum(status.st_blocks * 512 for status in _statuses(path))
    return CacheUsage(str(place), kind, entries, size)


def _statuses(path: Path) -> Iterator[os.stat_result]:
    """Of it and all below it. A run may be deleting some meanwhile."""
    below = () if path.is_symlink() else path.walk()
    inside = (parent / name for parent, folders, names in below for name in (*folders, *names))
    for entry in chain([path], inside):
        with suppress(FileNotFoundError):
            yield entry.lstat()
