"""Locks small projects in a real sandbox, with a package index of the tests' own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import dedent

import pytest

from stress_stack.backends.build_tool import Lock, LockContext, LockRequest
from stress_stack.backends.python.build import PythonPackaging
from stress_stack.domain.files import Layout
from stress_stack.sandbox.open_sandbox import open_sandbox
from stress_stack.sandbox.process import PROJECT, Limits, Process, Recipe, Result
from stress_stack.sandbox.protocol import SandboxSettings
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from support.package_index import PackageIndex, package_index
from support.sandboxes import require

BUILD_TOOL = PythonPackaging()


class Locker:
    def __init__(self, folder: Path, settings: SandboxSettings, image: str | None = None) -> None:
        self.objects = Objects(folder / "objects")
        self._results: dict[Process, Result] = {}
        request = BUILD_TOOL.toolchain(None, None)
        request = replace(request, image=image or request.image)
        self.sandbox, self.toolchain = open_sandbox(
            settings, self.objects, folder / "work", request
        )

    def _run_once(self, process: Process) -> Result:
        """Most locks ask Python the same question, and resolve the same build tools.

        A test that must see the same process run twice opens a second locker.
        """
        if process in self._results:
            return self._results[process]

        result = self.sandbox.run(process)
        if result.ok and "failure" not in Tree(self.objects, result.outputs):
            self._results[process] = result
        return result

    def tree(self, files: dict[str, str]) -> Tree:
        return Tree.of(self.objects, {path: dedent(text).encode() for path, text in files.items()})

    def lock(self, files: dict[str, str], version: str = "", **request: object) -> "Locked":
        tree = self.tree(files)
        layout = BUILD_TOOL.layout(tree)
        context = LockContext(self.objects, self.toolchain, Limits(), self._run_once)
        project = BUILD_TOOL.detect(tree, layout)
        lock = BUILD_TOOL.lock(context, tree, layout, project, LockRequest(version, **request))
        return Locked(self, tree, layout, lock)


@dataclass(frozen=True)
class Locked:
    locker: Locker
    tree: Tree
    layout: Layout
    lock: Lock

    @property
    def recipe(self) -> Tree:
        return Tree(self.locker.objects, self.lock.recipe)

    @property
    def layer(self) -> Tree:
        return Tree(self.locker.objects, self.lock.project_layer)

    @property
    def versions(self) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(\S+)==(\S+)", self.recipe["requirements.lock"].decode()))

    @property
    def notes(self) -> str:
        return "\n".join(self.lock.notes)

    def sh(self, script: str, files: dict[str, str] | None = None) -> str:
        """What it prints, on the locked tree or on another."""
        locker = self.locker
        tree = self.tree if files is None else locker.tree(files)
        layer = BUILD_TOOL.fit_layer(self.layer, BUILD_TOOL.layout(tree))
        process = Process(
            "a test",
            ("sh", "-c", script),
            Recipe(locker.toolchain, self.lock.recipe),
            tree.edit(layer.folder("tree").entries).digest,
            mounts=((PROJECT, layer.digest),),
        )
        return locker.objects.get(locker.sandbox.run(process).log).decode().strip()


@pytest.fixture(scope="session")
def index() -> Iterator[PackageIndex]:
    with package_index(password="hunter2-secret") as running:
        yield running


@pytest.fixture(scope="session")
def open_locker(tmp_path_factory, index):
    def opened(backend: str = "bubblewrap", image: str | None = None) -> Locker:
        variables = (("PIP_EXTRA_INDEX_URL", index.url), ("UV_HTTP_RETRIES", "0"))
        settings = SandboxSettings(backend=backend, install_variables=variables)
        return Locker(tmp_path_factory.mktemp("locker"), settings, image)

    return opened


@pytest.fixture(scope="session")
def locker(open_locker) -> Locker:
    require("bwrap")
    return open_locker()
