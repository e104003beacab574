"""What a repository says about its name, its Node, its packages and its tests."""

import posixpath
import re
from collections.abc import Iterator
from enum import StrEnum

from stress_stack.backends.build_tool import CommonFact, Fact, Project
from stress_stack.backends.config_files import text_of
from stress_stack.backends.javascript import SUFFIXES
from stress_stack.backends.javascript.layout import local_imports, resolve_import, specifiers
from stress_stack.backends.javascript.manifests import NodeWorkspace, PackageJson
from stress_stack.backends.javascript.npm_scripts import (
    UNSUPPORTED,
    FrameworkCall,
    call_in,
    commands_of,
    compilation_in,
    unsupported_in,
)
from stress_stack.backends.javascript.runner.command import BUILD, COMMAND
from stress_stack.backends.licences import licence_facts
from stress_stack.domain.files import Files, Layout, Role

_TEST_SCRIPTS = (
    "test",
    "test:unit",
    "unit",
    "test:node",
    "tests",
    "tests-only",
    "spec",
    "coverage",
)
_FRAMEWORK_BY_IMPORT = {
    "vitest": "vitest",
    "@jest/globals": "jest",
    "node:test": "node",
    "mocha": "mocha",
}
# Tools for releases, commits and websites. They are large, and some bundle the libraries that they
# use.
_NOT_FOR_TESTS = re.compile(
    r"husky|lint-staged|nano-staged|lefthook|simple-git-hooks|pre-commit|commitizen|cz-.*|np"
    r"|@commitlint/.*|@changesets/.*|(@?semantic-release|release-it|@release-it)(/.*)?|changelogen"
    r"|standard-version|bumpp|automd|typedoc.*|jsdoc|vitepress|docsify-cli|@arethetypeswrong/.*"
    r"|publint|size-limit|@size-limit/.*|coveralls|codecov|pkg-pr-new|knip|storybook|@storybook/.*"
)


class NodeFact(StrEnum):
    NODE_REQUIRES = "node_requires"
    NODE_PREFERRED = "node_preferred"
    PACKAGE_MANAGER = "package_manager"
    WORKSPACE = "workspace"
    RUNNER = "runner"
    UNSUPPORTED_RUNNER = "unsupported_runner"
    LEFT_OUT = "left_out"
    """A development package that is installed only if the tests turn out to need it."""


def detect_project(files: Files, layout: Layout) -> Project:
    manifest = PackageJson.at(files, layout.root)
    workspace = NodeWorkspace.around(files, layout.root)
    facts = [
        *_about(files, manifest, workspace),
        *_node(files, manifest, workspace.top),
        *_tests(files, layout, manifest, workspace.top),
    ]
    return Project("javascript", manifest.text("name"), tuple(dict.fromkeys(facts)))


def _about(files: Files, manifest: PackageJson, workspace: NodeWorkspace) -> Iterator[Fact]:
    top = workspace.top
    if name := manifest.text("name"):
        yield Fact(CommonFact.NAME, name, manifest.path)
    stated = ((m.text("license") or m.text("license", "type"), m.path) for m in (manifest, top))
    if licence := next((pair for pair in stated if pair[0]), None):
        yield Fact(CommonFact.LICENCE, *licence)
    else:
        yield from licence_facts(files, manifest.folder)
    yield Fact(NodeFact.PACKAGE_MANAGER, workspace.manager, workspace.lock or top.path)
    for member in workspace.members:
        yield Fact(NodeFact.WORKSPACE, member.folder, top.path)
    for each in workspace.manifests:
        if each.problem:
            yield Fact(CommonFact.PROBLEM, f"{each.path} is not JSON: {each.problem}", each.path)
        for name, version in each.table("devDependencies").items():
            if _NOT_FOR_TESTS.fullmatch(name):
                yield Fact(NodeFact.LEFT_OUT, f"{name}@{version}", each.path)


def _node(files: Files, manifest: PackageJson, top: PackageJson) -> Iterator[Fact]:
    for each in (manifest, top):
        if wanted := each.text("engines", "node"):
            yield Fact(NodeFact.NODE_REQUIRES, wanted, each.path)
        stated = [(each.text("volta", "node"), each.path)]
        for name in (".nvmrc", ".node-version", ".tool-versions"):
            path = posixpath.join(each.folder, name)
            stated.append((text_of(files.get(path, b"")), path))
        for text, origin in stated:
            if major := re.search(r"(?m)^\s*(?:node(?:js)?\s+)?v?(\d+)\b", text):
                yield Fact(NodeFact.NODE_PREFERRED, major[1], origin)


def _tests(files: Files, layout: Layout, manifest: PackageJson, top: PackageJson) -> Iterator[Fact]:
    scripts = manifest.table("scripts")
    commands = [words for name in _TEST_SCRIPTS for words in commands_of(scripts, name)]
    tests = [p for p in sorted(files) if p.endswith(SUFFIXES) and layout.role(p) is Role.TEST]
    call, origin = next(filter(None, map(call_in, commands)), None), manifest.path
    declared = top.declared | manifest.declared
    other = next(filter(None, map(unsupported_in, commands)), None)
    if call is None and other is None:
        call, origin = _guess_framework(files, tests, declared, manifest.path)
    if call is None:
        if other := other or next((name for name in UNSUPPORTED if name in declared), None):
            yield Fact(NodeFact.UNSUPPORTED_RUNNER, other, manifest.path)
        return
    yield Fact(NodeFact.RUNNER, call.framework, origin)
    yield Fact(CommonFact.TEST_VARIABLE, f"{COMMAND}={call}", origin)
    if _lack_built_files(files, tests, manifest):
        for script in ("test", "build", "compile", "prepare"):
            if steps := list(filter(None, map(compilation_in, commands_of(scripts, script)))):
                yield Fact(CommonFact.TEST_VARIABLE, f"{BUILD}={'; '.join(steps)}", manifest.path)
                break


def _guess_framework(
    files: Files, tests: list[str], declared: dict[str, str], origin: str
) -> tuple[FrameworkCall | None, str]:
    """By the tests' imports or the manifest, for a script that hides it, such as `make test`."""
    for path in tests:
        for specifier in specifiers(files[path]):
            if framework := _FRAMEWORK_BY_IMPORT.get(specifier):
                return FrameworkCall(framework, ("--test",) if framework == "node" else ()), path
    framework = next((name for name in ("vitest", "jest", "mocha") if name in declared), None)
    return (FrameworkCall(framework) if framework else None), origin


def _lack_built_files(files: Files, tests: list[str], manifest: PackageJson) -> bool:
    """Whether tests import the project's compiled form, which is not committed."""
    folder = manifest.folder
    outputs = tuple(f"{posixpath.join(folder, name)}/" for name in ("dist", "lib", "build", "out"))
    main = posixpath.normpath(posixpath.join(folder, manifest.text("main") or "index"))
    for path in tests:
        targets = list(local_imports(path, files[path]))
        if folder in targets or manifest.text("name") in specifiers(files[path]):
            targets.append(main)
        if any(f"{t}/".startswith(outputs) and not resolve_import(t, files) for t in targets):
            return True
    return False
