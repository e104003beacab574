"""A crate's modules, and the file that holds each."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .items import Item, Source, parse

_PATH = re.compile(r'(?:^|,)path="([^"]*)"')


class Module(NamedTuple):
    names: tuple[str, ...]
    path: str
    source: Source
    item: Item
    attributes: tuple[str, ...]
    """Its own, and those of the modules around it."""

    @property
    def is_file(self) -> bool:
        return self.item is self.source.root


def modules(root: str, read: Callable[[str], str | None]) -> list[Module]:
    """Parents first, whatever their `cfg`. Modules that a macro declares are not found."""
    return list(_file(root, posixpath.dirname(root), (), (), read, frozenset()))


def _file(
    path: str,
    folder: str,
    names: tuple[str, ...],
    attributes: tuple[str, ...],
    read: Callable[[str], str | None],
    above: frozenset[str],
) -> Iterator[Module]:
    """`folder` is where the files of its own modules are."""
    text = None if path in above else read(path)
    if text is None:
        return
    source = parse(text)
    waiting = [(Module(names, path, source, source.root, attributes), folder)]
    while waiting:
        module, folder = waiting.pop(0)
        module = module._replace(attributes=(*module.attributes, *module.item.attributes))
        yield module
        for item in (child for child in module.item.children if child.kind == "mod"):
            inner = (*module.names, item.name)
            named = [path for text in item.attributes for path in _PATH.findall(text)]
            own = posixpath.join(folder, item.name[2:] if "#" in item.name else item.name)
            if item.close is not None:
                place = posixpath.join(folder, named[0]) if named else own
                waiting.append((module._replace(names=inner, item=item), place))
                continue
            beside = posixpath.dirname(path) if module.is_file else folder
            chosen = [posixpath.normpath(posixpath.join(beside, name)) for name in named]
            places = [(file, posixpath.dirname(file)) for file in chosen]
            if not any(text.startswith("path=") for text in item.attributes):
                places += [(f"{own}.rs", own), (f"{own}/mod.rs", own)]
            for file, place in places:
                inherited = (*module.attributes, *item.attributes)
                yield from _file(file, place, inner, inherited, read, above | {path})
