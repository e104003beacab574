"""Cargo as a build tool, and what it detects in a project's manifests."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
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
from stress_stack.backends.config_files import strings, table
from stress_stack.backends.licences import licence_facts
from stress_stack.backends.rust.layout import build_script, find_layout
from stress_stack.backends.rust.lock import lock_workspace, system_packages
from stress_stack.backends.rust.manifests import (
    Manifest,
    members,
    project_folder,
    read_toml,
    require_manifest,
    workspace_of,
)
from stress_stack.backends.rust.toolchain import exact_toolchain, suitable_toolchain
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Files, Layout
from stress_stack.domain.text import decode
from stress_stack.sandbox.protocol import ToolchainRequest
from stress_stack.store.trees import Tree


class RustFact(StrEnum):
    PACKAGE = "package"
    EDITION = "edition"
    OLDEST_RUST = "rust_version"
    PINNED_TOOLCHAIN = "rust_toolchain"
    LOCK_FILE = "lock_file"
    BUILD_SCRIPT = "build_script"
    PROC_MACRO = "proc_macro"
    FEATURE = "feature"
    """One that a test requires, as `package/name`."""
    OWN_HARNESS = "own_harness"
    """A test with `harness = false`."""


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
        facts = [fact for each in packages for fact in _package_facts(files, each, workspace)]
        facts += _pinned_toolchain(files, layout.root)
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
        return suitable_toolchain(pin, project.values(RustFact.OLDEST_RUST))

    def lock(
        self,
        context: LockContext,
        tree: Tree,
        layout: Layout,
        project: Project,
        request: LockRequest,
    ) -> Lock:
        lock = lock_workspace(context, tree, layout, project.values(RustFact.FEATURE), request)
        return replace(lock, notes=(*_unmet_facts(project, lock.toolchain_version), *lock.notes))

    def check_commands(self, folder: Path, virtualenv: str | None) -> Sequence[str]:
        return ("cargo test",) if (folder / "Cargo.toml").exists() else ()


def _unmet_facts(project: Project, version: str) -> Iterator[str]:
    """A note for each thing that the project asks for and does not get."""
    for fact in project.facts:
        is_pin = fact.name == RustFact.PINNED_TOOLCHAIN and fact.value[0].isdigit()
        if is_pin and not version.startswith(fact.value):
            yield f"{fact.origin} asks for Rust {fact.value}; the tests run on {version}."
        if fact.name == RustFact.OWN_HARNESS:
            yield f"The test {fact.value} has a harness of its own, so it is not run."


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
        if "/" not in feature and not re.search("nightly|unstable", feature):
            yield Fact(RustFact.FEATURE, f"{name}/{feature}", origin)
    for test in (test for test in tests if test.get("harness") is False):
        yield Fact(RustFact.OWN_HARNESS, str(test.get("name", "")), origin)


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
