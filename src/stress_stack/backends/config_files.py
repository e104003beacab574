"""A project's configuration files as data, read so that a malformed one raises nothing."""

import configparser
import json
import posixpath
import tomllib
from collections.abc import Callable, Mapping
from functools import lru_cache

from stress_stack.domain.files import Files
from stress_stack.domain.text import decode

type Table = Mapping[str, object]


class ConfigFiles:
    """The files of the project in the folder `root`, by their paths from there.

    A missing file reads as empty. So does a malformed one, whose path is added to `malformed`.
    """

    def __init__(self, files: Files, root: str) -> None:
        self.files = files
        self.root = root
        self.malformed: set[str] = set()

    def path(self, name: str) -> str:
        return join(self.root, name)

    def has(self, name: str) -> bool:
        return self.path(name) in self.files

    def text(self, name: str) -> str:
        return text_of(self.files.get(self.path(name), b""))

    def toml(self, name: str) -> Table:
        return self.parse(name, _toml)

    def json(self, name: str) -> Table:
        return self.parse(name, _json)

    def yaml(self, name: str) -> Table:
        """Every scalar is a string, so that the version 3.10 is not read as the number 3.1."""
        return self.parse(name, _yaml)

    def ini(self, name: str) -> Table:
        return self.parse(name, _ini)

    def embedded_ini(self, name: str, text: str) -> Table:
        """INI text that is a value in the file `name`."""
        return self.parse(name, lambda _: _ini(text))

    def parse(self, name: str, parser: Callable[[str], Table]) -> Table:
        try:
            return parser(self.text(name))
        except (ValueError, SyntaxError, RecursionError, configparser.Error):
            self.malformed.add(self.path(name))
            return {}


def text_of(content: bytes) -> str:
    """The file's text with Unix line ends, so that patterns need not allow for others."""
    return decode(content).replace("\r\n", "\n")


def join(*parts: str) -> str:
    """A normalised path from the tree's root. The root itself is the empty string."""
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


def lookup(value: object, *keys: str) -> object:
    """What these nested keys lead to, or None.

    `table`, `items`, `string` and `strings` do the same, and give an empty value of their own type
    where the file has nothing, or something of another type.
    """
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def table(value: object, *keys: str) -> Table:
    found = lookup(value, *keys)
    return found if isinstance(found, Mapping) else {}


def items(value: object, *keys: str) -> list[object]:
    found = lookup(value, *keys)
    return list(found) if isinstance(found, list) else []


def string(value: object, *keys: str) -> str:
    found = lookup(value, *keys)
    return found.strip() if isinstance(found, str) else ""


def strings(value: object, *keys: str) -> list[str]:
    """A list of strings, or the lines of one string."""
    found = lookup(value, *keys)
    entries = found.splitlines() if isinstance(found, str) else items(found)
    return [entry.strip() for entry in entries if isinstance(entry, str) and entry.strip()]


# Neighbouring commits mostly have the same configuration, so each text is parsed once.
@lru_cache(maxsize=32)
def _toml(text: str) -> Table:
    return tomllib.loads(text)


@lru_cache(maxsize=32)
def _ini(text: str) -> Table:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def _json(text: str) -> Table:
    return table(json.loads(text or "{}"))


def _yaml(text: str) -> Table:
    # PyYAML is slow to import, and a warm `plan` reads no YAML with it.
    import yaml

    try:
        return table(yaml.load(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError("not YAML") from error
