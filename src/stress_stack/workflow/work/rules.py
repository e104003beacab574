"""The spec that governs a run. It is fixed at the start, so no edit in the run can loosen it."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stress_stack.spec import files
from stress_stack.spec.loading import LoadedSpec, file_layer, from_layers, layer_paths
from stress_stack.spec.model import Spec
from stress_stack.spec.work_chain import JUDGES, Chain
from stress_stack.store.atomic import write_atomically
from stress_stack.store.values import readable
from stress_stack.store.worktrees import read_at
from stress_stack.workflow.trees import Base, spec_path
from stress_stack.workflow.work.ledger import read_stored
from stress_stack.workflow.work.state import FORMAT_VERSION


@dataclass(frozen=True)
class _Frozen:
    spec: Mapping[str, Any]
    folder: str
    file: str | None
    origins: Mapping[str, str]
    format_version: int = FORMAT_VERSION


def freeze(loaded: LoadedSpec, folder: Path) -> None:
    # A harness that adjusts a built-in one goes by which of its keys were set.
    spec = loaded.spec.model_dump(mode="json", exclude_unset=True)
    file = str(loaded.file) if loaded.file else None
    frozen = _Frozen(spec, str(loaded.folder), file, loaded.origins)
    write_atomically(folder / "spec.json", readable(frozen))


def thaw(folder: Path, vouched: bool) -> LoadedSpec:
    frozen = read_stored(_Frozen, folder / "spec.json")
    file = Path(frozen.file) if frozen.file else None
    spec = Spec.model_validate(frozen.spec)
    return LoadedSpec(spec, Path(frozen.folder), file, frozen.origins, vouched)


def with_work_of(loaded: LoadedSpec, other: LoadedSpec) -> LoadedSpec:
    origins = {key: layer for key, layer in loaded.origins.items() if not key.startswith("work.")}
    origins |= {key: layer for key, layer in other.origins.items() if key.startswith("work.")}
    spec = loaded.spec.model_copy(update={"work": other.spec.work})
    return replace(loaded, spec=spec, origins=origins)


def governing(loaded: LoadedSpec, root: Path, base: Base, tree: str = "HEAD") -> LoadedSpec:
    """Where the spec in `tree` is not the base branch's, `work` is as the base has it."""
    if (path := spec_path(loaded)) is None:
        return loaded
    if (theirs := read_at(root, base.commit, path)) == read_at(root, tree, path):
        return loaded
    source = files.decode(f"{base.name}:{path}", theirs or b"version: 1")
    layers = [
        file_layer(name, source if name == "project" else files.read(file))
        for name, file in layer_paths(loaded.file, loaded.folder).items()
        if name == "project" or file.exists()
    ]
    return with_work_of(loaded, from_layers(layers, loaded.folder, loaded.file))


def judging_files(loaded: LoadedSpec, chain: Chain) -> set[str]:
    """The paths that a reviewer's command may name. A change to one would judge itself."""
    lines = [step.command or "" for step in chain.of_kind(*JUDGES)]
    for harness in loaded.spec.harnesses.values():
        lines += [*harness.command, *harness.arguments, harness.program or ""]
    words = {word for line in lines for word in re.findall(r"[\w./-]+", line)}
    folder = posixpath.dirname(spec_path(loaded) or "")
    return {posixpath.normpath(posixpath.join(at, w)) for w in words for at in ("", folder)}
