"""The build tool for Go: pin what the tests import, by go.mod and go.sum."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path

from stress_stack.backends.build_tool import (
    SCRIPTS,
    BuildTool,
    CommonFact,
    Lock,
    LockContext,
    LockRequest,
    Project,
)
from stress_stack.backends.go.detection import GoFact, detect_project
from stress_stack.backends.go.layout import find_layout
from stress_stack.backends.go.toolchain import OLDEST, PREFERRED, find_go, release, version_text
from stress_stack.backends.recipes import bare_recipe, image_tools, line_list
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.prose import listed
from stress_stack.sandbox.log import is_transient
from stress_stack.sandbox.process import OUTPUTS, TREE
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree
from stress_stack.store.values import typed

_EXCLUDING_MODULE = b"""\
// Written by stress-stack: this keeps `go test ./...` of a module around it out of this folder.
module stress-stack-output
"""
_RESOLVE = f'cd {SCRIPTS} && exec python3 -B -m installer.resolve "$@"'
_REQUIREMENT = re.compile(r"\w[\w.~/-]*(@[\w.+<>=-]+)?", re.ASCII)
# Matches an error about a module that go.mod lists, which must be available. An import that no
# module provides is less serious: only the packages that have it can't be built.
_OF_A_RELEASE = re.compile(r"(verifying )?\S+@v\d")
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


class GoModules(BuildTool):
    def layout(self, files: Files, root: str | None = None) -> Layout:
        return find_layout(files, root)

    def detect(self, files: Files, layout: Layout) -> Project:
        return detect_project(files, layout)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        project = project or Project("go", "", ())
        if version is None:
            least = max([OLDEST, *map(release, project.values(GoFact.GO_VERSION))])
            series = max([PREFERRED, least, *map(release, project.values(GoFact.TOOLCHAIN))])[:2]
            return ToolchainRequest(f"golang:{version_text(series)}", partial(find_go, least, ()))
        if not re.fullmatch(r"(go)?1\.\d+(\.\d+)?", version) or release(version) < OLDEST:
            raise SpecError(
                f"stages.deps.toolchain is {version!r}, "
                f"which is not Go {version_text(OLDEST)} or later.",
                f'Give a version such as "{version_text(PREFERRED)}".',
            )
        exact = release(version)
        return ToolchainRequest(f"golang:{version_text(exact)}", partial(find_go, exact, exact))

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        _check_extra(request, project)
        options = project.values(CommonFact.TEST_OPTION)
        tags = ",".join(o.removeprefix("-tags=") for o in options if o.startswith("-tags="))
        arguments = (layout.root, project.values(GoFact.MODULE)[0], tags, *request.extra)
        outputs = _resolve(context, tree, arguments)
        found = typed(_Resolution, json.loads(outputs["resolution.json"]))
        if release(found.version) < OLDEST:
            raise BuildError(
                f"The toolchain is Go {found.version}, which is too old.",
                "Set stages.deps.toolchain or stages.container.base_image.",
            )
        for problem in found.unresolved.values():
            if is_transient(problem) or _OF_A_RELEASE.match(problem):
                raise _failure(problem)
        system = (*request.system_packages, *(_COMPILERS if found.cgo else ()))
        recipe = _shipped_recipe(
            image_tools(system, set(project.values(CommonFact.SYSTEM_PACKAGE))),
            outputs.folder("locked"),
            found.modules,
            sorted({*found.packages, *_ALWAYS}),
            {"folder": layout.root, "tags": tags, "cgo": found.cgo, "vendored": found.vendored},
        )
        notes = project.problems
        if found.unresolved:
            notes.append(
                f"No module could be had for {listed(sorted(found.unresolved))}, so what imports "
                "that can't be built. Name one in stages.deps.extra, or set GOPROXY."
            )
        layer = context.tree({"README": b"Installing a Go module adds nothing to its tree.\n"})
        pinned = context.tree(recipe).digest
        return Lock(pinned, layer.digest, found.version, len(found.modules), tuple(notes))

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        return {"go.mod": _EXCLUDING_MODULE}

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        return ("go vet ./...", "go test ./...") if (folder / "go.mod").exists() else ()


@dataclass(frozen=True)
class _Resolution:
    """What `scripts/resolve.py` reports."""

    version: str
    modules: list[str]
    packages: list[str]
    cgo: bool
    vendored: bool
    unresolved: dict[str, str]
    """Imports that no module provides, each with what Go message."""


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


def _resolve(context: LockContext, tree: Tree, arguments: tuple[str, ...]) -> Tree:
    run = context.run_tool(
        "resolve the modules",
        ("sh", "-c", _RESOLVE, "sh", TREE, OUTPUTS, *arguments),
        tree,
        bare_recipe(image_tools()),
        scripts=_installer("resolve.py"),
        installs=True,
    )
    if run.ok:
        return run.outputs
    lines = [
        line for line in run.log.strip().splitlines() if not line.startswith("go: downloading")
    ]
    raise _failure("\n".join(lines[-8:]) or run.ending.value)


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


def _shipped_recipe(
    tools: str,
    locked: Files,
    modules: Iterable[str],
    packages: Iterable[str],
    settings: dict[str, object],
) -> dict[str, bytes]:
    """The recipe is the same for every commit that imports the same packages from outside."""
    return {
        **_installer("install.py", "launch.py"),
        **{f"locked/{path}": locked[path] for path in locked},
        "tools.sh": tools.encode(),
        "install.sh": _INSTALL,
        "modules.txt": line_list(modules),
        "packages.txt": line_list(packages),
        "settings.json": json.dumps({"format_version": 1, **settings}, indent=2).encode() + b"\n",
    }
