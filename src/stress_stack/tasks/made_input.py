"""An input that is made from the base tree, by cutting functions out or by putting faults in."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from stress_stack.domain.files import Role
from stress_stack.domain.symbols import Mutant, Symbol, SymbolKind
from stress_stack.environment.mutant_batches import Variant
from stress_stack.store.trees import Tree
from stress_stack.syntax.protocol import Syntax
from stress_stack.tasks.candidate import TaskChange
from stress_stack.tasks.code_change import innermost

_WORD = re.compile(rb"[\w$]+")


def with_functions_cut(
    syntax: Syntax, change: TaskChange, base: Tree, functions: Sequence[Symbol]
) -> TaskChange:
    """Each keeps its signature and documentation, unless it is private and nothing names it."""
    start = base
    for symbol in functions:
        start = start.edit({symbol.path: syntax.cut(start[symbol.path], symbol)})
    gone = _unneeded(syntax, change, start, functions) if len(functions) > 1 else []
    for path, symbols in _by_path(gone):
        start = start.edit({path: syntax.remove(start[path], symbols)})
    stubs = tuple(symbol for symbol in functions if not any(_holds(g, symbol) for g in gone))
    return replace(change, input=start.digest, cut=tuple(functions), stubs=stubs)


def with_faults(change: TaskChange, base: Tree, faults: Sequence[Mutant]) -> TaskChange:
    start = base
    for fault in sorted(faults, key=lambda fault: -fault.start):
        start = start.edit({fault.path: fault.apply(start[fault.path])})
    return replace(change, input=start.digest, faults=tuple(faults))


def given_back(
    syntax: Syntax, change: TaskChange, base: Tree, functions: Collection[str]
) -> TaskChange | None:
    """The change with these functions left whole. None if it can't be, or if nothing is left."""
    cut = [symbol for symbol in change.cut if symbol.id not in functions]
    if 0 < len(cut) < len(change.cut):
        return with_functions_cut(syntax, change, base, cut)
    faults = [
        fault for fault in change.faults if _function_of(syntax, base, fault) not in functions
    ]
    return with_faults(change, base, faults) if 0 < len(faults) < len(change.faults) else None


def faults_alone(syntax: Syntax, change: TaskChange, base: Tree) -> dict[str, Variant]:
    """By each faulty function's id: the base tree with that function's faults and no others."""
    files: dict[str, dict[str, bytes]] = {}
    for fault in sorted(change.faults, key=lambda fault: -fault.start):
        own = files.setdefault(_function_of(syntax, base, fault), {fault.path: base[fault.path]})
        own[fault.path] = fault.apply(own[fault.path])
    return {name: Variant.of(base, own, f"Only the fault in {name}") for name, own in files.items()}


def _function_of(syntax: Syntax, base: Tree, fault: Mutant) -> str:
    """The id of the function that holds a fault."""
    symbol = innermost(syntax.outline(fault.path, base[fault.path]), fault.line)
    return symbol.id if symbol else fault.path


def _unneeded(
    syntax: Syntax, change: TaskChange, start: Tree, functions: Sequence[Symbol]
) -> list[Symbol]:
    """The private definitions that are all stubs, and that no code or test outside them names."""
    layout, cut = change.layout, {symbol.id for symbol in functions}
    code = (p for p in start if p.endswith(layout.source_suffixes) or layout.role(p) is Role.TEST)
    words = Counter(word for path in code for word in _WORD.findall(start[path]))
    found: list[Symbol] = []
    for path, _ in _by_path(functions):
        outline, lines = syntax.outline(path, start[path]), start[path].split(b"\n")
        for symbol in outline:
            within = (s for s in outline if symbol.start <= s.start <= symbol.end)
            inside = [each for each in within if each.kind is not SymbolKind.CLASS]
            name = symbol.shown_name.rpartition(".")[2]
            own = _WORD.findall(
                b"\n".join([*lines[symbol.start - 1 : symbol.end], symbol.doc.encode()])
            )
            is_all_cut = bool(inside) and all(each.id in cut for each in inside)
            is_called_by_convention = name.startswith("__") or name in ("constructor", "main")
            is_named = words[name.encode()] > own.count(name.encode())
            if is_all_cut and not (symbol.public or is_named or is_called_by_convention):
                found.append(symbol)
    return [s for s in found if not _empties_class(syntax, start, s, found)]


def _empties_class(syntax: Syntax, start: Tree, symbol: Symbol, gone: Sequence[Symbol]) -> bool:
    """Whether its class stays, and would be left with no body."""
    outline = syntax.outline(symbol.path, start[symbol.path])
    for owner in (s for s in outline if s.start < symbol.start <= s.end and s not in gone):
        if all(each in gone for each in outline if each != owner and _holds(owner, each)):
            return True
    return False


def _holds(outer: Symbol, inner: Symbol) -> bool:
    """By name, since the lines of the two may be those of different versions of the file."""
    is_member = inner.name.startswith(f"{outer.name}.")
    return outer.path == inner.path and (inner.name == outer.name or is_member)


def _by_path(symbols: Iterable[Symbol]) -> list[tuple[str, list[Symbol]]]:
    ordered = sorted(symbols, key=lambda symbol: symbol.path)
    return [(path, list(group)) for path, group in groupby(ordered, lambda symbol: symbol.path)]
