"""The spec that governs a run. It is copied at the start, so that no later edit loosens it."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stress_stack.agents.checkout import spec_path
from stress_stack.spec import files
from stress_stack.spec.loader import LoadedSpec, file_layer, from_layers, layer_paths
from stress_stack.spec.top_level_keys import Spec
from stress_stack.spec.work_chain import JUDGES, Chain
from stress_stack.store.records import write_record
from stress_stack.store.worktrees import read_at
from stress_stack.workflow.base_branch import BaseBranch
from stress_stack.workflow.work.runs import read_run_file


@dataclass(frozen=True)
class _StoredSpec:
    spec: Mapping[str, Any]
    folder: str
    file: str | None
    origins: Mapping[str, str]


def save_run_spec(loaded: LoadedSpec, folder: Path) -> None:
    # Defaults are left out, because a harness overrides only those keys of a built-in one that were
    # set.
    spec = loaded.spec.model_dump(mode="json", exclude_unset=True)
    file = str(loaded.file) if loaded.file else None
    stored = _StoredSpec(spec, str(loaded.folder), file, loaded.origins)
    write_record(folder / "spec.json", stored)


def load_run_spec(folder: Path, vouched: bool) -> LoadedSpec:
    stored = read_run_file(_StoredSpec, folder / "spec.json")
    file = Path(stored.file) if stored.file else None
    spec = Spec.model_validate(stored.spec)
    return LoadedSpec(spec, Path(stored.folder), file, stored.origins, vouched)


def with_work_of(loaded: LoadedSpec, other: LoadedSpec) -> LoadedSpec:
    origins = {key: layer for key, layer in loaded.origins.items() if not key.startswith("work.")}
    origins |= {key: layer for key, layer in other.origins.items() if key.startswith("work.")}
    spec = loaded.spec.model_copy(update={"work": other.spec.work})
    return replace(loaded, spec=spec, origins=origins)


def governing_spec(
    loaded: LoadedSpec, root: Path, base: BaseBranch, tree: str = "HEAD"
) -> LoadedSpec:
    """Takes `work` from the base branch's spec, if the spec in `tree` differs from that."""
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


def reviewer_files(loaded: LoadedSpec, chain: Chain) -> set[str]:
    """The paths that a harness's or reviewer's command may name.

    A change that edits one would judge itself.
    """
    lines = [step.command or "" for step in chain.of_kind(*JUDGES)]
    for harness in loaded.spec.harnesses.values():
        lines += [*harness.command, *harness.arguments, harness.program or ""]
    words = {word for line in lines for word in re.findall(r"[\w./-]+", line)}
    folder = posixpath.dirname(spec_path(loaded) or "")
    return {posixpath.normpath(posixpath.join(at, w)) for w in words for at in ("", folder)}
