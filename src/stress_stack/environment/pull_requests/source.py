"""Where a spec's pull requests come from. Only `refresh` uses the network."""

import hashlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.domain.errors import SpecError
from stress_stack.environment.pull_requests.cache import load_cache, save_cache
from stress_stack.environment.pull_requests.endpoint import GitHubEndpoint, host_and_slug
from stress_stack.environment.pull_requests.json_formats import read_pulls_file
from stress_stack.environment.pull_requests.matching import MOST_COMMITS
from stress_stack.environment.pull_requests.records import PullRecord
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import require_trust, untrusted
from stress_stack.store.repository import Repository
from stress_stack.store.store import Store

_MOST_BASES = 100


@dataclass(frozen=True)
class GitHubPulls:
    """The pull requests of one repository on GitHub, by way of a cache on disk."""

    endpoint: GitHubEndpoint
    slug: str
    cache: Path
    may_ask: bool
    """Whether to use the network. If not, the cache is still read, so that tasks don't change."""

    def refresh(
        self, repository: Repository, base: str, forced: bool, say: Callable[[str], None]
    ) -> None:
        if not self.may_ask or (
            base in (old := load_cache(self.cache)).complete_for and not forced
        ):
            return
        # These import httpx, which is slow to import and which most runs don't need.
        from stress_stack.environment.pull_requests.client import GitHubClient, GitHubError
        from stress_stack.environment.pull_requests.fetch import PullFetcher

        others = tuple(commit for commit in old.complete_for if commit != base)[-_MOST_BASES:]
        new = replace(old, complete_for=others, problem="")
        say("asking GitHub for pull requests")
        try:
            with closing(GitHubClient(self.endpoint, say)) as client:
                fetch = PullFetcher(client, self.slug, new, say)
                try:
                    fetch.run(list(repository.history(base, MOST_COMMITS)), forced)
                finally:
                    new = fetch.fetched
            new = replace(new, complete_for=(*others, base))
        except GitHubError as error:
            new = replace(new, problem=f"{error.cause} {error.cure}".strip())
        finally:
            save_cache(self.cache, new)

    def notes(self, base: str) -> tuple[str, ...]:
        fetched = load_cache(self.cache)
        if base in fetched.complete_for:
            return ()
        problem = fetched.problem if self.may_ask else "there is no token. Set GITHUB_TOKEN."
        return (
            f"Pull requests of {self.slug} may be missing, as GitHub did not give them all: "
            f"{problem} The next run tries again.",
        )


@dataclass(frozen=True)
class PullSource:
    from_file: Callable[[], tuple[PullRecord, ...]] | None = None
    github: GitHubPulls | None = None

    def records(self) -> tuple[PullRecord, ...] | None:
        """None if there is no source. The file's records come last, so they win over GitHub's."""
        if self.from_file is None and self.github is None:
            return None
        fetched = load_cache(self.github.cache).records(self.github.slug) if self.github else ()
        return fetched + (self.from_file() if self.from_file else ())


def pull_source(
    loaded: LoadedSpec, remote: str, repository: Repository, store: Store
) -> PullSource:
    """`remote` is the repository's URL, if it has one."""
    wanted = loaded.spec.stages.ingest
    host, slug = host_and_slug(remote) or ("", None)
    is_other = (wanted.github_repository or slug or "").lower() != (slug or "").lower()
    slug = wanted.github_repository or slug
    github = None
    if wanted.fetch or (wanted.fetch is None and not wanted.pulls_file):
        github = _github(loaded, host, slug, store)
    if github and github.endpoint.token and is_other:
        require_trust(loaded, "stages.ingest.github_repository")
    if not wanted.pulls_file:
        return PullSource(None, github)
    path = (loaded.folder / Path(wanted.pulls_file).expanduser()).resolve()
    is_inside = any(path.is_relative_to(at.resolve()) for at in (loaded.folder, repository.root))
    if not is_inside and untrusted(loaded, "stages.ingest.pulls_file"):
        raise SpecError(
            f"stages.ingest.pulls_file: {path} is outside the repository and the spec's folder.",
            "Move the file there, name it with `spec set --layer user`, or trust the spec.",
        )
    return PullSource(lambda: read_pulls_file(path, slug), github)


def _github(loaded: LoadedSpec, host: str, slug: str | None, store: Store) -> GitHubPulls | None:
    wanted = loaded.spec.stages.ingest
    endpoint = GitHubEndpoint.of(loaded)
    if slug is None and wanted.fetch:
        raise SpecError(
            "stages.ingest.fetch is on, and the remote `origin` names no GitHub repository.",
            "Set stages.ingest.github_repository to its owner/name.",
        )
    if slug is None or not (wanted.fetch or wanted.github_repository or endpoint.serves(host)):
        return None
    name = hashlib.sha256(f"{endpoint.api}/{slug.lower()}".encode()).hexdigest()[:16]
    path = store.root / "pulls" / f"{name}.json"
    may_ask = bool(wanted.fetch or endpoint.token)
    return GitHubPulls(endpoint, slug, path, may_ask) if may_ask or path.exists() else None
