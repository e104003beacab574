"""A small project's locked environment, in which its test runner is run on edits of it."""

from dataclasses import replace

from stress_stack.backends.build_tool import LockContext, LockRequest
from stress_stack.domain.files import Role
from stress_stack.environment.run_tests import (
    TestEnvironment,
    read_run,
    verifier_process,
    with_build_cache,
)
from stress_stack.sandbox.open_sandbox import open_sandbox
from stress_stack.sandbox.process import PROJECT, Limits, Process, Recipe
from stress_stack.sandbox.protocol import SandboxSettings
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from support.sandboxes import require
from support.scenario import code


def encoded(files):
    return {
        path: code(text).encode() if isinstance(text, str) else text for path, text in files.items()
    }


def solver_sh(sandbox, environment, tree, script):
    """What a script prints in a solver's environment."""
    mounts = ((PROJECT, environment.project_layer),)
    process = Process("look", ("sh", "-c", script), environment.recipe, tree.digest, mounts)
    return tree.objects.get(sandbox.run(process).log).decode(errors="replace")


class LockedProject:
    def __init__(self, language, programs, store, files):
        """`programs` are those that the language's toolchain must have on this machine."""
        require("bwrap", *programs)
        build_tool, limits = language.build_tool, Limits()
        self.objects = objects = Objects(store / "objects")
        self.tree = Tree.of(objects, encoded(files))
        self.layout = layout = build_tool.layout(self.tree)
        project = build_tool.detect(self.tree, layout)
        self.sandbox, toolchain = open_sandbox(
            SandboxSettings("bubblewrap"),
            objects,
            store / "work",
            build_tool.toolchain(project, None),
        )
        context = LockContext(objects, toolchain, limits, self.sandbox.run)
        self.lock = build_tool.lock(context, self.tree, layout, project, LockRequest(""))
        self.recipe = Tree(objects, self.lock.recipe)
        self.environment = TestEnvironment(
            language.name,
            Recipe(toolchain, self.lock.recipe),
            self.lock.project_layer,
            Tree.of(objects, language.runner.files()).digest,
            layout,
            limits,
            tuple(project.values("test_option")),
        )
        self.build_cache = None
        self.compiled = 0
        """How many entries the last run added to the cache."""

    def run(self, edits=None, files=None, **fields):
        """Warm from all the runs before it."""
        environment, tree = self.environment, self.tree.edit(encoded(edits or {}))
        request = replace(environment.whole_suite(tree), **fields)
        verifier = environment.verifier(self.objects, request, files).digest
        process = verifier_process(
            environment.recipe, environment.project_layer, verifier, tree.digest, environment.limits
        )
        result = self.sandbox.run(with_build_cache(process, self.build_cache))
        self.compiled = len(Tree(self.objects, result.outputs).folder("cache").entries)
        self.log = self.objects.get(result.log).decode(errors="replace")
        print(self.log)
        run = read_run(self.objects, result, self.build_cache)
        self.build_cache, self.accepted = run.build_cache or self.build_cache, run.accepted
        return run.load(self.objects)

    def sh(self, script, edits):
        return solver_sh(self.sandbox, self.environment, self.tree.edit(encoded(edits)), script)

    def grade(self, edits, required, **fields):
        """As a verifier does, with this project's own tests and settings."""
        layout, entries = self.layout, self.tree.entries
        restored = {p: e for p, e in entries.items() if layout.role(p) in (Role.TEST, Role.RUNNER)}
        return self.run(
            edits,
            Tree.of(self.objects, restored).digest,
            tests=tuple(required),
            required=tuple(required),
            allowed_alterations=(),
            restore=layout.restore(),
            **fields,
        )
