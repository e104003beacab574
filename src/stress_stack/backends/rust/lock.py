"""Locks a Cargo project: its dependencies, and the features with which each package is tested."""

import json
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from stress_stack.backends.build_tool import Lock, LockContext, LockRequest
from stress_stack.backends.config_files import table
from stress_stack.backends.rust.manifests import MANIFEST, read_toml
from stress_stack.backends.rust.recipe import install_files, system_packages, toolchain_recipe
from stress_stack.backends.rust.resolution import PackageMetadata, Resolution, from_root, resolve
from stress_stack.backends.rust.runner.environment import PROFILE
from stress_stack.backends.rust.runner.packages import LIBRARIES, feature_closure
from stress_stack.backends.rust.toolchain import recorded_version
from stress_stack.domain.errors import SpecError
from stress_stack.domain.files import Layout
from stress_stack.domain.prose import listed
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import ENVIRONMENT, OUTPUTS, TREE
from stress_stack.store.trees import Tree

_SETTINGS = (".cargo/config.toml", ".cargo/config")
_EMPTY_CRATE = b"fn main() {}\n"
# After the workspace's folder, each package has three arguments: manifest, selector and features.
_TRY_BUILDING = f"""\
export CARGO_TARGET_DIR=/tmp/target CARGO_BUILD_BUILD_DIR=/tmp/target CARGO_INCREMENTAL=0
cp -Rs {ENVIRONMENT}/target /tmp/target
cd "$1" && cp --remove-destination {ENVIRONMENT}/Cargo.lock . && shift
build() {{
    cargo test --no-run --ignore-rust-version --manifest-path "{TREE}/$1" "$2" --features="$3" \\
        > /tmp/said 2>&1
}}
while [ $# -gt 0 ]; do
    build "$@" ||
        {{ grep -q 'Read-only file system' /tmp/said && rm -rf /tmp/target && build "$@"; }} ||
        {{ echo "$1" >> {OUTPUTS}/failed; cat /tmp/said; }}
    shift 3
done
"""


@dataclass(frozen=True)
class DetectedFeatures:
    """Each is written as `package/name`."""

    required: Collection[str]
    """Those that a test requires."""
    of_ci: Collection[str]
    """They are dropped if the package does not compile with them here."""
    are_unified: bool
    """Whether the project's own command builds all members together."""


def lock_workspace(
    context: LockContext,
    tree: Tree,
    layout: Layout,
    detected: DetectedFeatures,
    request: LockRequest,
) -> Lock:
    found = resolve(context, tree, layout.root, request.as_of)
    _check_extra(found.own.values(), request)
    of_ci = () if request.extra else detected.of_ci
    sure = {at: _features(found, p, detected, request.extra) for at, p in found.own.items()}
    features = {
        at: _features(found, p, detected, (*request.extra, *of_ci)) for at, p in found.own.items()
    }
    guessed = [at for at in features if features[at] != sure[at]]
    unfit = _failing(context, found, request, features, guessed)
    features |= {at: sure[at] for at in unfit}
    # A release of long ago may not compile with this Rust, where a later one does.
    untried = [at for at in features if at in unfit or at not in guessed]
    if found.is_dated and _failing(context, found, request, features, untried):
        return lock_workspace(context, tree, layout, detected, replace(request, as_of=""))
    pins = {posixpath.join("tree", found.folder, "Cargo.lock"): found.outputs["Cargo.lock"]}
    return Lock(
        context.tree(_recipe(found, request, features)).digest,
        context.tree(pins).digest,
        recorded_version(found.version),
        len(found.fetched),
        tuple(_notes(found, unfit)),
    )


def _check_extra(own: Collection[PackageMetadata], request: LockRequest) -> None:
    """An old commit may lack a feature that the spec names."""
    known = {n for p in own for f in p["features"] for n in (f, f"{p['name']}/{f}")} | {"default"}
    if request.as_of is None and (unknown := [name for name in request.extra if name not in known]):
        choices = ", ".join(sorted(name for name in known if "/" not in name))
        raise SpecError(
            f'stages.deps.extra: for Rust it names features, and there is no "{unknown[0]}".',
            f"The project has: {choices}.",
        )


def _features(
    found: Resolution, package: PackageMetadata, detected: DetectedFeatures, more: Sequence[str]
) -> list[str]:
    """The package's own, and those of its dependencies as `dependency/name`."""
    wanted = {*detected.required, *more}
    chosen = {f for f in package["features"] if wanted & {f, f"{package['name']}/{f}"}}
    if detected.are_unified and len(found.own) > 1:
        usual = feature_closure(["default"], package["features"])
        chosen |= found.unified_features(package) - usual
    return sorted(chosen)


def _failing(
    context: LockContext,
    found: Resolution,
    request: LockRequest,
    features: Mapping[str, Sequence[str]],
    manifests: Sequence[str],
) -> list[str]:
    """Those of these packages whose own code does not compile. The trial has no network."""
    if not manifests:
        return []
    argv = ["sh", "-c", _TRY_BUILDING, "sh", f"{TREE}/{found.folder}"]
    for manifest in manifests:
        has_library = any(t["kind"][0] in LIBRARIES for t in found.own[manifest]["targets"])
        argv += [manifest, "--lib" if has_library else "--bins", ",".join(features[manifest])]
    recipe = _recipe(found, request, features)
    run = context.run_tool("try the features", argv, found.tree, recipe, variables=PROFILE)
    return decode(run.outputs.get("failed", b"")).splitlines()


def _recipe(
    found: Resolution, request: LockRequest, features: Mapping[str, Sequence[str]]
) -> dict[str, bytes]:
    tree, pins = found.tree, found.outputs["Cargo.lock"]
    settings = {path: tree[path] for path in _settings(found.root) if path in tree}
    skeleton = {path: text for package in found.local for path, text in _skeleton(tree, package)}
    top = posixpath.join(found.folder, MANIFEST)
    skeleton[top] = tree[top]
    sources = [table(read_toml(text)[0], "source").values() for text in settings.values()]
    is_vendored = any("directory" in table(source) for each in sources for source in each)
    left_out = {"workspace": top, "kept": sorted(found.members), "reasons": found.left_out}
    return toolchain_recipe(request.system_packages, system_packages(pins)) | install_files(
        pins,
        found.folder,
        skeleton | settings,
        {at: (found.own[at]["name"], own) for at, own in features.items()},
        json.dumps(left_out if found.left_out else {}, indent=2),
        is_vendored,
    )


def _notes(found: Resolution, unfit: Sequence[str]) -> Iterator[str]:
    for manifest, why in found.left_out.items():
        yield f"The member in {posixpath.dirname(manifest)} is left out: {why}"
    if names := [found.own[manifest]["name"] for manifest in unfit]:
        yield (
            f"The features that CI turns on don't compile here for {listed(names)}, so the "
            "default ones are used. Name others in stages.deps.extra."
        )
    own = {package["name"] for package in found.own.values()}
    for other in (other for other in found.fetched if other["name"] in own):
        yield (
            f"A dependency needs {other['name']} {other['version']}, a release of this project. "
            "A task whose answer is in it is rejected."
        )


def _settings(root: str) -> Iterator[str]:
    names = root.split("/") if root else []
    for depth in range(len(names) + 1):
        yield from (posixpath.join(*names[:depth], name) for name in _SETTINGS)


def _skeleton(tree: Tree, package: PackageMetadata) -> Iterator[tuple[str, bytes]]:
    """The package's manifest, and an empty crate for each of its targets.

    Tests that cargo finds by itself are left out, so that adding one does not change the recipe.
    """
    manifest = from_root(package["manifest_path"])
    yield manifest, tree[manifest]
    for target in package["targets"]:
        is_found = target["kind"][0] in ("test", "example", "bench")
        if not is_found or target["name"].encode() in tree[manifest]:
            yield from_root(target["src_path"]), _EMPTY_CRATE
