"""A pull request's checks, reviews and comments, and whether it is ready to merge."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stress_stack.environment.pull_requests.client import DeniedError
from stress_stack.spec.loader import LoadedSpec
from stress_stack.workflow.caller import Say, silent
from stress_stack.workflow.pull_requests import github_schema
from stress_stack.workflow.pull_requests.github import GitHubRepository, PullSummary, connect

CheckState = Literal["passed", "failed", "pending"]
_HARMLESS = ("success", "neutral", "skipped")
_DECISIONS = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
_CHECKS_START_SECONDS = 120
_FIRST_PAUSE = 2.0
_LONGEST_PAUSE = 30.0


@dataclass(frozen=True)
class PullCheck:
    name: str
    outcome: CheckState
    detail: str
    url: str


@dataclass(frozen=True)
class PullReview:
    author: str
    state: str
    body: str
    is_current: bool
    """Whether it saw the pull request's last commit."""


@dataclass(frozen=True)
class PullComment:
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
    pull: PullSummary
    state: str
    """open, closed or merged."""
    checks: tuple[PullCheck, ...]
    reviews: tuple[PullReview, ...]
    comments: tuple[PullComment, ...]
    blockers: tuple[str, ...]
    """What someone has to act on."""
    pending: tuple[str, ...]
    """What only takes time."""

    @property
    def ready(self) -> bool:
        return self.state == "open" and not (self.blockers or self.pending)


def read_state(github: GitHubRepository, pull: github_schema.PullRequest) -> PullState:
    runs, sees_all = _check_runs(github, pull.head.sha)
    checks = _checks(github, pull.head.sha, runs)
    reviews = tuple(
        PullReview(_login(each.user), each.state, each.body or "", each.commit_id == pull.head.sha)
        for each in github.every(github_schema.Review, f"pulls/{pull.number}/reviews")
        if each.state != "PENDING"
    )
    state = "merged" if pull.merged_at else pull.state
    blockers, pending = _obstacles(pull, checks, reviews) if state == "open" else ([], [])
    if state == "open" and not checks and _expects_checks(github, pull):
        pending.append("no check has reported yet")
    # GitHub's own summary counts the checks of other apps, which such a token can't list.
    is_hidden = not sees_all and pull.mergeable_state not in ("clean", "has_hooks")
    if state == "open" and is_hidden and not (blockers or pending):
        pending.append(
            "a check that this token can't read has not passed; a classic token with `repo` can"
        )
    blockers += ["it is closed"] if state == "closed" else []
    comments = read_comments(github, pull)
    return PullState(
        PullSummary.of(pull), state, checks, reviews, comments, (*blockers,), (*pending,)
    )


def read_comments(
    github: GitHubRepository, pull: github_schema.PullRequest
) -> tuple[PullComment, ...]:
    return tuple(
        PullComment(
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
        for each in github.every(github_schema.Comment, f"{kind}/{pull.number}/comments")
    )


def pull_state(
    loaded: LoadedSpec,
    root: Path | None = None,
    number: int | None = None,
    *,
    wait: float = 0,
    remote: str = "origin",
    say: Say = silent,
) -> PullState:
    """Waits up to `wait` seconds while something is pending and nothing blocks the merge."""
    deadline, pause = time.monotonic() + wait, _FIRST_PAUSE
    with connect(loaded, root, remote, say, writes=False) as github:
        while True:
            state = read_state(github, github.pull(number))
            left = deadline - time.monotonic()
            if state.blockers or not state.pending or left <= 0:
                return state
            say(f"waiting: {'; '.join(state.pending)}")
            time.sleep(min(pause, left))
            number, pause = state.pull.number, min(2 * pause, _LONGEST_PAUSE)


def _obstacles(
    pull: github_schema.PullRequest, checks: tuple[PullCheck, ...], reviews: tuple[PullReview, ...]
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


def _expects_checks(github: GitHubRepository, pull: github_schema.PullRequest) -> bool:
    """Whether checks may still start.

    Soon after a push there are none yet; later, none means that none applies.
    """
    is_fresh = time.time() - pull.updated_at.timestamp() < _CHECKS_START_SECONDS
    return is_fresh and (github.root / ".github/workflows").is_dir()


def _check_runs(github: GitHubRepository, commit: str) -> tuple[list[github_schema.CheckRun], bool]:
    """The check runs, and whether the list is complete.

    A fine-grained token can't call the Checks API.
    """
    try:
        return github.every(
            github_schema.CheckRun, f"commits/{commit}/check-runs", "check_runs"
        ), True
    except DeniedError:
        return _jobs(github, commit), False


def _jobs(github: GitHubRepository, commit: str) -> list[github_schema.CheckRun]:
    """Each job of GitHub Actions is a check run, and has the same fields."""
    runs = github.every(github_schema.WorkflowRun, "actions/runs", "workflow_runs", head_sha=commit)
    latest = {(run.workflow_id, run.event): run for run in sorted(runs, key=lambda run: run.id)}
    found = []
    for run in latest.values():
        jobs = github.every(github_schema.CheckRun, f"actions/runs/{run.id}/jobs", "jobs")
        found += jobs
        # A run may have jobs yet to begin, or fail before it has any.
        if run.conclusion not in _HARMLESS and all(job.conclusion in _HARMLESS for job in jobs):
            name, status = run.name or f"workflow {run.workflow_id}", run.status or "queued"
            ended, url = run.conclusion, run.html_url
            found.append(
                github_schema.CheckRun(name=name, status=status, conclusion=ended, html_url=url)
            )
    return found


def _checks(
    github: GitHubRepository, commit: str, runs: list[github_schema.CheckRun]
) -> tuple[PullCheck, ...]:
    """GitHub has two kinds: check runs, and the older statuses."""

    def outcome(word: str | None) -> CheckState:
        return (
            "pending" if word in (None, "pending") else "passed" if word in _HARMLESS else "failed"
        )

    statuses = github.every(github_schema.CommitStatus, f"commits/{commit}/status", "statuses")
    return (
        *(
            PullCheck(
                r.name,
                outcome(r.conclusion),
                r.output.title or r.conclusion or r.status,
                r.html_url or "",
            )
            for r in runs
        ),
        *(
            PullCheck(s.context, outcome(s.state), s.description or s.state, s.target_url or "")
            for s in statuses
        ),
    )


def _login(user: github_schema.User | None) -> str:
    return user.login if user else "ghost"
