"""Find a tree's layout and declarations. The base tree's are stored, so that `plan` stays quick."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace

from stress_stack.backends.assertion_helpers import with_assertion_helpers
from stress_stack.backends.build_tool import BuildTool, Project
from stress_stack.backends.generated_code import generated_files
from stress_stack.backends.language import Language
from stress_stack.domain.files import Files, Layout, Role, is_under
from stress_stack.engine.code_digest import code_digest
from stress_stack.store.store import Results
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode, typed


@dataclass(frozen=True)
class LayoutChoices:
    """What the spec says about where things are. It holds for every commit."""

    project: str | None = None
    test_paths: tuple[str, ...] = ()

    def layout(self, build_tool: BuildTool, tree: Files) -> Layout:
        """The build tool's layout, with these choices, generated code and assertion helpers."""
        found = self._with_test_paths(build_tool.layout(tree, self.project), tree)
        return with_assertion_helpers(tree, replace(found, generated=generated_files(tree, found)))

    def _with_test_paths(self, found: Layout, tree: Files) -> Layout:
        if not self.test_paths:
            return found
        # A path that holds the project's code too, such as ".", must not be restored as tests.
        only_tests = tuple(
            path
            for path in self.test_paths
            if path not in ("", found.root)
            and not any(is_under(p, (path,)) and found.role(p) is Role.SOURCE for p in tree)
        )
        folders = tuple(dict.fromkeys(found.test_folders + only_tests))
        return replace(found, suite_paths=self.test_paths, test_folders=folders)


@dataclass(frozen=True)
class DetectedProject:
    layout: Layout
    project: Project


def detect_project(
    results: Results, language: Language, tree: Tree, choices: LayoutChoices
) -> DetectedProject:
    build_tool, code = language.build_tool, code_digest(__name__, *language.plugins)
    key = hashlib.sha256(encode(["survey", language.name, tree.digest, choices, code])).hexdigest()
    with suppress(ValueError):
        return typed(DetectedProject, results.get(key))
    layout = choices.layout(build_tool, tree)
    found = DetectedProject(layout, build_tool.detect(tree, layout))
    results.put(key, found)
    return found
