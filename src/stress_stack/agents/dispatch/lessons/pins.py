"""The paths that a lesson is pinned to: what they cover, and whether it has changed."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import cached_property

from stress_stack.agents.dispatch.checkout import Checkout
from stress_stack.agents.dispatch.lessons.values import Pin
from stress_stack.domain.errors import InputError
from stress_stack.domain.globs import matches
from stress_stack.spec.problems import quote
from stress_stack.store.git import git, git_line

_WILDCARD = re.compile(r"[*?\[]")


def covers(pin: str, path: str) -> bool:
    name = pin.rstrip("/")
    if name == "." or f"{path}/".startswith(f"{name}/"):
        return True
    start = fixed_part(name)
    is_candidate = start != name and path.startswith(start)
    return is_candidate and (matches(name, path) or matches(f"{name}/**", path))


def fixed_part(pin: str) -> str:
    return _WILDCARD.split(pin, maxsplit=1)[0]


class Files:
    """The working tree, listed once.

    By content and not by commit: a lesson is often learned with its fix still uncommitted, and
    neither committing that nor a rebase should make it stale.
    """

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._digests: dict[str, str] = {}
        self._covered: dict[str, list[str]] = {}

    def pin(self, path: str) -> Pin:
        placed = self._checkout.place(path)
        if not self.exists(placed):
            raise InputError(
                f"No file matches {quote(placed)}.",
                "Give a file, a folder, or a glob such as 'src/**/*.py'.",
            )
        return Pin(placed, self.digest(placed))

    def exists(self, pin: str) -> bool:
        return os.path.lexists(self._checkout.root / pin) or bool(self._under(pin))

    def meets(self, pin: str, paths: Iterable[str]) -> bool:
        """Whether work on `paths` may touch what is pinned. A folder ends with a slash."""
        for path in paths:
            if covers(pin, path):
                return True
            if path.endswith("/") and any(covers(path, file) for file in self._under(pin)):
                return True
        return False

    def digest(self, pin: str) -> str:
        if pin not in self._digests:
            files = self._under(pin)
            blobs = {path: self._index[path] for path in files if path not in self._dirty}
            blobs |= self._hashed([path for path in files if path in self._dirty])
            listing = "\0".join(f"{blob} {path}" for path, blob in sorted(blobs.items()))
            self._digests[pin] = hashlib.sha256(os.fsencode(listing)).hexdigest()[:32]
        return self._digests[pin]

    def _under(self, pin: str) -> list[str]:
        if pin not in self._covered:
            start = fixed_part(pin).removeprefix("./").rstrip("/")
            near = (path for path in self._all if path.startswith(start))
            self._covered[pin] = [path for path in near if covers(pin, path)]
        return self._covered[pin]

    def _hashed(self, paths: list[str]) -> dict[str, str]:
        """As `git add` would store them. What is gone is left out."""
        root, found = self._checkout.root, {}
        links = {path for path in paths if (root / path).is_symlink()}
        for path in links:
            target = os.fsencode((root / path).readlink())
            found[path] = git(root, "hash-object", "--stdin", stdin=target).decode().strip()
        files = [path for path in paths if path not in links and (root / path).is_file()]
        for start in range(0, len(files), 200):
            batch = files[start : start + 200]
            blobs = git(root, "hash-object", "--", *batch).decode().split()
            found |= dict(zip(batch, blobs, strict=True))
        return found

    @cached_property
    def _all(self) -> set[str]:
        return {*self._index, *self._dirty}

    @cached_property
    def _index(self) -> dict[str, str]:
        rows = (row.partition("\t") for row in self._listed("--stage"))
        return {path: fields.split()[1] for fields, _, path in rows}

    @cached_property
    def _dirty(self) -> set[str]:
        return set(self._listed("--modified", "--others", "--exclude-standard"))

    def _listed(self, *flags: str) -> list[str]:
        if not self._checkout.git_folder:
            return []
        listing = git_line(self._checkout.root, "ls-files", "-z", *flags) or ""
        return [row for row in listing.split("\0") if row]
