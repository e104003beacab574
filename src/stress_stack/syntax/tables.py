"""A test's tables of inputs, and the rows of them that are shown."""

import re
from collections.abc import Collection, Iterator, Sequence

from tree_sitter import Node

from stress_stack.domain.symbols import Cases
from stress_stack.syntax.checks import Reading, names_table
from stress_stack.syntax.tree import COMMENTS, Parsed, walk

type Row = tuple[int, int]

_SUBTEST = re.compile(r"\.Run\(|\.(?:each|for)\b|\b(?:it|test)(?:\.\w+)*\(")
_RUN_AT_ONCE = re.compile(r"\)?\s*\.(?:forEach|\w+\(t\))")
_FEWEST_IF_UNKNOWN = 4


def left_out(
    test: Reading, shown: Sequence[Node], lines: Collection[int], cases: Cases
) -> Iterator[list[tuple[Row, bool]]]:
    """The rows of each table in these statements, and whether each is left out."""
    parsed = test.parsed
    checking = "\n".join(test.code(node) for node in shown if test.has_check(node))
    found = {table for node in shown if (table := _table(test, node, checking))}
    # Arrays of one length may be the columns of one table.
    choices: dict[int, set[int]] = {}
    for table in sorted(found, key=lambda node: node.start_byte):
        rows = _rows(table)
        # The entries of a Go map run in any order.
        is_ordered = not any(each.type == "keyed_element" for each in table.named_children)
        is_named = cases.failing != (0,) or _SUBTEST.search(checking) is not None
        failing = [at for at in cases.failing if at < len(rows) and is_named and is_ordered]
        chosen = choices.setdefault(len(rows), _chosen(parsed, rows, failing, lines, cases))
        yield [(row, at not in chosen) for at, row in enumerate(rows)]


def _table(test: Reading, statement: Node, checking: str) -> Node | None:
    """Its first list of several lines, if each row is checked by itself."""
    habits, parsed = test.dialect.habits, test.parsed
    lists = (n for n in walk(statement, habits.blocks) if n.type in habits.lists)
    table = next((each for each in lists if len(parsed.lines(each)) > 1), None)
    if table is None or parsed.raw(table).startswith(b"("):
        return None
    if any(names_table(name, checking) for name in habits.declared(parsed, statement)):
        return table
    is_run = _RUN_AT_ONCE.match(parsed.between(table.end_byte, statement.end_byte))
    return table if (is_run or test.is_loop(statement)) and test.has_check(statement) else None


def _rows(table: Node) -> list[Row]:
    """Each with its comma. In a macro a row is any number of tokens."""
    rows: list[Row] = []
    is_open = False
    for node in table.children[1:-1]:
        if node.type not in COMMENTS:
            rows.append((rows.pop()[0] if is_open else node.start_byte, node.end_byte))
            is_open = node.type != ","
    return rows


def _chosen(
    parsed: Parsed, rows: list[Row], failing: list[int], lines: Collection[int], cases: Cases
) -> set[int]:
    spans = [range(parsed.line(start), parsed.line(end - 1) + 1) for start, end in rows]
    new = [at for at, span in enumerate(spans) if not cases.lines.isdisjoint(span)]
    chosen = {at for at, span in enumerate(spans) if any(line in span for line in lines)}
    most = cases.most if failing or chosen else max(cases.most, _FEWEST_IF_UNKNOWN)
    for group in (failing[:1], failing, new if failing or new else range(len(rows))):
        rest = [at for at in group if at not in chosen]
        count = min(most - len(chosen), len(rest))
        # Neighbouring rows are most alike, so they are taken from all over the table.
        chosen.update(rest[turn * len(rest) // count] for turn in range(count))
    return chosen
