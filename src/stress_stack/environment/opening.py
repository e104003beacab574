"""Resolving a spec against its commit and this machine."""

from collections.abc import Collection

from stress_stack.environment.base_images import toolchain_request
from stress_stack.environment.job import Job
from stress_stack.environment.models import Models
from stress_stack.environment.private_index import index_of
from stress_stack.environment.pulls.source import pull_source
from stress_stack.environment.sandboxes import sandbox_for
from stress_stack.environment.target import Target, open_target
from stress_stack.sandbox.protocol import Sandbox
from stress_stack.spec.loading import LoadedSpec
from stress_stack.spec.places import output_of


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
        Models(loaded, target.store.results),
    )
    return target, job, sandbox
