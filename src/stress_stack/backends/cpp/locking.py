"""Pins what CMake fetches, and records the packages that it finds.

The project is configured with no network. What it declares is then fetched by our own script.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from posixpath import join

from stress_stack.backends.build_tool import Lock, LockContext, LockRequest, Project
from stress_stack.backends.cpp.facts import MANIFEST, Kind
from stress_stack.backends.cpp.libraries import StandIn, stand_in
from stress_stack.backends.cpp.recipes import Needs, recipe_files
from stress_stack.backends.cpp.runner.invocation import cmake_command
from stress_stack.backends.cpp.sources import FETCH, Source, declared_sources
from stress_stack.backends.cpp.toolchain import newer_cmake
from stress_stack.domain.errors import BuildError, DownloadError
from stress_stack.domain.files import Layout
from stress_stack.domain.prose import listed
from stress_stack.sandbox.process import OUTPUTS, TREE, Process, Recipe
from stress_stack.store.trees import Tree

_MOST_ROUNDS = 6
_BUILD = "/tmp/build"
_VERSION = f"gcc -dumpfullversion > {OUTPUTS}/gcc && cmake --version && ninja --version || exit"
_CONFIGURE = f"""\
"$@" --trace-expand --trace-format=json-v1 --trace-redirect=/tmp/trace
grep -ai '"cmd":"fetchcontent_declare"' /tmp/trace > {OUTPUTS}/declared
cd {_BUILD} || exit 0
grep -a '^FIND_PACKAGE_MESSAGE_DETAILS_' CMakeCache.txt > {OUTPUTS}/found
sed -n 's|^\\([^:]*\\)_DIR:PATH=\\(/usr/.*\\)|\\1 \\2|p' CMakeCache.txt |
while read -r name folder; do
    said=$(cat "$folder"/*ersion.cmake | grep -im1 'set *(PACKAGE_VERSION ' | tr -dc '0-9.')
    echo "FIND_PACKAGE_MESSAGE_DETAILS_$name:INTERNAL=[v$said()]" >> {OUTPUTS}/found
done
"""
_FOUND = re.compile(r"^FIND_PACKAGE_MESSAGE_DETAILS_([^:]+):.*\[v([^(\]]*)", re.MULTILINE)


def lock(
    workshop: LockContext, tree: Tree, layout: Layout, project: Project, request: LockRequest
) -> Lock:
    submodules = dict(value.split(" ", 1)[::-1] for value in project.values(Kind.SUBMODULE))
    laid = {join(folder, MANIFEST): StandIn(name).script for folder, name in submodules.items()}
    notes = [f"The installed {name} stands in for {path}." for path, name in submodules.items()]
    needs = Needs(
        tuple(sorted({*request.system_packages, *request.extra})),
        tuple(sorted(project.values(Kind.SYSTEM_PACKAGE))),
        fetches=any(b"fetchcontent" in tree[path].lower() for path in _scripts(tree)),
        cmake=newer_cmake(project),
    )
    for _ in range(_MOST_ROUNDS):
        outputs = _configure(workshop, tree.edit(laid), layout, project, needs)
        declared = reversed(list(declared_sources(outputs.get("declared", b""))))
        # As in CMake, the first declaration of a name counts.
        new = {source.name: source for source in declared if source.name not in needs.fetched}
        if not new:
            break
        for _, source in sorted(new.items()):
            needs = _with_source(workshop, needs, source, notes)
    said = _FOUND.findall(outputs.get("found", b"").decode(errors="replace"))
    found = {name: version or "unknown" for name, version in said}
    if found:
        versions = [f"{name} {version}" for name, version in said if version]
        notes += [f"The build uses the installed {listed(versions, 8)}."] if versions else []
    return Lock(
        Tree.of(workshop.objects, recipe_files(needs, found)).digest,
        Tree.of(workshop.objects, {f"tree/{path}": text for path, text in laid.items()}).digest,
        outputs["gcc"].decode().partition(".")[0],
        len(found) + len(needs.sources),
        tuple(notes),
    )


def _scripts(tree: Tree) -> Iterator[str]:
    return (path for path in tree if path.endswith((MANIFEST, ".cmake")))


def _configure(
    workshop: LockContext, tree: Tree, layout: Layout, project: Project, needs: Needs
) -> Tree:
    """It may fail: the spec's own options, which are not known here, may be what it lacks."""
    options = project.values(Kind.TEST_OPTION)
    argv = cmake_command(join(TREE, layout.root), _BUILD, options)
    has_dependencies = needs.fetches or project.values(Kind.PACKAGE)
    script = f"{_VERSION}\n{_CONFIGURE if has_dependencies else ''}"
    command = ("sh", "-c", script, "sh", *argv)
    process = Process("configure", command, _recipe(workshop, needs), tree.digest)
    result = workshop.run(replace(process, limits=workshop.limits))
    outputs = Tree(workshop.objects, result.outputs)
    if not result.ok or not outputs.get("gcc"):
        said = workshop.objects.get(result.log).decode(errors="replace").strip()[-600:]
        raise BuildError(
            f"CMake could not be run with GCC and Ninja ({result.ending.value}):\n{said}",
            "Name an image that has GCC in stages.container.base_image, or raise sandbox.timeout.",
        )
    return outputs


def _with_source(workshop: LockContext, needs: Needs, source: Source, notes: list[str]) -> Needs:
    script = f"{FETCH}{source.command('/tmp/fetched')} > {shlex.quote(OUTPUTS)}/pin"
    empty = Tree.of(workshop.objects, {}).digest
    process = Process(f"fetch {source.name}", ("sh", "-c", script), _recipe(workshop, needs), empty)
    result = workshop.run(replace(process, installs=True, limits=workshop.limits))
    if result.ok:
        pin = Tree(workshop.objects, result.outputs)["pin"].decode().strip()
        return replace(needs, sources=(*needs.sources, replace(source, pin=pin)))
    if library := stand_in(source.name):
        notes.append(
            f"{source.name} could not be fetched, so the installed {library.package} stands in."
        )
        return replace(needs, stand_ins={**needs.stand_ins, source.name: library})
    said = workshop.objects.get(result.log).decode(errors="replace").strip()[-600:]
    raise DownloadError(
        f"The project's CMake files fetch {source.name}, which could not be had:\n{said}",
        "Check the network; behind a proxy, set sandbox.ca_bundle.",
    )


def _recipe(workshop: LockContext, needs: Needs) -> Recipe:
    return Recipe(workshop.toolchain, Tree.of(workshop.objects, recipe_files(needs, {})).digest)
