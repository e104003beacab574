"""Writing a first spec."""

import os
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import listed
from stress_stack.environment.target import Target, open_target
from stress_stack.spec.loader import SPEC_NAMES, load_spec, spelt
from stress_stack.spec.template import refresh_schema, starter_spec
from stress_stack.spec.trust import grant
from stress_stack.store.atomic import write_atomically
from stress_stack.store.repository import is_url, without_credentials
from stress_stack.store.untrusted_paths import refuse_escape


def init(source: str, file: Path | None) -> tuple[Path, list[str]]:
    """The file that was written, and what was detected. It goes into a checkout, if given one."""
    is_local = not is_url(source)
    place = Path(source).expanduser().resolve()
    file = file or spelt(place if is_local and place.is_dir() else Path.cwd(), SPEC_NAMES)
    if os.path.lexists(file):
        raise InputError(f"{file} already exists.", "Change it with `stress-stack spec set`.")
    refuse_escape(file)
    overrides = {"target.repo": str(place) if is_local else source}
    target = open_target(load_spec(folder=file.parent, overrides=overrides))
    found, command = detected(target), target.choices.command
    relative = os.path.relpath(place, file.parent.resolve())
    repo = relative if is_local else without_credentials(source)
    keys = (command.run, command.results, command.programs) if command else ()
    write_atomically(file, starter_spec(repo, found, *keys).encode())
    if repo != ".":
        # The user has just named it.
        grant(load_spec(file), "target.repo")
    refresh_schema(file)
    return file, found


def detected(target: Target) -> list[str]:
    layout = target.layout
    roots = [f"{root}/" if root else "the top folder" for root in layout.import_roots]
    tests = [f"{folder}/" for folder in layout.test_folders] + list(layout.test_files)
    return [
        f"{target.language.shown_name} project {target.project.name}, "
        f"with its code in {listed(roots)}",
        f"tests in {listed(tests)}" if tests else "no tests: set stages.container.test_paths",
    ]
