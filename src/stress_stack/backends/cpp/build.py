"""The `Ecosystem` protocol for C and C++. Every `plan` imports this, so the parts load late."""

from collections.abc import Mapping

from stress_stack.backends.build_tool import BuildTool, Lock, LockContext, LockRequest, Project
from stress_stack.domain.files import Files, Layout
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree


class CMake(BuildTool):
    def layout(self, files: Files, root: str | None = None) -> Layout:
        from stress_stack.backends.cpp.layout import survey

        return survey(files, root)

    def detect(self, files: Files, layout: Layout) -> Project:
        from stress_stack.backends.cpp.detection import detect

        return detect(files, layout)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        from stress_stack.backends.cpp.toolchain import toolchain_request

        return toolchain_request(project, version)

    def lock(
        self,
        workshop: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        from stress_stack.backends.cpp.locking import lock

        return lock(workshop, tree, layout, project, request)

    def rebuild_costs(self, files: Files, layout: Layout) -> Mapping[str, float]:
        from stress_stack.backends.cpp.costs import rebuild_costs

        return rebuild_costs(files, layout)
