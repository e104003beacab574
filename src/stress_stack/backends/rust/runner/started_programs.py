"""What a package's tests start or look for, beyond the package's own programs.

Under `cargo test --workspace` they would find cargo, the examples and every member's programs in
one target folder. Giving them that costs time, so only tests whose text shows a need get it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .packages import CargoPackage

_LOOKS_AROUND = re.compile(
    r'"cargo"|"CARGO"|\b(trybuild|escargot|trycmd|cargo_bin|current_exe)\b|target/debug|"target"'
    r'|\bvar(_os)?\("OUT_DIR"'
)


class StartedPrograms(NamedTuple):
    needs_target_folder: bool
    builds: list[tuple[CargoPackage, str]]
    """The packages and the selectors, such as `--bin=tool`, of what must be built first."""
    compares_diagnostics: bool
    """Its tests compile code for the compiler's messages, so no lint may be turned off there."""

    @classmethod
    def of(
        cls, package: CargoPackage, texts: Iterable[str], members: Sequence[CargoPackage]
    ) -> StartedPrograms:
        text = "\n".join(texts)
        if not _LOOKS_AROUND.search(text):
            return cls(False, [], False)

        def named(names: list[str]) -> list[str]:
            return [name for name in names if re.search(rf'["/]{re.escape(name)}"', text)]

        builds = [(each, f"--bin={name}") for each in members for name in named(each.programs)]
        builds += [(package, f"--example={name}") for name in named(package.examples)]
        return cls(True, builds, "trybuild" in text)


@contextmanager
def linked_as_target(folder: Path, workspace: str) -> Iterator[None]:
    """Shows cargo's folder at its usual place, unless the tree has something there."""
    link = Path(workspace, "target")
    try:
        link.symlink_to(folder)
    except OSError:
        yield
        return
    try:
        yield
    finally:
        if link.is_symlink():
            link.unlink()
