"""The checks of a pytest or unittest test, and what each statement before one reads and changes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from stress_stack.backends.python.grammar import nodes
from stress_stack.backends.python.grammar.nodes import excerpt
from stress_stack.backends.python.grammar.scopes import BindingKind, PythonScopes
from stress_stack.domain.symbols import Span
from stress_stack.syntax.dialect import numbered_name
from stress_stack.syntax.slicing import SliceStep, TestCode, backward_slice
from stress_stack.syntax.tree import Edit, Parsed, parts, walk

_CHECK = re.compile(r"_?(assert|check_|verify_|fail)\w*|raises|warns|deprecated_call")
_CONSUMING = re.compile(
    r"next|pop\w*|append\w*|add|push|put|insert|remove|discard|update|setdefault|send|read\w*"
    r"|write\w*|feed|consume|advance|incr\w*|decr\w*|acquire|release|register|clear|reset"
)
_COUNTING = re.compile(
    r"\[\]|\{\}|(\w+\.)?((list|dict|set|deque)\(\)|(iter|count|cycle|\w*Mock)\(.*)"
)
_DEFERRED = nodes.COMPREHENSIONS | {"lambda"}
_CONTAINERS = ("list", "dictionary", "set")
_INTERRUPTIONS = ("print", "skip", "xfail", "skipTest")
_TABLE = "parametrize"
_OPEN = ("with_statement", "for_statement", "if_statement")


class PythonTest(TestCode):
    def __init__(self, parsed: Parsed, function: Node, around: list[Node]) -> None:
        super().__init__(parsed, nodes.body_of(function))
        self.function = function
        self.around = around
        """The classes and other compound statements that it is in."""

    def has_check(self, node: Node) -> bool:
        is_definition = nodes.undecorated(node).type in nodes.DEFINITIONS
        return not is_definition and _has_check(self.parsed, node)

    def inner(self, node: Node) -> list[Node] | None:
        has_one_branch = node.type in _OPEN and node.child_by_field_name("alternative") is None
        is_open = has_one_branch and not _is_expectation(self.parsed, node)
        return nodes.body_of(node) if is_open else None

    def holding(self, statements: list[Node], line: int) -> Node | None:
        return _holding(self.parsed, statements, line)

    def lines(self, node: Node) -> range:
        return _code_range(self.parsed, node)

    def shape(self, check: Node) -> str:
        return " ".join(
            self.parsed.text(each) if each.type == "identifier" else each.type
            for each in walk(check, {"string"})
            if each.type in ("identifier", "not_operator", "none", "true", "false")
        )

    def span(self) -> Span:
        outer = self.function.parent
        first = outer if outer and outer.type == "decorated_definition" else self.function
        return first.start_byte, nodes.code_end(self.function)

    def tables(self) -> list[Node]:
        marks = nodes.decorators(self.function)
        given = (nodes.arguments(m) for m in marks if nodes.last_name(self.parsed, m) == _TABLE)
        loops = (node for node in self.body if node.type == "for_statement")
        written = [
            *(arguments[1] for arguments in given if len(arguments) > 1),
            *(loop.child_by_field_name("right") for loop in loops if self.has_check(loop)),
        ]
        found = (self._value_of(node) for node in written if node)
        return [node for node in found if node.type in ("list", "tuple")]

    def groups(self) -> list[Node]:
        return self.around

    def renaming(self, number: int) -> list[Edit]:
        return list(numbered_name(self.parsed, self.function, number))

    def _value_of(self, node: Node) -> Node:
        """For a name, what the test or its module assigns to it."""
        name = self.parsed.text(node)
        for each in (*self.body, *parts(self.parsed.root)):
            if each.type == "assignment" and self.parsed.field(each, "left") == name:
                return nodes.assigned_value(each) or node
        return node


def declared(parsed: Parsed, statement: Node) -> Iterator[str]:
    """The name of a helper, a fixture or a constant."""
    node = nodes.undecorated(statement)
    name = parsed.field(node, "left" if node.type == "assignment" else "name")
    if name.isidentifier() and node.type not in nodes.IMPORTS:
        yield name


def read_test(parsed: Parsed, line: int) -> PythonTest | None:
    around: list[Node] = []
    statements = [] if parsed.broken else parts(parsed.root)
    while (node := _holding(parsed, statements, line)) and node.type in nodes.COMPOUND:
        if node.type == "function_definition":
            return PythonTest(parsed, node, around)
        around.append(node)
        statements = nodes.body_of(node)
    return None


@dataclass(frozen=True, kw_only=True)
class PythonStep(SliceStep):
    """One statement of a snippet. An attribute of `self` counts as a name, such as `self.x`."""

    text: str
    acts: bool = False
    """Whether it may change the objects that it reads."""
    calls: bool = False
    """Whether it calls anything, which is enough to change an object that records its use."""
    keeps_count: bool = False
    """Whether it makes such an object: an empty container, an iterator, a mock or a counter."""
    is_container: bool = False
    is_check: bool = False
    span: tuple[int, int] = (0, 0)
    """Its bytes in the file."""


def step_of(parsed: Parsed, node: Node, indent: str = "") -> PythonStep:
    reads, binds = names_in(parsed, node)
    kind = nodes.undecorated(node).type
    is_definition = kind in nodes.DEFINITIONS
    target = node.child_by_field_name("left") if kind.endswith("assignment") else None
    stores = target is not None and target.type in ("attribute", "subscript") and not binds
    acts = stores or kind in ("call", "await", "delete_statement") or kind in nodes.BRANCHING
    if kind == "call" and nodes.last_name(parsed, node) in _INTERRUPTIONS:
        acts = False
    # A decorator such as `@app.route(...)` changes the object that it belongs to.
    is_registered = node.type == "decorated_definition" and node.parent != parsed.root
    return PythonStep(
        text=excerpt(parsed, node, nodes.code_end(node), indent),
        reads=reads,
        binds=binds,
        acts=acts
        or is_registered
        or (kind == "assignment" and bool(_consuming_calls(parsed, node))),
        calls=not is_definition and any(_calls(node)),
        keeps_count=_keeps_count(parsed, nodes.undecorated(node)),
        is_container=kind == "assignment" and node.children[-1].type in _CONTAINERS,
        is_check=not is_definition and _has_check(parsed, node),
        is_certain=kind not in nodes.BRANCHING or kind == "with_statement",
        span=(node.start_byte, nodes.code_end(node)),
    )


def steps_before(parsed: Parsed, statements: Sequence[Node], indent: str) -> list[PythonStep]:
    """The steps of these statements. Of a check only its calls are left, as in `q.pop()`."""
    found = []
    for statement in statements:
        if nodes.is_prose(statement):
            continue
        step = step_of(parsed, statement, indent)
        if not step.is_check:
            found.append(step)
        elif _is_expectation(parsed, statement) or statement.type == "assignment":
            found.append(replace(step, acts=False, is_check=False))
        elif statement.type in nodes.COMPOUND:
            found.append(replace(step, acts=bool(_consuming_calls(parsed, statement))))
        else:
            found += _effects(parsed, statement, indent)
    return found


def names_in(parsed: Parsed, node: Node) -> tuple[frozenset[str], frozenset[str]]:
    """The names that some code needs from outside, and those that it binds."""
    scopes = PythonScopes(parsed, node)
    reads = set()
    for use, scope in scopes.uses:
        name = parsed.text(use)
        own = scopes.top.bindings.get(name)
        # `x = f(x)` and `x += 1` need an earlier `x`; the variable of a loop does not.
        is_own = (
            own is not None
            and node.type in nodes.COMPOUND
            and own[0].kind is not BindingKind.UPDATE
        )
        is_own = is_own and own is not None and own[0].node.start_byte < use.start_byte
        if scope.owner(name) in (None, scopes.top) and not is_own:
            parent = use.parent
            is_member = name == "self" and parent is not None and parent.type == "attribute"
            reads.add(parsed.text(parent) if is_member else name)
    stores = (parsed.text(each.node) for found in scopes.stores.values() for each in found)
    members = {name for name in stores if re.fullmatch(r"self\.\w+", name)}
    binds = {*scopes.top.bindings, *(() if node.type in nodes.COMPOUND else members)}
    if node.type == "assignment":
        right = parsed.field(node, "right")
        reads -= {name for name in members if name not in right}
    return frozenset(reads), frozenset(binds)


def _has_check(parsed: Parsed, node: Node) -> bool:
    return any(
        inner.type == "assert_statement"
        or (inner.type == "call" and _CHECK.fullmatch(nodes.last_name(parsed, inner)))
        for inner in walk(node)
    )


def _is_expectation(parsed: Parsed, node: Node) -> bool:
    """Whether this is a `with pytest.raises(...)` or its like."""
    return node.type == "with_statement" and _has_check(parsed, parts(node)[0])


def needed(steps: Sequence[PythonStep], target: PythonStep) -> tuple[list[PythonStep], set[str]]:
    """The steps that give a check its values, and the names that none of them binds."""
    counting = {name for step in steps if step.keeps_count for name in step.binds}
    if not target.calls:
        # A check that only looks at a container which the test made is looking for a change to it.
        counting |= target.reads & {n for step in steps if step.is_container for n in step.binds}
    reached, made_from = _touched(steps)

    def may_change(step: PythonStep, wanted: set[str]) -> bool:
        touched = reached[id(step)]
        if step.acts and (touched & wanted or not (touched or step.is_check)):
            return True
        sources = wanted.union(*(made_from.get(name, ()) for name in wanted))
        return step.calls and bool(touched & sources & counting)

    kept, missing = backward_slice(steps, target.reads, may_change)
    return kept, missing - {name for step in kept for name in step.binds - step.reads}


def _touched(
    steps: Sequence[PythonStep],
) -> tuple[dict[int, frozenset[str]], dict[str, frozenset[str]]]:
    """The variables that each step can reach, by its `id`, and those that each was made from."""
    made_from: dict[str, frozenset[str]] = {}
    found = {}
    for step in steps:
        reached = frozenset[str]().union(*(made_from.get(name, ()) for name in step.reads))
        found[id(step)] = reached
        made_from.update({name: reached | {name} for name in step.binds})
    return found, made_from


def _effects(parsed: Parsed, check: Node, indent: str) -> Iterator[PythonStep]:
    for part in nodes.arguments(check) if check.type == "call" else parts(check)[:1]:
        for call in _calls(part):
            if not _has_check(parsed, call):
                yield replace(
                    step_of(parsed, call, indent), acts=bool(_consuming_calls(parsed, call))
                )


def _calls(node: Node) -> Iterator[Node]:
    """The outermost calls that some code makes at once."""
    if node.type == "call":
        yield node
    elif node.type not in _DEFERRED:
        yield from (each for each in walk(node, _DEFERRED | {"call"}) if each.type == "call")


def _keeps_count(parsed: Parsed, node: Node) -> bool:
    if node.type == "class_definition":
        return any(inner.type == "augmented_assignment" for inner in walk(node))
    value = nodes.assigned_value(node) if node.type == "assignment" else None
    return value is not None and (
        value.type == "generator_expression" or bool(_COUNTING.match(parsed.text(value)))
    )


def _consuming_calls(parsed: Parsed, node: Node) -> list[Node]:
    found: list[Node] = []
    for inner in walk(node, _DEFERRED):
        is_inside = bool(found) and inner.start_byte < found[-1].end_byte
        if inner.type == "call" and not is_inside:
            name = nodes.last_name(parsed, inner)
            is_method = inner.children[0].type == "attribute"
            if _CONSUMING.fullmatch(name) and (is_method or name == "next"):
                found.append(inner)
    return found


def _holding(parsed: Parsed, statements: list[Node], line: int) -> Node | None:
    found = [each for each in statements if line in _code_range(parsed, each)]
    return nodes.undecorated(found[-1]) if found else None


def _code_range(parsed: Parsed, node: Node) -> range:
    return range(parsed.line(node.start_byte), parsed.line(nodes.code_end(node) - 1) + 1)
