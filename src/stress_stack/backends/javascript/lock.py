"""The manifests and the lock file from which the dependencies are installed.

They are the repository's own, reduced to what decides the install, so that most commits share them.
No registry's address is left in them.
"""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stress_stack.backends.config_files import text_of
from stress_stack.backends.javascript.layout import resolve_import
from stress_stack.backends.javascript.manifests import (
    MANIFEST,
    PNPM_WORKSPACE,
    SECTIONS,
    NodeWorkspace,
    PackageJson,
    parse_json,
)
from stress_stack.domain.files import Files

_KEPT_FIELDS = ("name", "workspaces", "overrides", "pnpm", "peerDependenciesMeta")
# The settings that decide how packages are chosen and laid out. Registries and credentials are the
# user's to set.
_KEPT_SETTING = re.compile(
    r"\s*(legacy-peer-deps|install-strategy|install-links|auto-install-peers|node-linker"
    r"|shamefully-hoist|(public-)?hoist(-pattern)?(\[\])?|link-workspace-packages"
    r"|dedupe-peer-dependents|resolution-mode|exclude-links-from-lockfile)\s*="
)
_DROPPED_BLOCK = re.compile(
    r"^(registry|registries|configDependencies|useNodeVersion|storeDir|minimumReleaseAge\w*"
    r"|trustPolicy\w*|engineStrict)\s*:.*\n(?:[ \t-].*\n)*",
    re.MULTILINE,
)
_LOCAL = re.compile(r"(?:file:|link:|portal:|(?=\.{1,2}/))(.*)")
_PLAIN_RANGE = re.compile(r"[\w\s.*^~<>=|-]*")
NPM_LOCK = "package-lock.json"
PNPM_LOCK = "pnpm-lock.yaml"
_FROM_REGISTRY = r"https?://[^\s,}]+/(?:-|download)/[^\s,}]+"
_PNPM_TARBALL = re.compile(rf"(integrity: [^\s,}}]+), tarball: '?{_FROM_REGISTRY}")
_PNPM_PROSE = re.compile(r"^    (deprecated|registry): .*\n(\n*     .*\n)*", re.MULTILINE)
_YARN_ENTRY = re.compile(r'^(\S.*):\n(?: .*\n)*?  version:? "?([^"\n]+)', re.MULTILINE)
# The last release of each pnpm that writes the format.
_PNPM_FOR_FORMAT = {"5": "7.33.7", "6": "8.15.9"}
_PNPM = {"9": "9.15.9", "10": "10.28.0"}


@dataclass(frozen=True)
class InstallFiles:
    tree: Files
    workspace: NodeWorkspace
    folder: str
    """The project's folder. The packages in `added` go into its manifest."""
    added: Mapping[str, str]
    left_out: frozenset[str]
    notes: list[str] = field(default_factory=list)

    @property
    def installer(self) -> str:
        return "pnpm" if self.workspace.manager == "pnpm" else "npm"

    @property
    def lock_name(self) -> str:
        return PNPM_LOCK if self.installer == "pnpm" else NPM_LOCK

    def files(self) -> dict[str, bytes]:
        """The files, by their paths in the tree."""
        found = dict(self._settings())
        for manifest in self.workspace.manifests:
            found |= self._local_packages(manifest)
        for manifest in self.workspace.manifests:
            found[manifest.path] = json.dumps(self._reduced(manifest), indent=2).encode() + b"\n"
        return found | dict(self._lock())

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

    def _reduced(self, manifest: PackageJson) -> dict[str, Any]:
        is_member = manifest is not self.workspace.top
        kept = (*_KEPT_FIELDS, *(("version",) if is_member else ()))
        if self.installer == "pnpm":
            kept += ("resolutions", "dependenciesMeta")
        reduced = {key: manifest.fields[key] for key in kept if key in manifest.fields}
        added = dict(self.added) if manifest.folder == self.folder else {}
        for section in SECTIONS:
            unwanted = {*added, *(self.left_out if section == "devDependencies" else ())}
            table = {n: v for n, v in manifest.table(section).items() if n not in unwanted}
            table = {name: self._version(name, version) for name, version in table.items()}
            if table := table | (added if section == "devDependencies" else {}):
                reduced[section] = table
        return reduced

    def _version(self, name: str, wanted: str) -> str:
        local = _LOCAL.fullmatch(wanted)
        if local and not local[1].endswith((".tgz", ".tar.gz")):
            # A link, so that the tree's own files are used.
            return f"{'link' if self.installer == 'pnpm' else 'file'}:{local[1]}"
        if self.workspace.manager == "pnpm":
            return wanted
        if wanted.startswith("workspace:"):
            return "*"
        if self.workspace.manager == "npm" or not _PLAIN_RANGE.fullmatch(wanted):
            return wanted
        lock = self.tree[self.workspace.lock]
        return _pinned_version(self.workspace.manager, lock, name, wanted) or wanted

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
        top = self.workspace.top
        npmrc, yaml = (posixpath.join(top.folder, name) for name in (".npmrc", PNPM_WORKSPACE))
        lines = filter(_KEPT_SETTING.match, text_of(self.tree.get(npmrc, b"")).splitlines())
        yield npmrc, "".join(f"{line}\n" for line in lines).encode()
        if self.installer == "pnpm":
            text = text_of(self.tree.get(yaml, b""))
            if yaml in self.tree:
                yield yaml, _DROPPED_BLOCK.sub("", f"{text}\n").encode()
            for patch in re.findall(r"[^\s'\"]+\.patch\b", f"{text} {top.fields.get('pnpm')}"):
                if (path := posixpath.normpath(posixpath.join(top.folder, patch))) in self.tree:
                    yield path, self.tree[path]

    def _lock(self) -> Iterator[tuple[str, bytes]]:
        theirs, manager = self.workspace.lock, self.workspace.manager
        if not theirs:
            self.notes.append("The repository has no lock file, so its version ranges decided.")
        elif manager != self.installer:
            kept = "none of its versions" if theirs.endswith(".lockb") else "its direct versions"
            self.notes.append(f"npm installs in place of {manager}, and keeps {kept} ({theirs}).")
        else:
            path = posixpath.join(self.workspace.top.folder, self.lock_name)
            try:
                yield path, portable_lock(self.lock_name, self.tree[theirs])
            except ValueError as error:
                self.notes.append(f"{theirs} is not JSON ({error}), so version ranges decided.")


def portable_lock(name: str, content: bytes) -> bytes:
    """The lock without its registry's addresses. It raises ValueError if the lock is not JSON.

    The hashes stay, so whichever registry is used must serve the same bytes.
    """
    if name == PNPM_LOCK:
        return _PNPM_PROSE.sub("", _PNPM_TARBALL.sub(r"\1", text_of(content))).encode()
    lock = parse_json(content)
    _strip(lock.get("packages"))
    _strip(lock.get("dependencies"))
    return json.dumps(lock, indent=2).encode() + b"\n"


def package_count(name: str, content: bytes) -> int:
    if name == PNPM_LOCK:
        return content.count(b"\n    resolution:")
    return sum("node_modules/" in path for path in parse_json(content).get("packages", {}))


def pnpm_version(lock: bytes, declared: str) -> str:
    """The pnpm that can read this lock. `declared` is the manifest's `packageManager`."""
    form = re.search(r"lockfileVersion: '?(\d+)", text_of(lock[:200]))
    if form and form[1] in _PNPM_FOR_FORMAT:
        return _PNPM_FOR_FORMAT[form[1]]
    stated = re.match(r"pnpm@((\d+)\.\d+\.\d+)(\+|$)", declared)
    if stated and int(stated[2]) > int(max(_PNPM, key=int)):
        return stated[1]
    return _PNPM.get(stated[2] if stated else "", _PNPM["10"])


def _strip(packages: Any) -> None:
    for entry in packages.values() if isinstance(packages, dict) else ():
        if isinstance(entry, dict):
            if re.fullmatch(_FROM_REGISTRY, str(entry.get("resolved"))):
                del entry["resolved"]
            for prose in ("deprecated", "funding"):
                entry.pop(prose, None)
            _strip(entry.get("dependencies"))


def _pinned_version(manager: str, lock: bytes, name: str, wanted: str) -> str | None:
    """The version that yarn or bun chose for one of the project's own dependencies."""
    text = text_of(lock)
    if manager == "bun":
        quoted = re.escape(name)
        found = re.search(rf'^\s*"{quoted}": \["{quoted}@(\d[^"]*)"', text, re.MULTILINE)
        return found[1] if found else None
    for header, version in _YARN_ENTRY.findall(text):
        asked = {entry.strip('"') for entry in header.split(", ")}
        if asked & {f"{name}@{wanted}", f"{name}@npm:{wanted}"}:
            return str(version)
    return None
