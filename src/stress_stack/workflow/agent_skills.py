"""Installing, upgrading and removing the agent skills that ship with stress-stack.

A receipt in each folder records what we wrote there. No other file is ever touched.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path, PurePosixPath

import yaml

from stress_stack.domain.errors import InputError, SetupError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.loader import checkout_root
from stress_stack.store.atomic import write_atomically
from stress_stack.store.records import DamagedRecordError, read_record, write_record
from stress_stack.store.untrusted_paths import is_gits, is_inside

# The folders in which harnesses look for skills, in a checkout or in the user's home.
SKILL_FOLDERS = (".agents/skills", ".claude/skills")
_MANIFESTS = ("plugin.json", ".claude-plugin/plugin.json", ".claude-plugin/marketplace.json")


RECEIPT_FILE = ".stress-stack-skills.json"
_MANIFEST = "plugin manifest"


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    files: dict[str, bytes]
    """The content of each file, by its path inside the skill's folder."""


class SkillState(StrEnum):
    ABSENT = "absent"
    CURRENT = "current"
    OUTDATED = "outdated"
    EDITED = "edited"
    """We wrote it, and the user has changed it."""
    YOURS = "yours"
    """Something of that name that we did not write."""


@dataclass(frozen=True)
class SkillFolder:
    folder: Path
    is_plugin: bool = False

    def unit_of(self, file: str) -> str:
        parts = file.split("/")
        if not self.is_plugin:
            return parts[0]
        return parts[1] if parts[0] == "skills" and parts[1:] else _MANIFEST


@dataclass(frozen=True)
class SkillInstall:
    """One skill in one folder. It is written, or left alone, as a whole."""

    name: str
    site: SkillFolder
    state: SkillState
    wanted: dict[str, bytes]
    """The files that should be there. Empty if the skill no longer ships."""
    ours: tuple[str, ...]
    """The files that the receipt lists."""

    def action(self, removing: bool) -> str:
        if self.state in (SkillState.EDITED, SkillState.YOURS):
            return "keep"
        if removing or not self.wanted:
            return "remove" if self.ours else "none"
        return {SkillState.ABSENT: "install", SkillState.OUTDATED: "upgrade"}.get(
            self.state, "none"
        )


@dataclass(frozen=True)
class _Receipt:
    files: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The digests that mark each file as ours: one, or two during an upgrade."""
    made: int = 0
    """How many folders we created to reach this one, including itself.

    Uninstalling removes them.
    """


def shipped_skills() -> dict[str, Skill]:
    skills = {}
    for page in sorted(_root().glob("skills/*/SKILL.md")):
        folder = page.parent
        header = yaml.safe_load(page.read_text(encoding="utf-8").split("---\n")[1])
        paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        skills[folder.name] = Skill(folder.name, header["description"], files)
    return skills


def skill_folders(*, user: bool, to: Path | None, plugin: Path | None) -> list[SkillFolder]:
    if sum(map(bool, (user, to, plugin))) > 1:
        raise InputError("Choose one of --user, --to and --plugin.")
    if named := to or plugin:
        return [SkillFolder(named.expanduser().resolve(), is_plugin=bool(plugin))]
    root = Path.home() if user else checkout_root(Path.cwd()) or Path.cwd()
    # People link one of these to the other.
    folders = dict.fromkeys(Path(os.path.realpath(root / home)) for home in SKILL_FOLDERS)
    for folder in folders:
        if not user and (folder == root or not is_inside(folder, root)):
            raise InputError(
                f"A link in this checkout leads its skills to {folder}.",
                "If they belong there, name it with --to.",
            )
    return [SkillFolder(folder) for folder in folders]


def skill_installs(
    site: SkillFolder, names: Sequence[str] = (), *, removing: bool = False
) -> list[SkillInstall]:
    """The named skills, or all that ship or were installed."""
    prefix = "skills/" if site.is_plugin else ""
    wanted = {
        name: {f"{prefix}{name}/{path}": content for path, content in skill.files.items()}
        for name, skill in shipped_skills().items()
    }
    recorded = _read_receipt(site.folder).files
    # A receipt can come with a commit, and then name any file as ours.
    pages = (
        site.unit_of(file) for file in recorded if file == f"{prefix}{site.unit_of(file)}/SKILL.md"
    )
    known = dict.fromkeys((*wanted, *pages))
    for name in names:
        if name not in known:
            raise InputError(f"There is no skill {quote(name)}.", did_you_mean(name, known))
    chosen = list(names or known)
    if site.is_plugin:
        wanted[_MANIFEST] = _plugin_manifests()
        # The manifests are installed with the first skill, and removed only when all skills are.
        chosen += [] if names and removing else [_MANIFEST]
    items = []
    for name in dict.fromkeys(chosen):
        ours = {file: marks for file, marks in recorded.items() if site.unit_of(file) == name}
        if name == _MANIFEST:
            ours = {file: marks for file, marks in ours.items() if file in wanted[name]}
        state = _state(site.folder, f"{prefix}{name}", wanted.get(name, {}), ours)
        items.append(SkillInstall(name, site, state, wanted.get(name, {}), tuple(ours)))
    return items


def apply_installs(site: SkillFolder, items: Iterable[SkillInstall], *, removing: bool) -> None:
    due = [item for item in items if item.action(removing) not in ("keep", "none")]
    if not due:
        return
    new = {} if removing else {file: data for item in due for file, data in item.wanted.items()}
    gone = [file for item in due for file in item.ours if file not in new]
    receipt = _read_receipt(site.folder)
    missing = sum(not folder.exists() for folder in (site.folder, *site.folder.parents))
    receipt = replace(receipt, made=receipt.made or missing)
    # The receipt first lists both the old and the new digests, so that after an interruption each
    # file is still known as ours.
    both = {file: (*receipt.files.get(file, ()), _digest(data)) for file, data in new.items()}
    _write_receipt(site.folder, replace(receipt, files=receipt.files | both))
    for file, content in new.items():
        write_atomically(site.folder / file, content)
    for file in gone:
        (site.folder / file).unlink(missing_ok=True)
        _prune(site.folder / folder for folder in Path(file).parents[:-1])
    files = receipt.files | {file: (_digest(content),) for file, content in new.items()}
    kept = {file: marks for file, marks in sorted(files.items()) if file not in gone}
    _write_receipt(site.folder, _Receipt(files=kept, made=receipt.made))
    _prune((site.folder, *site.folder.parents)[: receipt.made])


def _plugin_manifests() -> dict[str, bytes]:
    """The files that make a folder with `skills/` in it a plugin."""
    return {name: (_root() / name).read_bytes() for name in _MANIFESTS}


def _root() -> Path:
    package = Path(__file__).parents[1]
    # A wheel carries the skills inside the package; a checkout keeps them at its root.
    for root in (package, package.parent.parent, package.parent):
        if (root / "skills" / "stress-stack" / "SKILL.md").is_file():
            return root
    raise SetupError("The skills are missing.", "Install stress-stack again.")


def _state(
    folder: Path, place: str, wanted: dict[str, bytes], ours: dict[str, tuple[str, ...]]
) -> SkillState:
    found = {
        file: _digest_of(folder / file)
        for file in (*wanted, *ours)
        if os.path.lexists(folder / file) or (folder / file).parent.is_symlink()
    }
    if not ours:
        return SkillState.YOURS if found or os.path.lexists(folder / place) else SkillState.ABSENT
    if not wanted and found and f"{place}/SKILL.md" not in found:
        return SkillState.YOURS
    if any(mark not in ours.get(file, ()) for file, mark in found.items()):
        return SkillState.EDITED
    if found == {file: _digest(content) for file, content in wanted.items()}:
        return SkillState.CURRENT
    return SkillState.OUTDATED if found else SkillState.ABSENT


def _digest_of(path: Path) -> str | None:
    """None for a file behind a link. We write only plain files, so the user made that link."""
    is_plain = path.is_file() and os.path.realpath(path) == str(path)
    return _digest(path.read_bytes()) if is_plain else None


def _prune(folders: Iterable[Path]) -> None:
    """Removes the folders, innermost first, until one is not empty."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _digest(content: bytes) -> str:
    """Ignores line ends, which git may change on checkout."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _read_receipt(folder: Path) -> _Receipt:
    path = folder / RECEIPT_FILE
    with suppress(DamagedRecordError):
        receipt = read_record(path, _Receipt) or _Receipt()
        # A receipt can come with a commit, so it must not make us delete a file elsewhere.
        files = map(PurePosixPath, receipt.files)
        if not any(file.is_absolute() or ".." in file.parts or is_gits(file) for file in files):
            return receipt
    raise DamagedRecordError(
        f"{path} is damaged.", "Delete it. Every skill beside it then counts as yours."
    )


def _write_receipt(folder: Path, receipt: _Receipt) -> None:
    if receipt.files:
        write_record(folder / RECEIPT_FILE, receipt)
    else:
        (folder / RECEIPT_FILE).unlink(missing_ok=True)
