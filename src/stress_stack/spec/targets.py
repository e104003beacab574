"""The repositories that a spec names, and the folder that their output goes to.

A spec with `targets` is split into one spec for each. A path that leaves the checkout needs trust.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import listed
from stress_stack.spec.key_types import Section
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.paths import leaves, links_out, path_of, repo_path
from stress_stack.spec.top_level_keys import OVERRIDES, ListedTarget, TargetKeys
from stress_stack.spec.trust import require_link, require_trust, untrusted
from stress_stack.store.repository import is_url
from stress_stack.store.untrusted_paths import real

# The origin given to a key that is trusted through `targets`, so that it is not asked about again.
_TRUSTED = "targets"
_REPO = "target.repo"
# Only URLs with these schemes can be fetched with no login at all.
_PUBLIC = ("https://", "http://", "git://")


def targets_of(loaded: LoadedSpec) -> dict[str, LoadedSpec]:
    """By name, in the spec's order. Empty for a spec with one `target`."""
    if not loaded.spec.targets:
        return {}
    # The user trusts the list as a whole, which then stands for each guarded key in it.
    layer = loaded.origins["targets"] if untrusted(loaded, "targets") else _TRUSTED
    # Each target's `output` is a subfolder, so it would differ from the value that was trusted.
    if loaded.origins["output"] in ("project", "local") and not untrusted(loaded, "output"):
        loaded = replace(loaded, origins={**loaded.origins, "output": _TRUSTED})
    return {entry.title: _alone(loaded, entry, layer) for entry in loaded.spec.targets}


def require_one(loaded: LoadedSpec) -> None:
    if names := [entry.title for entry in loaded.spec.targets]:
        raise InputError(
            f"The spec has several targets, and this works on one: {listed(names, 5)}.",
            "Give its name where the command takes a repository.",
        )


def output_of(loaded: LoadedSpec) -> Path:
    return _allowed(loaded, "output", path_of(loaded, loaded.spec.output))


def repo_folder(loaded: LoadedSpec) -> Path | None:
    """The target's folder, or None for a repository on another machine."""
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


def _alone(loaded: LoadedSpec, entry: ListedTarget, layer: str) -> LoadedSpec:
    origins = dict(loaded.origins)

    def overlaid(lower: Section, upper: Section, prefix: str) -> Section:
        changes: dict[str, object] = {}
        for attribute, key, value in _given(upper, prefix):
            below = getattr(lower, attribute)
            if isinstance(value, Section) and isinstance(below, Section):
                changes[attribute] = overlaid(below, value, key)
            elif loaded.origins.get(key) != "flag":
                changes[attribute] = {**below, **value} if isinstance(value, Mapping) else value
                origins[key] = layer
        return lower.model_copy(update=changes)

    own = {
        name: overlaid(getattr(loaded.spec, name), getattr(entry, name), name) for name in OVERRIDES
    }
    target = TargetKeys(**{name: getattr(entry, name) for name in TargetKeys.model_fields})
    origins["target.repo"] = layer
    output = str(PurePosixPath(loaded.spec.output, entry.title))
    spec = loaded.spec.model_copy(update={**own, "target": target, "targets": (), "output": output})
    return replace(loaded, spec=spec, origins=origins, listed_as=entry.title)


def _given(section: Section, prefix: str) -> Iterator[tuple[str, str, object]]:
    for name in section.model_fields_set:
        key = type(section).model_fields[name].alias or name
        yield name, f"{prefix}.{key}", getattr(section, name)


def _allowed(loaded: LoadedSpec, key: str, path: Path) -> Path:
    for link in links_out(loaded, path, loaded.origins.get(key) in ("flag", "user")):
        require_link(loaded, link)
    if leaves(loaded, path):
        require_trust(loaded, key)
    return real(path)
