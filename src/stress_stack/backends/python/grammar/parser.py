"""Parsing Python of any version and in any encoding.

The grammar misreads some valid code, so it is given a respelt copy with the same byte offsets.
"""

import codecs
import re
from functools import lru_cache

from stress_stack.syntax.tree import Parsed, syntax_tree

_CODING = re.compile(rb"(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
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


@lru_cache(maxsize=16)
def parse(source: bytes) -> Parsed:
    encoding = _encoding(source)
    readable = _masked(source, encoding)
    tree = syntax_tree("python", readable)
    if tree.root_node.has_error and (second := _repaired(readable)) != readable:
        retry = syntax_tree("python", second)
        tree = tree if retry.root_node.has_error else retry
    return Parsed(source, encoding, tree)


def _encoding(source: bytes) -> str:
    declared = _CODING.match(source)
    for name in (declared[1].decode() if declared else "utf-8", "utf-8"):
        try:
            source.decode(name)
            if "def ".encode(name) == b"def ":
                return codecs.lookup(name).name
        except (LookupError, ValueError):
            continue
    return "latin-1"


def _masked(source: bytes, encoding: str) -> bytes:
    """The grammar reads only UTF-8, and takes `type(x).y = z` for a type alias."""
    if encoding != "utf-8" and not source.isascii():
        source = _as_ascii(source, encoding)
    return _TYPE_CALL.sub(b"typ_", source)


def _repaired(source: bytes) -> bytes:
    """A second try for text with errors, which may be the grammar's and not the author's."""
    source = _LAZY_IMPORT.sub(rb"\1\3\2    ", source)
    return _without_type_defaults(_with_brackets_joined(source))


def _as_ascii(source: bytes, encoding: str) -> bytes:
    # This goes by character, since the second byte of a Shift JIS one may look like a backslash.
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
