"""A digest of the code that writes a language's recipes, so that an upgrade writes them anew."""

import hashlib
import inspect
from functools import cache
from importlib import metadata
from pathlib import Path

from stress_stack.backends import hosts
from stress_stack.backends.language import Language


@cache
def recipe_edition(language: Language) -> str:
    """It holds no path and no time, so every copy of one release gives the same."""
    digest = hashlib.sha256(Path(inspect.getfile(hosts)).read_bytes())
    for name in language.pinned_tools:
        digest.update(f"{name} {metadata.version(name)}\0".encode())
    for path in _sources(type(language.build_tool)):
        digest.update(b"%s\0" % path.read_bytes())
    return digest.hexdigest()


def _sources(build_tool: type) -> list[Path]:
    """The adapter's whole package, since a recipe may hold its scripts and parts of its kit."""
    module = Path(inspect.getfile(build_tool))
    if "." not in build_tool.__module__:
        return [module]
    package = module.parent
    found = (path for path in package.rglob("*") if "__pycache__" not in path.parts)
    return sorted(path for path in found if path.is_file() and not path.name.startswith("."))
