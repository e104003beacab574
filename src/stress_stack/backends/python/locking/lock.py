"""Build the project, pin what its tests need, and make its layer."""

from dataclasses import replace

from stress_stack.backends.build_tool import Lock, LockContext, LockRequest, Project
from stress_stack.backends.python.facts import Kind
from stress_stack.backends.python.locking.bench import Bench
from stress_stack.backends.python.locking.layer import own_modules, project_layer
from stress_stack.backends.python.locking.recipes import SystemNeeds, shipped_recipe
from stress_stack.backends.python.locking.resolver import resolve
from stress_stack.backends.python.locking.selection import read_extra, select
from stress_stack.backends.python.locking.wheel import Builder, pretended_version
from stress_stack.domain.files import Layout
from stress_stack.store.trees import Tree


def lock(
    workshop: LockContext, tree: Tree, layout: Layout, project: Project, request: LockRequest
) -> Lock:
    read_extra(request)
    system = SystemNeeds(request.system_packages, tuple(project.values(Kind.SYSTEM_PACKAGE)))
    bench = Bench(workshop, system)
    version = pretended_version(request.version)
    build = Builder(bench, tree, layout, project, version).build()
    demands, left_out = select(bench, project, build.wheel, request)
    resolution = resolve(bench, demands, "dependencies")
    modules = own_modules(tree, layout)
    if build.wheel:
        shipped = {path.removesuffix(".py") for path in build.wheel.files}
        modules = {name for name in modules if {name, f"{name}/__init__"} & shipped}
    system = replace(system, compilers=resolution.needs_compilers)
    pins = {f"build/{path}": text for path, text in build.locks.items()}
    problems = [f"{problem}." for problem in project.values(Kind.PROBLEM)]
    return Lock(
        recipe=bench.tree(shipped_recipe(resolution.locks, system, modules)).digest,
        project_layer=project_layer(build.wheel, tree, layout, version).edit(pins).digest,
        toolchain_version=bench.markers["python_full_version"],
        packages=len(resolution.versions),
        notes=(*problems, *build.notes, *left_out, *resolution.notes),
    )
