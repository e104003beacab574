"""Read and write a spec's file, or a grammar's, and name positions in its text."""

import codecs
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from stress_stack.domain.errors import InputError, SetupError, SpecError
from stress_stack.domain.text import decode_strictly
from stress_stack.store.atomic import write_atomically

MAX_BYTES = 128 * 1024
LINE_END = re.compile(r"\r\n|\r|\n")

_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class SpecText:
    label: str
    """What errors call the file."""
    text: str
    mark: bytes = b""
    """The file's byte-order mark, kept so that `write` can use the same encoding."""

    @property
    def encoding(self) -> str:
        return _ENCODINGS.get(self.mark, "utf-8")

    def locate(self, index: int) -> str:
        lines = LINE_END.split(self.text[:index])
        return f"{self.label}:{len(lines)}:{len(lines[-1]) + 1}"

    def error(self, index: int, message: str) -> SpecError:
        return SpecError(f"{self.locate(index)}: {message}")


def label_of(path: Path) -> str:
    """The shortest name that an editor can open from the current folder."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def read(path: Path) -> SpecText:
    label = label_of(path)
    try:
        if path.is_dir():
            raise SpecError(f"{label} is a folder, not a spec file.")
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise SpecError(f"{label}: no such file.", "`stress-stack init` writes a spec.") from None
    except OSError as error:
        raise SpecError(f"{label} can't be read: {error.strerror}.") from None
    return decode(label, content)


def decode(label: str, content: bytes) -> SpecText:
    _check_size(label, content)
    try:
        text = decode_strictly(content, label)
    except InputError as error:
        raise SpecError(error.cause, error.cure) from None
    source = SpecText(label, text, next(filter(content.startswith, _ENCODINGS), b""))
    if "\0" in text:
        raise source.error(
            text.index("\0"),
            "a NUL character, as in UTF-32 or in UTF-16 without a byte-order mark. "
            "Save the file as UTF-8.",
        )
    return source


def write(path: Path, source: SpecText) -> None:
    """Replace a file in one step, keeping its encoding, its mode and any link that leads to it."""
    content = source.mark + source.text.encode(source.encoding)
    _check_size(source.label, content)
    real = Path(os.path.realpath(path))
    try:
        mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else None
        write_atomically(real, content, mode=mode, sync=True)
    except OSError as error:
        raise SpecError(f"{source.label} can't be written: {error.strerror}.") from None


def shipped_grammar(name: str) -> Path:
    package = Path(__file__).parent.parent
    # A wheel carries the grammars inside the package; a checkout keeps them at its root.
    for root in (package, package.parent.parent, package.parent):
        grammar = root / "grammars" / f"{name}.lark"
        if grammar.is_file():
            return grammar
    raise SetupError(f"grammars/{name}.lark is missing.", "Install stress-stack again.")


def _check_size(label: str, content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise SpecError(f"{label}: a spec has at most {MAX_BYTES // 1024} KiB, and this has more.")
