"""Writes that are whole or absent, whenever the process dies."""

import os
import secrets
import shutil
import stat
from functools import partial
from pathlib import Path


def write_atomically(
    path: Path, content: bytes, *, mode: int | None = None, sync: bool = False
) -> None:
    """`sync` also survives a power cut. It is slow, so it is for what can't be made again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(6)}")
    try:
        # A draft is private until it has its mode, since the content may be a secret.
        opener = partial(os.open, mode=0o666 if mode is None else 0o600)
        with open(draft, "xb", opener=opener) as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Delete a file or a folder, even one that a test left unreadable. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)
