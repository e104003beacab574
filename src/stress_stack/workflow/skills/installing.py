"""Putting skills where harnesses look, and taking them away. Only what we wrote is touched."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.spec.nearest import checkout_root
from stress_stack.spec.problems import quote, suggest
from stress_stack.store.atomic import write_atomically
from stress_stack.store.committed import is_inside
from stress_stack.workflow.skills import receipts
from stress_stack.workflow.skills.catalogue import HOMES, manifests, shipped
from stress_stack.workflow.skills.receipts import Receipt, digest

_MANIFEST = "plugin manifest"


class State(StrEnum):
    ABSENT = "absent"
    CURRENT = "current"
    OUTDATED = "outdated"
    EDITED = "edited"
    """We wrote it, and the user has changed it."""
    YOURS = "yours"
    """Something of that name that we did not write."""


@dataclass(frozen=True)
class Site:
    folder: Path
    is_plugin: bool = False

    def unit_of(self, file: str) -> str:
        parts = file.split("/")
        if not self.is_plugin:
            return parts[0]
        return parts[1] if parts[0] == "skills" and parts[1:] else _MANIFEST


@dataclass(frozen=True)
class Item:
    """One skill at one site. It is written, or left, as a whole."""

    name: str
    site: Site
    state: State
    wanted: dict[str, bytes]
    """Nothing, if it no longer ships."""
    ours: tuple[str, ...]
    """The files that the receipt lists."""

    def action(self, removing: bool) -> str:
        if self.state in (State.EDITED, State.YOURS):
            return "keep"
        if removing or not self.wanted:
            return "remove" if self.ours else "none"
        return {State.ABSENT: "install", State.OUTDATED: "upgrade"}.get(self.state, "none")


def sites(*, user: bool, to: Path | None, plugin: Path | None) -> list[Site]:
    if sum(map(bool, (user, to, plugin))) > 1:
        raise InputError("Choose one of --user, --to and --plugin.")
    if named := to or plugin:
        return [Site(named.expanduser().resolve(), is_plugin=bool(plugin))]
    root = Path.home() if user else checkout_root(Path.cwd()) or Path.cwd()
    # People link one of these to the other.
    folders = dict.fromkeys(Path(os.path.realpath(root / home)) for home in HOMES)
    for folder in folders:
        if not user and (folder == root or not is_inside(folder, root)):
            raise InputError(
                f"A link in this checkout leads its skills to {folder}.",
                "If they belong there, name it with --to.",
            )
    return [Site(folder) for folder in folders]


def survey(site: Site, names: Sequence[str] = (), *, removing: bool = False) -> list[Item]:
    """The named skills, or all that ship or were installed."""
    prefix = "skills/" if site.is_plugin else ""
    wanted = {
        name: {f"{prefix}{name}/{path}": content for path, content in skill.files.items()}
        for name, skill in shipped().items()
    }
    recorded = receipts.read(site.folder).files
    # A receipt can come with a commit, and then name any file as ours.
    pages = (
        site.unit_of(file) for file in recorded if file == f"{prefix}{site.unit_of(file)}/SKILL.md"
    )
    known = dict.fromkeys((*wanted, *pages))
    for name in names:
        if name not in known:
            raise InputError(f"There is no skill {quote(name)}.", suggest(name, known))
    chosen = list(names or known)
    if site.is_plugin:
        wanted[_MANIFEST] = manifests()
        # They come with the first skill, and go only with all.
        chosen += [] if names and removing else [_MANIFEST]
    items = []
    for name in dict.fromkeys(chosen):
        ours = {file: marks for file, marks in recorded.items() if site.unit_of(file) == name}
        if name == _MANIFEST:
            ours = {file: marks for file, marks in ours.items() if file in wanted[name]}
        state = _state(site.folder, f"{prefix}{name}", wanted.get(name, {}), ours)
        items.append(Item(name, site, state, wanted.get(name, {}), tuple(ours)))
    return items


def carry_out(site: Site, items: Iterable[Item], *, removing: bool) -> None:
    due = [item for item in items if item.action(removing) not in ("keep", "none")]
    if not due:
        return
    new = {} if removing else {file: data for item in due for file, data in item.wanted.items()}
    gone = [file for item in due for file in item.ours if file not in new]
    receipt = receipts.read(site.folder)
    missing = sum(not folder.exists() for folder in (site.folder, *site.folder.parents))
    receipt = replace(receipt, made=receipt.made or missing)
    # Old and new first, so that after an interruption each file is still known as ours.
    both = {file: (*receipt.files.get(file, ()), digest(data)) for file, data in new.items()}
    receipts.write(site.folder, replace(receipt, files=receipt.files | both))
    for file, content in new.items():
        write_atomically(site.folder / file, content)
    for file in gone:
        (site.folder / file).unlink(missing_ok=True)
        _prune(site.folder / folder for folder in Path(file).parents[:-1])
    files = receipt.files | {file: (digest(content),) for file, content in new.items()}
    kept = {file: marks for file, marks in sorted(files.items()) if file not in gone}
    receipts.write(site.folder, Receipt(files=kept, made=receipt.made))
    _prune((site.folder, *site.folder.parents)[: receipt.made])


def _state(
    folder: Path, place: str, wanted: dict[str, bytes], ours: dict[str, tuple[str, ...]]
) -> State:
    found = {
        file: _digest_of(folder / file)
        for file in (*wanted, *ours)
        if os.path.lexists(folder / file) or (folder / file).parent.is_symlink()
    }
    if not ours:
        return State.YOURS if found or os.path.lexists(folder / place) else State.ABSENT
    if not wanted and found and f"{place}/SKILL.md" not in found:
        return State.YOURS
    if any(mark not in ours.get(file, ()) for file, mark in found.items()):
        return State.EDITED
    if found == {file: digest(content) for file, content in wanted.items()}:
        return State.CURRENT
    return State.OUTDATED if found else State.ABSENT


def _digest_of(path: Path) -> str | None:
    """We write plain files, so a link on the way is the user's doing."""
    is_plain = path.is_file() and os.path.realpath(path) == str(path)
    return digest(path.read_bytes()) if is_plain else None


def _prune(folders: Iterable[Path]) -> None:
    """Innermost first, as far as they are empty."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
