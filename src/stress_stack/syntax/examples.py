"""Some checks of a test as an example for a task's statement, cut out of the test's own text.

What is kept is the checks, the statements that they need, a few rows of each table, short helpers
and imports.
"""

import re
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from stress_stack.domain.symbols import Cases, Example, Span
from stress_stack.syntax.checks import CHECK_NAME, IdiomaticTest, read_test, statements
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.slicing import SliceStep, backward_slice, table_rows
from stress_stack.syntax.tree import (
    COMMENTS,
    Edit,
    Parsed,
    ancestors,
    attributes_above,
    spliced,
    walk,
)

_MOST_HELPER_LINES = 30
# These mark, until an excerpt is tidied, where text was removed and a line end inside a string.
_GONE = "\0"
_KEPT = "\1"
_MORE_ROWS = b"/* more rows */"
_CALL = re.compile(r"((?:[\w$]++(?:\.|->))*+)([\w$]++)\s*\((?=([^()]*+))")
_WORDS = re.compile(r"[A-Z]?[a-z]+")
_CHANGES = re.compile(
    r"add|append|insert|push|pop|put|set|setup|setenv|remove|delete|detach|replace|clear|reset"
    r"|next|advance|read|write|scan|send|store|update|register|init|start|open|close|load|parse"
    r"|decode|unmarshal|sort|merge|apply|take|flush|create"
)
_ASSIGNED = re.compile(r"([\w$]+(?:, *[\w$]+)*) *=(?![=>])(.*)", re.DOTALL)
_HELPER = re.compile(r"(?!\w*(?i:assert|check|test|verify|valid|equal|expect|compare))\w+\(t,(.*)")
# Such a check is there for what its call does, such as filling a buffer.
_NO_ERROR = re.compile(r"(?i:no_?err|not?_?throw)|\berr != nil|\.is_ok\(\)")
_NOISE = re.compile(r"\w+\.(?:Parallel|Helper|Logf?)\(|(\w+) := \1$|;$")
_SUBTEST = re.compile(r"\.Run\(|\.(?:each|for)\b|\b(?:it|test)(?:\.\w+)*\(")
_FEWEST_IF_UNKNOWN = 4


def example(dialect: Dialect, parsed: Parsed, lines: Sequence[int], cases: Cases) -> Example | None:
    """It stands alone, as the body of a test, unless a helper is too long to be shown."""
    idioms = dialect.idioms
    test = next(filter(None, (read_test(dialect, parsed, line) for line in lines)), None)
    if test is None or not test.body:
        return None
    remark = idioms.remark(parsed, test.head)
    has_header = idioms.needs_header(parsed, test.head)
    is_indivisible = remark or has_header or re.search(idioms.indivisible, test.code(test.head))
    kept = (set() if is_indivisible else _needed(test, lines)) or set(test.body)
    own = [test.head] if has_header else [node for node in test.body if node in kept]
    edits = list(_pruned(test, kept))
    names = _words(_excerpt(test, node, edits) for node in own)
    if test.head not in own:
        names |= set(re.findall(r"\(\s*(\w+),", test.code(test.head, test.levels[-1].start_byte)))
    if given := idioms.parameter_table(parsed, test.head):
        names.update(name for outer in ancestors(given) for name in _sibling_names(test, outer))
    around = _around(test, names)
    tables = list(_tables(test, [*around, *kept], lines, cases))
    edits += [edit for table in tables for edit in _without_rows(table)]
    above: list[tuple[int, str]] = []
    before, room, is_whole = [], _MOST_HELPER_LINES, True
    for node in around:
        text = "\n".join([*_derives(parsed, node), _excerpt(test, node, edits)])
        if any(node.start_byte <= table[0][0][0] < node.end_byte for table in tables if table):
            before.append((node.start_byte, text))
        elif text.count("\n") < room:
            room -= text.count("\n") + 1
            is_local = node.parent != parsed.root and node.type.endswith(
                ("declaration", "statement")
            )
            (before if is_local else above).append((node.start_byte, text))
        else:
            is_whole = False
    texts = [text for _, text in sorted(before)] + [_excerpt(test, node, edits) for node in own]
    helpers = tuple(text for _, text in sorted(above))
    names = _words([*texts, *helpers])
    imports = (
        line
        for level in test.levels[:-1]
        for node in statements(level)
        if dialect.is_import(parsed, node)
        for line in idioms.imports(parsed, node, names)
    )
    code = "\n".join(filter(None, [*texts, remark]))
    return Example(tuple(dict.fromkeys(imports)), helpers, code, is_whole)


def _sibling_names(test: IdiomaticTest, node: Node) -> Iterable[str]:
    """The names that a node declares, if it stands beside the test."""
    is_sibling = node != test.head and node.parent == test.head.parent
    return test.dialect.idioms.declared(test.parsed, node) if is_sibling else ()


def _derives(parsed: Parsed, node: Node) -> list[str]:
    """A check can't compare a Rust type without them."""
    texts = map(parsed.text, attributes_above(node))
    return [text for text in texts if text.startswith("#[derive")]


def _words(texts: Iterable[str]) -> set[str]:
    code = re.sub(r'"(?:\\.|[^"\\\n])*"', "", "\n".join(texts))
    return set(re.findall(r"(?<![\w$.])[\w$]+|(?<=\.\.)[\w$]+", code))


def _around(test: IdiomaticTest, names: set[str]) -> list[Node]:
    """The declarations and set-up code outside the test that it needs, the most direct first."""
    idioms, parsed = test.dialect.idioms, test.parsed
    every = [node for level in test.levels[:-1] for node in statements(level)]
    found = [node for node in every if re.match(idioms.set_up, parsed.text(node))]
    found = [n for n in found if not parsed.text(n).startswith("INST") or names & test.names(n)]
    fresh, seen = names | _words(map(test.code, found)), set[str]()
    while fresh:
        seen |= fresh
        nodes = (node for name in sorted(fresh) for node in test.support.get(name, ()))
        more = [n for n in dict.fromkeys(nodes) if n not in found and idioms.is_support(parsed, n)]
        found += more
        fresh = _words(map(test.code, more)) - seen
    return found


def _pruned(test: IdiomaticTest, kept: set[Node]) -> Iterator[Edit]:
    """The edits that remove the statements that are not kept from the blocks that are."""
    for node in kept:
        inner = statements(test.opened(node))
        if not kept.isdisjoint(inner):
            yield from (
                Edit(*each.byte_range, _GONE.encode()) for each in inner if each not in kept
            )


def _without_rows(table: list[tuple[Span, bool]]) -> Iterator[Edit]:
    gone = [row for row, is_left_out in table if is_left_out]
    yield from (Edit(*row, _GONE.encode()) for row in gone[:-1])
    yield from (Edit(*row, _MORE_ROWS) for row in gone[-1:])


def _excerpt(test: IdiomaticTest, node: Node, edits: list[Edit]) -> str:
    """A node's text, dedented and without comments or empty lines. Strings keep their lines."""
    parsed, start = test.parsed, node.start_byte
    own = [edit for edit in edits if start <= edit.start < node.end_byte]
    own += _without_comments(parsed, node, test.dialect.strings)
    moved = [Edit(edit.start - start, edit.end - start, edit.text) for edit in own]
    text = spliced(parsed.raw(node), moved).decode(parsed.encoding, "replace").replace("\r", "")
    text += ";" * (node.type.endswith("specifier"))
    margin = parsed.indent(start)
    lines = (re.sub(f"{_GONE} *", "", line).rstrip() for line in text.split("\n"))
    return "\n".join(line.removeprefix(margin) for line in lines if line).replace(_KEPT, "\n")


def _without_comments(parsed: Parsed, node: Node, strings: frozenset[str]) -> Iterator[Edit]:
    """The edits that remove comments, and that protect the line ends inside strings."""
    for each in walk(node, COMMENTS | strings):
        if each.type in COMMENTS:
            end = each.start_byte + len(parsed.raw(each).rstrip())
            yield Edit(each.start_byte, end, _GONE.encode())
        elif each.type in strings and b"\n" in parsed.raw(each):
            yield Edit(*each.byte_range, parsed.raw(each).replace(b"\n", _KEPT.encode()))


def _needed(test: IdiomaticTest, lines: Iterable[int]) -> set[Node]:
    """The statements to show, at any depth. One with none of them inside it is shown whole."""
    kept: set[Node] = set()
    for line in lines:
        for path in _targets(test, line):
            kept.update(_slice(test, path))
    return kept


def _targets(test: IdiomaticTest, line: int) -> list[list[Node]]:
    """The path to a line. If that is no check, also the path to the first check of its result."""
    path = test.path(line)
    if not path or test.has_check(path[-1]):
        return [path] if path else []
    made = set(test.dialect.idioms.declared(test.parsed, path[-1]))
    for check in test.checks():
        is_later = check.start_byte > path[-1].start_byte and test.has_check(check)
        if is_later and (not made or made & test.names(check)):
            return [path, test.path(test.parsed.line(check.start_byte))]
    return [path]


@dataclass(frozen=True, kw_only=True)
class _Statement(SliceStep):
    node: Node
    code: str = ""
    declared: frozenset[str] = frozenset()
    assigned: frozenset[str] = frozenset()


def _slice(test: IdiomaticTest, path: list[Node]) -> list[Node]:
    """The last statement of `path`, with the headers around it and the statements that it needs."""
    idioms, parsed = test.dialect.idioms, test.parsed
    blocks = [test.body, *(test.inner(node) or [] for node in path[:-1])]
    own = {name for block in blocks for node in block for name in idioms.declared(parsed, node)}
    steps: list[_Statement] = []
    for node, block in zip(path, blocks, strict=True):
        steps += filter(None, (_statement(test, each) for each in block[: block.index(node)]))
        inner = test.opened(node) if node != path[-1] else None
        code = test.code(node, inner.start_byte if inner else None)
        reads = _reads(code, set(idioms.declared(parsed, node)))
        steps.append(_Statement(node=node, reads=reads, is_header=True))

    def may_change(step: _Statement, wanted: set[str]) -> bool:
        if step.declared or step.assigned & own or test.has_check(step.node):
            is_changed = _changes(step.code, wanted, idioms.mutable_argument)
            is_used = not (wanted & own).isdisjoint(_reads(step.code, set()))
            is_changed |= is_used and _NO_ERROR.search(step.code) is not None
            return is_changed or _prepares(step.code, wanted & own)
        touched = _reads(step.code, set()) & own
        return not touched or bool(touched & wanted)

    return [step.node for step in backward_slice(steps, (), may_change)[0]]


def _statement(test: IdiomaticTest, node: Node) -> _Statement | None:
    """None for a statement that no check needs."""
    code = test.code(node)
    if _NOISE.match(code) or _is_section(test, node):
        return None
    declared = frozenset(test.dialect.idioms.declared(test.parsed, node))
    assignment = None if declared else _ASSIGNED.match(code)
    assigned = frozenset(re.findall(r"[\w$]+", assignment[1]) if assignment else ())
    # An assignment needs the declaration of its variable, though not the earlier value.
    reads = _reads(code, declared | assigned) | {f"declaration of {name}" for name in assigned}
    binds = declared | assigned | {f"declaration of {name}" for name in declared}
    return _Statement(
        node=node, code=code, reads=reads, binds=binds, declared=declared, assigned=assigned
    )


def _reads(code: str, bound: Container[str]) -> frozenset[str]:
    """The words in some code. One that it binds counts if it appears twice, as in `x = f(x)`."""
    words = re.findall(r"(?<![\w$.])[\w$]+|(?<=\.\.)[\w$]+", code)
    return frozenset(word for word in set(words) if word not in bound or words.count(word) > 1)


def _changes(code: str, wanted: set[str], mutable_argument: str) -> bool:
    """Whether a call looks as if it changes what is wanted, as `cart.add(1)` and `f(&cart)` do."""
    for owner, name, given in _CALL.findall(code):
        touched = re.findall(rf"{mutable_argument}(\w+)", given)
        if any(_CHANGES.fullmatch(word.lower()) for word in _WORDS.findall(name)):
            touched = re.findall(r"(?<![\w$])[^\W\d][\w$]*", f"{owner} {given}")
        if not CHECK_NAME.search(name) and not wanted.isdisjoint(touched):
            return True
    return False


def _prepares(code: str, variables: set[str]) -> bool:
    """Whether this calls a helper with the test and one of `variables`, and so may set it up."""
    found = _HELPER.match(code)
    return found is not None and not variables.isdisjoint(_reads(found[1], set()))


def _is_section(test: IdiomaticTest, node: Node) -> bool:
    """Whether it is a section of Catch2 or doctest, or its header. Each section runs by itself."""
    header = node.prev_named_sibling if node.type == "compound_statement" else node
    return test.parsed.text(header).startswith(("SECTION(", "SUBCASE("))


def _tables(
    test: IdiomaticTest, shown: Sequence[Node], lines: Collection[int], cases: Cases
) -> Iterator[list[tuple[Span, bool]]]:
    """The rows of each table in these statements, and whether each is left out."""
    parsed = test.parsed
    checking = "\n".join(test.code(node) for node in shown if test.has_check(node))
    found = {table for node in shown if (table := test.table_in(node, checking))}
    found.update(filter(None, [test.dialect.idioms.parameter_table(parsed, test.head)]))
    # Arrays of the same length may be the columns of one table, so they show the same rows.
    choices: dict[int, set[int]] = {}
    for table in sorted(found, key=lambda node: node.start_byte):
        rows = table_rows(table)
        # The entries of a Go map run in any order, so a case's number says nothing of its row.
        is_ordered = not any(each.type == "keyed_element" for each in table.named_children)
        is_named = cases.failing != (0,) or _SUBTEST.search(checking) is not None
        failing = [at for at in cases.failing if at < len(rows) and is_named and is_ordered]
        chosen = choices.setdefault(len(rows), _chosen(parsed, rows, failing, lines, cases))
        yield [(row, at not in chosen) for at, row in enumerate(rows)]


def _chosen(
    parsed: Parsed, rows: list[Span], failing: list[int], lines: Collection[int], cases: Cases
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
