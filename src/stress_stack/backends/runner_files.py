"""A language's kit as it is laid out in a sandbox and in a task's verifier."""

from functools import cache
from importlib.resources import files

from stress_stack.domain.files import Files

_SHARED = "stress_stack.runners"
MODULES = "runner/"
_FOR_DRIVERS = frozenset(
    {"cache.py", "calendar_shift.py", "session.py", "supervisor.py", "watch.py"}
)


@cache
def runner_files(package: str, run: str = "session", serve: str = "serving") -> Files:
    """`run.sh` and `serve.sh`, and under `runner/` the shared modules beside those of `package`.

    A kit with no `driver.py` names its own modules for the two scripts to start.
    """
    shared, own = _contents(_SHARED), _contents(package)
    scripts = {
        name: shared.pop(name).replace(b"@ENTRY@", entry.encode())
        for name, entry in (("run.sh", run), ("serve.sh", serve))
    }
    if "driver.py" not in own:
        shared = {name: text for name, text in shared.items() if name not in _FOR_DRIVERS}
    if taken := sorted(shared.keys() & own.keys() - {"__init__.py"}):
        raise ValueError(f"{package} has modules that the shared kit has too: {taken}")
    modules = sorted((shared | own).items())
    return scripts | {MODULES + name: relocated(text, ".") for name, text in modules}


def relocated(source: bytes, package: str) -> bytes:
    """With its imports of the shared modules pointed at `package`, which ends in a dot."""
    return source.replace(f"from {_SHARED}.".encode(), f"from {package}".encode())


def _contents(package: str) -> dict[str, bytes]:
    return {entry.name: entry.read_bytes() for entry in files(package).iterdir() if entry.is_file()}
