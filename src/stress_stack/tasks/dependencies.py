"""The libraries that a fix comes to need, and the manifests that declare them."""

import re
import sys
from collections.abc import Iterable
from posixpath import basename

from stress_stack.backends.language import Language
from stress_stack.domain.files import Layout, Role
from stress_stack.domain.text import decode
from stress_stack.store.trees import Tree

_IMPORTED = re.compile(
    r"^[ \t]*(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?\r?$"
    r"|(?:pub )?(?:use|extern crate) (\w+)(?:::|;)|#\s*include\s*<(\w+))"
    r"""|(?:\bfrom\s+|\brequire\(|^(?:import\s+|\t)(?:\w+ )?)["']([@\w][\w@./-]*)["'][;)]*\r?$""",
    re.MULTILINE,
)
# A name at the start of a line or a string, and then its end or its version.
_DECLARED = re.compile(
    r"""(?:^[ \t]*(?:require )?|["']|find_package\()([@\w][\w@./-]+)"""
    r"""(?=[ \t]*(?:["'<>=~!;\[)]|v?\d|REQUIRED|\r?$))""",
    re.MULTILINE,
)
_LOCK_FILE = re.compile(r".*[-.]lock(?:\.\w+)?|go\.sum|requirements.*\.txt")


def new_libraries(language: Language, layout: Layout, before: Tree, after: Tree) -> list[str]:
    """Those that `after` declares and imports, and that no code of `before` imports."""
    changed = [path for path in before.differences(after) if layout.role(path) is Role.SOURCE]
    wanted = _imports(after, changed) - _imports(before, changed)
    if wanted:
        sources = [path for path in (*before, *after) if layout.role(path) is Role.SOURCE]
        own = {part.partition(".")[0] for path in sources for part in path.split("/")}
        wanted -= _imports(before, sources) | own | sys.stdlib_module_names
    manifests = (after[path] for path in after if wanted and basename(path) in language.manifests)
    texts = (re.sub(r"(?m)^module .*", "", decode(manifest)) for manifest in manifests)
    declared = {name for text in texts for name in _DECLARED.findall(text)}
    return sorted(name for name in declared if any(_provides(name, each) for each in wanted))


def declaring_files(
    language: Language, before: Tree, after: Tree, libraries: Iterable[str]
) -> list[str]:
    """The manifests and lock files to which the change adds one of these libraries."""
    names = [library.encode() for library in libraries]
    return [
        path
        for path in before.differences(after)
        if basename(path) in language.manifests or _LOCK_FILE.fullmatch(basename(path))
        if any(name in after.get(path, b"") and name not in before.get(path, b"") for name in names)
    ]


def _imports(tree: Tree, paths: Iterable[str]) -> set[str]:
    texts = (decode(tree.get(path, b"")) for path in set(paths))
    return {"".join(groups) for text in texts for groups in _IMPORTED.findall(text)}


def _provides(package: str, imported: str) -> bool:
    """A package is often imported under its name without `py`, and with `_` for `-`."""
    name, wanted = (text.lower().replace("-", "_") for text in (package, imported))
    is_named = wanted in (name, re.sub(r"^py(?:thon_)?|_py(?:thon)?$", "", name))
    return is_named or wanted.startswith(f"{name}/")
