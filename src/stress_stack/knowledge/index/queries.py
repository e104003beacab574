"""What `query` asks of the index: which symbol a name means, who calls it, and which
tests run it.
"""

import posixpath
import re
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import groupby

from stress_stack.domain.errors import InputError
from stress_stack.domain.files import is_under
from stress_stack.domain.prose import listed, quote
from stress_stack.knowledge.index.database import Index, last_name, within

# Where one of these runs, the graph has a call of its class.
CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "constructor")
_MOST_CHARACTERS = 1000


@dataclass(frozen=True)
class NamedPlace:
    """A symbol, or a file."""

    id: str
    path: str
    name: str
    kind: str
    start: int
    end: int
    signature: str


@dataclass(frozen=True)
class CallSite:
    caller: str
    callee: str
    path: str
    line: int


@dataclass(frozen=True)
class CoverageGap:
    """The statements of a symbol, or of a file's top level, that never ran."""

    symbol: str
    statements: int
    lines: tuple[int, ...]


def find(index: Index, text: str) -> list[NamedPlace]:
    """`text` is an id, a path, `path:line`, or the end of a dotted name. Never empty."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"A name has at most {_MOST_CHARACTERS:,} characters.")
    name = text.strip().removesuffix("()").replace("\\", "/").removeprefix("./")
    symbols = "SELECT id, path, name, kind, start_line, end_line, signature FROM symbols"
    files = "SELECT path, path, '', 'file', 1, lines, '' FROM files"
    entries = [
        NamedPlace(*row) for row in index.rows(f"{symbols} UNION ALL {files} ORDER BY 2, 5, 3")
    ]
    found = [entry for entry in entries if entry.id == name] or _at_line(entries, name)
    found = found or [entry for entry in entries if f"/{entry.id}".endswith(f"/{name}")]
    if not found:
        dotted = "." + re.sub(r"::|[:/]", ".", name)
        alike = [entry for entry in entries if _dotted(entry).endswith(dotted)]
        found = [entry for entry in alike if entry.name] or alike
    if not found:
        raise InputError(f"The index has no symbol or file {quote(text)}.", _nearest(entries, name))
    return found


def find_one(index: Index, text: str) -> NamedPlace:
    first, *others = found = find(index, text)
    if others:
        raise InputError(
            f"{quote(text)} has {len(found)} meanings.",
            f"Name one of: {listed((entry.id for entry in found), 10)}.",
        )
    return first


def callers(index: Index, symbol: str, members: bool = True) -> list[CallSite]:
    """With `members`, also the calls of what a class or a file holds."""
    condition = f"({within('target') if members else 'target = :id'} OR target = :owner)"
    return _calls(index, condition, id=symbol, owner=_called_as(symbol))


def possible_callers(index: Index, symbol: str, members: bool = True) -> list[CallSite] | None:
    """Where the graph may have missed a call: code that has the name and no edge for it, and the
    calls of a method that this one overrides. None if the index was built without them."""
    if not index.rows("SELECT 1 FROM sqlite_master WHERE name = 'mentions'"):
        return None
    held = f"SELECT id FROM symbols WHERE {within('id') if members else 'id = :id'} ORDER BY 1"
    found: dict[tuple[str, int], CallSite] = {}
    for callee in index.column(held, id=symbol):
        statement = "SELECT source, line FROM mentions WHERE name = :name"
        sites = index.rows(statement, name=last_name(_called_as(callee)))
        for overridden in _overridden(index, callee):
            sites += [(c.caller, c.line) for c in _calls(index, "target = :id", id=overridden)]
        for source, line in sites:
            found.setdefault(
                (source, line), CallSite(source, callee, source.partition("::")[0], line)
            )
    for call in callers(index, symbol, members):
        found.pop((call.caller, call.line), None)
    return sorted(found.values(), key=lambda call: (call.path, call.line, call.callee))


def bases(index: Index, symbol: str) -> list[str]:
    statement = "SELECT target FROM edges WHERE source = :source AND kind = 'inherits'"
    return index.column(statement, source=symbol)


def callees(index: Index, symbol: str) -> list[CallSite]:
    return _calls(index, within("source"), id=symbol)


def covering_tests(index: Index, symbol: str) -> list[str]:
    statement = f"SELECT DISTINCT test FROM coverage WHERE {within('symbol')} ORDER BY 1"
    return index.column(statement, id=symbol)


def is_measured(index: Index, symbol: str) -> bool:
    """Whether coverage has it. Coverage leaves out tests, and the repository's other languages."""
    return bool(index.rows(f"SELECT 1 FROM statements WHERE {within('symbol')} LIMIT 1", id=symbol))


def uncovered(index: Index, scope: str | None) -> list[CoverageGap]:
    """The largest first. `scope` is a folder, or anything that `find` takes."""
    statement = "SELECT symbol, line, tests + on_import, path FROM statements {} ORDER BY 1, 2"
    rows = index.rows(statement.format(""))
    folder = (scope or "").strip().removeprefix("./").rstrip("/")
    if scope and folder not in ("", "."):
        rows = [row for row in rows if is_under(row[3], (folder,))] or index.rows(
            statement.format(f"WHERE {within('symbol')}"), id=find_one(index, scope).id
        )
    if not rows:
        raise InputError(
            f"No statement of {scope or 'the project'} was measured.",
            "Coverage is of the project's own code, and not of its tests.",
        )
    gaps = []
    for symbol, group in groupby(rows, lambda row: row[0]):
        own = list(group)
        if missed := tuple(line for _, line, ran, _ in own if not ran):
            gaps.append(CoverageGap(symbol, len(own), missed))
    return sorted(gaps, key=lambda gap: (-len(gap.lines), gap.symbol))


def _called_as(symbol: str) -> str:
    owner, _, name = symbol.rpartition(".")
    return owner if name in CONSTRUCTORS and "::" in owner else symbol


def _overridden(index: Index, method: str) -> list[str]:
    """The id that the method would have in each base class, whether or not it exists there."""
    owner, _, name = method.rpartition(".")
    if "::" not in owner or name in CONSTRUCTORS:
        return []
    family = [owner]
    for each in family:
        family += [base for base in bases(index, each) if base not in family]
    return [f"{base}.{name}" for base in family[1:]]


def _calls(index: Index, condition: str, **values: str) -> list[CallSite]:
    statement = f"SELECT source, target, line FROM edges WHERE kind = 'calls' AND {condition}"
    rows = index.rows(statement, **values)
    calls = [
        CallSite(source, target, source.partition("::")[0], line) for source, target, line in rows
    ]
    return sorted(calls, key=lambda call: (call.path, call.line, call.callee))


def _at_line(entries: list[NamedPlace], name: str) -> list[NamedPlace]:
    if not (given := re.fullmatch(r"(.+):([0-9]{1,9})", name)):
        return []
    return [p for p in entries if p.path == given[1] and p.start <= int(given[2]) <= p.end][-1:]


def _dotted(entry: NamedPlace) -> str:
    module = posixpath.splitext(entry.path)[0].replace("/", ".")
    return f".{module}.{entry.name}" if entry.name else f".{module}"


def _nearest(entries: list[NamedPlace], name: str) -> str:
    is_path = "/" in name and "::" not in name
    word = (name if is_path else re.split(r"[.:]", name)[-1]).lower()
    by_word: dict[str, list[str]] = {}
    for entry in entries:
        own = entry.name.rpartition(".")[2] or entry.path
        by_word.setdefault(own.lower(), []).append(entry.id)
    near = get_close_matches(word, by_word, n=5) + [own for own in by_word if word and word in own]
    ids = list(dict.fromkeys(each for own in near for each in by_word[own]))[:5]
    if ids:
        return f"The nearest: {', '.join(ids)}."
    return "It holds files, classes, functions and methods, but no variables or local functions."
