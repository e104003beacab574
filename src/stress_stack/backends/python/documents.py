"""A project's configuration files as data. One that is malformed reads as empty."""

import codecs
import configparser
import posixpath
import re
import tomllib
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache

from stress_stack.backends.python.setup_script import setup_arguments
from stress_stack.domain.files import Files

type Table = Mapping[str, object]


class Documents:
    """The files of the project in the folder `root`, by their paths from there."""

    def __init__(self, files: Files, root: str) -> None:
        self.files = files
        self.root = root
        self.malformed: set[str] = set()

    def path(self, name: str) -> str:
        return join(self.root, name)

    def has(self, name: str) -> bool:
        return self.path(name) in self.files

    def text(self, name: str) -> str:
        return decode(self.files.get(self.path(name), b""))

    def toml(self, name: str) -> Table:
        return self.parse(name, _toml)

    def ini(self, name: str) -> Table:
        return self.parse(name, _ini)

    def parse_ini(self, name: str, text: str) -> Table:
        """INI text that is embedded in the file `name`."""
        return self.parse(name, lambda _: _ini(text))

    def parse(self, name: str, parser: Callable[[str], Table]) -> Table:
        try:
            return parser(self.text(name))
        except (ValueError, SyntaxError, RecursionError, configparser.Error):
            self.malformed.add(self.path(name))
            return {}

    @cached_property
    def pyproject(self) -> Table:
        return self.toml("pyproject.toml")

    @cached_property
    def setup_cfg(self) -> Table:
        return self.ini("setup.cfg")

    @cached_property
    def setup_py(self) -> Table:
        return self.parse("setup.py", setup_arguments)

    @cached_property
    def is_packaged(self) -> bool:
        return bool(
            self.has("setup.py")
            or self.pyproject.keys() & {"project", "build-system"}
            or table(self.pyproject, "tool", "poetry")
            or string(self.setup_cfg, "metadata", "name")
        )

    @cached_property
    def name(self) -> tuple[str, str]:
        """The distribution's name and the file that gives it; empty if none does."""
        for name, origin in (
            (string(self.pyproject, "project", "name"), "pyproject.toml"),
            (string(self.pyproject, "tool", "poetry", "name"), "pyproject.toml"),
            (string(self.pyproject, "tool", "flit", "metadata", "module"), "pyproject.toml"),
            (string(self.setup_cfg, "metadata", "name"), "setup.cfg"),
            (string(self.setup_py, "name"), "setup.py"),
        ):
            if re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", name, re.ASCII):
                return name, self.path(origin)
        return "", ""

    @cached_property
    def pytest(self) -> tuple[Table, str]:
        """pytest's settings and their file, found in pytest's own order."""
        for name in ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"):
            if self.has(name):
                document = self.toml(name) if name.endswith(".toml") else self.ini(name)
                return table(document, "pytest"), self.path(name)
        if native := table(self.pyproject, "tool", "pytest"):
            return table(native, "ini_options") or native, self.path("pyproject.toml")
        if settings := table(self.ini("tox.ini"), "pytest"):
            return settings, self.path("tox.ini")
        return table(self.setup_cfg, "tool:pytest"), self.path("setup.cfg")

    def pytest_words(self, key: str) -> list[str]:
        return [word for line in strings(self.pytest[0], key) for word in line.split()]


def join(*parts: str) -> str:
    """A tidy path from the tree's root, which is itself ""."""
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


def decode(content: bytes) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig", "replace").replace("\r\n", "\n")


def lookup(value: object, *keys: str) -> object:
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
