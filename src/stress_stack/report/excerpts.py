"""Reads the start and the end of a file that may be of any size."""

import os
from pathlib import Path

from stress_stack.domain.text import decode
from stress_stack.store.untrusted_paths import is_file_in


def excerpt(root: Path, path: Path, most: int) -> str:
    """A file's start and its end, which is where a log has its verdict."""
    head, tail, left_out = ends_of(root, path, most * 3 // 4, most // 4)
    return f"{head}\n\n[{left_out:,} bytes left out]\n\n{tail}" if left_out else head + tail


def ends_of(root: Path, path: Path, first: int, last: int = 0) -> tuple[str, str, int]:
    """Its first and last bytes, and how many lie between. A link out of `root` is not followed."""
    if not is_file_in(root, path):
        return "", "", 0
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= first + last:
            return decode(stream.read()), "", 0
        head = stream.read(first)
        stream.seek(size - last)
        tail = stream.read(last).partition(b"\n")[2]
    head = head.rpartition(b"\n")[0] or head
    left_out = size - len(head) - len(tail)
    return decode(head), decode(tail), left_out
