"""Real sandboxes for tests, around this machine's Python or the test daemon's base image."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any

import pytest

from stress_stack.sandbox.open_sandbox import open_sandbox
from stress_stack.sandbox.process import Process, Recipe, Result, Toolchain
from stress_stack.sandbox.protocol import HostToolchain, Sandbox, SandboxSettings, ToolchainRequest
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Edit, Tree
from support.docker_daemon import IMAGE, Daemon, docker_daemon, lacking

BACKENDS = ("bubblewrap", "docker")


def unavailable(what: str) -> None:
    if os.environ.get("CI"):
        pytest.fail(f"This test needs {what}.")
    pytest.skip(f"needs {what}")


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        unavailable(", ".join(missing))


@contextmanager
def backend_ready(backend: str) -> Iterator[Daemon | None]:
    """For Docker, DOCKER_HOST names a daemon of the tests' own until the block ends."""
    if backend == "bubblewrap":
        require("bwrap")
        yield None
        return
    if missing := lacking():
        unavailable(missing)
    with docker_daemon() as daemon, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", daemon.host)
        yield daemon


def host_python() -> HostToolchain:
    prefix = Path(sys.base_prefix)
    return HostToolchain(sys.version, (prefix,), (), (("python3", Path(sys.executable).resolve()),))


@dataclass(frozen=True)
class Ran:
    result: Result
    log: str
    outputs: Tree


@dataclass(frozen=True)
class Rig:
    """An open sandbox, with a recipe that its runs use."""

    sandbox: Sandbox
    toolchain: Toolchain
    objects: Objects
    work: Path
    install: str = ""
    tools: str = ""

    @classmethod
    def open(
        cls, store: Path, settings: SandboxSettings, host: HostToolchain | None = None
    ) -> "Rig":
        objects = Objects(store / "objects")
        request = ToolchainRequest(IMAGE, lambda: host or host_python())
        sandbox, toolchain = open_sandbox(settings, objects, store / "work", request)
        return cls(sandbox, toolchain, objects, store / "work")

    def installing(self, install: str, tools: str = "") -> "Rig":
        return replace(self, install=install, tools=tools)

    @property
    def recipe(self) -> Recipe:
        scripts = {"install.sh": self.install.encode(), "tools.sh": self.tools.encode()}
        return Recipe(self.toolchain, self.tree(scripts).digest)

    def tree(self, files: Mapping[str, Edit]) -> Tree:
        return Tree.of(self.objects, files)

    def run(
        self, *argv: str, tree: Tree | None = None, cancel: Event | None = None, **fields: Any
    ) -> Ran:
        digest = (self.tree({}) if tree is None else tree).digest
        result = self.sandbox.run(Process("a test", argv, self.recipe, digest, **fields), cancel)
        return self.read(result)

    def sh(self, script: str, **options: Any) -> Ran:
        return self.run("sh", "-c", script, **options)

    def python(self, code: str, **options: Any) -> Ran:
        return self.run("python3", "-c", code, **options)

    def read(self, result: Result) -> Ran:
        log = self.objects.get(result.log).decode(errors="replace")
        return Ran(result, log, Tree(self.objects, result.outputs))


def processes_with(marker: str) -> list[int]:
    """This machine's processes that have `marker` as an argument, those in sandboxes included."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            arguments = path.read_bytes().split(b"\0")
        except OSError:
            continue
        if marker.encode() in arguments:
            found.append(int(path.parent.name))
    return found
