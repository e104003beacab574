"""Pushing a branch, and opening or updating its pull request."""

from dataclasses import replace
from pathlib import Path

from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.spec.loading import LoadedSpec
from stress_stack.store.git import git
from stress_stack.store.worktrees import branch_of, tree_of
from stress_stack.workflow.gate.verdict import Verdict, current_verdict
from stress_stack.workflow.progress import Say, silent
from stress_stack.workflow.pull import wire
from stress_stack.workflow.pull.description import code, with_section
from stress_stack.workflow.pull.hub import Pull, connect
from stress_stack.workflow.trees import remote_base

_MOST_TITLE = 256
_MOST_TESTS = 20


def pr_verdict(root: Path, remote: str, base: str | None) -> Verdict:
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
    verdict: Verdict,
    *,
    title: str | None = None,
    body: str = "",
    draft: bool = False,
    remote: str = "origin",
    force: bool = False,
    say: Say = silent,
) -> Pull:
    """Safe to repeat. An open one keeps what is not given, and all that other people wrote."""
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
    with connect(loaded, root, remote, say) as hub:
        old = next((p for p in hub.pulls_from(branch, "open") if p.base.ref == start.name), None)
        text = (old and old.body) or ""
        if body.strip():
            text = with_section(text, "summary", body)
        text = with_section(text, "gate", _account(verdict))
        title = title or (old.title if old else _subject(root, start.fork))
        title = " ".join(Redactor.of_user().text(title).split())[:_MOST_TITLE]
        say(f"pushing {branch} to {remote}")
        hub.push(head, branch, *(("--force-with-lease", "--force-if-includes") if force else ()))
        fields = {"title": title, "body": text}
        if old:
            pull = hub.send(wire.PullRequest, "PATCH", f"pulls/{old.number}", fields)
        else:
            ends = {"head": f"{hub.owner}:{branch}", "base": start.name, "draft": draft}
            pull = hub.send(wire.PullRequest, "POST", "pulls", {**fields, **ends})
    # GitHub hears of a push a little later.
    return replace(Pull.of(pull), head=head, created=old is None)


def _subject(root: Path, fork: str) -> str:
    log = git(root, "log", "--no-show-signature", "--reverse", "--format=%s", f"{fork}..HEAD", "--")
    return log.decode(errors="replace").strip().partition("\n")[0] or "Untitled"


def _account(verdict: Verdict) -> str:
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
