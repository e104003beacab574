"""The Python files of one tree, and the little that the layout needs to know of their text."""

import re
from collections import defaultdict
from dataclasses import dataclass
from posixpath import basename, dirname

from stress_stack.domain.files import Files
from stress_stack.store.trees import by_content

_TEST = re.compile(rb"^[ \t]*(?:async )?def test\w*\(|^class Test\w*\(", re.MULTILINE)
_CHECK = re.compile(rb"assert|unittest|pytest|TestCase")
_IMPORT = re.compile(
    rb"^(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[^\n#;]*)", re.MULTILINE
)


@dataclass(frozen=True)
class Traits:
    has_tests: bool
    imports: frozenset[str]
    """What it imports unconditionally, dotted. A relative import keeps its leading dots."""


class Listing:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.modules = sorted(path for path in files if path.endswith(".py"))
        self._under: dict[str, list[str]] = defaultdict(list)
        self._folders: dict[str, set[str]] = defaultdict(set)
        self._direct: dict[str, list[str]] = defaultdict(list)
        for path in self.modules:
            folder = dirname(path)
            self._direct[folder].append(path)
            self._under[folder].append(path)
            while folder:
                self._folders[dirname(folder)].add(folder)
                folder = dirname(folder)
                self._under[folder].append(path)

    def under(self, folder: str) -> list[str]:
        return self._under.get(folder, [])

    def modules_in(self, folder: str) -> list[str]:
        return self._direct.get(folder, [])

    def folders_in(self, folder: str) -> list[str]:
        """Those with Python files, at any depth."""
        return sorted(self._folders.get(folder, ()))

    def is_package(self, folder: str) -> bool:
        return f"{folder}/__init__.py" in self.files

    def traits(self, path: str) -> Traits:
        return _traits(self.files, path)

    def imports(self, importer: str, place: str) -> bool:
        """Whether the file `importer` imports the module or package at `place`."""
        target = place.removesuffix(".py")
        top = target
        while self.is_package(dirname(top)):
            top = dirname(top)
        absolute = f"/{basename(top)}{target.removeprefix(top)}/"
        for name in self.traits(importer).imports:
            rest = name.lstrip(".")
            path = rest.replace(".", "/")
            if rest == name:
                # A namespace package may come before the first folder with an __init__.py.
                if f"/{path}/".startswith(absolute) or (top != target and absolute in f"/{path}/"):
                    return True
                continue
            base = importer
            for _ in range(len(name) - len(rest)):
                base = dirname(base)
            if f"{base}/{path}/".lstrip("/").startswith(f"{target}/"):
                return True
        return False


@by_content
def _traits(source: bytes) -> Traits:
    imports = set()
    for package, names in _IMPORT.findall(source):
        prefix = package if package.endswith(b".") or not package else package + b"."
        for name in re.findall(rb"(?:^|[,(])\s*([\w.*]+)", names):
            imports.add((prefix + name).decode())
    return Traits(bool(_TEST.search(source) and _CHECK.search(source)), frozenset(imports))
