"""Running a trusted shell command in a checkout, with the project's own virtual environment."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from stress_stack.agents.harnesses.lookup import host_variables, redactor_for
from stress_stack.agents.models.endpoint import key_variables
from stress_stack.agents.processes import HostCommand, HostResult, run_on_host
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import Ending
from stress_stack.spec.loader import checkout_root
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.atomic import write_atomically
from stress_stack.store.untrusted_paths import committed_as
from stress_stack.store.worktrees import main_checkout

_TAIL_LINES = 30
_TAIL_BYTES = 4000
_PLAIN = ("sh",)
_BROKEN_PIPE = 128 + signal.SIGPIPE
# `yes` only ever ends by a closed pipe, which `pipefail` would count as a failure.
_FORGIVE_YES = f'yes() {{ command yes "$@" || [ $? -eq {_BROKEN_PIPE} ]; }}; '
# One pipeline that ends in `head`. If `head` closes it, no command is left to run.
_ENDS_IN_HEAD = re.compile(
    r"""(?: '[^']*' | "(?:[^"\\]|\\.)*" | \\. | (?!&&|\|\|)[^;\n'"\\] )*
        \|\s*head(?:[ \t]+[-=\w]+)*\s*""",
    re.VERBOSE,
)
_BROKEN_PIPE_HINT = (
    b"\nstress-stack: a command of a pipeline was ended because the next one stopped reading. "
    b"Read to the end (`sed -n 1p` in place of `head -1`), or write `{ COMMAND || true; } | ...`.\n"
)
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
# In `! a | b` and `a | grep -q b` the last command is the check, and the first may well fail.
_LAST_DECIDES = re.compile(
    r"(?m)(^|[;&|({]|\b(if|then|do))\s*!\s|(?<!\|)\|\s*([ef]?grep(?!\s+-\w*v)|rg|diff|cmp)\s"
)

_USUAL_NAMES = (".venv", "venv")


@dataclass(frozen=True)
class CommandRun:
    """A shell command's run."""

    command: str
    problem: str
    """Empty if it succeeded."""
    seconds: float
    tail: str
    log: str = ""
    """The file that holds the command's whole output."""


def run_script(
    script: str,
    folder: Path,
    seconds: int,
    spec: Spec,
    stdin: bytes = b"",
    *,
    variables: Mapping[str, str] | None = None,
    merge_output: bool = False,
) -> HostResult:
    """Runs `script` exactly once, since it may have effects that must not be repeated.

    It fails if any line does, or any command of a pipeline, such as `pytest` in `pytest | tee log`.
    With `merge_output`, stderr goes to stdout.
    """
    # Bytecode files would count as a change in a repository that does not ignore them.
    own = {"PWD": str(folder), "PYTHONDONTWRITEBYTECODE": "1", **(variables or {})}
    given = _with_virtualenv(host_variables(hidden=key_variables(spec)), folder) | own
    uses_pipefail = _PIPE.search(script) and not _LAST_DECIDES.search(script)
    shell, prelude = (_with_pipefail(), _FORGIVE_YES) if uses_pipefail else (_PLAIN, "")
    prelude += "exec 2>&1; " if merge_output else ""
    command = HostCommand((*shell, "-ec", prelude + script), folder, given, seconds, stdin)
    done = run_on_host(command, redactor_for(spec))
    if done.status != _BROKEN_PIPE or not uses_pipefail:
        return done
    if _ENDS_IN_HEAD.fullmatch(script):
        return replace(done, status=0)
    return replace(done, stderr=done.stderr + _BROKEN_PIPE_HINT)


def run_shell(
    command: str, folder: Path, seconds: int, spec: Spec, log: Path | None = None
) -> CommandRun:
    if not folder.is_dir():
        return CommandRun(command, f"its folder, {folder}, is gone", 0, "")
    started = time.monotonic()
    done = run_script(command, folder, seconds, spec, merge_output=True)
    output = done.stdout + done.stderr
    if done.ending is Ending.TIMED_OUT:
        problem = f"did not end within {seconds} s"
    elif done.ending is not Ending.EXITED:
        problem = "printed too much"
    else:
        problem = f"exited with {done.status}" if done.status else ""
    if log:
        write_atomically(log, output)
    lines = decode(output[-_TAIL_BYTES:]).strip().splitlines()
    took = round(time.monotonic() - started, 2)
    return CommandRun(command, problem, took, "\n".join(lines[-_TAIL_LINES:]), str(log or ""))


def find_virtualenv(folder: Path, root: Path) -> Path | None:
    """The nearest virtual environment, from `folder` up to the checkout's `root`."""
    for place in (folder, *folder.parents):
        if not place.is_relative_to(root):
            break
        # A tool's environment under another name, such as docs-env, is not the project's.
        named = (place / name for name in ("env", ".env", "ENV"))
        others = [each for each in named if os.path.isfile(each / "pyvenv.cfg")]  # noqa: PTH113
        for found in (*(place / name for name in _USUAL_NAMES), *others):
            # A committed environment could substitute any program for a verify command.
            if os.access(found / "bin/python", os.X_OK) and not committed_as(found):
                return found
    return None


def _with_virtualenv(variables: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Activates the project's virtual environment.

    A worktree without one uses the main checkout's.
    """
    given, folder = dict(variables), folder.resolve()
    if not (root := checkout_root(folder)):
        return given
    main = main_checkout(root) if (root / ".git").is_file() else None
    chosen = _activated(given)
    if not chosen:
        chosen = find_virtualenv(folder, root)
        if main and not chosen:
            chosen = find_virtualenv(main / folder.relative_to(root), main)
        if chosen:
            given["PATH"] = f"{chosen / 'bin'}{os.pathsep}{given.get('PATH', os.defpath)}"
            given.pop("VIRTUAL_ENV", None)  # Poetry and PDM would take it over the project's.
    if main:
        # An editable install points at the main checkout, but it is the worktree's code that must
        # run.
        installed = _editable_folders(chosen or Path(sys.prefix))
        own = [root / each.relative_to(main) for each in installed if each.is_relative_to(main)]
        if paths := [str(each) for each in dict.fromkeys(own) if each.is_dir()]:
            given["PYTHONPATH"] = os.pathsep.join(filter(None, (*paths, given.get("PYTHONPATH"))))
    return given


@cache
def _with_pipefail() -> tuple[str, ...]:
    """The command for a shell with `pipefail`, which older versions of dash lack."""
    for shell in (("sh",), ("bash", "--posix", "-O", "xpg_echo"), ("busybox", "sh")):
        asked = (*shell, "-o", "pipefail")
        if shutil.which(shell[0]):
            tried = subprocess.run((*asked, "-c", ":"), capture_output=True, check=False)
            if not tried.returncode:
                return asked
    return _PLAIN


def _activated(variables: Mapping[str, str]) -> Path | None:
    """The environment that the user activated, if any.

    stress-stack's own does not count, as it may be active only so that we can be started.
    """
    is_named = variables.get("CONDA_DEFAULT_ENV", "base") != "base"
    active = variables.get("VIRTUAL_ENV") or (is_named and variables.get("CONDA_PREFIX"))
    return Path(active) if active and Path(active).resolve() != Path(sys.prefix).resolve() else None


def _editable_folders(virtualenv: Path) -> Iterator[Path]:
    for packages in sorted(virtualenv.glob("lib/python*/site-packages")):
        for file in sorted(packages.glob("*.pth")):
            with suppress(OSError):
                lines = os.fsdecode(file.read_bytes()).splitlines()
                yield from (Path(line).resolve() for line in lines if line.startswith("/"))
        # A project that is installed through an import hook has no path in any of those.
        for file in sorted(packages.glob("*.dist-info/direct_url.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                origin = json.loads(file.read_bytes())
                if origin["dir_info"]["editable"]:
                    project = Path(unquote(urlsplit(origin["url"]).path)).resolve()
                    yield project / "src" if any(project.glob("src/**/*.py")) else project
