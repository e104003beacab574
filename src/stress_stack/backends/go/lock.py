"""Pin what the tests import, by go.mod and go.sum."""

import re

from pydantic import BaseModel

from stress_stack.backends.build_tool import Lock, LockContext, LockRequest, Project
from stress_stack.backends.go.facts import Kind
from stress_stack.backends.go.recipes import bare_recipe, installer, shipped_recipe
from stress_stack.backends.go.toolchain import OLDEST, release
from stress_stack.backends.recipes import image_tools
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Layout
from stress_stack.domain.prose import listed
from stress_stack.sandbox.log import is_passing_trouble
from stress_stack.sandbox.process import OUTPUTS, TREE, Process, Recipe
from stress_stack.store.trees import Tree

_SCRIPTS = "/opt/scripts"
_RESOLVE = f'cd {_SCRIPTS} && exec python3 -B -m installer.resolve "$@"'
_REQUIREMENT = re.compile(r"\w[\w.~/-]*(@[\w.+<>=-]+)?", re.ASCII)
# An import that no module provides costs only its package; a listed module must be had.
_OF_A_RELEASE = re.compile(r"(verifying )?\S+@v\d")
# What the generated main of each test binary imports, and the hooks.
_ALWAYS = ("testing", "testing/internal/testdeps")
_COMPILERS = ("gcc", "libc6-dev", "pkg-config")


class _Resolution(BaseModel):
    version: str
    modules: list[str]
    packages: list[str]
    cgo: bool
    vendored: bool
    unresolved: dict[str, str]
    """Imports that no module provides, each with what Go said."""


def lock(
    workshop: LockContext, tree: Tree, layout: Layout, project: Project, request: LockRequest
) -> Lock:
    _check(request, project)
    options = project.values(Kind.TEST_OPTION)
    tags = ",".join(o.removeprefix("-tags=") for o in options if o.startswith("-tags="))
    arguments = (layout.root, project.values(Kind.MODULE)[0], tags, *request.extra)
    outputs = _resolve(workshop, tree, arguments)
    found = _Resolution.model_validate_json(outputs["resolution.json"])
    if release(found.version) < OLDEST:
        raise BuildError(
            f"The toolchain is Go {found.version}, which is too old.",
            "Set stages.deps.toolchain or stages.container.base_image.",
        )
    for problem in found.unresolved.values():
        if is_passing_trouble(problem) or _OF_A_RELEASE.match(problem):
            raise _failure(problem)
    system = (*request.system_packages, *(_COMPILERS if found.cgo else ()))
    recipe = shipped_recipe(
        image_tools(system, set(project.values(Kind.SYSTEM_PACKAGE))),
        outputs.folder("locked"),
        found.modules,
        sorted({*found.packages, *_ALWAYS}),
        {"folder": layout.root, "tags": tags, "cgo": found.cgo, "vendored": found.vendored},
    )
    notes = [f"{problem}." for problem in project.values(Kind.PROBLEM)]
    if found.unresolved:
        notes.append(
            f"No module could be had for {listed(sorted(found.unresolved))}, so what imports "
            "that can't be built. Name one in stages.deps.extra, or set GOPROXY."
        )
    objects = workshop.objects
    layer = Tree.of(objects, {"README": b"Installing a Go module adds nothing to its tree.\n"})
    pinned = Tree.of(objects, recipe).digest
    return Lock(pinned, layer.digest, found.version, len(found.modules), tuple(notes))


def _check(request: LockRequest, project: Project) -> None:
    for entry in request.extra:
        if not _REQUIREMENT.fullmatch(entry):
            raise SpecError(
                f"stages.deps.extra has {entry!r}, which is not a Go module.",
                'Write one in each entry, such as "github.com/google/go-cmp@v0.6.0".',
            )
    if request.extra and (project.values(Kind.WORKSPACE) or project.values(Kind.VENDORED)):
        raise SpecError(
            "stages.deps.extra can't add to a project that has a go.work or a vendor folder.",
            "Add the module to the repository itself.",
        )


def _resolve(workshop: LockContext, tree: Tree, arguments: tuple[str, ...]) -> Tree:
    objects = workshop.objects
    result = workshop.run(
        Process(
            "resolve the modules",
            ("sh", "-c", _RESOLVE, "sh", TREE, OUTPUTS, *arguments),
            Recipe(workshop.toolchain, Tree.of(objects, bare_recipe(image_tools())).digest),
            tree.digest,
            mounts=((_SCRIPTS, Tree.of(objects, installer("resolve.py")).digest),),
            installs=True,
            limits=workshop.limits,
        )
    )
    if result.ok:
        return Tree(objects, result.outputs)
    lines = objects.get(result.log).decode(errors="replace").strip().splitlines()
    said = "\n".join([line for line in lines if not line.startswith("go: downloading")][-8:])
    raise _failure(said or result.ending.value)


def _failure(said: str) -> BuildError:
    kind = DownloadError if is_passing_trouble(said) else BuildError
    return kind(
        f"The project's modules could not be resolved:\n{said}",
        "For another version of a module set stages.deps.extra; of Go, stages.deps.toolchain; "
        "for another module's folder, target.project; for a private one, GOPROXY and GOPRIVATE.",
    )
