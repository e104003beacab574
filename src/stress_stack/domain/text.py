"""Bytes as text: UTF-8, unless a byte-order mark says UTF-16. The mark is dropped."""

import webencodings

from stress_stack.domain.errors import InputError


def decode(content: bytes) -> str:
    """For a program's output or a repository's file, where a stray byte must not stop a run."""
    return webencodings.decode(content, "utf-8", errors="replace")[0]


def decode_strictly(content: bytes, name: object) -> str:
    """For a file that the user gave us, where a guess at a stray byte would change its meaning."""
    try:
        return webencodings.decode(content, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(
            f"{name}:{line}: byte 0x{error.object[error.start]:02x} is not "
            f"{error.encoding.upper()}.",
            "Save the file as UTF-8.",
        ) from None
