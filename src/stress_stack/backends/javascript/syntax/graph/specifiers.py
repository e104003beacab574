"""The file that an import names: by path, by `tsconfig.json`, or by a package of the tree."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from stress_stack.domain.files import Files
from stress_stack.syntax.linking import MISSING, OUTSIDE, Unknown, remembered, text_of
from stress_stack.syntax.units import Unit

_NOT_JSON = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*")|,(?=\s*[}\]])')
_TYPED = (".ts", ".tsx")
_PLAIN = (".js", ".jsx", ".mjs", ".cjs")
_COMPILED = {".js": _TYPED, ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}
_BUILT = re.compile(r"^(?:\./)?(?:dist|lib|build|out)/(?:(?:esm?|cjs)/)?(.*?)(?:\.d)?\.\w+$")
_MOST_EXTENDED = 8


class Specifiers:
    def __init__(self, units: Mapping[str, Unit], files: Files) -> None:
        self._units = units
        self._files = files
        self._packages: dict[str, list[str]] = defaultdict(list)
        for path in files:
            if posixpath.basename(path) == "package.json":
                self._packages[str(self._document(path).get("name"))].append(
                    posixpath.dirname(path)
                )

    def find(self, unit: Unit, specifier: str) -> Unit | Unknown:
        folder, is_typed = posixpath.dirname(unit.path), unit.path.endswith(("ts", "tsx"))
        is_relative = specifier.partition("/")[0] in (".", "..")
        places = [f"{folder or '.'}/{specifier}"] if is_relative else self._bare(folder, specifier)
        for place in places:
            for path in self._spellings(place, is_typed):
                if found := self._units.get(posixpath.normpath(path)):
                    return found
        if not is_relative:
            return OUTSIDE
        is_data = posixpath.normpath(posixpath.join(folder, specifier)) in self._files
        return Unknown("not a script") if is_data else MISSING

    def _spellings(self, place: str, is_typed: bool) -> Iterator[str]:
        endings = (*_TYPED, *_PLAIN, ".d.ts") if is_typed else (*_PLAIN, *_TYPED)
        for each in (place, *self._entries(posixpath.normpath(place), ".")):
            stem, suffix = posixpath.splitext(each)
            sources = [stem + ending for ending in _COMPILED.get(suffix, ())]
            yield from (*sources, each) if is_typed else (each, *sources)
            yield from (each + ending for ending in endings)
            if each != place:
                yield from (f"{each}/index{ending}" for ending in endings)
        yield from (f"{place}/index{ending}" for ending in endings)

    def _bare(self, folder: str, specifier: str) -> Iterator[str]:
        if config := self._nearest(folder, "tsconfig.json", "jsconfig.json"):
            base_home, base = self._option(config, "baseUrl")
            home, paths = self._option(config, "paths")
            root = posixpath.join(base_home, base) if isinstance(base, str) else home
            yield from (posixpath.join(root, each) for each in _mapped(paths, specifier))
            if isinstance(base, str):
                yield posixpath.join(root, specifier)
        if specifier.startswith("#") and (manifest := self._nearest(folder, "package.json")):
            targets = _mapped(self._document(manifest).get("imports"), specifier)
            yield from (posixpath.join(posixpath.dirname(manifest), each) for each in targets)
        words = specifier.split("/")
        length = 1 + specifier.startswith("@")
        homes, rest = self._packages.get("/".join(words[:length]), []), words[length:]
        if len(homes) == 1:
            yield from self._entries(homes[0], "/".join([".", *rest]))
            yield posixpath.join(homes[0] or ".", *rest)

    def _entries(self, home: str, subpath: str) -> Iterator[str]:
        """What is built is seldom in the tree, so its source under `src` is tried too."""
        manifest = self._document(posixpath.normpath(posixpath.join(home, "package.json")))
        exports = manifest.get("exports")
        if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
            exports = {".": [exports, *map(manifest.get, ("source", "main", "module"))]}
        for target in _mapped(exports, subpath):
            yield posixpath.join(home, target)
            yield posixpath.join(home, _BUILT.sub(r"src/\1", target))

    def _nearest(self, folder: str, *names: str) -> str | None:
        while True:
            for path in (posixpath.join(folder, name) for name in names):
                if path in self._files:
                    return path
            if not folder:
                return None
            folder = posixpath.dirname(folder)

    def _option(self, config: str, name: str) -> tuple[str, object]:
        """With the folder of the file that sets it."""
        pending = [config]
        for _ in range(_MOST_EXTENDED):
            if not pending:
                break
            document, home = self._document(pending[-1]), posixpath.dirname(pending.pop())
            options = document.get("compilerOptions")
            if isinstance(options, dict) and name in options:
                return home, options[name]
            for base in _strings(document.get("extends")):
                pending.append(
                    posixpath.normpath(posixpath.join(home, base.removesuffix(".json") + ".json"))
                )
        return "", None

    @remembered
    def _document(self, path: str) -> dict[str, Any]:
        text = _NOT_JSON.sub(lambda found: found[1] or "", text_of(self._files, path))
        try:
            document = json.loads(_LAST_COMMA.sub(lambda found: found[1] or "", text))
        except (ValueError, RecursionError):
            return {}
        return document if isinstance(document, dict) else {}


def _mapped(table: object, name: str) -> list[str]:
    """The targets of the exact key, or else of the pattern with the longest start."""
    if not isinstance(table, dict):
        return []
    if name in table:
        return list(_strings(table[name]))
    for key in sorted(table, key=lambda key: -key.find("*")):
        start, star, end = key.partition("*")
        if star and name.startswith(start) and name[len(start) :].endswith(end):
            middle = name[len(start) :].removesuffix(end)
            return [target.replace("*", middle) for target in _strings(table[key])]
    return []


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([each for key, each in value.items() if key != "types"])
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
