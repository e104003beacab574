"""Match each pull request to the commit that makes its whole change, and to its earlier issues."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from stress_stack.environment.pull_requests.records import (
    Issue,
    IssueRecord,
    Pull,
    PullRecord,
    cleaned,
)
from stress_stack.store.git import git
from stress_stack.store.repository import Commit, Repository

MOST_COMMITS = 20_000
"""How much history is read, from the base commit back."""
SHORTEST_ID = 7
# GitHub commits a rebased branch in one go.
_REBASE_SECONDS = 2


@dataclass(frozen=True)
class _Times:
    authored: int
    committed: int


def is_whole_pull(commit: Commit, number: int) -> bool:
    """Whether git alone shows that the commit merges or squashes all of a pull request."""
    return len(commit.parents) > 1 or _subject(commit).endswith(f"(#{number})")


def match_pulls(
    records: Sequence[PullRecord], commits: Sequence[Commit], repository: Repository
) -> dict[str, Pull]:
    """`commits` are newest first. Of two records for one commit, the later wins."""
    by_prefix: dict[str, list[Commit]] = {}
    for commit in commits:
        by_prefix.setdefault(commit.id[:SHORTEST_ID], []).append(commit)
    merged: dict[Commit, PullRecord] = {}
    for record in records:
        alike = by_prefix.get(record.commit[:SHORTEST_ID], [])
        if len(found := [c for c in alike if c.id.startswith(record.commit)]) == 1:
            merged[found[0]] = record
    if not merged:
        return {}
    times = _times(repository, f"-{len(commits)}", commits[0].id)
    tips = {commit.id for commit in merged}
    return {
        commit.id: _pull(record, _written(record, commit, repository))
        for commit, record in sorted(merged.items(), key=lambda pair: pair[0].id)
        if is_whole_pull(commit, record.number) or not _ends_a_series(record, commit, times, tips)
    }


def _ends_a_series(
    record: PullRecord, commit: Commit, times: dict[str, _Times], tips: set[str]
) -> bool:
    """Whether it is the last of several commits that were rebased, and not squashed."""
    if record.branch is not None:
        return any(_is_headline(later.subject, _subject(commit)) for later in record.branch[1:])
    if not commit.parents or commit.parents[0] in tips or commit.parents[0] not in times:
        return False
    own, parent = times[commit.id], times[commit.parents[0]]
    return own.authored < own.committed and own.committed - parent.committed <= _REBASE_SECONDS


def _is_headline(headline: str, subject: str) -> bool:
    """Whether gh's headline is this subject, which it cuts short if it is long."""
    cut = headline.removesuffix("…")
    return subject == headline or (cut != headline and subject.startswith(cut))


def _written(record: PullRecord, commit: Commit, repository: Repository) -> int | None:
    """When the fix was first seen. It is worked out only for a pull request that has issues."""
    if not record.issues:
        return None
    in_git = _times(repository, commit.id, *(f"^{parent}" for parent in commit.parents[:1]))
    moments = [record.opened, *(times.authored for times in in_git.values())]
    moments += [own.authored for own in record.branch or ()]
    return min(moment for moment in moments if moment is not None)


def _pull(record: PullRecord, written: int | None) -> Pull:
    def came_first(issue: IssueRecord) -> bool:
        if issue.opened is None or written is None:
            # GitHub numbers issues and pull requests in one sequence.
            return issue.number < record.number
        return issue.opened < written

    issues = (
        Issue(i.number, _line(i.title), cleaned(i.body)) for i in record.issues if came_first(i)
    )
    return Pull(record.number, _line(record.title), cleaned(record.body), tuple(issues))


def _line(title: str) -> str:
    return re.sub(r"\s+", " ", title.encode(errors="replace").decode()).strip()


def _subject(commit: Commit) -> str:
    return commit.message.partition("\n")[0].strip()


def _times(repository: Repository, *revisions: str) -> dict[str, _Times]:
    plain = ("--no-show-signature", "--format=%H,%at,%ct")
    rows = git(repository.root, "log", *plain, *revisions, "--").decode().split()
    fields = (row.split(",") for row in rows)
    return {name: _Times(int(wrote or 0), int(put or 0)) for name, wrote, put in fields}
