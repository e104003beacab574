"""Lock files: taking every registry's address out of them, and reading yarn's and bun's pins."""

import json
import re
from typing import Any

from stress_stack.backends.javascript.manifests import parse_json, text_of

NPM_LOCK = "package-lock.json"
PNPM_LOCK = "pnpm-lock.yaml"

_FROM_REGISTRY = r"https?://[^\s,}]+/(?:-|download)/[^\s,}]+"
_PNPM_TARBALL = re.compile(rf"(integrity: [^\s,}}]+), tarball: '?{_FROM_REGISTRY}")
_PNPM_PROSE = re.compile(r"^    (deprecated|registry): .*\n(\n*     .*\n)*", re.MULTILINE)
_YARN_ENTRY = re.compile(r'^(\S.*):\n(?: .*\n)*?  version:? "?([^"\n]+)', re.MULTILINE)
# The last release of each pnpm that writes the format.
_PNPM_FOR_FORMAT = {"5": "7.33.7", "6": "8.15.9"}
_PNPM = {"9": "9.15.9", "10": "10.28.0"}


def portable(name: str, content: bytes) -> bytes:
    """The hashes stay, so any registry must serve the same bytes. Raises ValueError."""
    if name == PNPM_LOCK:
        return _PNPM_PROSE.sub("", _PNPM_TARBALL.sub(r"\1", text_of(content))).encode()
    lock = parse_json(content)
    _strip(lock.get("packages"))
    _strip(lock.get("dependencies"))
    return json.dumps(lock, indent=2).encode() + b"\n"


def _strip(packages: Any) -> None:
    for entry in packages.values() if isinstance(packages, dict) else ():
        if isinstance(entry, dict):
            if re.fullmatch(_FROM_REGISTRY, str(entry.get("resolved"))):
                del entry["resolved"]
            for prose in ("deprecated", "funding"):
                entry.pop(prose, None)
            _strip(entry.get("dependencies"))


def package_count(name: str, content: bytes) -> int:
    if name == PNPM_LOCK:
        return content.count(b"\n    resolution:")
    return sum("node_modules/" in path for path in parse_json(content).get("packages", {}))


def pnpm_version(lock: bytes, declared: str) -> str:
    """`declared` is the manifest's `packageManager`."""
    form = re.search(r"lockfileVersion: '?(\d+)", text_of(lock[:200]))
    if form and form[1] in _PNPM_FOR_FORMAT:
        return _PNPM_FOR_FORMAT[form[1]]
    stated = re.match(r"pnpm@((\d+)\.\d+\.\d+)(\+|$)", declared)
    if stated and int(stated[2]) > int(max(_PNPM, key=int)):
        return stated[1]
    return _PNPM.get(stated[2] if stated else "", _PNPM["10"])


def pinned_version(manager: str, lock: bytes, name: str, wanted: str) -> str | None:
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
