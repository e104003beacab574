"""Usage: start.py MODULE.FUNCTION [ARGUMENT...]

Calls a function of the test runner. The runner's modules are loaded by their paths and never
through `sys.path`, so that no file of the project can stand in for one.
"""

# Importing pathlib would be a large part of the runner's start-up time.
# ruff: noqa: PTH100, PTH105, PTH120, PTH123
from __future__ import annotations

import builtins
import marshal
import os
import sys
from _blake2 import blake2b
from importlib.machinery import ModuleSpec, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType

PACKAGE = "_verifier"
MODULES = os.path.dirname(os.path.realpath(__file__))
VERIFIER = os.path.dirname(MODULES)
CACHE = os.path.abspath(os.environ["KIT_CACHE"]) if os.environ.get("KIT_CACHE") else ""
NEW_CACHE = os.path.abspath(os.environ.get("KIT_NEW_CACHE") or CACHE) if CACHE else ""
"""Where a run keeps what it compiles, if CACHE is read-only."""
# The runner has its own built-ins, so that neither a test's mock nor a forger's `len` reaches it.
_BUILTINS = dict(vars(builtins))


def cached(recipe: str, source: bytes, build: Callable[[], CodeType]) -> CodeType:
    """What `build` makes of `source`. `recipe` names all else that the result depends on."""
    if not CACHE:
        return build()
    key = blake2b(ascii((sys.version, recipe)).encode() + source, digest_size=20)
    for folder in (CACHE, NEW_CACHE):
        try:
            with open(f"{folder}/{key.hexdigest()}", "rb") as stored:
                code: CodeType = marshal.loads(stored.read())
        except (OSError, EOFError, ValueError):
            continue
        return code
    code = build()
    _store(f"{NEW_CACHE}/{key.hexdigest()}", code)
    return code


def _store(path: str, code: CodeType) -> None:
    partial = f"{path}.{os.getpid()}"
    try:
        with open(partial, "wb") as stored:
            stored.write(marshal.dumps(code))
        os.replace(partial, path)
    except OSError:
        return


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # A warning that is blamed on the runner would add its registry, and break the seal.
        vars(module).update(__builtins__=_BUILTINS, __warningregistry__={})
        exec(self.get_code(module.__name__), vars(module))

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        return cached(
            self.path, source, lambda: compile(source, self.path, "exec", dont_inherit=True)
        )


class RunnerFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != PACKAGE:
            return None
        loader = _Loader(name, f"{MODULES}/{module or '__init__'}.py")
        return ModuleSpec(name, loader, origin=loader.path, is_package=not module)


if __name__ == "__main__":
    sys.meta_path.insert(0, RunnerFinder)
    sys.modules[f"{PACKAGE}.start"] = sys.modules[__name__]
    _module, _, _function = sys.argv[1].partition(".")
    _loaded = __import__(f"{PACKAGE}.{_module}", fromlist=[_function])
    sys.exit(getattr(_loaded, _function)(sys.argv[2:]))
