"""The folder that cargo builds in, and what it may take for fresh there."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path

from stress_stack.runners.session import Session

from .packages import ENVIRONMENT
from .sources import CARRIED

_LASTING = Path("/tmp/kit-cargo")
# Cargo starts this in place of rustc for the project's own crates, and for no dependency.
_WRAPPER = """\
#!/bin/sh
# A warning must never stop a build: a cut body leaves names unused.
case " $* " in
*" --crate-name ___ "* | *" -vV "*) exec "$@" ;;
*" --cap-lints "*) ;;
*) set -- "$@" --cap-lints allow ;;
esac
case " $* " in
*" --test "*) exec "$@" $KIT_RUSTC_FLAGS -C prefer-dynamic ;;
*" --crate-name build_script_"* | *" --crate-type proc-macro "*) exec "$@" ;;
*) exec "$@" $KIT_RUSTC_FLAGS ;;
esac
"""


class Target:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.lasts = session.cache.enabled and session.request.fail_fast
        """One sandbox judges many wrong solutions, and each builds on what the last one left."""
        self.home = _LASTING if self.lasts else Path(session.scratch, "cargo")
        self.folder = self.home / "target"
        self.wrapper = self.home / "rustc.sh"

    def prepare(self) -> None:
        """The dependencies are compiled already, and are linked to where they lie."""
        if not self.home.exists():
            self.home.mkdir()
            self.wrapper.write_text(_WRAPPER)
            self.wrapper.chmod(0o755)
            if (ENVIRONMENT / "target").is_dir():
                self._session.run(["cp", "-Rs", str(ENVIRONMENT / "target"), str(self.folder)])
        if self.lasts:
            self._stamp()

    def start_afresh(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _stamp(self) -> None:
        """Cargo goes by times, so a file gets a new one exactly when its content is new."""
        record = self.home / "stamps.json"
        known = json.loads(record.read_text()) if record.exists() else {}
        now = time.time_ns()
        for path, digest in digests(self._session.tree):
            if known.get(path, [""])[0] != digest:
                known[path] = [digest, now]
            os.utime(Path(self._session.tree, path), ns=(known[path][1],) * 2)
        record.write_text(json.dumps(known))


def digests(tree: str) -> Iterator[tuple[str, str]]:
    """Of every file that a compiler might read. A folder's is that of its names."""
    for parent, folders, names in os.walk(tree):
        folders[:] = sorted(name for name in folders if name not in (".git", CARRIED))
        yield os.path.relpath(parent, tree), _digest(ascii((folders, sorted(names))).encode())
        for path in (Path(parent, name) for name in sorted(names)):
            if path.is_file() and os.access(path, os.W_OK):
                yield os.path.relpath(path, tree), _digest(path.read_bytes())


def _digest(content: bytes) -> str:
    return blake2b(content, digest_size=16).hexdigest()
