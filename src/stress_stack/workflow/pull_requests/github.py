"""Finding a checkout's repository on GitHub, calling its API, and pushing to it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from pydantic import BaseModel, ValidationError

from stress_stack.agents.checkout import checkout_for
from stress_stack.domain.errors import InputError, SetupError
from stress_stack.environment.pull_requests.client import GitHubClient, GitHubError
from stress_stack.environment.pull_requests.endpoint import GitHubEndpoint, host_and_slug
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.git import GitError, git, git_line
from stress_stack.store.repository import is_url, without_credentials
from stress_stack.store.worktrees import branch_of
from stress_stack.workflow.caller import Say
from stress_stack.workflow.pull_requests import github_schema


@dataclass(frozen=True)
class PullSummary:
    number: int
    url: str
    title: str
    branch: str
    head: str
    """The commit at its tip."""
    base: str
    created: bool = False

    @classmethod
    def of(cls, pull: github_schema.PullRequest) -> "PullSummary":
        head = pull.head
        return cls(pull.number, pull.html_url, pull.title, head.ref, head.sha, pull.base.ref)


@dataclass(frozen=True)
class GitHubRepository:
    client: GitHubClient
    slug: str
    owner: str
    """The owner of the repository that branches are pushed to, which may be a fork."""
    root: Path
    remote: str

    def get[T: BaseModel](self, kind: type[T], path: str) -> T:
        return _parsed(kind, self.client.get(f"/repos/{self.slug}/{path}").data)

    def every[T: BaseModel](self, kind: type[T], path: str, key: str = "", **query: str) -> list[T]:
        """Every item of every page. If a page is an object, `key` names its list."""
        found: list[T] = []
        address = f"/repos/{self.slug}/{path}?{urlencode(query | {'per_page': '100'})}"
        for page in self.client.pages(address):
            items = page.data.get(key) if isinstance(page.data, dict) else page.data
            if not isinstance(items, list):
                raise GitHubError("its answer is not a list.", "Check the API's address.")
            found += [_parsed(kind, item) for item in items]
        return found

    def send[T: BaseModel](
        self, kind: type[T], verb: str, path: str, body: Mapping[str, object]
    ) -> T:
        return _parsed(kind, self.client.send(verb, f"/repos/{self.slug}/{path}", body).data)

    def pulls_from(self, branch: str, state: str) -> list[github_schema.PullRequest]:
        """Newest first."""
        found = self.every(
            github_schema.PullRequest, "pulls", head=f"{self.owner}:{branch}", state=state
        )
        return sorted((p for p in found if p.head.ref == branch), key=lambda p: -p.number)

    def pull(self, number: int | None) -> github_schema.PullRequest:
        """With no number, the current branch's open pull request, or else its latest."""
        if number is None:
            branch = branch_of(self.root)
            if not (found := self.pulls_from(branch, "all") if branch else []):
                raise InputError(
                    f"{branch or 'A detached HEAD'} has no pull request in {self.slug}.",
                    "Give a number, or open one with `stress-stack pr open`.",
                )
            number = min(found, key=lambda pull: pull.state != "open").number
        return self.get(github_schema.PullRequest, f"pulls/{number}")

    def push(self, source: str, branch: str, *options: str) -> None:
        refspec = f"{source}:refs/heads/{branch}"
        try:
            git(self.root, "push", "--no-follow-tags", *options, "--", self.remote, refspec)
        except GitError as error:
            raise GitError(
                f"Can't push {branch} to {self.remote}: {without_credentials(error.cause)}",
                "Check your git credentials and hooks. If the remote branch has moved, pull it; "
                "after a rebase, use `pr open --force`.",
            ) from None


def locate_repository(
    loaded: LoadedSpec, root: Path, remote: str, writes: bool = True
) -> tuple[GitHubEndpoint, str, str]:
    """The API, the repository's name and the pushing owner.

    It makes no request, and raises if one is unknown.
    """
    endpoint = GitHubEndpoint.of(loaded)
    url = git_line(root, "config", "--get", f"remote.{remote}.url")
    if url is None:
        raise InputError(f'The repository has no remote "{remote}".', "Add it, or pass --remote.")
    host, own = (host_and_slug(url) if is_url(url) else None) or ("", "")
    slug = loaded.spec.stages.ingest.github_repository or (own if endpoint.serves(host) else "")
    slug = slug or os.environ.get("GITHUB_REPOSITORY", "")
    if not re.fullmatch(r"[\w-]+/[\w.-]*[\w-]", slug):
        raise InputError(
            f'The remote "{remote}" names no repository of {endpoint.api}.',
            "Set stages.ingest.github_repository to its owner/name, or GH_HOST to its host.",
        )
    if writes and not endpoint.token:
        raise SetupError("There is no token for GitHub.", "Set GH_TOKEN or GITHUB_TOKEN.")
    return endpoint, slug, (own or slug).partition("/")[0]


@contextmanager
def connect(
    loaded: LoadedSpec, root: Path | None, remote: str, say: Say, writes: bool = True
) -> Iterator[GitHubRepository]:
    root = checkout_for(loaded, root).root
    endpoint, slug, owner = locate_repository(loaded, root, remote, writes)
    try:
        with closing(GitHubClient(endpoint, say)) as client:
            yield GitHubRepository(client, slug, owner, root, remote)
    except GitHubError as error:
        raise type(error)(f"GitHub, asked about {slug}: {error.cause}", error.cure) from None


def _parsed[T: BaseModel](kind: type[T], data: object) -> T:
    try:
        return kind.model_validate(data)
    except ValidationError:
        raise GitHubError("its answer has another shape.", "Check the API's address.") from None
