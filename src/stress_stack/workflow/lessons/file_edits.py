"""An edit to one of the user's files, which can be shown before it is made."""

import difflib
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.spec import files
from stress_stack.spec.files import SpecText
from stress_stack.store.untrusted_paths import is_inside


@dataclass(frozen=True)
class FileEdit:
    file: str
    """From the checkout's root."""
    path: Path
    source: SpecText
    after: str
    """The new text, with Unix line ends like `before`. If it is empty, the file is deleted."""

    @property
    def before(self) -> str:
        return self.source.text.replace("\r\n", "\n")

    @property
    def diff(self) -> str:
        sides = (self.before.splitlines(), self.after.splitlines())
        names = (f"a/{self.file}", f"b/{self.file}")
        return "\n".join(difflib.unified_diff(*sides, *names, lineterm=""))

    def to(self, text: str) -> "FileEdit":
        return replace(self, after=text.replace("\r\n", "\n"))

    def make(self) -> None:
        """Keeps the file's encoding, line ends and mode."""
        if self.after == self.before:
            return
        if not self.after:
            self.path.unlink()
            return
        text = self.after.replace("\n", "\r\n") if "\r\n" in self.source.text else self.after
        files.write(self.path, replace(self.source, text=text))


def open_for_edit(root: Path, file: str) -> FileEdit:
    """An edit of `file` that changes nothing yet."""
    path = root / file
    if not is_inside(path, root):
        raise InputError(f"{file} leads outside the checkout's files, so it is left as it is.")
    if path.exists() and path.stat().st_size > files.MAX_BYTES:
        raise InputError(f"{file} has more than {files.MAX_BYTES // 1024} KiB.", "Edit it by hand.")
    source = files.read(path) if path.exists() else SpecText(file, "")
    return FileEdit(file, path, source, "").to(source.text)
