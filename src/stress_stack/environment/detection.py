"""Find a tree's layout and declarations. The base tree's are stored, so that `plan` stays quick."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from stress_stack.backends.assertion_helpers import with_assertion_helpers
from stress_stack.backends.build_tool import BuildTool, Project, TestCommand
from stress_stack.backends.ci import split_commands
from stress_stack.backends.config_files import join, text_of
from stress_stack.backends.generated_code import generated_files
from stress_stack.backends.language import Language
from stress_stack.domain.files import Files, Layout, Role, is_under
from stress_stack.engine.code_digest import code_digest
from stress_stack.store.store import Results
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode, typed

_CODE_FOLDER = re.compile(r"(?:^|/)(?:src|lib|app)/")


@dataclass(frozen=True)
class LayoutChoices:
    """What the spec says about where things are. It holds for every commit."""

    project: str | None = None
    test_paths: tuple[str, ...] = ()
    command: TestCommand | None = None

    def layout(self, build_tool: BuildTool, tree: Files) -> Layout:
        """The build tool's layout, with these choices, generated code and assertion helpers."""
        found = self._with_test_paths(build_tool.layout(tree, self.project), tree)
        if self.command:
            scripts = _scripts_of(self.command, tree, found)
            found = replace(found, runner_paths=(*found.runner_paths, *scripts))
        return with_assertion_helpers(tree, replace(found, generated=generated_files(tree, found)))

    def _with_test_paths(self, found: Layout, tree: Files) -> Layout:
        if not self.test_paths:
            return found
        # A path that holds the project's code too, such as ".", must not be restored as tests.
        # With a command, tests under unusual names look like code, and only the spec tells.
        sources = [path for path in tree if found.role(path) is Role.SOURCE]
        holds_code = all if self.command else any
        only_tests = tuple(
            path
            for path in self.test_paths
            if path not in ("", ".", found.root)
            and not (sources and holds_code(is_under(source, (path,)) for source in sources))
        )
        folders = tuple(dict.fromkeys(found.test_folders + only_tests))
        return replace(found, suite_paths=self.test_paths, test_folders=folders)


def _scripts_of(command: TestCommand, tree: Files, layout: Layout) -> list[str]:
    """The files that a command runs, and those that they run in turn. No solver may edit them."""
    first = _run_by(f"{command.run}\n{command.install or ''}", tree, layout)
    found = [p for p in first if not (layout.role(p) is Role.SOURCE and _CODE_FOLDER.search(p))]
    for script in found:
        # A script may well run the code under test, so only what is no source counts here.
        others = _run_by(text_of(tree[script]), tree, layout)
        found += [p for p in others if p not in found and layout.role(p) is not Role.SOURCE]
    return found


def _run_by(script: str, tree: Files, layout: Layout) -> list[str]:
    """Each command's program, or else its interpreter's script. Tests are left out."""
    found = []
    for words in split_commands(script):
        plain = [word for word in words if not re.match(r"-|\w+=|exec$|env$", word)]
        paths = (join(layout.root, word.rpartition(")/")[2]) for word in plain[:2])
        found += [path for path in paths if path in tree][:1]
    return [path for path in dict.fromkeys(found) if layout.role(path) is not Role.TEST]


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
