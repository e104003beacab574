"""Which package manager installs a workspace, and how its lock file is made portable."""

import json
import posixpath
import re
from dataclasses import dataclass
from typing import Any

from stress_stack.backends.config_files import text_of
from stress_stack.backends.javascript.manifests import NodeWorkspace, parse_json
from stress_stack.domain.files import Files

_LOCK_NAMES = {
    "npm": "package-lock.json",
    "pnpm": "pnpm-lock.yaml",
    "yarn": "yarn.lock",
    "berry": "yarn.lock",
    "bun": "bun.lock",
}
# The last release of each pnpm that writes the format.
_PNPM_FOR_FORMAT = {"5": "7.33.7", "6": "8.15.9"}
_PNPM = {"9": "9.15.9", "10": "10.28.0"}
_YARN = "1.22.22"
# Yarn 3 reads the locks of Yarn 2.
_BERRY = {3: "3.8.7", 4: "4.12.0"}
_FIRST_FORMAT_OF_YARN_4 = 7
_BUN = "1.3.5"
_FROM_REGISTRY = r"https?://[^\s,}]+/(?:-|download)/[^\s,}]+"
_PNPM_TARBALL = re.compile(rf"(integrity: [^\s,}}]+), tarball: '?{_FROM_REGISTRY}")
_PNPM_PROSE = re.compile(r"^    (deprecated|registry): .*\n(\n*     .*\n)*", re.MULTILINE)
_YARN_TARBALL = re.compile(
    r'(?m)^(  resolved )"?https?://\S*?/((?:@[\w.~-]+(?:/|%2[fF]))?[\w.~-]+)/(?:-|download)/'
    r'(?:@[^/\s]+/)?([^\s"?#]+)(?:\?[^\s"#]*)?(#\w+)?"?$'
)
_BERRY_TARBALL = re.compile(r"::__archiveUrl=[^\"&\s]+(?=\")")
_BUN_TARBALL = re.compile(r'"https?://[^\s"]+/-/[^\s"]+"(?=, \{)')


@dataclass(frozen=True)
class Installer:
    """A package manager. `berry` is Yarn 2 and later, and npm is the one that comes with Node."""

    name: str
    version: str = ""

    @property
    def lock_name(self) -> str:
        return _LOCK_NAMES[self.name]

    @property
    def least_node(self) -> str:
        """The first Node on which it starts, if that is later than the oldest that is supported."""
        return "22.13" if (self.name, self.version[:3]) == ("pnpm", "11.") else ""

    def portable(self, lock: bytes) -> bytes:
        """The lock without its registry's addresses. It raises ValueError if npm's is not JSON.

        The hashes stay, so whichever registry is used must serve the same bytes.
        """
        text = text_of(lock)
        if self.name == "pnpm":
            return _PNPM_PROSE.sub("", _PNPM_TARBALL.sub(r"\1", text)).encode()
        if self.name == "yarn":
            # Yarn 1 ignores an entry with no address, so installer.sh puts the registry back.
            return _YARN_TARBALL.sub(r'\1"registry:/\2/-/\3\4"', text).encode()
        if self.name == "berry":
            return _BERRY_TARBALL.sub("", text).encode()
        if self.name == "bun":
            return _BUN_TARBALL.sub('""', text).encode()
        parsed = parse_json(lock)
        _strip(parsed.get("packages"))
        _strip(parsed.get("dependencies"))
        return json.dumps(parsed, indent=2).encode() + b"\n"

    def package_count(self, lock: bytes) -> int:
        if self.name == "npm":
            return sum("node_modules/" in path for path in parse_json(lock).get("packages", {}))
        marks = {
            "pnpm": rb"\n    resolution:",
            "yarn": rb"\n  resolved ",
            "berry": rb"\n  linkType: hard",
            "bun": rb'"sha\d+-',
        }
        return len(re.findall(marks[self.name], lock))


def installer_for(files: Files, workspace: NodeWorkspace) -> Installer:
    """The manager that can read the workspace's lock. With no lock, one that can go by a date."""
    lock = text_of(files.get(workspace.lock, b"")[:400]) if workspace.manager != "bun" else ""
    stated = re.match(rf"{workspace.manager}@((\d+)\.\d+\.\d+)(\+|$)", _stated(workspace))
    version, major = (stated[1], int(stated[2])) if stated else ("", 0)
    if workspace.manager == "pnpm":
        form = re.search(r"lockfileVersion: '?(\d+)", lock)
        if form and form[1] in _PNPM_FOR_FORMAT:
            return Installer("pnpm", _PNPM_FOR_FORMAT[form[1]])
        if major > int(max(_PNPM, key=int)):
            return Installer("pnpm", version)
        return Installer("pnpm", _PNPM.get(str(major) if lock else "", _PNPM["10"]))
    if workspace.manager == "yarn":
        form = re.search(r"__metadata:\s+version: (\d+)", lock)
        if not form:
            return Installer("yarn", _YARN)
        if int(form[1]) < _FIRST_FORMAT_OF_YARN_4:
            return Installer("berry", _BERRY[3])
        return Installer("berry", _later(_BERRY[4], version or _committed_yarn(files, workspace)))
    if workspace.manager == "bun":
        return Installer("bun", _later(_BUN, version))
    return Installer("npm")


def _stated(workspace: NodeWorkspace) -> str:
    top = workspace.top
    name, version = (top.text("devEngines", "packageManager", key) for key in ("name", "version"))
    return top.text("packageManager") or f"{name}@{version.lstrip('^~>=')}"


def _committed_yarn(files: Files, workspace: NodeWorkspace) -> str:
    settings = text_of(files.get(posixpath.join(workspace.top.folder, ".yarnrc.yml"), b""))
    found = re.search(r"yarnPath:.*yarn-(\d+\.\d+\.\d+)\.c?js", settings)
    return found[1] if found else ""


def _later(*versions: str) -> str:
    return max(filter(None, versions), key=lambda version: tuple(map(int, version.split("."))))


def _strip(packages: Any) -> None:
    for entry in packages.values() if isinstance(packages, dict) else ():
        if isinstance(entry, dict):
            if re.fullmatch(_FROM_REGISTRY, str(entry.get("resolved"))):
                del entry["resolved"]
            for prose in ("deprecated", "funding"):
                entry.pop(prose, None)
            _strip(entry.get("dependencies"))
