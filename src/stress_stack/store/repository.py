"""Reading the user's git repository. Nothing here writes to it."""

import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import did_you_mean
from stress_stack.domain.text import decode
from stress_stack.store.atomic import remove
from stress_stack.store.git import WITHOUT_CONFIG, GitError, git, git_line, start_git
from stress_stack.store.locks import hold
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Entry, Mode, Tree, parse_tree, store_folder

MOST_FILE_BYTES = 256 * 2**20
_SUBMODULE = "160000"
_URL = re.compile(r"[a-zA-Z][\w+.-]*://|[\w.-]+@[\w.-]+:")


class FileTooLargeError(InputError):
    """Files are held in memory whole, and copied into every sandbox."""


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    date: str
    message: str
    paths: tuple[str, ...]
    """What it changed from its first parent."""
    moves_submodule: bool = False


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _refuse_committed(git_folder: Path) -> None:
    """Its config, which can name commands for git to run, came with the commit."""
    if git_folder.name == ".git":  # no commit can hold that name
        return
    outer = next((path for path in git_folder.parents if os.path.lexists(path / ".git")), None)
    if outer and not git_folder.is_relative_to(outer / ".git"):
        head = git_folder.relative_to(outer) / "HEAD"
        if git_line(outer, "ls-files", "--", f":(literal){head}"):
            raise InputError(
                f"{git_folder} is a repository that is committed inside {outer}.",
                "Clone it, and point at the clone.",
            )


def _without_logins(root: Path) -> dict[str, str]:
    """No helper, header, rewritten URL or .netrc. Of git's settings, only the way out is kept."""
    kept = git_line(root, "config", "--get-regexp", r"^http\.(proxy|sslcainfo|sslcapath)$") or ""
    variables = {"GIT_CONFIG_COUNT": str(len(kept.splitlines())), "GIT_CONFIG_PARAMETERS": ""}
    for number, line in enumerate(kept.splitlines()):
        key, _, value = line.partition(" ")
        variables[f"GIT_CONFIG_KEY_{number}"] = key
        variables[f"GIT_CONFIG_VALUE_{number}"] = os.path.expanduser(value)  # noqa: PTH111
    variables |= {"HOME": str(root), "NETRC": os.devnull, "GIT_ASKPASS": "", "SSH_ASKPASS": ""}
    return variables | WITHOUT_CONFIG


class Repository:
    def __init__(self, root: Path, is_bare: bool) -> None:
        self.root = root
        self.is_bare = is_bare

    @classmethod
    def containing(cls, folder: Path) -> "Repository":
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.", "Give a git repository's path or URL.")
        try:
            is_bare = git(folder, "rev-parse", "--is-bare-repository").strip() == b"true"
            root = git(folder, "rev-parse", "--absolute-git-dir" if is_bare else "--show-toplevel")
        except GitError as error:
            if "not a git repository" not in error.cause:
                raise InputError(f"git can't read {folder}: {error.cause}") from None
            raise InputError(
                f"{folder} is not a git repository.",
                "Point at a clone, or run `git init` there and commit the files.",
            ) from None
        _refuse_committed(Path(git_line(folder, "rev-parse", "--absolute-git-dir") or ""))
        return cls(Path(os.fsdecode(root.rstrip(b"\n"))), is_bare)

    @classmethod
    def mirror(cls, url: str, mirrors: Path, anonymous: bool = False) -> "Repository":
        """Clone `url` under `mirrors`, or bring the clone up to date. The URL is not kept there.

        `anonymous`: with none of the user's logins.
        """
        root = mirrors / hashlib.sha256(os.fsencode(without_credentials(url))).hexdigest()[:16]
        with hold(root.with_suffix(".lock")):
            # A git that was killed leaves these, and the next would refuse to start.
            for stale in [*root.glob("*.lock"), *root.glob("refs/**/*.lock")]:
                stale.unlink(missing_ok=True)
            return cls._fetched(url, root, anonymous)

    @classmethod
    def _fetched(cls, url: str, root: Path, anonymous: bool) -> "Repository":
        shown = without_credentials(url)
        is_new = not (root / "HEAD").exists()
        try:
            root.mkdir(parents=True, exist_ok=True)
            git(root, "init", "--quiet", "--bare", "--template=")
            wanted = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
            variables = _without_logins(root) if anonymous else None
            if git(root, "ls-remote", "--", url, "HEAD", variables=variables):
                wanted.append("+HEAD:refs/default")
            quietly = ("--quiet", "--prune", "--update-shallow", "--no-write-fetch-head")
            git(root, "fetch", *quietly, "--", url, *wanted, variables=variables)
            git(root, "symbolic-ref", "HEAD", "refs/default")
        except GitError as error:
            if is_new:
                remove(root)
            raise InputError(
                f"Can't fetch {shown}: {without_credentials(error.cause)}",
                "Check the URL. If it needs your git credentials, run `stress-stack trust`."
                if anonymous
                else "Check the URL and your git credentials, or clone it and give the path.",
            ) from None
        return cls(root, is_bare=True)

    def resolve(self, ref: str) -> str:
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        for name in (ref, f"origin/{ref}"):
            if commit := git_line(self.root, *verify, f"{name}^{{commit}}"):
                return commit
        known = (git_line(self.root, "for-each-ref", "--format=%(refname:short)") or "").split()
        if not known:
            raise InputError("The repository has no commits.", "Commit its code and tests first.")
        raise InputError(
            f'target.ref: the repository has no branch, tag or commit "{ref}".',
            did_you_mean(ref, known, f"It has: {', '.join(known[:8])}."),
        )

    def has(self, commit: str) -> bool:
        return (
            git_line(self.root, "cat-file", "-e", "--end-of-options", f"{commit}^{{commit}}") == ""
        )

    def is_shallow(self) -> bool:
        return git_line(self.root, "rev-parse", "--is-shallow-repository") == "true"

    def has_uncommitted_edits(self) -> bool:
        changed = ("status", "--porcelain", "--untracked-files=no", "--ignore-submodules")
        return not self.is_bare and bool(git_line(self.root, *changed))

    def remote(self) -> str | None:
        url = git_line(self.root, "config", "--get", "remote.origin.url") or ""
        return without_credentials(url) if is_url(url) and not url.startswith("file:") else None

    def date(self, commit: str) -> str:
        return git(self.root, "log", "-1", "--no-show-signature", "--format=%cs", commit).decode()[
            :10
        ]

    def version(self, commit: str) -> str:
        """The number in the nearest tag that has one; "" if none does."""
        tag = git_line(
            self.root, "describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", commit
        )
        number = re.search(r"\d+(\.\d+)+", tag or "")
        return number[0] if number else ""

    def history(self, commit: str, limit: int) -> Iterator[Commit]:
        """Newest first, merges included."""
        plain = ("--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8")
        changes = ("--raw", "--root", "--no-renames", "--diff-merges=first-parent")
        whole = ("--ignore-submodules=none", "--no-relative", f"-O{os.devnull}")
        fields = "--format=%H%x00%P%x00%cs%x00%B"
        log = git(
            self.root, "log", "-z", f"-{limit}", *plain, *changes, *whole, fields, commit, "--"
        )
        tokens = log.split(b"\0")
        at = 0
        while at + 4 <= len(tokens):
            name, parents, date, message = (decode(t) for t in tokens[at : at + 4])
            at += 4
            paths, moves_submodule = [], False
            while at < len(tokens) and (change := tokens[at].lstrip()).startswith(b":"):
                paths.append(os.fsdecode(tokens[at + 1]))
                moves_submodule |= _SUBMODULE.encode() in change[1:].split()[:2]
                at += 2
            yield Commit(
                name.strip(), tuple(parents.split()), date, message, tuple(paths), moves_submodule
            )

    def added_lines(self, commits: Sequence[str]) -> dict[str, dict[str, int]]:
        """For each commit, how many lines it adds to each text file of its first parent."""
        if not commits:
            return {}
        plain = ("--no-show-signature", "--no-notes", "--no-ext-diff", "--no-textconv")
        changes = ("--numstat", "--no-renames", "--no-relative", "--diff-merges=first-parent")
        listing = ("log", "-z", "--no-walk", "--stdin", "--format=%H", *plain, *changes)
        counts: dict[str, dict[str, int]] = {}
        own: dict[str, int] = {}
        for token in git(self.root, *listing, stdin="\n".join([*commits, ""]).encode()).split(
            b"\0"
        ):
            added, *rest = token.lstrip().split(b"\t", 2)
            if not rest:
                own = counts[decode(added)] = {}
            elif added.isdigit():
                own[os.fsdecode(rest[-1])] = int(added)
        return counts

    def releases(self, commit: str) -> tuple[tuple[str, str], ...]:
        """The name and commit of each tag that leads to `commit` and ends in a version number."""
        fields = "--format=%(refname:strip=2) %(objectname) %(*objectname)"
        listing = git(self.root, "for-each-ref", f"--merged={commit}", fields, "refs/tags")
        tags = (line.split() for line in decode(listing).splitlines())
        return tuple((tag[0], tag[-1]) for tag in tags if re.search(r"\d\.\d+$", tag[0]))

    def between(self, start: str, end: str) -> list[str]:
        """The commits that lead from `start` to `end`, without their branches, oldest first."""
        span = f"{start}..{end}"
        return (
            git(self.root, "rev-list", "--first-parent", "--reverse", span, "--").decode().split()
        )

    def merged_by(self, merge: Commit) -> list[str]:
        """The commits that it has and its first parent lacks, without merges, oldest first."""
        span = f"{merge.parents[0]}..{merge.id}"
        return git(self.root, "rev-list", "--no-merges", "--reverse", span, "--").decode().split()

    @contextmanager
    def importer(self, objects: Objects) -> Iterator[Callable[[str], Tree]]:
        """A function that copies a commit's tree into the store, without its submodules."""
        seen: dict[str, Digest] = {}
        with start_git(self.root, ("cat-file", "--batch")) as process:
            requests, replies = process.stdin, process.stdout
            assert requests is not None and replies is not None

            unread = 0

            def read(name: str, path: str = "") -> tuple[str, bytes]:
                nonlocal unread
                while unread and (skipped := replies.read(min(unread, 2**20))):
                    unread -= len(skipped)
                requests.write(name.encode() + b"\n")
                requests.flush()
                header = replies.readline().split()
                if len(header) != 3:
                    raise InputError(
                        f"The repository lacks object {name}.", "Run `git fsck`, or clone it again."
                    )
                if int(header[2]) > MOST_FILE_BYTES:
                    unread = int(header[2]) + 1
                    raise FileTooLargeError(
                        f"{path} has {unread >> 20:,} MiB, and a file may have at most "
                        f"{MOST_FILE_BYTES >> 20}.",
                        "Take it out of the commit, or move it to Git LFS.",
                    )
                return header[0].decode(), replies.read(int(header[2]) + 1)[:-1]

            def copy(name: str, mode: Mode, path: str = "") -> Digest:
                if name in seen or objects.has(name):
                    return seen.get(name, Digest(name))
                if mode is not Mode.FOLDER:
                    seen[name] = objects.put(read(name, path)[1])
                    return seen[name]
                children = {
                    child: Entry(_mode(raw), copy(digest, _mode(raw), posixpath.join(path, child)))
                    for raw, child, digest in parse_tree(read(name)[1], len(name) // 2)
                    if raw != _SUBMODULE
                }
                empty = objects.put(b"", "tree")
                kept = {child: entry for child, entry in children.items() if entry.digest != empty}
                seen[name] = store_folder(objects, kept)
                return seen[name]

            yield lambda commit: Tree(objects, copy(read(f"{commit}^{{tree}}")[0], Mode.FOLDER))


def _mode(raw: str) -> Mode:
    """Old versions of git wrote modes that new ones don't, such as 100664."""
    bits = int(raw, 8)
    if bits >> 12 == 0o10:
        return Mode.EXECUTABLE if bits & 0o100 else Mode.FILE
    return Mode(f"{bits:o}")
