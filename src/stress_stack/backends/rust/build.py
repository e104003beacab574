"""Cargo as a build tool, and what it detects in a project's manifests."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import islice
from pathlib import Path, PurePosixPath

from stress_stack.backends.build_tool import (
    BuildTool,
    CommonFact,
    Fact,
    Lock,
    LockContext,
    LockRequest,
    Project,
)
from stress_stack.backends.config_files import ConfigFiles, join, string, strings, table
from stress_stack.backends.licences import licence_facts
from stress_stack.backends.rust.ci_features import (
    NEEDS_NIGHTLY,
    CargoTest,
    cargo_tests,
    tests_members_together,
)
from stress_stack.backends.rust.layout import build_script, find_layout
from stress_stack.backends.rust.lock import DetectedFeatures, lock_workspace
from stress_stack.backends.rust.manifests import (
    Manifest,
    members,
    project_folder,
    read_toml,
    require_manifest,
    workspace_of,
)
from stress_stack.backends.rust.recipe import system_packages
from stress_stack.backends.rust.toolchain import exact_toolchain, suitable_toolchain
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import TREE
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree

_UNSTABLE = re.compile(
    rb"^[ \t]*(?:#!\[feature\(\s*|cargo-features\s*=\s*\[\s*\"|\[(?=unstable\]))([\w-]+)",
    re.MULTILINE,
)


class RustFact(StrEnum):
    PACKAGE = "package"
    EDITION = "edition"
    OLDEST_RUST = "rust_version"
    PINNED_TOOLCHAIN = "rust_toolchain"
    UNSTABLE = "unstable_feature"
    """One that only a nightly has. It is looked for if the project pins a nightly."""
    LOCK_FILE = "lock_file"
    BUILD_SCRIPT = "build_script"
    PROC_MACRO = "proc_macro"
    FEATURE = "feature"
    """One that a test requires, as `package/name`."""
    CI_FEATURE = "ci_feature"
    """One that CI turns on for the tests, as `package/name`."""
    UNIFIED = "unified_features"
    """The project's own command builds all members together."""


class Cargo(BuildTool):
    def layout(self, files: Files, root: str | None = None) -> Layout:
        return find_layout(files, project_folder(files) if root is None else root)

    def detect(self, files: Files, layout: Layout) -> Project:
        manifest = require_manifest(files, layout.root)
        workspace, packages = workspace_of(files, layout.root), members(files, layout.root)
        if not packages:
            raise InputError(
                f"{manifest.path()} declares no package, and its workspace has no member here.",
                "Name a package's folder in target.project.",
            )
        packages = [each for each in packages if not each.problem]
        facts = [fact for each in packages for fact in _package_facts(files, each, workspace)]
        calls = cargo_tests(files, layout.root)
        facts += [fact for each in packages for fact in _ci_features(each, calls)]
        if len(packages) > 1 and tests_members_together(workspace, calls):
            facts += [Fact(RustFact.UNIFIED, "true", workspace.path())]
        facts += _variables(files, layout.root)
        pins = _pinned_toolchain(files, layout.root)
        facts += pins
        if any(pin.value.startswith("nightly") for pin in pins):
            facts += islice(_unstable_features(files, layout), 1)
        if (lock := workspace.path("Cargo.lock")) in files:
            facts += [Fact(RustFact.LOCK_FILE, lock, lock)]
            facts += [
                Fact(CommonFact.SYSTEM_PACKAGE, name, lock) for name in system_packages(files[lock])
            ]
        facts += licence_facts(files, layout.root)
        licences = [fact for fact in facts if fact.name == CommonFact.LICENCE]
        facts = [fact for fact in facts if fact not in licences[1:]]
        name = manifest.package.get("name") or PurePosixPath(layout.root).name
        return Project("rust", str(name or packages[0].package.get("name", "")), tuple(facts))

    def toolchain(self, project: Project | None, version: str | None) -> ToolchainRequest:
        if version is not None:
            return exact_toolchain(version)
        project = project or Project("rust", "", ())
        pin = "".join(project.values(RustFact.PINNED_TOOLCHAIN))
        is_unstable = bool(project.values(RustFact.UNSTABLE))
        return suitable_toolchain(pin, project.values(RustFact.OLDEST_RUST), is_unstable)

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        features = DetectedFeatures(
            project.values(RustFact.FEATURE),
            project.values(RustFact.CI_FEATURE),
            are_unified=bool(project.values(RustFact.UNIFIED)),
        )
        lock = lock_workspace(context, tree, layout, features, request)
        return replace(lock, notes=(*_unmet_facts(project, lock.toolchain_version), *lock.notes))

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        return ("cargo test",) if (folder / "Cargo.toml").exists() else ()


def _unmet_facts(project: Project, version: str) -> Iterator[str]:
    """A note for each thing that the project asks for and does not get."""
    for fact in project.facts:
        is_pin = fact.name == RustFact.PINNED_TOOLCHAIN and fact.value.startswith(("1.", "nightly"))
        if is_pin and not version.startswith(fact.value):
            yield f"{fact.origin} asks for Rust {fact.value}; the tests run on {version}."


def _package_facts(files: Files, package: Manifest, workspace: Manifest) -> Iterator[Fact]:
    name, origin = str(package.package.get("name", "")), package.path()
    yield Fact(RustFact.PACKAGE, name, origin)
    for key, fact in (
        ("edition", RustFact.EDITION),
        ("rust-version", RustFact.OLDEST_RUST),
        ("license", CommonFact.LICENCE),
    ):
        value, source = package.package.get(key), origin
        if isinstance(value, dict):
            value, source = (
                table(workspace.content, "workspace", "package").get(key),
                workspace.path(),
            )
        if isinstance(value, str):
            yield Fact(fact, re.sub(r"\s*/\s*", " OR ", value), source)
    if (script := build_script(package)) in files and package.package.get("build") is not False:
        yield Fact(RustFact.BUILD_SCRIPT, script, origin)
    if any(table(package.content, "lib").get(key) for key in ("proc-macro", "proc_macro")):
        yield Fact(RustFact.PROC_MACRO, name, origin)
    tests = package.targets("test")
    for feature in sorted({f for test in tests for f in strings(test.get("required-features"))}):
        if "/" not in feature and not NEEDS_NIGHTLY.search(feature):
            yield Fact(RustFact.FEATURE, f"{name}/{feature}", origin)


def _ci_features(package: Manifest, calls: Sequence[CargoTest]) -> list[Fact]:
    """Those of the one call that has the most, since features of different calls may conflict."""
    name = string(package.package, "name")
    choices = (
        [
            Fact(RustFact.CI_FEATURE, f"{name}/{each}", call.origin)
            for each in call.features_of(package)
        ]
        for call in calls
    )
    return max(choices, key=len, default=[])


def _variables(files: Files, root: str) -> Iterator[Fact]:
    """Those that cargo's settings give to the tests that it starts. The nearest file wins."""
    for folder in map(str, reversed([PurePosixPath(root), *PurePosixPath(root).parents])):
        settings = ConfigFiles(files, join(folder))
        for file in (".cargo/config.toml", ".cargo/config"):
            for name, given in table(settings.toml(file), "env").items():
                value = given if isinstance(given, str) else string(given, "value")
                if table(given).get("relative") is True:
                    value = join(TREE, folder, value)
                if name.isascii() and name.isidentifier():
                    yield Fact(CommonFact.TEST_VARIABLE, f"{name}={value}", settings.path(file))


def _unstable_features(files: Files, layout: Layout) -> Iterator[Fact]:
    for path in sorted(path for path in files if path.endswith((".rs", ".toml"))):
        if layout.role(path) is not Role.OTHER and (found := _UNSTABLE.search(files[path])):
            yield Fact(RustFact.UNSTABLE, found[1].decode(), path)


def _pinned_toolchain(files: Files, root: str) -> list[Fact]:
    """As in rustup, the nearest file counts, and `rust-toolchain` may hold just a channel."""
    for folder in (PurePosixPath(root), *PurePosixPath(root).parents):
        for path in (str(folder / "rust-toolchain"), str(folder / "rust-toolchain.toml")):
            if path in files:
                document, problem = read_toml(files[path])
                bare = decode(files[path]).strip() if problem else ""
                channel = table(document, "toolchain").get("channel", bare)
                return [Fact(RustFact.PINNED_TOOLCHAIN, str(channel), path)] if channel else []
    return []
