"""The manifests and the lock file from which the dependencies are installed.

They are the repository's own, reduced to what decides the install, so that most commits share them.
No registry's address is left in them.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from stress_stack.backends.config_files import (
    ConfigFiles,
    join,
    lookup,
    string,
    strings,
    table,
    text_of,
)
from stress_stack.backends.javascript.layout import resolve_import
from stress_stack.backends.javascript.manifests import (
    MANIFEST,
    PNPM_WORKSPACE,
    SECTIONS,
    NodeWorkspace,
    PackageJson,
)
from stress_stack.backends.javascript.package_managers import Installer, installer_for
from stress_stack.domain.files import Files

_KEPT_FIELDS = (
    *("name", "overrides", "resolutions", "pnpm", "peerDependenciesMeta", "installConfig"),
    *("workspaces", "catalog", "catalogs", "patchedDependencies", "trustedDependencies"),
)
# The settings that decide how packages are chosen and laid out. Registries and credentials are the
# user's to set.
_KEPT_SETTING = re.compile(
    r"\s*(legacy-peer-deps|install-strategy|auto-install-peers|node-linker"
    r"|shamefully-hoist|(public-)?hoist(-pattern)?(\[\])?|link-workspace-packages"
    r"|dedupe-peer-dependents|resolution-mode|exclude-links-from-lockfile)\s*=(?!\s*pnp)"
)
_BLOCK = r"^(?:{})\s*:.*\n(?:[ \t#-].*\n|\n)*"
_DROPPED_FOR_PNPM = re.compile(
    _BLOCK.format(
        r"registry|registries|configDependencies|useNodeVersion|nodeVersion|\w*[sS]toreDir"
        r"|minimumReleaseAge\w*|trustPolicy\w*|engineStrict|injectWorkspacePackages|pnpmfile"
        r"|enableGlobalVirtualStore|supportedArchitectures|lockfile"
    ),
    re.MULTILINE,
)
_KEPT_FOR_BERRY = re.compile(
    _BLOCK.format("packageExtensions|catalogs?|nmHoistingLimits|compressionLevel"), re.MULTILINE
)
_LOCAL = re.compile(r"(?:file:|link:|portal:|(?=\.{1,2}/))(.*)")
_FIRST_CAUTIOUS_PNPM = 10
_PATCH_FOLDERS = ("patches", ".yarn/patches")


@dataclass(frozen=True)
class InstallFiles:
    tree: Files
    workspace: NodeWorkspace
    folder: str
    """The project's folder. The packages in `added` go into its manifest."""
    added: Mapping[str, str]
    left_out: frozenset[str]
    unneeded: frozenset[str] = frozenset()
    """The folders of the members whose dependencies are left out."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def installer(self) -> Installer:
        return installer_for(self.tree, self.workspace)

    def files(self) -> dict[str, bytes]:
        """The files, by their paths in the tree."""
        found = dict(self._settings())
        for manifest in self.workspace.manifests:
            found |= self._local_packages(manifest)
        for manifest in self.workspace.manifests:
            found[manifest.path] = json.dumps(self._reduced(manifest), indent=2).encode() + b"\n"
        return found | dict(self._patches(b"".join(found.values()))) | dict(self._lock())

    def is_settled(self) -> bool:
        """Whether Yarn 1's lock has an entry for all that is asked, and so needs no resolving."""
        if self.installer.name != "yarn":
            return False
        headers = re.findall(r"(?m)^([^\s#].*):$", text_of(self.tree[self.workspace.lock]))
        locked = {entry.strip('"') for header in headers for entry in header.split(", ")}
        for member in self.workspace.members:
            ranges = ("*", *(mark + member.text("version") for mark in ("", "^", "~")))
            locked |= {f"{member.text('name')}@{wanted}" for wanted in ranges}
        return locked.issuperset(
            f"{name}@{wanted}"
            for reduced in map(self._reduced, self.workspace.manifests)
            for section in set(SECTIONS) - {"peerDependencies"}
            for name, wanted in reduced.get(section, {}).items()
        )

    def own_packages(self) -> Iterator[tuple[str, str | None]]:
        """Each published name, and its folder if Node can load it from there with no build."""
        for manifest in self.workspace.manifests:
            if (name := manifest.text("name")) and not manifest.fields.get("private"):
                exported = manifest.text("exports") or manifest.text("exports", "default")
                main = manifest.text("main") or exported or manifest.text("exports", ".") or "index"
                entry = resolve_import(
                    posixpath.normpath(posixpath.join(manifest.folder, main)), self.tree
                )
                is_plain = entry is not None and entry.endswith((".js", ".cjs", ".mjs"))
                yield name, manifest.folder if is_plain else None

    def shared_programs(self) -> Iterator[tuple[str, str]]:
        """The name and path of each program of a member that another package depends on."""
        declared = {name for manifest in self.workspace.manifests for name in manifest.declared}
        for member in self.workspace.members:
            if (name := member.text("name")) in declared:
                programs = member.table("bin") or {posixpath.basename(name): member.text("bin")}
                for program, path in programs.items():
                    if path and re.fullmatch(r"\w[\w.-]*", program):
                        yield program, join(member.folder, path)

    def trusted_packages(self) -> list[str] | None:
        """Those whose install scripts the project's own install would run. None stands for all."""
        top, installer = self.workspace.top, self.installer
        own = ConfigFiles(self.tree, top.folder)
        if re.search(r"(?m)^\s*ignore-scripts\s*=\s*true", own.text(".npmrc")):
            return []
        if installer.name == "pnpm":
            settings = {**table(top.fields, "pnpm"), **own.yaml(PNPM_WORKSPACE)}
            allowed = table(settings, "allowBuilds")
            entries = strings(settings, "onlyBuiltDependencies")
            entries += [entry for entry in allowed if str(allowed[entry]).lower() == "true"]
            is_opt_in = int(installer.version.partition(".")[0]) >= _FIRST_CAUTIOUS_PNPM
            is_all = str(settings.get("dangerouslyAllowAllBuilds")).lower() == "true"
            names = [re.sub(r"(?<=.)@.*", "", entry) for entry in entries]
            return names if (names or is_opt_in) and not is_all else None
        if (
            installer.name == "berry"
            and string(own.yaml(".yarnrc.yml"), "enableScripts") == "false"
        ):
            meta = table(top.fields, "dependenciesMeta")
            return [name for name in meta if lookup(meta, name, "built") is True]
        return strings(top.fields, "trustedDependencies") or None

    def _reduced(self, manifest: PackageJson) -> dict[str, Any]:
        top = self.workspace.top
        kept = (*_KEPT_FIELDS, *(("version",) if manifest is not top else ()))
        reduced = {key: manifest.fields[key] for key in kept if key in manifest.fields}
        if manifest is top and self.workspace.members and self.installer.name != "pnpm":
            # Lerna may list the members in a file of its own, and Yarn 1 wants their top private.
            folders = [
                posixpath.relpath(m.folder, top.folder or ".") for m in self.workspace.members
            ]
            reduced = {"workspaces": folders, **reduced, "private": True}
        if table(reduced, "pnpm", "patchedDependencies"):  # Its package may have been left out.
            reduced["pnpm"] = {**reduced["pnpm"], "allowNonAppliedPatches": True}
        if manifest.folder in self.unneeded:
            return reduced
        added = dict(self.added) if manifest.folder == self.folder else {}
        for section in SECTIONS:
            unwanted = {*added, *(self.left_out if section == "devDependencies" else ())}
            own = manifest.table(section).items()
            wanted = {name: self._version(text) for name, text in own if name not in unwanted}
            if wanted := wanted | (added if section == "devDependencies" else {}):
                reduced[section] = wanted
        return reduced

    def _version(self, wanted: str) -> str:
        local = _LOCAL.fullmatch(wanted)
        if local and not local[1].endswith((".tgz", ".tar.gz")):
            # A link, so that the tree's own files are used.
            return f"{'file' if self.installer.name in ('npm', 'bun') else 'link'}:{local[1]}"
        is_unknown = wanted.startswith("workspace:") and self.installer.name in ("npm", "yarn")
        return "*" if is_unknown else wanted

    def _local_packages(self, manifest: PackageJson) -> dict[str, bytes]:
        found = {}
        for local in filter(None, map(_LOCAL.fullmatch, manifest.declared.values())):
            place = posixpath.normpath(posixpath.join(manifest.folder, local[1]))
            if place in self.tree:
                found[place] = self.tree[place]
            elif posixpath.join(place, MANIFEST) in self.tree:
                fields = PackageJson.at(self.tree, place).fields
                kept = {key: fields[key] for key in ("name", "version") if key in fields}
                found[posixpath.join(place, MANIFEST)] = json.dumps(kept).encode()
        return found

    def _settings(self) -> Iterator[tuple[str, bytes]]:
        def own(name: str) -> tuple[str, str]:
            path = posixpath.join(self.workspace.top.folder, name)
            return path, f"{text_of(self.tree.get(path, b''))}\n"

        path, text = own(".npmrc")
        yield path, "".join(filter(_KEPT_SETTING.match, text.splitlines(keepends=True))).encode()
        path, text = own(PNPM_WORKSPACE)
        if self.installer.name == "pnpm" and path in self.tree:
            yield path, _DROPPED_FOR_PNPM.sub("", text).encode()
        path, text = own(".yarnrc.yml")
        if self.installer.name == "berry":
            yield (
                path,
                "".join(("nodeLinker: node-modules\n", *_KEPT_FOR_BERRY.findall(text))).encode(),
            )

    def _patches(self, settings: bytes) -> Iterator[tuple[str, bytes]]:
        """Those that the settings name, and those that patch-package and Yarn keep by custom."""
        top = self.workspace.top.folder
        named = {join(top, path) for path in re.findall(r"[^\s'\"#]+\.patch\b", text_of(settings))}
        folders = tuple(f"{join(top, folder)}/" for folder in _PATCH_FOLDERS)
        for path in self.tree:
            if path in named or (path.endswith(".patch") and path.startswith(folders)):
                yield path, self.tree[path]

    def _lock(self) -> Iterator[tuple[str, bytes]]:
        theirs = self.workspace.lock
        if not theirs:
            self.notes.append("The repository has no lock file, so its version ranges decided.")
        elif theirs.endswith(".lockb"):
            yield theirs, self.tree[theirs]
        else:
            path = posixpath.join(self.workspace.top.folder, self.installer.lock_name)
            try:
                yield path, self.installer.portable(self.tree[theirs])
            except ValueError as error:
                self.notes.append(f"{theirs} is not JSON ({error}), so version ranges decided.")
