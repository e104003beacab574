"""Opening, commenting on and merging a pull request."""

from dataclasses import replace
from pathlib import Path

from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.domain.text import decode
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.git import git
from stress_stack.store.worktrees import branch_of, tree_of
from stress_stack.workflow.base_branch import remote_base
from stress_stack.workflow.caller import Say, require_person, silent
from stress_stack.workflow.merge_gate.verdict import MergeVerdict, current_verdict
from stress_stack.workflow.pull_requests import github_schema
from stress_stack.workflow.pull_requests.description import MOST_CHARACTERS, code, with_section
from stress_stack.workflow.pull_requests.github import PullSummary, connect
from stress_stack.workflow.pull_requests.status import read_comments, read_state

_MOST_TITLE = 256
_MOST_TESTS = 20


def pr_verdict(root: Path, remote: str, base: str | None) -> MergeVerdict:
    """The verdict of `gate --pr` on the files as they stand."""
    start = remote_base(root, remote, base)
    verdict = current_verdict(root, start.ref)
    if not (verdict and verdict.pr):
        raise InputError(
            f"The gate has not judged these files for a pull request into {start.label}.",
            f"Run `stress-stack gate --pr --base {start.label}`.",
        )
    return replace(verdict, base=start)


def open_pull(
    loaded: LoadedSpec,
    root: Path,
    verdict: MergeVerdict,
    *,
    title: str | None = None,
    body: str = "",
    draft: bool = False,
    remote: str = "origin",
    force: bool = False,
    say: Say = silent,
) -> PullSummary:
    """Pushes the branch, and opens or updates its pull request. It is safe to repeat.

    An update keeps each field that is not given, and all text that other people wrote.
    """
    start = verdict.base
    head = git(root, "rev-parse", "HEAD").decode().strip()
    branch = branch_of(root)
    if branch is None or branch == start.name:
        raise InputError(
            f"The change is on {branch or 'a detached HEAD'}, and needs a branch of its own.",
            "Run `git switch -c NAME`.",
        )
    if not verdict.passed:
        raise InputError(verdict.summary, "Mend that first; nothing was pushed.")
    if tree_of(root, head) != verdict.tree:
        raise InputError("The last commit is not what the gate judged.", "Commit all your files.")
    if head == start.fork:
        raise InputError(f"{branch} has no commit that {start.name} lacks.", "Commit the change.")
    with connect(loaded, root, remote, say) as github:
        old = next((p for p in github.pulls_from(branch, "open") if p.base.ref == start.name), None)
        text = (old and old.body) or ""
        if body.strip():
            text = with_section(text, "summary", body)
        text = with_section(text, "gate", _gate_section(verdict))
        title = title or (old.title if old else _subject(root, start.fork))
        title = " ".join(Redactor.of_user().text(title).split())[:_MOST_TITLE]
        say(f"pushing {branch} to {remote}")
        github.push(head, branch, *(("--force-with-lease", "--force-if-includes") if force else ()))
        fields = {"title": title, "body": text}
        if old:
            pull = github.send(github_schema.PullRequest, "PATCH", f"pulls/{old.number}", fields)
        else:
            ends = {"head": f"{github.owner}:{branch}", "base": start.name, "draft": draft}
            pull = github.send(github_schema.PullRequest, "POST", "pulls", {**fields, **ends})
    # GitHub's answer may still name the commit from before the push.
    return replace(PullSummary.of(pull), head=head, created=old is None)


class NotReadyError(InputError):
    """The pull request may not be merged as it stands."""


def merge_pull(
    loaded: LoadedSpec,
    root: Path | None = None,
    number: int | None = None,
    *,
    head: str | None = None,
    method: str = "squash",
    remote: str = "origin",
    say: Say = silent,
) -> str:
    """Returns the merge commit.

    GitHub refuses the merge if a commit arrived after the state was read.
    """
    require_person()
    with connect(loaded, root, remote, say) as github:
        pull = github.pull(number)
        if head not in (None, pull.head.sha):
            raise NotReadyError(
                f"#{pull.number} has a commit that was not judged: {pull.head.sha}."
            )
        if pull.merged_at and pull.merge_commit_sha:
            return pull.merge_commit_sha
        if not (state := read_state(github, pull)).ready:
            reasons = "; ".join(state.blockers + state.pending)
            raise NotReadyError(f"#{pull.number} is not ready to merge: {reasons}.")
        wanted = {"sha": pull.head.sha, "merge_method": method}
        return github.send(github_schema.Merge, "PUT", f"pulls/{pull.number}/merge", wanted).sha


def comment_on(
    loaded: LoadedSpec,
    root: Path | None,
    number: int | None,
    body: str,
    *,
    reply_to: int | None = None,
    remote: str = "origin",
    say: Say = silent,
) -> str:
    """Returns the comment's URL. Only a comment on the code has a thread to reply in."""
    if not 0 < len(body.strip()) <= MOST_CHARACTERS:
        raise InputError(f"A comment has from 1 to {MOST_CHARACTERS:,} characters.")
    with connect(loaded, root, remote, say) as github:
        pull = github.pull(number)
        path = f"issues/{pull.number}/comments"
        if reply_to is not None:
            target = next((c for c in read_comments(github, pull) if c.id == reply_to), None)
            if target is None:
                raise InputError(
                    f"#{pull.number} has no comment {reply_to}.", "`pr status` has ids."
                )
            if target.path:  # GitHub takes a reply only to a thread's first comment
                path = f"pulls/{pull.number}/comments/{target.reply_to or target.id}/replies"
        text = Redactor.of_user().text(body.strip())
        return github.send(github_schema.Comment, "POST", path, {"body": text}).html_url


def _subject(root: Path, fork: str) -> str:
    log = git(root, "log", "--no-show-signature", "--reverse", "--format=%s", f"{fork}..HEAD", "--")
    return decode(log).strip().partition("\n")[0] or "Untitled"


def _gate_section(verdict: MergeVerdict) -> str:
    lines = [
        "### Gate",
        f"Passed for tree {code(verdict.tree[:12])}, by the rules of {code(verdict.base.name)}: "
        f"{counted(len(verdict.changed), 'changed file')}.",
        "",
        *(f"- {code(ran.command)} succeeded." for ran in verdict.commands),
    ]
    failing = verdict.new_tests.failing if verdict.new_tests else ()
    lines += [
        f"- {code(test)} fails on the base, and passes here." for test in failing[:_MOST_TESTS]
    ]
    return "\n".join(lines)
