"""A spec with `targets`, as one spec for each of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import listed
from stress_stack.spec.loading import LoadedSpec
from stress_stack.spec.model import ListedTarget, Target
from stress_stack.spec.section import Section
from stress_stack.spec.trust import untrusted

_OVERRIDES = ("sandbox", "stages", "quotas")
_TRUSTED = "targets"


def targets_of(loaded: LoadedSpec) -> dict[str, LoadedSpec]:
    """By name, in the spec's order. Empty for a spec with one `target`."""
    if not loaded.spec.targets:
        return {}
    # The user trusts the list as a whole, which then stands for each guarded key in it.
    layer = loaded.origins["targets"] if untrusted(loaded, "targets") else _TRUSTED
    # Each gets a folder in `output`, which is not the value that was trusted.
    if loaded.origins["output"] in ("project", "local") and not untrusted(loaded, "output"):
        loaded = replace(loaded, origins={**loaded.origins, "output": _TRUSTED})
    return {entry.title: _alone(loaded, entry, layer) for entry in loaded.spec.targets}


def require_one(loaded: LoadedSpec) -> None:
    if names := [entry.title for entry in loaded.spec.targets]:
        raise InputError(
            f"The spec has several targets, and this works on one: {listed(names, 5)}.",
            "Give its name where the command takes a repository.",
        )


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
        name: overlaid(getattr(loaded.spec, name), getattr(entry, name), name)
        for name in _OVERRIDES
    }
    target = Target(**{name: getattr(entry, name) for name in Target.model_fields})
    origins["target.repo"] = layer
    output = str(PurePosixPath(loaded.spec.output, entry.title))
    spec = loaded.spec.model_copy(update={**own, "target": target, "targets": (), "output": output})
    return replace(loaded, spec=spec, origins=origins, listed_as=entry.title)


def _given(section: Section, prefix: str) -> Iterator[tuple[str, str, object]]:
    for name in section.model_fields_set:
        key = type(section).model_fields[name].alias or name
        yield name, f"{prefix}.{key}", getattr(section, name)
