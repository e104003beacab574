"""Undoing what an editor, a shell or a program did to a patch when it saved it."""

import os
import re
from collections.abc import Callable, Iterator

import webencodings

from stress_stack.domain.errors import PatchError

_PREFIXED = re.compile(rb'^(\+\+\+|diff --git) "?[ab]/', re.MULTILINE)
_FILE_HEADER = re.compile(rb"^(--- ([^\t\n]*+).*\n\+\+\+ .*\n)(?=@@ )", re.MULTILINE)
_SECTION = re.compile(rb"^(?=diff )", re.MULTILINE)
_BINARY_STUB = re.compile(
    rb"^Binary files (?:(?P<deleted>.{1,4096}) and /dev/null"
    rb'|(?>.{1,4096}? and (?="?b/)|.{1,4096}? and )(?P<changed>.+)) differ\r?$\n?',
    re.MULTILINE,
)
# An editor may have trimmed an empty line's leading space.
_HUNK_LINE = re.compile(rb"^([-+ ].*)?\n(?!\\)", re.MULTILINE)


def repairs(
    patch: bytes, crlf_paths: Callable[[], set[bytes]]
) -> Iterator[tuple[bytes, tuple[str, ...]]]:
    """Versions of the patch to try, the original first, each with its options for `git apply`."""
    for reading in _texts(patch, crlf_paths):
        for options in ((),) if _PREFIXED.search(reading) else (("-p0",), ()):
            yield reading, options
            yield reading, (*options, "--recount")


def without_binary_stubs(patch: bytes) -> tuple[bytes, dict[str, bool]]:
    """Without `--binary`, a diff only says that a binary file differs, and git can't apply that.

    Gives the rest of the patch, and for each such file whether it was deleted.
    """
    kept, stubs = [], {}
    for section in _SECTION.split(_decoded(patch)):
        found = list(_BINARY_STUB.finditer(section))
        for stub in found:
            name = _unquoted(stub["deleted"] or stub["changed"])
            stubs[os.fsdecode(re.sub(rb"^[ab]/", b"", name))] = bool(stub["deleted"])
        # Plain `diff -r` puts the line among another file's hunks, with no header of its own.
        if not found or b"\n@@ " in section:
            kept.append(_BINARY_STUB.sub(b"", section))
    return b"".join(kept), stubs


def _decoded(patch: bytes) -> bytes:
    """Drops a byte-order mark. A patch may change files of any encoding, so other bytes stay."""
    try:
        text, _ = webencodings.decode(patch, "utf-8", errors="surrogateescape")
    except UnicodeDecodeError as error:
        raise PatchError(f"the patch is malformed: {error}") from None
    return text.encode(errors="surrogateescape")


def _texts(patch: bytes, crlf_paths: Callable[[], set[bytes]]) -> Iterator[bytes]:
    patch = _decoded(patch)
    if not patch.endswith(b"\n"):
        patch += b"\n"
    yield patch
    if (plain := patch.replace(b"\r\n", b"\n")) != patch:
        yield plain
    if (restored := _with_crlf_in(crlf_paths(), plain)) not in (patch, plain):
        yield restored


def _with_crlf_in(paths: set[bytes], patch: bytes) -> bytes:
    """Text mode gives all lines one ending, though a hunk's must be those of its file."""
    preamble, *parts = _FILE_HEADER.split(patch)
    pieces = [preamble]
    for header, name, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        hunks, boundary, following = rest.partition(b"\ndiff ")
        hunks += boundary
        path = _unquoted(name)
        if path in paths or path.partition(b"/")[2] in paths:
            hunks = _HUNK_LINE.sub(lambda line: (line[1] or b" ") + b"\r\n", hunks)
        pieces += [header, hunks, following]
    return b"".join(pieces)


def _unquoted(name: bytes) -> bytes:
    if not name.startswith(b'"'):
        return name
    return name[1:-1].decode("unicode_escape", "replace").encode("latin-1", "replace")
