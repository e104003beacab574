"""The `Ecosystem` protocol for Python. Every `plan` imports this, so the parts are loaded late."""

from collections.abc import Sequence

from stress_stack.backends.build_tool import BuildTool, Lock, LockContext, LockRequest, Project
from stress_stack.backends.python.fence import exclusion_files
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.testing import RunReport
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree


class PythonPackaging(BuildTool):
    def layout(self, files: Files, root: str | None = None) -> Layout:
        from stress_stack.backends.python.layout.survey import survey

        return survey(files, root)

    def detect(self, files: Files, layout: Layout) -> Project:
        from stress_stack.backends.python.detection.project import detect

        return detect(files, layout)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        from stress_stack.backends.python.toolchain import toolchain_request

        return toolchain_request(project, version)

    def versions_as_of(self, day: str) -> Sequence[str]:
        from stress_stack.backends.python.toolchain import versions_as_of

        return versions_as_of(day)

    def lock(
        self,
        workshop: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        from stress_stack.backends.python.locking.lock import lock

        return lock(workshop, tree, layout, project, request)

    def missing(self, project: Project, report: RunReport) -> tuple[str, ...]:
        from stress_stack.backends.python.missing import missing_requirements

        return missing_requirements(project, report)

    def fit_layer(self, layer: Tree, layout: Layout) -> Tree:
        from stress_stack.backends.python.locking.layer import fit_layer

        return fit_layer(layer, layout)

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        return exclusion_files(folders)
