"""pyproject.toml, setup.cfg and setup.py."""

import re

from packaging.utils import canonicalize_name

from stress_stack.backends.python.detection.findings import Findings, Group, Use
from stress_stack.backends.python.detection.poetry import read_poetry
from stress_stack.backends.python.detection.requirement_files import (
    read_requirement_file,
    requirement_lines,
)
from stress_stack.backends.python.documents import Table, items, string, strings, table
from stress_stack.backends.python.facts import Kind

LEGACY_BACKEND = "setuptools.build_meta:__legacy__"


def read_manifests(findings: Findings) -> None:
    documents = findings.documents
    findings.add(Kind.NAME, *documents.name)
    _read_pyproject(findings)
    options = {
        **table(documents.setup_cfg, "metadata"),
        **table(documents.setup_cfg, "options"),
        "extras_require": table(documents.setup_cfg, "options.extras_require"),
    }
    _read_setuptools(findings, options, documents.path("setup.cfg"))
    _read_setuptools(findings, documents.setup_py, documents.path("setup.py"))
    read_poetry(findings)
    _read_build_system(findings)
    for name in findings.extras:
        findings.take_extras([name], Use.of_group(name))
    for name in findings.groups:
        findings.take_groups([name], Use.of_group(name))
    _read_hatch(findings)


def _read_pyproject(findings: Findings) -> None:
    pyproject = findings.documents.pyproject
    origin = findings.documents.path("pyproject.toml")
    project, tool = table(pyproject, "project"), table(pyproject, "tool")
    flit = table(tool, "flit", "metadata")
    for source in (project, flit):
        findings.python_requires(string(source, "requires-python"), origin)
        for classifier in strings(source, "classifiers"):
            findings.python_tested(classifier, origin)
    runtime = [*strings(project, "dependencies"), *strings(flit, "requires")]
    findings.require(runtime, Use.RUNTIME, origin)
    extras = {**table(project, "optional-dependencies"), **table(flit, "requires-extra")}
    for name in extras:
        findings.extras[canonicalize_name(name)] = Group(tuple(strings(extras, name)), origin)
    dynamic = table(tool, "setuptools", "dynamic")
    for name in strings(dynamic, "dependencies", "file"):
        read_requirement_file(findings, findings.documents.path(name), Use.RUNTIME)
    groups: dict[str, object] = {
        canonicalize_name(name): entries
        for source in (
            table(tool, "pdm", "dev-dependencies"),
            table(pyproject, "dependency-groups"),
        )
        for name, entries in source.items()
    }
    for name in groups:
        findings.groups[name] = Group(tuple(_flatten(groups, name, set())), origin)
    findings.require(strings(tool, "uv", "dev-dependencies"), Use.DEVELOPMENT, origin)
    for requirement in findings.parse(strings(tool, "uv", "constraint-dependencies"), origin):
        if not requirement.url:
            findings.add(Kind.CONSTRAINT, str(requirement), origin)
    for name in table(tool, "uv", "sources"):
        if table(tool, "uv", "sources", name).keys() & {"git", "url", "path", "workspace"}:
            findings.add(Kind.UNINDEXED, canonicalize_name(name), origin)


def _flatten(groups: dict[str, object], name: str, seen: set[str]) -> list[str]:
    if name in seen:
        return []
    seen.add(name)
    found = [text for text in strings(groups, name) if not text.startswith("-")]
    for entry in items(groups, name):
        if included := string(entry, "include-group"):
            found += _flatten(groups, canonicalize_name(included), seen)
    return found


def _read_setuptools(findings: Findings, options: Table, origin: str) -> None:
    def listed(source: Table, key: str) -> list[str]:
        value = string(source, key)
        if not value.startswith("file:"):
            return strings(source, key)
        names = value.removeprefix("file:").split(",")
        texts = (findings.documents.text(name.strip()) for name in names)
        return [line for text in texts for line in requirement_lines(text) if line[0] != "-"]

    findings.python_requires(string(options, "python_requires"), origin)
    for classifier in strings(options, "classifiers"):
        findings.python_tested(classifier, origin)
    findings.require(listed(options, "install_requires"), Use.RUNTIME, origin)
    findings.require(listed(options, "tests_require"), Use.TESTS, origin)
    for requirement in findings.parse(strings(options, "setup_requires"), origin):
        if not requirement.url:
            findings.add(Kind.BUILD_REQUIREMENT, str(requirement), origin)
    extras = table(options, "extras_require")
    for key in extras:
        name, _, marker = key.partition(":")
        texts = tuple(f"{text}; {marker}" if marker else text for text in listed(extras, key))
        if name:
            known = findings.extras.get(canonicalize_name(name), Group((), origin))
            findings.extras[canonicalize_name(name)] = Group(known.requirements + texts, origin)
        else:
            findings.require(texts, Use.RUNTIME, origin)


def _read_build_system(findings: Findings) -> None:
    documents = findings.documents
    if not documents.is_packaged:
        return
    system = table(documents.pyproject, "build-system")
    origin = documents.path(
        next(filter(documents.has, ("pyproject.toml", "setup.py", "setup.cfg")))
    )
    backend, requires = string(system, "build-backend"), strings(system, "requires")
    if not system and table(documents.pyproject, "tool", "poetry"):
        backend, requires = "poetry.core.masonry.api", ["poetry-core"]
    if not backend:
        backend, requires = LEGACY_BACKEND, [*requires, "setuptools"]
    findings.add(Kind.BUILD_BACKEND, backend, origin)
    for requirement in findings.parse(requires, origin):
        if not requirement.url:
            findings.add(Kind.BUILD_REQUIREMENT, str(requirement), origin)
    script = documents.text("setup.py")
    if re.search(r"\b(ext_modules|cffi_modules|rust_extensions|cythonize)\b", script):
        findings.add(Kind.NATIVE_CODE, "extension modules", documents.path("setup.py"))
    elif (
        re.search(r"mesonpy|scikit_build|maturin", backend)
        or items(documents.pyproject, "tool", "setuptools", "ext-modules")
        or any(re.match(r"(?i)cython|pybind11|nanobind", text) for text in requires)
    ):
        findings.add(Kind.NATIVE_CODE, "extension modules", origin)


def _read_hatch(findings: Findings) -> None:
    documents = findings.documents
    for environments, origin in (
        (table(documents.pyproject, "tool", "hatch", "envs"), documents.path("pyproject.toml")),
        (table(documents.toml("hatch.toml"), "envs"), documents.path("hatch.toml")),
    ):
        for name, environment in environments.items():
            use = Use.of_group({"default": "dev", "hatch-test": "test"}.get(name, name))
            for key in ("dependencies", "extra-dependencies"):
                findings.require(strings(environment, key), use, origin)
            findings.take_extras(strings(environment, "features"), use, origin)
            findings.take_groups(strings(environment, "dependency-groups"), use)
