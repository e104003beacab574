"""The verified fixes that hunts leave for mining."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.store.atomic import write_atomically
from stress_stack.store.values import readable, typed

HUNTS = "hunts"
STATE = "state.json"
_FIXES = "fixes.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class HuntedFix:
    id: str
    before: str
    commit: str
    account: str
    """The bug as a user would report it: what goes in and what happens, and not where."""


def write_fixes(folder: Path, fixes: Sequence[HuntedFix]) -> None:
    document = {"format_version": _FORMAT_VERSION, "fixes": fixes}
    write_atomically(folder / _FIXES, readable(document))


def read_fixes(workspace: Path) -> tuple[HuntedFix, ...]:
    fixes: list[HuntedFix] = []
    for path in sorted(workspace.glob(f"{HUNTS}/*/{_FIXES}")):
        try:
            document = json.loads(path.read_bytes())
            if document["format_version"] > _FORMAT_VERSION:
                raise InputError(f"{path} is of a newer format.", "Upgrade stress-stack.")
            fixes += typed(list[HuntedFix], document["fixes"])
        except (ValueError, KeyError, TypeError):
            cure = f"`stress-stack hunt {path.parent.name} --rounds 0` writes it anew."
            raise InputError(f"{path} is damaged.", cure) from None
    return tuple(fixes)
