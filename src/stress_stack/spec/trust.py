"""What a repository's spec may do outside the sandbox: only what the user has seen and allowed.

Code that is about to act on a guarded key calls `require_trust` with it. So a spec that has
harnesses needs no trust until one is to be started.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from stress_stack.domain.errors import SpecError
from stress_stack.spec import files
from stress_stack.spec.loading import (
    LOCAL_NAMES,
    SPEC_NAME,
    SPEC_NAMES,
    LoadedSpec,
    config_folder,
    file_layer,
    layer_paths,
    merge,
    spelt,
)
from stress_stack.spec.model import Spec
from stress_stack.spec.nearest import checkout_root
from stress_stack.spec.paths import bounds_of, links_out, output_leaves, path_of, repo_path
from stress_stack.spec.shapes import record_of, settings
from stress_stack.store.atomic import write_atomically
from stress_stack.store.committed import checkout_around, committed_as, real
from stress_stack.store.git import git_line

_SENDS_CODE = "sends the repository's code to the model service, at your cost"
GUARDED: Mapping[str, str] = {
    "harnesses": "says what runs on this machine",
    "agent_environments": "says what runs on this machine",
    "roles": "chooses and instructs agents that run on this machine",
    "tiers": "chooses agents that run on this machine",
    "routing": "chooses agents that run on this machine",
    "gate.verify": "says what runs on this machine",
    "work": "says what runs on this machine, and what is pushed or merged unasked",
    "cluster": "sends your code to other machines, whose answers run here",
    "targets": "can set guarded keys for one repository",
    "target.repo": "chooses the repository that is read, and that agents work in",
    "output": "leads out of the spec's checkout",
    "sandbox.backend": "would take the sandbox that you chose away",
    "sandbox.build_network": "chooses the network that installs are on",
    "sandbox.ca_bundle": "names a file of this machine, and chooses whom installs believe",
    "stages.container.base_image": "is pulled with your login, or taken from your own images",
    "stages.enrich.enabled": _SENDS_CODE,
    "stages.adjudicate.enabled": _SENDS_CODE,
    "stages.rewrite.role": _SENDS_CODE,
    "stages.testgen.role": _SENDS_CODE,
    "models.base_url": "decides where your key goes",
    "models.max_cost": "decides how much your key may spend",
    "eval.max_cost": "decides how much your key may spend",
    "eval.harness_files": "shows agents files of this machine",
    "eval.network": "can give agents the network",
    "stages.ingest.github_api": "decides where your token goes",
    "stages.ingest.github_repository": "chooses what your token reads",
    "stages.ingest.pulls_file": "can name a file outside the repository",
    "stages.deps.index": "can be sent your credentials",
}
_FORMAT_VERSION = 1
_LINK = "link "
_CURE = "Read it, then run `stress-stack trust`. In CI, pass --trust."


class UntrustedError(SpecError):
    """The repository's spec asks for something that the user has not allowed."""


@dataclass(frozen=True)
class Claim:
    """A guarded key that the repository sets."""

    key: str
    value: object
    trusted: bool


def claims(loaded: LoadedSpec) -> tuple[Claim, ...]:
    values = _claimed(loaded)
    doubtful = untrusted(loaded) if values else ()
    return tuple(Claim(key, value, key not in doubtful) for key, value in values.items())


def untrusted(loaded: LoadedSpec, *keys: str) -> tuple[str, ...]:
    """The keys at or below `keys`, or any, that are not as they were when trusted."""
    values = {} if loaded.vouched else _claimed(loaded, keys)
    if not values:
        return ()
    allowed, scripts = _granted(loaded)
    changed = [key for key, value in values.items() if allowed.get(key) != _digest(value)]
    changed += [
        key
        for key in values
        if any(_content(loaded, word) != digest for word, digest in scripts.get(key, {}).items())
    ]
    # Taking a key away, such as a role's `read_only`, changes what its neighbours mean.
    owners = {_owner(key) for key in values}
    changed += [key for key in allowed if key not in values and _owner(key) in owners]
    return tuple(dict.fromkeys(changed))


def require_trust(loaded: LoadedSpec, *keys: str) -> None:
    if found := untrusted(loaded, *keys):
        reasons = (why for key, why in GUARDED.items() if _below(found[0], [key]))
        why = next(reasons, GUARDED["output"] if found[0].startswith(_LINK) else "is guarded")
        state = "has changed since you trusted it" if _path(loaded).exists() else "is not trusted"
        more = f" (and {len(found) - 1} more)" if found[1:] else ""
        raise UntrustedError(
            f"{files.label_of(_subject(loaded))} {state}: {found[0]}{more} {why}.", _CURE
        )


def require_link(loaded: LoadedSpec, link: Path) -> None:
    """`link` came with the spec, and leads out of its checkout."""
    key, place = _link_claim(loaded, link)
    if not loaded.vouched and _granted(loaded)[0].get(key) != _digest(place):
        raise UntrustedError(
            f"{files.label_of(link)} is a link that leads out of the checkout, to {place}, "
            "and is not trusted.",
            "If you mean that place, name it without the link, or run `stress-stack trust`. "
            "In CI, pass --trust.",
        )


def is_asked_for(loaded: LoadedSpec, key: str) -> bool:
    """Whether the user turned `key` on, or trusts a spec that does. A default is nobody's wish."""
    if loaded.origins.get(key, "default") == "default":
        return False
    if not untrusted(loaded, key):
        return True
    section, _, name = key.rpartition(".")
    own = attrgetter(section)(_users_spec())
    return name in own.model_fields_set and bool(getattr(own, name))


def trusts_code(loaded: LoadedSpec) -> bool:
    """Whether the repository's installs, whose code it chooses, may have the user's credentials.

    Trust in a spec covers its checkout and the repositories that it names. Another one, which a
    flag names, must have been trusted in its own checkout.
    """
    if loaded.vouched:
        return True
    has_layers = not {"project", "local"}.isdisjoint(loaded.origins.values())
    is_trusted = _covers_installs(_path(loaded)) and not untrusted(loaded, "stages.deps.index")
    path = repo_path(loaded, loaded.spec.target.repo)
    if loaded.origins.get("target.repo") != "flag":
        return is_trusted and not untrusted(loaded, "target.repo")
    if path is None or (has_layers and not is_trusted):
        return False
    root = checkout_around(real(path)) or real(path)
    if is_trusted and root == bounds_of(loaded):
        return True
    return any(_covers_installs(_record_of(spelt(at, SPEC_NAMES))) for at in (real(path), root))


def spending_cap(loaded: LoadedSpec, key: str) -> float:
    """The value of a `max_cost` key. An untrusted spec may lower the user's, and never lift it."""
    specs = [loaded.spec]
    if untrusted(loaded, key):
        specs.append(_users_spec())
    return min(float(attrgetter(key)(spec)) for spec in specs)


def grant(loaded: LoadedSpec, *keys: str) -> None:
    """With `keys`, only those are trusted, and the repository's installs are not."""
    values = _claimed(loaded, keys)
    record = {
        "format_version": _FORMAT_VERSION,
        "spec": str(_subject(loaded)),
        "installs": not keys,
        "keys": {key: _digest(value) for key, value in values.items()},
        "scripts": {key: _scripts(loaded, key, value) for key, value in values.items()},
    }
    write_atomically(_path(loaded), json.dumps(record, indent=2).encode())


def revoke(loaded: LoadedSpec) -> bool:
    was_trusted = _path(loaded).exists()
    _path(loaded).unlink(missing_ok=True)
    return was_trusted


def _claimed(loaded: LoadedSpec, keys: Iterable[str] = ()) -> dict[str, object]:
    layers = {
        key: layer
        for key, layer in loaded.origins.items()
        if layer in ("project", "local") and _below(key, keys or GUARDED)
    }
    layers = {key: layer for key, layer in layers.items() if not _is_harmless(loaded, key)}
    if "local" in layers.values() and _is_personal(loaded):
        layers = {key: layer for key, layer in layers.items() if layer != "local"}
    values = {k: _pruned(value) for k, value in settings(record_of(), loaded.spec) if k in layers}
    return values if keys else values | _links(loaded)


def _is_harmless(loaded: LoadedSpec, key: str) -> bool:
    """Some keys need trust only for some values."""
    spec = loaded.spec
    match key:
        case "target.repo":
            return spec.target.repo == "."
        case "output":
            return not output_leaves(loaded)
        case "sandbox.backend":
            return spec.sandbox.backend == "docker" or _users_spec().sandbox.backend != "docker"
    return GUARDED.get(key) == _SENDS_CODE and not attrgetter(key)(spec)


def _links(loaded: LoadedSpec) -> dict[str, str]:
    """Those by which its repositories or its output leave the checkout."""
    spec = loaded.spec
    output = path_of(loaded, spec.output)
    paths = [output, *(output / entry.title for entry in spec.targets)]
    paths += filter(None, (repo_path(loaded, each.repo) for each in (spec.target, *spec.targets)))
    return dict(_link_claim(loaded, link) for path in paths for link in links_out(loaded, path))


def _link_claim(loaded: LoadedSpec, link: Path) -> tuple[str, str]:
    return f"{_LINK}{link.relative_to(bounds_of(loaded))}", str(real(link))


def _users_spec() -> Spec:
    path = layer_paths()["user"]
    return merge([file_layer("user", files.read(path))] if path.exists() else [])


def _pruned(value: object) -> object:
    """Without a list item's unset keys, which a later release may add to."""
    if isinstance(value, dict):
        return {name: _pruned(held) for name, held in value.items() if held is not None}
    return [_pruned(item) for item in value] if isinstance(value, list) else value


def _is_personal(loaded: LoadedSpec) -> bool:
    """A repository can ship a stress.local.yaml too. It is the user's if git shows it did not."""
    if (root := checkout_root(loaded.folder)) is None:
        return False

    def listed(path: Path) -> str | None:
        return git_line(root, "ls-files", "--", f":(icase,literal){path.relative_to(root)}")

    local = spelt(loaded.folder, LOCAL_NAMES)
    if listed(local) != "" or committed_as(local):
        return False
    # Else the folder may have been unpacked inside some other checkout.
    return root == loaded.folder or bool(listed(_subject(loaded)))


def _scripts(loaded: LoadedSpec, key: str, value: object) -> dict[str, str]:
    """A command that names one of the repository's files is only as good as that file."""
    is_command = key.rpartition(".")[2] in ("command", "program", "arguments", "hook", "detect")
    words = ([*value] if isinstance(value, list) else [value]) if is_command else []
    if is_command and isinstance(value, str):  # a line for a shell
        words += re.findall(r"[\w./@+-]+", value)
    return {str(word): digest for word in words if (digest := _content(loaded, str(word)))}


def _content(loaded: LoadedSpec, word: str) -> str:
    try:
        path = (loaded.folder / word).resolve()
        if path.is_relative_to(loaded.folder) and path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    except (OSError, RuntimeError):
        pass
    return ""


def _granted(loaded: LoadedSpec) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    try:
        record = json.loads(_path(loaded).read_bytes())
        if record["format_version"] == _FORMAT_VERSION:
            return dict(record["keys"]), {k: dict(v) for k, v in dict(record["scripts"]).items()}
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return {}, {}


def _covers_installs(record: Path) -> bool:
    """Every record of the first release was made by `stress-stack trust`, and so does."""
    try:
        return json.loads(record.read_bytes()).get("installs", True) is True
    except (OSError, ValueError, AttributeError):
        return False


def _below(key: str, roots: Iterable[str]) -> bool:
    return any(f"{key}.".startswith(f"{root}.") for root in roots)


def _owner(key: str) -> str:
    return key if key in GUARDED else ".".join(key.split(".")[:2])


def _subject(loaded: LoadedSpec) -> Path:
    return loaded.file or loaded.folder / SPEC_NAME


def _path(loaded: LoadedSpec) -> Path:
    return _record_of(_subject(loaded))


def _record_of(spec_file: Path) -> Path:
    return config_folder() / "trusted" / f"{_digest(str(spec_file))[:32]}.json"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
