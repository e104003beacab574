"""Locks a project's Go modules by go.mod and go.sum, and writes the recipe of its environment."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib.resources import files

from stress_stack.backends.build_tool import (
    SCRIPTS,
    CommonFact,
    Lock,
    LockContext,
    LockRequest,
    Project,
)
from stress_stack.backends.go.detection import GoFact
from stress_stack.backends.go.layout import siblings
from stress_stack.backends.go.toolchain import OLDEST, release
from stress_stack.backends.recipes import bare_recipe, image_tools
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.prose import listed
from stress_stack.sandbox.log import is_transient
from stress_stack.sandbox.process import OUTPUTS, TREE
from stress_stack.store.trees import Tree
from stress_stack.store.values import typed

_RESOLVE = f'cd {SCRIPTS} && exec python3 -B -m installer.resolve "$@"'
_REQUIREMENT = re.compile(r"\w[\w.~/-]*(@[\w.+<>=-]+)?", re.ASCII)
# Matches an error about a module that go.mod lists, which must be available. An import that no
# module provides is less serious: only the packages that have it can't be built.
_OF_A_RELEASE = re.compile(r"(verifying )?\S+@v\d")
# Go asks a module's own host only after the proxy has answered that it lacks the module.
_OF_ITS_OWN_HOST = "?go-get=1"
# The generated main of every test binary imports these, and so do the test runner's hooks.
_ALWAYS = ("testing", "testing/internal/testdeps")
_COMPILERS = ("gcc", "libc6-dev", "pkg-config")
_RUNNER_PACKAGE, _SCRIPTS_PACKAGE = (
    "stress_stack.backends.go.runner",
    "stress_stack.backends.go.scripts",
)
# The installer compiles with the test runner's own code. Otherwise the runner's builds would not
# match what is in the build cache.
_FROM_RUNNER = (
    "build_cache.py",
    "hooks.go",
    "modules.py",
    "overlay.py",
    "toolchain.py",
)
_INSTALL = b"""\
#!/bin/sh
set -eu
cd "$(dirname "$0")"
python3 -B -m installer.install
"""


@dataclass(frozen=True)
class _Request:
    """What `scripts/resolve.py` is asked."""

    folder: str
    module: str
    """The path for a go.mod that must be written first."""
    tags: str
    extra: tuple[str, ...]
    siblings: dict[str, str]
    separate: tuple[str, ...]
    """The modules' folders, if each is built by its own go.mod. Empty for one, or a workspace."""


@dataclass(frozen=True)
class _Needs:
    """What the tests of one module, or of one workspace, need from outside the tree."""

    modules: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    cgo: bool = False
    vendored: bool = False
    unresolved: dict[str, str] = field(default_factory=dict)
    """Imports that no module provides, each with Go's message."""
    problem: str = ""

    @property
    def failure(self) -> str:
        """Why it can't be locked; "" if it can."""
        grave = (m for m in self.unresolved.values() if is_transient(m) or _OF_A_RELEASE.match(m))
        return self.problem or next(grave, "")


@dataclass(frozen=True)
class _Resolution:
    """What `scripts/resolve.py` reports."""

    version: str
    homes: dict[str, _Needs]

    @property
    def failures(self) -> dict[str, str]:
        return {folder: needs.failure for folder, needs in self.homes.items() if needs.failure}


def lock_modules(
    context: LockContext, tree: Tree, layout: Layout, project: Project, request: LockRequest
) -> Lock:
    _check_extra(request, project)
    options = project.values(CommonFact.TEST_OPTION)
    is_whole = project.values(GoFact.WORKSPACE) or layout.import_roots == (layout.root,)
    asked = _Request(
        layout.root,
        project.values(GoFact.MODULE)[0],
        ",".join(o.removeprefix("-tags=") for o in options if o.startswith("-tags=")),
        request.extra,
        siblings(tree),
        () if is_whole else layout.import_roots,
    )
    found, locked = _resolve(context, tree, asked)
    if found.failures and is_whole and len(layout.import_roots) > 1:
        # One module's trouble fails a whole workspace, and without go.work the others escape it.
        asked = replace(asked, separate=layout.import_roots)
        found, locked = _resolve(context, tree, asked)
    kept = {folder: needs for folder, needs in found.homes.items() if not needs.failure}
    if not kept:
        raise _failure(next(iter(found.failures.values())))
    left_out = {folder: " ".join(why.split())[:300] for folder, why in found.failures.items()}
    has_cgo = any(needs.cgo for needs in kept.values())
    system = (*request.system_packages, *(_COMPILERS if has_cgo else ()))
    tools = image_tools(system, set(project.values(CommonFact.SYSTEM_PACKAGE)))
    settings = {
        "folder": asked.folder,
        "separate": asked.separate,
        "left_out": left_out,
        "tags": asked.tags,
        "cgo": has_cgo,
    }
    recipe = _recipe(tools, locked, kept, project, settings)
    layer = context.tree({"README": b"Installing a Go module adds nothing to its tree.\n"})
    modules = {module for needs in kept.values() for module in needs.modules}
    notes = (*project.problems, *_notes(project, found.version, kept, left_out))
    return Lock(context.tree(recipe).digest, layer.digest, found.version, len(modules), notes)


def _notes(
    project: Project, version: str, kept: Mapping[str, _Needs], left_out: Mapping[str, str]
) -> Iterator[str]:
    pins = [fact for fact in project.facts if fact.name == GoFact.TOOLCHAIN]
    pin = max(pins, key=lambda fact: release(fact.value), default=None)
    if pin and release(pin.value) and release(pin.value)[:2] != release(version)[:2]:
        yield f"{pin.origin} asks for {pin.value}; the tests run on Go {version}."
    for folder, why in left_out.items():
        yield f"The module in {folder or 'the top folder'} is left out: {why}"
    if unresolved := sorted({name for needs in kept.values() for name in needs.unresolved}):
        yield (
            f"No module could be had for {listed(unresolved)}, so what imports that can't be "
            "built. Name one in stages.deps.extra, or set GOPROXY."
        )


def _check_extra(request: LockRequest, project: Project) -> None:
    for entry in request.extra:
        if not _REQUIREMENT.fullmatch(entry):
            raise SpecError(
                f"stages.deps.extra has {entry!r}, which is not a Go module.",
                'Write one in each entry, such as "github.com/google/go-cmp@v0.6.0".',
            )
    if request.extra and (project.values(GoFact.WORKSPACE) or project.values(GoFact.VENDORED)):
        raise SpecError(
            "stages.deps.extra can't add to a project that has a go.work or a vendor folder.",
            "Add the module to the repository itself.",
        )


def _resolve(context: LockContext, tree: Tree, asked: _Request) -> tuple[_Resolution, Tree]:
    """What each module needs, and the completed go.mod and go.sum files."""
    run = context.run_tool(
        "resolve the modules",
        ("sh", "-c", _RESOLVE, "sh", TREE, OUTPUTS, json.dumps(asdict(asked))),
        tree,
        bare_recipe(image_tools()),
        scripts=_installer("resolve.py"),
        installs=True,
    )
    if not run.ok:
        raise _failure("\n".join(run.log.strip().splitlines()[-8:]) or run.ending.value)
    found = typed(_Resolution, json.loads(run.outputs["resolution.json"]))
    if release(found.version) < OLDEST:
        raise BuildError(
            f"The toolchain is Go {found.version}, which is too old.",
            "Set stages.deps.toolchain or stages.container.base_image.",
        )
    for why in found.failures.values():
        if is_transient(why) and _OF_ITS_OWN_HOST not in why:
            raise _failure(why)
    return found, run.outputs.folder("locked")


def _failure(message: str) -> BuildError:
    kind = DownloadError if is_transient(message) else BuildError
    return kind(
        f"The project's modules could not be resolved:\n{message}",
        "For another version of a module set stages.deps.extra; of Go, stages.deps.toolchain; "
        "for another module's folder, target.project; for a private one, GOPROXY and GOPRIVATE.",
    )


def _installer(*scripts: str) -> dict[str, bytes]:
    """The Python package `installer`, with these scripts and all that they import."""
    places = dict.fromkeys(_FROM_RUNNER, _RUNNER_PACKAGE)
    places |= dict.fromkeys(("__init__.py", "downloads.py", *scripts), _SCRIPTS_PACKAGE)
    contents = {name: (files(package) / name).read_bytes() for name, package in places.items()}
    return {
        f"installer/{name}": text.replace(f"from {_RUNNER_PACKAGE}.".encode(), b"from .")
        for name, text in contents.items()
    }


def _recipe(
    tools: str,
    locked: Files,
    homes: Mapping[str, _Needs],
    project: Project,
    settings: Mapping[str, object],
) -> dict[str, bytes]:
    """The recipe is the same for every commit that imports the same packages from outside."""
    go_tools = [f"cmd/{name}" for name in project.values(GoFact.TOOL)]
    needs = {
        folder: {
            "vendored": each.vendored,
            "modules": each.modules,
            "packages": sorted({*each.packages, *_ALWAYS, *go_tools}),
        }
        for folder, each in homes.items()
    }
    return {
        **_installer("install.py", "launch.py"),
        **{f"locked/{path}": locked[path] for path in locked},
        "tools.sh": tools.encode(),
        "install.sh": _INSTALL,
        "needs.json": json.dumps(needs, indent=2).encode() + b"\n",
        "settings.json": json.dumps({"format_version": 1, **settings}, indent=2).encode() + b"\n",
    }
