"""Where a spec's paths lead, and whether that is out of its checkout."""

import os
from pathlib import Path
from urllib.parse import unquote

from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.repository import is_url
from stress_stack.store.untrusted_paths import (
    checkout_around,
    committed_as,
    is_inside,
    links_on_the_way,
)


def path_of(loaded: LoadedSpec, written: str) -> Path:
    """A path as the spec means it. Links on the way are not resolved."""
    return loaded.folder / os.path.expanduser(written)  # noqa: PTH111 (Path raises for ~nobody)


def repo_path(loaded: LoadedSpec, repo: str) -> Path | None:
    """The folder that `repo` names, or None for a repository on another machine."""
    if repo.lower().startswith("file://"):
        return Path("/", unquote(repo[len("file://") :].partition("/")[2]))
    return None if is_url(repo) else path_of(loaded, repo)


def bounds_of(loaded: LoadedSpec) -> Path:
    """The spec's checkout, or else its folder. A home that is kept in git is no checkout."""
    root = checkout_around(loaded.folder)
    is_home = root == Path(os.path.realpath(path_of(loaded, "~")))
    return loaded.folder if root is None or is_home else root


def leaves(loaded: LoadedSpec, path: Path) -> bool:
    return not is_inside(path, bounds_of(loaded))


def output_leaves(loaded: LoadedSpec) -> bool:
    """The output folder may itself be a link, as to a larger disk: `links_out` judges that."""
    path = path_of(loaded, loaded.spec.output)
    return leaves(loaded, path.parent if path.is_symlink() else path)


def links_out(loaded: LoadedSpec, path: Path, is_typed: bool = False) -> list[Path]:
    """The links on the way to `path` that came with the spec, and lead out of its checkout.

    A folder that is not in git may have been unpacked from an archive, so all of its links count,
    unless the user typed the path themselves.
    """
    bounds = bounds_of(loaded)
    may_be_unpacked = bool(loaded.file) and not is_typed and checkout_around(bounds) != bounds
    return [
        link
        for link in links_on_the_way(path)
        if link.is_relative_to(bounds) and not is_inside(link, bounds)
        if may_be_unpacked or committed_as(link)
    ]
