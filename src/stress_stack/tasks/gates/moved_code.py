"""For the no_leak gate: code of the fix that the input has, under another name or elsewhere."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from stress_stack.domain.symbols import Symbol, SymbolKind
from stress_stack.domain.text import decode
from stress_stack.tasks.code_change import Fix, innermost, lines_at

_TOKEN = re.compile(r"\w+|[^\w\s]")
# In tokens that are joined by spaces: `options.name`, `options["name"]` or `options.get("name")`.
_KEY = re.compile(r"""\. ([a-z_]\w*)\b(?! \()|(?:\[|get \() ["'] (\w+) ["']""")
_CONSTANTS = frozenset({"true", "false", "null", "nil", "True", "False", "None"})
_ANY_NAME = "\0"
_COPIED_SHARE = 0.8
_LEAST_RUN = 3
# A shorter body, such as `return self._size`, is alike by chance.
_LEAST_TOKENS = 8


@dataclass(frozen=True)
class _Body:
    """Lines of a function's body, or of a file outside its functions."""

    path: str
    name: str
    tokens: list[str]


def moved_code(
    fix: Fix, stubs: Sequence[Symbol], tested: Collection[str], only_most: bool = False
) -> str | None:
    """What a solver could copy and from where. `tested` are the words in the changed tests.

    With `only_most`, a copy counts only if it is half of the fix or more.
    """
    stubbed = {(stub.path, stub.name) for stub in stubs}
    old = [
        body
        for file in fix.files
        for body in _bodies(file.path, file.old_code, file.old_symbols, _all_lines(file.old_code))
        if (body.path, body.name) not in stubbed
    ]
    removed = [b for f in fix.files for b in _bodies(f.path, f.old_code, f.old_symbols, f.removed)]
    added = [b for f in fix.files for b in _bodies(f.path, f.new_code, f.new_symbols, f.added)]
    had = {(body.path, body.name) for body in old}
    remaining = {(file.path, symbol.name) for file in fix.files for symbol in file.new_symbols}
    vanished = [body for body in old if body.name and (body.path, body.name) not in remaining]
    size = sum(len(body.tokens) for body in added)
    for body in _whole_bodies(fix, added):
        is_main = 2 * len(body.tokens) >= size
        name = body.name.rpartition(".")[2].partition("#")[0]
        is_wanted = (body.path, body.name) in stubbed or name in tested
        if body.name and ((body.path, body.name) in had or not is_wanted):
            continue
        if not (is_main or (body.name and len(body.tokens) >= _LEAST_TOKENS and not only_most)):
            continue
        if source := _origin(body, old, removed, vanished):
            return f"{_shown(body)} has the code of {_shown(source)}"
    return None


def _origin(
    body: _Body, old: list[_Body], removed: list[_Body], vanished: list[_Body]
) -> _Body | None:
    """The code in the input that `body` is a copy of."""
    is_long = len(body.tokens) >= _LEAST_TOKENS
    for other in vanished:
        if _share(*_without_unshared_names(body.tokens, other.tokens)) >= (
            _COPIED_SHARE if is_long else 1
        ):
            return other
    for other in removed:
        is_elsewhere = (other.path, other.name) != (body.path, body.name)
        if is_elsewhere and _share(body.tokens, other.tokens) >= (_COPIED_SHARE if is_long else 1):
            return other
    return next((o for o in old if is_long and o.name and o.tokens == body.tokens), None)


def renamed(fix: Fix, tested: Collection[str], dropped: Collection[str]) -> str | None:
    """A change that only renames a parameter, a field, an option or a constant that tests name.

    `dropped` are the words that the changed tests use less often than they did.
    """
    before = _unwrapped([t for f in fix.files for t in _tokens(f.old_code, f.removed)])
    after = _unwrapped([t for f in fix.files for t in _tokens(f.new_code, f.added)])
    if len(before) != len(after):
        return None
    pairs = sorted({(old, new) for old, new in zip(before, after, strict=True) if old != new})
    if not all(
        old.isidentifier() and new.isidentifier() and old not in after for old, new in pairs
    ):
        return None
    known = {t for file in fix.files for t in _tokens(file.old_code, _all_lines(file.old_code))}
    declared = {
        token
        for file in fix.files
        for line in file.added
        if _declares(innermost(file.new_symbols, line), line)
        for token in _tokens(file.new_code, [line])
    }
    keys = {name for text in _KEY.finditer(" ".join(after)) for name in text.groups()}
    for old, new in pairs:
        is_followed = old in dropped and new not in _CONSTANTS and new in declared | keys
        if new in tested and (is_followed or new in declared - known):
            return f"{new} is {old} under a new name"
    return None


def _unwrapped(tokens: list[str]) -> list[str]:
    """A formatter adds a comma where a longer name makes it wrap a list."""
    return [t for t, then in pairwise([*tokens, ""]) if t != "," or then not in (")", "]", "}")]


def _declares(owner: Symbol | None, line: int) -> bool:
    return owner is None or owner.kind is SymbolKind.CLASS or line < owner.body_start


def _whole_bodies(fix: Fix, added: list[_Body]) -> Iterator[_Body]:
    """Each new function with all of its lines, though a diff may match some to an old one."""
    yield from (body for body in added if not body.name)
    for file in fix.files:
        bodies = _bodies(file.path, file.new_code, file.new_symbols, _all_lines(file.new_code))
        yield from (body for body in bodies if body.name and body.name in file.touched)


def _bodies(
    path: str, source: bytes, symbols: Sequence[Symbol], lines: Collection[int]
) -> Iterator[_Body]:
    outside = set(lines)
    for symbol in symbols:
        if symbol.kind is not SymbolKind.CLASS:
            outside -= set(range(symbol.start, symbol.end + 1))
            inside = (n for n in range(symbol.body_start, symbol.end + 1) if n in lines)
            if tokens := _tokens(source, list(inside)):
                yield _Body(path, symbol.name, tokens)
    if tokens := _tokens(source, outside):
        yield _Body(path, "", tokens)


def _all_lines(source: bytes) -> range:
    return range(1, source.count(b"\n") + 2)


def _tokens(source: bytes, lines: Collection[int]) -> list[str]:
    code = (n for n in lines_at(source, lines) if not n.lstrip().startswith((b"//", b"# ", b"/*")))
    return _TOKEN.findall(decode(b"\n".join(code)))


def _without_unshared_names(one: list[str], other: list[str]) -> tuple[list[str], list[str]]:
    """A rename may reach the locals too, so names that only one side has count as equal."""
    shared = set(one) & set(other)
    first, second = (
        [_ANY_NAME if t.isidentifier() and t not in shared else t for t in tokens]
        for tokens in (one, other)
    )
    return first, second


def _share(wanted: list[str], found: list[str]) -> float:
    """How much of `wanted` is in `found`, in runs of some length."""
    blocks = SequenceMatcher(None, wanted, found, autojunk=False).get_matching_blocks()
    least = min(_LEAST_RUN, len(wanted))
    return sum(block.size for block in blocks if block.size >= least) / len(wanted)


def _shown(body: _Body) -> str:
    return f"{body.path}::{body.name}" if body.name else body.path
