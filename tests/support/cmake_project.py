"""A CMake project's locked environment, in which the C and C++ kit is run on edits of it."""

from dataclasses import replace

from stress_stack.domain.files import Role
from stress_stack.environment.testbed import Testbed, read_run, verifying, warmed
from stress_stack.languages.cpp.adapter import CPP
from stress_stack.languages.protocol import LockRequest, Workshop
from stress_stack.sandbox.choice import open_sandbox
from stress_stack.sandbox.process import Limits, Recipe
from stress_stack.sandbox.settings import Settings
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from support.sandboxes import require
from support.trials import code

PROGRAMS = ("gcc", "g++", "cmake", "ctest", "ninja")


def encoded(files):
    return {
        path: code(text).encode() if isinstance(text, str) else text for path, text in files.items()
    }


class CMakeProject:
    def __init__(self, store, files):
        require("bwrap", *PROGRAMS)
        ecosystem, limits = CPP.ecosystem, Limits()
        self.objects = objects = Objects(store / "objects")
        self.tree = Tree.of(objects, encoded(files))
        self.layout = layout = ecosystem.layout(self.tree)
        project = ecosystem.detect(self.tree, layout)
        self.sandbox, toolchain = open_sandbox(
            Settings("bubblewrap"), objects, store / "work", ecosystem.toolchain(project, None)
        )
        workshop = Workshop(objects, toolchain, limits, self.sandbox.run)
        self.lock = ecosystem.lock(workshop, self.tree, layout, project, LockRequest(""))
        self.recipe = Tree(objects, self.lock.recipe)
        self.bed = Testbed(
            "cpp",
            Recipe(toolchain, self.lock.recipe),
            self.lock.project_layer,
            Tree.of(objects, ecosystem.kit()).digest,
            layout,
            limits,
            tuple(project.values("test_option")),
        )
        self.warmth = None
        self.compiled = 0
        """How many entries the last run added to the cache."""

    def run(self, edits=None, files=None, **fields):
        """Warm from all the runs before it."""
        bed, tree = self.bed, self.tree.edit(encoded(edits or {}))
        request = replace(bed.whole_suite(tree), **fields)
        verifier = bed.verifier(self.objects, request, files).digest
        process = verifying(bed.recipe, bed.project_layer, verifier, tree.digest, bed.limits)
        result = self.sandbox.run(warmed(process, self.warmth))
        self.compiled = len(Tree(self.objects, result.outputs).folder("cache").entries)
        self.log = self.objects.get(result.log).decode(errors="replace")
        print(self.log)
        run = read_run(self.objects, result, self.warmth)
        self.warmth, self.accepted = run.warmth or self.warmth, run.accepted
        return run.load(self.objects)

    def grade(self, edits, required, **fields):
        """As a verifier does, with this project's own tests and CMake files."""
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
