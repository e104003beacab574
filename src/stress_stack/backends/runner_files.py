"""A language's test runner as it is laid out in a sandbox and in a task's verifier."""

import re
from functools import cache
from importlib.resources import files

from stress_stack.domain.files import Files

_SHARED = "stress_stack.runners"
_SCRIPTS = ("run.sh", "serve.sh")
MODULES = "runner/"
_RELATIVE_IMPORT = re.compile(rb"^\s*from \.(\w+) import ", re.MULTILINE)


@cache
def runner_files(package: str) -> Files:
    """`run.sh`, `serve.sh`, and in `runner/` all of `package` and the shared modules it needs."""
    shared, own = _contents(_SHARED), _contents(package)
    scripts = {name: shared.pop(name) for name in _SCRIPTS}
    if taken := sorted(shared.keys() & own.keys() - {"__init__.py"}):
        raise ValueError(f"{package} has modules of the same names as {_SHARED}: {taken}")
    modules = {name: relocated(text, ".") for name, text in (shared | own).items()}
    return scripts | {MODULES + name: modules[name] for name in _needed(modules, ["main.py", *own])}


def relocated(source: bytes, package: str) -> bytes:
    """With its imports of the shared modules pointed at `package`, which ends in a dot."""
    return source.replace(f"from {_SHARED}.".encode(), f"from {package}".encode())


def _needed(modules: dict[str, bytes], roots: list[str]) -> list[str]:
    """The roots and all that they import, late imports included."""
    found, pending = set(), list(roots)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending += [f"{each.decode()}.py" for each in _RELATIVE_IMPORT.findall(modules[name])]
    return sorted(found)


def _contents(package: str) -> dict[str, bytes]:
    """A checkout also has Pants's BUILD files here, which a wheel does not."""
    entries = (entry for entry in files(package).iterdir() if entry.name != "BUILD")
    return {entry.name: entry.read_bytes() for entry in entries if entry.is_file()}
