"""The build tool for Python: read the packaging, build the project, and pin the rest with uv."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import basename

from packaging.utils import canonicalize_name

from stress_stack.backends.build_tool import (
    BuildTool,
    CommonFact,
    Lock,
    LockContext,
    LockRequest,
    Project,
    working_text,
)
from stress_stack.backends.python.detection.facts import Declarations, Purpose, PythonFact
from stress_stack.backends.python.detection.manifests_and_locks import (
    read_licence,
    read_locks,
    read_manifests,
    read_pytest_settings,
    read_python_version,
)
from stress_stack.backends.python.detection.requirement_files import (
    find_requirement_files,
    read_requirement_file,
)
from stress_stack.backends.python.detection.tox_nox_ci import (
    read_ci,
    read_nox,
    read_test_options,
    read_tox,
)
from stress_stack.backends.python.known_packages import DISTRIBUTIONS, PLUGIN_FIXTURES, plugin_for
from stress_stack.backends.python.layout import find_layout
from stress_stack.backends.python.lock.project_layer import fit_layer, own_modules, project_layer
from stress_stack.backends.python.lock.recipes import LockSandbox, SystemNeeds, shipped_recipe
from stress_stack.backends.python.lock.requirements import (
    declared_requirements,
    read_extra,
    select_requirements,
)
from stress_stack.backends.python.lock.resolution import resolve
from stress_stack.backends.python.lock.wheel import WheelBuilder, pretended_version
from stress_stack.backends.python.project_files import ProjectFiles
from stress_stack.backends.python.toolchain import (
    OLDEST_MINOR,
    PREFERRED_MINOR,
    find_python,
    suitable_minor,
)
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.runner_protocol import RunReport
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree

_MODULE = re.compile(r"""(?:No module named|could not import) \\?['"]([\w.]+)""")
_FIXTURE = re.compile(r"fixture '(\w+)' not found")
_OPTIONS = re.compile(r"(?:unrecognized arguments|Unknown config option): (.*)")
# Later releases of setuptools no longer have `pkg_resources`.
_LAST_WITH_PKG_RESOURCES = "setuptools<81"
# This keeps the user's own pytest out of the output folder.
_CONFTEST = '''\
"""Written by stress-stack: the tests in these folders are not part of your own suite."""

import os
import sys

collect_ignore = {folders!r}

# Loading this file put its folder on the import path, and took the name `conftest`.
_HERE = os.path.dirname(os.path.abspath(__file__))
if _HERE in sys.path[:1]:
    del sys.path[0]


def pytest_plugin_registered(plugin):
    if getattr(plugin, "__name__", "") == "conftest" and plugin.__file__ != __file__:
        sys.modules["conftest"] = plugin
'''


class PythonPackaging(BuildTool):
    def layout(self, files: Files, root: str | None = None) -> Layout:
        return find_layout(files, root)

    def detect(self, files: Files, layout: Layout) -> Project:
        if layout.root and not any(path.startswith(f"{layout.root}/") for path in files):
            raise InputError(
                f"The repository has no folder {layout.root!r}.",
                "Set target.project to the folder that holds the Python project.",
            )
        config = ProjectFiles(files, layout.root)
        declared = Declarations(config)
        # The order matters: later files refer to the extras and groups that earlier ones define.
        read_manifests(declared)
        for path, use in find_requirement_files(declared, layout).items():
            read_requirement_file(declared, path, use)
        read_tox(declared)
        read_nox(declared)
        if not _lists_test_requirements(declared):
            declared.take_development()
        read_ci(declared)
        read_test_options(declared)
        read_pytest_settings(declared)
        read_locks(declared)
        read_licence(declared)
        read_python_version(declared, layout)
        for path in sorted(config.malformed):
            declared.add(CommonFact.PROBLEM, f"{path} can't be parsed, and was ignored", path)
        return Project("python", config.name[0] or _guess_name(files, layout), declared.facts)

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        project = project or Project("python", "", ())
        version = version or f"3.{suitable_minor(project)}"
        given = re.fullmatch(r"3\.(\d+)(\.\d+)?", version)
        if not given or int(given[1]) < OLDEST_MINOR:
            raise SpecError(
                f"stages.deps.toolchain is {version!r}, "
                f"which is not Python 3.{OLDEST_MINOR} or later.",
                'Give a version such as "3.12".',
            )
        variant = "" if project.values(PythonFact.NATIVE_CODE) else "-slim"
        return ToolchainRequest(
            f"python:{version}{variant}", partial(find_python, version, variant)
        )

    def versions_as_of(self, day: str) -> Sequence[str]:
        """From the newest Python of that day. Since 3.8, in 2019, one has come each October."""
        newest = OLDEST_MINOR + int(day[:4]) - 2019 - (day[5:7] < "10")
        return [f"3.{minor}" for minor in range(max(newest, OLDEST_MINOR), PREFERRED_MINOR)]

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        read_extra(request)  # A bad entry is refused before anything is run.
        system = SystemNeeds(
            request.system_packages, tuple(project.values(CommonFact.SYSTEM_PACKAGE))
        )
        sandbox = LockSandbox(context, system)
        version = pretended_version(request.version)
        build = WheelBuilder(sandbox, tree, layout, project, version).build()
        demands, left_out = select_requirements(sandbox, project, build.wheel, request)
        resolution = resolve(sandbox, demands, "dependencies")
        modules = own_modules(tree, layout)
        if build.wheel:
            shipped = {path.removesuffix(".py") for path in build.wheel.files}
            modules = {name for name in modules if {name, f"{name}/__init__"} & shipped}
        system = replace(system, compilers=resolution.needs_compilers)
        pins = {f"build/{path}": text for path, text in build.locks.items()}
        return Lock(
            recipe=sandbox.tree(shipped_recipe(resolution.locks, system, modules)).digest,
            project_layer=project_layer(build.wheel, tree, layout, version).edit(pins).digest,
            toolchain_version=sandbox.markers["python_full_version"],
            packages=len(resolution.versions),
            notes=(*project.problems, *build.notes, *left_out, *resolution.notes),
        )

    def missing(self, project: Project, report: RunReport) -> tuple[str, ...]:
        declared = declared_requirements(project)
        messages = {entry.message for entry in report.load_errors}
        messages |= {result.message for result in report.results}
        found = set()
        for message in messages:
            for names in _providers(message):
                name = next(
                    (name for name in map(canonicalize_name, names) if name in declared), None
                )
                if name == "setuptools" and "pkg_resources" in message:
                    found.add(_LAST_WITH_PKG_RESOURCES)
                elif name:
                    found.add(declared[name])
        return tuple(sorted(found))

    def fit_layer(self, layer: Tree, layout: Layout) -> Tree:
        return fit_layer(layer, layout)

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        return {"conftest.py": _CONFTEST.format(folders=sorted(folders)).encode()}

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        names = ("pyproject.toml", "setup.cfg", "tox.ini", "setup.py", "pytest.ini")
        settings = "".join(working_text(folder / name) for name in names)
        if not (settings or any(folder.glob("test*/test_*.py")) or any(folder.glob("test_*.py"))):
            return ()
        python = _python_command(folder, virtualenv)
        has_ruff = "[tool.ruff" in settings or (folder / "ruff.toml").exists()
        # An installed copy may be absent, or another worktree's.
        path = "PYTHONPATH=src " if any(folder.glob("src/**/*.py")) else ""
        return [*[f"{python} -m ruff check"] * has_ruff, f"{path}{python} -m pytest -q"]


def _lists_test_requirements(declared: Declarations) -> bool:
    names = (*declared.extras, *declared.groups)
    return any(Purpose.of_group(name) is Purpose.TESTS for name in names) or any(
        fact.name == PythonFact.TEST_REQUIREMENT for fact in declared.facts
    )


def _guess_name(files: Files, layout: Layout) -> str:
    """The first package, or failing that the first module."""
    sources = [path for path in files if layout.is_own_code(path)]
    packages = [path.removesuffix("/__init__.py") for path in sources if "/__init__.py" in path]
    first = min(packages or sources or ["project"], key=lambda path: (path.count("/"), path))
    return basename(first).removesuffix(".py")


def _providers(message: str) -> Iterator[list[str]]:
    """For each thing that a message says is missing, the likeliest distributions to provide it."""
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


def _python_command(folder: Path, virtualenv: str | None) -> str:
    for lock, tool in (("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm")):
        if (folder / lock).exists() and shutil.which(tool):
            return f"{tool} run python"
    if virtualenv:
        # Unlike a path to its program, this also works in CI and in a worktree, which lack it.
        return f'PATH="$PWD/{virtualenv}/bin:$PATH" python'
    return "python" if shutil.which("python") else "python3"
