"""Build the project's own wheel, with pinned tools and no network."""

import json
import re
from dataclasses import dataclass, replace
from email.message import Message
from email.parser import HeaderParser
from functools import cached_property
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from stress_stack.backends.build_tool import SCRIPTS, LockRequest, Project, ToolRun
from stress_stack.backends.config_files import join, string, strings, table
from stress_stack.backends.python.detection.facts import PythonFact, parse_requirement
from stress_stack.backends.python.detection.project import detect_package
from stress_stack.backends.python.layout import import_roots_of
from stress_stack.backends.python.lock.recipes import PYTHON, LockSandbox, error_line
from stress_stack.backends.python.lock.resolution import (
    Demand,
    Demands,
    Firmness,
    Resolution,
    UnresolvableError,
    resolve,
)
from stress_stack.backends.python.module_listing import ModuleListing
from stress_stack.backends.python.project_files import ProjectFiles
from stress_stack.domain.files import Layout
from stress_stack.sandbox.process import OUTPUTS
from stress_stack.store.trees import Tree

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "PDM_PEP517_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
    "PBR_VERSION",
)
_UNTAGGED_VERSION = "0.1.0"
# The last setuptools with `pkg_resources` and the `test` command, which many older setup.py files
# import.
_LENIENT_SETUPTOOLS = Demand("setuptools", (), SpecifierSet("<72"), Firmness.FIXED)
# Asking what else the backend wants costs about as much as a build, so it waits for a failure.
_BUILD_OR_ASK = f"""\
cd "$1"; shift
backend() {{ {PYTHON} {SCRIPTS}/build_wheel.py "$@"; }}
backend wheel "$@" || {{ backend requires "$@" > /dev/null 2>&1; exit 1; }}
"""


@dataclass(frozen=True)
class Wheel:
    files: Tree
    info: str
    """The name of its .dist-info folder."""

    @cached_property
    def metadata(self) -> Message:
        text = self.files[f"{self.info}/METADATA"].decode(errors="replace")
        return HeaderParser().parsestr(text)


@dataclass(frozen=True)
class WheelBuild:
    wheel: Wheel | None
    locks: dict[str, bytes]
    """The pinned build requirements."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Package:
    """The project, or another package that comes from the tree."""

    project: Project
    layout: Layout
    """With its own folder and import roots."""
    build: WheelBuild


def build_packages(
    sandbox: LockSandbox, tree: Tree, layout: Layout, project: Project, request: LockRequest
) -> list[Package]:
    """The project comes first."""
    listing, version = ModuleListing(tree), pretended_version(request.version)
    folders = [join(folder) for folder in project.values(PythonFact.LOCAL_PACKAGE)]
    parts = [(project, layout.root), *((detect_package(tree, f), f) for f in folders)]
    packages = []
    for part, folder in parts:
        roots = import_roots_of(listing, folder)
        own = replace(layout, root=folder, import_roots=roots) if folders else layout
        build = WheelBuilder(sandbox, tree, own, part, version).build(request.as_of)
        packages.append(Package(part, own, build))
    return packages


@dataclass(frozen=True)
class WheelBuilder:
    sandbox: LockSandbox
    tree: Tree
    layout: Layout
    project: Project
    version: str

    def build(self, as_of: str | None) -> WheelBuild:
        if not self.project.values(PythonFact.BUILD_BACKEND):
            config = ProjectFiles(self.tree, self.layout.root)
            note = "There is no packaging, so the code is only put on the path."
            return WheelBuild(
                None, {}, () if config.is_packaged or config.is_workspace else (note,)
            )
        wanted = self._demands(self.project.values(PythonFact.BUILD_REQUIREMENT))
        first = self._build_with(Demands(wanted))
        if any(demand.name == "setuptools" for demand in wanted):
            older = Demands((*wanted, _LENIENT_SETUPTOOLS))
        else:
            older = Demands(wanted, as_of=as_of)
        if first.wheel or older == Demands(wanted):
            return first
        second = self._build_with(older)
        return second if second.wheel else first

    def _build_with(self, demands: Demands) -> WheelBuild:
        try:
            resolution = resolve(self.sandbox, demands, "build requirements")
            run = self._call_backend(resolution)
            asked = self._demands(run.outputs.get("requires", b"").decode().splitlines())
            if not all(_is_met(demand, resolution) for demand in asked):
                demands = replace(demands, wanted=demands.wanted + asked)
                resolution = resolve(self.sandbox, demands, "build requirements")
                run = self._call_backend(resolution)
        except UnresolvableError as error:
            return self._failed(error.cause)
        files = run.outputs.folder("wheel")
        infos = [path for path in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", path)]
        if not (run.ok and infos):
            return self._failed(error_line(run.log) or run.ending)
        wheel = Wheel(files, infos[0].partition("/")[0])
        return WheelBuild(wheel, dict(resolution.locks), resolution.notes)

    def _failed(self, reason: str) -> WheelBuild:
        subject = f"The project in {self.layout.root}" if self.layout.root else "The project"
        note = (
            f"{subject} did not build, so its code is only put on the path: {reason} "
            "(see stages.deps.system_packages and stages.deps.toolchain)."
        )
        return WheelBuild(None, {}, (note,))

    def _demands(self, texts: list[str]) -> tuple[Demand, ...]:
        return tuple(
            Demand.of(requirement, Firmness.REQUIRED)
            for requirement in parse_requirements(texts)
            if not requirement.url and self.sandbox.applies(requirement)
        )

    def _call_backend(self, resolution: Resolution) -> ToolRun:
        config = ProjectFiles(self.tree, self.layout.root)
        backend = (
            self.project.values(PythonFact.BUILD_BACKEND)[0],
            *strings(config.pyproject, "build-system", "backend-path"),
        )
        return self.sandbox.run(
            "build the project",
            ("sh", "-c", _BUILD_OR_ASK, "sh", f"./{self.layout.root}", OUTPUTS, *backend),
            self.tree.edit(self._version_files(config, resolution)),
            locks=resolution.locks,
            compilers=resolution.needs_compilers
            or bool(self.project.values(PythonFact.NATIVE_CODE)),
            variables={
                **dict.fromkeys(_VERSION_VARIABLES, self.version),
                "SOURCE_DATE_EPOCH": "315532800",
                "SKIP_GIT_SDIST": "1",
            },
        )

    def _version_files(self, config: ProjectFiles, resolution: Resolution) -> dict[str, bytes]:
        """For tools that read no variable: the files that a source release has."""
        files = {}
        settings = table(config.pyproject, "tool", "versioneer")
        settings = settings or table(config.setup_cfg, "versioneer")
        if (path := join(config.root, string(settings, "versionfile_source"))) in self.tree:
            known = {"version": self.version, "dirty": False, "error": None, "date": None}
            text = json.dumps(known | {"full-revisionid": None}, indent=1)
            files[path] = (
                f"import json\nversion_json = '''\n{text}\n'''  # END VERSION_JSON\n"
                "def get_versions():\n    return json.loads(version_json)\n"
            ).encode()
        if resolution.versions.keys() & {"versioningit", "setuptools-git-versioning"}:
            info = f"Metadata-Version: 2.1\nName: {self.project.name}\nVersion: {self.version}\n"
            files[config.path("PKG-INFO")] = info.encode()
        return files


def pretended_version(tag: str) -> str:
    """The version for build tools that would read it from git, since the tree has no history."""
    found = re.search(r"\d+(\.\d+)*((a|b|rc|\.post|\.dev)\d+)*", tag)
    try:
        return str(Version(tag))
    except InvalidVersion:
        return str(Version(found[0])) if found else _UNTAGGED_VERSION


def parse_requirements(texts: list[str]) -> list["Requirement"]:
    """Those of the texts that are well formed, parsed."""
    parsed = []
    for text in texts:
        try:
            parsed.append(parse_requirement(text))
        except ValueError:
            continue
    return parsed


def _is_met(demand: Demand, resolution: Resolution) -> bool:
    version = resolution.versions.get(demand.name)
    return version is not None and demand.specifier.contains(version, prereleases=True)
