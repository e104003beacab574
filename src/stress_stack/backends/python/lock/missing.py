"""Tell from a test run which of the repository's declared packages it lacked."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from stress_stack.backends.build_tool import Project
from stress_stack.backends.python.detection.facts import PythonFact, package_name
from stress_stack.backends.python.known_packages import (
    DISTRIBUTIONS,
    PLUGIN_FIXTURES,
    TOOLING,
    plugin_for,
)
from stress_stack.backends.python.lock.requirements import declared_requirements
from stress_stack.domain.runner_protocol import Outcome, RunReport

_MODULE = re.compile(r"""(?:(?:No module named|could not import) \\?['"]|Error loading )([\w.]+)""")
_FIXTURE = re.compile(r"fixture '(\w+)' not found")
_OPTIONS = re.compile(r"(?:unrecognized arguments|Unknown config option): (.*)")
_LACK = re.compile(r"(?i)\b(requir|need|missing|install|without|no\b|(un|not )(availab|found))")
_VERSION_OR_SYSTEM = re.compile(r"(?i)[<>]|\d\.\d|windows|macos")
_AFFIXED = ("python-{}", "py{}", "{}-python", "{}-py", "{}-binary", "django-{}", "pytest-{}")
# Later releases of setuptools no longer have `pkg_resources`.
_LAST_WITH_PKG_RESOURCES = "setuptools<81"


def missing_requirements(project: Project, report: RunReport) -> tuple[str, ...]:
    declared = declared_requirements(project)
    messages = {entry.message for entry in report.load_errors}
    messages |= {result.message for result in report.results}
    found = set()
    for message in messages:
        for names in _providers(message):
            name = next((name for name in map(canonicalize_name, names) if name in declared), None)
            if name == "setuptools" and "pkg_resources" in message:
                found.add(_LAST_WITH_PKG_RESOURCES)
            elif name:
                found.add(declared[name])
    kinds = (PythonFact.REQUIREMENT, PythonFact.TEST_REQUIREMENT)
    absent = declared.keys() - {package_name(text) for k in kinds for text in project.values(k)}
    reasons = {result.message for result in report.results if result.outcome is Outcome.SKIPPED}
    reasons |= {message for message in messages if message.startswith("ImportError")}
    for names in (names for reason in reasons for names in _mentioned(reason)):
        name = next((name for name in map(canonicalize_name, names) if name in declared), None)
        if name and name in absent and not TOOLING.fullmatch(name):
            found.add(declared[name])
    return tuple(sorted(found))


def _providers(message: str) -> Iterator[list[str]]:
    """For each thing that a message says is missing, the likeliest distributions to provide it."""
    yield from map(_distributions, _MODULE.findall(message))
    for fixture in _FIXTURE.findall(message):
        yield [PLUGIN_FIXTURES.get(fixture, fixture), f"pytest-{fixture}"]
    for options in _OPTIONS.findall(message):
        yield from ([plugin] for plugin in map(plugin_for, options.split()) if plugin)
    if "async def functions are not natively supported" in message:
        yield ["pytest-asyncio", "anyio", "pytest-trio"]


def _mentioned(reason: str) -> Iterator[list[str]]:
    """The same, for words such as "numpy is not installed", in which any word may be the name."""
    if _LACK.search(reason) and not _VERSION_OR_SYSTEM.search(reason):
        for word in re.findall(r"\w[\w-]+", reason):
            yield [word, *DISTRIBUTIONS.get(word, ()), f"python-{word}", f"py{word}"]


def _distributions(module: str) -> list[str]:
    top = module.partition(".")[0]
    return [module, *DISTRIBUTIONS.get(top, ()), top, *(form.format(top) for form in _AFFIXED)]
