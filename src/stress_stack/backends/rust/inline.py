"""The `InlineTests` protocol for Rust, by the code with which the kit restores them."""

from functools import lru_cache

from stress_stack.backends.rust.runner.inline import Carried, graft
from stress_stack.backends.rust.runner.items import decode, encode
from stress_stack.syntax.protocol import InlinePart


class RustInlineTests:
    def parts(self, source: bytes) -> tuple[InlinePart, ...]:
        return _parts(source)

    def carried(self, source: bytes) -> bytes:
        return Carried.of(decode(source)).dump()

    def graft(self, code: bytes, tests: bytes) -> bytes:
        return encode(graft(decode(code), Carried.of(decode(tests)).pieces).text)


@lru_cache(maxsize=256)
def _parts(source: bytes) -> tuple[InlinePart, ...]:
    pieces, doctests = Carried.of(decode(source))
    return (
        *(InlinePart(piece.line, piece.line + piece.text.count("\n")) for piece in pieces),
        *(InlinePart(doctest.start, doctest.end, doctest.code) for doctest in doctests),
    )
