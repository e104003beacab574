"""What stands between a pull request and its merge."""

import time
from dataclasses import dataclass
from typing import Literal

from stress_stack.environment.pulls.client import DeniedError
from stress_stack.workflow.pull import wire
from stress_stack.workflow.pull.hub import Hub, Pull

Outcome = Literal["passed", "failed", "pending"]
_HARMLESS = ("success", "neutral", "skipped")
_DECISIONS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
_CHECKS_START_SECONDS = 120


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    detail: str
    url: str


@dataclass(frozen=True)
class Review:
    author: str
    state: str
    body: str
    is_current: bool
    """Whether it saw the pull request's last commit."""


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    url: str
    path: str | None
    line: int | None
    reply_to: int | None
    outdated: bool
    """The lines that it is about have changed."""


@dataclass(frozen=True)
class PullState:
    pull: Pull
    state: str
    """open, closed or merged."""
    checks: tuple[Check, ...]
    reviews: tuple[Review, ...]
    comments: tuple[Comment, ...]
    blockers: tuple[str, ...]
    """What someone has to act on."""
    pending: tuple[str, ...]
    """What only takes time."""

    @property
    def ready(self) -> bool:
        return self.state == "open" and not (self.blockers or self.pending)


def read_state(hub: Hub, pull: wire.PullRequest) -> PullState:
    runs, sees_all = _check_runs(hub, pull.head.sha)
    checks = _checks(hub, pull.head.sha, runs)
    reviews = tuple(
        Review(_login(each.user), each.state, each.body or "", each.commit_id == pull.head.sha)
        for each in hub.every(wire.Review, f"pulls/{pull.number}/reviews")
        if each.state != "PENDING"
    )
    state = "merged" if pull.merged_at else pull.state
    blockers, pending = _obstacles(pull, checks, reviews) if state == "open" else ([], [])
    if state == "open" and not checks and _expects_checks(hub, pull):
        pending.append("no check has reported yet")
    # GitHub's own summary counts the checks of other apps, which such a token can't list.
    is_hidden = not sees_all and pull.mergeable_state not in ("clean", "has_hooks")
    if state == "open" and is_hidden and not (blockers or pending):
        pending.append(
            "a check that this token can't read has not passed; a classic token with `repo` can"
        )
    blockers += ["it is closed"] if state == "closed" else []
    comments = read_comments(hub, pull)
    return PullState(Pull.of(pull), state, checks, reviews, comments, (*blockers,), (*pending,))


def _obstacles(
    pull: wire.PullRequest, checks: tuple[Check, ...], reviews: tuple[Review, ...]
) -> tuple[list[str], list[str]]:
    decisions = {each.author: each.state for each in reviews if each.state in _DECISIONS}
    pending = [f"{each.name} is running" for each in checks if each.outcome == "pending"]
    blockers = [f"{each.name} failed" for each in checks if each.outcome == "failed"]
    blockers += [f"{who} asks for changes" for who in decisions if decisions[who] == _DECISIONS[1]]
    blockers += ["it is a draft"] if pull.draft else []
    if pull.mergeable is None:
        pending.append("GitHub is working out whether it merges")
    elif not pull.mergeable:
        blockers.append(f"it conflicts with {pull.base.ref}")
    elif pull.mergeable_state == "behind":
        blockers.append(f"it must be brought up to date with {pull.base.ref}")
    elif pull.mergeable_state == "blocked" and not (blockers or pending):
        pending.append(
            f"{pull.base.ref}'s protection wants an approval, a check or a thread closed"
        )
    return blockers, pending


def _expects_checks(hub: Hub, pull: wire.PullRequest) -> bool:
    """Just after a push there are none yet. Later, that means that none applies."""
    is_fresh = time.time() - pull.updated_at.timestamp() < _CHECKS_START_SECONDS
    return is_fresh and (hub.root / ".github/workflows").is_dir()


def _check_runs(hub: Hub, commit: str) -> tuple[list[wire.CheckRun], bool]:
    """And whether those are all. No permission lets a fine-grained token call the Checks API."""
    try:
        return hub.every(wire.CheckRun, f"commits/{commit}/check-runs", "check_runs"), True
    except DeniedError:
        return _jobs(hub, commit), False


def _jobs(hub: Hub, commit: str) -> list[wire.CheckRun]:
    """Each job of GitHub Actions is a check run, and has the same fields."""
    runs = hub.every(wire.WorkflowRun, "actions/runs", "workflow_runs", head_sha=commit)
    latest = {(run.workflow_id, run.event): run for run in sorted(runs, key=lambda run: run.id)}
    found = []
    for run in latest.values():
        jobs = hub.every(wire.CheckRun, f"actions/runs/{run.id}/jobs", "jobs")
        found += jobs
        # A run may have jobs yet to begin, or fail before it has any.
        if run.conclusion not in _HARMLESS and all(job.conclusion in _HARMLESS for job in jobs):
            name, status = run.name or f"workflow {run.workflow_id}", run.status or "queued"
            ended, url = run.conclusion, run.html_url
            found.append(wire.CheckRun(name=name, status=status, conclusion=ended, html_url=url))
    return found


def _checks(hub: Hub, commit: str, runs: list[wire.CheckRun]) -> tuple[Check, ...]:
    """GitHub has two kinds: check runs, and the older statuses."""

    def outcome(word: str | None) -> Outcome:
        return (
            "pending" if word in (None, "pending") else "passed" if word in _HARMLESS else "failed"
        )

    statuses = hub.every(wire.Status, f"commits/{commit}/status", "statuses")
    return (
        *(
            Check(
                r.name,
                outcome(r.conclusion),
                r.output.title or r.conclusion or r.status,
                r.html_url or "",
            )
            for r in runs
        ),
        *(
            Check(s.context, outcome(s.state), s.description or s.state, s.target_url or "")
            for s in statuses
        ),
    )


def read_comments(hub: Hub, pull: wire.PullRequest) -> tuple[Comment, ...]:
    return tuple(
        Comment(
            each.id,
            _login(each.user),
            each.body or "",
            each.html_url,
            each.path,
            each.line,
            each.in_reply_to_id,
            bool(each.path) and each.subject_type == "line" and each.line is None,
        )
        for kind in ("issues", "pulls")
        for each in hub.every(wire.Comment, f"{kind}/{pull.number}/comments")
    )


def _login(user: wire.User | None) -> str:
    return user.login if user else "ghost"
