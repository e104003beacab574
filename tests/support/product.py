"""Running the real command line."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stress_stack.engine.code_digest import code_digest


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@cache
def shared_folder():
    """Where test processes share what is costly.

    A change to the code that `run` imports gives a new one. Step keys cover the back ends.
    """
    digest = code_digest("stress_stack.cli.commands.run")
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = home / "stress-stack-tests" / f"product-{digest[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cli(*arguments, cwd, status=0, store="shared", env=None, stdin=None):
    """`store` is a folder, None for the product's own choice, or the one that tests share.

    `status` is what it must exit with; None allows any.
    """
    variables = {**os.environ, "DOCKER_HOST": "unix:///nonexistent/docker.sock", **(env or {})}
    for name in {"STRESS_STACK_STORE", "GITHUB_TOKEN", "GH_TOKEN"} - set(env or ()):
        variables.pop(name, None)
    if store:
        variables["STRESS_STACK_STORE"] = str(
            shared_folder() / "store" if store == "shared" else store
        )
    done = subprocess.run(
        [sys.executable, "-m", "stress_stack", *map(str, arguments)],
        cwd=cwd,
        env=variables,
        input=stdin or "",
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
    return Ran(done.returncode, done.stdout, done.stderr)
