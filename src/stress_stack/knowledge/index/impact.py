"""The impact of a diff: what changed, what calls it, and which tests to run."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from stress_stack.domain.files import Layout, Role, is_under
from stress_stack.knowledge.graph import symbols_by_line
from stress_stack.knowledge.index.database import Index, within
from stress_stack.knowledge.index.diffs import FileChange
from stress_stack.knowledge.index.queries import bases, callers, covering_tests, possible_callers
from stress_stack.syntax.protocol import Syntax


@dataclass(frozen=True)
class ChangedSymbol:
    symbol: str
    """A file's path stands for its top level."""
    change: str


@dataclass(frozen=True)
class ImpactedCaller:
    symbol: str
    depth: int


@dataclass(frozen=True)
class Impact:
    changed: tuple[ChangedSymbol, ...]
    callers: tuple[ImpactedCaller, ...]
    possible_callers: tuple[str, ...]
    """What else may call a changed symbol directly."""
    tests: tuple[str, ...]
    test_files: tuple[str, ...]
    """Test files to run whole, since they may hold tests that the index lacks."""
    untraced: tuple[str, ...]
    """Changed files that are not code. Any test may depend on them."""


def impact(index: Index, syntax: Syntax, layout: Layout, files: Sequence[FileChange]) -> Impact:
    code = [file for file in files if file.path.endswith(layout.source_suffixes)]
    changed = [each for file in code for each in _changed(syntax, file)]
    roots = {each.symbol for each in changed}
    depths = _reach(roots, lambda symbol: (c.caller for c in callers(index, symbol, members=False)))
    tests = {test for each in changed for test in _running(index, each)}
    known = index.rows("SELECT id, path, symbol FROM tests")
    reached, unasked = _through_fixtures(index, layout, depths, {s for *_, s in known if s})
    tests |= {test for test, _, symbol in known if symbol in reached}
    paths = {symbol.partition("::")[0] for symbol in roots}
    gone = {file.path for file in code if file.after is None}
    whole = {path for path in paths if _holds_tests(index, layout, path)}
    # What runs on import is credited to no test, so all that imports it is suspect.
    loaded = {each.symbol.partition("::")[0] for each in changed if _runs_on_import(index, each)}
    loaded |= {path for path in paths if layout.role(path) is not Role.SOURCE} | unasked
    for path in _reach(loaded, lambda path: _importers(index, path)):
        steered = posixpath.dirname(path) if layout.role(path) is Role.RUNNER else path
        tests.update(covering_tests(index, path))
        tests |= {test for test, at, _ in known if not steered or is_under(at, (steered,))}
    tests -= {test for test, path, _ in known if path in whole}
    others = sorted((depth, symbol) for symbol, depth in depths.items() if depth)
    untraced = {file.path for file in files} - {file.path for file in code}
    return Impact(
        tuple(changed),
        tuple(ImpactedCaller(symbol, depth) for depth, symbol in others),
        tuple(sorted({each for root in roots for each in _possible(index, root)} - set(depths))),
        tuple(sorted(tests)),
        tuple(sorted(whole - gone)),
        tuple(sorted(path for path in untraced if layout.role(path) is not Role.DOCS)),
    )


def _through_fixtures(
    index: Index, layout: Layout, symbols: Iterable[str], tests: set[str]
) -> tuple[set[str], set[str]]:
    """Follow fixtures and set-up, which coverage credits only to the first test that needs them.

    Gives these symbols together with the test code that asks for one of them by name, and the files
    whose set-up the test framework calls without being asked.
    """
    unasked: set[str] = set()
    classes = {test.rpartition(".")[0] for test in tests}

    def is_test_code(symbol: str) -> bool:
        return layout.role(symbol.partition("::")[0]) in (Role.TEST, Role.RUNNER)

    def users(symbol: str) -> list[str]:
        if symbol in tests or "::" not in symbol or not is_test_code(symbol):
            return []
        found = [call.caller for call in callers(index, symbol, members=False)]
        found += filter(is_test_code, _possible(index, symbol))
        # A file's top level may ask on behalf of all its tests.
        unasked.update(user for user in found if "::" not in user)
        is_beside_tests = "::" in (owner := symbol.rpartition(".")[0]) and owner in classes
        if is_beside_tests or not set(found) - {symbol}:
            unasked.add(symbol.partition("::")[0])
        return found

    return set(_reach(symbols, users)), unasked


def _changed(syntax: Syntax, file: FileChange) -> list[ChangedSymbol]:
    """Symbols are compared by name, so that neither side needs the index's line numbers."""
    if file.before and file.after and syntax.is_equivalent(file.before, file.after):
        return []
    before, after = (_texts(syntax, file.path, side) for side in (file.before, file.after))
    changed = []
    for symbol in {**before, **after}:
        old, new = before.get(symbol), after.get(symbol)
        if old is None or new is None:
            changed.append(ChangedSymbol(symbol, "added" if old is None else "removed"))
        elif old != new and not (symbol == file.path and syntax.is_equivalent(old, new)):
            changed.append(ChangedSymbol(symbol, "changed"))
    return changed


def _texts(syntax: Syntax, path: str, source: bytes | None) -> dict[str, bytes]:
    """Each symbol's own lines, without those of the symbols inside it."""
    if source is None:
        return {}
    owner = symbols_by_line(syntax.outline(path, source))
    lines: dict[str, list[bytes]] = defaultdict(list, {path: []})
    for number, line in enumerate(source.split(b"\n"), 1):
        if number in owner or line.strip():
            lines[owner.get(number, path)].append(line)
    # The blank lines around a member are its container's, and come and go with the member.
    containers = {symbol.rpartition(".")[0] for symbol in owner.values()}
    return {
        symbol: b"\n".join(line for line in own if line.strip() or symbol not in containers)
        for symbol, own in lines.items()
    }


def _running(index: Index, changed: ChangedSymbol) -> list[str]:
    """The tests that run it. A new method may override another, so its classes' tests count."""
    path, _, name = changed.symbol.partition("::")
    if changed.change != "added" or "." not in name:
        return covering_tests(index, changed.symbol)
    family = _reach([f"{path}::{name.rpartition('.')[0]}"], lambda s: bases(index, s))
    return [test for symbol in family for test in covering_tests(index, symbol)]


def _runs_on_import(index: Index, changed: ChangedSymbol) -> bool:
    if "::" not in changed.symbol or changed.change == "removed":
        return True
    statement = f"SELECT 1 FROM statements WHERE on_import AND {within('symbol')} LIMIT 1"
    return bool(index.rows(statement, id=changed.symbol))


def _holds_tests(index: Index, layout: Layout, path: str) -> bool:
    if layout.role(path) is not Role.TEST:
        return False
    is_new = not index.rows("SELECT 1 FROM files WHERE path = :path", path=path)
    return is_new or bool(index.rows("SELECT 1 FROM tests WHERE path = :path", path=path))


def _importers(index: Index, path: str) -> list[str]:
    statement = "SELECT source FROM edges WHERE target = :target AND kind = 'imports'"
    return index.column(statement, target=path)


def _possible(index: Index, symbol: str) -> list[str]:
    return [call.caller for call in possible_callers(index, symbol, members=False) or ()]


def _reach(roots: Iterable[str], step: Callable[[str], Iterable[str]]) -> dict[str, int]:
    """Everything that `step` leads to, with the fewest steps that it takes."""
    depths = dict.fromkeys(roots, 0)
    waiting = list(depths)
    for current in waiting:
        for following in step(current):
            if following not in depths:
                depths[following] = depths[current] + 1
                waiting.append(following)
    return depths
