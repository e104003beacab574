"""The build tool for Python: read the packaging, build the project, and pin the rest with uv."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from stress_stack.backends.build_tool import (
    BuildTool,
    CommonFact,
    Lock,
    LockContext,
    LockRequest,
    Project,
    working_text,
)
from stress_stack.backends.python.detection.facts import PythonFact
from stress_stack.backends.python.detection.project import detect_project
from stress_stack.backends.python.layout import find_layout
from stress_stack.backends.python.lock.missing import missing_requirements
from stress_stack.backends.python.lock.project_layer import (
    fit_layer,
    installed_modules,
    project_layer,
)
from stress_stack.backends.python.lock.recipes import LockSandbox, SystemNeeds, shipped_recipe
from stress_stack.backends.python.lock.requirements import read_extra, select_requirements
from stress_stack.backends.python.lock.resolution import resolve_what_builds
from stress_stack.backends.python.lock.wheel import build_packages, pretended_version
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
        return detect_project(files, layout)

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
        packages = build_packages(sandbox, tree, layout, project, request)
        demands, left_out = select_requirements(sandbox, packages, request)
        resolution = resolve_what_builds(sandbox, demands)
        modules = {name for package in packages for name in installed_modules(package, tree)}
        system = replace(system, compilers=resolution.needs_compilers)
        unbuilt = (note for package in packages for note in package.build.notes)
        return Lock(
            recipe=sandbox.tree(shipped_recipe(resolution.locks, system, modules)).digest,
            project_layer=project_layer(packages, tree, layout, version).digest,
            toolchain_version=sandbox.markers["python_full_version"],
            packages=len(resolution.versions),
            notes=(*project.problems, *unbuilt, *left_out, *resolution.notes),
        )

    def missing(self, project: Project, report: RunReport) -> tuple[str, ...]:
        return missing_requirements(project, report)

    def fit_layer(self, layer: Tree, layout: Layout) -> Tree:
        return fit_layer(layer, layout)

    def exclusion_files(self, folders: Sequence[str]) -> Files:
        return {"conftest.py": _CONFTEST.format(folders=sorted(folders)).encode()}

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        names = ("pyproject.toml", "setup.cfg", "tox.ini", "setup.py", "pytest.ini")
        settings = "".join(working_text(folder / name) for name in names)
        if "django" in working_text(folder / "manage.py") and "pytest" not in settings:
            return [f"{_python_command(folder, virtualenv)} manage.py test"]
        if not (settings or any(folder.glob("test*/test_*.py")) or any(folder.glob("test_*.py"))):
            return ()
        python = _python_command(folder, virtualenv)
        has_ruff = "[tool.ruff" in settings or (folder / "ruff.toml").exists()
        # An installed copy may be absent, or another worktree's.
        path = "PYTHONPATH=src " if any(folder.glob("src/**/*.py")) else ""
        return [*[f"{python} -m ruff check"] * has_ruff, f"{path}{python} -m pytest -q"]


def _python_command(folder: Path, virtualenv: str | None) -> str:
    for lock, tool in (("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm")):
        if (folder / lock).exists() and shutil.which(tool):
            return f"{tool} run python"
    if virtualenv:
        # Unlike a path to its program, this also works in CI and in a worktree, which lack it.
        return f'PATH="$PWD/{virtualenv}/bin:$PATH" python'
    return "python" if shutil.which("python") else "python3"
