"""Who calls what, and what the tests run."""

from dataclasses import dataclass
from itertools import groupby

from stress_stack.domain.errors import InputError
from stress_stack.domain.files import is_under
from stress_stack.knowledge.index.database import Index, within
from stress_stack.knowledge.index.mentions import last_name
from stress_stack.knowledge.index.names import find_one

# The graph has a call of the class where one of these runs.
CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "constructor")


@dataclass(frozen=True)
class Call:
    caller: str
    callee: str
    path: str
    line: int


@dataclass(frozen=True)
class Gap:
    """The statements of a symbol, or of a file's top level, that never ran."""

    symbol: str
    statements: int
    lines: tuple[int, ...]


def callers(index: Index, symbol: str, members: bool = True) -> list[Call]:
    """With `members`, also the calls of what a class or a file holds."""
    condition = f"({within('target') if members else 'target = :id'} OR target = :owner)"
    return _calls(index, condition, id=symbol, owner=_called_as(symbol))


def possible_callers(index: Index, symbol: str, members: bool = True) -> list[Call] | None:
    """Where the graph may have missed a call: code that has the name and no edge for it, and the
    calls of a method that this one overrides. None if the index was built without them."""
    if not index.rows("SELECT 1 FROM sqlite_master WHERE name = 'mentions'"):
        return None
    held = f"SELECT id FROM symbols WHERE {within('id') if members else 'id = :id'} ORDER BY 1"
    found: dict[tuple[str, int], Call] = {}
    for callee in index.column(held, id=symbol):
        statement = "SELECT source, line FROM mentions WHERE name = :name"
        places = index.rows(statement, name=last_name(_called_as(callee)))
        for overridden in _overridden(index, callee):
            places += [(c.caller, c.line) for c in _calls(index, "target = :id", id=overridden)]
        for source, line in places:
            found.setdefault((source, line), Call(source, callee, source.partition("::")[0], line))
    for call in callers(index, symbol, members):
        found.pop((call.caller, call.line), None)
    return sorted(found.values(), key=lambda call: (call.path, call.line, call.callee))


def bases(index: Index, symbol: str) -> list[str]:
    statement = "SELECT target FROM edges WHERE source = :source AND kind = 'inherits'"
    return index.column(statement, source=symbol)


def callees(index: Index, symbol: str) -> list[Call]:
    return _calls(index, within("source"), id=symbol)


def covering_tests(index: Index, symbol: str) -> list[str]:
    statement = f"SELECT DISTINCT test FROM coverage WHERE {within('symbol')} ORDER BY 1"
    return index.column(statement, id=symbol)


def is_measured(index: Index, symbol: str) -> bool:
    """Coverage leaves out tests, and the repository's other languages."""
    return bool(index.rows(f"SELECT 1 FROM statements WHERE {within('symbol')} LIMIT 1", id=symbol))


def uncovered(index: Index, scope: str | None) -> list[Gap]:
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
            gaps.append(Gap(symbol, len(own), missed))
    return sorted(gaps, key=lambda gap: (-len(gap.lines), gap.symbol))


def _called_as(symbol: str) -> str:
    owner, _, name = symbol.rpartition(".")
    return owner if name in CONSTRUCTORS and "::" in owner else symbol


def _overridden(index: Index, method: str) -> list[str]:
    """Its namesake in each class above its own, whether or not there is one."""
    owner, _, name = method.rpartition(".")
    if "::" not in owner or name in CONSTRUCTORS:
        return []
    family = [owner]
    for each in family:
        family += [base for base in bases(index, each) if base not in family]
    return [f"{base}.{name}" for base in family[1:]]


def _calls(index: Index, condition: str, **values: str) -> list[Call]:
    statement = f"SELECT source, target, line FROM edges WHERE kind = 'calls' AND {condition}"
    rows = index.rows(statement, **values)
    calls = [Call(source, target, source.partition("::")[0], line) for source, target, line in rows]
    return sorted(calls, key=lambda call: (call.path, call.line, call.callee))
