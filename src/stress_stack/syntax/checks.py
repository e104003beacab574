"""Reading a test by its dialect's `TestIdioms`: where it is, and which statements are checks."""

import re
from collections.abc import Sequence
from functools import cached_property, partial

from tree_sitter import Node

from stress_stack.domain.symbols import Span
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.scopes import is_name
from stress_stack.syntax.slicing import TestCode
from stress_stack.syntax.tree import COMMENTS, Edit, Parsed, attributes_above, holds, parts, walk

CHECK_NAME = re.compile(
    r"(?:^|_)(?:assert|expect|require_|check|verify|should)|^(?:TEST_|REQUIRE|FAIL|ADD_FAILURE)"
    r"|(?:^|_)(?:ASSERT|EXPECT|CHECK)"
)
_TABLE_NAME = re.compile(r"(?i:tests|cases|specs|scenarios)$|^t[tc]s$")
_ANSWER_NAME = re.compile(r"want|expect|exp$")
_FILLED = re.compile(r"\$?\{((?<=\$\{)[^{}]*|[^\W\d]\w*(?=[}:]))")
_LOOPED = (
    r"\b(?:range|of|in|each\(|for\(|entries\()\s*&?{0}\b"
    r"|:\s*{0}\s*\)|\b{0}(?:\.forEach|\[[a-z]\w*\][.\[])"
)
_CALLED = re.compile(r"(?<![\w$.])([\w$]++)(?:\.[\w$]++)*+!?\s*\(")
_REPEATED = re.compile(r"\.(?:each|for|forEach|for_each)\b")
_BRANCHING = re.compile(r"(?:if|switch|match|try|select)\b")
_SHAPE_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*|(?<=\.)[^\W\d]\w*|[!=<>]=|!")
_RUN_AT_ONCE = re.compile(r"\)?\s*\.(?:forEach|\w+\(t\))")
_MOST_LOOP_LINES = 30


class IdiomaticTest(TestCode):
    """One test, among the declarations around it."""

    def __init__(
        self,
        dialect: Dialect,
        parsed: Parsed,
        levels: Sequence[Node],
        head: Node,
        is_generated: bool = False,
    ) -> None:
        """`levels` are the file and each body inside it, down to the test's own body.

        `head` is the statement that has that last body. If a loop or a table generates the tests,
        it is that statement, which then stands for their body too.
        """
        super().__init__(parsed, [head] if is_generated else statements(levels[-1]))
        self.dialect = dialect
        self.levels = levels
        self.head = head
        self._checkers: dict[Node, bool] = {}

    @cached_property
    def support(self) -> dict[str, list[Node]]:
        """What is declared around the test, by name. An inner level hides an outer one."""
        idioms, found = self.dialect.idioms, dict[str, list[Node]]()
        for level in self.levels[:-1]:
            own: dict[str, list[Node]] = {}
            for node in statements(level):
                if node != self.head and not self.dialect.is_import(self.parsed, node):
                    for name in idioms.declared(self.parsed, node):
                        own.setdefault(name, []).append(node)
            found |= own
        return found

    def code(self, node: Node, end: int | None = None) -> str:
        """Its text without comments, and with each string reduced to the names that it fills in."""
        hidden = COMMENTS | self.dialect.strings
        end = node.end_byte if end is None else end
        pieces, at = [], node.start_byte
        for each in walk(node, hidden):
            if each.type in hidden and each.end_byte <= end:
                pieces.append(self.parsed.between(at, each.start_byte))
                if each.type not in COMMENTS:
                    pieces.append(" ".join(['""', *_FILLED.findall(self.parsed.text(each))]))
                at = each.end_byte
        return "".join([*pieces, self.parsed.between(at, end)])

    def names(self, node: Node) -> set[str]:
        return {self.parsed.text(each) for each in walk(node) if is_name(each)}

    def has_check(self, node: Node) -> bool:
        """A call of the file's own helper counts, if that has checks and its result is unused."""
        code = self.code(node)
        if self.says_check(code):
            return True
        helpers = (n for name in _CALLED.findall(code) for n in self.support.get(name, ()))
        is_plain = not any(self.dialect.idioms.declared(self.parsed, node))
        return is_plain and any(self._is_checker(helper) for helper in helpers)

    def says_check(self, code: str) -> bool:
        is_named = any(CHECK_NAME.search(name) for name in _CALLED.findall(code))
        return is_named or re.search(self.dialect.idioms.check, code) is not None

    def opened(self, node: Node) -> Node | None:
        """The statement's block, if a part of it can be shown under the header without the rest."""
        idioms = self.dialect.idioms
        block = next((each for each in walk(node) if each.type in idioms.blocks), None)
        if block is None or any(idioms.declared(self.parsed, node)):
            return None
        header = self.code(node, block.start_byte)
        if _BRANCHING.match(header) or any(map(CHECK_NAME.search, _CALLED.findall(header))):
            return None
        # A short loop is shown whole, because its checks say what the table's rows mean.
        is_short = len(self.parsed.lines(block)) <= _MOST_LOOP_LINES
        return None if is_short and self.is_loop(node) else block

    def is_loop(self, node: Node) -> bool:
        inner = parts(node)[0] if node.type == "expression_statement" and parts(node) else node
        block = next((each for each in walk(node) if each.type in self.dialect.idioms.blocks), None)
        header = self.code(node, block.start_byte if block else None)
        return inner.type in self.dialect.idioms.loops or _REPEATED.search(header) is not None

    def is_table(self, node: Node) -> bool:
        declared = self.dialect.idioms.declared
        return len(self.parsed.lines(node)) > 2 and any(
            names_table(name, self._checking) for name in declared(self.parsed, node)
        )

    def inner(self, node: Node) -> list[Node] | None:
        block = self.opened(node)
        return None if block is None else statements(block)

    def holding(self, statements: list[Node], line: int) -> Node | None:
        return _holding(self.parsed, statements, line)

    def shape(self, check: Node) -> str:
        return " ".join(_SHAPE_WORD.findall(self.code(check)))

    def table_in(self, statement: Node, checking: str) -> Node | None:
        """Its first list of lines or of lists, if `checking` takes the rows one by one."""
        idioms, parsed = self.dialect.idioms, self.parsed
        lists = (n for n in walk(statement, idioms.blocks) if n.type in idioms.lists)

        def has_rows(node: Node) -> bool:
            rows = [row for row in parts(node) if parsed.raw(row).startswith((b"{", b"[", b"("))]
            return len(parsed.lines(node)) > 1 or len(rows) == len(parts(node)) > 1

        table = next(filter(has_rows, lists), None)
        if table is None or parsed.raw(table).startswith(b"("):
            return None
        if any(names_table(name, checking) for name in idioms.declared(parsed, statement)):
            return table
        is_run = _RUN_AT_ONCE.match(parsed.between(table.end_byte, statement.end_byte))
        return table if (is_run or self.is_loop(statement)) and self.has_check(statement) else None

    def tables(self) -> list[Node]:
        names = sorted(self.names(self.head))
        around = dict.fromkeys(node for name in names for node in self.support.get(name, ()))
        found = (self.table_in(node, self._checking) for node in (*self.body, *around))
        given = self.dialect.idioms.parameter_table(self.parsed, self.head)
        return list(filter(None, (given, *found)))

    def span(self) -> Span:
        first = self.head
        if first.type == "compound_statement":  # Its header is read as a call, as in `TEST_CASE()`.
            first = first.prev_named_sibling or first
        return (*attributes_above(first), first)[0].start_byte, self.head.end_byte

    def groups(self) -> list[Node]:
        around = (node for level in self.levels[:-1] for node in statements(level))
        holders = (node for node in around if node != self.head and holds(node, self.head))
        return [node for node in holders if node.type not in self.dialect.idioms.groups]

    def renaming(self, number: int) -> list[Edit]:
        return list(self.dialect.idioms.renamed(self.parsed, self.head, number))

    @cached_property
    def _checking(self) -> str:
        return "\n".join(self.code(node) for node in self.body if self.has_check(node))

    def _is_checker(self, helper: Node) -> bool:
        if helper not in self._checkers:
            self._checkers[helper] = self.says_check(self.code(helper))
        return self._checkers[helper]


def test_code(dialect: Dialect, parsed: Parsed, line: int) -> TestCode | None:
    """The test that holds a line, read by the dialect's own hook or else by its idioms."""
    return (dialect.read_test or partial(read_test, dialect))(parsed, line)


def read_test(dialect: Dialect, parsed: Parsed, line: int) -> IdiomaticTest | None:
    levels, head = [parsed.root], None
    while node := _holding(parsed, statements(levels[-1]), line):
        if (body := dialect.idioms.inside(parsed, node)) is None:
            generated = IdiomaticTest(dialect, parsed, (*levels, node), node, is_generated=True)
            if generated.is_loop(node) and _has_test(dialect, parsed, node):
                return generated
            break
        levels.append(body)
        head = node
    if head is None or head.type in dialect.idioms.groups:
        return None
    return IdiomaticTest(dialect, parsed, levels, head)


def _has_test(dialect: Dialect, parsed: Parsed, node: Node) -> bool:
    is_each = re.match(r"[\w.]+\.(?:each|for)\b", parsed.text(node)) is not None
    return is_each or any(dialect.idioms.inside(parsed, each) for each in walk(node))


def names_table(name: str, checking: str) -> bool:
    """Whether the code `checking` loops over a variable, or passes it on and it is named as a
    table.
    """
    is_handed = _TABLE_NAME.search(name) and re.search(rf"\b{re.escape(name)}[,)\[]", checking)
    is_looped = re.search(_LOOPED.format(re.escape(name)), checking)
    return bool(is_handed or is_looped) and not _ANSWER_NAME.match(name)


def statements(block: Node | None) -> list[Node]:
    """The statements of a block. A body that is one expression counts as one statement."""
    if block is not None and block.type.endswith("expression"):
        return [block]
    return [
        n
        for each in parts(block)
        for n in (parts(each) if each.type == "statement_list" else [each])
    ]


def _holding(parsed: Parsed, nodes: list[Node], line: int) -> Node | None:
    """An attribute counts as a line of the item below it."""
    found = [place for place, node in enumerate(nodes) if line in parsed.lines(node)]
    rest = nodes[found[-1] :] if found else []
    return next((node for node in rest if node.type != "attribute_item"), None)
