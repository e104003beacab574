"""The pr step: committing what was judged, pushing it, and opening its pull request."""

import html
import textwrap
from dataclasses import replace

from stress_stack.domain.errors import StressStackError
from stress_stack.spec.work_chain import JUDGES, ChainStep
from stress_stack.spec.workflow_keys import PUSH
from stress_stack.store.git import GitError
from stress_stack.store.worktrees import snapshot
from stress_stack.workflow.merge_gate.evidence import current_evidence
from stress_stack.workflow.merge_gate.verdict import current_verdict
from stress_stack.workflow.pull_requests.actions import open_pull
from stress_stack.workflow.pull_requests.description import code, fenced
from stress_stack.workflow.pull_requests.github import connect
from stress_stack.workflow.pull_requests.media import attach_media
from stress_stack.workflow.work import summaries
from stress_stack.workflow.work.answers import subject_line
from stress_stack.workflow.work.branch import BranchChange
from stress_stack.workflow.work.review_step import outdated_checks
from stress_stack.workflow.work.runs import WorkRun, WorkState
from stress_stack.workflow.work.session import HaltError, StepResult, WorkSession

_MOST_CELL, _MOST_SECTION = 300, 8000


def pr(session: WorkSession, step: ChainStep) -> StepResult:
    """Safe to repeat at any point: git sends nothing twice, and the pull request is looked up."""
    head = commit_judged(session)
    if isinstance(head, StepResult):
        return head
    run, work, say = session.run, session.loaded.spec.work, session.caller.say
    verdict = current_verdict(session.root, run.base)
    if not (verdict and verdict.passed and verdict.pr):
        return _rejudge(session, "gate")
    session.require_approval(PUSH, BranchChange(session.root, verdict.base, verdict.tree).subject)
    if run.pushed and (ended := _ended_pull(session)):
        raise HaltError(WorkState.BLOCKED, f"{ended} is no longer open. Start a new run.")
    session.set(anchor=head, pushed=head)
    session.save()
    pull = open_pull(
        session.loaded,
        session.root,
        verdict,
        title=None if run.pull_number else run.title,
        body=session.clean(description(run)),
        draft=work.draft,
        remote=work.remote,
        say=say,
    )
    session.set(pull_number=pull.number, pull_url=pull.url)
    summary = f"{'opened' if pull.created else 'updated'} {pull.url}"
    if work.media and current_evidence(session.root, verdict.base, verdict.tree):
        try:
            attach_media(
                session.loaded, session.root, pull.number, head=head, remote=work.remote, say=say
            )
        except StressStackError as error:
            summary += f", without its evidence. Try `stress-stack pr media`. {error.cause}"
    return StepResult(True, summary)


def commit_judged(session: WorkSession) -> str | StepResult:
    """Commits the change. Returns the commit, or a failure if a verdict is for other files."""
    run, change = session.run, session.change()
    if stale := next(outdated_checks(session, change), None):
        return _rejudge(session, stale)
    published = f"refs/remotes/{session.loaded.spec.work.remote}/{run.branch}"
    kept = filter(None, (run.kept, published))
    try:
        head = change.commit(run.anchor, kept, session.clean(_message(run)))
    except GitError as error:
        # A formatter's hook refuses the commit whose files it has just mended.
        if snapshot(session.root) != change.tree and session.chain.of_kind(*JUDGES):
            return _rejudge(session, "gate")
        hint = f"Mend that, then run `stress-stack work resume {run.id}`."
        raise GitError(
            f"git, or one of its hooks, refused the commit: {error.cause}", hint
        ) from None
    # A commit hook may have rewritten files.
    stale = next(outdated_checks(session, replace(change, tree=snapshot(session.root))), None)
    return _rejudge(session, stale) if stale else head


def first_check(session: WorkSession) -> str:
    """The step at which the chain starts to judge a change again after an edit."""
    steps = session.chain.steps
    judge = next(at for at, step in enumerate(steps) if step.kind in JUDGES)
    while judge and steps[judge - 1].kind == "command":
        judge -= 1
    return steps[judge].name


def description(run: WorkRun) -> str:
    lines = ["| | Requirement | Checked by |", "|---|---|---|"]
    for item in run.recon.requirements:
        ways = [
            code(check.command[:_MOST_CELL]) if check.command else "review"
            for check in (run.plan.checks if run.plan else ())
            if item.id in check.covers
        ]
        cells = (item.id, _escaped(item.text), ", ".join(dict.fromkeys(ways)) or "review")
        lines.append(f"| {' | '.join(cell.replace('|', r'\|') for cell in cells)} |")
    sections = {
        "Request": run.request,
        "Cause": run.recon.cause,
        "Plan": run.plan and summaries.plan_text(run.plan),
        "Run before and after": run.proof and summaries.proof_text(run.proof),
        **{name.capitalize(): summaries.review_text(seen) for name, seen in run.reviews.items()},
    }
    lines += [
        f"\n### {t}\n\n{fenced(text[:_MOST_SECTION])}" for t, text in sections.items() if text
    ]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    """Escapes text to one line that holds no mention, markup or link."""
    safe = html.escape(" ".join(text.split())[:_MOST_CELL], quote=False)
    return safe.translate({ord(c): f"\\{c}" for c in "\\`*_["} | {ord("@"): "@\u200b"})


def _rejudge(session: WorkSession, stale: str) -> StepResult:
    summary = f"{stale} has not passed the change as it now stands"
    return StepResult(False, summary, to=first_check(session))


def _ended_pull(session: WorkSession) -> str | None:
    run, remote = session.run, session.loaded.spec.work.remote
    with connect(session.loaded, session.root, remote, session.caller.say) as github:
        ended = github.pulls_from(run.branch, "closed")
    ours = (p for p in ended if p.number == run.pull_number or p.head.sha == run.pushed)
    return next((pull.html_url for pull in ours), None)


def _message(run: WorkRun) -> str:
    if run.pushed:
        subject = subject_line(run.remarks[-1]) if run.remarks else f"Revise: {run.title}"
        return f"{subject}\n"
    subject = subject_line(run.phases[run.phase - 1]) if run.phases else run.title
    phase = f"Phase {run.phase} of {len(run.phases)}: {run.title}" if run.phases else None
    needs = (textwrap.fill(f"{item.id}: {item.text}", 72) for item in run.recon.requirements)
    paragraphs = (subject, phase, textwrap.fill(run.recon.cause or "", 72), "\n".join(needs))
    return "\n\n".join(filter(None, paragraphs)) + "\n"
