"""Tests inside Rust source files, found with the test runner's own parser."""

from functools import lru_cache

from stress_stack.backends.rust.runner.inline_tests import FileTests, graft
from stress_stack.backends.rust.runner.parser import to_bytes, to_text
from stress_stack.syntax.protocol import InlinePart


class RustInlineTests:
    def parts(self, source: bytes) -> tuple[InlinePart, ...]:
        return _parts(source)

    def carried(self, source: bytes) -> bytes:
        return FileTests.of(to_text(source)).dump()

    def graft(self, code: bytes, tests: bytes) -> bytes:
        return to_bytes(graft(to_text(code), FileTests.of(to_text(tests)).pieces).text)


@lru_cache(maxsize=256)
def _parts(source: bytes) -> tuple[InlinePart, ...]:
    pieces, doctests = FileTests.of(to_text(source))
    return (
        *(InlinePart(piece.line, piece.line + piece.text.count("\n")) for piece in pieces),
        *(InlinePart(doctest.start, doctest.end, doctest.code) for doctest in doctests),
    )
