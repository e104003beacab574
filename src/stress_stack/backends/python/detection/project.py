"""Reads all of a Python project's declarations, and those of the packages that it is made of."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from posixpath import basename, relpath

from packaging.utils import canonicalize_name

from stress_stack.backends.build_tool import CommonFact, Project
from stress_stack.backends.ci import CiJob, ci_jobs
from stress_stack.backends.config_files import ConfigFiles
from stress_stack.backends.python.detection.ci_jobs import read_ci
from stress_stack.backends.python.detection.commands import read_test_options
from stress_stack.backends.python.detection.django_tests import read_django
from stress_stack.backends.python.detection.facts import Declarations, Purpose, PythonFact
from stress_stack.backends.python.detection.manifests_and_locks import (
    read_licence,
    read_locks,
    read_manifests,
    read_pytest_settings,
    read_python_version,
)
from stress_stack.backends.python.detection.nox import read_nox
from stress_stack.backends.python.detection.preparation import (
    read_migrations,
    read_prepared_files,
    read_variables,
)
from stress_stack.backends.python.detection.requirement_files import (
    find_requirement_files,
    read_requirement_file,
)
from stress_stack.backends.python.detection.tox import read_tox
from stress_stack.backends.python.layout import django_scripts
from stress_stack.backends.python.module_listing import ModuleListing
from stress_stack.backends.python.project_files import ProjectFiles
from stress_stack.backends.python.runner.parts import MEMBERS
from stress_stack.backends.python.workspace import enclosing_workspace, local_packages
from stress_stack.domain.files import Files, Layout, is_under

_SHARED_FACTS = frozenset(
    {PythonFact.PYTHON_REQUIRES, PythonFact.TEST_REQUIREMENT, PythonFact.DECLARED}
    | {PythonFact.UNINDEXED, PythonFact.CONSTRAINT, PythonFact.OVERRIDE, PythonFact.PIN}
)
_PACKAGE_FACTS = _SHARED_FACTS | {PythonFact.REQUIREMENT, PythonFact.NATIVE_CODE}


def detect_project(files: Files, layout: Layout) -> Project:
    top = ConfigFiles(files, "")
    jobs = list(ci_jobs(top))
    declared = _read_requirements(ProjectFiles(files, layout.root), layout, jobs)
    declared.config.malformed |= top.malformed
    _read_workspace(declared, layout, jobs)
    read_test_options(declared)
    read_pytest_settings(declared)
    scripts = django_scripts(ModuleListing(files), layout.root)
    read_django(declared, layout, scripts)
    read_prepared_files(declared, layout)
    read_migrations(declared)
    read_variables(declared, layout, scripts)
    read_licence(declared)
    read_python_version(declared, layout)
    for path in sorted(declared.config.malformed):
        declared.add(CommonFact.PROBLEM, f"{path} can't be parsed, and was ignored", path)
    return Project("python", declared.config.name[0] or _guess_name(files, layout), declared.facts)


def detect_package(files: Files, folder: str) -> Project:
    """What it takes to build and to import the package in this folder."""
    declared = _read_manifests(files, folder)
    return Project("python", declared.config.name[0], declared.facts)


def _read_manifests(files: Files, folder: str) -> Declarations:
    declared = Declarations(ProjectFiles(files, folder))
    read_manifests(declared)
    return declared


def _read_requirements(config: ProjectFiles, layout: Layout, jobs: Sequence[CiJob]) -> Declarations:
    declared = Declarations(config)
    # The order matters: later files refer to the extras and groups that earlier ones define.
    read_manifests(declared)
    listed = find_requirement_files(declared, layout)
    for path, use in listed.items():
        read_requirement_file(declared, path, use)
    read_tox(declared)
    read_nox(declared)
    if not _lists_test_requirements(declared):
        declared.take_development()
    if config.path("requirements.txt") in listed and not declared.values(PythonFact.REQUIREMENT):
        # The manifest gives little more than a name, so the code's own needs are in this file.
        read_requirement_file(declared, config.path("requirements.txt"), Purpose.TESTS)
    read_ci(declared, jobs)
    read_locks(declared)
    return declared


def _read_workspace(declared: Declarations, layout: Layout, jobs: Sequence[CiJob]) -> None:
    files = declared.config.files
    local = local_packages(ModuleListing(files), layout.root)
    if (enclosing := enclosing_workspace(files, layout.root)) is not None:
        shared = _read_requirements(ProjectFiles(files, enclosing), layout, jobs)
        declared.adopt(shared, _SHARED_FACTS)
    packages = [_read_requirements(ProjectFiles(files, f), layout, jobs) for f in local.members]
    for member in packages:
        read_pytest_settings(member)
    separate = [one.config.root for one in packages if _runs_apart(one.config, declared.config)]
    if tested := [f for f in separate if any(is_under(path, (f,)) for path in layout.suite_paths)]:
        folders = ":".join(relpath(folder, layout.root or ".") for folder in tested)
        declared.set_variable(MEMBERS, folders, declared.config.path("pyproject.toml"))
    for folder in local.siblings:
        sibling = _read_manifests(files, folder)
        sibling.forget_tests()
        packages.append(sibling)
    _take_wanted_extras(declared, packages)
    for package in packages:
        name, origin = package.config.name
        declared.add(PythonFact.LOCAL_PACKAGE, package.config.root or ".", origin)
        declared.add(PythonFact.LOCAL_NAME, name, origin)
        declared.adopt(package, _PACKAGE_FACTS)


def _take_wanted_extras(declared: Declarations, packages: list[Declarations]) -> None:
    """An extra that one package asks of another may in turn ask for more."""
    everyone = [declared, *packages]
    by_name = {canonicalize_name(package.config.name[0]): package for package in everyone}
    taken: set[tuple[str, str]] = set()
    while wanted := {pair for package in everyone for pair in package.wanted_extras} - taken:
        taken |= wanted
        for name, extra in sorted(wanted):
            if package := by_name.get(canonicalize_name(name)):
                package.take_extras([extra], Purpose.TESTS)


def _runs_apart(member: ProjectFiles, top: ProjectFiles) -> bool:
    """Unless the settings at the top show that one pytest is meant to run its tests too."""
    depth = member.root.count("/") + 1
    starts = ("/".join(top.path(path).split("/")[:depth]) for path in top.pytest_words("testpaths"))
    is_listed = any(fnmatchcase(member.root, s) or is_under(member.root, (s,)) for s in starts)
    return bool(member.pytest[0]) or not is_listed


def _lists_test_requirements(declared: Declarations) -> bool:
    names = (*declared.extras, *declared.groups)
    is_named = any(Purpose.of_group(name) is Purpose.TESTS for name in names)
    return is_named or bool(declared.values(PythonFact.TEST_REQUIREMENT))


def _guess_name(files: Files, layout: Layout) -> str:
    """The first package, or failing that the first module."""
    sources = [path for path in files if layout.is_own_code(path)]
    packages = [path.removesuffix("/__init__.py") for path in sources if "/__init__.py" in path]
    first = min(packages or sources or ["project"], key=lambda path: (path.count("/"), path))
    return basename(first).removesuffix(".py")
