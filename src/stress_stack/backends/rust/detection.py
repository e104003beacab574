"""What a Cargo project says about itself."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from stress_stack.backends.build_tool import Fact, Project
from stress_stack.backends.licences import licence_facts
from stress_stack.backends.rust.layout import build_script
from stress_stack.backends.rust.manifests import (
    Manifest,
    members,
    read_toml,
    require_manifest,
    strings,
    table,
    workspace_of,
)
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Files, Layout

FEATURE = "feature"
PINNED = "rust_toolchain"
LEAST = "rust_version"
SYSTEM_PACKAGE = "system_package"
_SYSTEM_PACKAGES = {
    "alsa-sys": "libasound2-dev",
    "bindgen": "libclang-dev",
    "cmake": "cmake",
    "libdbus-sys": "libdbus-1-dev",
    "libsqlite3-sys": "libsqlite3-dev",
    "libudev-sys": "libudev-dev",
    "openssl-sys": "libssl-dev",
    "pkg-config": "pkg-config",
    "pq-sys": "libpq-dev",
    "prost-build": "protobuf-compiler",
}


def detect(files: Files, layout: Layout) -> Project:
    manifest = require_manifest(files, layout.root)
    workspace, packages = workspace_of(files, layout.root), members(files, layout.root)
    if not packages:
        raise InputError(
            f"{manifest.path()} declares no package, and its workspace has no member here.",
            "Name a package's folder in target.project.",
        )
    facts = [fact for package in packages for fact in _of_package(files, package, workspace)]
    facts += _toolchain(files, layout.root)
    if (lock := workspace.path("Cargo.lock")) in files:
        facts += [Fact("lock_file", lock, lock)]
        facts += [Fact(SYSTEM_PACKAGE, name, lock) for name in system_packages(files[lock])]
    facts += licence_facts(files, layout.root)
    licences = [fact for fact in facts if fact.name == "licence"]
    facts = [fact for fact in facts if fact not in licences[1:]]
    name = manifest.package.get("name") or PurePosixPath(layout.root).name
    return Project("rust", str(name or packages[0].package.get("name", "")), tuple(facts))


def system_packages(lock: bytes) -> list[str]:
    """The Debian packages that well-known crates in a lock file build with."""
    crates = re.findall(r'^name = "(.+)"', lock.decode(errors="replace"), re.MULTILINE)
    return sorted({_SYSTEM_PACKAGES[name] for name in crates if name in _SYSTEM_PACKAGES})


def _of_package(files: Files, package: Manifest, workspace: Manifest) -> Iterator[Fact]:
    name, origin = str(package.package.get("name", "")), package.path()
    yield Fact("package", name, origin)
    for key, fact in (("edition", "edition"), ("rust-version", LEAST), ("license", "licence")):
        value, source = package.package.get(key), origin
        if isinstance(value, dict):
            value, source = (
                table(workspace.content, "workspace", "package").get(key),
                workspace.path(),
            )
        if isinstance(value, str):
            yield Fact(fact, re.sub(r"\s*/\s*", " OR ", value), source)
    if (script := build_script(package)) in files and package.package.get("build") is not False:
        yield Fact("build_script", script, origin)
    if any(table(package.content, "lib").get(key) for key in ("proc-macro", "proc_macro")):
        yield Fact("proc_macro", name, origin)
    tests = package.targets("test")
    for feature in sorted({f for test in tests for f in strings(test.get("required-features"))}):
        if "/" not in feature and not re.search("nightly|unstable", feature):
            yield Fact(FEATURE, f"{name}/{feature}", origin)
    for test in (test for test in tests if test.get("harness") is False):
        yield Fact("own_harness", str(test.get("name", "")), origin)


def _toolchain(files: Files, root: str) -> list[Fact]:
    """The nearest file counts. The older name may hold a bare channel."""
    for folder in (PurePosixPath(root), *PurePosixPath(root).parents):
        for path in (str(folder / "rust-toolchain"), str(folder / "rust-toolchain.toml")):
            if path in files:
                document, problem = read_toml(files[path])
                bare = files[path].decode("utf-8-sig", errors="replace").strip() if problem else ""
                channel = table(document, "toolchain").get("channel", bare)
                return [Fact(PINNED, str(channel), path)] if channel else []
    return []
