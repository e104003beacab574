"""From what a test run lacked to the requirements that the repository declares for it."""

import re
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from stress_stack.backends.build_tool import Project
from stress_stack.backends.python.facts import Kind
from stress_stack.backends.python.packages import (
    DISTRIBUTIONS,
    PLUGIN_FIXTURES,
    plugin_for,
)
from stress_stack.domain.testing import RunReport

_MODULE = re.compile(r"""(?:No module named|could not import) \\?['"]([\w.]+)""")
_FIXTURE = re.compile(r"fixture '(\w+)' not found")
_OPTIONS = re.compile(r"(?:unrecognized arguments|Unknown config option): (.*)")
_DECLARATIONS = (Kind.REQUIREMENT, Kind.TEST_REQUIREMENT, Kind.DECLARED, Kind.BUILD_REQUIREMENT)
# setuptools itself has since dropped this module.
_LAST_WITH_PKG_RESOURCES = "setuptools<81"


def declared_requirements(project: Project) -> dict[str, str]:
    """By name, each in the form in which it would be added."""
    declared: dict[str, str] = {}
    for kind in _DECLARATIONS:
        for requirement in map(Requirement, project.values(kind)):
            declared.setdefault(canonicalize_name(requirement.name), _installable(requirement))
    for unfit in (*project.values(Kind.UNINDEXED), canonicalize_name(project.name)):
        declared.pop(unfit, None)
    return declared


def missing_requirements(project: Project, report: RunReport) -> tuple[str, ...]:
    declared = declared_requirements(project)
    messages = {entry.message for entry in report.load_errors}
    messages |= {result.message for result in report.results}
    found = set()
    for message in messages:
        for names in _candidates(message):
            name = next((name for name in map(canonicalize_name, names) if name in declared), None)
            if name == "setuptools" and "pkg_resources" in message:
                found.add(_LAST_WITH_PKG_RESOURCES)
            elif name:
                found.add(declared[name])
    return tuple(sorted(found))


def _candidates(message: str) -> Iterator[list[str]]:
    """For each thing that was lacking, the distributions that might provide it, likeliest first."""
    for module in _MODULE.findall(message):
        top = module.partition(".")[0]
        affixed = ("python-{}", "py{}", "{}-python", "{}-py", "{}-binary", "django-{}", "pytest-{}")
        yield [module, *DISTRIBUTIONS.get(top, ()), top, *(form.format(top) for form in affixed)]
    for fixture in _FIXTURE.findall(message):
        yield [PLUGIN_FIXTURES.get(fixture, fixture), f"pytest-{fixture}"]
    for options in _OPTIONS.findall(message):
        yield from ([plugin] for plugin in map(plugin_for, options.split()) if plugin)
    if "async def functions are not natively supported" in message:
        yield ["pytest-asyncio", "anyio", "pytest-trio"]


def _installable(requirement: Requirement) -> str:
    """Its marker has been proved wrong, and an exact version may be for some other Python."""
    requirement.marker = None
    clauses = (str(clause) for clause in requirement.specifier if clause.operator != "==")
    requirement.specifier = SpecifierSet(",".join(clauses))
    return str(requirement)
