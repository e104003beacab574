"""Checks on paths that came with a commit, since a stranger may have planted them."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePath

from stress_stack.domain.errors import InputError
from stress_stack.store.git import git_line

_MOST_LINKS = 40


def is_file_in(root: Path, path: Path) -> bool:
    """False too for a link that leads out of `root`, to any other file of this machine."""
    return path.is_file() and path.resolve().is_relative_to(root.resolve())


def committed_as(path: Path) -> Path | None:
    """The spelling of `path` at or below which git tracks something, if there is one.

    Any letter case counts, since many file systems take all of them for one name.
    """
    parent = real(path.parent)
    if (root := checkout_around(parent)) is None:
        return None
    spellings = [root]
    for name in (*parent.relative_to(root).parts, path.name):
        spellings = [found for folder in spellings for found in _namesakes(folder, name)]
    for spelling in spellings:
        if git_line(root, "ls-files", "--", f":(icase,literal){spelling.relative_to(root)}"):
            return spelling
    return None


def checkout_around(folder: Path) -> Path | None:
    """No commit can hold `.git`, so the nearest one is real."""
    return next((at for at in (folder, *folder.parents) if os.path.lexists(at / ".git")), None)


def real(path: Path) -> Path:
    """Unlike `resolve`, this does not raise for a loop of links."""
    return Path(os.path.realpath(path))


def is_inside(path: Path, checkout: Path) -> bool:
    """Git's own folder is no part of a checkout."""
    place = real(path)
    return place.is_relative_to(checkout) and not is_gits(place.relative_to(checkout))


def is_gits(path: PurePath) -> bool:
    """Whether a relative path leads into git's own folder, where case may be ignored."""
    return ".git" in map(_folded, path.parts)


def links_on_the_way(path: Path) -> Iterator[Path]:
    """Each link that opening `path` follows, those that other links lead to included."""
    at, ahead, followed = Path("/"), list(path.absolute().parts), 0
    while ahead and followed < _MOST_LINKS:
        step = Path(os.path.normpath(at / ahead.pop(0)))
        if step.is_symlink():
            yield step
            followed += 1
            ahead[:0] = step.readlink().parts
        else:
            at = step


def escapes(link: Path) -> bool:
    """Whether it is committed, and leads out of its checkout."""
    root = checkout_around(link.parent)
    return root is not None and not is_inside(link, root) and committed_as(link) is not None


def refuse_escape(path: Path) -> None:
    """For a path that the user typed, who need not know what a repository made of it."""
    for link in filter(escapes, links_on_the_way(path)):
        raise InputError(
            f"{link} is a committed link that leads out of its checkout, to {real(link)}.",
            "If you mean that place, name it without the link.",
        )


def _namesakes(folder: Path, name: str) -> list[Path]:
    try:
        return [entry for entry in folder.iterdir() if _folded(entry.name) == _folded(name)]
    except OSError:
        return []


def _folded(name: str) -> str:
    """As macOS compares names. It folds more than git's `icase`, which knows only ASCII."""
    if name.isascii():
        return name.lower()
    letters = unicodedata.normalize("NFKD", name).casefold()
    return "".join(letter for letter in letters if unicodedata.category(letter) != "Cf")
