"""How this process manages its memory. A program that imports the library keeps its own ways."""

import gc
import sys
from contextlib import suppress

_M_ARENA_MAX = -8


def tune_memory() -> None:
    """Call before any thread starts."""
    # Importing and parsing make many objects and little garbage.
    gc.set_threshold(200_000)
    if sys.platform == "linux":
        # glibc gives each thread a heap, so what one stage freed would be of no use to the next.
        with suppress(ImportError, OSError, AttributeError):  # no ctypes, or another libc
            import ctypes

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
