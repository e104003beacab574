"""A before and after table in a pull request. Its files go to a branch that is never merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stress_stack.agents.text_files import read_text
from stress_stack.domain.errors import InputError
from stress_stack.domain.text import decode
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.git import GitError, git
from stress_stack.store.worktrees import commit_tree, rev_parse
from stress_stack.workflow.base_branch import remote_base
from stress_stack.workflow.caller import Say, silent
from stress_stack.workflow.merge_gate.evidence import Evidence, current_evidence
from stress_stack.workflow.pull_requests import github_schema
from stress_stack.workflow.pull_requests.description import code, fenced, with_section
from stress_stack.workflow.pull_requests.github import GitHubRepository, PullSummary, connect

BRANCH = "stress-stack-media"
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
_MERMAID = (".mmd", ".mermaid")
_MOST_INLINE = 5000
_PUSHES = 3


@dataclass(frozen=True)
class Media:
    pull: PullSummary
    shown: int
    uploaded: tuple[str, ...]
    """The URLs of the uploaded files."""


def attach_media(
    loaded: LoadedSpec,
    root: Path | None = None,
    number: int | None = None,
    *,
    diagrams: Sequence[str] = (),
    head: str | None = None,
    remote: str = "origin",
    say: Say = silent,
) -> Media:
    """Shows the evidence that holds for the pull request's last commit, and Mermaid `diagrams`.

    `head` is that commit, if it was pushed so lately that GitHub may not know.
    """
    with connect(loaded, root, remote, say) as github:
        pull = github.pull(number)
        base = remote_base(github.root, remote, pull.base.ref)
        if not (tree := rev_parse(github.root, f"{head or pull.head.sha}^{{tree}}")):
            raise InputError(f"This checkout lacks the last commit of #{pull.number}.", "Pull it.")
        items = current_evidence(github.root, base, tree)
        if not (items or diagrams):
            raise InputError(
                f"No evidence is recorded for the last commit of #{pull.number}.",
                "Push your files, and use `stress-stack evidence add`; or give a --diagram.",
            )
        files = {item.file for item in items if _inline(item) is None}
        urls = _upload(github, pull, sorted(files), say) if files else {}
        # Read again, as someone may have edited it during the upload.
        body = github.pull(pull.number).body if files else pull.body
        if items:
            body = with_section(body, "media", _table(items, urls))
        if diagrams:
            body = with_section(body, "diagrams", "\n\n".join(map(_mermaid, diagrams)))
        github.send(github_schema.PullRequest, "PATCH", f"pulls/{pull.number}", {"body": body})
    return Media(PullSummary.of(pull), len(items) + len(diagrams), tuple(urls.values()))


def _table(items: Sequence[Evidence], urls: Mapping[str, str]) -> str:
    """In HTML, since a cell of a Markdown table can't hold a block."""
    cells = {(item.name, item.side): _cell(item, urls) for item in items}
    rows = [
        (code(name), *(cells.get((name, side), "none") for side in ("before", "after")))
        for name in dict.fromkeys(item.name for item in items)
    ]
    lines = ("<tr>" + "".join(f"<td>\n\n{cell}\n\n</td>" for cell in row) + "</tr>" for row in rows)
    head = "<tr><th></th><th>Before</th><th>After</th></tr>"
    return "\n".join(("### Before and after\n\n<table>", head, *lines, "</table>"))


def _cell(item: Evidence, urls: Mapping[str, str]) -> str:
    if (inline := _inline(item)) is not None:
        return inline
    if item.file.endswith(_IMAGES):
        return f"![{item.side}]({urls[item.file]}?raw=true)"
    return f"[{item.side}{Path(item.file).suffix}]({urls[item.file]})"


def _inline(item: Evidence) -> str | None:
    """The evidence as Markdown, or None if it has to be uploaded."""
    if item.file.endswith(_IMAGES):
        return None
    try:
        text = read_text(Path(item.file), strict=False)
    except InputError:
        return None
    if item.file.endswith(_MERMAID):
        return _mermaid(text)
    return fenced(text) if len(text) <= _MOST_INLINE else None


def _mermaid(text: str) -> str:
    lines = text.strip().split("\n")
    if lines[0].startswith("```") and lines[-1].startswith("```"):
        lines = lines[1:-1]
    return fenced("\n".join(lines), "mermaid")


def _upload(
    github: GitHubRepository, pull: github_schema.PullRequest, files: Sequence[str], say: Say
) -> dict[str, str]:
    """Files are named by content and only ever added, so an old description keeps its pictures."""
    if pull.head.repo is None:
        raise InputError(f"The repository that #{pull.number} came from is gone.")
    say(f"pushing the files to {BRANCH}")
    for left in reversed(range(_PUSHES)):
        tip, commit = _commit(github, files)
        try:
            if commit != tip:
                github.push(commit, BRANCH)
            break
        except GitError:  # another pull request's files may have got there first
            if not left:
                raise
    return {file: f"{pull.head.repo.html_url}/blob/{BRANCH}/{Path(file).name}" for file in files}


def _commit(github: GitHubRepository, files: Sequence[str]) -> tuple[str | None, str]:
    """The branch's tip, and a commit on it that holds `files` too."""
    root, ref = github.root, f"refs/heads/{BRANCH}"
    tip = git(root, "ls-remote", "--", github.remote, ref).decode().partition("\t")[0] or None
    entries = set[bytes]()
    if tip:
        git(
            root, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", github.remote, ref
        )
        entries.update(git(root, "ls-tree", "-z", tip).split(b"\0")[:-1])
    held = {decode(entry.partition(b"\t")[2]) for entry in entries}
    new = [file for file in files if Path(file).name not in held]
    if tip and not new:
        return tip, tip
    for file in new:
        blob = git(root, "hash-object", "-w", "--no-filters", "--", file).strip()
        entries.add(b"100644 blob %s\t%s" % (blob, Path(file).name.encode()))
    tree = git(root, "mktree", "-z", stdin=b"".join(e + b"\0" for e in entries)).decode().strip()
    return tip, commit_tree(root, tree, "Add pull-request media [skip ci]", tip)
