"""Ending what we started, even if we are killed.

`--die-with-parent` is not enough: if bwrap dies while it starts, its child waits for it for ever.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

_KILL_OWN_GROUP_AT_END_OF_INPUT = ("/bin/sh", "-c", "read -r _; kill -9 0")


@contextmanager
def mortal_group() -> Iterator[int]:
    """A new process group, whose members are killed when this block or this process ends."""
    with subprocess.Popen(
        _KILL_OWN_GROUP_AT_END_OF_INPUT,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        process_group=0,
    ) as leader:
        yield leader.pid
