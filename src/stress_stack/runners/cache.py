"""The build cache: what earlier runs compiled, keyed by content. A solver's run has none."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Callable

from .start import CACHE, NEW_CACHE


class Cache:
    """A key must name all that its entry depends on. Safe to share between processes."""

    def __init__(self, old: str = CACHE, new: str = NEW_CACHE) -> None:
        self.folders = (old, new)
        """A compiler's wrapper, which is another process, makes its own `Cache` from these."""
        self.enabled = bool(old)

    @staticmethod
    def key(*parts: str | bytes) -> str:
        digest = blake2b(digest_size=20)
        for part in map(os.fsencode, parts):
            digest.update(b"%d:%b" % (len(part), part))
        return digest.hexdigest()

    def get(self, key: str) -> str | None:
        paths = (Path(folder, key) for folder in self.folders if folder)
        return next((str(path) for path in paths if path.is_file()), None)

    def read(self, key: str) -> bytes | None:
        path = self.get(key)
        return Path(path).read_bytes() if path else None

    def put(self, key: str, path: str) -> None:
        self._keep(key, lambda partial: shutil.copy(path, partial))

    def write(self, key: str, content: bytes) -> None:
        self._keep(key, lambda partial: partial.write_bytes(content))

    def _keep(self, key: str, fill: Callable[[Path], object]) -> None:
        if self.enabled and not self.get(key):
            partial = Path(self.folders[1], f"{key}.{os.urandom(4).hex()}")
            with suppress(OSError):
                fill(partial)
                partial.replace(partial.with_name(key))
