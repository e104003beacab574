"""Running the git program."""

import errno
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from stress_stack.domain.errors import InputError, SetupError, StoreError
from stress_stack.domain.text import decode
from stress_stack.store.os_errors import explained

# A hook or an alias that calls us has set these, for a repository that may not be our target.
_REDIRECTIONS = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_PREFIX",
)
_OPTIONS = (
    "--no-optional-locks",
    "--no-replace-objects",
    *("-c", "core.fsmonitor=false"),
    *("-c", "protocol.ext.allow=never"),
)
_FULL = "No space left on device"
WITHOUT_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class GitError(InputError):
    """git refused; `cause` is what it said."""


def start_git(
    folder: Path, arguments: Sequence[str], variables: Mapping[str, str] | None = None
) -> "subprocess.Popen[bytes]":
    dropped = (*_REDIRECTIONS, "OPENROUTER_API_KEY")  # git starts filters and helpers
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    try:
        return subprocess.Popen(
            ["git", "-C", str(folder), *_OPTIONS, *arguments],
            env={**inherited, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except FileNotFoundError:
        raise SetupError("git is not installed.", "Install git 2.32 or later.") from None


def git(
    folder: Path, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None
) -> bytes:
    with start_git(folder, arguments, variables) as process:
        output, complaint = process.communicate(stdin)
    if process.returncode < 0:  # no answer, and so no ground for a verdict
        raise StoreError(
            f"git was ended by signal {-process.returncode}.", "Run the command again."
        )
    if process.returncode and _FULL.encode() in complaint:
        raise explained(OSError(errno.ENOSPC, _FULL, folder))
    if process.returncode:
        lines = decode(complaint).strip().splitlines()
        said = [line.partition(": ")[2] for line in lines if line.startswith(("fatal:", "error:"))]
        raise GitError("; ".join((said or lines)[:3]) or f"git exited with {process.returncode}")
    return output


def git_line(folder: Path, *arguments: str) -> str | None:
    """git's short answer, or None if it has none."""
    try:
        return os.fsdecode(git(folder, *arguments)).rstrip("\n")
    except GitError:
        return None
