"""Messages for errors of the operating system. A full disk is named."""

import errno
import io
import os
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path

from stress_stack.domain.errors import StoreError

LEAST_FREE = 16 * 2**20


def is_full_disk(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def explained(error: OSError) -> StoreError:
    cause = error.strerror or str(error)
    if not is_full_disk(error):
        place = "".join(f": {path}" for path in _named(error.filename))
        return StoreError(cause + place, "Mend that and run it again; no work is lost.")
    folders = [_folder_of(path) for path in _suspects(error)]
    folder = next(filter(_is_full, folders), folders[0])
    disk = next(place for place in (folder, *folder.parents) if os.path.ismount(place))
    return StoreError(
        f"{cause}: {folder}",
        f"Free some space on the disk at {disk}, and run it again; no work is lost.",
    )


def _suspects(error: OSError) -> Iterator[Path]:
    """A failed `write` names no file, so the calls that led to it are asked, innermost first."""
    values: list[object] = [*_named(error.filename2), *_named(error.filename)]
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        values += frame.f_locals.values()
    for value in values:
        if isinstance(value, Path):
            yield value
        elif isinstance(value, io.IOBase):
            yield from _named(getattr(value, "name", None))
    # A temporary file has no name at all. Asking for the folder anew would try to write in it.
    yield Path(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp")


def _named(name: object) -> list[Path]:
    """Nothing for a file that is known only by its descriptor."""
    return [Path(os.fsdecode(name))] if isinstance(name, str | bytes | Path) else []


def _folder_of(path: Path) -> Path:
    """A draft is gone by now."""
    path = Path(os.path.realpath(path))
    return next(filter(os.path.isdir, (path, *path.parents)))


def _is_full(folder: Path) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    is_writable = disk.f_blocks and not disk.f_flag & os.ST_RDONLY
    return bool(is_writable) and disk.f_bavail * disk.f_frsize < LEAST_FREE
