"""Cargo's manifests, read without cargo."""

import posixpath
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from stress_stack.backends.config_files import Table, join, string, strings, table
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Files, is_under
from stress_stack.domain.text import decode

MANIFEST = "Cargo.toml"
_DEPENDENCIES = ("dependencies", "dev-dependencies", "build-dependencies")


@dataclass(frozen=True)
class Manifest:
    folder: str
    content: Table
    problem: str = ""

    @classmethod
    def at(cls, files: Files, folder: str) -> "Manifest":
        return cls(folder, *read_toml(files.get(posixpath.join(folder, MANIFEST), b"")))

    @property
    def package(self) -> Table:
        return table(self.content, "package") or table(self.content, "project")

    def path(self, name: str = MANIFEST) -> str:
        return join(self.folder, name)

    def targets(self, kind: str) -> list[Table]:
        listed = self.content.get(kind)
        return [
            t for t in (listed if isinstance(listed, list) else [listed]) if isinstance(t, dict)
        ]

    def target_paths(self, kind: str) -> list[str]:
        return [self.path(path) for t in self.targets(kind) if (path := string(t, "path"))]

    def path_dependencies(self) -> Iterator[str]:
        for _, dependency in self._dependencies():
            if isinstance(path := dependency.get("path"), str):
                yield self.path(path)

    def features(self) -> dict[str, list[str]]:
        """What each turns on. An optional dependency is one too, unless `dep:` names it."""
        declared = {name: strings(on) for name, on in table(self.content, "features").items()}
        named = {entry for entries in declared.values() for entry in entries}
        optional = (name for name, each in self._dependencies() if each.get("optional") is True)
        return {name: [] for name in optional if f"dep:{name}" not in named} | declared

    def _dependencies(self) -> Iterator[tuple[str, Table]]:
        holders = [self.content, table(self.content, "workspace")]
        for holder in (*holders, *table(self.content, "target").values()):
            for kind in _DEPENDENCIES:
                yield from ((name, table(each)) for name, each in table(holder, kind).items())


@lru_cache(maxsize=128)
def read_toml(content: bytes) -> tuple[Table, str]:
    """The document and "", or an empty table and the reason why it can't be read."""
    try:
        return tomllib.loads(decode(content)), ""
    except (ValueError, RecursionError) as error:
        return {}, str(error)


def manifest_folders(files: Files) -> list[str]:
    """The folders that have a manifest, shallowest first."""
    found = (posixpath.dirname(path) for path in files if posixpath.basename(path) == MANIFEST)
    return sorted(found, key=lambda folder: (bool(folder) + folder.count("/"), folder))


def project_folder(files: Files) -> str:
    """The top if it has a manifest; else the manifest's folder with the most Rust below it."""
    folders = manifest_folders(files)
    if not folders or not folders[0]:
        return ""
    sources = [path for path in files if path.endswith(".rs")]
    return max(folders, key=lambda folder: sum(is_under(path, (folder,)) for path in sources))


def workspace_of(files: Files, root: str) -> Manifest:
    """The manifest of the workspace that `root` belongs to, which may be its own."""
    for folder in (root, *(str(up).removesuffix(".") for up in PurePosixPath(root).parents)):
        manifest = Manifest.at(files, folder)
        if "workspace" in manifest.content and not _excludes(manifest, root):
            return manifest
    return Manifest.at(files, root)


def members(files: Files, root: str) -> list[Manifest]:
    """The packages that lie in `root` and belong to its workspace."""
    workspace, folders = workspace_of(files, root), manifest_folders(files)
    globs = [
        workspace.path(g) for g in strings(table(workspace.content, "workspace").get("members"))
    ]
    waiting = [workspace.folder, root]
    waiting += [
        f for f in folders if any(PurePosixPath("/", f).match(f"/{glob}") for glob in globs)
    ]
    found: dict[str, Manifest] = {}
    while waiting:
        folder = waiting.pop(0)
        if folder in folders and folder not in found and not _excludes(workspace, folder):
            found[folder] = Manifest.at(files, folder)
            if "workspace" in workspace.content:
                waiting += found[folder].path_dependencies()
    inside = (m for folder, m in sorted(found.items()) if not root or is_under(folder, (root,)))
    return [manifest for manifest in inside if manifest.package or manifest.problem]


def require_manifest(files: Files, root: str) -> Manifest:
    manifest = Manifest.at(files, root)
    if manifest.path() not in files:
        raise InputError(
            f"The Rust code has no {manifest.path()}: only Cargo projects are supported.",
            "If the manifest is in another folder, name that in target.project.",
        )
    # A member that can't be read is left out when the workspace is locked, if there are others.
    own = members(files, root)
    for each in (manifest, *(own if all(member.problem for member in own) else ())):
        if each.problem:
            raise InputError(f"{each.path()} can't be read: {each.problem}.")
    return manifest


def _excludes(workspace: Manifest, folder: str) -> bool:
    settings = table(workspace.content, "workspace")
    named, excluded = (
        tuple(map(workspace.path, strings(settings.get(k)))) for k in ("members", "exclude")
    )
    return folder not in named and is_under(folder, excluded)
