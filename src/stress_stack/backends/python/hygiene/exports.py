"""Whether a fix took away a name that other code may get from the module."""

import re
import sys
from posixpath import basename

from stress_stack.backends.python.syntax.parsing import parse
from stress_stack.domain.files import Files, Layout, Role

_IMPORTS = ("import_statement", "import_from_statement")
_SCOPES = ("function_definition", "class_definition")
_GATHERING = re.compile(r"__init__|conftest|.*compat.*")


class Exports:
    def __init__(self, files: Files, layout: Layout) -> None:
        self._layout = layout
        self._modules = {path: files[path] for path in files if path.endswith((".py", ".pyi"))}

    def loses_one(self, path: str, fixed: bytes) -> bool:
        if path not in self._modules:
            return False
        before, after = _imported(self._modules[path]), _imported(fixed)
        stem = basename(path).partition(".")[0]
        is_public = self._layout.role(path) is Role.SOURCE or path.endswith(".pyi")
        return any(
            _GATHERING.fullmatch(stem)
            or (is_public and before[name] not in sys.stdlib_module_names)
            or self._is_asked_for(stem, name)
            for name in before.keys() - after.keys()
        )

    def _is_asked_for(self, module: str, name: str) -> bool:
        stem, word = re.escape(module), re.escape(name)
        use = re.compile(
            rf"\b{stem}(\.{word}\b|\s+import\s*(\*|\([^)]*\b{word}\b|(.|\\\n)*\b{word}\b))".encode()
        )
        return any(module.encode() in text and use.search(text) for text in self._modules.values())


def _imported(source: bytes) -> dict[str, str]:
    """Each name that an import binds in the module, with the top package that it comes from."""
    parsed = parse(source)
    found = {}
    pending = [parsed.root]
    while pending:
        node = pending.pop()
        if node.type in _IMPORTS:
            origin = node.child_by_field_name("module_name")
            for child in node.children_by_field_name("name"):
                words = parsed.raw(child).decode(errors="replace").split()
                package = parsed.raw(origin).decode(errors="replace") if origin else words[0]
                found[words[-1]] = package.partition(".")[0]
        elif node.type not in _SCOPES:
            pending += node.named_children
    return found
