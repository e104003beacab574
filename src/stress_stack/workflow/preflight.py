"""`stress-stack preflight`: a checkout's state, and the ignored files that a worktree lacks."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from stress_stack.agents.checkout import open_checkout
from stress_stack.agents.text_files import read_text
from stress_stack.domain.prose import counted, listed
from stress_stack.store.git import git
from stress_stack.store.worktrees import branch_of, ignored_in, main_checkout
from stress_stack.workflow.base_branch import NoBaseError, find_base

INCLUDE = ".worktreeinclude"
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass(frozen=True)
class Preflight:
    branch: str | None
    """The current branch, or None if HEAD is detached."""
    base: str | None
    ahead: int
    behind: int
    unfinished: str | None
    """An operation that git is in the middle of."""
    dirty: tuple[str, ...]
    missing: tuple[str, ...]
    """What `.worktreeinclude` lists, the main checkout has, and this one still lacks."""
    unlisted: tuple[str, ...]
    """The main checkout's other ignored files and folders that are not here. Never copied."""
    copied: tuple[str, ...]
    exposed: tuple[str, ...]
    """The missing files that were not copied because git would not ignore them here."""

    @property
    def ready(self) -> bool:
        return not (self.missing or self.unfinished)

    @property
    def summary(self) -> str:
        distance = f", {self.ahead} ahead of {self.base} and {self.behind} behind it"
        lines = [f"On {self.branch or 'no branch'}{distance if self.base else ''}."]
        lines += [f"A {self.unfinished} is unfinished."] if self.unfinished else []
        groups = (
            ("Uncommitted", self.dirty),
            ("Copied from the main checkout", self.copied),
            ("Missing (`preflight --copy` brings what it safely can)", self.missing),
            ("Not copied, as this branch's .gitignore would let them be committed", self.exposed),
            (f"Ignored and absent, but not in {INCLUDE}", self.unlisted),
        )
        for lead, paths in groups:
            if paths:
                lines.append(f"{lead}, {counted(len(paths), 'path')}: {listed(paths, 10)}")
        return "\n".join(lines)


def preflight(root: Path, *, base: str | None = None, copy: bool = False) -> Preflight:
    """Nothing is fetched, so `behind` is as of the last fetch."""
    checkout = open_checkout(root)
    root = checkout.root
    try:
        start = find_base(root, base)
        span = git(root, "rev-list", "--left-right", "--count", f"HEAD...{start.commit}")
        name, (ahead, behind) = start.name, map(int, span.split())
    except NoBaseError:
        if base:
            raise
        name, ahead, behind = None, 0, 0
    assert checkout.git_folder
    doing = next(
        (what for f, what in _UNFINISHED.items() if (checkout.git_folder / f).exists()), None
    )
    status = _listed(root, "status", "--porcelain", "--no-renames", "--untracked-files=all")
    wanted: list[str] = []
    others: list[str] = []
    if main := main_checkout(root):
        wanted = [path for path in _included(main) if not os.path.lexists(root / path)]
        ignored = _listed(main, "ls-files", "-oi", "--exclude-standard", "--directory")
        others = [path for path in ignored if not path.startswith(checkout.workspace.name)]
        wanted = [path for path in wanted if not path.startswith(f"{checkout.workspace.name}/")]
    copied, exposed = _bring(main, root, wanted) if copy and main and wanted else ([], [])
    missing = sorted(set(wanted) - set(copied))
    unlisted = [
        path
        for path in others
        if not os.path.lexists(root / path)
        and not any(f"{each}/".startswith(f"{path.rstrip('/')}/") for each in missing)
    ]
    dirty = tuple(line[3:] for line in status)
    groups = map(tuple, (missing, unlisted, copied, exposed))
    return Preflight(branch_of(root), name, ahead, behind, doing, dirty, *groups)


def _included(main: Path) -> list[str]:
    """The main checkout's list decides, so that a branch can't ask for more of the user's files."""
    if not (main / INCLUDE).is_file():
        return []
    lines = (line.strip() for line in read_text(main / INCLUDE, strict=False).splitlines())
    with tempfile.NamedTemporaryFile() as patterns:
        patterns.write("\n".join(lines).encode() + b"\n")
        patterns.flush()
        named = _listed(main, "ls-files", "-oi", f"--exclude-from={patterns.name}")
    ignored = set(_listed(main, "ls-files", "-oi", "--exclude-standard")) if named else set()
    # A path that ends in a slash is another repository, or a worktree.
    return [path for path in named if path in ignored and not path.endswith("/")]


def _bring(main: Path, root: Path, paths: list[str]) -> tuple[list[str], list[str]]:
    """What was copied, and what was held back because the next commit would take it along."""
    # A link on the way could lead out of the worktree.
    paths = [p for p in paths if os.path.realpath(folder := (root / p).parent) == str(folder)]
    # Ignore files are copied first, because a folder such as .venv is ignored only by its own
    # .gitignore.
    copied = {p for p in paths if p.endswith("/.gitignore") and _copy(main, root, p)}
    safe = ignored_in(root, paths) | copied
    copied |= {path for path in safe - copied if _copy(main, root, path)}
    return sorted(copied), [path for path in paths if path not in safe]


def _copy(main: Path, root: Path, path: str) -> bool:
    source, target = main / path, root / path
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            target.symlink_to(source.readlink())
            return True
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".draft-") as draft:
            shutil.copy2(source, draft.name)
            target.hardlink_to(draft.name)  # whole or absent, and never over another file
    except (FileExistsError, NotADirectoryError):
        return False
    return True


def _listed(root: Path, *arguments: str) -> list[str]:
    return os.fsdecode(git(root, *arguments, "-z")).split("\0")[:-1]
