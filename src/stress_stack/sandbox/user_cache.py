"""The folders of the user's cache that the sandboxes of all repositories share."""

import os
from pathlib import Path


def shared_downloads() -> Path:
    """The installers' caches."""
    return _root() / "downloads"


def provided_packages() -> Path:
    """The toolchains and programs that were installed from conda-forge."""
    return _root() / "toolchains"


def _root() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (cache if cache.is_absolute() else Path.home() / ".cache") / "stress-stack"
