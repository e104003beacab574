"""`stress-stack query`"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.cli.console import JsonFlag, Repo, SpecFile, note, show, table
from stress_stack.domain.prose import counted, listed
from stress_stack.knowledge.index import queries
from stress_stack.knowledge.index.queries import find
from stress_stack.knowledge.index.sql import select
from stress_stack.pipeline.invocation import Invocation
from stress_stack.pipeline.query import Knowledge, knowledge_of
from stress_stack.store.values import plain

app = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="A name, Class.method, path::name, path:line or path.")]


@app.command()
def where(name: Name, repo: Repo = None, file: SpecFile = None, as_json: JsonFlag = False) -> None:
    """Where each symbol of this name is defined."""

    with _opened(repo, file) as known:
        places = find(known.index, name)
    rows = [(f"{p.path}:{p.start}", p.kind, p.name, " ".join(p.signature.split())) for p in places]
    _answer(known, as_json, {"symbols": places}, table(rows))


@app.command()
def callers(
    name: Name, repo: Repo = None, file: SpecFile = None, as_json: JsonFlag = False
) -> None:
    """The calls of a symbol."""

    with _opened(repo, file) as known:
        symbol = queries.find_one(known.index, name).id
        calls = queries.callers(known.index, symbol)
        possible = queries.possible_callers(known.index, symbol)
    lines = [f"The graph has {counted(len(calls), 'call')} of {symbol}"]
    lines += table([(f"{call.path}:{call.line}", call.caller) for call in calls])
    if possible:
        lines += [f"It may also be used in {counted(len(possible), 'place')}, going by its name"]
        lines += table([(f"{call.path}:{call.line}", call.caller) for call in possible])
    _answer(known, as_json, {"symbol": symbol, "calls": calls, "possible_calls": possible}, lines)
    advice = " `stress-stack index` finds where else its name is." if possible is None else ""
    note(f"The graph lacks the calls whose target is known only at run time.{advice}")


@app.command()
def callees(
    name: Name, repo: Repo = None, file: SpecFile = None, as_json: JsonFlag = False
) -> None:
    """The calls that a symbol makes, within the repository."""

    with _opened(repo, file) as known:
        symbol = queries.find_one(known.index, name).id
        calls = queries.callees(known.index, symbol)
    lines = [f"The graph has {counted(len(calls), 'call')} from {symbol}"]
    lines += table([(f"{call.path}:{call.line}", call.callee) for call in calls])
    _answer(known, as_json, {"symbol": symbol, "calls": calls}, lines)


@app.command()
def tests(name: Name, repo: Repo = None, file: SpecFile = None, as_json: JsonFlag = False) -> None:
    """The tests that run a symbol's code."""

    with _opened(repo, file) as known:
        symbol = queries.find_one(known.index, name).id
        found = queries.covering_tests(known.index, symbol)
    lines = [f"{symbol} is run by {counted(len(found), 'test')}", *(f"  {test}" for test in found)]
    _answer(known, as_json, {"symbol": symbol, "tests": found}, lines)


@app.command()
def uncovered(
    scope: Annotated[str | None, typer.Argument(help="A folder, a file or a symbol.")] = None,
    repo: Repo = None,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """The statements that never ran, by symbol, the most first."""

    with _opened(repo, file) as known:
        gaps = queries.uncovered(known.index, scope)
    lines = [f"{counted(sum(len(gap.lines) for gap in gaps), 'statement')} never ran"]
    lines += table(
        [
            (g.symbol, f"{len(g.lines)} of {g.statements}", f"at {listed(map(str, g.lines), 8)}")
            for g in gaps
        ]
    )
    _answer(known, as_json, {"uncovered": gaps}, lines)


@app.command()
def impact(
    diff: Annotated[
        str, typer.Argument(help="A patch file, - for stdin, A..B, or a commit to compare with.")
    ] = "HEAD",
    repo: Repo = None,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """What a diff can affect: changed symbols, their callers, and the tests to run."""
    with _opened(repo, file) as known:
        found = known.impact(diff)
    sections: dict[str, Sequence[Sequence[str]]] = {
        "Changed": [(each.change, each.symbol) for each in found.changed],
        "Callers, by distance": [(str(each.depth), each.symbol) for each in found.callers],
        "Possible callers, going by names": [(symbol,) for symbol in found.possible_callers],
        "Tests to run": [(test,) for test in found.test_files + found.tests],
        "Not code, so any test may depend on these": [(path,) for path in found.untraced],
    }
    lines = []
    for title, rows in sections.items():
        lines += [f"{title}: {len(rows):,}", *table(rows)]
    _answer(known, as_json, vars(found), lines)


@app.command()
def sql(
    statement: Annotated[str, typer.Argument(help="One SELECT.")],
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The most rows.")] = 1000,
    repo: Repo = None,
    file: SpecFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Read the index with SQL of your own."""

    with _opened(repo, file) as known:
        found = select(known.index, statement, limit)
    rows = [found.columns, *found.rows]
    lines = ["\t".join("" if cell is None else str(cell) for cell in row) for row in rows]
    _answer(known, as_json, vars(found), lines)
    if found.truncated:
        note(f"The answer was cut after {counted(len(found.rows), 'row')}; see --limit.")


def _opened(repo: str | None, file: Path | None) -> AbstractContextManager[Knowledge]:

    return knowledge_of(Invocation(repo, file).load())


def _answer(
    known: Knowledge, as_json: bool, found: Mapping[str, object], lines: Sequence[str]
) -> None:

    if known.stale:
        note(known.stale)
    document = {name: plain(value) for name, value in found.items()}
    about = {"commit": known.index.commit, "stale": known.stale is not None}
    show(as_json, about | document, "\n".join(lines))
