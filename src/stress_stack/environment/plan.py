"""The environment's part of a plan: ingest, deps and container."""

from collections.abc import Sequence
from typing import Any

from stress_stack.domain.prose import counted, listed
from stress_stack.engine.planner import Delivery, Node, Ref
from stress_stack.environment.container import CheckContainer, ContainerResult
from stress_stack.environment.deps import (
    LockedEnvironment,
    ResolveDependencies,
    RunSettings,
    lock_request,
)
from stress_stack.environment.ingest import History, Ingest
from stress_stack.environment.job import Job
from stress_stack.environment.run_logs import evidence_files
from stress_stack.environment.shipped_dockerfiles import DOCKERFILE, ENVIRONMENT_FOLDER
from stress_stack.store.trees import Edit, Tree
from stress_stack.store.values import put_value, readable

INGEST: Ref[History] = Ref("ingest")
DEPS: Ref[LockedEnvironment] = Ref("deps")
CONTAINER: Ref[ContainerResult] = Ref("container")
_BASELINE_FIELDS = ("passed", "failing", "unsteady", "unloadable")


def nodes(job: Job) -> Sequence[Node[Any]]:
    # A whole run builds the image of output/repo/ in its place.
    build_image = CONTAINER.id in job.goals and job.toolchain.backend == "docker"
    return [
        Node(
            INGEST,
            needs=(),
            step=lambda _: _ingest_step(job),
            summary=_history_summary,
            notes=lambda history: _missing_pulls(job, history),
        ),
        Node(
            DEPS,
            needs=(),
            step=lambda _: deps_step(job),
            summary=lambda env: (
                f"{counted(env.packages, 'package')} pinned, "
                f"for {job.language.shown_name} {env.toolchain_version}".rstrip()
                + f" on {job.toolchain.backend}"
            ),
            notes=lambda env: env.notes,
            delivery=Delivery(
                job.workspace / "deps", lambda env: Tree(job.objects, env.environment.recipe.files)
            ),
        ),
        Node(
            CONTAINER,
            needs=(DEPS,),
            step=lambda done: CheckContainer(
                done[DEPS].environment,
                job.tree.digest,
                build_image,
                job.spec.stages.container.min_running,
            ),
            summary=_container_summary,
            notes=_set_aside,
            delivery=Delivery(job.workspace / "container", lambda c: _container_files(job, c)),
        ),
    ]


def deps_step(job: Job) -> ResolveDependencies:
    return ResolveDependencies(
        job.tree.digest,
        job.layout,
        job.project,
        job.toolchain,
        Tree.of(job.objects, job.language.runner.files()).digest,
        lock_request(job.spec, job.base.version, job.package_index, job.choices.command),
        RunSettings.of(job.spec),
        job.limits,
        job.language.tool_versions,
        job.base.date,
    )


def _ingest_step(job: Job) -> Ingest:
    records = job.pulls.records()
    digest = None if records is None else put_value(job.objects, records)
    return Ingest(job.base.commit, job.shallow, digest)


def _history_summary(history: History) -> str:
    pulls = f", {counted(history.pull_count, 'pull request')}" if history.pull_count else ""
    return f"{counted(history.count, 'commit')}, {counted(history.merges, 'merge')}{pulls}"


def _missing_pulls(job: Job, history: History) -> tuple[str, ...]:
    notes = job.pulls.github.notes(job.base.commit) if job.pulls.github else ()
    if job.pulls.from_file and not history.pull_count:
        notes += ("No pull request in stages.ingest.pulls_file is one commit of this history.",)
    return notes


def _container_summary(container: ContainerResult) -> str:
    image = "; the image passes twice" if container.image.verified else ""
    others = str(container.baseline.tally.counts).partition(", ")[2]
    passed = counted(container.baseline.passed, "test")
    return f"{passed} passed in every run, {others}{image}"


def _set_aside(container: ContainerResult) -> tuple[str, ...]:
    baseline = container.baseline
    groups = (
        ("they already fail", baseline.failing),
        ("their result varies between runs, dates or time zones", baseline.unsteady),
        ("these files can't be loaded", baseline.unloadable),
    )
    notes = [f"Tests set aside, as {why}: {listed(ids, 10)}" for why, ids in groups if ids]
    if reasons := baseline.tally.reasons:
        title = f"Of the suite, {baseline.tally.counts}. The commonest reasons:"
        notes.append("\n  ".join([title, *map(str, reasons)]))
    return (*notes, *baseline.tally.notes)


def _container_files(job: Job, container: ContainerResult) -> Tree:
    context = Tree(job.objects, container.image.context)
    files: dict[str, Edit] = {
        DOCKERFILE: context[DOCKERFILE],
        ENVIRONMENT_FOLDER: context.folder(ENVIRONMENT_FOLDER),
        "baseline.json": readable(
            {
                "format_version": 1,
                "backend": job.toolchain.backend,
                "image_verified": container.image.verified,
                **{name: getattr(container.baseline, name) for name in _BASELINE_FIELDS},
                "tests": container.baseline.tally.counts,
                "reasons": container.baseline.tally.reasons,
            }
        ),
    }
    for name, run in zip(("first", "second", "elsewhere"), container.baseline.runs, strict=True):
        files |= evidence_files(job.objects, name, run)
    return Tree.of(job.objects, files)
