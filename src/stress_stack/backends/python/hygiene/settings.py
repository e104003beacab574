"""The ruff settings of the output: the repository's own, extended by what hygiene adds."""

import posixpath
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import tomli_w

from stress_stack.backends.linter import LintContext, UnsupportedError
from stress_stack.backends.python.documents import (
    Documents,
    Table,
    decode,
    join,
    strings,
    table,
)
from stress_stack.backends.python.hygiene.habits import borrowed_settings, target_version
from stress_stack.backends.python.hygiene.scope import left_alone
from stress_stack.domain.files import is_under
from stress_stack.store.trees import Tree

# In ruff's own order of precedence.
_NAMES = (".ruff.toml", "ruff.toml", "pyproject.toml")
_OURS = _NAMES[0]
_DISPLACED = ".ruff.original.toml"
_PLACES = ("extend", "src", "namespace-packages")
_HEADER = """\
# Written by stress-stack. Each per-file ignore and each exclusion from formatting below that is
# not the repository's own hides something that was not fixed: see HYGIENE.md.
"""


@dataclass(frozen=True)
class Suppressions:
    rules: Mapping[str, Collection[str]]
    """By file."""
    excluded: Collection[str]
    unformatted: Collection[str]


_NONE = Suppressions({}, (), ())


class Settings:
    """Ruff follows the nearest settings file alone, so each of them gets an extension."""

    def __init__(self, tree: Tree, subject: LintContext) -> None:
        self._tree = tree
        self._subject = subject
        self.left_alone = left_alone(tree, subject.layout)
        named = [path for path in tree if posixpath.basename(path).lower() in _NAMES]
        links = [path for path in tree.entries if path not in tree]
        unread = [path for path in named if is_under(path, self.left_alone)]
        self.withheld = (*links, *unread)
        """What ruff is not shown, as it could lead out of the copy."""
        chains = {path: self._chain(path) for path in named if path not in unread}
        self._own: dict[str, list[tuple[str, Table]]] = {"": []}
        for name in reversed(_NAMES):
            for path, chain in chains.items():
                if chain and posixpath.basename(path) == name:
                    self._own[posixpath.dirname(path)] = chain

    def files(self, suppressions: Suppressions = _NONE) -> dict[str, bytes]:
        files = {}
        for folder in self._own:
            ours = join(folder, _OURS)
            if ours in self._tree:
                files[join(folder, _DISPLACED)] = self._tree[ours]
            files[ours] = (_HEADER + tomli_w.dumps(self._extension(folder, suppressions))).encode()
        return files

    def _extension(self, folder: str, suppressions: Suppressions) -> dict[str, object]:
        def patterns(paths: Collection[str]) -> list[str]:
            return [_pattern(path, folder) for path in sorted(paths) if self._home(path) == folder]

        chain, root = self._own[folder], self._subject.layout.root
        settings: dict[str, object]
        if chain:
            name = posixpath.basename(chain[0][0])
            settings = {"extend": _DISPLACED if name == _OURS else name}
        else:
            settings = borrowed_settings(Documents(self._tree, root), self._subject.layout)
        if not any("target-version" in own for _, own in chain):
            settings["target-version"] = target_version(self._subject)
        # The output folder ignores itself in git, so ruff would find no file, and pass.
        settings["respect-gitignore"] = False
        settings["extend-exclude"] = [
            *strings(settings, "extend-exclude"),
            *patterns({*self.left_alone, *suppressions.excluded}),
        ]
        if unformatted := patterns(suppressions.unformatted):
            excluded = [*_format_exclusions(folder, chain), *unformatted]
            settings["format"] = {**table(settings, "format"), "exclude": excluded}
        ignores = {
            pattern: sorted(rules)
            for path, rules in sorted(suppressions.rules.items())
            for pattern in patterns([path])
        }
        if ignores:
            settings["lint"] = {**table(settings, "lint"), "extend-per-file-ignores": ignores}
        return settings

    def _home(self, path: str) -> str:
        return max((f for f in self._own if not f or path.startswith(f"{f}/")), key=len)

    def _chain(self, path: str) -> list[tuple[str, Table]]:
        """The settings in this file, then in those that it extends."""
        chain: list[tuple[str, Table]] = []
        while True:
            own = self._read(path)
            if own is None:
                return chain
            chain.append((path, own))
            for key in _PLACES:
                for place in _places(own.get(key)):
                    _require_inside(path, key, place)
            if "extend" not in own:
                return chain
            extended = join(posixpath.dirname(path), str(own["extend"]))
            if extended not in self._tree or extended in dict(chain):
                raise UnsupportedError(f"{path} extends {extended}, which is missing or a loop.")
            path = extended

    def _read(self, path: str) -> Table | None:
        try:
            document = tomllib.loads(decode(self._tree[path]))
        except (ValueError, RecursionError) as error:
            raise UnsupportedError(f"{path} is not valid TOML: {error}") from error
        # Named in another case, even this file is read as a ruff.toml.
        if posixpath.basename(path).lower() != "pyproject.toml":
            return document
        for key in _PLACES:
            for place in _places(document.get(key)):
                _require_inside(path, key, place)
        return table(document, "tool", "ruff") if "ruff" in table(document, "tool") else None


def _places(value: object) -> list[str]:
    return [str(place) for place in (value if isinstance(value, list) else [value]) if place]


def _require_inside(path: str, key: str, place: str) -> None:
    """Ruff expands variables and `~` in these, and `**` may stand for no folder at all."""
    reached = join(posixpath.dirname(path), place.replace("**", "."))
    if "$" in place or place.startswith(("~", "/")) or is_under(reached, ("..",)):
        raise UnsupportedError(f'{path}: ruff\'s {key} = "{place}" leads out of the repository.')


def _pattern(path: str, folder: str) -> str:
    """With no `./`, a bare name would match in every folder."""
    inner = path.removeprefix(f"{folder}/") if folder else path
    return "./" + re.sub(r"[][*?{}\\]", lambda special: f"[{special[0]}]", inner)


def _format_exclusions(folder: str, chain: list[tuple[str, Table]]) -> list[str]:
    """An extension's list takes the place of the repository's own, so it must repeat it."""
    for path, own in chain:
        if "exclude" in table(own, "format"):
            way = posixpath.relpath(f"/{posixpath.dirname(path)}", f"/{folder}")
            listed = strings(own, "format", "exclude")
            return [
                entry if way == "." or "/" not in entry else join(way, entry) for entry in listed
            ]
    return []
