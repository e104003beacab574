"""Running a trusted shell command in the checkout."""

import re
import shutil
import signal
import subprocess
import time
from functools import cache
from pathlib import Path

from stress_stack.agents.harnesses.catalogue import host_variables
from stress_stack.agents.processes import Finished, HostCommand, run_on_host
from stress_stack.agents.redaction import Redactor
from stress_stack.sandbox.process import Ending
from stress_stack.store.atomic import write_atomically
from stress_stack.workflow.gate.verdict import Ran
from stress_stack.workflow.gate.virtualenv import with_virtualenv

_TAIL_LINES = 30
_TAIL_BYTES = 4000
_PLAIN = ("sh",)
_BROKEN_PIPE = 128 + signal.SIGPIPE
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
# In `! a | b` and `a | grep -q b` the last command is the check, and the first may well fail.
_LAST_DECIDES = re.compile(
    r"(?m)(^|[;&|({]|\b(if|then|do))\s*!\s|(?<!\|)\|\s*([ef]?grep(?!\s+-\w*v)|rg|diff|cmp)\s"
)


def run_script(
    script: str,
    folder: Path,
    seconds: int,
    redactor: Redactor,
    stdin: bytes = b"",
    **variables: str,
) -> Finished:
    """It fails where any of its lines does, or any command of a pipeline: `pytest | tee log`."""
    # Bytecode would change a tree that does not ignore it.
    own = {"PWD": str(folder), "PYTHONDONTWRITEBYTECODE": "1", **variables}
    given = with_virtualenv(host_variables(), folder) | own

    def run(shell: tuple[str, ...]) -> Finished:
        command = HostCommand((*shell, "-ec", script), folder, given, seconds, stdin)
        return run_on_host(command, redactor)

    if not _PIPE.search(script) or _LAST_DECIDES.search(script):
        return run(_PLAIN)
    done = run(_with_pipefail())
    # In `yes | a`, the first is ended only because the second has read enough.
    return run(_PLAIN) if done.status == _BROKEN_PIPE else done


@cache
def _with_pipefail() -> tuple[str, ...]:
    """Older versions of dash lack the option."""
    for shell in (("sh",), ("bash", "--posix", "-O", "xpg_echo"), ("busybox", "sh")):
        asked = (*shell, "-o", "pipefail")
        if shutil.which(shell[0]):
            tried = subprocess.run((*asked, "-c", ":"), capture_output=True, check=False)
            if not tried.returncode:
                return asked
    return _PLAIN


def run_shell(command: str, folder: Path, seconds: int, log: Path | None = None) -> Ran:
    if not folder.is_dir():
        return Ran(command, f"its folder, {folder}, is gone", 0, "")
    started = time.monotonic()
    done = run_script(f"exec 2>&1; {command}", folder, seconds, Redactor.of_user())
    output = done.stdout + done.stderr
    if done.ending is Ending.TIMED_OUT:
        problem = f"did not end within {seconds} s"
    elif done.ending is not Ending.EXITED:
        problem = "printed too much"
    else:
        problem = f"exited with {done.status}" if done.status else ""
    if log:
        write_atomically(log, output)
    lines = output[-_TAIL_BYTES:].decode(errors="replace").strip().splitlines()
    took = round(time.monotonic() - started, 2)
    return Ran(command, problem, took, "\n".join(lines[-_TAIL_LINES:]), str(log or ""))
