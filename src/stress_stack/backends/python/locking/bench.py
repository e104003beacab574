"""Running our scripts in the sandbox while a project is locked."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement

from stress_stack.backends.build_tool import LockContext
from stress_stack.backends.python.locking.recipes import (
    PYTHON,
    SystemNeeds,
    script,
    working_recipe,
)
from stress_stack.backends.python.toolchain import OLDEST_MINOR
from stress_stack.domain.errors import BuildError
from stress_stack.domain.files import Files
from stress_stack.sandbox.process import OUTPUTS, Ending, Process, Recipe
from stress_stack.store.trees import Tree

SCRIPTS = "/opt/scripts"


@dataclass(frozen=True)
class Run:
    ok: bool
    ending: Ending
    log: str
    outputs: Tree


@dataclass(frozen=True)
class Bench:
    workshop: LockContext
    system: SystemNeeds

    def tree(self, files: Files) -> Tree:
        return Tree.of(self.workshop.objects, files)

    def run(
        self,
        description: str,
        argv: Sequence[str],
        tree: Tree,
        *,
        locks: Files | None = None,
        compilers: bool = False,
        installs: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        """In an environment with just the packages of `locks`, and our scripts at SCRIPTS."""
        recipe = working_recipe(locks or {}, replace(self.system, compilers=compilers))
        names = ("describe.py", "resolve.py", "build_wheel.py")
        result = self.workshop.run(
            Process(
                description,
                tuple(argv),
                Recipe(self.workshop.toolchain, self.tree(recipe).digest),
                tree.digest,
                mounts=((SCRIPTS, self.tree({name: script(name) for name in names}).digest),),
                variables=tuple(sorted((variables or {}).items())),
                installs=installs,
                limits=self.workshop.limits,
            )
        )
        objects = self.workshop.objects
        log = objects.get(result.log).decode(errors="replace")
        return Run(result.ok, result.ending, log, Tree(objects, result.outputs))

    @cached_property
    def markers(self) -> dict[str, str]:
        """Asked of the sandbox, because a base image may have any Python."""
        argv = (PYTHON, f"{SCRIPTS}/describe.py", f"{OUTPUTS}/markers.json")
        run = self.run("ask Python for its version", argv, self.tree({}))
        markers: dict[str, str] = json.loads(run.outputs["markers.json"]) if run.ok else {}
        if not markers or int(markers["python_version"][2:]) < OLDEST_MINOR:
            raise BuildError(
                f"The toolchain has no working Python 3.{OLDEST_MINOR} or later. {gist(run.log)}",
                "Set stages.deps.toolchain or stages.container.base_image.",
            )
        return markers

    @property
    def minor(self) -> int:
        return int(self.markers["python_version"][2:])

    def applies(self, requirement: Requirement, extra: str = "") -> bool:
        # No lock should depend on the kernel of the machine that made it.
        values = {"platform_release": "0", "platform_version": "0", **self.markers, "extra": extra}
        try:
            return requirement.marker is None or requirement.marker.evaluate(values)
        except (ValueError, KeyError):
            return False


def gist(log: str) -> str:
    """The line of a log that most likely says what went wrong."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if re.match(r"(?i)\S*(error|exception)\b", line)]
    return (errors or lines or [""])[-1][:300]
