"""What has been fetched from GitHub for one repository, kept on disk between runs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress_stack.environment.pull_requests.records import IssueRecord, PullRecord, closed_issues
from stress_stack.store.atomic import write_atomically
from stress_stack.store.values import encode, typed

MOST_ISSUES = 10


@dataclass(frozen=True)
class FetchedIssue:
    record: IssueRecord | None
    """None if the number is a pull request's, or does not exist."""
    etag: str


@dataclass(frozen=True)
class PullCache:
    pulls: Mapping[int, PullRecord] = field(default_factory=dict)
    issues: Mapping[int, FetchedIssue] = field(default_factory=dict)
    ready: tuple[int, ...] = ()
    """The pull requests whose commits and issues have been fetched as far as they are needed."""
    listed_until: int = 0
    """Every pull request that was last updated before this time has been seen."""
    etag: str = ""
    complete_for: tuple[str, ...] = ()
    """The base commits for whose history everything has been fetched."""
    problem: str = ""
    """Why the last fetch stopped short."""

    def records(self, slug: str) -> tuple[PullRecord, ...]:
        return tuple(self._with_issues(self.pulls[number], slug) for number in sorted(self.ready))

    def _with_issues(self, pull: PullRecord, slug: str) -> PullRecord:
        known = (self.issues.get(number) for number in linked_issues(pull, slug))
        return replace(pull, issues=tuple(each.record for each in known if each and each.record))


def linked_issues(pull: PullRecord, slug: str) -> list[int]:
    return closed_issues(f"{pull.title}\n{pull.body}", slug)[:MOST_ISSUES]


def load_cache(path: Path) -> PullCache:
    """A damaged cache reads as empty, and is fetched again."""
    try:
        return typed(PullCache, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return PullCache()


def save_cache(path: Path, fetched: PullCache) -> None:
    write_atomically(path, encode(fetched))
