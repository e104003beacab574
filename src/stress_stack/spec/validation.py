"""Validate one layer's YAML with pydantic, and say where in the file each mistake is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.errors import ValueProblem, refuse
from stress_stack.spec.files import SpecText
from stress_stack.spec.schema import DeclaredKey, KeyPath, root_key, unknown_key
from stress_stack.spec.top_level_keys import VERSION, Spec
from stress_stack.spec.yaml_nodes import (
    YamlList,
    YamlMapping,
    YamlNode,
    YamlPair,
    YamlScalar,
    is_null,
    to_data,
)

# An index into the file's text, and what is wrong there.
type _Mistake = tuple[int, str]

# The last part of an error's location, when a mapping's name is wrong and not its value.
_IN_NAME = "[key]"


@dataclass(frozen=True)
class SpecLayer:
    """One file, or one flag, validated on its own."""

    name: str
    spec: Spec
    """Only the keys in its `model_fields_set` count. None are set if there are problems."""
    problems: tuple[str, ...]
    root: YamlNode
    source: SpecText | None

    @cached_property
    def values(self) -> dict[str, Any]:
        """The keys that this layer sets, as nested mappings."""
        return self.spec.model_dump(by_alias=True, exclude_unset=True)

    @cached_property
    def paths(self) -> frozenset[KeyPath]:
        """Each key and section that this layer sets. A list's items share the list's path."""
        return frozenset(_paths(self.values, ()))

    def locate(self, path: KeyPath, value: str = "") -> str:
        """`file:line:column: ` of `value` under one of `paths`, or else of the key's name."""
        if self.source is None:
            return ""
        pairs = list(_pairs_at(self.root, path))
        items = (item for pair in pairs for item in _items(pair.value))
        mentions = (item for item in items if isinstance(item, YamlScalar) and item.text == value)
        return f"{self.source.locate(next(mentions, pairs[-1].key).start)}: "


def validate_layer(
    name: str, root: YamlNode, source: SpecText | None, *, needs_version: bool
) -> SpecLayer:
    pair = root.get("version") if isinstance(root, YamlMapping) else None
    version = pair.value if pair else YamlScalar(None)
    given = version.text if isinstance(version, YamlScalar) else None
    if given and re.fullmatch(r"[0-9]{1,9}", given) and int(given) > VERSION:
        # Its other keys follow a format that is unknown here, so their errors would mislead.
        newer = f"version {given} is newer than this stress-stack, which reads version {VERSION}."
        spec, mistakes = None, [(version.start, f"{newer} Upgrade stress-stack.")]
    else:
        spec, mistakes = _validate(Spec, YamlMapping(()) if is_null(root) else root, source, ())
        if needs_version and is_null(version) and (isinstance(root, YamlMapping) or is_null(root)):
            mistakes.append(
                (0, f'missing key "version". Start the file with "version: {VERSION}".')
            )
    valid = spec if spec and not mistakes else Spec()
    return SpecLayer(name, valid, _listed(mistakes, source), root, source)


def read_value(kind: Any, root: YamlNode, source: SpecText, name: str) -> Any:
    """Validate a YAML file other than a spec, whose type `kind` is made of `key_types`.

    Raises SpecError, in which the whole file is called `name`.
    """
    value, mistakes = _validate(kind, root, source, (name,))
    if mistakes:
        raise refuse(_listed(mistakes, source))
    return value


def _validate(
    kind: Any, root: YamlNode, source: SpecText | None, path: KeyPath
) -> tuple[Any, list[_Mistake]]:
    mistakes = list(_duplicates(root, path))
    try:
        return TypeAdapter(kind).validate_python(to_data(root), by_name=False), mistakes
    except ValidationError as error:
        errors = error.errors(include_url=False)
    # What stands under a wrong name is not reported too, since its key would be printed unquoted.
    names = {found["loc"][:-1] for found in errors if found["loc"][-1:] == (_IN_NAME,)}
    top = _Place(path, root_key(kind), root, root.start)
    for found in errors:
        location = found["loc"]
        inner = location[:-2] if location[-1:] == (_IN_NAME,) else location
        is_hidden = any(inner[:length] in names for length in range(len(inner) + 1))
        if not is_hidden and (mistake := _explain(found, top, source)):
            mistakes.append(mistake)
    return None, mistakes


def _listed(mistakes: list[_Mistake], source: SpecText | None) -> tuple[str, ...]:
    return tuple(
        f"{source.locate(index)}: {message}" if source else message
        for index, message in sorted(mistakes, key=lambda mistake: mistake[0])
    )


def _duplicates(node: YamlNode, path: KeyPath) -> Iterator[_Mistake]:
    """pydantic can't see these, since it is given only the first of each."""
    for mapping in _items(node):
        seen = set()
        for pair in mapping.entries if isinstance(mapping, YamlMapping) else ():
            here = (*path, pair.name)
            if pair.name in seen:
                yield pair.key.start, f"duplicate key {quote('.'.join(here))}. Keep one of them."
            else:
                yield from _duplicates(pair.value, here)
            seen.add(pair.name)


@dataclass(frozen=True)
class _Place:
    """What an error's location leads to, both in the schema and in the file."""

    path: KeyPath
    key: DeclaredKey
    node: YamlNode
    name_start: int

    @property
    def dotted(self) -> str:
        return ".".join(self.path)

    def follow(self, location: Sequence[str | int]) -> "_Place":
        if not location:
            return self
        step, *rest = location
        if isinstance(step, int):
            assert self.key.item
            item = _items(self.node)[step]
            return _Place(self.path, self.key.item, item, self.name_start).follow(rest)
        pair = self.pair(step)
        key = self.key.entries[1] if self.key.entries else self.key.keys[step]
        return _Place((*self.path, pair.name), key, pair.value, pair.key.start).follow(rest)

    def pair(self, step: str | int) -> YamlPair:
        assert isinstance(self.node, YamlMapping)
        pair = self.node.get(str(step))
        assert pair
        return pair


def _explain(error: ErrorDetails, top: _Place, source: SpecText | None) -> _Mistake | None:
    location, cause = error["loc"], error.get("ctx", {}).get("error")
    if error["type"] == "missing":
        section = top.follow(location[:-1])
        return section.node.start, f'missing key "{location[-1]}" in {section.dotted}.'
    if error["type"] == "extra_forbidden":
        section = top.follow(location[:-1])
        pair = section.pair(location[-1])
        return pair.key.start, unknown_key(section.key, section.path, pair.name)
    if location[1:] and location[-1] == _IN_NAME:
        mapping = top.follow(location[:-2])
        if mapping.key.entries:
            pair = mapping.pair(location[-2])
            name = YamlScalar(pair.name)
            complaint = cause or _wrong_value(mapping.key.entries[0], name)
            return pair.key.start, f"a key in {mapping.dotted}{complaint}"
    place = top.follow(location)
    node, subject = place.node, place.dotted or "a spec"
    if error["type"] == "too_short":
        # pydantic also says this of a list that is long enough, if some of its items are wrong.
        least = error["ctx"]["min_length"]
        is_short = len(_items(node)) < least
        return (node.start, f"{subject} must list at least {least}.") if is_short else None
    if isinstance(cause, ValueProblem) and isinstance(node, YamlScalar):
        return _index_in(node, cause.offset, source), f"{subject}{cause}"
    if cause and not isinstance(cause, ValueProblem):
        return place.name_start, f"{subject}: {cause}"
    return node.start, subject + _wrong_value(place.key, node)


def _wrong_value(key: DeclaredKey, node: YamlNode) -> str:
    """Worded to follow the key's name."""
    text = (node.text or "") if isinstance(node, YamlScalar) else ""
    label, advice = key.label, ""
    if key.keys or key.entries:
        label, advice = "a mapping", 'Write "name: value" for each.'
        if re.match(r"\w+:[^ /]", text):
            advice = "A key's colon needs a space after it."
        elif key.keys:
            advice = f"Its keys are: {', '.join(key.keys)}."
    if isinstance(node, YamlScalar):
        given, advice = quote(text), advice or did_you_mean(text.strip(), key.choices, "")
    else:
        given = "a list" if isinstance(node, YamlList) else "a mapping"
        advice = "If it is text, put it in quotes." if key.is_text else advice
    return f" must be {label}, not {given}. {advice}".rstrip()


def _index_in(scalar: YamlScalar, offset: int | None, source: SpecText | None) -> int:
    """Follow an offset in a value back through its quotes, escapes and folded lines."""
    if source is None or offset is None:
        return scalar.start
    text, value = source.text, scalar.text or ""
    opening = re.compile(r"[|>][^\r\n]*|[\"']?").match(text, scalar.start)
    at = opening.end() if opening else scalar.start
    for character in "".join(value[: offset + 1].split()):
        at = text.find(character, at, scalar.end) + 1
        if not at:
            return scalar.start
    return at - 1 if value[offset : offset + 1].strip() else at


def _items(node: YamlNode) -> list[YamlNode]:
    """As `key_types.Items` counts them, so that the index in an error's location fits."""
    given = node.items if isinstance(node, YamlList) else (node,)
    return [item for item in given if not is_null(item)]


def _pairs_at(node: YamlNode, path: KeyPath) -> Iterator[YamlPair]:
    for mapping in _items(node):
        if isinstance(mapping, YamlMapping) and (pair := mapping.get(path[0])):
            yield from _pairs_at(pair.value, path[1:]) if path[1:] else [pair]


def _paths(value: object, path: KeyPath) -> Iterator[KeyPath]:
    for mapping in value if isinstance(value, tuple) else [value]:
        for name, held in mapping.items() if isinstance(mapping, dict) else ():
            yield (*path, name)
            yield from _paths(held, (*path, name))
