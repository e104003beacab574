"""What the speed benchmarks share: a timed command, and the unit that it is measured in."""

import compileall
import json
import os
import re
import stat
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import stress_stack
from stress_stack.engine.planner import Finished
from stress_stack.environment.plan import DEPS
from stress_stack.pipeline.compiler import compile_spec
from stress_stack.pipeline.invocation import Invocation
from stress_stack.sandbox.process import PROJECT, Process

# The first run compiles bytecode. A slow suite is steady enough to be timed once.
_PLAIN_RUNS = """
import os, shutil, subprocess, sys, time
if os.path.isdir("/opt/project/tree"):
    shutil.copytree("/opt/project/tree", ".", dirs_exist_ok=True)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
command = [sys.executable, "-m", "pytest", "-q", *sys.argv[2:]]
subprocess.run([*command, "--collect-only"], cwd=sys.argv[1] or ".", capture_output=True)
began = time.monotonic()
for _ in range(9):
    start = time.monotonic()
    subprocess.run(command, cwd=sys.argv[1] or ".", capture_output=True)
    print(time.monotonic() - start)
    if time.monotonic() - began > 20:
        break
"""


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_mib: int
    """Of our own process, without the sandboxes."""
    status: int
    printed: str

    @property
    def result(self) -> dict:
        return json.loads(self.printed or "{}")


def timed(folder: Path, *arguments: str, trace: Path | None = None) -> Timed:
    """With our own bytecode compiled, as an installed copy has it."""
    _compile_ourselves()
    program = (Path(__file__).with_name("traced.py"), trace) if trace else ("-m", "stress_stack")
    with tempfile.TemporaryFile("w+") as printed:
        start, peak = time.monotonic(), 0
        command = [sys.executable, *program, *arguments]
        child = subprocess.Popen(command, cwd=folder, stdout=printed)
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.005 if time.monotonic() - start < 3 else 0.2)
        seconds = time.monotonic() - start
        printed.seek(0)
        return Timed(seconds, peak // 1024, child.returncode, printed.read())


@cache
def _compile_ourselves() -> None:
    compileall.compile_dir(Path(stress_stack.__file__).parent, quiet=1)


def unit(clone: Path, backend: str) -> float:
    """The median of plain pytest runs in the clone's environment, timed from inside the sandbox."""
    spec = Invocation(str(clone), settings={"sandbox.backend": backend}).load()
    compilation = compile_spec(spec, [DEPS.id])
    environment = compilation.planner().decide(compilation.nodes[-1], Finished()).result.environment
    paths = [f"/testbed/{path}" for path in environment.layout.suite_paths]
    argv = ("python", "-c", _PLAIN_RUNS, environment.layout.root, *environment.options, *paths)
    tree, mounts = compilation.job.tree, ((PROJECT, environment.project_layer),)
    process = Process(
        "plain runs",
        argv,
        environment.recipe,
        tree.digest,
        mounts,
        environment.variables,
        limits=environment.limits,
    )
    return statistics.median(
        map(float, tree.objects.get(compilation.sandbox.run(process).log).split())
    )


def kib_on_disk(*folders: Path, content: bool = False) -> int:
    """Hard links count once. `content` is the files' bytes alone, not the blocks that they take."""
    found = (entry.lstat() for folder in folders for entry in folder.rglob("*"))
    entries = {entry.st_ino: entry for entry in found}.values()
    if content:
        return sum(entry.st_size for entry in entries if stat.S_ISREG(entry.st_mode)) // 1024
    return sum(entry.st_blocks for entry in entries) // 2


def cores() -> int:
    return len(os.sched_getaffinity(0))
