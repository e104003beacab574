"""What the stages are planned from: a spec, resolved against one commit and this machine."""

from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.backends.assertion_helpers import with_assertion_helpers
from stress_stack.backends.build_tool import BuildTool, Project
from stress_stack.backends.generated_code import generated_files
from stress_stack.backends.language import Language
from stress_stack.domain.files import Files, Layout, Role, is_under
from stress_stack.environment.models import Models
from stress_stack.environment.pulls.source import PullSource
from stress_stack.sandbox.process import Limits, Toolchain
from stress_stack.spec.model import Spec
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree


@dataclass(frozen=True)
class Base:
    """The commit at `target.ref`."""

    repository: str
    """Its public URL, or else its folder's name."""
    commit: str
    date: str
    version: str
    """By the nearest tag; "" if there is none."""


@dataclass(frozen=True)
class LayoutChoices:
    """What the spec says of where things are, which holds for every commit."""

    project: str | None = None
    test_paths: tuple[str, ...] = ()

    def layout(self, build_tool: BuildTool, tree: Files) -> Layout:
        found = self._with_test_paths(build_tool.layout(tree, self.project), tree)
        return with_assertion_helpers(tree, replace(found, generated=generated_files(tree, found)))

    def _with_test_paths(self, found: Layout, tree: Files) -> Layout:
        if not self.test_paths:
            return found
        # A path that holds the project's code too, such as ".", must not be restored as tests.
        only_tests = tuple(
            path
            for path in self.test_paths
            if path not in ("", found.root)
            and not any(is_under(p, (path,)) and found.role(p) is Role.SOURCE for p in tree)
        )
        folders = tuple(dict.fromkeys(found.test_folders + only_tests))
        return replace(found, suite_paths=self.test_paths, test_folders=folders)


@dataclass(frozen=True)
class Job:
    spec: Spec
    base: Base
    shallow: bool
    tree: Tree
    language: Language
    choices: LayoutChoices
    layout: Layout
    project: Project
    toolchain: Toolchain
    workspace: Path
    output: Path
    goals: tuple[str, ...]
    """The stages that were asked for by name; none for a whole run."""
    pulls: PullSource
    package_index: str | None
    models: Models

    @property
    def objects(self) -> Objects:
        return self.tree.objects

    @property
    def limits(self) -> Limits:
        return limits_of(self.spec)


def limits_of(spec: Spec) -> Limits:
    return Limits(spec.sandbox.memory, spec.sandbox.timeout, spec.sandbox.processes)
