"""Locking a Cargo project. Cargo resolves; none of the project's code is compiled or run."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any

from stress_stack.backends.build_tool import Lock, LockContext, LockRequest, Project
from stress_stack.backends.rust.detection import FEATURE, PINNED, system_packages
from stress_stack.backends.rust.host import OLDEST_MINOR
from stress_stack.backends.rust.manifests import MANIFEST, read_toml, table
from stress_stack.backends.rust.recipe import TOOLCHAIN, bare_recipe, install_files
from stress_stack.domain.errors import BuildError, DownloadError, SpecError
from stress_stack.domain.files import Layout, is_under
from stress_stack.sandbox.process import DOWNLOADS, OUTPUTS, TREE, Process, Recipe
from stress_stack.store.trees import Tree

# Cargo keeps what a committed lock pins, and adds only what the manifests have gained since.
_RESOLVE = f"""\
set -eu
{TOOLCHAIN}
rustc -vV | sed -n 's/^release: //p' > {OUTPUTS}/version
export CARGO_HOME={DOWNLOADS}/cargo CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback
mkdir -p $CARGO_HOME 2> /dev/null || CARGO_HOME=$(mktemp -d)
cd "$1"
cargo metadata --format-version 1 --all-features --filter-platform "$machine" > {OUTPUTS}/metadata
workspace=$(cargo locate-project --workspace --message-format plain)
cp "${{workspace%/*}}/Cargo.lock" {OUTPUTS}
"""
_UNREACHABLE = re.compile(
    r"spurious network error|Could(n't| not) (resolve|connect)|Timeout was reached|SSL|got 5\d\d"
)
_SETTINGS = (".cargo/config.toml", ".cargo/config")
_EMPTY_CRATE = b"fn main() {}\n"

type Described = dict[str, Any]


def lock(
    workshop: LockContext, tree: Tree, layout: Layout, project: Project, request: LockRequest
) -> Lock:
    outputs = _resolve(workshop, tree, layout)
    version, pins = outputs["version"].decode().strip(), outputs["Cargo.lock"]
    described = json.loads(outputs["metadata"])
    packages: list[Described] = described["packages"]
    local = [package for package in packages if package["source"] is None]
    own = [
        package
        for package in local
        if package["id"] in described["workspace_members"]
        and (not layout.root or is_under(_inside(package["manifest_path"]), (layout.root,)))
    ]
    folder = _inside(described["workspace_root"])
    settings = {path: tree[path] for path in _settings(layout.root) if path in tree}
    skeleton = {path: text for package in local for path, text in _skeleton(tree, package)}
    skeleton[posixpath.join(folder, MANIFEST)] = tree[posixpath.join(folder, MANIFEST)]
    sources = [table(read_toml(text)[0], "source").values() for text in settings.values()]
    is_vendored = any("directory" in table(source) for listed in sources for source in listed)
    features = _features(own, project.values(FEATURE), request)
    files = bare_recipe(request.system_packages, system_packages(pins))
    files |= install_files(pins, folder, skeleton | settings, features, is_vendored)
    return Lock(
        Tree.of(workshop.objects, files).digest,
        Tree.of(workshop.objects, {posixpath.join("tree", folder, "Cargo.lock"): pins}).digest,
        version,
        len(packages) - len(local),
        tuple(_notes(project, version, own, [p for p in packages if p not in local])),
    )


def _resolve(workshop: LockContext, tree: Tree, layout: Layout) -> Tree:
    objects = workshop.objects
    recipe = Recipe(workshop.toolchain, Tree.of(objects, bare_recipe()).digest)
    argv = ("sh", "-c", _RESOLVE, "sh", f"{TREE}/{layout.root}")
    result = workshop.run(
        Process("resolve crates", argv, recipe, tree.digest, installs=True, limits=workshop.limits)
    )
    outputs, log = Tree(objects, result.outputs), objects.get(result.log).decode(errors="replace")
    version = re.match(rb"1\.(\d+)", outputs.get("version", b""))
    if not version or int(version[1]) < OLDEST_MINOR:
        raise BuildError(
            f"The toolchain has no working Rust 1.{OLDEST_MINOR} or later. {log.strip()[-300:]}",
            "Set stages.deps.toolchain or stages.container.base_image.",
        )
    if result.ok:
        return outputs
    said = "\n".join(log[max(log.find("error"), 0) :].strip().splitlines()[:10])
    if _UNREACHABLE.search(log):
        raise DownloadError(
            f"Cargo could not reach a registry:\n{said}",
            "Try again. Behind a proxy, set https_proxy and sandbox.ca_bundle.",
        )
    raise BuildError(
        f"Cargo can't resolve the dependencies:\n{said or result.ending.value}",
        "For another cargo, set stages.deps.toolchain; for another package, target.project.",
    )


def _inside(path: str) -> str:
    return posixpath.relpath(path, TREE).removesuffix(".")


def _settings(root: str) -> Iterator[str]:
    names = root.split("/") if root else []
    for depth in range(len(names) + 1):
        yield from (posixpath.join(*names[:depth], name) for name in _SETTINGS)


def _skeleton(tree: Tree, package: Described) -> Iterator[tuple[str, bytes]]:
    """Targets that cargo finds by itself are left out, so that a new test is no new recipe."""
    manifest = _inside(package["manifest_path"])
    yield manifest, tree[manifest]
    for target in package["targets"]:
        is_found = target["kind"][0] in ("test", "example", "bench")
        if not is_found or target["name"].encode() in tree[manifest]:
            yield _inside(target["src_path"]), _EMPTY_CRATE


def _features(
    own: Sequence[Described], detected: Sequence[str], request: LockRequest
) -> dict[str, tuple[str, list[str]]]:
    """An extra requirement is a feature, as `name` or `package/name`."""
    known = {n for p in own for f in p["features"] for n in (f, f"{p['name']}/{f}")}
    if not request.as_of and (unknown := [name for name in request.extra if name not in known]):
        choices = ", ".join(sorted(name for name in known if "/" not in name)) or "none"
        raise SpecError(
            f'stages.deps.extra: for Rust it names features, and there is no "{unknown[0]}".',
            f"The project has: {choices}.",
        )
    wanted = {*detected, *request.extra}
    return {
        _inside(package["manifest_path"]): (
            package["name"],
            sorted(f for f in package["features"] if wanted & {f, f"{package['name']}/{f}"}),
        )
        for package in own
    }


def _notes(
    project: Project, version: str, own: Sequence[Described], others: Sequence[Described]
) -> Iterator[str]:
    for fact in project.facts:
        if fact.name == PINNED and fact.value[0].isdigit() and not version.startswith(fact.value):
            yield f"{fact.origin} asks for Rust {fact.value}; the tests run on {version}."
        if fact.name == "own_harness":
            yield f"The test {fact.value} has a harness of its own, so it is not run."
    for other in (other for other in others if other["name"] in {p["name"] for p in own}):
        yield (
            f"A dependency needs {other['name']} {other['version']}, a release of this project. "
            "A task whose answer is in it is rejected."
        )
