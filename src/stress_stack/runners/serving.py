"""Carries out one request after another, each in a copy of this process."""

from __future__ import annotations

import os
import sys
from typing import Callable

from .processes import shell_status


def main(arguments: list[str]) -> int:
    from .session import main as run

    return serve(os.path.realpath(arguments[0]), run)


def serve(tree: str, run: Callable[[list[str], str], int]) -> int:
    for line in sys.stdin:
        request, out = line.split()
        pid = os.fork()
        if pid == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(os.open(f"{out}/log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644), 1)
                os.dup2(1, 2)
                status = run([tree, out], request)
                sys.stdout.flush()
                os._exit(status)
            finally:
                os._exit(2)
        print(shell_status(os.waitpid(pid, 0)[1]), flush=True)
    return 0
