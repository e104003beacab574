"""A job: a spec, resolved against one commit and this machine. The stages are planned from it."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.language import Language
from stress_stack.domain.files import Layout
from stress_stack.environment.detection import LayoutChoices
from stress_stack.environment.model_access import ModelAccess
from stress_stack.environment.private_package_index import index_of
from stress_stack.environment.pull_requests.source import PullSource, pull_source
from stress_stack.environment.sandboxes import sandbox_for, toolchain_request
from stress_stack.environment.target import BaseCommit, Target, open_target
from stress_stack.sandbox.process import Limits, Toolchain
from stress_stack.sandbox.protocol import Sandbox
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.targets import output_of
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree


@dataclass(frozen=True)
class Job:
    spec: Spec
    base: BaseCommit
    shallow: bool
    releases: tuple[tuple[str, str], ...]
    """The name and commit of each version's tag."""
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
    models: ModelAccess

    @property
    def objects(self) -> Objects:
        return self.tree.objects

    @property
    def limits(self) -> Limits:
        return limits_of(self.spec)


def open_job(loaded: LoadedSpec, goals: Collection[str] = ()) -> tuple[Target, Job, Sandbox]:
    spec = loaded.spec
    output = output_of(loaded)
    target = open_target(loaded)
    request = toolchain_request(target.language.build_tool, target.project, spec)
    root = target.repository.root
    sandbox, toolchain = sandbox_for(loaded, target.store, request, str(root), (root, output))
    job = Job(
        spec,
        target.base,
        target.repository.is_shallow(),
        target.repository.releases(target.base.commit),
        target.tree,
        target.language,
        target.choices,
        target.layout,
        target.project,
        toolchain,
        target.workspace,
        output,
        tuple(goals),
        pull_source(loaded, target.base.repository, target.repository, target.store),
        index_of(loaded),
        ModelAccess(loaded, target.store.results),
    )
    return target, job, sandbox


def limits_of(spec: Spec) -> Limits:
    return Limits(spec.sandbox.memory, spec.sandbox.timeout, spec.sandbox.processes)
