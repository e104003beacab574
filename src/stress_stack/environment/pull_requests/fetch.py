"""Bring the cache of pull requests up to date, in as few requests as possible."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from stress_stack.environment.pull_requests.cache import FetchedIssue, PullCache, linked_issues
from stress_stack.environment.pull_requests.client import (
    GitHubClient,
    GitHubError,
    GitHubReply,
    GoneError,
)
from stress_stack.environment.pull_requests.json_formats import (
    FieldError,
    JsonFields,
    read_commit,
    read_issue,
    read_pull,
)
from stress_stack.environment.pull_requests.matching import is_whole_pull
from stress_stack.environment.pull_requests.records import PullRecord
from stress_stack.store.repository import Commit

MOST_PAGES = 50
MOST_PULLS = 1000
# GitHub lists no more than 250 commits of a pull request.
_COMMIT_PAGES = 3


class PullFetcher:
    """`fetched` is consistent at every moment, so a fetch that was cut short can be resumed."""

    def __init__(
        self, client: GitHubClient, slug: str, old: PullCache, say: Callable[[str], None]
    ) -> None:
        self._client = client
        self._slug = slug
        self._say = say
        self._state = old
        self._pulls = dict(old.pulls)
        self._issues = dict(old.issues)
        self._ready = set(old.ready)

    @property
    def fetched(self) -> PullCache:
        ready = tuple(sorted(self._ready))
        return replace(self._state, pulls=self._pulls, issues=self._issues, ready=ready)

    def run(self, commits: Sequence[Commit], recheck_issues: bool) -> None:
        """`commits` are newest first."""
        try:
            self._list()
            by_commit = {pull.commit: pull for pull in self._pulls.values()}
            wanted = [(by_commit[c.id], c) for c in commits if c.id in by_commit][:MOST_PULLS]
            current = set() if recheck_issues else set(self._issues)
            for count, (pull, commit) in enumerate(wanted, 1):
                self._say(f"pull request {count:,} of {len(wanted):,}")
                self._complete(pull, commit, current)
        except FieldError as error:
            raise GitHubError(f"something in its answer {error}.") from None

    def _list(self) -> None:
        old = self._state
        path = f"/repos/{self._slug}/pulls?state=closed&sort=updated&direction=desc&per_page=100"
        newest, etag = old.listed_until, ""
        for number, page in enumerate(islice(self._client.pages(path, old.etag), MOST_PAGES), 1):
            if page.data is None:
                return
            self._say(f"listing pull requests, page {number}")
            entries = [JsonFields.of(entry) for entry in _items(page)]
            for pull in filter(None, map(read_pull, entries)):
                known = self._pulls.get(pull.number)
                self._pulls[pull.number] = replace(pull, branch=known.branch if known else None)
            updates = [entry.time("updated_at") or 0 for entry in entries]
            newest, etag = max([newest, *updates]), etag or page.etag
            if any(update < old.listed_until for update in updates):
                break
        self._state = replace(old, listed_until=newest, etag=etag)

    def _complete(self, pull: PullRecord, commit: Commit, current: set[int]) -> None:
        numbers = linked_issues(pull, self._slug)
        for number in numbers:
            if number not in current:
                self._fetch_issue(number)
                current.add(number)
        # A merge's own commits are in git. A squashed branch's are needed only to date the fix, or
        # to tell it from a rebased one.
        has_issues = any(self._issues[number].record for number in numbers)
        is_needed = len(commit.parents) < 2 and (
            has_issues or not is_whole_pull(commit, pull.number)
        )
        if is_needed and pull.branch is None:
            path = f"/repos/{self._slug}/pulls/{pull.number}/commits?per_page=100"
            try:
                pages = islice(self._client.pages(path), _COMMIT_PAGES)
                branch = tuple(read_commit(entry) for page in pages for entry in _items(page))
            except GoneError:
                return
            self._pulls[pull.number] = replace(pull, branch=branch)
        self._ready.add(pull.number)

    def _fetch_issue(self, number: int) -> None:
        known = self._issues.get(number, FetchedIssue(None, ""))
        try:
            reply = self._client.get(f"/repos/{self._slug}/issues/{number}", known.etag)
        except GoneError:
            self._issues[number] = FetchedIssue(None, "")
            return
        if reply.data is not None:
            fields = JsonFields.of(reply.data)
            # One that was moved to another repository comes back under its number there.
            record = replace(read_issue(fields), number=number)
            known = FetchedIssue(None if fields.get("pull_request") else record, reply.etag)
        self._issues[number] = known


def _items(page: GitHubReply) -> list[object]:
    if not isinstance(page.data, list):
        raise GitHubError("its answer is not a list.", "Check the API's address.")
    return page.data
