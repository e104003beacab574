"""The record, in a folder of skills, of what we wrote there."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from stress_stack.domain.errors import StoreError
from stress_stack.store.atomic import write_atomically
from stress_stack.store.committed import is_gits
from stress_stack.store.values import readable, typed

NAME = ".stress-stack-skills.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Receipt:
    format_version: int = _FORMAT_VERSION
    files: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The digests that mark each file as ours: one, or two during an upgrade."""
    made: int = 0
    """How many folders we made to reach this one, itself included."""


def digest(content: bytes) -> str:
    """git may change line ends on checkout, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def read(folder: Path) -> Receipt:
    path = folder / NAME
    try:
        record = json.loads(path.read_bytes())
        if (version := record["format_version"]) > _FORMAT_VERSION:
            raise StoreError(
                f"{path} has format {version}, and this stress-stack reads {_FORMAT_VERSION}.",
                "Upgrade stress-stack.",
            )
        receipt = typed(Receipt, record)
        # It can come with a commit, and must not have us delete what is elsewhere.
        paths = map(PurePosixPath, receipt.files)
        if any(path.is_absolute() or ".." in path.parts or is_gits(path) for path in paths):
            raise ValueError
        return receipt
    except FileNotFoundError:
        return Receipt()
    except (ValueError, KeyError, TypeError):
        raise StoreError(
            f"{path} is damaged.", "Delete it. Every skill beside it then counts as yours."
        ) from None


def write(folder: Path, receipt: Receipt) -> None:
    if receipt.files:
        write_atomically(folder / NAME, readable(receipt))
    else:
        (folder / NAME).unlink(missing_ok=True)
