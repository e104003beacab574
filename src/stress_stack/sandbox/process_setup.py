"""What a process finds around it, alike on both back ends: its user, variables and limits."""

import posixpath
import signal
from collections.abc import Iterable

from stress_stack.domain.errors import InputError
from stress_stack.sandbox.process import ENVIRONMENT, PROJECT, Ending, Limits, Process

USER = "sandbox"
USER_ID = 10001
HOME = "/home/sandbox"
HOST_NAME = "localhost"
ACCOUNT = f"{USER}:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh"
GROUP = f"{USER}:x:{USER_ID}:"

OWN_PROGRAMS = (f"{PROJECT}/bin", f"{ENVIRONMENT}/bin")
SYSTEM_PROGRAMS = ("/usr/local/bin", "/usr/bin", "/bin")
FIXED_VARIABLES = (
    ("HOME", HOME),
    ("LANG", "C.UTF-8"),
    ("LC_ALL", "C.UTF-8"),
    ("TZ", "UTC"),
    ("PYTHONHASHSEED", "0"),
)

STARTED = b"sandbox started\n"
"""Printed before the process starts. Without it, a failure is the sandbox's own."""

BUILD_LIMITS = Limits(memory=16 * 2**30, seconds=2 * 3600, processes=4096, output_bytes=16 * 2**30)

_ULIMIT_BLOCK = 512


def fixed_variables(toolchain_programs: Iterable[str]) -> dict[str, str]:
    own = [folder for folder in toolchain_programs if folder not in SYSTEM_PROGRAMS]
    folders = dict.fromkeys([*OWN_PROGRAMS, *own, *SYSTEM_PROGRAMS])
    return {"PATH": ":".join(folders), **dict(FIXED_VARIABLES)}


def shell_preamble(limits: Limits) -> str:
    blocks = -(-limits.output_bytes // _ULIMIT_BLOCK)
    return f"umask 022; ulimit -c 0; ulimit -f {blocks} 2>/dev/null"


def ending_of(status: int) -> Ending:
    """For a process that ended by itself; the kernel stops one whose file outgrows the limit."""
    return Ending.TOO_MUCH_OUTPUT if status == 128 + signal.SIGXFSZ else Ending.EXITED


def check(process: Process) -> None:
    """A spec can supply these, and a NUL would smuggle an option into bubblewrap's arguments."""
    if not process.argv or any("\0" in word for word in process.argv):
        raise InputError(f"The command for {process.description} is empty or holds a NUL.")
    check_variables(process.variables)
    for place, _ in process.mounts:
        if "\0" in place or place == "/" or place != posixpath.normpath("/" + place.lstrip("/")):
            raise InputError(f"Can't mount a tree at {place!r}.", "Give a plain, absolute path.")


def check_variables(variables: Iterable[tuple[str, str]]) -> None:
    for name, value in variables:
        if not (name.isascii() and name.isidentifier()) or "\0" in value:
            raise InputError(
                f"Can't set the variable {name!r} in a sandbox.",
                "Use letters, digits and underscores in its name, and no NUL in its value.",
            )
