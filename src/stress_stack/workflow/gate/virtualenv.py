"""Running a checkout's commands with the project's Python, and on that checkout's code."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from stress_stack.spec.nearest import checkout_root
from stress_stack.store.committed import committed_as
from stress_stack.store.worktrees import main_checkout

_USUAL_NAMES = (".venv", "venv")


def find_virtualenv(folder: Path, root: Path) -> Path | None:
    """The nearest one, from `folder` up to the checkout's `root`."""
    for place in (folder, *folder.parents):
        if not place.is_relative_to(root):
            break
        # A tool's environment under another name, such as docs-env, is not the project's.
        named = (place / name for name in ("env", ".env", "ENV"))
        others = [each for each in named if os.path.isfile(each / "pyvenv.cfg")]  # noqa: PTH113
        for found in (*(place / name for name in _USUAL_NAMES), *others):
            # One that came with a commit could put any program in a verify command's place.
            if os.access(found / "bin/python", os.X_OK) and not committed_as(found):
                return found
    return None


def with_virtualenv(variables: Mapping[str, str], folder: Path) -> dict[str, str]:
    """As if the project's were activated. A worktree without one borrows the main checkout's."""
    given, folder = dict(variables), folder.resolve()
    if not (root := checkout_root(folder)):
        return given
    main = main_checkout(root) if (root / ".git").is_file() else None
    chosen = _activated(given)
    if not chosen:
        chosen = find_virtualenv(folder, root)
        if main and not chosen:
            chosen = find_virtualenv(main / folder.relative_to(root), main)
        if chosen:
            given["PATH"] = f"{chosen / 'bin'}{os.pathsep}{given.get('PATH', os.defpath)}"
            given.pop("VIRTUAL_ENV", None)  # Poetry and PDM would take it over the project's.
    if main:
        # An editable install leads to the main checkout, whose code is not the one to judge.
        installed = _editable_folders(chosen or Path(sys.prefix))
        own = [root / each.relative_to(main) for each in installed if each.is_relative_to(main)]
        if paths := [str(each) for each in dict.fromkeys(own) if each.is_dir()]:
            given["PYTHONPATH"] = os.pathsep.join(filter(None, (*paths, given.get("PYTHONPATH"))))
    return given


def _activated(variables: Mapping[str, str]) -> Path | None:
    """One that the user chose. Ours may be active only so that stress-stack can be started."""
    is_named = variables.get("CONDA_DEFAULT_ENV", "base") != "base"
    active = variables.get("VIRTUAL_ENV") or (is_named and variables.get("CONDA_PREFIX"))
    return Path(active) if active and Path(active).resolve() != Path(sys.prefix).resolve() else None


def _editable_folders(virtualenv: Path) -> Iterator[Path]:
    for packages in sorted(virtualenv.glob("lib/python*/site-packages")):
        for file in sorted(packages.glob("*.pth")):
            with suppress(OSError):
                lines = os.fsdecode(file.read_bytes()).splitlines()
                yield from (Path(line).resolve() for line in lines if line.startswith("/"))
        # A project that is installed through an import hook has no path in any of those.
        for file in sorted(packages.glob("*.dist-info/direct_url.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                origin = json.loads(file.read_bytes())
                if origin["dir_info"]["editable"]:
                    project = Path(unquote(urlsplit(origin["url"]).path)).resolve()
                    yield project / "src" if any(project.glob("src/**/*.py")) else project
