"""Has cargo resolve a workspace's dependencies. None of the project's code is compiled or run."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from stress_stack.backends.build_tool import LockContext
from stress_stack.backends.rust.manifests import Manifest, members, workspace_of
from stress_stack.backends.rust.recipe import USE_TOOLCHAIN, toolchain_recipe
from stress_stack.backends.rust.runner.packages import with_members
from stress_stack.backends.rust.toolchain import OLDEST_MINOR
from stress_stack.domain.errors import BuildError, DownloadError
from stress_stack.domain.files import is_under
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import DOWNLOADS, OUTPUTS, TREE, Ending
from stress_stack.store.trees import Tree

# Cargo keeps what a committed lock pins, and adds only what the manifests have gained since.
_RESOLVE = f"""\
set -eu
{USE_TOOLCHAIN}
rustc -vV | sed -n 's/^release: //p' > {OUTPUTS}/version
export CARGO_HOME={DOWNLOADS}/cargo CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback
mkdir -p $CARGO_HOME 2> /dev/null || CARGO_HOME=$(mktemp -d)
cd "$1"
workspace=$(cargo locate-project --workspace --message-format plain)
lock=${{workspace%/*}}/Cargo.lock
# The option is not stable yet. An older cargo lacks it, and releases of that day may be yanked.
if [ -n "$2" ] && [ ! -e "$lock" ] && RUSTC_BOOTSTRAP=1 cargo generate-lockfile \\
    -Z unstable-options --publish-time "$2T23:59:59Z" 2> /dev/null; then
    : > {OUTPUTS}/dated
fi
cargo metadata --format-version 1 --all-features --filter-platform "$machine" > {OUTPUTS}/metadata
cargo tree --workspace --edges normal,dev --depth 1 --no-dedupe --prefix depth \\
    --format ' {{p}} |{{f}}' > {OUTPUTS}/features 2> /dev/null || true
cp "$lock" {OUTPUTS}
"""
_UNREACHABLE = re.compile(
    r"spurious network error|Could(n't| not) (resolve|connect)|Timeout was reached|SSL|got 5\d\d"
)
_OF_A_REPOSITORY = re.compile(r"(?i)unable to update (?!registry)\S+://")
_TREE_LINE = re.compile(r"^([01]) (\S+) .*\|(.*)$", re.MULTILINE)

type PackageMetadata = dict[str, Any]


@dataclass(frozen=True)
class Resolution:
    tree: Tree
    """Its workspace has only the members that could be resolved."""
    root: str
    outputs: Tree
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why each other member could not be, by its manifest."""

    @property
    def version(self) -> str:
        return self.outputs["version"].decode().strip()

    @property
    def is_dated(self) -> bool:
        """Whether releases after the given day were left out."""
        return "dated" in self.outputs

    @property
    def folder(self) -> str:
        return from_root(self._described["workspace_root"])

    @property
    def local(self) -> list[PackageMetadata]:
        return [package for package in self._described["packages"] if package["source"] is None]

    @property
    def fetched(self) -> list[PackageMetadata]:
        return [package for package in self._described["packages"] if package["source"]]

    @property
    def members(self) -> dict[str, PackageMetadata]:
        """By manifest."""
        ids = self._described["workspace_members"]
        return {from_root(p["manifest_path"]): p for p in self.local if p["id"] in ids}

    @property
    def own(self) -> dict[str, PackageMetadata]:
        """The members whose tests run."""
        places = (self.root,)
        return {at: p for at, p in self.members.items() if not self.root or is_under(at, places)}

    def unified_features(self, package: PackageMetadata) -> set[str]:
        """Those that it and its dependencies have when all members are built together."""
        lines, is_inside = [], False
        for depth, name, features in _TREE_LINE.findall(decode(self.outputs["features"])):
            is_inside = name == package["name"] if depth == "0" else is_inside
            if is_inside:
                lines.append((depth, name, features))
        keys = {(d["name"], d.get("rename") or d["name"]) for d in package["dependencies"]}
        # Two versions of one crate can't be told apart by the name that is printed.
        counts = Counter(name for name, _ in keys)
        prefixes = {("1", name): f"{key}/" for name, key in keys if counts[name] == 1}
        prefixes["0", package["name"]] = ""
        return {
            prefixes[depth, name] + feature
            for depth, name, features in lines
            for feature in features.split(",")
            if feature and (depth, name) in prefixes
        }

    @cached_property
    def _described(self) -> dict[str, Any]:
        described: dict[str, Any] = json.loads(self.outputs["metadata"])
        return described


class _MemberError(BuildError):
    """A failure that one member's manifest may have caused."""


class _UnreachableRepositoryError(_MemberError, DownloadError):
    """A dependency's own git repository, unlike a registry, may be gone for good."""


def resolve(context: LockContext, tree: Tree, root: str, as_of: str | None) -> Resolution:
    """Cargo resolves a workspace whole or not at all, so after a failure each member is tried."""
    try:
        return _resolve(context, tree, root, as_of)
    except _MemberError:
        workspace = workspace_of(tree, root)
        left_out = _unresolvable(context, tree, workspace)
        own = {member.path() for member in members(tree, root)}
        # Neither the project's own folder nor the workspace's can be left out.
        vital = {workspace.path(), Manifest.at(tree, root).path()}
        if not left_out or own <= left_out.keys() or vital & left_out.keys():
            raise
    kept = [each for each in members(tree, workspace.folder) if each.path() not in left_out]
    return replace(_resolve(context, _only(tree, workspace, kept), root, as_of), left_out=left_out)


def _unresolvable(context: LockContext, tree: Tree, workspace: Manifest) -> dict[str, str]:
    candidates, found = members(tree, workspace.folder), {}
    for member in candidates if len(candidates) > 1 else ():
        try:
            _resolve(context, _only(tree, workspace, [member]), workspace.folder, None)
        except _MemberError as error:
            found[member.path()] = " ".join(error.cause.partition("\n")[2].split())[:300]
            if member.folder == workspace.folder:
                break  # It is a member in every trial.
    return found


def _only(tree: Tree, workspace: Manifest, kept: list[Manifest]) -> Tree:
    names = [posixpath.relpath(f"/{each.folder}", f"/{workspace.folder}") for each in kept]
    return tree.edit({workspace.path(): with_members(tree[workspace.path()], names)})


def from_root(path: str) -> str:
    return posixpath.relpath(path, TREE).removesuffix(".")


def _resolve(context: LockContext, tree: Tree, root: str, as_of: str | None) -> Resolution:
    argv = ("sh", "-c", _RESOLVE, "sh", f"{TREE}/{root}", as_of or "")
    result = context.run_tool("resolve crates", argv, tree, toolchain_recipe(), installs=True)
    outputs, log = result.outputs, result.log
    version = re.match(rb"1\.(\d+)", outputs.get("version", b""))
    if not version or int(version[1]) < OLDEST_MINOR:
        raise BuildError(
            f"The toolchain has no working Rust 1.{OLDEST_MINOR} or later. {log.strip()[-300:]}",
            "Set stages.deps.toolchain or stages.container.base_image.",
        )
    if result.ok:
        return Resolution(tree, root, outputs)
    start = re.search(r"(?m)^error", log)
    said = "\n".join(list(filter(None, log[start.start() if start else 0 :].splitlines()))[:10])
    if _UNREACHABLE.search(log):
        raise (_UnreachableRepositoryError if _OF_A_REPOSITORY.search(log) else DownloadError)(
            f"Cargo could not reach a registry or a repository:\n{said}",
            "Try again. Behind a proxy, set https_proxy and sandbox.ca_bundle.",
        )
    raise (_MemberError if result.ending is Ending.EXITED else BuildError)(
        f"Cargo can't resolve the dependencies:\n{said or result.ending.value}",
        "For another cargo, set stages.deps.toolchain; for another package, target.project.",
    )
