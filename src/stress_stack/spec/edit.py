"""`spec set`: change one key in one layer's file, and leave every other character as it was.

strictyaml would reformat the file and lose comments, so the text is spliced. `edit_spec` then
parses the result to make sure that it says what was meant.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.domain.errors import SpecError
from stress_stack.spec import files
from stress_stack.spec.errors import refuse
from stress_stack.spec.files import LINE_END, SpecText
from stress_stack.spec.loader import (
    FileLayer,
    checked_paths,
    checkout_root,
    file_layer,
    flag_layer,
    merge,
)
from stress_stack.spec.schema import DeclaredKey, KeyPath, find_key
from stress_stack.spec.top_level_keys import VERSION
from stress_stack.spec.yaml_nodes import (
    Data,
    YamlList,
    YamlMapping,
    YamlNode,
    YamlPair,
    YamlScalar,
    is_null,
    to_data,
)
from stress_stack.spec.yaml_parser import after_colon, parse
from stress_stack.spec.yaml_writer import Indentation, inline, spans_lines
from stress_stack.store.git import git_line

_COMMENT = re.compile(r"[ \t]*#[^\r\n]*")
_COMMENT_LINE = re.compile(r"(?:\r\n|\r|\n)( *)#[^\r\n]*")


@dataclass(frozen=True)
class SpecEdit:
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
) -> SpecEdit:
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
        if name in layers and path in layers[name].paths
    ]
    if layer == "local" and after != before and _git_sees(paths[layer]):
        notes.append(
            f"{after.label} is personal, but git does not ignore it. Add it to .gitignore."
        )
    return SpecEdit(paths[layer], after != before, tuple(notes))


def set_key(source: SpecText, path: KeyPath, value: Data) -> SpecText:
    splicer = _Splicer(source)
    chain = splicer.chain(path)
    old = chain[-1][1].value if len(chain) == len(path) else None
    if isinstance(old, YamlMapping) and isinstance(value, dict) and value:
        # It is set key by key, so that the comments inside the section stay.
        for name, held in value.items():
            source = set_key(source, (*path, name), held)
        for name in [entry.name for entry in old.entries if entry.name not in value]:
            source = unset_key(source, (*path, name))
        return source
    if old is not None and to_data(old) == value:
        return source
    for name in reversed(path[len(chain) :]):
        value = {name: value}
    reached = chain[-1][1].value if chain else splicer.root
    if old is None and isinstance(value, dict) and (isinstance(reached, YamlMapping) or not chain):
        return replace(source, text=splicer.add(reached, value))
    return replace(source, text=splicer.change(*chain[-1], value))


def unset_key(source: SpecText, path: KeyPath) -> SpecText:
    splicer = _Splicer(source)
    chain = splicer.chain(path)
    if len(chain) < len(path):
        return source
    parent, entry = chain.pop()
    # A section that held only this key goes with it, unless a comment would go too.
    while chain and len(parent.entries) == 1:
        before = source.text[chain[-1][1].key.end : entry.key.start]
        after = source.text[entry.value.end : splicer.line_end(parent.end)] if parent.flow else ""
        if "#" in before + after:
            break
        parent, entry = chain.pop()
    return replace(source, text=splicer.remove(parent, entry))


def _with(source: SpecText, path: KeyPath, typed: str) -> SpecText:
    dotted = ".".join(path)
    key = find_key(dotted)
    value = _interpret(key, typed)
    if problems := flag_layer(dotted, value).problems:
        raise refuse(problems)
    if key.item and isinstance(value, str | dict):
        value = [value]
    if is_null(parse(source)):
        source = set_key(source, ("version",), str(VERSION))
    return _confirmed(source, set_key(source, path, value), path, value)


def _without(source: SpecText, path: KeyPath) -> SpecText:
    after = unset_key(source, path)
    if after == source:
        # Nothing was removed. If that is because the name is misspelt, say so.
        find_key(".".join(path))
    return _confirmed(source, after, path, None)


def _interpret(key: DeclaredKey, typed: str) -> Data:
    """A key that holds text takes `typed` as it stands, unless that can only be meant as YAML."""
    is_list = key.item is not None
    is_yaml = (
        re.fullmatch(r"\"[^\"]*\"|'([^']|'')*'", typed)
        or (typed in ("null", "~") and (key.nullable or is_list))
        or (is_list and re.match(r"\s*(\[|-\s)", typed))
    )
    if (key.item or key).is_text and not is_yaml:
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
    """Whether it is in a checkout, and is not ignored there."""
    root = checkout_root(path.parent)
    return root is not None and git_line(root, "check-ignore", "--quiet", str(path)) is None


class _Splicer:
    """Holds one parse of a file. Each edit returns the new text, and leaves the parse as it is."""

    def __init__(self, source: SpecText) -> None:
        self.text = source.text
        self.root = parse(source)
        first = LINE_END.search(self.text)
        self.newline = first[0] if first else "\n"
        nested = list(self._nested(self.root))
        step = next((depth for node, depth in nested if isinstance(node, YamlMapping)), 2)
        dash = next((depth for node, depth in nested if isinstance(node, YamlList)), step)
        self.indentation = Indentation(step, dash)

    def chain(self, path: KeyPath) -> list[tuple[YamlMapping, YamlPair]]:
        """The entries along a path, as far as they exist, each with the mapping that holds it."""
        found, node = [], self.root
        for name in path:
            if not isinstance(node, YamlMapping) or (entry := node.get(name)) is None:
                break
            found.append((node, entry))
            node = entry.value
        return found

    def add(self, parent: YamlNode, values: dict[str, Data]) -> str:
        if not isinstance(parent, YamlMapping):
            text = self._put(parent.start, parent.end, "")
            gap = "" if not text or text.endswith(("\n", "\r")) else self.newline
            return text + gap + self.newline.join([*self.indentation.block(values, 0), ""])
        if not parent.flow:
            return self._below(parent.end, values, self._column(parent.start))
        pairs = inline(values)[1:-1]
        if not parent.entries:
            return self._put(parent.start + 1, parent.start + 1, pairs)
        last = parent.entries[-1].value
        gap = " , " if last.start == last.end else ", "
        return self._put(last.end, last.end, gap + pairs)

    def change(self, parent: YamlMapping, entry: YamlPair, value: Data) -> str:
        old, colon = entry.value, after_colon(self.text, entry.key)
        if isinstance(old, YamlList) and isinstance(value, list) and value and old.items:
            return self._flow_list(old, value) if old.flow else self._block_list(old, value)
        is_block = not isinstance(old, YamlScalar) and not old.flow
        if parent.flow or not (spans_lines(value) or is_block or old.start == old.end):
            lead = "" if old.start < old.end else " " if colon > entry.key.end else ": "
            return self._put(old.start, old.end, lead + self._scalar(old, value, parent.flow))
        # Take the old value out, keeping the comment on the key's line and those on their own.
        end = self.line_end(old.end)
        if is_block:
            head = self.text[colon : self.line_end(colon)]
            kept = head + "".join(c[0] for c in _COMMENT_LINE.finditer(self.text, colon, end))
        else:
            kept = self.text[colon : old.start].rstrip() + self.text[old.end : end]
        if not spans_lines(value):
            return self._put(colon, end, f" {inline(value)}{kept}")
        depth = self.indentation.dash if isinstance(value, list) else self.indentation.step
        lines = self.indentation.block(value, self._column(entry.key.start) + depth)
        return self._put(colon, end, self.newline.join([kept, *lines]))

    def remove(self, parent: YamlMapping, entry: YamlPair) -> str:
        start, end = entry.key.start, entry.value.end
        if parent.flow:
            if comma := re.compile(r"\s*,[ \t]*").match(self.text, end):
                return self._put(start, comma.end(), "")
            before = self.text[parent.start : start].rstrip(" \t")
            return self._put(parent.start, end, before.removesuffix(","))
        start, end = self._line_start(start), self.line_end(end)
        if ending := LINE_END.match(self.text, end):
            return self._put(start, ending.end(), "")
        return re.sub(r"(\r\n|\r|\n)\Z", "", self.text[:start])

    def line_end(self, index: int) -> int:
        found = LINE_END.search(self.text, index)
        return found.start() if found else len(self.text)

    def _scalar(self, old: YamlNode, value: Data, in_flow: bool) -> str:
        written, first = inline(value, in_flow=in_flow), self.text[old.start : old.start + 1]
        if old.start == old.end:
            return written
        if first in "|>":
            comment = _COMMENT.search(self.text, old.start, self.line_end(old.start))
            return written + (comment[0] if comment else "")
        if first in "'\"" and written == value and not re.search(r"['\"\\]", written):
            return first + written + first
        return written

    def _block_list(self, old: YamlList, values: list[Data]) -> str:
        start, column = self._line_start(old.start), self._column(old.start)
        at, pieces = start, []
        for item in old.items:
            dash = re.compile(r"(?<=[\r\n]) *-").search(self.text, at)
            begin, end = dash.start() if dash else at, self.line_end(item.end)
            above = LINE_END.split(self.text[at:begin])[1:-1]
            pieces.append((to_data(item), above, self.text[begin:end]))
            at = end
        lines = _rearrange(pieces, [(new, self.indentation.block([new], column)) for new in values])
        return self._put(start, at, self.newline.join(lines))

    def _flow_list(self, old: YamlList, values: list[Data]) -> str:
        if not LINE_END.search(self.text, old.start, old.end):
            spelt = [(to_data(item), self.text[item.start : item.end]) for item in old.items]
            items = (
                next((text for data, text in spelt if data == new), inline(new, in_flow=True))
                for new in values
            )
            return self._put(old.start, old.end, f"[{', '.join(items)}]")
        line = self.text[self._line_start(old.start) : old.start]
        outer = " " * (len(line) - len(line.lstrip()))
        indent = outer + " " * self.indentation.step
        edges = [old.start + 1, *(at for item in old.items for at in (item.start, item.end))]
        gaps = [
            LINE_END.split(self.text[begin:end])
            for begin, end in zip(edges[::2], [*edges[1::2], old.end - 1], strict=True)
        ]
        beside = ["".join(_COMMENT.findall(gap[0])) for gap in gaps]
        above = [[c for text in gap[1:] for c in _COMMENT.findall(text)] for gap in gaps]
        pieces = [
            (to_data(item), lines, f"{indent}{self.text[item.start : item.end]},{comment}")
            for item, lines, comment in zip(old.items, above, beside[1:], strict=False)
        ]
        wanted = [(new, [f"{indent}{inline(new, in_flow=True)},"]) for new in values]
        lines = ["[" + beside[0], *_rearrange(pieces, wanted), *above[-1], outer + "]"]
        return self._put(old.start, old.end, self.newline.join(lines))

    def _below(self, index: int, values: dict[str, Data], column: int) -> str:
        at = self.line_end(index)
        # Deeper comments belong to the section that has just ended.
        while (comment := _COMMENT_LINE.match(self.text, at)) and len(comment[1]) > column:
            at = comment.end()
        return self._put(at, at, self.newline.join(["", *self.indentation.block(values, column)]))

    def _nested(self, node: YamlNode) -> Iterator[tuple[YamlNode, int]]:
        """Each block below a key, and how much deeper than its key it stands."""
        for entry in node.entries if isinstance(node, YamlMapping) else ():
            if not isinstance(entry.value, YamlScalar) and not entry.value.flow:
                yield entry.value, self._column(entry.value.start) - self._column(entry.key.start)
                yield from self._nested(entry.value)

    def _line_start(self, index: int) -> int:
        return max(self.text.rfind("\n", 0, index), self.text.rfind("\r", 0, index)) + 1

    def _column(self, index: int) -> int:
        return index - self._line_start(index)

    def _put(self, start: int, end: int, text: str) -> str:
        return self.text[:start] + text + self.text[end:]


def _rearrange(
    old: list[tuple[Data, list[str], str]], wanted: list[tuple[Data, list[str]]]
) -> list[str]:
    """The lines of a list. An old item is its value, the lines above it, and its own text."""
    unplaced = list(range(len(wanted)))
    blocks = [lines for _, lines in wanted]
    loose: list[str] = []
    for data, above, text in old:
        loose += above
        place = next((at for at in unplaced if wanted[at][0] == data), None)
        if place is not None:
            unplaced.remove(place)
            blocks[place], loose = [*loose, text], []
    return [line for block in blocks for line in block] + [line for line in loose if line.strip()]
