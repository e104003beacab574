"""The `Ecosystem` protocol for Go. Every `plan` imports this, so the parts are loaded late."""

from collections.abc import Sequence

from stress_stack.backends.build_tool import BuildTool, Lock, LockContext, LockRequest, Project
from stress_stack.domain.files import Files, Layout
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree

_FENCE = b"""\
// Written by stress-stack: this keeps `go test ./...` of a module around it out of this folder.
module stress-stack-output
"""


class GoModules(BuildTool):
    def layout(self, files: Files, root: str | None = None) -> Layout:
        from stress_stack.backends.go.layout import survey

        return survey(files, root)

    def detect(self, files: Files, layout: Layout) -> Project:
        from stress_stack.backends.go.detection import detect

        return detect(files, layout)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        from stress_stack.backends.go.toolchain import toolchain_request

        return toolchain_request(project, version)

    def lock(
        self,
        workshop: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        from stress_stack.backends.go.lock import lock

        return lock(workshop, tree, layout, project, request)

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        return {"go.mod": _FENCE}
