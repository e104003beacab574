"""Names and text are UTF-8 here, as in git and in the sandbox, whatever the locale says."""

import io
import os
import sys
from contextlib import suppress


def use_utf8() -> None:
    """Call first of all: Python fixes its encodings as it starts, so it may be started again."""
    # The option is how the second start knows itself. A variable would reach the user's commands.
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        with suppress(OSError):
            os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # PYTHONIOENCODING may still name an encoding that lacks a character.
    if isinstance(sys.stdout, io.TextIOWrapper) and (
        sys.stdout.errors == "strict" or sys.stdout.encoding != "utf-8"
    ):
        sys.stdout.reconfigure(errors="backslashreplace")
