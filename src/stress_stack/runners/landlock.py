"""Keeps this process, and all that it starts, from reading some files. It needs Linux 5.19."""

from __future__ import annotations

import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_READ_FILE = 1 << 2
# Unless a ruleset grants this, no file can be moved to another folder.
_REFER = 1 << 13


def forbid_reading(folder: str, names: tuple[str, ...]) -> bool:
    """Forbid these entries of `folder` for good, and say whether that could be done.

    Landlock can only allow, so everything beside the way to them is allowed. A file made later
    in a folder on that way would be unreadable too, so none of those folders may be writable.
    """
    forbidden = {folder: names}
    while folder != "/":
        folder, name = os.path.split(folder)
        forbidden[folder] = (name,)
        if os.access(folder, os.W_OK):
            return False
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:
        return False
    libc = ctypes.CDLL(None)
    handled = struct.pack("Q", _READ_FILE | _REFER)
    ruleset = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    if ruleset < 0:
        return False
    try:
        for parent, left_out in forbidden.items():
            for entry in os.scandir(parent):
                if entry.name in left_out or entry.is_symlink():
                    continue
                place = os.open(entry.path, os.O_PATH)
                rule = struct.pack("=Qi", _READ_FILE | (_REFER if entry.is_dir() else 0), place)
                failed = libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
                os.close(place)
                if failed:
                    return False
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        return not libc.syscall(_RESTRICT_SELF, ruleset, 0)
    except OSError:
        return False
    finally:
        os.close(ruleset)
