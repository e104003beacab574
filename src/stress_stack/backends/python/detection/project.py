"""All the readers, in the order in which they depend on each other."""

import re
from posixpath import basename

from stress_stack.backends.build_tool import Project
from stress_stack.backends.python.detection.commands import read_test_options
from stress_stack.backends.python.detection.findings import Findings, Use
from stress_stack.backends.python.detection.licence import read_licence
from stress_stack.backends.python.detection.locks import read_locks
from stress_stack.backends.python.detection.manifests import read_manifests
from stress_stack.backends.python.detection.nox import read_nox
from stress_stack.backends.python.detection.requirement_files import (
    find_requirement_files,
    read_requirement_file,
)
from stress_stack.backends.python.detection.tox import read_tox
from stress_stack.backends.python.detection.workflows import read_workflows
from stress_stack.backends.python.documents import Documents
from stress_stack.backends.python.facts import Kind
from stress_stack.backends.python.packages import plugin_for
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Files, Layout

# Unconditional imports of what later Pythons no longer have.
_REMOVED = {
    "<3.10": rb"from collections import [\w, ]*\b(Mapping|MutableMapping|Iterable|Sequence)\b",
    "<3.12": rb"(import|from) (imp|asyncore|asynchat|smtpd)\b",
}


def detect(files: Files, layout: Layout) -> Project:
    if layout.root and not any(path.startswith(f"{layout.root}/") for path in files):
        raise InputError(
            f"The repository has no folder {layout.root!r}.",
            "Set target.project to the folder that holds the Python project.",
        )
    documents = Documents(files, layout.root)
    findings = Findings(documents)
    read_manifests(findings)
    for path, use in find_requirement_files(findings, layout).items():
        read_requirement_file(findings, path, use)
    read_tox(findings)
    read_nox(findings)
    if not _lists_test_requirements(findings):
        findings.take_development()
    read_workflows(findings)
    read_test_options(findings)
    _read_pytest_settings(findings)
    read_locks(findings)
    read_licence(findings)
    _read_python_version(findings, layout)
    for path in sorted(documents.malformed):
        findings.add(Kind.PROBLEM, f"{path} can't be parsed, and was ignored", path)
    return Project("python", documents.name[0] or _guess_name(files, layout), findings.facts)


def _lists_test_requirements(findings: Findings) -> bool:
    names = (*findings.extras, *findings.groups)
    return any(Use.of_group(name) is Use.TESTS for name in names) or any(
        fact.name == Kind.TEST_REQUIREMENT for fact in findings.facts
    )


def _read_pytest_settings(findings: Findings) -> None:
    """pytest refuses to start without the plugins that its options belong to."""
    documents = findings.documents
    settings, origin = documents.pytest
    for fact in findings.facts:
        if fact.name == Kind.TEST_REQUIREMENT and re.fullmatch(
            r"pytest-benchmark[^;]*", fact.value
        ):
            # Each benchmark then runs once, as a test, and not for a second or more.
            findings.add(Kind.TEST_OPTION, "--benchmark-disable", fact.origin)
    options = [word for word in documents.pytest_words("addopts") if word.startswith("-")]
    options += [fact.value for fact in findings.facts if fact.name == Kind.TEST_OPTION]
    plugins = [*filter(None, map(plugin_for, [*options, *settings]))]
    for requirement in findings.parse(plugins + documents.pytest_words("required_plugins"), origin):
        if not requirement.url:
            findings.add(Kind.TEST_REQUIREMENT, str(requirement), origin)


def _read_python_version(findings: Findings, layout: Layout) -> None:
    documents = findings.documents
    findings.python_tested(documents.text(".python-version"), documents.path(".python-version"))
    tested = [fact.value for fact in findings.facts if fact.name == Kind.PYTHON_TESTED]
    if any(int(version[2:]) >= 12 for version in tested):
        return
    for path in sorted(documents.files):
        if layout.is_own_code(path):
            source = documents.files[path]
            for specifier, pattern in _REMOVED.items():
                if re.search(rb"(?m)^" + pattern, source):
                    findings.python_requires(specifier, path)


def _guess_name(files: Files, layout: Layout) -> str:
    """The first package, or failing that the first module."""
    sources = [path for path in files if layout.is_own_code(path)]
    packages = [path.removesuffix("/__init__.py") for path in sources if "/__init__.py" in path]
    first = min(packages or sources or ["project"], key=lambda path: (path.count("/"), path))
    return basename(first).removesuffix(".py")
