"""Reading package.json files, and finding those that are installed together."""

import glob
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stress_stack.backends.config_files import ConfigFiles, lookup, text_of
from stress_stack.domain import globs
from stress_stack.domain.files import Files

MANIFEST = "package.json"
PNPM_WORKSPACE = "pnpm-workspace.yaml"
_LERNA = "lerna.json"
SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])')
_YAML_PACKAGES = re.compile(r"^packages\s*:(.*(?:\n(?:[ \t#\]-].*|))*)", re.MULTILINE)


@dataclass(frozen=True)
class PackageJson:
    folder: str
    fields: dict[str, Any]
    problem: str = ""

    @classmethod
    def at(cls, files: Files, folder: str) -> "PackageJson":
        try:
            return cls(folder, parse_json(files.get(posixpath.join(folder, MANIFEST), b"{}")))
        except (ValueError, RecursionError) as error:
            return cls(folder, {}, str(error))

    @property
    def path(self) -> str:
        return posixpath.join(self.folder, MANIFEST)

    def text(self, *keys: str) -> str:
        value = lookup(self.fields, *keys)
        return value if isinstance(value, str) else ""

    def table(self, key: str) -> dict[str, str]:
        value = self.fields.get(key)
        entries = value.items() if isinstance(value, dict) else ()
        return {name: text for name, text in entries if isinstance(text, str)}

    @property
    def declared(self) -> dict[str, str]:
        return {name: v for key in reversed(SECTIONS) for name, v in self.table(key).items()}


@dataclass(frozen=True)
class NodeWorkspace:
    """The packages that one install serves. A lone package is a workspace of one."""

    top: PackageJson
    members: tuple[PackageJson, ...]
    lock: str
    """The lock file's path; "" if there is none."""
    manager: str

    @classmethod
    def around(cls, files: Files, folder: str) -> "NodeWorkspace":
        top = next((up for up in _above(folder) if folder in member_folders(files, up)), folder)
        manifest = PackageJson.at(files, top)
        declared = manifest.text("packageManager").partition("@")[0]
        locks = [name for name in LOCKS if posixpath.join(top, name) in files]
        locks.sort(key=lambda name: LOCKS[name] != declared)
        is_pnpm = declared == "pnpm" or posixpath.join(top, PNPM_WORKSPACE) in files
        return cls(
            manifest,
            tuple(PackageJson.at(files, member) for member in member_folders(files, top)),
            posixpath.join(top, locks[0]) if locks else "",
            LOCKS[locks[0]] if locks else "pnpm" if is_pnpm else "npm",
        )

    @property
    def manifests(self) -> tuple[PackageJson, ...]:
        return (self.top, *self.members)


def parse_json(content: bytes) -> dict[str, Any]:
    """A JSON object that may have comments and trailing commas. It raises ValueError otherwise."""
    text = text_of(content)
    try:
        value = json.loads(text)
    except ValueError:
        value = json.loads(_LAST_COMMA.sub(r"\1", _NOT_JSON.sub(r"\1", text)))
    if not isinstance(value, dict):
        raise ValueError("it holds no object")
    return value


def package_folders(files: Files) -> list[str]:
    paths = (path for path in files if path == MANIFEST or path.endswith(f"/{MANIFEST}"))
    return sorted(posixpath.dirname(p) for p in paths if "node_modules" not in p.split("/"))


def member_folders(files: Files, top: str) -> list[str]:
    patterns = _member_patterns(files, top)
    if not patterns:
        return []
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return [
        folder
        for folder in package_folders(files)
        if folder != top
        and any(_is_match(top, pattern, folder) for pattern in wanted)
        and not any(_is_match(top, pattern, folder) for pattern in unwanted)
    ]


def _member_patterns(files: Files, top: str) -> list[str]:
    yaml = text_of(files.get(posixpath.join(top, PNPM_WORKSPACE), b""))
    if block := _YAML_PACKAGES.search(yaml):
        listed = re.sub(r"(?m)(^|\s)#.*|^\s*- ", " ", block[1])
        return re.findall(r"[^\s'\",\[\]]+", listed)
    stated = PackageJson.at(files, top).fields.get("workspaces")
    if stated is None and posixpath.join(top, _LERNA) in files:
        stated = ConfigFiles(files, top).json(_LERNA).get("packages", ["packages/*"])
    stated = stated.get("packages") if isinstance(stated, dict) else stated
    return [each for each in stated if isinstance(each, str)] if isinstance(stated, list) else []


def _above(folder: str) -> Iterator[str]:
    while folder:
        folder = posixpath.dirname(folder)
        yield folder


def _is_match(top: str, pattern: str, folder: str) -> bool:
    """To a package manager, `a/**` includes the folder `a` itself."""
    whole = posixpath.normpath(posixpath.join(glob.escape(top), pattern))
    return globs.matches(whole, folder) or globs.matches(whole.removesuffix("/**"), folder)
