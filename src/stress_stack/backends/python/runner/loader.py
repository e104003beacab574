"""Compiles the tree's modules from their text, never from bytecode that lies beside it."""

# Paths are plain strings here, as in code objects.
# ruff: noqa: PTH123
from __future__ import annotations

from ast import Module, PyCF_ONLY_AST
from importlib.machinery import SourceFileLoader
from os import fstat
from types import CodeType
from typing import TYPE_CHECKING, Any, Callable

from stress_stack.runners.start import cached

from .hidden_values import HiddenValues
from .origins import LIBRARY, Origins

if TYPE_CHECKING:
    from .channel import Send


def _compile(source: bytes | Module, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


class Loader:
    def __init__(self, origins: Origins, hidden: HiddenValues, send: Send) -> None:
        self._origins = origins
        self._hidden = hidden
        self._send = send
        self._modules: dict[str, list[CodeType]] = {}
        self._sources: dict[str, bytes] = {}
        self._identities: dict[str, tuple[int, int]] = {}
        self._definitions: dict[str, dict[str, list[CodeType]]] = {}
        self._usual = usual = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            path = loader.path
            if type(loader) is not SourceFileLoader or not origins.is_in_tree(str(path)):
                return usual(loader, fullname)
            return self._load(str(path), "", lambda source: _compile(source, str(path)))

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]

    def load_tests(self) -> None:
        """Do the same for the modules whose assertions pytest rewrites."""
        import pytest
        from _pytest.assertion import rewrite

        def rewritten(source: bytes, path: str, config: pytest.Config) -> CodeType:
            module: Any = compile(source, path, "exec", PyCF_ONLY_AST, dont_inherit=True)
            rewrite.rewrite_asserts(module, source, path, config)
            return _compile(module, path)

        def load(path: Any, config: pytest.Config) -> tuple[None, CodeType | None]:
            name = str(path)
            if self._origins.of_file(name) == LIBRARY:
                # Rewriting an installed plugin anew in every run can take seconds.
                return None, self._usual(SourceFileLoader("plugin", name), "plugin")
            recipe = f"{pytest.__version__} {config.getini('enable_assertion_pass_hook')}"
            return None, self._load(name, recipe, lambda source: rewritten(source, name, config))

        vars(rewrite).update(
            _rewrite_test=load, _read_pyc=lambda *_: None, _write_pyc=lambda *_: False
        )

    def _load(self, path: str, recipe: str, build: Callable[[bytes], CodeType]) -> CodeType:
        if path in self._hidden.texts:
            self._hidden.cover_module()
        with open(path, "rb") as file:
            source = self._hidden.texts.get(path) or file.read()
            code = cached(f"{path} {recipe}", source, lambda: build(source))
            status = fstat(file.fileno())
        self._identities[path] = (status.st_size, status.st_ctime_ns)
        self._sources[path] = source
        self._modules.setdefault(path, []).append(code)
        self._definitions.pop(path, None)
        return code

    def vouch(self, path: str) -> None:
        """Have the supervisor check that this file was loaded as it was before the run."""
        if path in self._identities and self._origins.is_in_tree(path):
            self._send("loaded", self._origins.relative(path), self._identities[path])

    def has_loaded(self, path: str) -> bool:
        return path in self._modules

    def is_decorated(self, function: CodeType) -> bool:
        line = self._sources[function.co_filename].splitlines()[function.co_firstlineno - 1]
        return line.lstrip().startswith(b"@")

    def definitions(self, path: str, name: str) -> list[CodeType]:
        """The code of each function of that name in the file's text."""
        if path not in self._definitions:
            found: dict[str, list[CodeType]] = {}
            pending = list(self._modules.get(path, ()))
            while pending:
                code = pending.pop()
                found.setdefault(code.co_name, []).append(code)
                pending += [inner for inner in code.co_consts if type(inner) is CodeType]
            self._definitions[path] = found
        return self._definitions[path].get(name, [])
