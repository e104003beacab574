"""The test that holds a line, and those of its statements that can fail it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from stress_stack.domain.symbols import Check
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.scopes import is_name
from stress_stack.syntax.tree import COMMENTS, Parsed, parts, walk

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
_MOST_LOOP_LINES = 30


@dataclass(frozen=True)
class Reading:
    """One test, among the declarations around it."""

    dialect: Dialect
    parsed: Parsed
    levels: tuple[Node, ...]
    """The file, and each body inside it down to the test's own."""
    head: Node
    """The statement that has that last body."""

    @cached_property
    def body(self) -> list[Node]:
        return statements(self.levels[-1])

    @cached_property
    def support(self) -> dict[str, list[Node]]:
        """What is declared around the test, by name. An inner level hides an outer one."""
        habits, found = self.dialect.habits, dict[str, list[Node]]()
        for level in self.levels[:-1]:
            own: dict[str, list[Node]] = {}
            for node in statements(level):
                if node != self.head and not self.dialect.is_import(self.parsed, node):
                    for name in habits.declared(self.parsed, node):
                        own.setdefault(name, []).append(node)
            found |= own
        return found

    def code(self, node: Node, end: int | None = None) -> str:
        """Its text, without comments and with only the names that its strings fill in."""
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
        """A helper of the file's own counts if it is called only for the checks in it."""
        code = self.code(node)
        if self.says_check(code):
            return True
        helpers = (n for name in _CALLED.findall(code) for n in self.support.get(name, ()))
        is_plain = not any(self.dialect.habits.declared(self.parsed, node))
        return is_plain and any(self._is_checker(helper) for helper in helpers)

    def says_check(self, code: str) -> bool:
        is_named = any(CHECK_NAME.search(name) for name in _CALLED.findall(code))
        return is_named or re.search(self.dialect.habits.check, code) is not None

    def opened(self, node: Node) -> Node | None:
        """The block of which a part can be shown under this statement's header."""
        habits = self.dialect.habits
        block = next((each for each in walk(node) if each.type in habits.blocks), None)
        if block is None or any(habits.declared(self.parsed, node)):
            return None
        header = self.code(node, block.start_byte)
        if _BRANCHING.match(header) or any(map(CHECK_NAME.search, _CALLED.findall(header))):
            return None
        # The checks in a loop say what its rows mean.
        is_short = len(self.parsed.lines(block)) <= _MOST_LOOP_LINES
        return None if is_short and self.is_loop(node) else block

    def is_loop(self, node: Node) -> bool:
        inner = parts(node)[0] if node.type == "expression_statement" and parts(node) else node
        block = next((each for each in walk(node) if each.type in self.dialect.habits.blocks), None)
        header = self.code(node, block.start_byte if block else None)
        return inner.type in self.dialect.habits.loops or _REPEATED.search(header) is not None

    def checks(self) -> Iterator[Node]:
        """A table counts, since a new row is a new check."""
        pending, habits = self.body[::-1], self.dialect.habits
        checking = "\n".join(self.code(node) for node in self.body if self.has_check(node))
        while pending:
            node = pending.pop()
            if self.has_check(node):
                block = self.opened(node)
                if block is None or self.is_loop(node):
                    yield node
                pending += statements(block)[::-1]
            elif len(self.parsed.lines(node)) > 2 and any(
                names_table(name, checking) for name in habits.declared(self.parsed, node)
            ):
                yield node

    def _is_checker(self, helper: Node) -> bool:
        if helper not in self._checkers:
            self._checkers[helper] = self.says_check(self.code(helper))
        return self._checkers[helper]

    @cached_property
    def _checkers(self) -> dict[Node, bool]:
        return {}


def read_test(dialect: Dialect, parsed: Parsed, line: int) -> Reading | None:
    """Where a loop or a table makes the tests, that statement stands for their body."""
    levels, head = [parsed.root], None
    while node := holding(parsed, statements(levels[-1]), line):
        if (body := dialect.habits.inside(parsed, node)) is None:
            if Reading(dialect, parsed, (), node).is_loop(node) and _has_test(
                dialect, parsed, node
            ):
                return _Made(dialect, parsed, (*levels, node), node)
            break
        levels.append(body)
        head = node
    if head is None or head.type in dialect.habits.groups:
        return None
    return Reading(dialect, parsed, tuple(levels), head)


class _Made(Reading):
    @cached_property
    def body(self) -> list[Node]:
        return [self.head]


def _has_test(dialect: Dialect, parsed: Parsed, node: Node) -> bool:
    is_each = re.match(r"[\w.]+\.(?:each|for)\b", parsed.text(node)) is not None
    return is_each or any(dialect.habits.inside(parsed, each) for each in walk(node))


def checks(dialect: Dialect, source: bytes, line: int) -> tuple[Check, ...]:
    parsed = dialect.parse(source)
    test = read_test(dialect, parsed, line)
    return tuple(
        Check(parsed.lines(node)[0], parsed.lines(node)[-1], _shape(test, node))
        for node in (test.checks() if test else ())
        if test
    )


def names_table(name: str, checking: str) -> bool:
    """Whether this code goes through a variable's rows, or is handed it under a telling name."""
    is_handed = _TABLE_NAME.search(name) and re.search(rf"\b{re.escape(name)}[,)\[]", checking)
    is_looped = re.search(_LOOPED.format(re.escape(name)), checking)
    return bool(is_handed or is_looped) and not _ANSWER_NAME.match(name)


def statements(block: Node | None) -> list[Node]:
    """A function whose body is one expression has that."""
    if block is not None and block.type.endswith("expression"):
        return [block]
    return [
        n
        for each in parts(block)
        for n in (parts(each) if each.type == "statement_list" else [each])
    ]


def holding(parsed: Parsed, nodes: list[Node], line: int) -> Node | None:
    """An attribute counts as a line of the item below it."""
    found = [place for place, node in enumerate(nodes) if line in parsed.lines(node)]
    rest = nodes[found[-1] :] if found else []
    return next((node for node in rest if node.type != "attribute_item"), None)


def _shape(test: Reading, node: Node) -> str:
    return " ".join(
        re.findall(r"(?<![\w.])[^\W\d]\w*|(?<=\.)[^\W\d]\w*|[!=<>]=|!", test.code(node))
    )
