"""Find a spec's layers, and merge them into one validated `Spec`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from stress_stack.domain.errors import SpecError
from stress_stack.spec import files
from stress_stack.spec.files import SpecText
from stress_stack.spec.model import Spec
from stress_stack.spec.nodes import from_data
from stress_stack.spec.problems import refuse
from stress_stack.spec.reading import Layer, read_layer
from stress_stack.spec.references import broken_references
from stress_stack.spec.shapes import find, record_of, settings
from stress_stack.store.committed import real, refuse_escape

SPEC_NAME = "stress.yaml"
LOCAL_NAME = "stress.local.yaml"
SPEC_NAMES = (SPEC_NAME, "stress.yml")
LOCAL_NAMES = (LOCAL_NAME, "stress.local.yml")

FileLayer = Literal["user", "project", "local"]


@dataclass(frozen=True)
class LoadedSpec:
    spec: Spec
    # Absolute; relative paths in any layer are from here.
    folder: Path
    file: Path | None
    # For every dotted key: default, user, project, local or flag.
    origins: Mapping[str, str]
    # Whether the caller vouches for it, as `--trust` does. See `trust`.
    vouched: bool = False
    # Its name, if it is one of `targets`. See `listing`.
    listed_as: str = ""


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


def from_layers(
    layers: Sequence[Layer], folder: Path, file: Path | None, trust: bool = False
) -> LoadedSpec:
    spec = merge(layers)
    # A dotted key can't be split again: the name of a harness's file may hold a dot.
    setters = {".".join(path): layer.name for layer in layers for path in layer.positions}
    origins = {key: setters.get(key, "default") for key, _ in settings(record_of(), spec)}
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
    """The same, refusing a file that would be ignored, and a committed link to outside."""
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


def file_layer(name: FileLayer, source: SpecText) -> Layer:
    # The YAML parser is slow to import, and a run with no spec has no use for it.
    from stress_stack.spec.parsing import parse

    return read_layer(name, parse(source), source, needs_version=name == "project")


def flag_layer(dotted: str, value: object) -> Layer:
    find(dotted)
    for name in reversed(dotted.split(".")):
        value = {name: value}
    return read_layer("flag", from_data(value), None, needs_version=False)


def merge(layers: Sequence[Layer]) -> Spec:
    if problems := [problem for layer in layers for problem in layer.problems]:
        raise refuse(problems)
    values: dict[str, object] = {}
    for layer in layers:
        values = _overlay(values, layer.values)
    try:
        spec = Spec.model_validate(values)
    except ValidationError as error:
        # What only the whole can show: a required key that no layer sets, or keys at odds.
        raise refuse(
            [_placed(layers, found["loc"], found["msg"]) for found in error.errors()]
        ) from None
    if found := [_placed(layers, *problem) for problem in broken_references(spec)]:
        raise refuse(found)
    return spec


def _overlay(lower: Mapping[str, object], upper: Mapping[str, object]) -> dict[str, object]:
    merged = dict(lower)
    for name, value in upper.items():
        below = merged.get(name)
        if isinstance(below, dict) and isinstance(value, dict):
            merged[name] = _overlay(below, value)
        else:
            merged[name] = value
    return merged


def _placed(
    layers: Sequence[Layer], location: Sequence[str | int], message: str, value: str = ""
) -> str:
    path = tuple(part for part in location if isinstance(part, str))
    text = f"{'.'.join(path) or 'the spec'}: {message.removeprefix('Value error, ')}"
    for length in range(len(path), 0, -1):
        for layer in reversed(layers):
            if path[:length] in layer.positions:
                return layer.locate(path[:length], value) + text
    return text
