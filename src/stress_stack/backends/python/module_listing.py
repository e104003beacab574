"""The Python files of a tree by folder, and what the names of those folders suggest."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from posixpath import basename, dirname

from stress_stack.domain.files import Files, is_under
from stress_stack.store.trees import by_content

# A class may have only the tests that it inherits, unless its base is unittest's or Django's own.
_INHERITS = rb"^class \w*Test\w*\((?!(\w+\.)?(Simple|Transaction)?TestCase\))[^)]*Test"
_TEST = re.compile(rb"(?m)^[ \t]*(?:async )?def test\w*\(|^class Test\w*\(|" + _INHERITS)
_CHECK = re.compile(rb"(?m)assert|unittest|pytest|TestCase|" + _INHERITS)
_IMPORT = re.compile(
    rb"^(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[^\n#;]*)", re.MULTILINE
)
TEST_FOLDER = re.compile(
    r"_?(tests?|testing|testsuite|unittests?|specs?|.+[_-]tests?|tests?[_-].+)", re.IGNORECASE
)
VENDOR_FOLDER = re.compile(r"_?(vendor(ed)?|third_?party|extern)|node_modules|site-packages")
ASIDE_FOLDER = re.compile(
    r"\..*|docs?(_src)?|documentation|examples?|samples?|demos?|tutorials?|notebooks"
    r"|(asv_)?bench(marks?|marking)?|perf|profiling|fuzz(ing)?|scripts?|tools|bin|ci|misc|extras?"
    r"|contrib|build|dist|packaging|debian|venv|env",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _ModuleSummary:
    has_tests: bool
    imports: frozenset[str]
    """What it imports unconditionally, dotted. A relative import keeps its leading dots."""


class ModuleListing:
    """The Python files of one tree, and the little that the layout needs to know of their text."""

    def __init__(self, files: Files, paths: Iterable[str] | None = None) -> None:
        self.files = files
        paths = files if paths is None else paths
        self.modules = sorted(path for path in paths if path.endswith(".py"))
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

    def only(self, folder: str, without: tuple[str, ...]) -> "ModuleListing":
        """The files under `folder`, apart from those in the deeper of the folders `without`."""
        inner = tuple(other for other in without if not is_under(folder, (other,)))
        return ModuleListing(self.files, (p for p in self.under(folder) if not is_under(p, inner)))

    def under(self, folder: str) -> list[str]:
        return self._under.get(folder, [])

    def modules_in(self, folder: str) -> list[str]:
        return self._direct.get(folder, [])

    def folders_in(self, folder: str) -> list[str]:
        """Its subfolders that hold Python files at any depth."""
        return sorted(self._folders.get(folder, ()))

    def is_package(self, folder: str) -> bool:
        return f"{folder}/__init__.py" in self.files

    def summary(self, path: str) -> _ModuleSummary:
        return _summary(self.files, path)

    def imports(self, importer: str, place: str) -> bool:
        """Whether the file `importer` imports the module or package at `place`."""
        target = place.removesuffix(".py")
        top = target
        while self.is_package(dirname(top)):
            top = dirname(top)
        absolute = f"/{basename(top)}{target.removeprefix(top)}/"
        for name in self.summary(importer).imports:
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


def is_incidental(name: str) -> bool:
    """Whether a folder of this name usually holds something other than the project's own code."""
    return any(kind.fullmatch(name) for kind in (ASIDE_FOLDER, TEST_FOLDER, VENDOR_FOLDER))


@by_content
def _summary(source: bytes) -> _ModuleSummary:
    imports = set()
    for package, names in _IMPORT.findall(source):
        prefix = package if package.endswith(b".") or not package else package + b"."
        for name in re.findall(rb"(?:^|[,(])\s*([\w.*]+)", names):
            imports.add((prefix + name).decode())
    return _ModuleSummary(bool(_TEST.search(source) and _CHECK.search(source)), frozenset(imports))
