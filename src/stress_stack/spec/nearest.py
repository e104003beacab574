"""The spec of the checkout that a command is run in, from any of its folders."""

from collections.abc import Mapping
from pathlib import Path

from stress_stack.spec.loading import LOCAL_NAMES, SPEC_NAMES, LoadedSpec, load_spec
from stress_stack.store.committed import checkout_around
from stress_stack.store.git import git_line


def load_nearest(
    file: Path | None = None, *, trust: bool = False, overrides: Mapping[str, object] | None = None
) -> LoadedSpec:
    """`file`, else the closest spec from here up to the checkout's root."""
    return load_spec(file, folder=nearest_folder(), overrides=overrides, trust=trust)


def nearest_folder() -> Path:
    return spec_folder() or checkout_root(Path.cwd()) or Path.cwd()


def spec_folder() -> Path | None:
    """The closest folder that has a spec, from here up to the checkout's root."""
    here = Path.cwd()

    def has_spec(folder: Path) -> bool:
        return any((folder / name).exists() for name in (*SPEC_NAMES, *LOCAL_NAMES))

    if has_spec(here):
        return here
    root = checkout_root(here) or here
    inside = (folder for folder in here.parents if folder.is_relative_to(root))
    return next(filter(has_spec, inside), None)


def checkout_root(folder: Path) -> Path | None:
    """Of the working tree around a resolved `folder`. Run git there, and never below.

    A commit can't hold `.git`. It can hold a folder that git takes for a repository, whose config
    then names commands for git to run.
    """
    root = checkout_around(folder)
    is_known = root and git_line(folder, "rev-parse", "--git-dir")
    return root if is_known else None
