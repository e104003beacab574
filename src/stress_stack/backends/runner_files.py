"""A language's test runner as it is laid out in a sandbox and in a task's verifier."""

from functools import cache
from importlib.resources import files

from stress_stack.domain.files import Files

_SHARED = "stress_stack.runners"
_SCRIPTS = ("run.sh", "serve.sh")
MODULES = "runner/"


@cache
def runner_files(package: str, *_: str) -> Files:
    """`run.sh` and `serve.sh`, and under `runner/` the shared modules beside those of `package`."""
    shared, own = _contents(_SHARED), _contents(package)
    scripts = {name: shared.pop(name) for name in _SCRIPTS}
    if taken := sorted(shared.keys() & own.keys() - {"__init__.py"}):
        raise ValueError(f"{package} has modules of the same names as {_SHARED}: {taken}")
    modules = sorted((shared | own).items())
    return scripts | {MODULES + name: relocated(text, ".") for name, text in modules}


def relocated(source: bytes, package: str) -> bytes:
    """With its imports of the shared modules pointed at `package`, which ends in a dot."""
    return source.replace(f"from {_SHARED}.".encode(), f"from {package}".encode())


def _contents(package: str) -> dict[str, bytes]:
    return {entry.name: entry.read_bytes() for entry in files(package).iterdir() if entry.is_file()}
