"""Reading a text file that a person or an agent saved, such as a brief or a report."""

import sys
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.text import decode, decode_strictly

MOST_BYTES = 4 * 2**20


def read_text(path: Path, most_bytes: int = MOST_BYTES, *, strict: bool = True) -> str:
    """The file's text, with Unix line ends. The path `-` means stdin.

    A byte that is not UTF-8 is an error, since a guess could change what the user asked for.
    Pass `strict=False` for a program's output or a repository's file, to have it replaced.
    """
    try:
        if str(path) == "-":
            content = sys.stdin.buffer.read(most_bytes + 1)
        else:
            with path.open("rb") as stream:
                content = stream.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    if len(content) > most_bytes:
        raise InputError(
            f"{path} has more than {most_bytes // 2**20} MiB.",
            "Name long files instead of quoting them.",
        )
    text = decode_strictly(content, path) if strict else decode(content)
    if "\0" in text:
        raise InputError(f"{path} is not text.", "Save it as UTF-8.")
    return text.replace("\r\n", "\n")
