"""What a repository says about its name, its packages and its tests."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from stress_stack.backends.build_tool import CommonFact, Fact, Project
from stress_stack.backends.ci import arguments_of
from stress_stack.backends.config_files import text_of
from stress_stack.backends.javascript.facts import NodeFact
from stress_stack.backends.javascript.layout import is_showcase
from stress_stack.backends.javascript.manifests import NodeWorkspace, PackageJson
from stress_stack.backends.javascript.node_versions import node_facts
from stress_stack.backends.javascript.npm_scripts import IN_BROWSER
from stress_stack.backends.javascript.runner.command import BUILD, COMMAND
from stress_stack.backends.javascript.suites import Suite, find_suites, tests_by_package
from stress_stack.backends.licences import licence_facts
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.prose import listed

# Tools for releases, commits and websites. They are large, and some bundle the libraries that they
# use.
_NOT_FOR_TESTS = re.compile(
    r"husky|lint-staged|nano-staged|lefthook|simple-git-hooks|pre-commit|commitizen|cz-.*|np"
    r"|@commitlint/.*|@changesets/.*|(@?semantic-release|release-it|@release-it)(/.*)?|changelogen"
    r"|standard-version|bumpp|automd|typedoc.*|jsdoc|vitepress|docsify-cli|@arethetypeswrong/.*"
    r"|publint|size-limit|@size-limit/.*|coveralls|codecov|pkg-pr-new|knip|storybook|@storybook/.*"
)
# They write settings that the tests' own extend, and an install would have run them.
_SYNCHRONISERS = re.compile(r"\b(svelte-kit sync|nux[ti] prepare|wxt prepare|astro sync)\b")
_VARIABLES_FILE = re.compile(r"\s+(?:-\w+\s+)?(\S*\.env\S*)\s+(\S*\.env[\w.]*)")
_TYPE_TEST = re.compile(r"\.(test|spec)-d\.[cm]?tsx?$")


def detect_project(files: Files, layout: Layout) -> Project:
    manifest = PackageJson.at(files, layout.root)
    workspace = NodeWorkspace.around(files, layout.root)
    suites = find_suites(files, layout, workspace)
    facts = [
        *_about(files, manifest, workspace),
        *node_facts(files, manifest, workspace),
        *_commands(suites),
        *_set_up(files, layout.root, suites),
        *_unneeded_members(files, layout, workspace, suites),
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


def _commands(suites: list[Suite]) -> Iterator[Fact]:
    running = [suite for suite in suites if suite.calls]
    if not running:
        yield from _obstacle(suites)
        return
    for suite in running:
        yield from (Fact(NodeFact.RUNNER, call.framework, suite.origin) for call in suite.calls)
    lines = "\n".join(str(call) for suite in running for call in suite.calls)
    yield Fact(CommonFact.TEST_VARIABLE, f"{COMMAND}={lines}", running[0].origin)
    for suite in suites:
        if sentence := _untested(suite):
            yield Fact(NodeFact.UNTESTED, sentence, suite.package.path)
    if typed := [path for suite in running for path in suite.tests if _TYPE_TEST.search(path)]:
        yield Fact(NodeFact.UNTESTED, f"Tests of types are left out: {listed(typed, 3)}", typed[0])


def _obstacle(suites: list[Suite]) -> Iterator[Fact]:
    if suite := next((suite for suite in suites if suite.unsupported), None):
        name, origin = suite.unsupported, suite.package.path
        why = "need a browser" if name in IN_BROWSER else f"are run by {name}"
        yield Fact(NodeFact.UNSUPPORTED_RUNNER, name, origin)
        yield Fact(CommonFact.OBSTACLE, f"its tests {why}", origin)
    elif suite := next((suite for suite in suites if suite.tests), None):
        why = "no script starts a known test framework"
        yield Fact(CommonFact.OBSTACLE, why, suite.package.path)


def _untested(suite: Suite) -> str:
    place = suite.package.folder or "the top folder"
    if suite.unsupported:
        why = "they need a browser" if suite.unsupported in IN_BROWSER else "it is not supported"
        return f"The tests that {suite.unsupported} runs in {place} are left out, as {why}"
    if suite.tests and not suite.calls and suite.package.folder:
        return f"The tests in {place} are left out, as no script there starts a known framework"
    return ""


def _set_up(files: Files, root: str, suites: list[Suite]) -> Iterator[Fact]:
    """What a new checkout needs before any test. The test runner finds out about builds itself."""
    steps = dict(_copies_of_variables(files, root))
    for package in (suite.package for suite in suites if suite.calls):
        scripts = (package.text("scripts", name) for name in ("prepare", "postinstall", "test"))
        if found := _SYNCHRONISERS.search(" ".join(scripts)):
            folder = shlex.quote(posixpath.relpath(package.folder or ".", root or "."))
            steps[f"(cd {folder} && PATH=node_modules/.bin:$PATH {found[0]})"] = package.path
    if steps:
        yield Fact(
            CommonFact.TEST_VARIABLE, f"{BUILD}={'; '.join(steps)}", next(iter(steps.values()))
        )


def _copies_of_variables(files: Files, root: str) -> Iterator[tuple[str, str]]:
    """Each `cp .env.example .env` that CI or the instructions have, with the file that has it."""
    said = list(arguments_of(r"\bcp", files, root))
    for name in ("README.md", "CONTRIBUTING.md"):
        path = posixpath.join(root, name)
        said += [(rest, path) for rest in re.findall(r"\bcp\b(.*)", text_of(files.get(path, b"")))]
    made = set()
    for arguments, origin in said:
        if found := _VARIABLES_FILE.match(arguments):
            source, target = (posixpath.normpath(posixpath.join(root, p)) for p in found.groups())
            if source in files and target not in files and target not in made:
                made.add(target)
                yield shlex.join(("cp", *found.groups())), origin


def _unneeded_members(
    files: Files, layout: Layout, workspace: NodeWorkspace, suites: list[Suite]
) -> Iterator[Fact]:
    tests = tests_by_package(files, layout, [member.folder for member in workspace.members])
    in_browser = [s.package for s in suites if s.unsupported in IN_BROWSER and not s.calls]
    declared = {name for manifest in workspace.manifests for name in manifest.declared}
    for member in workspace.members:
        is_idle = member in in_browser or (is_showcase(member) and not tests[member.folder])
        if is_idle and member.folder != layout.root and member.text("name") not in declared:
            yield Fact(NodeFact.UNNEEDED_MEMBER, member.folder, member.path)
