"""What a repository's spec may do outside the sandbox: only what the user has seen and allowed.

Code that is about to act on a guarded key calls `require_trust` with it. So a spec that has
harnesses needs no trust until one is to be started.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from stress_stack.domain.errors import SpecError
from stress_stack.spec import files
from stress_stack.spec.loader import (
    LOCAL_NAMES,
    SPEC_NAME,
    SPEC_NAMES,
    LoadedSpec,
    checkout_root,
    config_folder,
    dotted_values,
    file_layer,
    layer_paths,
    merge,
    spelt,
)
from stress_stack.spec.paths import bounds_of, links_out, output_leaves, path_of, repo_path
from stress_stack.spec.top_level_keys import Spec
from stress_stack.store.git import git_line
from stress_stack.store.records import (
    DamagedRecordError,
    NewerFormatError,
    read_record,
    write_record,
)
from stress_stack.store.untrusted_paths import checkout_around, committed_as, real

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
    "services": "decides where your keys and your code go",
    "eval.contenders.*.service": "chooses which of your keys is spent",
    "eval.contenders.*.price": "decides how much your key may spend",
    "eval.max_cost": "decides how much your key may spend",
    "eval.harness_files": "shows agents files of this machine",
    "eval.network": "can give agents the network",
    "stages.ingest.github_api": "decides where your token goes",
    "stages.ingest.github_repository": "chooses what your token reads",
    "stages.ingest.pulls_file": "can name a file outside the repository",
    "stages.deps.index": "can be sent your credentials",
}
_LINK = "link "
_REMEDY = "Read it, then run `stress-stack trust`. In CI, pass --trust."


class UntrustedError(SpecError):
    """The repository's spec asks for something that the user has not allowed."""


@dataclass(frozen=True)
class TrustClaim:
    """A guarded key that the repository sets."""

    key: str
    value: object
    trusted: bool


@dataclass(frozen=True)
class _TrustRecord:
    """What `stress-stack trust` stores, in the user's config folder, for one spec file."""

    spec: str
    keys: dict[str, str]
    """The digest of each trusted key's value."""
    scripts: dict[str, dict[str, str]]
    """For each key, the digests of the repository's files that its command names."""
    installs: bool = True
    """Records of the first release lack it. `stress-stack trust` made them all, so it is true."""


_NO_TRUST = _TrustRecord("", {}, {}, installs=False)


def claims(loaded: LoadedSpec) -> tuple[TrustClaim, ...]:
    values = _claimed(loaded)
    doubtful = untrusted(loaded) if values else ()
    return tuple(TrustClaim(key, value, key not in doubtful) for key, value in values.items())


def untrusted(loaded: LoadedSpec, *keys: str) -> tuple[str, ...]:
    """The keys at or below `keys`, or any, that are not as they were when trusted."""
    values = {} if loaded.vouched else _claimed(loaded, keys)
    if not values:
        return ()
    record = _granted(_path(loaded))
    allowed, scripts = record.keys, record.scripts
    changed = [key for key, value in values.items() if allowed.get(key) != _digest(value)]
    changed += [
        key
        for key in values
        if any(_content(loaded, word) != digest for word, digest in scripts.get(key, {}).items())
    ]
    # Taking a key away, such as a role's `read_only`, changes what its neighbours mean.
    owners = {_owner(key) for key in values}
    if others := [key for key in allowed if key not in values and _owner(key) in owners]:
        present = _claimed(loaded, others)
        changed += [key for key in others if key not in present]
    return tuple(dict.fromkeys(changed))


def require_trust(loaded: LoadedSpec, *keys: str) -> None:
    if found := untrusted(loaded, *keys):
        _refuse_newer_record(loaded)
        reasons = (why for key, why in GUARDED.items() if _below(found[0], [key]))
        why = next(reasons, GUARDED["output"] if found[0].startswith(_LINK) else "is guarded")
        state = "has changed since you trusted it" if _path(loaded).exists() else "is not trusted"
        more = f" (and {len(found) - 1} more)" if found[1:] else ""
        raise UntrustedError(
            f"{files.label_of(_spec_file(loaded))} {state}: {found[0]}{more} {why}.", _REMEDY
        )


def require_link(loaded: LoadedSpec, link: Path) -> None:
    """Refuse a link that came with the spec and leads out of its checkout, unless it is trusted."""
    key, place = _link_claim(loaded, link)
    if not loaded.vouched and _granted(_path(loaded)).keys.get(key) != _digest(place):
        raise UntrustedError(
            f"{files.label_of(link)} is a link that leads out of the checkout, to {place}, "
            "and is not trusted.",
            "If you mean that place, name it without the link, or run `stress-stack trust`. "
            "In CI, pass --trust.",
        )


def is_asked_for(loaded: LoadedSpec, key: str) -> bool:
    """Whether the user turned `key` on, or trusts a spec that does. A default does not count."""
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
    is_trusted = _granted(_path(loaded)).installs and not untrusted(loaded, "stages.deps.index")
    path = repo_path(loaded, loaded.spec.target.repo)
    if loaded.origins.get("target.repo") != "flag":
        return is_trusted and not untrusted(loaded, "target.repo")
    if path is None or (has_layers and not is_trusted):
        return False
    root = checkout_around(real(path)) or real(path)
    if is_trusted and root == bounds_of(loaded):
        return True
    return any(_granted(_record_path(spelt(at, SPEC_NAMES))).installs for at in (real(path), root))


def spending_cap(loaded: LoadedSpec, key: str) -> float:
    """The value of a `max_cost` key. An untrusted spec may lower the user's, and never lift it."""
    specs = [loaded.spec]
    if untrusted(loaded, key):
        specs.append(_users_spec())
    return min(float(attrgetter(key)(spec)) for spec in specs)


def grant(loaded: LoadedSpec, *keys: str) -> None:
    """With `keys`, only those are trusted, and the repository's installs are not."""
    values = _claimed(loaded, keys)
    record = _TrustRecord(
        spec=str(_spec_file(loaded)),
        installs=not keys,
        keys={key: _digest(value) for key, value in values.items()},
        scripts={key: _scripts(loaded, key, value) for key, value in values.items()},
    )
    _refuse_newer_record(loaded)
    write_record(_path(loaded), record)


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
    values = {k: _pruned(value) for k, value in dotted_values(loaded.spec).items() if k in layers}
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
    """The links by which its repositories or its output leave the checkout."""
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
    """Drop unset keys from a list's items, so that a later release's new keys change no digest."""
    if isinstance(value, dict):
        return {name: _pruned(held) for name, held in value.items() if held is not None}
    return [_pruned(item) for item in value] if isinstance(value, list) else value


def _is_personal(loaded: LoadedSpec) -> bool:
    """Whether git shows that stress.local.yaml is the user's own: a repository can ship one too."""
    if (root := checkout_root(loaded.folder)) is None:
        return False

    def listed(path: Path) -> str | None:
        return git_line(root, "ls-files", "--", f":(icase,literal){path.relative_to(root)}")

    local = spelt(loaded.folder, LOCAL_NAMES)
    if listed(local) != "" or committed_as(local):
        return False
    # A subfolder whose spec git does not track may have been unpacked from an archive.
    return root == loaded.folder or bool(listed(_spec_file(loaded)))


def _scripts(loaded: LoadedSpec, key: str, value: object) -> dict[str, str]:
    """The digests of the repository's files that a command names. Trust ends if one changes."""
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


def _granted(path: Path) -> _TrustRecord:
    """A record that is missing, damaged or from a newer release grants nothing."""
    with suppress(OSError, DamagedRecordError, NewerFormatError):
        return read_record(path, _TrustRecord) or _NO_TRUST
    return _NO_TRUST


def _refuse_newer_record(loaded: LoadedSpec) -> None:
    """Such a record must not be replaced, nor be mistaken for a change to the spec."""
    try:
        with suppress(OSError, DamagedRecordError):
            read_record(_path(loaded), _TrustRecord)
    except NewerFormatError as error:
        raise UntrustedError(
            error.cause,
            "Upgrade stress-stack, or run `stress-stack trust --revoke` and trust anew.",
        ) from None


def _below(key: str, roots: Iterable[str]) -> bool:
    """In a root, `*` stands for any one name."""
    names = key.split(".")
    return any(
        len(names) >= len(wanted := root.split("."))
        and all(want in ("*", name) for want, name in zip(wanted, names, strict=False))
        for root in roots
    )


def _owner(key: str) -> str:
    return key if key in GUARDED else ".".join(key.split(".")[:2])


def _spec_file(loaded: LoadedSpec) -> Path:
    return loaded.file or loaded.folder / SPEC_NAME


def _path(loaded: LoadedSpec) -> Path:
    return _record_path(_spec_file(loaded))


def _record_path(spec_file: Path) -> Path:
    return config_folder() / "trusted" / f"{_digest(str(spec_file))[:32]}.json"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
