"""Valid Python that the grammar misreads, respelt for it with every byte offset kept."""

import re

_TYPE_CALL = re.compile(rb"\btype(?=[ \t]*[(\[])")
_LAZY_IMPORT = re.compile(rb"^([ \t]*)lazy([ \t]+)(import|from)\b", re.MULTILINE)
_TYPE_PARAMETERS = re.compile(rb"^[ \t]*(?:async +def|def|class|type) +\w+ *\[", re.MULTILINE)
_TOKEN = re.compile(
    rb"""
      \#[^\r\n]*
    | \"\"\"(?:[^\\]|\\.)*?\"\"\" | '''(?:[^\\]|\\.)*?'''
    | "(?:[^"\\\n]|\\\r\n|\\.)*" | '(?:[^'\\\n]|\\\r\n|\\.)*'
    | \\\r?\n | [\n()\[\]{}]
    """,
    re.VERBOSE | re.DOTALL,
)


def masked(source: bytes, encoding: str) -> bytes:
    """The grammar reads only UTF-8, and takes `type(x).y = z` for a type alias."""
    if encoding != "utf-8" and not source.isascii():
        source = _as_ascii(source, encoding)
    return _TYPE_CALL.sub(b"typ_", source)


def repaired(source: bytes) -> bytes:
    """A second try for text with errors, which may be the grammar's and not the author's."""
    source = _LAZY_IMPORT.sub(rb"\1\3\2    ", source)
    return _without_type_defaults(_with_brackets_joined(source))


def _as_ascii(source: bytes, encoding: str) -> bytes:
    # By character, since the second byte of a Shift JIS one may look like a backslash.
    text = source.decode(encoding)
    plain = re.sub(r"[^\x00-\x7f]", lambda m: "x" * len(m[0].encode(encoding)), text).encode()
    return plain if len(plain) == len(source) else re.sub(rb"[\x80-\xff]", b"x", source)


def _with_brackets_joined(source: bytes) -> bytes:
    """Inside brackets indentation means nothing, yet the grammar may end a block there."""
    joined = bytearray(source)
    depth = 0
    for token in _TOKEN.finditer(source):
        first = token[0][:1]
        if first in b"([{":
            depth += 1
        elif first in b")]}":
            depth -= 1
        elif depth > 0 and first in b"#\\\n":
            joined[token.start() : token.end()] = b" " * len(token[0])
    return bytes(joined) if depth == 0 else source


def _without_type_defaults(source: bytes) -> bytes:
    """The grammar predates `class Box[T = int]`, but reads `class Box[T , int]`."""
    plain = bytearray(source)
    for header in _TYPE_PARAMETERS.finditer(source):
        depth, at = 1, header.end()
        while depth and at < len(source):
            depth += (source[at] in b"[(") - (source[at] in b"])")
            if depth == 1 and source[at] == ord("="):
                plain[at] = ord(",")
            at += 1
    return bytes(plain)
