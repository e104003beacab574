"""The store: where it lives, and the results of steps by key."""

import hashlib
import json
import os
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from stress_stack.domain.errors import InputError, StoreError
from stress_stack.domain.files import Digest
from stress_stack.store.atomic import write_atomically
from stress_stack.store.locks import hold
from stress_stack.store.objects import Objects
from stress_stack.store.os_errors import LEAST_FREE
from stress_stack.store.untrusted_paths import committed_as
from stress_stack.store.values import Json, digests_in, encode

WORKSPACE = ".stress_stack"


class Store:
    def __init__(self, default: Path) -> None:
        """At `default`, unless STRESS_STACK_STORE moves it. It is not pruned while it is open."""
        self.root = located(default)
        if not self.root.exists():
            ignore_in_git(self.root)
        self._lease = hold(self.root / "lease", shared=True)
        self.objects = Objects(self.root / "objects.git")
        # Trees and sandboxes keep the objects, and may outlive this.
        weakref.finalize(self.objects, self._lease.close)
        self.results = Results(self.root / "results", self.objects)
        self.sandboxes = self.root / "sandboxes"
        self.mirrors = self.root / "mirrors"

    @classmethod
    def of_user(cls) -> "Store":
        """For work that belongs to no checkout, such as grading."""
        return cls(user_store())

    def close(self) -> None:
        self._lease.close()

    def require_room(self) -> None:
        if shutil.disk_usage(self.root).free < LEAST_FREE:
            raise StoreError(
                f"The disk of {self.root} is full.",
                "Free some space, as with `stress-stack cache prune`, and run it again; "
                "no work is lost.",
            )

    def alone(self, waiting: Callable[[], None]) -> BinaryIO:
        """Wait until nobody else has it open, and keep them out until the file is closed."""
        self.close()
        return hold(self.root / "lease", waiting=waiting)


def located(default: Path) -> Path:
    return Path(os.environ.get("STRESS_STACK_STORE") or default).expanduser().resolve()


def user_store() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stress-stack/store"


def claim_workspace(folder: Path) -> None:
    check_workspace(folder)
    ignore_in_git(folder)


def check_workspace(folder: Path) -> None:
    """One that came with a commit could lead anywhere, or hold verdicts that no run gave."""
    if planted := committed_as(folder):
        raise InputError(
            f"{planted} is committed, so what it holds can't be believed.",
            f"Remove it: git rm -r {planted.name}",
        )


def ignore_in_git(folder: Path) -> None:
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")


class Results:
    """An entry is a checksum line, then JSON: the result, and the objects that it mentions."""

    def __init__(self, root: Path, objects: Objects) -> None:
        self._root = root
        self._objects = objects

    def put(self, key: str, result: object) -> None:
        held = sorted(filter(self._objects.has, digests_in(encode(result))))
        body = encode({"format_version": 1, "objects": held, "result": result})
        write_atomically(self.path(key), _checksum(key, body) + b"\n" + body)

    def get(self, key: str) -> Json:
        """None unless the entry is whole, and its objects are still here."""
        if (entry := self._entry(key)) is None:
            return None
        with suppress(OSError):
            os.utime(self.path(key))  # `cache prune` goes by this time
        result: Json = entry["result"]
        return result

    def objects_of(self, key: str) -> list[Digest] | None:
        entry = self._entry(key)
        return entry["objects"] if entry else None

    def __iter__(self) -> Iterator[str]:
        return (path.parent.name + path.name for path in self._root.glob("??/[0-9a-f]*"))

    def _entry(self, key: str) -> Any:
        try:
            checksum, _, body = self.path(key).read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        entry = json.loads(body) if checksum == _checksum(key, body) else None
        return entry if entry and all(map(self._objects.has, entry["objects"])) else None

    def path(self, key: str) -> Path:
        return self._root / key[:2] / key[2:]


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()
