"""Go modules as a build tool."""

from collections.abc import Sequence
from pathlib import Path

from stress_stack.backends.build_tool import BuildTool, Lock, LockContext, LockRequest, Project
from stress_stack.backends.go.detection import GoFact, detect_project
from stress_stack.backends.go.layout import find_layout
from stress_stack.backends.go.lock import lock_modules
from stress_stack.backends.go.toolchain import exact_toolchain, suitable_toolchain
from stress_stack.domain.files import Files, Layout
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree

_EXCLUDING_MODULE = b"""\
// Written by stress-stack: this keeps `go test ./...` of a module around it out of this folder.
module stress-stack-output
"""


class GoModules(BuildTool):
    locks_by_date = False

    def layout(self, files: Files, root: str | None = None) -> Layout:
        return find_layout(files, root)

    def detect(self, files: Files, layout: Layout) -> Project:
        return detect_project(files, layout)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        if version is not None:
            return exact_toolchain(version)
        project = project or Project("go", "", ())
        return suitable_toolchain(
            project.values(GoFact.GO_VERSION), project.values(GoFact.TOOLCHAIN)
        )

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        return lock_modules(context, tree, layout, project, request)

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        return {"go.mod": _EXCLUDING_MODULE}

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        return ("go vet ./...", "go test ./...") if (folder / "go.mod").exists() else ()
