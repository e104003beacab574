"""Find a spec's files, and merge them and the flags into one validated `Spec`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from stress_stack.domain.errors import SpecError
from stress_stack.spec import files
from stress_stack.spec.cross_key_checks import Inconsistency, inconsistencies
from stress_stack.spec.errors import refuse
from stress_stack.spec.files import SpecText
from stress_stack.spec.key_types import Section
from stress_stack.spec.schema import find_key
from stress_stack.spec.top_level_keys import Spec
from stress_stack.spec.validation import SpecLayer, validate_layer
from stress_stack.spec.yaml_nodes import from_data
from stress_stack.store.git import git_line
from stress_stack.store.untrusted_paths import checkout_around, real, refuse_escape

SPEC_NAME = "stress.yaml"
LOCAL_NAME = "stress.local.yaml"
SPEC_NAMES = (SPEC_NAME, "stress.yml")
LOCAL_NAMES = (LOCAL_NAME, "stress.local.yml")

FileLayer = Literal["user", "project", "local"]


@dataclass(frozen=True)
class LoadedSpec:
    spec: Spec
    folder: Path
    """Absolute. Relative paths in any layer start here."""
    file: Path | None
    origins: Mapping[str, str]
    """For every dotted key, the layer that set it: default, user, project, local or flag."""
    vouched: bool = False
    """Whether the caller trusts it for this run, as `--trust` does."""
    listed_as: str = ""
    """Its name, if it stands for one entry of `targets`."""


def load_spec(
    file: Path | None = None,
    *,
    folder: Path | None = None,
    overrides: Mapping[str, object] | None = None,
    trust: bool = False,
) -> LoadedSpec:
    """Load `file`, or else `folder`'s stress.yaml if it has one. An override of None is ignored.

    `trust` allows this once what `stress-stack trust` would.
    """
    paths = checked_paths(file, folder)
    sources = {
        name: files.read(path)
        for name, path in paths.items()
        if os.path.lexists(path) or (name == "project" and file is not None)
    }
    layers = [file_layer(name, source) for name, source in sources.items()]
    layers += [
        flag_layer(dotted, value)
        for dotted, value in (overrides or {}).items()
        if value is not None
    ]
    project = paths["project"]
    return from_layers(layers, project.parent, project if "project" in sources else None, trust)


def load_nearest(
    file: Path | None = None, *, trust: bool = False, overrides: Mapping[str, object] | None = None
) -> LoadedSpec:
    """`file`, else the closest spec from here up to the checkout's root."""
    return load_spec(file, folder=nearest_folder(), overrides=overrides, trust=trust)


def from_layers(
    layers: Sequence[SpecLayer], folder: Path, file: Path | None, trust: bool = False
) -> LoadedSpec:
    spec = merge(layers)
    # A dotted key can't be split again: the name of a harness's file may hold a dot.
    setters = {".".join(path): layer.name for layer in layers for path in layer.paths}
    origins = {key: setters.get(key, "default") for key in dotted_values(spec)}
    return LoadedSpec(spec, folder, file, origins, trust)


def layer_paths(file: Path | None = None, folder: Path | None = None) -> dict[FileLayer, Path]:
    """Where each layer's file would be, weakest first."""
    project = file or spelt(folder or Path(), SPEC_NAMES)
    project = Path(os.path.realpath(project.parent), project.name)
    return {
        "user": spelt(config_folder(), SPEC_NAMES),
        "project": project,
        "local": spelt(project.parent, LOCAL_NAMES),
    }


def checked_paths(file: Path | None = None, folder: Path | None = None) -> dict[FileLayer, Path]:
    """Like `layer_paths`, but refuses a .yml twin and a committed link out of the checkout."""
    paths = layer_paths(file, folder)
    for name, path in paths.items():
        twin = path.with_suffix(".yml")
        is_named = name == "project" and file is not None
        if not is_named and twin != path and os.path.lexists(twin) and real(twin) != real(path):
            raise SpecError(
                f"There are both {files.label_of(path)} and {twin.name}, and only one is read.",
                "Merge them into one.",
            )
        if name != "user" and path.is_symlink():
            refuse_escape(path)
    return paths


def spelt(folder: Path, names: Sequence[str]) -> Path:
    """The first of `names` that is in `folder`, or else where the first would be."""
    paths = [folder / name for name in names]
    return next(filter(os.path.lexists, paths), paths[0])


def config_folder() -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    if not config.is_absolute():
        # Unlike Path.home(), this does not raise for a user who has no home.
        config = Path(os.path.expanduser("~/.config")).absolute()  # noqa: PTH111
    return config / "stress-stack"


def file_layer(name: FileLayer, source: SpecText) -> SpecLayer:
    # The YAML parser is slow to import, and a run with no spec has no use for it.
    from stress_stack.spec.yaml_parser import parse

    return validate_layer(name, parse(source), source, needs_version=name == "project")


def flag_layer(dotted: str, value: object) -> SpecLayer:
    """Raises SpecError if there is no such key. A wrong value is among the layer's problems."""
    for name in reversed(dotted.split(".")):
        value = {name: value}
    layer = validate_layer("flag", from_data(value), None, needs_version=False)
    # Looking a key up is slow, and needless when the layer shows that the key exists.
    if dotted not in dict(_flattened(layer.values)):
        find_key(dotted)
    return layer


def merge(layers: Sequence[SpecLayer]) -> Spec:
    """Later layers win, key by key. Raises SpecError with the mistakes of all of them."""
    if problems := [problem for layer in layers for problem in layer.problems]:
        raise refuse(problems)
    spec: Spec = reduce(_overlay, (layer.spec for layer in layers), Spec())
    if problems := [_located(found, layers) for found in inconsistencies(spec)]:
        raise refuse(problems)
    return spec


def dotted_values(spec: Spec) -> dict[str, object]:
    """Each key that a layer sets as a whole, with its value spelt as in a spec file."""
    return dict(_flattened(spec.as_written()))


def nearest_folder() -> Path:
    return spec_folder() or checkout_root(Path.cwd()) or Path.cwd()


def spec_folder() -> Path | None:
    """The closest folder that has a spec, from here up to the checkout's root."""
    here = Path.cwd()

    def has_spec(folder: Path) -> bool:
        return any((folder / name).exists() for name in (*SPEC_NAMES, *LOCAL_NAMES))

    if has_spec(here):
        return here
    root = checkout_root(here) or here
    inside = (folder for folder in here.parents if folder.is_relative_to(root))
    return next(filter(has_spec, inside), None)


def checkout_root(folder: Path) -> Path | None:
    """The root of the working tree around a resolved `folder`. Run git there, and never below.

    A commit can't hold `.git`, so the root is safe. But it can hold a folder that git takes for a
    bare repository, whose config would then name commands for git to run.
    """
    root = checkout_around(folder)
    is_known = root and git_line(folder, "rev-parse", "--git-dir")
    return root if is_known else None


def _flattened(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if value and isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _overlay(lower: Any, upper: Any) -> Any:
    if isinstance(lower, Section):
        names = upper.model_fields_set
        changes = {name: _overlay(getattr(lower, name), getattr(upper, name)) for name in names}
        return lower.model_copy(update=changes)
    if isinstance(lower, dict):
        return lower | {name: _overlay(lower.get(name), upper[name]) for name in upper}
    return upper


def _located(found: Inconsistency, layers: Sequence[SpecLayer]) -> str:
    """Points to the strongest layer that sets the key, or else the nearest section around it."""
    text = f"{'.'.join(found.path)}: {found.message}"
    for length in range(len(found.path), 0, -1):
        for layer in reversed(layers):
            if found.path[:length] in layer.paths:
                return layer.locate(found.path[:length], found.value) + text
    return text
