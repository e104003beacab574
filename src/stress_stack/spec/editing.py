"""Set or unset one key in one layer's file."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import SpecError
from stress_stack.spec import files
from stress_stack.spec.files import SpecText
from stress_stack.spec.loading import FileLayer, checked_paths, file_layer, flag_layer, merge
from stress_stack.spec.model import VERSION
from stress_stack.spec.nodes import Data, is_null, to_data
from stress_stack.spec.parsing import parse
from stress_stack.spec.problems import refuse
from stress_stack.spec.scalars import Scalar
from stress_stack.spec.shapes import Key, KeyPath, Listing, find
from stress_stack.spec.splicing import set_key, unset_key


@dataclass(frozen=True)
class Edit:
    path: Path
    changed: bool
    notes: tuple[str, ...]


def edit_spec(
    dotted: str,
    value: str | None,
    *,
    layer: FileLayer = "project",
    file: Path | None = None,
    folder: Path | None = None,
) -> Edit:
    """Set a key to `value`, as typed on a command line, or remove it if that is None.

    Nothing is written unless the whole spec is valid afterwards.
    """
    paths = checked_paths(file, folder)
    sources = {name: files.read(path) for name, path in paths.items() if os.path.lexists(path)}
    before = sources.get(layer) or SpecText(files.label_of(paths[layer]), "")
    path = tuple(dotted.split("."))
    after = _without(before, path) if value is None else _with(before, path, value)
    if after != before:
        sources[layer] = after
    layers = {name: file_layer(name, sources[name]) for name in paths if name in sources}
    merge(list(layers.values()))
    if after != before:
        files.write(paths[layer], after)
    order = list(paths)
    notes = [
        f"{sources[name].label} also sets {dotted}, and wins."
        for name in order[order.index(layer) + 1 :]
        if name in layers and path in layers[name].positions
    ]
    if layer == "local" and after != before and _git_sees(paths[layer]):
        notes.append(
            f"{after.label} is personal, but git does not ignore it. Add it to .gitignore."
        )
    return Edit(paths[layer], after != before, tuple(notes))


def _with(source: SpecText, path: KeyPath, typed: str) -> SpecText:
    dotted = ".".join(path)
    key = find(dotted)
    value = _interpret(key, typed)
    if problems := flag_layer(dotted, value).problems:
        raise refuse(problems)
    if isinstance(key.shape, Listing) and isinstance(value, str | dict):
        value = [value]
    if is_null(parse(source)):
        source = set_key(source, ("version",), str(VERSION))
    return _confirmed(source, set_key(source, path, value), path, value)


def _without(source: SpecText, path: KeyPath) -> SpecText:
    after = unset_key(source, path)
    if after == source:
        # A misspelt key may be removed from the file, but not silently missed.
        find(".".join(path))
    return _confirmed(source, after, path, None)


def _interpret(key: Key, typed: str) -> Data:
    is_list = isinstance(key.shape, Listing)
    single = key.shape.item if isinstance(key.shape, Listing) else key.shape
    is_yaml = (
        re.fullmatch(r"\"[^\"]*\"|'([^']|'')*'", typed)
        or (typed in ("null", "~") and (key.nullable or is_list))
        or (is_list and re.match(r"\s*(\[|-\s)", typed))
    )
    if isinstance(single, Scalar) and single.is_text and not is_yaml:
        return typed
    value = to_data(parse(SpecText("the value", typed)))
    if value is None and not key.nullable:
        empty = "[] for an empty list, or " if is_list else ""
        raise SpecError("The value is empty.", f"Use {empty}--unset to remove the key.")
    return value


def _confirmed(before: SpecText, after: SpecText, path: KeyPath, value: Data) -> SpecText:
    """YAML has more layouts than the splicer knows, so check what the new text really says."""
    expected = _pruned(_assigned(to_data(parse(before)), path, value))
    try:
        if _pruned(to_data(parse(after))) == expected:
            return after
    except SpecError:
        pass
    raise SpecError(
        f"{before.label}: {'.'.join(path)} can't be changed safely in this layout of YAML.",
        "Edit the file by hand.",
    )


def _assigned(data: Data, path: KeyPath, value: Data) -> Data:
    if not path:
        return value
    if not isinstance(data, dict):
        return data if value is None else _assigned({}, path, value)
    return {**data, path[0]: _assigned(data.get(path[0]), path[1:], value)}


def _pruned(data: Data) -> Data:
    if not isinstance(data, dict):
        return data
    kept = {name: _pruned(held) for name, held in data.items()}
    return {name: held for name, held in kept.items() if held is not None} or None


def _git_sees(path: Path) -> bool:
    command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--quiet", path.name]
    try:
        # 0 is ignored, 1 is not ignored, and 128 is outside any repository.
        return subprocess.run(command, cwd=path.parent, capture_output=True).returncode == 1
    except OSError:
        return False
