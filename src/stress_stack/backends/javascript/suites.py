"""Which commands run a project's tests: its own script's, and those of its workspace's members."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stress_stack.backends.javascript import SUFFIXES
from stress_stack.backends.javascript.layout import specifiers
from stress_stack.backends.javascript.manifests import NodeWorkspace, PackageJson
from stress_stack.backends.javascript.npm_scripts import (
    TEST_SCRIPTS,
    UNSUPPORTED,
    FrameworkCall,
    calls_of,
    commands_of,
    is_for_members,
    unsupported_in,
)
from stress_stack.domain.files import Files, Layout, Role

_FRAMEWORK_BY_IMPORT = {
    "vitest": "vitest",
    "@jest/globals": "jest",
    "node:test": "node",
    "mocha": "mocha",
}
_SETTINGS = {"vitest": "vitest.config.", "jest": "jest.config.", "mocha": ".mocharc"}
_NO_TESTS = re.compile(r"\s*(echo\b|exit\b|true\b|$)")


@dataclass(frozen=True)
class Suite:
    """The tests of one package. If it has no calls, they can't be run."""

    package: PackageJson
    tests: tuple[str, ...]
    calls: tuple[FrameworkCall, ...] = ()
    origin: str = ""
    unsupported: str = ""
    """The test framework that it uses instead, if that is known."""


def find_suites(files: Files, layout: Layout, workspace: NodeWorkspace) -> list[Suite]:
    """The project's own comes first. Each call's folder is from the project's."""
    project = PackageJson.at(files, layout.root)
    members = workspace.members if layout.root == workspace.top.folder else ()
    tests = tests_by_package(files, layout, [member.folder for member in members])
    commands = list(commands_of(project.table("scripts"), "test"))
    passed_on = [word for words in commands if is_for_members(words) for word in words]
    own = _from_scripts(project, tests[layout.root], ("test",) if passed_on else TEST_SCRIPTS)
    if own.calls and not passed_on and (any(calls_of(commands)) or not members):
        return [own]
    suites = [
        _of_member(files, member, workspace.top, tests[member.folder], passed_on)
        for member in members
        if tests[member.folder]
    ]
    if not any(suite.calls for suite in suites):
        every = tuple(sorted(path for paths in tests.values() for path in paths))
        own = _from_scripts(project, every, TEST_SCRIPTS)
        declared = workspace.top.declared | project.declared
        is_open = not own.calls and not any(suite.unsupported for suite in suites)
        own = _guessed(files, own, declared) if is_open else own
        return [own] if own.calls else [own, *suites]
    return [own, *(_seen_from(layout.root, suite) for suite in suites)]


def tests_by_package(
    files: Files, layout: Layout, members: list[str]
) -> dict[str, tuple[str, ...]]:
    found: dict[str, list[str]] = {folder: [] for folder in (layout.root, *members)}
    for path in sorted(files):
        if path.endswith(SUFFIXES) and layout.role(path) is Role.TEST:
            found[next((up for up in _folders_of(path) if up in found), layout.root)].append(path)
    return {folder: tuple(paths) for folder, paths in found.items()}


def _of_member(
    files: Files, member: PackageJson, top: PackageJson, tests: tuple[str, ...], named: list[str]
) -> Suite:
    """`named` has the words with which the top's script starts those of its members."""
    suite = _from_scripts(member, tests, (*named, *TEST_SCRIPTS))
    if suite.calls or suite.unsupported:
        return suite
    # Nx keeps a member's command out of its scripts.
    for framework, start in _SETTINGS.items():
        place = posixpath.join(member.folder, start)
        if path := next((path for path in files if path.startswith(place)), None):
            return replace(suite, calls=(FrameworkCall(framework),), origin=path)
    if _NO_TESTS.match(member.text("scripts", "test")):
        return suite
    return _guessed(files, suite, top.declared | member.declared)


def _from_scripts(package: PackageJson, tests: tuple[str, ...], names: Sequence[str]) -> Suite:
    scripts = [list(commands_of(package.table("scripts"), name)) for name in names]
    for commands in scripts:
        if calls := tuple(dict.fromkeys(calls_of(commands))):
            other = next(filter(None, map(unsupported_in, commands)), "")
            return Suite(package, tests, calls, package.path, other)
    others = (unsupported_in(words) for commands in scripts for words in commands)
    return Suite(package, tests, (), package.path, next(filter(None, others), ""))


def _guessed(files: Files, suite: Suite, declared: dict[str, str]) -> Suite:
    """By the tests' imports or the manifest, for a script that hides it, such as `make test`."""
    if suite.unsupported:
        return suite
    for path in suite.tests:
        for specifier in specifiers(files[path]):
            if framework := _FRAMEWORK_BY_IMPORT.get(specifier):
                call = FrameworkCall(framework, ("--test",) if framework == "node" else ())
                return replace(suite, calls=(call,), origin=path)
    if framework := next((name for name in _SETTINGS if name in declared), None):
        return replace(suite, calls=(FrameworkCall(framework),))
    return replace(suite, unsupported=next((name for name in UNSUPPORTED if name in declared), ""))


def _seen_from(root: str, suite: Suite) -> Suite:
    folder = posixpath.relpath(suite.package.folder, root or ".")
    calls = (
        replace(call, folder=posixpath.normpath(posixpath.join(folder, call.folder)))
        for call in suite.calls
    )
    return replace(suite, calls=tuple(calls))


def _folders_of(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path
