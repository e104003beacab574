"""The repository and the output folder that a spec names. Leaving its checkout needs trust."""

from pathlib import Path

from stress_stack.spec.loading import LoadedSpec
from stress_stack.spec.paths import leaves, links_out, path_of, repo_path
from stress_stack.spec.trust import require_link, require_trust, untrusted
from stress_stack.store.committed import real
from stress_stack.store.repository import is_url

_REPO = "target.repo"
# Only these can be fetched with no login at all.
_PUBLIC = ("https://", "http://", "git://")


def output_of(loaded: LoadedSpec) -> Path:
    return _allowed(loaded, "output", path_of(loaded, loaded.spec.output))


def repo_folder(loaded: LoadedSpec) -> Path | None:
    """None for a repository on another machine."""
    repo = loaded.spec.target.repo
    if path := repo_path(loaded, repo):
        # For a URL, git would also take a committed file or link that points to a repository.
        if is_url(repo) and not (path / ".git").exists():
            require_trust(loaded, _REPO)
        return _allowed(loaded, _REPO, path)
    if not repo.lower().startswith(_PUBLIC):
        require_trust(loaded, _REPO)
    return None


def may_log_in(loaded: LoadedSpec) -> bool:
    """Whether the user's git credentials may be used to fetch the repository."""
    return not untrusted(loaded, _REPO)


def _allowed(loaded: LoadedSpec, key: str, path: Path) -> Path:
    for link in links_out(loaded, path, loaded.origins.get(key) in ("flag", "user")):
        require_link(loaded, link)
    if leaves(loaded, path):
        require_trust(loaded, key)
    return real(path)
