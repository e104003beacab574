"""The user's checkout, in which roles act: finding it, its paths and its AGENTS.md files."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.spec.loader import SPEC_NAME, LoadedSpec, checkout_root, config_folder
from stress_stack.store.git import git_line
from stress_stack.store.repository import is_url
from stress_stack.store.store import WORKSPACE

RULES_FILE = "AGENTS.md"
_MOST_MENTIONS = 200


@dataclass(frozen=True)
class Checkout:
    root: Path
    git_folder: Path | None
    """None for a folder that git does not keep."""

    @classmethod
    def of(cls, loaded: LoadedSpec, folder: Path | None = None) -> "Checkout":
        repo = loaded.spec.target.repo
        named = Path.cwd() if is_url(repo) else loaded.folder / Path(repo).expanduser()
        folder = (folder or named).resolve()
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.", "Check target.repo.")
        top = checkout_root(folder)
        found = top and git_line(top, "rev-parse", "--show-toplevel", "--absolute-git-dir")
        root, _, git_folder = (found or "").partition("\n")
        return cls(Path(root), Path(git_folder)) if git_folder else cls(folder, None)

    @property
    def workspace(self) -> Path:
        return self.root / WORKSPACE

    @property
    def private(self) -> Path:
        """The folder for locks and pending runs.

        No commit can plant a file there, and `git clean` does not reach it.
        """
        if self.git_folder:
            return self.git_folder / "stress-stack"
        name = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]
        return config_folder() / "checkouts" / name

    def is_project(self, loaded: LoadedSpec) -> bool:
        """Whether an agent may work here.

        A folder with no git and no spec might be the user's home.
        """
        return bool(self.git_folder or (loaded.file and loaded.folder == self.root))

    def place(self, path: str) -> str:
        """`path` relative to the root, with a slash after a folder. It need not exist yet."""
        given = Path(os.path.normpath(self.root / path.replace("\\", "/")))
        for candidate in (given, Path(os.path.realpath(given))):
            if candidate.is_relative_to(self.root):
                slash = "/" if os.path.isdir(candidate) or path.endswith("/") else ""  # noqa: PTH112
                return candidate.relative_to(self.root).as_posix() + slash
        raise InputError(f"{path} is outside the checkout {self.root}.")

    def mentioned_in(self, text: str) -> tuple[str, ...]:
        """Words with a dot or a slash that name a file, a folder, or a new file in a folder."""
        found: dict[str, None] = {}
        for word in dict.fromkeys(re.findall(r"[\w./@+-]+", text)):
            path = word.rstrip(".").removeprefix(f"{self.root}/").removeprefix("./")
            if len(found) < _MOST_MENTIONS and self._could_be(path):
                found[self.place(path)] = None
        return tuple(found)

    def edited(self) -> tuple[str, ...]:
        """The paths that differ from the last commit, including untracked files."""
        changed = self._listed("diff", "--name-only", "--no-renames", "-z", "HEAD", "--")
        return (*changed, *self._listed("ls-files", "-z", "--others", "--exclude-standard"))

    def rules_for(self, paths: Iterable[str]) -> tuple[str, ...]:
        """Each AGENTS.md above these paths, or inside one that is a folder; outermost first."""
        candidates, below = {RULES_FILE}, []
        for path in paths:
            parts = path.split("/")
            candidates |= {
                posixpath.join(*parts[:depth], RULES_FILE) for depth in range(len(parts))
            }
            below += [path.removeprefix("./")] if path.endswith("/") else []
        if below:
            wanted = ("--cached", "--others", "--exclude-standard", "--", f":(glob)**/{RULES_FILE}")
            listed = self._listed("ls-files", "-z", *wanted)
            candidates |= {path for path in listed if path.startswith(tuple(below))}
        found = {posixpath.normpath(path) for path in candidates if self._holds(path)}
        return tuple(sorted(found, key=lambda path: (path.count("/"), path)))

    def _could_be(self, path: str) -> bool:
        if path.startswith("/") or ".." in path.split("/") or not re.search(r"\w/|\.\w", path):
            return False
        folder, name = posixpath.split(path)
        is_new = folder and "." in name and os.path.isdir(self.root / folder)  # noqa: PTH112
        return bool(is_new) or os.path.lexists(self.root / path)

    def _holds(self, path: str) -> bool:
        """Whether `path` is a file that a model may see.

        A link out of the checkout could expose any of the user's files.
        """
        real = Path(os.path.realpath(self.root / path))
        if not (real.is_relative_to(self.root) and os.path.isfile(real)):  # noqa: PTH113
            return False
        # A link to an ignored file such as .env, or to .git/config, would expose that too.
        is_linked = self.git_folder and real != self.root / path and real.name != RULES_FILE
        place = f":(literal){real.relative_to(self.root)}"
        wanted = ("--cached", "--others", "--exclude-standard", "--", place)
        return not is_linked or bool(self._listed("ls-files", "-z", *wanted))

    def _listed(self, *arguments: str) -> list[str]:
        listing = git_line(self.root, *arguments) if self.git_folder else None
        return [path for path in (listing or "").split("\0") if path]


def open_checkout(folder: Path) -> Checkout:
    root = checkout_root(folder.resolve())
    if not (root and (git_folder := git_line(root, "rev-parse", "--absolute-git-dir"))):
        raise InputError(f"{folder} is not in a git checkout.", "Run this in one.")
    return Checkout(root, Path(git_folder))


def checkout_for(loaded: LoadedSpec, root: Path | None = None) -> Checkout:
    """The checkout that holds the spec.

    `target.repo` is the last resort, since a change could set it.
    """
    if root is None and not checkout_root(loaded.folder):
        root = Path.cwd() if loaded.spec.target.repo == "." else Checkout.of(loaded).root
    return open_checkout(root or loaded.folder)


def spec_path(loaded: LoadedSpec) -> str | None:
    """The spec's path from its checkout's root, which holds in any worktree.

    None outside a checkout.
    """
    file, root = loaded.file or loaded.folder / SPEC_NAME, checkout_root(loaded.folder)
    return file.relative_to(root).as_posix() if root else None


def paths_from_cwd(loaded: LoadedSpec, paths: Iterable[str]) -> tuple[str, ...]:
    """Resolves typed paths as git does: from the current folder, if that is in the checkout."""
    here = Path.cwd()
    if not paths or not here.is_relative_to(Checkout.of(loaded).root):
        return tuple(paths)
    return tuple(f"{here / path}{'/' * path.endswith('/')}" for path in paths)
