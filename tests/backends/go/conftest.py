"""A Go project locked and tested in a real sandbox, without the stages around it."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from stress_stack.backends.build_tool import LockContext, LockRequest
from stress_stack.backends.go import LANGUAGE as GO
from stress_stack.backends.go.runner.toolchain import find_goroot
from stress_stack.domain.files import Role
from stress_stack.environment.run_tests import TestEnvironment, read_run, verifier_process
from stress_stack.sandbox.open_sandbox import open_sandbox
from stress_stack.sandbox.process import Limits, Recipe
from stress_stack.sandbox.protocol import SandboxSettings
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from support.conformance import encoded
from support.locked_project import solver_sh
from support.sandboxes import require


class LockedProject:
    def __init__(self, store, files, extra=(), **install_variables):
        require("bwrap", "go")
        build_tool, limits = GO.build_tool, Limits()
        self.objects = objects = Objects(store / "objects")
        self.tree = Tree.of(objects, encoded(files))
        layout = build_tool.layout(self.tree)
        project = build_tool.detect(self.tree, layout)
        settings = SandboxSettings("bubblewrap", install_variables=tuple(install_variables.items()))
        request = build_tool.toolchain(project, None)
        self.sandbox, toolchain = open_sandbox(settings, objects, store / "work", request)
        context = LockContext(objects, toolchain, limits, self.sandbox.run)
        self.lock = build_tool.lock(context, self.tree, layout, project, LockRequest("", extra))
        self.recipe = Tree(objects, self.lock.recipe)
        self.environment = TestEnvironment(
            "go",
            Recipe(toolchain, self.lock.recipe),
            self.lock.project_layer,
            Tree.of(objects, GO.runner.files()).digest,
            layout,
            limits,
            tuple(project.values("test_option")),
        )

    def run(self, edits=None, **fields):
        return self._run(self.tree.edit(encoded(edits or {})), None, fields).load(self.objects)

    alterations = ()
    """Those that its reference solution would record."""

    def grade(self, edits, *required):
        """With the tests and the runner's files put back, as a task's verifier does."""
        layout = self.environment.layout
        kept = {
            path: entry
            for path, entry in self.tree.entries.items()
            if layout.role(path) in (Role.TEST, Role.RUNNER)
        }
        restore = layout.restore()
        fields = {"tests": required, "required": required, "restore": restore}
        files = Tree.of(self.objects, kept).digest
        return self._run(
            self.tree.edit(encoded(edits)),
            files,
            fields | {"allowed_alterations": self.alterations},
        )

    def sh(self, script, edits=None):
        tree = self.tree.edit(encoded(edits or {}))
        return solver_sh(self.sandbox, self.environment, tree, script)

    def _run(self, tree, files, fields):
        environment = self.environment
        verifier = environment.verifier(
            self.objects, replace(environment.whole_suite(tree), **fields), files
        )
        result = self.sandbox.run(
            verifier_process(
                environment.recipe,
                environment.project_layer,
                verifier.digest,
                tree.digest,
                environment.limits,
            )
        )
        print(self.objects.get(result.log).decode(errors="replace"))
        return read_run(self.objects, result)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    return lambda files, **options: LockedProject(store, files, **options)


@pytest.fixture(scope="module")
def locked_with_changed_go(locked, tmp_path_factory):
    """Like `locked`, with a copy of this machine's Go that stands for a future release.

    `changes` maps a file of the standard library to a text in it and what replaces that.
    """

    def lock(files, changes):
        require("go")
        real, copy = find_goroot(), tmp_path_factory.mktemp("go") / "go"
        unused = {real / "test", real / "api", real / "src/cmd"}

        def ignore(folder, names):
            return [n for n in names if n == "testdata" or Path(folder, n) in unused]

        shutil.copytree(real, copy, ignore=ignore, copy_function=_link_or_copy)
        for name, (old, new) in changes.items():
            file = copy / "src" / name
            text = file.read_text(encoding="utf-8")
            assert old in text
            file.unlink()  # It may be a hard link to the real one.
            file.write_text(text.replace(old, new), encoding="utf-8")
        # A toolchain is known by its version and its size, so the copy needs a version of its own.
        version = (copy / "VERSION").read_text().partition("\n")[0]
        (copy / "VERSION").unlink()
        (copy / "VERSION").write_text(f"{version} {copy.parent.name}\n")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", str(copy / "bin"), prepend=os.pathsep)
            return locked(files)

    return lock


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
