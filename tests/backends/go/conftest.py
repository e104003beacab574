"""A Go project locked and tested in a real sandbox, without the stages around it."""

from dataclasses import replace

import pytest

from stress_stack.backends.build_tool import LockContext, LockRequest
from stress_stack.backends.go import LANGUAGE as GO
from stress_stack.domain.files import Role
from stress_stack.environment.test_runs import TestEnvironment, read_run, verifying
from stress_stack.sandbox.choice import open_sandbox
from stress_stack.sandbox.process import Limits, Process, Recipe
from stress_stack.sandbox.settings import Settings
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from support.conformance import encoded
from support.sandboxes import require


class Locked:
    def __init__(self, store, files, extra=(), **install_variables):
        require("bwrap", "go")
        build_tool, limits = GO.build_tool, Limits()
        self.objects = objects = Objects(store / "objects")
        self.tree = Tree.of(objects, encoded(files))
        layout = build_tool.layout(self.tree)
        project = build_tool.detect(self.tree, layout)
        settings = Settings("bubblewrap", install_variables=tuple(install_variables.items()))
        request = build_tool.toolchain(project, None)
        self.sandbox, toolchain = open_sandbox(settings, objects, store / "work", request)
        workshop = LockContext(objects, toolchain, limits, self.sandbox.run)
        self.lock = build_tool.lock(workshop, self.tree, layout, project, LockRequest("", extra))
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
            self.tree.edit(encoded(edits)), files, fields | {"allowed_alterations": ()}
        )

    def sh(self, script, edits=None):
        """What it prints, in a solver's surroundings."""
        tree = self.tree.edit(encoded(edits or {})).digest
        result = self.sandbox.run(
            Process("a test", ("sh", "-c", script), self.environment.recipe, tree)
        )
        return self.objects.get(result.log).decode()

    def _run(self, tree, files, fields):
        environment = self.environment
        verifier = environment.verifier(
            self.objects, replace(environment.whole_suite(tree), **fields), files
        )
        result = self.sandbox.run(
            verifying(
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
    return lambda files, **options: Locked(store, files, **options)
